"""How long a claim holds, and how its sentence says so. Days are the speaker's."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from turnlog.language.dates import lasts_until
from turnlog.language.rules.figures import day_name
from turnlog.language.rules.grammar import cue
from turnlog.schemas.claim import Claim

CONFIDENT = 0.9
HEDGED = 0.5

# A stay or a stint is held beside the lasting value, which it does not interrupt.
_BESIDE = frozenset({"home", "employer", "occupation", "housing", "address", "school"})
_TIMELESS = frozenset({"name", "age", "birthday", "origin", "allergies", "family", "pets"})


def for_its_time(claim: Claim, when: str, now: datetime) -> Claim:
    """What holds "this month" or "until Friday" ends then, and what holds "for a while" lapses."""
    if claim.attribute in _TIMELESS or not when:
        return claim
    many = claim.many or claim.attribute in _BESIDE
    limit = cue("for_a_time").match(when)
    end = lasts_until(limit[0], now) if limit else None
    if end is None:
        passing = limit or cue("for_a_while").match(when)
        said = when in claim.text.lower() or when in claim.text
        text = claim.text if said else f"{claim.text.removesuffix('.')} {when}."
        return replace(claim, text=text, confidence=HEDGED, many=many) if passing else claim
    last = day_name((end - timedelta(days=1)).date())
    text = f"{claim.text} (Until {last}.)" if claim.kind == "instruction" else claim.text
    if str(last) not in text:
        text = f"{text.removesuffix('.')}, until {last}."
    return replace(claim, text=text, valid_to=end, many=many, confidence=CONFIDENT)
