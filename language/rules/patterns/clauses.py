"""Finds who each part of a sentence is about, and leaves out what the sentence does not assert."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from turnlog.language.rules.grammar import PREDICATES, USER, WORDS, cue
from turnlog.language.rules.patterns import verbs
from turnlog.language.rules.patterns.verbs import Predicate

_MOST_SUBJECTS = 12
_RELATIVES = WORDS["kin"] | WORDS["parent"]
_SAME_RANK = {
    "little": "younger",
    "baby": "younger",
    "big": "older",
    "elder": "older",
    "eldest": "oldest",
}

_SUBJECT = re.compile(r"[ ,;:(.—–-]([iI]|[wW][eE]|[mM][yY]|[oO]ur|OUR|[uU]ser(?:'s)?)(?= )")
_NEXT_SUBJECT = re.compile(
    r" (?:i|we|he|she|they|you|who|which|that|(?:it|my \w+|the \w+)(?='s| is| was| has))\b"
    r"|(?:,| and| but) (?:it|my|the|his|her)\b",
    re.IGNORECASE,
)
_GERUND = re.compile(r"(?!(?:living|working|studying) )\w+ing\b")
_JOIN = re.compile(r"(?:,? (?i:and|but|so|&)|,|;| [—–-]) (?i:then )?")


class Clause(NamedTuple):
    about: str
    words: str
    """From after the subject to the end of the sentence."""
    lead: str
    """The sentence before the subject."""
    predicate: Predicate | None = None
    """None where `words` follow "my" or "our"."""
    asserted: bool = True
    """A question about "my dog" asserts nothing, but still takes the dog for granted."""


class Subject(NamedTuple):
    """What is said of one subject. Whether it is asserted is slow to tell, and seldom matters."""

    clauses: list[Clause]
    word: str = ""
    """Its pronoun, if it has one."""
    lead: str = ""
    words: str = ""

    def kept(self, asks: bool) -> list[Clause]:
        """Those of the clauses that count."""
        if not self.word or asserted(self.lead, self.words, asks):
            return self.clauses
        granted = self.word == "my" and is_real(self.lead, self.words)
        return [self.clauses[0]._replace(asserted=False)] if granted else []


def subjects(text: str, asks: bool) -> Iterator[Subject]:
    if not asks and (found := list(_without_pronoun(text))):
        yield Subject(found)
    for subject in islice(_SUBJECT.finditer(f" {text}"), _MOST_SUBJECTS):
        lead, words, word = text[: subject.start()], text[subject.end() :], subject[1].lower()
        if word.startswith("user") and lead.lower() not in ("", "the "):
            continue
        # "My sister and I" are still the speaker.
        speaks = word in ("i", "we", "user")
        if found := list(_predicates(USER, words, lead) if speaks else _possessed(words, lead)):
            yield Subject(found, word, lead, words)


def is_real(lead: str, words: str) -> bool:
    return not (lead and cue("unreal").search(lead)) and not cue("retracted").search(words)


def asserted(lead: str, words: str, asks: bool) -> bool:
    """Whether a clause is stated, rather than asked, supposed, wished or reported."""
    if lead and (cue("subordinate").search(lead[-25:]) or cue("question").match(lead)):
        return False
    return (not asks or bool(cue("question_follows").search(words))) and is_real(lead, words)


def _predicates(about: str, words: str, lead: str) -> Iterator[Clause]:
    """A subject's predicates: "live in Leeds and work at Acme" has two."""
    previous = verbs.read(words)
    if previous:
        yield Clause(about, words, lead, previous)
    elif cue("past_tense").match(words):
        previous = Predicate("", words, frozenset(), past=True)
    else:
        return
    if not _JOIN.search(words):
        return
    limit = other.start() if (other := _NEXT_SUBJECT.search(words)) else len(words)
    start = 0
    for join in _JOIN.finditer(words, 0, limit):
        if cue("intention").search(words, 0, join.start()):
            return
        rest = words[join.end() :]
        if cue("gives_example").match(rest) and "and" not in join[0]:
            continue
        predicate = verbs.read(rest)
        part = words[start : join.start()]
        brief = part.count(" ") < 5 and not cue("infinitive").search(part)
        if (
            predicate is None
            and previous.verb == "be"
            and brief
            and not previous.negated
            and not _GERUND.match(rest)
        ):
            predicate = verbs.read(f"am {rest}")
        if predicate and _is_finite(predicate, previous):
            yield Clause(about, rest, "", predicate)
            previous, start = predicate, join.end()


def _is_finite(predicate: Predicate, previous: Predicate) -> bool:
    """False for the second verb of "used to swim and run", or of "to stay and be a leader"."""
    bare = not predicate.marks and not predicate.past
    return predicate.marks != {"be"} and not (bare and previous.over)


def _possessed(words: str, lead: str) -> Iterator[Clause]:
    if not cue("parted_with").search(lead[-20:]):
        # "One of my favourite films" is not the favourite.
        one_of = lead.lower().endswith("one of ") and words.lower().startswith("fav")
        yield Clause(USER, words, lead, asserted=not one_of)
    other = cue("third_party").match(words)
    if other and other["relation"].lower() != "friends" and not cue("as_object").search(lead[-12:]):
        rest = words[other.end() :].lstrip(", ")
        about = other["relation"].lower()
        if not _RELATIVES.isdisjoint((about, about.removesuffix("s"))):
            which = WORDS["distinguishing"].intersection(
                words[: other.start("relation")].lower().split()
            )
            about = " ".join([*sorted(_SAME_RANK.get(word, word) for word in which), about])
        if other["name"]:
            yield Clause(about, f"name is {other['name']}", lead)
            # People have many friends, so what is said of one goes under that one's name.
            about = other["name"] if about in WORDS["acquaintance"] else about
        if rest.startswith("'s ") and cue("own_detail").match(rest, 3):
            yield Clause(about, rest[3:], lead)
        else:
            yield from _predicates(about, rest, lead)


def _without_pronoun(text: str) -> Iterator[Clause]:
    """Notes such as "Just moved to Berlin", and people spoken of by name."""
    opening = cue("lead_in").match(text)
    words = text[opening.end() :] if opening else text
    first, _, rest = words.partition(" ")
    word = first.lower().rstrip(",")
    if word == "been" and cue("been_doing").match(rest):
        found = _predicates(USER, f"have {words}", "")
    elif word in WORDS["elided_be"] and cue("terse_be").match(words):
        if cue("main_verb").search(rest):
            return
        found = _predicates(USER, f"am {'a ' * bool(cue('terse_fan').match(words))}{words}", "")
    elif word in WORDS["adverb"] and cue("terse_state").match(rest):
        found = _predicates(USER, f"am {words}", "")
    elif word in WORDS["elided_subject"] and not cue("imperative").match(words):
        found = _predicates(USER, words, "")
    elif cue("of_someone").match(words) or (
        word in WORDS["first_name"] and rest.partition(" ")[0] not in PREDICATES
    ):
        found = _predicates(first.capitalize(), rest, "")
    else:
        return
    if not cue("retracted").search(words):
        yield from found
