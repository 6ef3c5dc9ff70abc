"""Turns what the clause grammar reads into claims: figures, names and endings."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnlog.language.dates import TIME_WORDS, began
from turnlog.language.rules.grammar import ATTRIBUTES, WORDS, cue
from turnlog.language.rules.patterns.findings import Finding
from turnlog.language.rules.sentences import Sentence, has_mark, plain, vocabulary
from turnlog.language.rules.statements.ceasing import ceased
from turnlog.language.rules.statements.measure import Measure
from turnlog.language.rules.statements.measures import measures
from turnlog.language.rules.statements.names import namings
from turnlog.language.rules.statements.parts import Part, parts
from turnlog.language.rules.stems import key_words
from turnlog.language.rules.validity import CONFIDENT, HEDGED, for_its_time
from turnlog.language.rules.wording import third_person
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.extraction import Utterance

_DIGIT = re.compile(r"\d")
_IS_NAME = re.compile(r" is (?:now )?[A-ZÀ-Þ]")
_FIGURES = TIME_WORDS | WORDS["numeral"] | WORDS["figure_word"]
_FIGURE_WORDS = frozenset(map(str.encode, [*_FIGURES, *(f"{day}s" for day in WORDS["weekday"])]))
_ROLES = ("marks_a_name", "job", "acquaintance", "kin", "partner", "parent", "helper")
_NAMING_WORDS = frozenset(
    f"{word.split()[-1]}{s}".encode() for name in _ROLES for word in WORDS[name] for s in ("", "s")
)
_WEEKDAY = re.compile(r"^[A-Z][a-z]+day ")


def clause_claims(
    turn: Utterance, sentence: Sentence, text: str, asks: bool, stated: Sequence[Finding]
) -> Iterator[Claim]:
    """`stated` is what the patterns have found in the sentence, which is not said twice."""
    words = vocabulary(text)
    counts = not _FIGURE_WORDS.isdisjoint(words) or _DIGIT.search(text)
    names = not _NAMING_WORDS.isdisjoint(words) or _IS_NAME.search(text)
    ends = has_mark("marks_an_ending", text)
    if not (counts or names or ends) or "[secret]" in text:
        return
    clauses = parts(text, asks)
    base = Claim(turn_id=turn.id, attribute=ANY_ATTRIBUTE, value="", text="", quote=sentence.quote)
    over: list[Part] = []
    if ends:
        for part, what in ceased(clauses):
            over.append(part)
            if not _has_ended(what, part, stated):
                ending = replace(base, value=what, text=f"No longer true: {what}.", change="end")
                yield replace(ending, confidence=HEDGED if part.hedged else CONFIDENT)
    if names:
        yield from _names(turn, base, text, clauses, stated)
    if counts:
        context = f"{plain(sentence.before[-60:])}. {text}"
        revises = bool(cue("revised").search(context))
        for part, measure in measures(clauses, turn.timestamp.date(), revises):
            if part not in over and not _is_covered(measure, part, stated):
                claim = _figure(turn, base, part, measure)
                misspoke = not claim.many and cue("misspoke").search(context)
                yield replace(claim, change="correct") if misspoke else claim


def detail(turn: Utterance, sentence: Sentence, question: str, answer: str) -> list[Claim]:
    """The answer to an open question about the speaker's life is worth keeping, whatever it is."""
    asked = cue("asks_a_detail").match(question)
    topic = key_words(asked["thing"] or asked["what"]) if asked else []
    if not topic or any(cue(name).search(" ".join(topic)) for name in ("in_talk", "secretive")):
        return []
    text = third_person(sentence.typed, turn.name)
    attribute = "_".join(topic[:4])
    return [
        Claim(turn_id=turn.id, attribute=attribute, value=answer, text=text, quote=sentence.quote)
    ]


def _has_ended(what: str, part: Part, stated: Sequence[Finding]) -> bool:
    """A pattern that knows the verb has the last word. "Dropped" could be said of anything."""
    ended = [one for one in stated if one.change in ("end", "deny")]
    if any(not one.value for one in ended):
        return True
    known = any(one.value in what for one in ended)
    return known and not cue("ends_anything").search(part.words)


def _names(
    turn: Utterance, base: Claim, text: str, clauses: Sequence[Part], stated: Sequence[Finding]
) -> Iterator[Claim]:
    for named in namings(text, clauses):
        if not any(
            named.name in one.value or one.value in named.name for one in stated if one.value
        ):
            yield replace(
                base,
                about=named.about,
                attribute=named.attribute,
                value=named.name,
                text=third_person(named.clause, turn.name),
                many=named.many,
                replaces=named.replaces,
            )


def _is_covered(measure: Measure, part: Part, stated: Sequence[Finding]) -> bool:
    figure = measure.figure
    if figure.measure in ("date", "period"):
        if measure.event and not figure.relative and "married" in part.words:
            return False  # the day is worth keeping beside the status
        told = (one.value for one in stated if ATTRIBUTES[one.attribute].kind != "preference")
        return any(value and value in part.words for value in told)
    number = figure.value.split()[0].lower()
    return any(
        number in one.value.lower().replace("-", " ").split() or figure.value in one.value
        for one in stated
    )


def _figure(turn: Utterance, base: Claim, part: Part, measure: Measure) -> Claim:
    figure = measure.figure
    if measure.event:
        clause = re.sub(r"^(\w+) (?:just|recently) ", r"\1 ", measure.clause)  # it has its date
        return replace(
            base,
            attribute="event",
            kind="event",
            value=re.sub(r"^(?:i|we) ", "", clause, flags=re.IGNORECASE),
            text=third_person(clause, turn.name),
            many=True,
            valid_from=began(part.words, turn.timestamp),
        )
    claim = replace(
        base,
        attribute=measure.attribute if measure.known else ANY_ATTRIBUTE,
        value=_WEEKDAY.sub("", figure.value) if figure.relative else figure.value,
        text=third_person(measure.clause, turn.name),
        many=measure.many,
        confidence=HEDGED if part.hedged else CONFIDENT,
        replaces=None if measure.known else measure.topic,
    )
    # A date is what such a fact says, and not how long it holds, unless it bounds a stay.
    timed = figure.measure in ("date", "period") and not cue("stay").match(part.words)
    if timed or cue("progress").search(part.words):
        return claim
    return for_its_time(claim, part.words, turn.timestamp)
