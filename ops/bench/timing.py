"""Clocks."""

import time
from collections.abc import Callable, Sequence
from typing import ParamSpec

import numpy as np

from turnlog.schemas.errors import TurnlogError

P = ParamSpec("P")


class BenchmarkError(TurnlogError):
    """A run did not do the work that it set out to time."""


def milliseconds(call: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    started = time.perf_counter()
    call(*args, **kwargs)
    return 1000 * (time.perf_counter() - started)


def p50(samples: Sequence[float]) -> float:
    return float(np.percentile(samples, 50))


def p95(samples: Sequence[float]) -> float:
    return float(np.percentile(samples, 95))


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise BenchmarkError(complaint)


def until(check: Callable[[], object], what: str, pause: float = 0.01) -> None:
    deadline = time.monotonic() + 180
    while not check():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(pause)


def quiet() -> None:
    """Return once this process's background threads have all but stopped using the processor."""

    def idle() -> bool:
        before = time.process_time()
        time.sleep(0.1)
        return time.process_time() - before < 0.015

    until(idle, "background work to end", pause=0)
