"""Times as people and spreadsheets write them. Nothing ambiguous is guessed."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from turnlog.importers.records import DateOrder
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.times import EPOCH

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:|$)|\d{8}T\d{4}")
_YEAR_FIRST = re.compile(r"(?<![\d:./-])(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d)[日T.]?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])T?")
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,19}([.,]\d+)?")
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")
# Abbreviations with one meaning. CST, IST and BST have several.
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}
_ZONES |= {"KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
ORDER_CURE = "give --date-order dmy or --date-order mdy"
_UNREADABLE = "timestamp is not a date with a day, a month and a year, such as 2026-06-02 09:30"


class AmbiguousDateError(InvalidInputError):
    """Nothing in the file tells the day from the month."""


def zone_named(name: str) -> tzinfo:
    try:
        if offset := _OFFSET.fullmatch(name):
            span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-span if offset[1] == "-" else span)
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InvalidInputError("--timezone must be like Europe/Lisbon or +05:30") from None


def looks_like_date(text: str) -> bool:
    return len(text) < 40 and bool(_YEAR_FIRST.match(text) or _YEAR_LAST.match(text))


def settle_order(times: Iterable[tuple[str, object]]) -> DateOrder | AmbiguousDateError | None:
    """The order that a file's dates prove, or the first date that is left in doubt."""
    proven: set[DateOrder] = set()
    doubt = None
    for position, value in times:
        if not isinstance(value, str) or _YEAR_FIRST.search(value):
            continue
        if found := _YEAR_LAST.search(value):
            first, second = int(found[1]), int(found[3])
            if found[2] == "-" and len(found[4]) == 2:  # the year may as well come first
                return _ambiguous(position, found[0])
            if 0 < second <= 12 < first <= 31:
                proven.add("dmy")
            elif 0 < first <= 12 < second <= 31:
                proven.add("mdy")
            elif first != second and max(first, second) <= 12:
                doubt = doubt or _ambiguous(position, found[0])
    return proven.pop() if len(proven) == 1 else doubt


def _ambiguous(position: str, day: str) -> AmbiguousDateError:
    return AmbiguousDateError(f"{position}: the date {day} is ambiguous: {ORDER_CURE}")


def read_time(value: object, zone: tzinfo, order: Callable[[], DateOrder | None]) -> datetime:
    """`order` is asked only for a date that needs it, since the answer takes a pass of the file."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInputError(_UNREADABLE)
    try:
        time = _read(" ".join(str(value).split()), zone, order)
    except InvalidInputError:
        raise
    except (ValueError, ArithmeticError):
        raise InvalidInputError(_UNREADABLE) from None
    return time if time.tzinfo else time.replace(tzinfo=zone)


def _read(text: str, zone: tzinfo, order: Callable[[], DateOrder | None]) -> datetime:
    if len(text) > 100:
        raise ValueError
    if _ISO.match(text) and not re.search(r"[A-Za-z]{2}|[a-z]| [A-Z+-]|\.[Mm]", text):
        return datetime.fromisoformat(text)
    if _NUMBER.fullmatch(text):
        return _from_number(text.replace(",", "."))
    if found := _YEAR_FIRST.search(text):
        day = date(int(found[1]), int(found[2]), int(found[3]))
    elif not _MONTH.search(text) and (found := _YEAR_LAST.search(text)):
        day = _ordered(int(found[1]), int(found[3]), int(found[4]), order())
    elif _MONTH.search(text):
        return _from_words(text, zone)
    else:
        raise ValueError
    rest = f"{text[: found.start()]} {text[found.end() :]}"
    time = _from_words(f"{day.isoformat()} {rest}", zone)
    if time.date() != day:
        raise ValueError
    return time


def _ordered(first: int, second: int, year: int, order: DateOrder | None) -> date:
    year += 0 if year > 99 else 2000 if year < 70 else 1900
    day_first = order == "dmy" if order else first > 12
    day, month = (first, second) if day_first else (second, first)
    if order and day <= 12 < month:
        raise InvalidInputError(f"timestamp does not fit --date-order {order}")
    return date(year, month, day)


def _from_number(text: str) -> datetime:
    if re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    number = float(text)
    if 20_000 < number < 80_000:  # a spreadsheet's count of days
        return datetime.fromisoformat("1899-12-30") + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= number / per_second < 1e10:
            return EPOCH + timedelta(seconds=number / per_second)
    raise ValueError


def _from_words(text: str, zone: tzinfo) -> datetime:
    from dateutil import parser

    text = re.sub(r"(?<=\d) ?\([A-Za-z ]{6,}\)$", "", text)
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", " ", text)  # dateutil reads GMT+2 as two hours behind
    text = re.sub(r"(?<= )(\d\d?)[.h](\d\d)(?:\.(\d\d))?(?![\d:.])", _with_colons, text)
    text = re.sub(r"(?<=\d)\s*(utc|gmt|z)\b", lambda found: f" {found[1].upper()}", text)

    def zone_for(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name in _ZONES:
            return timezone(timedelta(hours=_ZONES[name]))
        if name and name not in (
            datetime(2026, month, 1, tzinfo=zone).tzname() for month in (1, 7)
        ):
            raise InvalidInputError("timestamp has an unclear zone: name it with --timezone")
        return None

    # dateutil fills what is missing from a default. Two defaults show whether it had to.
    first, second = (
        parser.parse(text, default=datetime.fromisoformat(default), tzinfos=zone_for)
        for default in ("2000-01-01", "2004-03-03")
    )
    if first != second:
        raise ValueError
    return first


def _with_colons(found: re.Match[str]) -> str:
    return ":".join(part for part in found.groups() if part)
