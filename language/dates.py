"""The days that a text speaks of: "3 May 2024", "in June", "last week", "in ten days"."""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from dateutil.relativedelta import relativedelta

from turnlog.schemas.caching import WordCache

YEAR_DAYS = 365.2425
Tense = Literal["past", "future"] | None

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    form: number for number, name in enumerate(_MONTHS.split(), 1) for form in (name, name[:3])
} | {"sept": 9}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_UNITS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365, "yr": 365, "decade": 3650}
_NUMERALS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: number for number, word in enumerate(_NUMERALS.split(), 1)}
_COUNTS |= {"a": 1, "an": 1, "another": 1, "couple": 2, "few": 3, "several": 4, "fifteen": 15}
_COUNTS |= {"eighteen": 18, "twenty": 20, "thirty": 30}
_NEAR = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_NEAR |= {"this morning": 0, "this afternoon": 0, "this evening": 0, "day before yesterday": -2}
_NEAR |= {"day after tomorrow": 2}
_SHIFTS = {"last": -1, "past": -1, "this past": -1, "this": 0, "on": 0, "next": 1}
_SHIFTS |= {"this coming": 1}

TIME_WORDS = frozenset(
    [*_MONTH_NUMBERS, *_WEEKDAYS, *_UNITS, *(f"{unit}s" for unit in _UNITS), "weekend", "ago"]
    + [phrase.split()[-1] for phrase in _NEAR]
) - {"may", "mar"}
"""A text with none of these words and no digit is not searched for a date."""
CALENDAR_NAMES = frozenset([*_MONTHS.split(), *_WEEKDAYS, *_SEASONS])

_MONTH = "|".join(_MONTH_NUMBERS)
_YEAR = r"(?:19|20)\d\d"
_CALENDAR = re.compile(
    rf"\b(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?:the )?(?P<after>\d\d?)(?:st|nd|rd|th)?\b)?"
    rf"(?:,? ?(?:of )?(?:(?P<year>{_YEAR})|(?P<shift>last|this|next) year)\b)?"
)
_NUMERIC = re.compile(rf"\b(?:({_YEAR})[-/](\d\d?)[-/](\d\d?)|(\d\d?)([./])(\d\d?)\5({_YEAR}))\b")
_WHOLE_YEAR = re.compile(
    rf"\b(?:({'|'.join(_SEASONS)})(?: of)?|in|of|during|since|from|until|early|late|mid)"
    rf"[ -]({_YEAR})\b"
)
_AMOUNT = (
    rf"(?P<half>half )?(?:a (?=few|couple))?(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?:of |more )?"
    rf"(?P<more>and a half )?(?P<unit>{'|'.join(_UNITS)})s?(?P<extra> and a half)?\b"
)
_DISTANCE = re.compile(
    rf"\b(?P<ahead>(?:in|within) )?{_AMOUNT}(?: (?P<way>ago|back|earlier|from (?:now|today))\b)?"
)
_LENGTH = re.compile(
    rf"\bfor (?:(?:about|over|almost|nearly|around|the|past|last|next|like) ){{0,4}}{_AMOUNT}"
)
_PERIODS = "|".join(["weekend", "week", "month", "quarter", "year", *_WEEKDAYS, *_SEASONS])
_RELATIVE = re.compile(
    rf"\b(?:(?P<near>{'|'.join(_NEAR)})|the (?P<twice>week|month|year) before last"
    rf"|(?P<shift>{'|'.join(_SHIFTS)}) (?P<period>{_PERIODS}))\b"
)
_END = re.compile(r"\b(?:end|rest) of (?:the |(?P<shift>this|next) )?(?P<period>week|month|year)\b")
_BARE_DAY = re.compile(
    rf"\b(?:(?P<name>{'|'.join(_WEEKDAYS)})|the (?P<day>\d\d?)(?:st|nd|rd|th))\b"
)
_LEADS = "in of during last early late since next until till by from through this"
_BEFORE_MONTH = ("mid-", *(f"{word} " for word in _LEADS.split()))


