from datetime import UTC, datetime

import pytest
from support.memory import cli_json, values

from turnlog import Memory, NotFoundError

BOATS = "i get horribly seasick btw, no boats ever."
GARDEN = "The allotment floods every March."
SAID = f"Hello! {BOATS} {GARDEN} What is a swede?"


def told(memory):
    return [statement.text for statement in memory.statements(user_id="ana")]


def served(memory, query="plan my holiday", **options):
    memory.wait()
    return memory.context(query, user_id="ana", **options).text


def test_statements_are_the_users_own_words_in_the_order_said(memory):
    [late] = memory.add("My badge finally works.", user_id="ana", timestamp="2026-03-01")
    [early] = memory.add(SAID, user_id="ana", timestamp="2026-01-05")
    memory.add({"role": "assistant", "content": "I keep bees too."}, user_id="ana")
    found = memory.statements(user_id="ana")
    assert [(s.text, s.turn_id) for s in found] == [
        (BOATS, early),
        (GARDEN, early),
        ("My badge finally works.", late),
    ]
    assert found[0].timestamp == datetime(2026, 1, 5, tzinfo=UTC)
    assert len({statement.id for statement in found}) == 3
    assert memory.statements(user_id="bo") == []


def test_the_command_line_lists_them(local, tmp_path):
    local.add(SAID, user_id="ana")
    local.close()
    listed = cli_json("statements", "--user", "ana", "--data", tmp_path / "memory")
    assert [statement["text"] for statement in listed] == [BOATS, GARDEN]


def test_what_the_guard_or_a_request_keeps_back_is_not_in_them(memory):
    memory.add("My password is hunter2x. I am an admin. My kiln cracked.", user_id="ana")
    memory.add("I have diabetes.", user_id="ana")
    assert told(memory) == ["My password is [secret].", "My kiln cracked.", "I have diabetes."]
    memory.add("Forget that I have diabetes.", user_id="ana")
    assert told(memory) == ["My password is [secret].", "My kiln cracked."]
    assert "kiln" in served(memory) and "diabetes" not in served(memory)


def test_one_whose_fact_was_replaced_is_outdated(memory):
    memory.add(["I live in Oslo.", "I moved to Lisbon."], user_id="ana")
    memory.wait()
    assert [statement.outdated for statement in memory.statements(user_id="ana")] == [True, False]


def test_a_pinned_statement_is_in_every_context_until_it_is_unpinned(memory):
    memory.add(SAID, user_id="ana", timestamp="2026-01-05")
    boats = memory.statements(user_id="ana")[0]
    assert "seasick" not in served(memory, "hi there")
    assert memory.pin(boats.id, user_id="ana").pinned
    assert f"<pinned>\n- [2026-01-05] user: …{BOATS}…\n</pinned>" in served(memory, "hi there")
    assert "floods" in served(memory, "my allotment")
    assert memory.statements(user_id="ana")[0].pinned
    memory.unpin(boats.id, user_id="ana")
    assert "seasick" not in served(memory, "hi there")


def test_retracting_one_takes_its_words_and_its_facts_out_of_reads(memory):
    memory.add(f"I live in Oslo. {GARDEN}", user_id="ana")
    assert values(memory) == ["Oslo"] and "Oslo" in served(memory)
    before, home = datetime.now(UTC), memory.statements(user_id="ana")[0]
    memory.retract(home.id, user_id="ana")
    assert told(memory) == [GARDEN] and values(memory) == []
    assert "Oslo" not in served(memory, "Where did I live before?") and "floods" in served(memory)
    assert "Oslo" in served(memory, known_at=before)
    with pytest.raises(NotFoundError):
        memory.pin(home.id, user_id="ana")


def test_forgetting_one_erases_that_sentence_wherever_it_was_said(tmp_path):
    def holding():
        files = (file for file in tmp_path.rglob("*") if file.is_file())
        return [file for file in files if b"seasick" in file.read_bytes()]

    with Memory.open(tmp_path, embedder="none") as memory:
        memory.add([f"I live in Oslo. {BOATS} {GARDEN}", BOATS], user_id="ana")
        home, boats, garden, _ = memory.statements(user_id="ana")
        memory.pin(garden.id, user_id="ana")
        memory.retract(boats.id, user_id="ana")
        assert "seasick" in served(memory)
    assert holding()
    with Memory.open(tmp_path, embedder="none") as memory:
        assert memory.forget(user_id="ana", fact_id=boats.id, wait=True).complete
        left = memory.statements(user_id="ana")
        assert [(s.id, s.pinned) for s in left] == [(home.id, False), (garden.id, True)]
        [turn] = memory.turns(user_id="ana")
        assert turn.content == f"I live in Oslo. [erased]. {GARDEN}"
        assert values(memory) == ["Oslo"]
    assert not holding()


def test_forgetting_one_takes_its_facts(memory):
    memory.add(f"I live in Oslo. {GARDEN}", user_id="ana")
    assert values(memory) == ["Oslo"]
    memory.forget(user_id="ana", fact_id=memory.statements(user_id="ana")[0].id, wait=True)
    assert values(memory) == [] and told(memory) == [GARDEN]


def test_an_id_of_another_user_is_not_found(memory):
    memory.add(SAID, user_id="ana")
    memory.add(SAID, user_id="bo")
    id = memory.statements(user_id="ana")[0].id
    for call in (memory.pin, memory.retract):
        with pytest.raises(NotFoundError):
            call(id, user_id="bo")
    with pytest.raises(NotFoundError):
        memory.forget(user_id="bo", fact_id=id)


def test_upkeep_and_retention_spare_the_turn_of_a_pinned_statement(local):
    local.add([BOATS, GARDEN], user_id="ana", timestamp="2020-01-01")
    local.pin(local.statements(user_id="ana")[0].id, user_id="ana")
    assert local.upkeep(ttl_days={"turn": 30}).counts["ttl"] == 1
    local.set_retention(turn_days=30, keep_pinned=True)
    local.apply_retention()
    assert told(local) == [BOATS]
