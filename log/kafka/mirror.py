"""A node's copy of one partition of the log: a record store, and how far it reaches."""

import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from turnlog.log.kafka import wire
from turnlog.log.record_store import RecordStore
from turnlog.schemas.errors import StorageError

_log = logging.getLogger(__name__)

Filter = Callable[[str, str], bool]
"""Whether to keep the records of this tenant and owner."""


class Mirror:
    def __init__(
        self, path: Path, topic: str, topic_id: str, partition: int, only: Filter | None = None
    ) -> None:
        self.store = RecordStore(path, synced=False)
        try:
            require_copy_of(self.store, topic, topic_id)
        except StorageError:
            self.store.close()
            raise
        meta = self.store.meta()
        self.partition, self._topic_id, self._only = partition, topic_id, only
        self.position: int = dict(json.loads(meta.get("positions", "[]"))).get(partition, 0)
        self.created_with: str | None = meta.get("partitions")
        """The partition count that the log was first used with."""
        self.target: int | None = None
        """Where the partition ended when this process began to follow it."""

    @property
    def caught_up(self) -> bool:
        return self.target is not None and self.position >= self.target

    def write(self, messages: Sequence[Any], position: int) -> None:
        """Deletions go first: after a crash between the two steps, they are only repeated.

        With a newer record among the messages it changes nothing, so an upgrade goes on from here.
        """
        kept = (one for one in messages if one.value is not None and self._keeps(one.value))
        placed = [
            (wire.entry_for(r), r.partition, r.offset, r.time) for r in map(wire.record_of, kept)
        ]
        erased: defaultdict[str, dict[str, int]] = defaultdict(dict)
        created_with = self.created_with
        for message in messages:
            if message.value is None:
                created_with = created_with or wire.header(message, "partitions")
                if owner := wire.header(message, "owner"):
                    erased[owner][wire.key_of(message)] = message.offset
        for owner, keys in erased.items():
            self.store.delete(owner, keys)
        meta = {"topic": self._topic_id, "positions": json.dumps([(self.partition, position)])}
        if created_with:
            meta["partitions"] = created_with
        if erased:
            placed = [p for p in placed if p[2] > erased[p[0].owner].get(p[0].key, -1)]
        self.store.write(placed, meta)
        self.position, self.created_with = position, created_with

    def _keeps(self, value: bytes) -> bool:
        return self._only is None or self._only(*wire.address_of(value))


def require_copy_of(store: RecordStore, topic: str, topic_id: str) -> None:
    if store.meta().get("topic", None if store.head else topic_id) != topic_id:
        raise StorageError(
            f"{store.path} is a copy of another log than this cluster's {topic}: "
            "check kafka and kafka_prefix, or use an empty data folder"
        )


def check(path: Path) -> None:
    """Read the whole of a mirror that an earlier run left, and delete it if it is damaged.

    A file that is only locked or unreadable is not damaged: opening it reports that.
    """
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path)) as database:
            sound = database.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        sound = isinstance(error, sqlite3.OperationalError)
    if not sound:
        _log.warning("%s is damaged, and is fetched again from Kafka", path)
        delete(path)


def delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
