"""A `python` that starts at once, for tests in which a process's start is not the point.

It is a fork of a server that has turnlog loaded, and takes a script, `-m`, `-c` and `-P`. A
test of what a start loads, or one that needs the process's own id or freezes it, uses
`sys.executable`.
"""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

_FOLDER = "TESTS_FORK_FOLDER"


def programs():
    """The folder that holds the quick `python`, and a `turnlog` that uses it."""
    return Path(os.environ[_FOLDER])


def python():
    return str(programs() / "python")


def use_in_product():
    """For the processes that a node starts: the SQL sandbox and the scan."""
    from turnlog.node import scan
    from turnlog.projections.sql import child

    child.sys = scan.sys = SimpleNamespace(executable=python())


@contextmanager
def serving():
    """One server for a whole run. It loads nothing until the first command comes."""
    here = Path(__file__).parent
    # A socket's path must be short, so it is not among pytest's folders.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        os.environ[_FOLDER], address = folder, f"{folder}/socket"
        listener.bind(address)
        listener.listen(128)
        client = shlex.join([sys.executable, "-IS", str(here / "fork_client.py"), address])
        for name, arguments in (("python", ""), ("turnlog", "-P -m turnlog")):
            Path(folder, name).write_text(f'#!/bin/sh\nexec {client} {arguments} "$@"\n')
            Path(folder, name).chmod(0o700)
        command = [sys.executable, "-P", here / "fork_server.py", str(listener.fileno())]
        options = {"stdin": subprocess.PIPE, "pass_fds": [listener.fileno()]}
        with subprocess.Popen(command, start_new_session=True, **options):
            listener.close()  # so that clients fail, and do not wait, if the server dies
            yield
