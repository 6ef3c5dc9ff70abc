from datetime import date, datetime, timedelta, timezone

import pytest

from turnlog.language.dates import began, find_date, lasts_until

NOW = datetime(2025, 3, 12, 19, tzinfo=timezone(timedelta(hours=-8)))  # a Wednesday


@pytest.mark.parametrize(
    ("text", "tense", "first", "last"),
    [
        ("on 3 may", "past", "2024-05-03", "2024-05-03"),
        ("on 3 may", "future", "2025-05-03", "2025-05-03"),
        ("on january 3rd", "future", "2026-01-03", "2026-01-03"),
        ("on january 3rd", None, "2025-01-03", "2025-01-03"),
        ("in june last year", None, "2024-06-01", "2024-06-30"),
        ("in 2024", None, "2024-01-01", "2024-12-31"),
        ("on friday", "past", "2025-03-07", "2025-03-07"),
        ("by friday", "future", "2025-03-14", "2025-03-14"),
        ("next friday", None, "2025-03-14", "2025-03-14"),
        ("the day after tomorrow", None, "2025-03-14", "2025-03-14"),
        ("in ten days", "future", "2025-03-22", "2025-03-22"),
        ("at the end of the month", "future", "2025-03-31", "2025-03-31"),
        ("on the 5th", "future", "2025-04-05", "2025-04-05"),
        ("next quarter", None, "2025-04-01", "2025-06-30"),
        ("last summer", None, "2024-06-01", "2024-08-31"),
        ("this summer", "future", "2025-06-01", "2025-08-31"),
        ("last spring", None, "2024-03-01", "2024-05-31"),
    ],
)
def test_words_name_a_span_of_days(text, tense, first, last):
    span = find_date(text, NOW.date(), tense).span
    assert [date.fromordinal(day).isoformat() for day in span[:2]] == [first, last]


@pytest.mark.parametrize("text", ["i may go", "on 31 june", "on the 3rd floor", "999 decades ago"])
def test_other_words_name_none(text):
    assert find_date(text, NOW.date(), "future") is None


def test_a_beginning_lies_in_the_past():
    assert began("Two weeks ago", NOW) == NOW - timedelta(14)
    assert began("for two weeks", NOW, lasting=True) == NOW - timedelta(14)
    assert began("for two weeks", NOW) is None
    assert began("in 2031", NOW) is None


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("today", "2025-03-13"),
        ("until Friday", "2025-03-15"),
        ("this month", "2025-04-01"),
        ("for the next two weeks", "2025-03-27"),
        ("for the next week", "2025-03-20"),
        ("for the rest of the year", "2026-01-01"),
    ],
)
def test_an_end_is_the_speakers_midnight(text, end):
    assert lasts_until(text, NOW).isoformat() == f"{end}T00:00:00-08:00"
