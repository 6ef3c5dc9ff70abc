"""A disk that can be made full: a small tmpfs where mounting is allowed, else a limit on files."""

import errno
import resource
import shutil
import subprocess
from pathlib import Path

_MEGABYTES = 128


class Disk:
    def __init__(self, path: Path, *, mount: bool) -> None:
        self.path, self._ballast = path, path / "ballast"
        path.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={_MEGABYTES}m", "tmpfs", str(path)]
        self.mounted = mount and subprocess.run(command, capture_output=True).returncode == 0

    def fill(self, pid: int) -> None:
        if not self.mounted:
            return _limit_files(pid, 1024)
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self, pid: int) -> None:
        self._ballast.unlink() if self.mounted else _limit_files(pid, None)

    def close(self) -> None:
        """The files stay at their paths, for a look after a failed run."""
        if self.mounted:
            copy = self.path.with_suffix(".copy")
            try:
                shutil.copytree(self.path, copy, ignore=shutil.ignore_patterns(self._ballast.name))
            finally:
                subprocess.run(["umount", "--lazy", str(self.path)], check=True)
            copy.replace(self.path)


def _limit_files(pid: int, size: int | None) -> None:
    _, most = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size or most, most))
