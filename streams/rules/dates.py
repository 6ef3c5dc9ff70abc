"""Finds when something began, reckoned from the time of the turn."""

import re
from datetime import datetime

from dateutil.relativedelta import relativedelta

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBERS = {word: number for number, word in enumerate(_COUNTS, 1)} | {
    "a": 1,
    "an": 1,
    "couple": 2,
    "couple of": 2,
    "few": 3,
    "several": 4,
    "fifteen": 15,
    "eighteen": 18,
    "twenty": 20,
    "thirty": 30,
}
_SEASONS = {"spring": 4, "summer": 7, "autumn": 10, "fall": 10, "winter": 1}
_UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "weekend": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
    "yr": relativedelta(years=1),
    "decade": relativedelta(years=10),
}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_AMOUNT = (
    rf"(?P<half>half )?\b(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) "
    rf"(?P<more>and a half )?(?P<unit>{'|'.join(_UNITS)})s?(?P<extra> and a half)?\b"
)
_AGO = re.compile(rf"{_AMOUNT} (?:ago|back|earlier)\b")
_FOR = re.compile(
    rf"\bfor (?:(?:about|over|almost|nearly|around|the|past|last|like|a) )*?{_AMOUNT}"
)
_LAST = re.compile(rf"\b(?:last|this past) (?P<what>{'|'.join([*_UNITS, *_SEASONS, *_DAYS])})\b")
_CALENDAR = re.compile(
    r"\b(?P<lead>in|on|since|last|from|of)(?: (?:the|early|late|mid|last))? (?=\w)"
    rf"(?:(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?:{_MONTH} ?)?"
    rf"(?:(?P<date>\d\d?)(?:st|nd|rd|th)?\b,? ?)?(?:of )?(?:{_YEAR}|(?P<ago>last year))?"
)
_BEFORE_LAST = re.compile(r"\bthe (day|week|month|year) before (?:last|yesterday)\b")
_ISO = re.compile(r"\b((?:19|20)\d\d)-(\d\d)-(\d\d)\b")


def began(clause: str, now: datetime, *, lasting: bool = False) -> datetime | None:
    """The past time that the clause names. "For two years" counts only if the state is lasting."""
    clause = clause.lower()
    try:
        moment = _relative(clause, now, lasting) or _absolute(clause, now)
    except (ValueError, OverflowError):
        # No such day, such as 31 June: the claim holds from the turn instead.
        return None
    return moment if moment and moment <= now else None


def _relative(clause: str, now: datetime, lasting: bool) -> datetime | None:
    if amount := _AGO.search(clause) or (_FOR.search(clause) if lasting else None):
        count = _NUMBERS.get(amount["count"]) or int(amount["count"])
        unit = _UNITS[amount["unit"]]
        half = (now - (now - unit)) / 2
        if amount["half"]:
            return now - half
        return now - unit * count - half * bool(amount["more"] or amount["extra"])
    if before_last := _BEFORE_LAST.search(clause):
        return now - _UNITS[before_last[1]] * 2
    if "yesterday" in clause or "last night" in clause:
        return now - _UNITS["day"]
    return None


def _absolute(clause: str, now: datetime) -> datetime | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if iso := _ISO.search(clause):
        return today.replace(*(int(iso[1]), int(iso[2]), int(iso[3])))
    for date in _CALENDAR.finditer(clause):
        if date["month"] or (date["year"] and not date["date"]):
            return _calendar(date, today)
    if last := _LAST.search(clause):
        what = last["what"]
        if what in _SEASONS:
            middle = today.replace(month=_SEASONS[what], day=1)
            return middle if middle + relativedelta(months=2) <= now else middle - _UNITS["year"]
        if what in _DAYS:
            return today - _UNITS["day"] * ((now.weekday() - _DAYS.index(what)) % 7 or 7)
        return now - _UNITS[what]
    return None


def _calendar(date: re.Match[str], today: datetime) -> datetime:
    month = _MONTHS.index(date["month"][:3]) + 1 if date["month"] else 1
    day = int(date["day"] or date["date"] or 1)
    if date["year"] or date["ago"]:
        return today.replace(int(date["year"] or today.year - 1), month, day)
    passed = (month, day) <= (today.month, today.day)
    this_year = passed and not (date["lead"] == "last" and month == today.month)
    return today.replace(today.year - (not this_year), month, day)
