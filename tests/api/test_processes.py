"""An app's workers on one folder, as uvicorn starts them and as gunicorn forks them."""

import subprocess
import sys

import pytest
from support.memory import values

FORKING = """
import atexit, os, sys
from turnlog import FolderInUseError, Memory

memory = Memory.open(sys.argv[1], embedder="none")
memory.status()
workers = []
for number in range(3):
    if (pid := os.fork()) == 0:
        for use in (lambda: memory, lambda: Memory.open(sys.argv[1], embedder="none")):
            try:
                for _ in range(10):
                    [id] = use().add(f"I work at Firm{number}.", user_id=f"u{number}")
                    assert memory.turns(user_id=f"u{number}")[-1].id == id
            except FolderInUseError as error:
                os.write(1, f"{error}\\n".encode())
        # The exit handlers run, but not the destructors of native libraries, which can crash in a
        # process that was forked while a thread was inside them.
        atexit._run_exitfuncs()
        os._exit(0)
    workers.append(pid)
assert [os.waitpid(pid, 0)[1] for pid in workers] == [0, 0, 0]
assert os.path.exists(f"{sys.argv[1]}/holder.json")
memory.add("I live in Leeds.", user_id="ana")
memory.wait()
"""


def run(folder):
    command = [sys.executable, "-c", FORKING, folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_forked_workers_are_told_how_to_share_and_harm_nothing(tmp_path):
    from turnlog import Memory

    told = run(tmp_path)
    assert len(told) == 6 and all(f"turnlog serve --data {tmp_path}" in line for line in told)
    with Memory.open(tmp_path) as memory:
        assert values(memory) == ["Leeds"] and memory.users() == ["ana"]


def test_forked_workers_share_a_served_folder(served):
    assert run(served.node.folder.path) == []
    with served.connect() as memory:
        assert memory.status().turns == 61
        assert [values(memory, f"u{n}") for n in range(3)] == [[f"Firm{n}"] for n in range(3)]


@pytest.mark.model
def test_a_script_that_exits_without_closing_reports_no_damage(tmp_path):
    from turnlog import Memory

    opened = "import sys, turnlog; memory = turnlog.Memory.open(sys.argv[1])"
    script = f"{opened}; memory.add('I live in Leeds.', user_id='ana')"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0 and "failed" not in done.stderr, done.stderr
    with Memory.open(tmp_path) as memory:
        memory.wait()
        assert values(memory) == ["Leeds"] and memory.sql("FROM facts").num_rows == 1
