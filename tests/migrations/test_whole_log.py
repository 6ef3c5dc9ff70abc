"""Opening the folder of a Kafka node of format 1, which held the whole log."""

import json
from contextlib import closing

import pytest
from support.kafka import eventually, files_holding
from support.kafka_nodes import complete, node_of, turn
from support.memory import values

from turnlog import StorageError
from turnlog.log.record_store import RecordStore
from turnlog.schemas.codec import SYSTEM, encode, entry_of
from turnlog.schemas.events import NodeRegistered

pytestmark = pytest.mark.kafka
USERS = [f"user-{n}" for n in range(12)]


def leave_old_folder(site, memory, name, **meta):
    """As format 1 left it: registered with no shards, and mirroring everything."""
    log, folder = node_of(memory).log, site.path / name
    log.append([encode(NodeRegistered(name, "serve"), "", SYSTEM)])
    (folder / "projections").mkdir(parents=True)
    (folder / "projections" / "tables.duckdb").write_text("I live in Zanzibar.")
    (folder / "folder.json").write_text(json.dumps({"format": 1, "node": name}))
    records = list(log.scan())
    ends = {one.partition: one.offset + 1 for one in records}
    meta = {"topic": log.store.meta()["topic"], "positions": json.dumps([*ends.items()])} | meta
    with closing(RecordStore(folder / "mirror.sqlite", synced=False)) as mirror:
        mirror.write([(entry_of(r), r.partition, r.offset, r.time) for r in records], meta)


def test_a_receipt_waits_for_an_old_node_until_its_upgrade_deletes_its_mirror(site):
    site.set(standbys=0)
    memory = site.open("node")
    memory.add([turn("ana", "I live in Zanzibar."), *(turn(u, "I live in Oslo.") for u in USERS)])
    leave_old_folder(site, memory, "old")
    receipt = memory.forget(user_id="ana")
    eventually(lambda: memory.receipt(receipt.id).stores["log"] == "compacted")
    assert memory.receipt(receipt.id).stores["node old"] == "pending"
    assert len(files_holding(site.path / "old", "Zanzibar")) == 2

    upgraded = site.open("old")
    assert complete(memory, receipt).stores["node old"] == "purged"
    assert files_holding(site.path, "Zanzibar") == []
    site.settle(memory, "node", "old")
    assert [values(upgraded, user) for user in USERS] == [["Oslo"]] * len(USERS)


@pytest.mark.parametrize("meta", [{"topic": "another"}, {"positions": "[[3, 1000000]]"}], ids=str)
def test_an_old_mirror_that_kafka_could_not_replace_is_kept(site, meta):
    memory = site.open("node")
    memory.add("I live in Zanzibar.", user_id="ana")
    leave_old_folder(site, memory, "old", **meta)
    with pytest.raises(StorageError, match=r"another log|lost records"):
        site.open("old")
    assert "mirror.sqlite" in files_holding(site.path / "old", "Zanzibar")
