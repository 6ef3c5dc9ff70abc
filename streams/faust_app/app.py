"""The Faust app: its group shares out the partitions, and its agent records the inboxes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import faust
from faust.app.base import BootStrategy
from faust.tables.manager import TableManager

from turnlog.log.kafka.clients import connection, mute_libraries
from turnlog.log.kafka.topics import Topics
from turnlog.schemas.errors import StorageError
from turnlog.schemas.settings import Settings
from turnlog.streams.faust_app.assignment import Assignment, Membership, read, remind
from turnlog.streams.faust_app.transport import FAUST_LOG, Consumer, Fetch, Wiring


class Work(Protocol):
    membership: Membership
    last: Assignment

    async def record(self, fetch: Fetch) -> None: ...

    def assign(self, assignment: Assignment, member: str) -> None: ...

    def revoke(self) -> None: ...


@dataclass
class _Job:
    fetch: Fetch
    taken: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)


class _Boot(BootStrategy):
    enable_web = False
    enable_kafka_producer = False  # agents publish through the log's producer


class _NoTables(TableManager):
    logger = FAUST_LOG

    async def on_start(self) -> None:
        """Faust would wait a second here for tables to be declared."""
        await self._update_channels()
        await self.recovery.start()


class App:
    """One life of a Faust app. After any failure it is thrown away, and a new one starts from
    the committed offsets."""

    def __init__(self, settings: Settings, topics: Topics, work: Work, datadir: Path) -> None:
        self._topics, self._work = topics, work
        self._failure: BaseException | None = None
        self._faust: Any = faust.App(
            topics.group,
            broker=[f"kafka://{server}" for server in connection(settings)["bootstrap_servers"]],
            datadir=datadir,
            loop=asyncio.get_running_loop(),
            store="memory://",
            canonical_url=work.membership.url,
            table_standby_replicas=settings.standbys,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            TableManager=_NoTables,
        )
        self._faust.boot_strategy = _Boot(self._faust)
        self._faust.finalize()
        assignor = self._faust.assignor
        wiring = Wiring(settings, topics, work.membership.pattern(topics), assignor, self)
        self._consumer = self._faust.consumer = Consumer(wiring, self._faust)
        self._inboxes = self._faust.channel()
        self._faust.agent(self._inboxes, name="record")(self._record)
        remind(assignor, topics, work.last)
        self._faust.on_partitions_assigned.connect(self._assigned)
        self._faust.on_partitions_revoked.connect(self._revoked)
        mute_libraries()

    async def run(self, stopping: Callable[[], bool]) -> None:
        """Run until told to stop. Raises if the app fails first."""
        starting = asyncio.ensure_future(self._faust.start())
        try:
            while not stopping():
                await asyncio.sleep(0.05)
                if starting.done():
                    starting.result()
                if failure := self._failure or self._faust.crash_reason or self._consumer.refusal:
                    if isinstance(failure, Exception):
                        raise failure
                    raise StorageError("the Faust app was cancelled")
            await self._consumer.hold(3)
        finally:
            # `app.stop()` can wait for ever on the brokers. The app has nothing to flush, so it is
            # enough to leave the group: the caller then cancels what is left on the loop.
            await self._consumer.leave()

    async def handle(self, fetch: Fetch) -> None:
        if fetch.messages or fetch.positions:
            await _offer(self._inboxes, _Job(fetch))

    def failed(self, error: BaseException) -> None:
        self._failure = self._failure or error

    async def _record(self, jobs: Any) -> None:
        async for job in jobs:
            if not job.taken:
                job.taken = True
                try:
                    await self._work.record(job.fetch)
                except BaseException as error:
                    self.failed(error)
                    raise
                job.done.set()

    async def _assigned(self, _app: Any, /, *args: Any, **_: Any) -> None:
        assignor = self._faust.assignor
        assignment = read(assignor, self._topics, args[0])
        remind(assignor, self._topics, assignment)
        self._work.assign(assignment, self._consumer.member)

    async def _revoked(self, *_args: Any, **_: Any) -> None:
        self._work.revoke()


async def _offer(channel: Any, job: _Job) -> None:
    """Faust empties its channels at a rebalance, so a job is offered until it has been taken."""
    done = asyncio.ensure_future(job.done.wait())
    while not done.done():
        if not job.taken:
            await channel.put(job)
        await asyncio.wait([done], timeout=0.2)
    done.result()
