"""Seeing tombstoned records out of the log."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from turnlog.schemas.settings import Settings
from turnlog.streams.kafka import wire
from turnlog.streams.kafka.admin import EARLIEST, LATEST, Admin
from turnlog.streams.kafka.reader import reading
from turnlog.streams.kafka.sender import Sender
from turnlog.streams.kafka.topics import Topics


@dataclass(slots=True)
class _Sighting:
    offset: int
    """The last of the records that was still there. The cleaner reaches it last."""
    look_again: float


class Compaction:
    def __init__(self, settings: Settings, admin: Admin, topics: Topics, sender: Sender) -> None:
        self._settings, self._admin, self._topics, self._sender = settings, admin, topics, sender
        self._sightings: dict[tuple[int, int], _Sighting] = {}
        self._filled: dict[int, float] = {}

    async def gone(self, partition: int, keys: Collection[str]) -> bool:
        """True only after a read of the whole partition. Until then one record is watched."""
        wanted = frozenset(key.encode() for key in keys)
        name = (partition, hash(wanted))
        seen = self._sightings.get(name)
        if seen and time.monotonic() < seen.look_again:
            return False
        found = None
        if seen:
            found = await self._last(partition, wanted, seen.offset)
        if found is None:
            found = await self._last(partition, wanted)
        if found is None:
            self._sightings.pop(name, None)
            return True
        roll = await self._topics.roll_seconds(self._topics.events)
        self._sightings[name] = _Sighting(found, time.monotonic() + min(roll / 8, 60))
        if partition not in self._filled or time.monotonic() - self._filled[partition] > roll / 4:
            await self._sender.send(self._topics.events, {partition: [wire.FILLER]})
            self._filled[partition] = time.monotonic()
        return False

    async def _last(
        self, partition: int, keys: frozenset[bytes], only: int | None = None
    ) -> int | None:
        """The last offset at which one of the keys has a value."""
        name, found = self._topics.events, None
        start = (await self._admin.offsets(name, EARLIEST))[partition]
        if only is None:
            end = (await self._admin.offsets(name, LATEST))[partition]
        else:
            start, end = max(start, only), only + 1
        async with reading(self._settings, name, {partition: start}) as reader:
            while reader.positions[partition] < end:
                for message in await reader.page(partition, end, self._settings.kafka_timeout):
                    if message.value is not None and message.key in keys:
                        found = message.offset
        return found
