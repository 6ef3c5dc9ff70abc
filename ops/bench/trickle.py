"""A long trickle of single turns, each of which is one LanceDB append."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from lancedb.table import LanceTable

from turnlog.ops.bench.embedders import StandIn
from turnlog.ops.bench.product import opened, searches, settle, take_in
from turnlog.ops.bench.rows import Row, figure
from turnlog.ops.bench.timing import milliseconds, p50, require
from turnlog.ops.bench.workload import Workload, batches, under


def run(work: Workload, folder: Path) -> Iterator[Row]:
    """A first search reads LanceDB, so each goes to a new user with the same conversation."""
    data, turns = folder / "memory", work.turns(work.scaled(600, 8))
    blocks = list(batches(turns, max(1, len(turns) // 60)))
    appends, waits, firsts, files = list[float](), list[float](), list[float](), list[float]()
    append, said = LanceTable.add, work.conversations[work.user][:100]

    def timed(*args: Any, **kwargs: Any) -> None:
        appends.append(milliseconds(append, *args, **kwargs))

    with opened(data, StandIn()) as memory:
        take_in(memory, (turn for n in range(len(blocks)) for turn in under(f"reader-{n}", said)))
        settle(memory)
        with patch.object(LanceTable, "add", timed):
            for number, block in enumerate(blocks):
                for turn in block:
                    waits.append(1000 * take_in(memory, [turn]))
                    files.append(_files(data / "projections" / "lancedb"))
                firsts += searches(memory, f"reader-{number}", work.asked(1))
    require(len(appends) >= len(turns), "the turns were not appended one by one")
    yield _drift(f"trickle of {len(turns):,} turns: LanceDB append, p50", "ms", appends, p50)
    yield _drift("trickle: `add` and `wait`, p50", "ms", waits, p50)
    yield _drift("trickle: a user's first `search`, p50", "ms", firsts, p50)
    yield _drift("trickle: most files in LanceDB", "files", files, max)


def _files(folder: Path) -> int:
    return sum(len(names) for _, _, names in os.walk(folder))


def _drift(
    measure: str, unit: str, samples: list[float], summary: Callable[[Sequence[float]], float]
) -> Row:
    quarter = len(samples) // 4
    first, last = summary(samples[:quarter]), summary(samples[-quarter:])
    note = f"last quarter; highest of all {figure(max(samples))}"
    return Row(measure, last, unit, "first quarter", first, ("at most", 1.5), note=note)
