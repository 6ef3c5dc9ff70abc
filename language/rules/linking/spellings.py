"""Finds a value that is an earlier one in another spelling: 85k is $85,000, and I.B.M. is IBM.

The resolver compares values by their letters, and facts' ids depend on that. So a claim takes the
earlier spelling here, before it is written, and the resolver then sees a repeat.
"""

import re
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from turnlog.language.dates import find_date
from turnlog.language.rules.grammar import cue
from turnlog.language.rules.linking.known import Known, drawing_on
from turnlog.language.rules.stems import stem
from turnlog.schemas.claim import Claim
from turnlog.schemas.values import normal

_AMOUNT = re.compile(
    r"(?P<sign>[$€£¥₹]|(?:usd|eur|gbp) )?(?P<number>\d{1,3}(?:,\d{3})+|\d+)(?P<part>\.\d+)?"
    r"(?: ?(?P<scale>k|thousand|grand|million|(?<=\d)m(?(sign)|(?!)))\b)? ?(?P<unit>[^\d.,]*)"
)
_SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "m": 1e6, "million": 1e6}
_UNITS = {"dollar": "$", "usd": "$", "buck": "$", "euro": "€", "eur": "€", "gbp": "£", "quid": "£"}
_PERIODS = {"annually": "year", "yearly": "year", "yr": "year", "monthly": "month", "mo": "month"}
_PERIODS |= {"weekly": "week", "daily": "day"}
_MONEY = frozenset("$€£¥₹")
_A_LEAP_YEAR = date(2000, 1, 1)
_MOST_COMPARED = 50


class Amount(NamedTuple):
    size: float
    unit: str


def respelled(claim: Claim, known: Known) -> Claim:
    """The claim, in the spelling of a standing value of its attribute that is the same."""
    if claim.kind in ("instruction", "event") or not claim.value or known.standing(claim):
        return claim
    earlier = known.values(claim.about, claim.attribute, _MOST_COMPARED)
    repeats = (as_spelled_before(claim, old.claim) for old in earlier)
    return next(filter(None, repeats), claim)


def as_spelled_before(claim: Claim, old: Claim) -> Claim | None:
    if not _same(claim.value, old.value) or len({_period(claim), _period(old)} - {""}) > 1:
        return None
    return drawing_on(replace(claim, value=old.value), old)


def amount(value: str) -> Amount | None:
    match = _AMOUNT.fullmatch(value.lower())
    if not match:
        return None
    size = float(match["number"].replace(",", "") + (match["part"] or ""))
    unit = " ".join(map(stem, f"{match['sign'] or ''} {match['unit']}".split()))
    return Amount(size * _SCALES.get(match["scale"], 1), _UNITS.get(unit, unit))


def _same(value: str, other: str) -> bool:
    if not any(map(str.isdigit, value)):
        return normal(value).replace(" ", "") == normal(other).replace(" ", "")
    if day := _day(value):
        return day == _day(other)
    mine, theirs = amount(value), amount(other)
    if not (mine and theirs) or mine.size != theirs.size:
        return False
    # "3.10" and "3.1" are two versions.
    if not (mine.unit or theirs.unit) and "." in value and "." in other:
        return False
    return mine.unit == theirs.unit or {mine.unit, theirs.unit} - _MONEY == {""}


def _day(value: str) -> tuple[int, int, bool] | None:
    found = find_date(value.lower(), _A_LEAP_YEAR, "future")
    return found.span if found and found.words == value.lower() else None


def _period(claim: Claim) -> str:
    """The "month" of "$900 a month"."""
    rate = cue("rate").search(claim.text)
    word = re.split("[ /]", rate[0].lower())[-1] if rate else ""
    return _PERIODS.get(word, word)
