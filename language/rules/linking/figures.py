"""Finds the earlier figure that a new one replaces.

Two figures are of one thing if the same words name it, numbers and letters included. Fewer words
will do only where the speaker tells of a change, and only one earlier figure fits them.
"""

import re

from msgspec.structs import replace

from turnlog.language.rules.figures import SUFFIXES
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.linking.known import (
    RECENT,
    Known,
    Said,
    drawing_on,
    figure_in,
    taking_place_of,
)
from turnlog.language.rules.linking.spellings import amount, as_spelled_before
from turnlog.language.rules.stems import naming_words, stem, stems
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim

_UNIT_WORDS = stems(" ".join([*SUFFIXES.values(), "mass distance period percent"]))
_OTHERS = ("kin", "partner", "parent", "acquaintance", "common_pet")
_PEOPLE = stems(" ".join(word for name in _OTHERS for word in WORDS[name]))
_DUE = stems("deadline")
_NUMBER = re.compile(rf"\d[\d,.]*\d|\d|\b(?:{'|'.join(sorted(WORDS['numeral']))})\b", re.I)
_VAGUE = (*SUFFIXES, "period")
_NEAR = 1.8
"""Less than the two weeks in a fortnight."""


def link_figure(new: Said, known: Known) -> list[Claim]:
    claim = new.claim
    unbound = claim.attribute == ANY_ATTRIBUTE
    named = frozenset(map(stem, naming_words(claim.replaces or ""))) if unbound else new.words
    words = topic(new, named)
    revises = bool(cue("revised").search(claim.quote))
    old = _named(new, words, revises, known) if words else _meant(new, known)
    if old is None or (claim.many and not revises):
        return [] if unbound else [claim]
    if old.claim.attribute == claim.attribute:
        replaced = claim.many and old.claim.value != claim.value
        return taking_place_of(_at_same_rate(new, old), [old] if replaced else [])
    if repeat := as_spelled_before(claim, old.claim):
        return [replace(repeat, attribute=old.claim.attribute, replaces=None)]
    if (unbound or words < topic(old, old.words)) and _given(old.origin) in old.origin.text:
        return _in_earlier_words(new, old)
    return [] if unbound else taking_place_of(new, [old])


def topic(said: Said, words: frozenset[str]) -> frozenset[str]:
    """The words without those that only name what is measured."""
    return words - _UNIT_WORDS - stems(said.measure)


def _named(new: Said, words: frozenset[str], revises: bool, known: Known) -> Said | None:
    fuller = []
    for old in known.sharing(new.claim.about, words):
        theirs = topic(old, old.words)
        if new.measure == "number":
            theirs |= stems(old.measure) & words  # "the word limit", of "2,500 words"
        if not _comparable(new, old) or (words ^ theirs) & _PEOPLE:
            continue
        if words == theirs or (new.measure == "date" and words - _DUE == theirs - _DUE):
            return old
        if revises and words < theirs:
            fuller.append(old)
    # With a budget for the kitchen and one for the garden, "the budget" could be either.
    recent = [old for old in fuller if new.turn - old.turn <= RECENT]
    return next((fitting[0] for fitting in (fuller, recent) if len(fitting) == 1), None)


def _meant(new: Said, known: Known) -> Said | None:
    """What "it" is: the one thing just spoken of, or else the only one measured in this unit."""
    just_said = [old for old in known.latest if new.turn - old.turn <= 2 and _comparable(new, old)]
    measured = [] if new.measure in _VAGUE else known.sharing(new.claim.about, [f"#{new.measure}"])
    alike = just_said or [old for old in measured if _comparable(new, old)]
    return alike[0] if len(alike) == 1 else None


def _comparable(new: Said, old: Said) -> bool:
    if not old.measure or not (old.is_measure or old.claim.attribute in WORDS["counted_attribute"]):
        return False
    measures = {new.measure, old.measure}
    if measures == {"time", "date"}:
        return new.measure == "time" and bool(cue("clock").search(old.claim.value))
    if old.is_measure and "number" in measures:
        return not measures & {"date", "time"} or len(measures) == 1
    return len(measures) == 1


def _at_same_rate(new: Said, old: Said) -> Said:
    """A sum keeps the old one's "a month", if it is near enough to be of the same period."""
    claim, was = new.claim, old.claim
    rate = cue("rate").match(was.text.partition(was.value)[2])
    if not rate or cue("rate").search(claim.quote) or not claim.text.endswith(f" {claim.value}."):
        return new
    mine, theirs = amount(claim.value), amount(was.value)
    if not (mine and theirs) or mine.unit != theirs.unit:
        return new
    if not theirs.size / _NEAR < mine.size < theirs.size * _NEAR:
        return new
    return new.saying(drawing_on(replace(claim, text=f"{claim.text[:-1]}{rate[0]}."), was))


def _in_earlier_words(new: Said, old: Said) -> list[Claim]:
    """A claim that says less than the earlier one did takes that one's words."""
    origin, value = old.origin, _completed(new, old)
    claim = replace(
        new.claim,
        attribute=origin.attribute,
        value=value,
        text=_reworded(origin, value, new),
        many=origin.many,
        replaces=None,
    )
    rivals = [old] if origin.many and value != old.claim.value else []
    return taking_place_of(new.saying(drawing_on(claim, origin)), rivals)


def _completed(new: Said, old: Said) -> str:
    """A bare number keeps the old unit, and a bare time the old day."""
    value, was = _given(new.claim), _given(old.origin)
    if (new.measure, old.measure) == ("time", "date"):
        return cue("clock").sub(lambda _: value, was, count=1)
    if new.measure == "number" and _NUMBER.search(was):
        return _NUMBER.sub(lambda _: value.removeprefix("v"), was, count=1)
    return value


def _given(claim: Claim) -> str:
    """The figure alone. What a user asked to have remembered has its whole clause as its value."""
    figure = figure_in(claim.value) if claim.pinned else None
    return claim.value[figure.start : figure.end] if figure else claim.value


def _reworded(origin: Claim, value: str, new: Said) -> str:
    before, _, after = origin.text.partition(_given(origin))
    if new.figure and new.figure.preposition:
        before = re.sub(r"\b[A-Z][a-z]+day $", "", before)
        before = re.sub(r"\b(?:on|in|around) $", new.figure.preposition, before)
    rate = cue("rate").match(new.claim.quote.partition(new.claim.value)[2])
    if rate and (was := cue("rate").match(after)):
        after = rate[0] + after[was.end() :]
    return f"{before}{value}{after}"
