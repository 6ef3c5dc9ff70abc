"""Keeps mirrors up with the log, through any outage."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping

from turnlog.log.kafka.admin import EARLIEST, LATEST, Admin
from turnlog.log.kafka.clients import describe
from turnlog.log.kafka.mirror import Mirror
from turnlog.log.kafka.reader import Reader, reading
from turnlog.log.kafka.topics import Topics
from turnlog.schemas.errors import StorageError, UpgradeRequiredError
from turnlog.schemas.settings import Settings

_log = logging.getLogger(__name__)
_CHECK_SECONDS = 5


class WrongLogError(StorageError):
    """The topic is no longer the log that the mirror copied. Waiting will not help."""


class Follower:
    """One consumer, for at most one mirror of each partition. Change it only on its event loop."""

    def __init__(self, settings: Settings, admin: Admin, topics: Topics, topic_id: str) -> None:
        self.mirrors: Mapping[int, Mirror] = {}
        self.failure: Exception | None = None
        self._settings, self._admin, self._topics = settings, admin, topics
        self._topic_id = topic_id
        self._ends: defaultdict[int, int] = defaultdict(int)
        self._moved = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def lag(self) -> int:
        return sum(max(0, self._ends.get(p, 0) - one.position) for p, one in self.mirrors.items())

    def require_followable(self) -> None:
        if isinstance(failure := self.failure, UpgradeRequiredError | WrongLogError):
            raise type(failure)(str(failure))

    def follow(self, mirrors: Mapping[int, Mirror]) -> None:
        """These in place of the present ones. A poll that is cut short has written nothing."""
        if self._task is not None:
            self._task.cancel()
        self.mirrors, self._task = mirrors, None
        if mirrors and not isinstance(self.failure, UpgradeRequiredError):
            self._task = asyncio.create_task(self._run(mirrors))
        elif not isinstance(self.failure, UpgradeRequiredError):
            self.failure = None
        self._announce()

    async def check(self, mirrors: Mapping[int, Mirror]) -> None:
        """Make sure that the topic is the one that was mirrored, with all that it had."""
        name = self._topics.events
        held = [(mirror, mirror.position) for mirror in mirrors.values()]
        topic = await self._admin.known_topic(name)
        if topic.id != self._topic_id:
            raise WrongLogError(f"{name} was deleted and made again: restore it from a backup")
        if len(topic.leaders) != self._settings.kafka_partitions:
            raise WrongLogError(f"partitions were added to {name}, whose count is fixed")
        ends = await self._admin.offsets(name, LATEST)
        for mirror, position in held:
            if position > ends[mirror.partition]:
                raise WrongLogError(f"{name} has lost records that {mirror.store.path} holds")
            if mirror.target is None:
                mirror.target = ends[mirror.partition]
        self._learn(ends)

    async def reach(self, ends: Mapping[int, int], seconds: float) -> None:
        """Wait until the mirrors hold all before `ends`, for as long as they keep advancing."""
        self._learn(ends)
        seen = None
        try:
            async with asyncio.timeout(seconds) as limit:
                while behind := self._behind(ends):
                    self.require_followable()
                    if behind != seen:
                        seen = behind
                        limit.reschedule(asyncio.get_running_loop().time() + seconds)
                    await self._moved.wait()
        except TimeoutError:
            cause = describe(self.failure) if self.failure else f"no answer in {seconds:g} seconds"
            raise StorageError(f"cannot read the log back from Kafka: {cause}") from None

    def _behind(self, ends: Mapping[int, int]) -> int:
        mirrors = self.mirrors
        return sum(max(0, end - mirrors[p].position) for p, end in ends.items() if p in mirrors)

    async def _run(self, mirrors: Mapping[int, Mirror]) -> None:
        while mirrors is self.mirrors:  # aiokafka can swallow a cancellation
            try:
                await self.check(mirrors)
                starts = await self._admin.offsets(self._topics.events, EARLIEST)
                positions = {p: max(starts[p], one.position) for p, one in mirrors.items()}
                async with reading(self._settings, self._topics.events, positions) as reader:
                    await self._follow(reader, mirrors)
            except UpgradeRequiredError as error:
                _log.error("this node has stopped: %s", error)
                self.failure = error
                self._announce()
                return
            except Exception as error:  # whatever it was, the mirrors' positions are still good
                if self.failure is None or describe(error) != describe(self.failure):
                    _log.warning("cannot follow the log, and keep trying: %s", describe(error))
                self.failure = error
                self._announce()
                await asyncio.sleep(0.5)

    async def _follow(self, reader: Reader, mirrors: Mapping[int, Mirror]) -> None:
        """aiokafka retries in silence, so a check on the side is what notices an outage."""
        watch = asyncio.create_task(self._watch(mirrors))
        try:
            while not watch.done():
                fetched = defaultdict(list)
                for message in await reader.poll():
                    fetched[message.partition].append(message)
                for partition, position in reader.positions.items():
                    if mirrors is not self.mirrors:
                        return
                    if position != mirrors[partition].position:
                        self._learn({partition: reader.end(partition)})
                        mirrors[partition].write(fetched[partition], position)
                        self._announce()
                        await asyncio.sleep(0)  # a long catch-up must not starve appends
                if self.failure is not None:
                    _log.info("following the log again")
                self.failure = None
            watch.result()
        finally:
            watch.cancel()

    async def _watch(self, mirrors: Mapping[int, Mirror]) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            await self.check(mirrors)

    def _learn(self, ends: Mapping[int, int]) -> None:
        for partition, end in ends.items():
            self._ends[partition] = max(self._ends[partition], end)

    def _announce(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
