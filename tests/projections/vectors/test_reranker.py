import pytest
from support.memory import serving

from turnlog import Memory
from turnlog.projections.vectors.reranker import load_reranker
from turnlog.schemas.errors import InvalidInputError, StorageError

pytestmark = pytest.mark.model
MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY = "How tall is the tower?"
TURNS = [
    "Tall tower, tall tower, said the parrot.",
    "At 96 metres tall, the tower is the highest in town.",
]


def test_the_answer_overtakes_a_better_match_of_words():
    rerank = load_reranker(MODEL)
    parrot, answer, broken = rerank(QUERY, [*TURNS, "half an emoji \ud83d" * 900])
    assert answer > parrot > broken
    assert rerank(QUERY, []) == []


def test_it_is_off_unless_named_and_then_orders_hits_and_episodes(tmp_path):
    for options, best in (({}, TURNS[0]), ({"reranker": MODEL}, TURNS[1])):
        with Memory.open(None, embedder="none", context_episodes=1, **options) as memory:
            memory.add(TURNS, user_id="ana")
            memory.wait()
            (hit,) = memory.search(QUERY, user_id="ana", k=1, explain=True)
            assert hit.text == best and hit.score == pytest.approx(sum(hit.explanation.values()))
            episodes = memory.context(QUERY, user_id="ana").text.partition("<episodes>")[2]
            assert [text for text in TURNS if text in episodes] == [best]


def test_a_server_reranks_and_keeps_what_is_outdated_below(tmp_path):
    with serving(tmp_path, reranker=MODEL) as server, server.connect() as memory:
        memory.add(TURNS, user_id="ana")
        memory.add("I live in Oslo.", user_id="bo", timestamp="2024-01-01")
        memory.add("I moved to Lisbon.", user_id="bo", timestamp="2025-01-01")
        memory.wait()
        assert memory.search(QUERY, user_id="ana")[0].text == TURNS[1]
        hits = memory.search("Do I live in Oslo?", user_id="bo")
        assert [hit.outdated for hit in hits] == [False, True]
        with pytest.raises(InvalidInputError, match="serve --reranker"):
            Memory.connect(server.url, api_key="key", reranker=MODEL)


def test_a_folder_with_no_model_is_refused_at_once(tmp_path):
    with pytest.raises(StorageError, match=r"cannot load the reranker .*model\.safetensors"):
        Memory.open(tmp_path / "memory", embedder="none", reranker=str(tmp_path))
