"""On Kafka, a node of format 1 kept a mirror and projections of the whole log, and no shards."""

import json
import shutil
from contextlib import closing
from pathlib import Path

from turnlog.log.kafka import mirror
from turnlog.log.kafka.log import KafkaLog
from turnlog.log.record_store import RecordStore
from turnlog.schemas.errors import StorageError
from turnlog.schemas.logs import logger

_MIRROR = "mirror.sqlite"


def discard(folder: Path, log: KafkaLog) -> None:
    """Delete the folder's copy, once it is certain that the brokers have all that it holds."""
    mirror.check(folder / _MIRROR)
    if (folder / _MIRROR).exists():
        _require_replaceable(folder / _MIRROR, log)
        logger.info("deleting this node's copy of the whole log: it now keeps only its shards")
    delete(folder)


def delete(folder: Path) -> None:
    try:
        mirror.delete(folder / _MIRROR)
        for projections in list(folder.glob("projections*")):
            shutil.rmtree(projections)
    except OSError as error:
        raise StorageError(f"cannot delete the copy of the log in {folder}: {error}") from None


def _require_replaceable(path: Path, log: KafkaLog) -> None:
    with closing(RecordStore(path, synced=False)) as store:
        mirror.require_copy_of(store, log.topics.events, log.id)
        positions = json.loads(store.meta().get("positions", "[]"))
    ends = log.ends()
    if any(position > ends.get(partition, 0) for partition, position in positions):
        raise StorageError(f"{log.topics.events} has lost records that {path} holds")
