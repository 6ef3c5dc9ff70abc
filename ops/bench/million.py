"""From 100,000 turns to 1,000,000 by adding users, and then the purge of one."""

import resource
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from turnlog.ops.bench.embedders import StandIn
from turnlog.ops.bench.product import opened, searches, settle, take_in, warm
from turnlog.ops.bench.rows import Row, figure
from turnlog.ops.bench.timing import milliseconds, p50, require
from turnlog.ops.bench.workload import Said, Workload, copy_of

_STEPS = 10
_SAMPLED = 30


def run(work: Workload, folder: Path) -> Iterator[Row]:
    size = sum(map(len, work.conversations.values()))
    step = work.scaled(100_000, least=size)
    data, model, turns = folder / "memory", StandIn(), work.repeated()
    early = _grow(data, model, turns, step, 1)
    first_small, warm_small = _ask(data, model, work, step // size)
    late = _grow(data, model, turns, step, _STEPS - 1)
    first_large, warm_large = _ask(data, model, work, _STEPS * step // size)
    purge = _purge(data, model, work)
    at, small = f"at {_STEPS * step:,} turns", f"at {step:,}"
    yield Row(f"warm `search`, p50, {at}", warm_large, "ms", small, warm_small, ("at most", 1.5))
    measure = f"a user's first `search`, p50, {at}"
    yield Row(measure, first_large, "ms", small, first_small, ("at most", 2))
    note = f"by tenths: {', '.join(map(figure, early + late))}"
    measure = f"time per imported turn {at}"
    yield Row(measure, late[-1], "µs", small, early[0], ("at most", 1.5), note=note)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    yield Row(f"peak resident memory {at}", megabytes, "MB", target=("under", 2000), judged="value")
    yield Row(f"purge of one user {at}", purge, "s", note="`forget(wait=True)`")


def _grow(data: Path, model: StandIn, turns: Iterator[Said], step: int, steps: int) -> list[float]:
    """Microseconds for a turn, in each step."""
    costs = []
    with opened(data, model) as memory:
        for _ in range(steps):
            costs.append(1e6 * take_in(memory, islice(turns, step)) / step)
            settle(memory)
            print(f"  {memory.status().turns:,} turns, {costs[-1]:.0f} µs each", file=sys.stderr)
    return costs


def _ask(data: Path, model: StandIn, work: Workload, copies: int) -> tuple[float, float]:
    """First and warm searches after reopening, on copies of one user from all over the log."""
    chosen = sorted({copies * place // _SAMPLED for place in range(_SAMPLED)})
    first, later, questions = list[float](), list[float](), work.questions[work.user][:100]
    with opened(data, model) as memory:
        for user in (copy_of(work.user, copy) for copy in chosen):
            first += searches(memory, user, questions[:1])
            warm(memory, user, work.conversations[work.user])
            later += searches(memory, user, questions)
    return p50(first), p50(later)


def _purge(data: Path, model: StandIn, work: Workload) -> float:
    user = copy_of(work.user, 0)
    with opened(data, model) as memory:
        before, said = memory.status().turns, len(work.conversations[work.user])
        seconds = milliseconds(memory.forget, user_id=user, wait=True) / 1000
        status = memory.status()
        require(before - status.turns == said and not status.open_erasures, "no purge was done")
    return seconds
