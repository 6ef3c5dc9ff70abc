import json
from pathlib import Path

import pytest

from turnlog.ops.evaluation.facts import evaluate_facts
from turnlog.schemas.errors import InvalidInputError

KNOWN_MISSES = {
    "scenarios.json": 0,
    "scenarios_reworded.json": 36,
    "scenarios_changes.json": 20,
    "scenarios_assistant.json": 0,
    "scenarios_assistant_reworded.json": 82,
}
TURN = {"role": "user", "content": "I live in Oslo.", "timestamp": "2025-03-01T12:00:00Z"}


def scenario_file(folder, *expect, turns=(TURN,)):
    path = folder / "scenarios.json"
    path.write_text(json.dumps({"scenarios": [{"name": "one", "turns": turns, "expect": expect}]}))
    return path


@pytest.mark.parametrize(("name", "misses"), KNOWN_MISSES.items())
def test_the_scenarios_that_fail_are_the_known_misses(name, misses):
    """A scenario is never dropped. It passes, or it is marked `known_miss` and counted here.

    A miss may lack a fact, or leave an older one standing. It may not give a wrong fact.
    """
    path = Path(__file__).with_name(name)
    scenarios = json.loads(path.read_text("utf-8"))["scenarios"]
    marked = [scenario["name"] for scenario in scenarios if scenario.get("known_miss")]
    outcomes = evaluate_facts(path, "rules")
    assert len(outcomes) >= 24
    assert [outcome.name for outcome in outcomes if not outcome.passed] == marked
    assert len(marked) == misses
    assert [text for outcome in outcomes for text in outcome.wrong] == []


def test_a_fact_that_was_only_not_replaced_is_not_wrong(tmp_path):
    turns = [TURN, TURN | {"content": "I work at Acme."}]
    path = scenario_file(tmp_path, {"lacks": ["oslo", "acme"]}, turns=turns)
    (outcome,) = evaluate_facts(path, "rules")
    assert outcome.wrong == ["The user works at Acme."]


def test_each_unmet_expectation_is_a_problem(tmp_path):
    path = scenario_file(
        tmp_path,
        {"once": ["OSLO"], "text_matches": "LIVES in"},
        {"none": True, "never": ["oslo"], "pinned": ["oslo"], "text_matches": "rome"},
        {"valid_at": "2020-01-01", "once": ["oslo"]},
        {"has": ["lives.*oslo", "bergen"], "lacks": ["bergen", "OSLO"]},
    )
    (outcome,) = evaluate_facts(path, "rules")
    assert not outcome.passed
    assert outcome.problems == [
        "now: expected no facts, found 1",
        "now: expected no fact with 'oslo', found 1",
        "now: expected a pinned fact with 'oslo'",
        "now: expected a fact whose text matches 'rome'",
        "at 2020-01-01: expected one fact with 'oslo', found 0",
        "now: expected a fact whose text matches 'bergen'",
        "now: expected no fact whose text matches 'OSLO'",
    ]


@pytest.mark.parametrize(
    "expected", [{"onse": ["oslo"]}, {"once": "oslo"}, {"text_matches": "("}, {"valid_at": "soon"}]
)
def test_a_bad_expectation_is_refused(tmp_path, expected):
    with pytest.raises(InvalidInputError, match="not a scenario file"):
        evaluate_facts(scenario_file(tmp_path, expected), "rules")


def test_a_bad_turn_names_its_scenario(tmp_path):
    path = scenario_file(tmp_path, {"none": True}, turns=[TURN | {"role": "narrator"}])
    with pytest.raises(InvalidInputError, match="scenario-1"):
        evaluate_facts(path, "rules")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="cannot read"):
        evaluate_facts(tmp_path / "absent.json", "rules")
