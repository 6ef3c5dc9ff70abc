"""Taking shards and deleting them, each in a folder of its own.

The log always names at least the shards that are on this disk, since receipts go by it: a shard is
registered before its folder is made, and until after its folder has gone.
"""

import shutil
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

from turnlog.log.contract import Log
from turnlog.log.kafka import mirror
from turnlog.log.kafka.log import KafkaLog
from turnlog.log.kafka.mirror import Mirror
from turnlog.log.record_store import RecordStore
from turnlog.migrations import whole_log
from turnlog.node.folder import Folder
from turnlog.projections.control.state import ControlState, shard_name
from turnlog.projections.shard import Shard, Shards
from turnlog.schemas.codec import SYSTEM, encode
from turnlog.schemas.errors import StorageError
from turnlog.schemas.events import NodeRegistered
from turnlog.schemas.logs import logger

OpenShard = Callable[[int, RecordStore, Path, bool], Shard]
_MIRROR = "mirror.sqlite"
_GRACE_SECONDS = 2


class Holdings:
    def __init__(
        self,
        log: KafkaLog,
        folder: Folder,
        control: ControlState,
        shards: Shards,
        identity: tuple[str, str],
        open_shard: OpenShard,
    ) -> None:
        self._log, self._folder, self._control, self._shards = log, folder, control, shards
        (self._node, self._role), self._open_shard = identity, open_shard
        self._mirrors: dict[str, Mirror] = {}
        self._reopened: set[str] = set()
        self._lock = threading.RLock()

    def reopen(self) -> None:
        """Those of the last run, until the group says otherwise."""
        whole, shared = list[int](), list[int]()
        for path in self._folder.shards.glob("*/"):
            partition = path.name.removeprefix("shared-")
            mirror.check(path / _MIRROR)
            if partition.isdecimal() and (path / _MIRROR).exists():
                (whole if partition == path.name else shared).append(int(partition))
            else:
                _delete(path)
        self._register()
        self.take(whole)
        self.take(shared, shared=True)
        self._reopened = set(self._mirrors)

    def give_back(self) -> None:
        """For a single command: a copy of what another node has would only hold receipts up."""
        with self._control as control:
            others = [one for one in control.nodes.values() if one.id != self._node]
        served = {name for one in others if not one.retired for name in one.shards}
        taken = (one for one in self._shards.held.values() if one.name not in self._reopened)
        self.delete([one for one in taken if str(one.partition) in served])

    def take(self, partitions: Collection[int], *, shared: bool = False) -> None:
        with self._lock:
            names = {p: shard_name(p, shared=shared) for p in sorted(partitions)}
            paths = {p: self._path(one) for p, one in names.items() if one not in self._mirrors}
            if not paths:
                return
            self._register([names[p] for p in paths])
            try:
                for path in paths.values():
                    path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise StorageError(f"cannot write to {self._folder.path}: {error}") from None
            files = {p: path / _MIRROR for p, path in paths.items()}
            for one in self._log.mirror(files, self._is_shared if shared else None):
                shard = self._open_shard(one.partition, one.store, paths[one.partition], shared)
                self._mirrors[shard.name] = one
                self._shards.held = {**self._shards.held, shard.name: shard}

    def caught_up(self) -> list[Shard]:
        """Those that can now be made ready."""
        with self._lock:
            new = (one for one in self._shards.held.values() if not (one.ready or one.leaving))
            return [one for one in new if self._mirrors[one.name].caught_up]

    def delete(self, unwanted: Collection[Shard]) -> None:
        """One that is still in use goes at a later call, whether or not it is named again."""
        with self._lock:
            held = self._shards.held.values()
            if gone := [one for one in held if (one in unwanted or one.leaving) and one.leave()]:
                self._close(gone)
                logger.info("deleting shard(s) %s", ", ".join(one.name for one in gone))
            if stale := self._on_disk() - self._mirrors.keys():
                for name in stale:
                    _delete(self._path(name))
            self._register()

    def close(self) -> None:
        """Calls that are under way get a moment to end."""
        with self._lock:
            held, deadline = list(self._shards.held.values()), time.monotonic() + _GRACE_SECONDS
            while not all([one.leave() for one in held]) and time.monotonic() < deadline:  # noqa: C419
                time.sleep(0.01)
            self._close(held)

    def _close(self, shards: list[Shard]) -> None:
        for shard in shards:
            shard.close()
        self._log.unmirror([self._mirrors[one.name] for one in shards])
        self._shards.held = {n: one for n, one in self._shards.held.items() if one not in shards}
        for shard in shards:
            del self._mirrors[shard.name]

    def _register(self, coming: Collection[str] = ()) -> None:
        names = sorted({*self._on_disk(), *coming}, key=lambda name: (len(name), name))
        with self._control as control:
            known = control.nodes.get(self._node)
        if known is None or known.retired or (known.role, known.shards) != (self._role, names):
            self._log.append(
                [encode(NodeRegistered(self._node, self._role, (*names,)), "", SYSTEM)]
            )

    def _on_disk(self) -> set[str]:
        return {path.name for path in self._folder.shards.glob("*/")}

    def _path(self, name: str) -> Path:
        return self._folder.shards / name

    def _is_shared(self, tenant: str, owner: str) -> bool:
        assert self._control.names is not None
        return owner == self._control.names.shared(tenant)


def vacate(folder: Folder, log: Log, control: ControlState) -> None:
    """Delete the copies in a folder that no node is running on, so that no receipt waits for it."""
    with control:
        known = control.nodes.get(folder.manifest().node)
    if known is None or not known.shards:
        return
    folder.acquire()
    try:
        whole_log.delete(folder.path)
        for path in list(folder.shards.glob("*/")):
            _delete(path)
        log.append([encode(NodeRegistered(known.id, known.role, ()), "", SYSTEM)])
        logger.info("deleted the shards of %s, on which no worker runs", folder.path)
    finally:
        folder.release()


def _delete(path: Path) -> None:
    """The mirror goes first, so that what a crash leaves is not taken for a shard."""
    try:
        (path / _MIRROR).unlink(missing_ok=True)
        shutil.rmtree(path)
    except OSError as error:
        raise StorageError(f"cannot delete {path}: {error}") from None
