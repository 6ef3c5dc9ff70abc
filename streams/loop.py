"""A background thread that does one kind of work, and keeps trying when it fails."""

import logging
import threading
import time
import traceback
from collections.abc import Callable

from turnlog.schemas.errors import TurnlogError

logger = logging.getLogger("turnlog")


def cause_of(error: BaseException) -> str:
    """Only turnlog's own messages are known to hold no user's text."""
    if isinstance(error, TurnlogError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + (f" in {frames[-1].name}" if frames else "")


class Loop:
    """Calls `work` until it returns false, then sleeps until woken or `period` has passed.

    After a wake-up it lingers, so that work gathers into batches, unless it is hurried.
    """

    def __init__(self, name: str, work: Callable[[], object], linger: float, period: float) -> None:
        self.problem: str | None = None
        """Why the last try failed."""
        self._name, self._work, self._linger, self._period = name, work, linger, period
        self._woken, self._hurried = threading.Event(), threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"turnlog-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def hurry(self) -> None:
        self._hurried.set()
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self.hurry()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                more = self._work()
            except Exception as error:
                if (cause := cause_of(error)) != self.problem:
                    logger.error("%s failed and will try again: %s", self._name, cause)
                self.problem = cause
                self._stopping.wait(1)
                continue
            self.problem = None
            if more:
                time.sleep(0.001)  # Python's locks are not fair: let a waiter have its turn
                continue
            self._woken.wait(self._period)
            self._hurried.wait(self._linger)
            self._hurried.clear()
            self._woken.clear()
