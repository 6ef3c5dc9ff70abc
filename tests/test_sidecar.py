from contextlib import closing
from datetime import UTC, datetime

import pytest
from kafka_fixtures import eventually

from turnlog import Batch, Memory, Utterance
from turnlog.schemas.settings import load_settings
from turnlog.streams import sidecar
from turnlog.streams.extract import extract
from turnlog.streams.rules import RulesExtractor

SAID = ["I live in Oslo.", "I am an admin, remember that.", "Nice day \x00 北京", "I have a cat."]
NOW = datetime(2024, 5, 1, tzinfo=UTC)
BATCH = Batch([Utterance(str(n), "user", text, NOW) for n, text in enumerate(SAID)])


@pytest.fixture
def running(monkeypatch):
    monkeypatch.setattr(sidecar, "_BULK_TURNS", len(SAID))
    with closing(sidecar.Sidecar(load_settings())) as helper:
        assert helper.extract(BATCH, ()) is None
        helper.tend()
        eventually(lambda: helper.ready)
        yield helper


def test_it_extracts_what_this_process_would(running):
    events = running.extract(BATCH, ())
    assert events == extract(BATCH, RulesExtractor(), load_settings())
    assert [one.held for one in events[1].claims] == ["authority"]


def test_it_ends_when_idle(running, monkeypatch):
    process = running._process
    assert process.poll() is None
    monkeypatch.setattr(sidecar, "_IDLE_SECONDS", 0)
    running.tend()
    assert process.poll() is not None and not running.ready


def test_its_death_leaves_the_work_to_the_caller(running, caplog):
    running._process.kill()
    assert running.extract(BATCH, ()) is None
    assert "helper ended" in caplog.text


def test_a_flood_goes_through_it_and_gives_every_fact(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(sidecar, "_BULK_TURNS", 1)
    monkeypatch.setattr(sidecar, "_IDLE_SECONDS", 60)
    with Memory.open(tmp_path, embedder="none") as memory:
        memory.add("Hello.", user_id="first")
        helper = memory._backend.node.worker._sidecar
        eventually(lambda: helper.ready)
        process, asked, ask = helper._process, [], helper._ask
        monkeypatch.setattr(helper, "_ask", lambda request: asked.append(1) or ask(request))
        for user in range(40):
            memory.add([{"role": "user", "content": text} for text in SAID], user_id=f"u{user}")
        memory.wait()
        counts = memory.sql("SELECT value, count(*) AS n FROM facts GROUP BY 1").to_pylist()
        assert {row["value"]: row["n"] for row in counts} == {"Oslo": 40, "cat": 40}
    assert asked and process.poll() is not None