class Span(NamedTuple):
    """A first and a last day, as ordinals. A yearly span named no year, and holds in each."""

    first: int
    last: int
    yearly: bool = False


class Mention(NamedTuple):
    span: Span
    words: str
    likely: int | None = None
    """For words that count from today, the one day that they most likely mean."""


_Reading = tuple[Span, int | None] | None
_Reader = Callable[[re.Match[str], date, Tense], _Reading]


def find_date(text: str, today: date, tense: Tense = None) -> Mention | None:
    """The most explicit date in lower-case text.

    `tense` says which "3 May" or "Friday" is meant. Without it, a month is the nearest one.
    """
    possible = reduce(or_, map(_POSSIBLE.__getitem__, text.split()), 0)
    for place, (pattern, read, _) in enumerate(_READERS if possible else ()):
        for match in pattern.finditer(text) if possible >> place & 1 else ():
            with suppress(ValueError, OverflowError):  # such as 31 February
                if reading := read(match, today, tense):
                    return Mention(reading[0], match[0], reading[1])
    return None


def began(clause: str, now: datetime, *, lasting: bool = False) -> datetime | None:
    """The past time that a clause names. "For two years" counts only if the state is lasting."""
    clause, today = clause.lower(), now.date()
    if lasting and (length := _LENGTH.search(clause)):
        clause = f"{length[0]} ago"
    mention = find_date(clause, today, "past")
    if mention is None or (mention.likely or mention.span.first) >= today.toordinal():
        return None
    if mention.likely:
        return now - timedelta(today.toordinal() - mention.likely)
    return midnight(mention.span.first, now)


def lasts_until(clause: str, now: datetime) -> datetime | None:
    """The end of the time that a clause names: "this month", "until Friday", "for ten days"."""
    clause, today = clause.lower(), now.date()
    clause = re.sub(r"\bfor the next (?=day|week|month|year)", "for one ", clause)
    if length := _LENGTH.search(clause):
        clause = f"{length[0]} from now"
    mention = find_date(clause, today, "future")
    if mention is None or mention.span.last < today.toordinal():
        return None
    return midnight((mention.likely if length and mention.likely else mention.span.last) + 1, now)


def midnight(day: int, now: datetime) -> datetime:
    """The start of a day, in the zone of `now`."""
    return datetime.combine(date.fromordinal(day), time(), now.tzinfo)


