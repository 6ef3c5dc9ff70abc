"""The offline rules in a second process, for as long as turns pour in.

They are half the work of an import, and on a thread they would share one core with the rest.
"""

import pickle
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import IO, Any

from turnlog.projections import child
from turnlog.schemas.events import TurnExtracted
from turnlog.schemas.extraction import Batch
from turnlog.schemas.settings import Settings
from turnlog.streams.extract import extract
from turnlog.streams.loop import logger
from turnlog.streams.rules import RulesExtractor

_BULK_TURNS = 1000
"""Within a second or two. Fewer are done before a process could start."""
_IDLE_SECONDS = 2
PLACES = 2
"""One batch under way and one in line, so that the process never waits for this one."""
_GONE = EOFError, OSError, ValueError, pickle.UnpicklingError


class Sidecar:
    """The process ends soon after the work does, so that no user's text stays in its memory."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: child.Child | None = None
        self.ready = False
        self._lock = threading.Lock()
        self._places = threading.Semaphore(PLACES)
        self._recent, self._since, self._used = 0, 0.0, 0.0

    def extract(self, batch: Batch, clean: Collection[str]) -> list[TurnExtracted] | None:
        """None leaves the batch to the caller: the process is not needed, busy or not up."""
        self._count(len(batch.turns))
        if not (self.ready and self._places.acquire(blocking=False)):
            return None
        try:
            with self._lock:
                events: list[TurnExtracted] | None = self._ask((batch.turns, clean))
                self._used = time.monotonic()
                return events
        finally:
            self._places.release()

    def tend(self) -> None:
        """Starts the process or ends it. Call this often, and from one thread."""
        if self._process is None and self._recent >= _BULK_TURNS:
            self._start()
        elif time.monotonic() - self._used > _IDLE_SECONDS and not self._lock.locked():
            self.close()

    def close(self) -> None:
        process, self._process, self.ready = self._process, None, False
        if process is not None:
            self._recent = 0
            process.kill()  # first, to free the lock from a batch under way
            with self._lock:
                child.stop(process)

    def _count(self, turns: int) -> None:
        self._used = time.monotonic()
        if self._used - self._since > _IDLE_SECONDS:
            self._recent, self._since = 0, self._used
        self._recent += turns

    def _start(self) -> None:
        def greet() -> None:
            with self._lock:
                self.ready = self._ask(self._settings) is not None

        self._recent = 0
        self._process = child.start(__name__)
        threading.Thread(target=greet, daemon=True).start()

    def _ask(self, request: object) -> Any:
        if (process := self._process) is None:
            return None
        assert process.stdin is not None and process.stdout is not None
        try:
            _send(request, process.stdin)
            return pickle.load(process.stdout)
        except _GONE:
            self.ready = False
            if self._process is process:
                logger.warning("the extraction helper ended, so its work goes on in this process")
            return None


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    settings, rules = pickle.load(requests), RulesExtractor()
    _send("ready", replies)
    while True:
        turns, clean = pickle.load(requests)
        _send(extract(Batch(turns), rules, settings, clean), replies)


if __name__ == "__main__":
    with suppress(EOFError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
