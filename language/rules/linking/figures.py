"""Finds the earlier figure that a new one replaces, by what both are of and what both measure."""

import re

from msgspec.structs import replace

from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.linking.known import (
    RECENT,
    Known,
    Said,
    drawing_on,
    figure_in,
    taking_place_of,
)
from turnlog.language.rules.statements.measure import SUFFIXES
from turnlog.language.rules.stems import stem, stems
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.values import normal

_UNIT_WORDS = stems(" ".join([*SUFFIXES.values(), "mass distance period percent"]))
_OTHERS = ("kin", "partner", "parent", "acquaintance", "common_pet")
_PEOPLE = stems(" ".join(word for name in _OTHERS for word in WORDS[name]))
_GENERAL = frozenset(map(stem, WORDS["general_measure"]))
_NUMBER = re.compile(rf"\d[\d,.]*\d|\d|\b(?:{'|'.join(sorted(WORDS['numeral']))})\b", re.I)
_VAGUE = (*SUFFIXES, "period")
_SHORT_TOPIC = 3
_NEAR = 1.8
"""Less than the two weeks in a fortnight."""


def link_figure(new: Said, known: Known) -> list[Claim]:
    claim = new.claim
    unbound = claim.attribute == ANY_ATTRIBUTE
    words = _topic(new, stems(claim.replaces or "") if unbound else new.words)
    revises = bool(cue("revised").search(claim.quote))
    old = _named(new, words, revises, known) if words else _meant(new, known)
    if old is None or (claim.many and not revises):
        return [] if unbound else [claim]
    if old.claim.attribute == claim.attribute:
        replaced = claim.many and old.claim.value != claim.value
        return taking_place_of(_at_same_rate(new, old), [old] if replaced else [])
    if (unbound or words < _topic(old, old.words)) and _given(old.origin) in old.origin.text:
        return _in_earlier_words(new, old)
    return [] if unbound else taking_place_of(new, [old])


def _at_same_rate(new: Said, old: Said) -> Said:
    """A sum keeps the old one's "a month", if it is near enough to be of the same period."""
    claim, was = new.claim, old.claim
    rate = cue("rate").match(was.text.partition(was.value)[2])
    if not rate or cue("rate").search(claim.quote) or not claim.text.endswith(f" {claim.value}."):
        return new
    (mine, unit), (theirs, old_unit) = _size(claim.value), _size(was.value)
    if unit != old_unit or not theirs / _NEAR < mine < theirs * _NEAR:
        return new
    return new.saying(drawing_on(replace(claim, text=f"{claim.text[:-1]}{rate[0]}."), was))


def _size(value: str) -> tuple[float, str]:
    """A figure's whole number, and the rest of it."""
    match = re.search(r"(\d[\d,]*)(?:\.\d+)?(k\b)?", value)
    if not match:
        return 0, value
    return int(match[1].replace(",", "")) * (1000 if match[2] else 1), value.replace(match[0], "")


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


def _topic(said: Said, words: frozenset[str]) -> frozenset[str]:
    units = _UNIT_WORDS | stems(said.measure)
    return frozenset(word for word in words - units if not word[0].isdigit())


def _named(new: Said, words: frozenset[str], revises: bool, known: Known) -> Said | None:
    """The same words name the same thing. Fewer or more do so only where a change is meant."""
    near = []
    for old in known.sharing(new.claim.about, words):
        theirs = _topic(old, old.words)
        if new.measure == "number":
            theirs |= stems(old.measure) & words  # "the guest count", of "120 guests"
        if not _comparable(new, old) or (words ^ theirs) & _PEOPLE:
            continue
        specific = words - _GENERAL
        if words == theirs or (
            new.measure == "date" and specific and specific == theirs - _GENERAL
        ):
            return old
        if _is_near(words, theirs) and (revises or _refers_to(new, old, words < theirs, theirs)):
            near.append(old)
    # With a budget for the kitchen and one for the garden, "the budget" is the one just spoken of.
    return near[0] if len(near) == 1 or (near and new.turn - near[0].turn <= RECENT) else None


def _is_near(words: frozenset[str], theirs: frozenset[str]) -> bool:
    mine, other, shared = words - _GENERAL, theirs - _GENERAL, words & theirs
    nested = mine <= other or other <= mine
    return bool(shared) and (nested or 2 * len(shared) > len(words | theirs))


def _refers_to(new: Said, old: Said, says_less: bool, theirs: frozenset[str]) -> bool:
    """With no word of change, by the same figure or by "the"."""
    definite = new.claim.text.startswith("The ") and not new.claim.text.startswith("The user")
    again = normal(new.claim.value) == normal(old.claim.value)
    return again or (definite and says_less and len(theirs) <= _SHORT_TOPIC)


def _meant(new: Said, known: Known) -> Said | None:
    """What "it" is: what was just spoken of, or else the only thing measured in this unit."""
    for old in known.latest[::-1]:
        if new.turn - old.turn <= RECENT and _comparable(new, old):
            return old
    measured = known.sharing(new.claim.about, [f"#{new.measure}"])
    alike = [old for old in measured if _comparable(new, old)]
    return alike[0] if len(alike) == 1 and new.measure not in _VAGUE else None


def _comparable(new: Said, old: Said) -> bool:
    if not old.measure or not (old.is_measure or old.claim.attribute in WORDS["counted_attribute"]):
        return False
    measures = {new.measure, old.measure}
    if measures == {"time", "date"}:
        return new.measure == "time" and bool(cue("clock").search(old.claim.value))
    return len(measures) == 1 or ("number" in measures and not measures & {"date", "time"})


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