def _numeric(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    if match[1]:
        return _days(int(match[1]), int(match[2]), int(match[3])), None
    year, month, day = int(match[7]), int(match[6]), int(match[4])
    month_first = month > 12 or (match[5] == "/" and day <= 12)
    return _days(year, day, month) if month_first else _days(year, month, day), None


def _calendar(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    month, day = _MONTH_NUMBERS[match["month"]], int(match["before"] or match["after"] or 0)
    if match["year"] or match["shift"]:
        return _days(int(match["year"] or today.year + _SHIFTS[match["shift"]]), month, day), None
    # Alone, "may", "march" and "june" are as likely a verb or a name.
    if not day and not match.string.endswith(_BEFORE_MONTH, 0, match.start()):
        return None
    named, present = (month, day or today.day), (today.month, today.day)
    if tense == "past":
        last = match.string.endswith("last ", 0, match.start())
        year = today.year - (named > present or (last and month == today.month))
    elif tense == "future":
        year = today.year + (named < present)
    else:
        year = today.year + round((today.month - month) / 12)
    return _days(year, month, day)._replace(yearly=True), None


def _year(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    first = date(int(match[2]), _SEASONS.get(match[1], 1), 1).toordinal()
    return Span(first, first + 91) if match[1] else _months(int(match[2]), 1, 12), None


def _distance(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    if not (match["way"] or (match["ahead"] and tense == "future")):
        return None
    sign = -1 if match["way"] in ("ago", "back", "earlier") else 1
    length = _UNITS[match["unit"]]
    count = 0 if match["half"] else sign * (_COUNTS.get(match["count"]) or int(match["count"]))
    halves = bool(match["half"] or match["more"] or match["extra"])
    middle = _moved(today, match["unit"], count) + sign * halves * (length // 2)
    return Span(middle - length // 2, middle + length // 2), middle


def _end(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    last = _period(match["period"], match["shift"] == "next", today, tense).last
    return (Span(last, last), last) if tense == "future" else None


def _relative(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    if match["near"]:
        day = today.toordinal() + _NEAR[match["near"]]
        return Span(day, day), day
    name = match["twice"] or match["period"]
    shift = -2 if match["twice"] else _SHIFTS[match["shift"]]
    span = _period(name, shift, today, tense)
    if name in _UNITS:
        return span, _moved(today, name, shift)
    return span, span.first + 30 if name in _SEASONS else None


def _bare_day(match: re.Match[str], today: date, tense: Tense) -> _Reading:
    if tense is None:
        return None
    if match["name"]:
        return _period(match["name"], 0, today, tense), None
    if not re.match(r"$|[,.;!?)]| (?:at|and|but|so|now|instead)\b", match.string[match.end() :]):
        return None  # "the 3rd floor"
    day = int(match["day"])
    shift = (day < today.day) if tense == "future" else -(day > today.day)
    month = today + relativedelta(months=shift)
    return _days(month.year, month.month, day), None


# Each with what one of a text's words must hold for the pattern to match.
_READERS: tuple[tuple[re.Pattern[str], _Reader, str], ...] = (
    (_NUMERIC, _numeric, _YEAR),
    (_CALENDAR, _calendar, rf"(?:{_MONTH})\b"),
    (_WHOLE_YEAR, _year, _YEAR),
    (_DISTANCE, _distance, rf"^(?:{'|'.join(_UNITS)})"),
    (_END, _end, r"(?:end|rest)$"),
    (_RELATIVE, _relative, "|".join([_PERIODS, *(phrase.split()[-1] for phrase in _NEAR)])),
    (_BARE_DAY, _bare_day, "|".join([*_WEEKDAYS, r"^\d"])),
)
_NEEDED = [re.compile(needed) for *_, needed in _READERS]
_POSSIBLE = WordCache(
    lambda word: sum(1 << place for place, needed in enumerate(_NEEDED) if needed.search(word))
)


def _period(name: str, shift: int, today: date, tense: Tense) -> Span:
    if length := {"year": 12, "quarter": 3, "month": 1}.get(name):
        return _months(
            today.year, (today.month - 1) // length * length + 1 + shift * length, length
        )
    if name in _SEASONS:
        since = (today.month - _SEASONS[name]) % 12
        if shift > 0 or (shift == 0 and since > 2 and tense != "past"):
            since -= 12
        return _months(today.year, today.month - since - 12 * (shift < 0 and since < 3), 3)
    monday = today.toordinal() - today.weekday() + 7 * shift
    if name in ("week", "weekend"):
        return Span(monday + (5 if name == "weekend" else 0), monday + 6)
    ahead = (_WEEKDAYS.index(name) - today.weekday()) % 7
    if shift == 0 and tense == "future":
        day = today.toordinal() + ahead
    else:
        day = today.toordinal() + ((ahead or 7) if shift > 0 else ahead - 7)
    return Span(day, day)


def _moved(today: date, unit: str, count: int) -> int:
    if months := round(_UNITS[unit] * 12 / YEAR_DAYS):
        return (today + relativedelta(months=months * count)).toordinal()
    return (today + timedelta(_UNITS[unit] * count)).toordinal()


def _months(year: int, month: int, count: int) -> Span:
    """`month` may lie outside 1 to 12, and then counts on into other years."""
    first = date(year, 1, 1) + relativedelta(months=month - 1)
    return Span(first.toordinal(), (first + relativedelta(months=count)).toordinal() - 1)


def _days(year: int, month: int, day: int) -> Span:
    """One day, or with day 0 the whole month."""
    first = date(year, month, day or 1).toordinal()
    return Span(first, first if day else first + monthrange(year, month)[1] - 1)
