"""Reads a clause that gives a figure for the speaker, or for something of theirs.

There is no list of attributes here. All of the clause's other words name the attribute, so "the Q1
budget" and "the Q2 budget" are two, and the clause itself is the fact.
"""

import re
from datetime import date
from typing import NamedTuple

from turnlog.language.rules.figures import SUFFIXES, Figure, figures, spelled_out, without
from turnlog.language.rules.grammar import ATTRIBUTES, WORDS, cue
from turnlog.language.rules.stems import key_words, naming_words

# An attribute with one of these words needs no suffix to say what it measures.
_IMPLIED = {"budget": "money", "salary": "money", "rent": "money", "deadline": "date"}
_IMPLIED |= {"weight": "mass", "dose": "dose"}
_RANKS = {"date": 1, "time": 2, "period": 2, "number": 3}
_PHASES = ("starts", "begins", "ends", "expires", "lands", "arrives", "closes", "opens", "weighs")
_MOST_NAMING_WORDS, _LONGEST_NAME = 7, 90


class Measure(NamedTuple):
    topic: str
    """The words that say what the figure is of. They are empty for "make that 40"."""
    figure: Figure
    clause: str
    """The fact, in the first person."""
    known: bool = True
    """False if the clause only means something as a change to an earlier fact."""
    many: bool = False

    @property
    def attribute(self) -> str:
        words, measure = naming_words(self.topic), self.figure.measure
        suffix = SUFFIXES.get(measure, measure)
        implied = {_IMPLIED[word] for word in words if word in _IMPLIED}
        said = suffix in words or measure in implied or (measure == "number" and implied)
        name = "_".join(words if said else [*words, suffix])
        return f"{name}_{suffix}" if name in ATTRIBUTES else name


def measure(clause: str, today: date, revises: bool) -> Measure | None:
    """`revises` says that the sentence has a word of change, such as "now" or "actually"."""
    words = cue("former").sub("", clause)
    found = (
        _shifted(words, today)
        or (_restated(words, today) if revises else None)
        or _of_speaker(words, today)
        or _of_thing(words, today)
    )
    if not found or any(cue(name).search(found.topic) for name in ("in_talk", "secretive")):
        return None
    brief = len(naming_words(found.topic)) <= _MOST_NAMING_WORDS
    return found if brief and len(found.attribute) <= _LONGEST_NAME else None


def _shifted(words: str, today: date) -> Measure | None:
    """ "We pushed the launch to May", and "the rent went up to 900"."""
    shifts = (cue(name).match(words) for name in ("pay_change", "shifted_by", "shifted"))
    if not (match := next(filter(None, shifts), None)) or cue("not_plain").search(match[0]):
        return None
    groups = match.groupdict()
    rest = cue("just_past_at_end").sub("", words[match.end() :])
    found = figures(rest, today, "future")
    if not found or rest[: found[0].start].lower() not in ("", "the "):
        return None
    figure, after = found[0], rest[found[0].end :]
    if not cue("after_a_figure").fullmatch(after) or cue("not_plain").search(after):
        return None
    owner, thing = ("my", "salary") if "pay" in groups else (match["owner"], match["thing"] or "")
    if thing.lower() in ("", "it", "that", "i", "we"):
        unnamed = None if naming_words(_qualifiers(after)) else Measure("", figure, words, False)
        return unnamed and (_weight(thing, figure) or unnamed)
    if cue("points").search(thing):
        return None
    # "Rent went up" is the speaker's, and has its capital only from opening the sentence.
    own = not owner and thing.lower() in WORDS["personal_noun"]
    subject = f"my {thing.lower()}" if own else f"{owner or 'the'} {thing}"
    be = "are" if re.search(r"[^su]s$", _head_last(thing)) else "is"
    lead = "at " if figure.measure == "time" else figure.preposition
    clause = f"{subject} {be} now {lead}{figure.value}{after}"
    # A command changes only what is known already.
    known = bool(groups.get("actor", "it")) and _is_personal(owner, thing)
    return Measure(f"{_qualifiers(after)} {_head_last(thing)}", figure, clause, known)


def _restated(words: str, today: date) -> Measure | None:
    """ "Make that 4,500", and "I'm 79 kg now"."""
    match = cue("restated").match(words)
    rest = words[match.end() :] if match else ""
    figure = next(iter(figures(rest, today, "future")), None)
    if not (match and figure) or figure.start or naming_words(_qualifiers(rest[figure.end :])):
        return None
    return Measure("", figure, words, known=False)


