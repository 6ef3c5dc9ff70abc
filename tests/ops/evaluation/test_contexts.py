import json

import pytest
from support.memory import cli

from turnlog import Context
from turnlog.ops.evaluation.contexts import EVIDENCE, PREFERENCE, RIGHT, STALE, Check

TEXT = "<memory>\n- [2026-01-02] user: We use Ant.\n- We use Bazel.\n  I avoid crowded beaches.\n"


@pytest.mark.parametrize(
    ("labels", "outcomes"),
    [
        ({"contains": ["BAZEL"], "outdated": ["Ant"]}, {RIGHT: True, STALE: False}),
        ({"contains": ["Ant"], "outdated": ["Bazel"]}, {RIGHT: False, STALE: True}),
        ({"contains": ["Ant", "Make"]}, {RIGHT: False, STALE: False}),
        ({"contains": ["Ant"], "lacks": ["Bazel"]}, {RIGHT: False, STALE: False}),
        ({"preference": "", "answer": "I avoid a crowded beach"}, {PREFERENCE: True}),
        ({"preference": "I avoid Bazel and crowds"}, {PREFERENCE: False}),
        ({"evidence": ["a", 7]}, {EVIDENCE: 0.5}),
        ({"evidence": []}, {}),
    ],
)
def test_each_kind_of_question_has_its_own_rule(labels, outcomes):
    context = Context("id", TEXT, 30, False, ["7"])
    assert dict(Check("ana", "q", **labels).outcomes(context, 100)) == outcomes
    assert not any(
        dict(Check("ana", "q", **labels).outcomes(context, 5)).get(m)
        for m in (RIGHT, PREFERENCE, EVIDENCE)
    )


def test_the_command_scores_each_budget_and_names_a_bad_line(tmp_path):
    turn = {"id": "a", "user_id": "ana", "role": "user", "content": "The cello needs strings"}
    check = {"user_id": "ana", "type": "list", "query": "my cello", "contains": ["strings"]}
    turns, questions = tmp_path / "turns", tmp_path / "questions"
    turns.write_text(json.dumps(turn))
    questions.write_text(json.dumps(check))
    printed = cli("eval", "context", turns, questions, "--budget", 5, "--budget", 600).stdout
    assert [line for line in printed.splitlines() if "right" in line or "list" in line] == [
        "  contexts right: 0 of 1",
        "    list: 0 of 1",
        "  contexts right: 1 of 1",
        "    list: 1 of 1",
    ]
    questions.write_text(json.dumps({"user_id": "ana", "query": "my cello"}))
    assert (
        "line 1: a question needs" in cli("eval", "context", turns, questions, check=False).stderr
    )
