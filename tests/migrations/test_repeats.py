import pytest

from turnlog import ConflictError


def test_a_turn_that_was_stored_with_citation_markers_is_not_a_conflict(local):
    def add(content):
        return local.add({"id": "t1", "role": "assistant", "content": content}, user_id="ana")

    add("Bees sleep. \ue200cite\ue202turn0search0\ue201")
    assert add("Bees sleep.") == ["t1"] and len(local.turns(user_id="ana")) == 1
    with pytest.raises(ConflictError):
        add("Bees never sleep.")
