"""A node's place in the group: it is given partitions, and records its share of the inboxes."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from turnlog.log.kafka import wire
from turnlog.log.kafka.clients import THREAD, T, describe, new_loop, wind_down
from turnlog.log.kafka.log import KafkaLog
from turnlog.schemas.errors import StorageError, UpgradeRequiredError
from turnlog.schemas.events import InboxCutoff, InboxPosition
from turnlog.schemas.settings import Settings
from turnlog.streams.faust_app.app import App
from turnlog.streams.faust_app.assignment import Assignment, Membership
from turnlog.streams.faust_app.transport import Fetch
from turnlog.streams.processors.record import InboxMessage

_log = logging.getLogger(__name__)
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_TRIM_SECONDS = 5
_STOP_SECONDS = 10

Record = Callable[[Sequence[InboxMessage]], None]


class _InboxReplacedError(StorageError):
    """Offsets have restarted, so the consumer's positions mean nothing."""


class FaustEngine:
    """`record` gets one batch at a time, and gets it again until it returns. `changed` is called
    when `assignment` or `working` has changed, and must return at once."""

    def __init__(
        self,
        settings: Settings,
        log: KafkaLog,
        membership: Membership,
        record: Record,
        changed: Callable[[], None],
        datadir: Path,
    ) -> None:
        self.membership = membership
        self.assignment: Assignment | None = None
        """The latest that this process was given. It stands while the group rebalances."""
        self.working: frozenset[int] = frozenset()
        """The partitions to work for. There are none while the group rebalances."""
        self.last = Assignment()
        """What to ask the group for, also after a restart."""
        self._settings, self._log, self._datadir = settings, log, datadir
        self._record, self._changed = record, changed
        self._member_file, self._last_file = datadir / "member", datadir / "assignment.json"
        with suppress(OSError, ValueError):
            self.last = msgspec.json.decode(self._last_file.read_bytes(), type=Assignment)
        self._epochs: dict[str, str] = {}
        self._untrimmed: set[str] = set()
        self._trimming: dict[str, InboxCutoff] = {}
        self._problems: dict[str, str] = {}
        self._stopping = threading.Event()
        self._recorder = ThreadPoolExecutor(1, "turnlog-record")
        self._threads = [
            threading.Thread(target=self._supervise, name=THREAD, daemon=True),
            threading.Thread(target=self._trim, name="turnlog-trim", daemon=True),
        ]

    @property
    def problem(self) -> str | None:
        """What is holding the engine up. It keeps trying whatever it is."""
        own = {} if self._log.outdated else self._problems.copy()
        return next(iter(own.values()), self._log.problem)

    def start(self) -> None:
        """Returns at once. `changed` is called when the node has joined the group."""
        try:
            self._datadir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"cannot create {self._datadir}: {error}") from error
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Leave the group. A batch that is still being recorded after ten seconds is left
        uncommitted."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        if self._threads[0].is_alive():
            self._threads[0].join(_STOP_SECONDS)
        closing = threading.Thread(target=self._recorder.shutdown, daemon=True)
        closing.start()
        closing.join(max(0, deadline - time.monotonic()))
        self.revoke()

    def assign(self, assignment: Assignment, member: str) -> None:
        before = self.assignment or Assignment()
        for verb, now, then in (
            ("answers for", assignment.serves, before.serves),
            ("stands by for", assignment.standby, before.standby),
            ("works for", assignment.works, before.works),
        ):
            if now != then:
                _log.info("this node now %s partition(s) %s", verb, sorted(now))
        self.assignment, self.working, self.last = assignment, assignment.works, assignment
        self._changed()
        self._member_file.write_text(member)
        own = Assignment(assignment.serves, assignment.standby, assignment.works)
        self._last_file.write_bytes(msgspec.json.encode(own))
        self._report("run Faust", None)

    def revoke(self) -> None:
        self.working = frozenset()
        self._changed()

    async def record(self, fetch: Fetch) -> None:
        """Returns only when the fetch is in the log."""
        loop = asyncio.get_running_loop()
        await self._persist(lambda: loop.run_in_executor(self._recorder, self._record_fetch, fetch))

    async def _persist(self, attempt: Callable[[], "asyncio.Future[T]"]) -> T:
        pause = 0.05
        while True:
            try:
                result = await attempt()
            except (_InboxReplacedError, UpgradeRequiredError):
                raise
            except Exception as error:
                self._report("record the inbox", error)
                await asyncio.sleep(pause)
                pause = min(pause * 2, 2)
            else:
                self._report("record the inbox", None)
                return result

    def _record_fetch(self, fetch: Fetch) -> None:
        names = {tp.topic for tp in fetch.positions} | {one.topic for one in fetch.messages}
        inboxes = {name: self._identify(name) for name in names}
        messages = []
        for one in fetch.messages:
            if not wire.is_filler(one):
                tenant, epoch = inboxes[one.topic]
                position = InboxPosition(epoch, one.partition, one.offset, _time(one.timestamp))
                messages.append(InboxMessage(tenant, position, one.key, one.value))
        self._log.require_readable()
        if messages:
            self._record(messages)
        self._untrimmed.update(message.tenant for message in messages)

    def _identify(self, inbox: str) -> tuple[str, str]:
        """Asked for each batch: one wrong epoch would give new turns the ids of old ones."""
        tenant = self._log.topics.tenant_of(inbox)
        epoch = self._log.inbox_epoch(tenant)
        if inbox not in self._epochs:
            self._untrimmed.add(tenant)  # its last worker may have died before trimming
        if self._epochs.setdefault(inbox, epoch) != epoch:
            raise _InboxReplacedError(f"{inbox} was deleted and made again")
        return tenant, epoch

    def _leaving(self) -> bool:
        """A node that cannot read the log leaves the group, so that those that can take over."""
        return self._stopping.is_set() or self._log.outdated

    def _supervise(self) -> None:
        while not self._leaving():
            try:
                self._dismiss_last_member()
                self._live()
            except (Exception, asyncio.CancelledError) as error:
                self._report("run Faust", error)
                self._stopping.wait(1)

    def _dismiss_last_member(self) -> None:
        """After a crash, the group would wait out the session of this node's last life."""
        if self._member_file.exists():
            self._log.dismiss_worker(self._member_file.read_text(errors="replace"))
            self._member_file.unlink()

    def _live(self) -> None:
        async def run() -> None:
            app = App(self._settings, self._log.topics, self, self._datadir)
            await app.run(self._leaving)

        loop = new_loop()
        asyncio.set_event_loop(loop)
        self._epochs = {}
        try:
            loop.run_until_complete(run())
        finally:
            loop.run_until_complete(wind_down())
            loop.close()
            self.revoke()

    def _trim(self) -> None:
        """Recorded messages leave the disk with no erasure to ask for it. One of them may be a
        client's repeat of a turn whose erasure is complete."""
        while not self._stopping.wait(min(_TRIM_SECONDS, self._settings.compaction_seconds)):
            try:
                for tenant in self._untrimmed.copy() - self._trimming.keys():
                    self._begin_trim(tenant)
                for tenant, cutoff in self._trimming.copy().items():
                    if self._log.trim_inbox(tenant, cutoff):
                        del self._trimming[tenant]
            except StorageError as error:
                self._report("trim the inbox", error)
            else:
                self._report("trim the inbox", None)

    def _begin_trim(self, tenant: str) -> None:
        self._untrimmed.discard(tenant)  # first, so that a batch after the cutoff adds it again
        try:
            self._trimming[tenant] = self._log.inbox_cutoff(tenant)
        except StorageError:
            self._untrimmed.add(tenant)
            raise

    def _report(self, task: str, error: BaseException | None) -> None:
        if error is None or self._leaving():
            if self._problems.pop(task, None) and error is None:
                _log.info("can %s again", task)
            return
        problem = f"cannot {task}: {describe(error)}"
        if self._problems.get(task) != problem:
            _log.warning("%s; trying again", problem)
        self._problems[task] = problem


def _time(milliseconds: int | None) -> datetime:
    """Until turnlog has set an inbox to the brokers' clock, a producer can claim any time."""
    now = datetime.now(UTC)
    plausible = milliseconds is not None and 0 < milliseconds < (now.timestamp() + 86_400) * 1000
    return _UNIX + timedelta(milliseconds=milliseconds or 0) if plausible else now
