"""The days that a text speaks of: "3 May 2024", "in June", "last week"."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date
from typing import NamedTuple

YEAR_DAYS = 365.2425

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    form: number for number, name in enumerate(_MONTHS.split(), 1) for form in (name, name[:3])
} | {"sept": 9}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_UNITS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTS = {"a": 1, "one": 1, "two": 2, "couple": 2, "three": 3, "few": 3, "four": 4, "five": 5}
_COUNTS |= {"six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10}
_NEAR = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_NEAR |= {"this morning": 0, "this afternoon": 0, "this evening": 0, "day before yesterday": -2}
_SHIFTS = {"last": -1, "past": -1, "this": 0, "on": 0, "next": 1}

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
    rf"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>{_YEAR})\b)?"
)
_DIGIT = re.compile(r"\d")
_NUMERIC = re.compile(rf"\b(?:({_YEAR})[-/](\d\d?)[-/](\d\d?)|(\d\d?)([./])(\d\d?)\5({_YEAR}))\b")
_WHOLE_YEAR = re.compile(rf"\b(?:({'|'.join(_SEASONS)})(?: of)?|in|of|during) ({_YEAR})\b")
_RELATIVE = re.compile(
    rf"\b(?:(?P<near>{'|'.join(_NEAR)})"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?:of )?(?P<unit>{'|'.join(_UNITS)})s? ago"
    rf"|(?P<shift>{'|'.join(_SHIFTS)}) (?P<period>weekend|week|month|year|{'|'.join(_WEEKDAYS)}))\b"
)
_BEFORE_MONTH = ("in ", "of ", "during ", "last ", "early ", "late ", "mid-", "since ", "next ")


class Span(NamedTuple):
    """A first and a last day, as ordinals. A yearly span named no year, and holds in each."""

    first: int
    last: int
    yearly: bool = False


class Mention(NamedTuple):
    span: Span
    words: str


def find_date(text: str, today: date) -> Mention | None:
    """The most explicit date in lower-case text. A month with no year is the nearest one."""
    for pattern, read in _READERS if _DIGIT.search(text) else _READERS[1:]:
        for match in pattern.finditer(text):
            with suppress(ValueError):  # such as 31 February
                if span := read(match, today):
                    return Mention(span, match[0])
    return None


def _numeric(match: re.Match[str], today: date) -> Span:
    if match[1]:
        return _days(int(match[1]), int(match[2]), int(match[3]))
    year, month, day = int(match[7]), int(match[6]), int(match[4])
    month_first = month > 12 or (match[5] == "/" and day <= 12)
    return _days(year, day, month) if month_first else _days(year, month, day)


def _calendar(match: re.Match[str], today: date) -> Span | None:
    month, day = _MONTH_NUMBERS[match["month"]], int(match["before"] or match["after"] or 0)
    if match["year"]:
        return _days(int(match["year"]), month, day)
    # Alone, "may", "march" and "june" are as likely a verb or a name.
    if not day and not match.string.endswith(_BEFORE_MONTH, 0, match.start()):
        return None
    year = today.year + round((today.month - month) / 12)
    return _days(year, month, day)._replace(yearly=True)


def _year(match: re.Match[str], today: date) -> Span:
    first = date(int(match[2]), _SEASONS.get(match[1], 1), 1).toordinal()
    return Span(first, first + (91 if match[1] else 364))


def _relative(match: re.Match[str], today: date) -> Span:
    day = today.toordinal()
    if match["near"]:
        return Span(day + _NEAR[match["near"]], day + _NEAR[match["near"]])
    if match["unit"]:
        length = _UNITS[match["unit"]]
        middle = day - length * (_COUNTS.get(match["count"]) or int(match["count"]))
        return Span(middle - length // 2, middle + length // 2)
    return _period(match["period"], _SHIFTS[match["shift"]], today)


_READERS = (
    (_NUMERIC, _numeric),
    (_CALENDAR, _calendar),
    (_WHOLE_YEAR, _year),
    (_RELATIVE, _relative),
)


def _period(name: str, shift: int, today: date) -> Span:
    if name == "year":
        first = date(today.year + shift, 1, 1).toordinal()
        return Span(first, first + 364)
    if name == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
        return _days(year, month + 1, 0)
    monday = today.toordinal() - today.weekday() + 7 * shift
    if name in ("week", "weekend"):
        return Span(monday + (5 if name == "weekend" else 0), monday + 6)
    ahead = (_WEEKDAYS.index(name) - today.weekday()) % 7
    day = today.toordinal() + ((ahead or 7) if shift > 0 else ahead - 7)
    return Span(day, day)


def _days(year: int, month: int, day: int) -> Span:
    """One day, or with day 0 the whole month."""
    first = date(year, month, day or 1).toordinal()
    return Span(first, first if day else first + monthrange(year, month)[1] - 1)