def _of_thing(words: str, today: date) -> Measure | None:
    """ "My flight is on 12 March". A figure in the subject says which thing is meant."""
    match = cue("of_thing").match(words)
    if not match or cue("not_plain").search(match[0]) or cue("points").search(match["thing"]):
        return None
    owner, thing, rest = (match["owner"] or "").lower(), match["thing"], words[match.end() :]
    found = figures(rest, today, "future")
    if not found or not cue("before_a_figure").fullmatch(rest, 0, found[0].start):
        return None
    figure, after = found[0], rest[found[0].end :]
    if not cue("after_a_figure").fullmatch(after) or not _is_plain(rest, found):
        return None
    verb = (match["verb"] or "is").lower()
    if figure.measure == "number" and verb not in ("is", "are", "stands", "costs"):
        return None
    if figure.measure == "percent" and after and not cue("rate").match(after):
        return None  # "my freezer is 40% ice"
    phase = "deadline" if re.search(r"\b(?:due|by)\b", rest[: figure.start]) else verb
    phase = phase if phase in (*_PHASES, "deadline") else ""
    head = f"{match[0][:-1]} is" if match[0].endswith(":") else match[0]
    if not owner and " " not in thing.lower().removeprefix("new "):
        head = f"the {head[0].lower()}{head[1:]}"
    planned = figure.measure == "date" and owner == "the" and not figure.relative
    topic = f"{_qualifiers(after)} {_head_last(thing)} {phase}"
    return Measure(
        topic, figure, head + spelled_out(rest, found), _is_personal(owner, thing) or planned
    )


def _of_speaker(words: str, today: date) -> Measure | None:
    """ "I weigh 82 kg", and "I'm planning a workshop for 40 people"."""
    match = cue("of_speaker").match(words)
    if not match or cue("not_the_present").match(words, match.start("verb")):
        return None
    found = figures(words, today, "future")
    ranked = sorted(found, key=lambda figure: _RANKS.get(figure.measure, 0))
    if not ranked or not _is_plain(words, found):
        return None
    figure, verb = ranked[0], match["verb"].lower()
    if any(other.measure == figure.measure for other in ranked[1:]):
        return None  # a list or a range, of which one figure is not the whole
    if figure.start == match.start("verb") and "am" in match["helpers"].split():
        return _weight("i", figure) if figure.end == len(words) else None
    topic = cue("rate").sub("", without(words, [figure])[match.start("verb") :])
    if not _is_worth_keeping(words, match, figure, topic):
        return None
    if figure.measure == "period":
        topic = " ".join([*figure.value.split()[1:-1], topic])  # "nine vacation days"
    elif figure.measure == "date" and words.endswith(" by ", 0, figure.start):
        topic = f"{topic} deadline"
    elif figure.measure == "money" and verb in ("make", "making"):
        topic = f"salary {topic}"
    if not key_words(topic) and figure.measure in (*SUFFIXES, "period"):
        return None
    # One meeting does not take the place of another.
    one_of_many = figure.measure in ("date", "time") and not cue("definite").match(
        words, match.end()
    )
    return Measure(topic, figure, spelled_out(words, found), many=one_of_many)


def _is_worth_keeping(words: str, match: re.Match[str], figure: Figure, topic: str) -> bool:
    """A figure of the speaker's life, and not one of the task at hand."""
    verb, helpers = match["verb"].lower(), match["helpers"].lower().split()
    notable = not WORDS["personal_noun"].isdisjoint(key_words(topic))
    described = {"am", "are"} & {*helpers} and not re.search(r"ing$|^(?:on|in|off|away|due)$", verb)
    happened = verb == "got" and "have" not in helpers
    if verb in WORDS["passing_verb"] or happened or described or figure.measure == "number":
        return False
    if verb in ("want", "need") or "will" in helpers:
        return figure.measure == "date" and words.endswith(" by ", 0, figure.start)
    if figure.measure == "date":
        planned = len(key_words(topic)) > 1 and not cue("passing_day").search(words)
        return notable or (planned and (not figure.relative or " by " in words))
    if verb == "going" or cue("passing_day").search(words):
        return False
    if "have" in helpers and figure.measure == "money" and words.startswith(" for ", figure.end):
        return True
    if notable or verb in WORDS["measuring_verb"] or cue("routine").search(words):
        return True
    counts = "have" in helpers and cue("counts").fullmatch(
        without(words, [figure]), match.start("verb")
    )
    return bool(counts) and figure.measure not in (*SUFFIXES, "period", "percent")


def _is_plain(words: str, found: list[Figure]) -> bool:
    """Whether all but the figures is one simple clause that points at nothing outside itself."""
    rest = without(words, found)
    return not (cue("not_plain").search(rest) or cue("points").search(rest))


def _is_personal(owner: str | None, thing: str) -> bool:
    words = thing.lower().split()
    if (owner or "").lower() in ("my", "our") or not {"my", "our"}.isdisjoint(words):
        return True
    if cue("in_general").search(thing) or (not owner and len(words) > 3):
        return False
    head = re.split(r" (?:of|for|on|at|in|with|to|from) ", thing.lower())[0].split()
    return not WORDS["personal_noun"].isdisjoint((head[-1], " ".join(head[-2:]), *head[-2:-1]))


def _weight(subject: str, figure: Figure) -> Measure | None:
    if figure.measure == "mass" and subject.lower() == "i":
        return Measure("weight", figure, f"I weigh {figure.value}")
    return None


def _qualifiers(after: str) -> str:
    """The words after a figure that say which thing it is of, as "for Q1" does."""
    return cue("rate").sub("", after)


def _head_last(thing: str) -> str:
    """ "Budget for the kitchen" and "kitchen budget" name one attribute."""
    return " ".join(re.split(r" (?:of|for|on) ", thing, maxsplit=1)[::-1])
