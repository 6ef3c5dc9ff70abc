"""How long a claim holds, and how its sentence says so. Days are the speaker's."""

import re
from datetime import datetime, timedelta

from msgspec.structs import replace

from turnlog.language.dates import lasts_until
from turnlog.language.rules.figures import day_name, figures, spelled_out
from turnlog.language.rules.grammar import cue
from turnlog.schemas.claim import Claim

CONFIDENT = 0.9
HEDGED = 0.5

# A stay or a stint is held beside the lasting value, which it does not interrupt.
_BESIDE = frozenset({"home", "employer", "occupation", "housing", "address", "school"})
_TIMELESS = frozenset({"name", "age", "birthday", "origin", "allergies", "family", "pets"})
_LENGTH = re.compile(r"for (?!the )", re.IGNORECASE)


def for_its_time(claim: Claim, clause: str, now: datetime) -> Claim:
    """What holds "this month" or "until Friday" ends then, and what holds "for a while" lapses."""
    if claim.attribute in _TIMELESS or cue("begins").search(clause):
        return claim
    many = claim.many or claim.attribute in _BESIDE
    limit = cue("for_a_time").search(clause)
    if limit and _LENGTH.match(limit[0]) and not cue("looks_ahead").search(clause):
        limit = None  # "I have been here for two weeks"
    end = lasts_until(limit[0], now) if limit else None
    if end is None:
        passing = cue("for_a_while").search(clause)
        return replace(claim, confidence=HEDGED, many=many) if passing else claim
    last = day_name((end - timedelta(days=1)).date())
    text = f"{claim.text} (Until {last}.)" if claim.kind == "instruction" else claim.text
    if str(last) not in text:
        text = f"{text.removesuffix('.')}, until {last}."
    return replace(claim, text=text, valid_to=end, many=many, confidence=CONFIDENT)


def with_its_date(event: Claim, around: str, now: datetime) -> Claim:
    """An event's sentence gives its date, as exactly as the speaker did."""
    text = event.text.removesuffix(".")
    inside = [one for one in figures(text, now.date(), "past") if one.measure == "date"]
    if inside:
        return replace(event, text=f"{spelled_out(text, inside)}.")
    for date in figures(around, now.date(), "past"):
        if date.measure == "date":
            return replace(event, text=f"{text} {date.preposition}{date.value}.")
    return event
