from datetime import UTC, datetime, timedelta
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from turnlog.projections.facts.history import History, Version
from turnlog.projections.facts.resolver import FOREVER, Assertion, resolve
from turnlog.schemas.claim import Claim

START = datetime(2025, 1, 1, tzinfo=UTC)


def day(number):
    return None if number is None else START + timedelta(days=number)


def said(on, value, place=None, *, since=None, until=None, weak=False, pin=None, **fields):
    place = on if place is None else place
    claim = Claim(
        **{"attribute": "home", **fields},
        turn_id=f"t{place}",
        value=value,
        text=value,
        quote=value,
        confidence=0.4 if weak else 0.9,
        valid_from=day(since),
        valid_to=day(until),
    )
    return Assertion(claim, day(on), place, 0, expires_at=day(on + 7) if weak else None, pin=pin)


def timeline(*assertions):
    return [
        (
            span.claim.value,
            (span.start - START).days,
            None if span.end == FOREVER else (span.end - START).days,
            span.ended,
        )
        for span in resolve(assertions).spans
    ]


def test_a_newer_value_ends_the_older():
    assert timeline(said(5, "Rome"), said(1, "Oslo")) == [
        ("Oslo", 1, 5, "superseded"),
        ("Rome", 5, None, None),
    ]


def test_the_log_settles_equal_timestamps():
    assert timeline(said(1, "Rome", 2), said(1, "Oslo", 1))[-1] == ("Rome", 1, None, None)


def test_a_repeat_reinforces_and_is_one_fact():
    (span,) = resolve([said(1, "Lisbon"), said(2, "lisbon."), said(3, "LISBÓN")]).spans
    assert [one.claim.turn_id for one in span.support] == ["t1", "t2", "t3"]
    assert span.confidence == 0.99


def test_a_dated_move_reaches_back():
    assert timeline(said(1, "Oslo"), said(9, "Rome", since=4)) == [
        ("Oslo", 1, 4, "superseded"),
        ("Rome", 4, None, None),
    ]


def test_history_told_out_of_order_leaves_the_present():
    assert timeline(said(20, "Rome", since=10), said(21, "Oslo", since=2)) == [
        ("Rome", 10, None, None),
        ("Oslo", 2, 10, "superseded"),
    ]


def test_a_value_resumes_after_an_interlude():
    assert sorted(timeline(said(1, "Oslo"), said(9, "Rome", since=3, until=5))) == [
        ("Oslo", 1, 3, "superseded"),
        ("Oslo", 5, None, None),
        ("Rome", 3, 5, "ended"),
    ]


def test_a_correction_takes_the_wrong_values_place():
    assert timeline(said(1, "Oslo"), said(3, "Austin"), said(5, "Boston", change="correct")) == [
        ("Oslo", 1, 3, "superseded"),
        ("Austin", 3, 3, "corrected"),
        ("Boston", 3, None, None),
    ]


def test_a_denial_brings_back_what_was_replaced():
    assert timeline(said(1, "Oslo"), said(3, "Rome"), said(5, "Rome", change="deny")) == [
        ("Oslo", 1, None, None),
        ("Rome", 3, 3, "corrected"),
    ]


def test_a_second_job_survives_a_repeat_of_the_first():
    held = timeline(said(1, "Acme"), said(2, "Beta", many=True), said(3, "Acme"))
    assert held == [("Acme", 1, None, None), ("Beta", 2, None, None)]


def test_an_ending_finds_a_longer_value_and_leaves_the_others():
    held = timeline(
        said(1, "Redis for caching", many=True),
        said(2, "Postgres", many=True),
        said(3, "redis", change="end"),
    )
    assert held == [("Redis for caching", 1, 3, "ended"), ("Postgres", 2, None, None)]


def test_values_that_differ_in_a_symbol_are_distinct():
    assert len(timeline(*(said(n, v, many=True) for n, v in enumerate(["C", "C++", "C#"])))) == 3


def test_a_dislike_replaces_the_like():
    like = said(1, "cilantro", attribute="likes", many=True)
    dislike = said(2, "cilantro", attribute="dislikes", many=True)
    assert timeline(like, dislike) == [
        ("cilantro", 1, 2, "superseded"),
        ("cilantro", 2, None, None),
    ]


def test_a_weak_fact_expires_unless_repeated():
    assert timeline(said(1, "Oslo", weak=True)) == [("Oslo", 1, 8, "expired")]
    assert timeline(said(1, "Oslo", weak=True), said(4, "Oslo", weak=True)) == [
        ("Oslo", 1, None, None)
    ]


def test_a_weak_contradiction_is_flagged_and_changes_nothing():
    weak = said(2, "Rome", weak=True)
    resolved = resolve([said(1, "Oslo"), weak])
    assert [(span.value, span.end) for span in resolved.spans] == [("oslo", FOREVER)]
    assert resolved.conflicts == [(weak, resolved.spans[0])]


def test_a_replacement_inherits_the_pin():
    spans = resolve([said(1, "Oslo", pin=True), said(2, "Rome")]).spans
    assert [span.pinned for span in spans] == [True, True]


def test_events_on_different_days_are_all_kept():
    events = [said(n, "ran a marathon", kind="event", many=True) for n in (1, 40)]
    assert len(timeline(*events)) == 2


days = st.integers(0, 12)
claims = st.fixed_dictionaries(
    {
        "on": days,
        "value": st.sampled_from(["a", "b", "c", "a b"]),
        "since": st.none() | days,
        "until": st.none() | st.none() | days,
        "weak": st.booleans(),
        "change": st.sampled_from(["state", "state", "state", "end", "correct", "deny"]),
        "replaces": st.none() | st.sampled_from(["a", "b"]),
    }
)


@settings(max_examples=300)
@given(st.lists(st.tuples(claims, st.booleans()), max_size=10), st.data())
def test_valid_time_is_the_same_for_any_arrival_order_and_duplication(drawn, data):
    assertions = [said(place=n, many=many, **one) for n, (one, many) in enumerate(drawn)]
    repeats = data.draw(st.lists(st.sampled_from(assertions), max_size=5)) if assertions else []
    arrivals = data.draw(st.permutations(assertions + repeats))
    history = History("")
    for number, one in enumerate(arrivals):
        history.revise(day(100 + number), one.claim.turn_id, [one], None)
    expected = {span.id: Version.of(span) for span in resolve(assertions).spans}
    assert {span.id: Version.of(span) for span in resolve(arrivals).spans} == expected
    assert {one.version.id: one.version for one in history.believed(None)} == expected


@settings(max_examples=500)
@given(st.lists(claims, min_size=2, max_size=12))
def test_a_one_valued_attribute_never_has_two_values_at_once(drawn):
    spans = resolve([said(place=n, **one) for n, one in enumerate(drawn)]).spans
    for first, second in combinations(spans, 2):
        assert not first.meets(second.start, second.end)
