"""Other processes: a fresh interpreter for one call, and the `turnlog` command."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from turnlog.ops.bench.timing import require

T = TypeVar("T")


def isolated(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Command:
    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self._process, self._log = process, log

    def running(self) -> bool:
        """Raises if it has failed."""
        if code := self._process.poll():
            require(False, f"turnlog exited with {code}: {self._log.read_text()[-500:]}")
        return code is None


@contextmanager
def turnlog(log: Path, *arguments: object, env: Mapping[str, str] = {}) -> Iterator[Command]:
    """It is killed when the block ends, or when this process dies."""
    tether = [sys.executable, "-I", str(Path(__file__).parents[1] / "tether.py")]
    command = [*tether, sys.executable, "-m", "turnlog", *map(str, arguments)]
    with log.open("wb") as output:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env={**os.environ, **env}
        ) as process:
            yield Command(process, log)
