"""A shard: the records of one partition of the log on this node, and all that is made from them."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from turnlog.projections.control.state import shard_name
from turnlog.projections.databases import Databases
from turnlog.projections.user.backlog import Backlog, Tally
from turnlog.projections.user.cache import UserStates
from turnlog.schemas.caching import clear_word_caches
from turnlog.schemas.codec import SYSTEM, Entry
from turnlog.schemas.embedding import Embedding
from turnlog.schemas.settings import Settings


class Shard:
    """It may be given up at any time, so whoever uses it pins it first."""

    def __init__(
        self,
        partition: int,
        states: UserStates,
        projections: Path,
        embedding: Embedding,
        settings: Settings,
        *,
        shared: bool = False,
    ) -> None:
        self.partition, self.states, self.store = partition, states, states.store
        self.shared = shared
        """It has only the partition's shared knowledge, for users whose shards are others."""
        self.name = shard_name(partition, shared=shared)
        self.databases = Databases(projections, states, embedding)
        states.saved = self.databases.snapshots.load
        self.ready = False
        """It has caught up with the log."""
        self.warm = False
        """Its vectors have caught up too."""
        self.serves = False
        """This node projects it, and answers from it."""
        self.works = False
        """This node extracts for its users, and removes their erased records from the log."""
        self.leaving = False
        self._settings = settings
        self._backlog: Backlog | None = None
        self._pins = self._tenant_erasures = 0
        self._pinning, self._lazy, self._copying = (threading.Lock() for _ in range(3))

    @property
    def backlog(self) -> Backlog:
        """It starts from the tallies in DuckDB, which saves folding every user."""
        with self._lazy:
            if self._backlog is None:
                position, tallies = 0, {}
                if (self.databases.path / "tables.duckdb").exists():
                    with self.databases.tables_lock:
                        tables = self.databases.tables
                        position, tallies = tables.position, tables.tallies()
                self._backlog = Backlog(self._settings, position, tallies)
            return self._backlog

    def tallies(self) -> dict[str, Tally]:
        """By owner, as the record store is now."""
        backlog = self.backlog
        backlog.catch_up(self.states)
        with backlog.lock:
            return dict(backlog.tallies)

    def tend_snapshots(self, goes_on: Callable[[], bool]) -> None:
        self.databases.snapshots.tend(self.tallies, lambda: goes_on() and not self.leaving)

    def pin(self) -> bool:
        with self._pinning:
            self._pins += not self.leaving
            return not self.leaving

    def unpin(self) -> None:
        with self._pinning:
            self._pins -= 1

    def leave(self) -> bool:
        """No more pins are given. True once the last is gone."""
        with self._pinning:
            self.leaving = True
            return not self._pins

    def copy_tenant_erasures(self) -> None:
        """They are written once, among the control records, but every shard must fold them.

        The shard of that partition has them from the log.
        """
        control = self.states.control
        if self.store is control.store or (self.partition == 0 and not self.shared):
            return
        with self._copying:
            with self.states.erasures as erasures:
                listed = control.tenant_erasures[self._tenant_erasures :]
                new = [record for id, record in listed if id not in erasures.by_id]
            if new:
                self.store.write(
                    [
                        (Entry(r.key, SYSTEM, True, r.value, None, r.origin), -1, r.offset, r.time)
                        for r in new
                    ]
                )
            self._tenant_erasures += len(listed)

    def purge(self, erased: Mapping[str, Collection[str]]) -> None:
        self.databases.purge(erased)
        for owner, keys in erased.items():
            self.store.delete(owner, keys)
        self.store.scrub()
        clear_word_caches()
        re.purge()  # grounding compiles quotes, and masking compiles secrets

    def close(self) -> None:
        self.databases.snapshots.close()
        self.databases.close()
        self.states.clear()


class Shards:
    """Those that a node holds, by name."""

    def __init__(self) -> None:
        self.held: Mapping[str, Shard] = {}
        """Replaced and never changed, so that it can be read without a lock."""

    def get(self, partition: int, *, shared: bool = False) -> Shard | None:
        return self.held.get(shard_name(partition, shared=shared))

    def __iter__(self) -> Iterator[Shard]:
        """Those that have caught up, each pinned until the next is asked for."""
        for shard in self.held.values():
            if shard.ready and shard.pin():
                try:
                    shard.copy_tenant_erasures()
                    yield shard
                finally:
                    shard.unpin()
