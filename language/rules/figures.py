"""Finds the sums, dates, times and quantities in a clause."""

import re
import string
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from turnlog.language.dates import TIME_WORDS, Mention, Tense, find_date
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.stems import key_words

SUFFIXES = {"money": "amount", "date": "date", "time": "time", "number": "number"}
"""The word that ends an attribute's name, for each measure that has no unit of its own."""

_FIGURE_WORDS = TIME_WORDS | WORDS["numeral"] | WORDS["figure_word"]
_FIGURE_WORDS |= {f"{day}s" for day in WORDS["weekday"]}
_DIGIT = re.compile(r"\d")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_LEAD = re.compile(r"(?:in|on|of|during|since|from|until) (?=\d{4})")
_WEEKDAY_BEFORE = re.compile(r"\b\w+day,? (?:the )?$|\bthe (?=\d)$|\b\d\d?[-–]$", re.I)
_SHIFT_BEFORE = re.compile(r"\b(?:last|this|next) $")
_RECURRING = re.compile(
    r"\b(?:every|each|alternate)(?: \w+){0,2}? \w+day(?:(?:,| and| or) \w+day){0,6}"
    r"|\b(?:first|second|third|fourth|last) \w+day (?:of|in) (?:the|every|each) month"
)
_GOVERNED = re.compile(r"\b(?:on|in|by|until|till|before|after|to|for|from|of|since|around) $")
_UNITS = {word: name for name in ("mass", "dose", "distance", "period") for word in WORDS[name]}
_MOST_DATES = 3
_FAR_AHEAD = 270


class Figure(NamedTuple):
    start: int
    end: int
    measure: str
    """money, date, time, number, a kind of unit such as mass, or what is counted."""
    value: str
    """As typed, except that a date which counts from the turn is spelled out."""
    preposition: str = ""
    """The "on" or "in" that a date takes."""
    relative: bool = False


def figures(text: str, today: date, tense: Tense = None) -> list[Figure]:
    """In order. `tense` says which "Friday" is meant."""
    found = list(_dates(text, today, tense))
    for figure in found:
        text = f"{text[: figure.start]}{'_' * (figure.end - figure.start)}{text[figure.end :]}"
    for match in cue("figure").finditer(text):
        if measure := _measure(match):
            found.append(Figure(match.start(), match.end(), measure, match[0]))
    return sorted(found)


def may_have_figure(text: str) -> bool:
    return bool(_DIGIT.search(text)) or not _FIGURE_WORDS.isdisjoint(
        text.lower().replace(",", " ").split()
    )


def without(text: str, found: list[Figure]) -> str:
    for figure in reversed(found):
        text = text[: figure.start] + text[figure.end :]
    return text


def spelled_out(text: str, found: list[Figure]) -> str:
    """The text with its dates in a form that stays true on another day."""
    for figure in reversed(found):
        before = text[: figure.start]
        lead = figure.preposition if figure.relative and not _GOVERNED.search(before) else ""
        text = f"{before}{lead}{figure.value}{text[figure.end :]}"
    return text


def _measure(match: re.Match[str]) -> str | None:
    if match["money"] or match["time"]:
        return "money" if match["money"] else "time"
    if unit := (match["unit"] or match["noun"] or "").lower():
        if unit in WORDS["not_counted"] or (match["count"].lower() == "one" and match["noun"]):
            return None
        return _UNITS.get(unit) or "".join(key_words(unit)) or "percent"
    if match[0].lower() in ("once", "twice"):
        return "time" if match.string.startswith((" a ", " per "), match.end()) else None
    return None if match[0].lower() == "one" else "number"


def _dates(text: str, today: date, tense: Tense) -> Iterator[Figure]:
    lower = _RECURRING.sub(lambda days: "_" * len(days[0]), text.translate(_LOWER))
    for _ in range(_MOST_DATES):
        mention = find_date(lower, today, tense)
        if mention is None:
            return
        start = lower.find(mention.words)
        end = start + len(mention.words.rstrip("."))
        shift = mention.span.yearly and _SHIFT_BEFORE.search(lower, max(0, start - 5), start)
        if shift or not (mention.span.yearly or re.search(r"\d{4}", mention.words)):
            preposition, value = _counted(mention)
            figure = Figure(
                shift.start() if shift else start, end, "date", value, preposition, True
            )
        else:
            figure = _named(text, start, end, mention, today)
        if more := cue("on_the_day").match(text, end):
            figure = figure._replace(value=figure.value + more[0], end=more.end())
        yield figure
        lower = f"{lower[: figure.start]}{'_' * (figure.end - figure.start)}{lower[figure.end :]}"


def _named(text: str, start: int, end: int, mention: Mention, today: date) -> Figure:
    """A date that names its month or its year. It gains the year if that is not in doubt."""
    if lead := _LEAD.match(mention.words):
        start += lead.end()
    elif weekday := _WEEKDAY_BEFORE.search(text, max(0, start - 16), start):
        start = weekday.start()
    span, value = mention.span, text[start:end]
    near = abs(span.first - today.toordinal()) < _FAR_AHEAD
    if span.yearly and near and not text.startswith(("-", "–"), end):
        comma = "," if re.search(r"\d(?:st|nd|rd|th)?$", value) else ""
        value += f"{comma} {date.fromordinal(span.first).year}"
    return Figure(start, end, "date", value, "on " if span.first == span.last else "in ")


def _counted(mention: Mention) -> tuple[str, str]:
    """A preposition, and the days that words such as "next week" mean."""
    first, last = (date.fromordinal(day) for day in mention.span[:2])
    days = (last - first).days + 1
    if days == 1:
        return "on ", f"{_DAYS.split()[first.weekday()]} {day_name(first)}"
    if first.day == 1 and date.fromordinal(mention.span.last + 1).day == 1:
        if days <= 31 or days >= 365:
            return "in ", _month_name(first) if days <= 31 else str(first.year)
        return "in ", f"the months from {_month_name(first)} to {_month_name(last)}"
    if "week" in mention.words.split()[-1] and mention.words.startswith(("this", "next", "last")):
        return (
            ("on ", f"the weekend of {day_name(first)}")
            if days == 2
            else ("in ", f"the week of {day_name(first)}")
        )
    middle = date.fromordinal(mention.likely or mention.span.first)
    return "around ", day_name(middle) if days < 360 else str(middle.year)


def day_name(day: date) -> str:
    return f"{day.day} {_month_name(day)}"


def _month_name(day: date) -> str:
    return f"{_MONTHS.split()[day.month - 1]} {day.year}"
