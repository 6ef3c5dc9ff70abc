"""Every speed target, each against a baseline from the same run.

python -m turnlog.ops.bench TURNS QUESTIONS [--only NAME,...] [--scale 0.1] [--json]
"""

import argparse
import json
import math
import os
import sys
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from turnlog.ops.bench.processes import isolated
from turnlog.ops.bench.rows import Row, table
from turnlog.ops.bench.suite import BENCHMARKS, hardware, measure
from turnlog.ops.bench.workload import Workload
from turnlog.schemas.errors import TurnlogError


def main(arguments: Sequence[str] | None = None) -> int:
    """Fails if a benchmark could not run. A missed target is a result."""
    names, work, as_json = _parse(arguments)
    # Settings from outside would change what is measured, or point it at real services.
    for variable in [name for name in os.environ if name.startswith(("TURNLOG_", "ANTHROPIC_"))]:
        del os.environ[variable]
    results: dict[str, list[Row]] = {}
    for name in names:
        started = time.monotonic()
        try:
            results[name] = isolated(measure, name, work)
        except Exception:  # one failure must not cost the other results
            traceback.print_exc()
        print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    failed = [name for name in names if name not in results]
    if as_json:
        rows = [{"benchmark": name, **row.as_json()} for name in results for row in results[name]]
        report = {"hardware": hardware(), "scale": work.scale, "rows": rows, "failed": failed}
        print(json.dumps(report, indent=2))
    else:
        print(table(row for rows in results.values() for row in rows))
        print(f"\n{hardware()}. Scale {work.scale:g}.")
        if failed:
            print(f"Failed to run: {', '.join(failed)}.")
    return 1 if failed else 0


def _parse(arguments: Sequence[str] | None) -> tuple[list[str], Workload, bool]:
    parser = argparse.ArgumentParser(
        "python -m turnlog.ops.bench",
        description="Measure turnlog against its targets. Data goes to a folder under TMPDIR, "
        "which should be on a real disk.",
    )
    parser.add_argument("turns", type=Path, help="JSON Lines of turns with text content")
    parser.add_argument("questions", type=Path, help="JSON Lines of questions about them")
    parser.add_argument("--only", metavar="NAME,...", help=f"of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    given = parser.parse_args(arguments)
    names = given.only.split(",") if given.only else list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}: choose from {', '.join(BENCHMARKS)}")
    if not 0 < given.scale < math.inf:
        parser.error("--scale must be above 0")
    try:
        return names, Workload.read(given.turns, given.questions, given.scale), given.json
    except TurnlogError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
