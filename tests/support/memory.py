import json
import os
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest
from support import forks

from turnlog import Memory
from turnlog.node.folder import Folder
from turnlog.node.handlers import Caller, answer
from turnlog.node.node import Duties, Node
from turnlog.schemas.commands import CreateKey
from turnlog.schemas.settings import load_settings
from turnlog.service.server import Server, bound

TURNLOG = [sys.executable, "-m", "turnlog"]


class Served:
    def __init__(self, node, url):
        self.node, self.url = node, url

    def key(self, role="admin", tenant="default"):
        return Caller(self.node, tenant).run(CreateKey(role=role)).secret

    def connect(self, role="admin", tenant="default"):
        return Memory.connect(self.url, api_key=self.key(role, tenant))


@contextmanager
def serving(folder, **settings):
    """A real server on a loopback port, in a thread of this process."""
    loaded = load_settings(**{"embedder": "none", **settings})
    with bound("127.0.0.1", 0) as listener:
        with closing(Node(Folder(folder), loaded, Duties(serving=True), answer=answer)) as node:
            server, ready = Server(node, listener), threading.Event()
            thread = threading.Thread(target=server.serve_forever, args=[ready.set])
            thread.start()
            assert ready.wait(30)
            try:
                yield Served(node, server.url)
            finally:
                server.should_exit = True
                thread.join()


def cli(*arguments, check=True, env=None, **options):
    done = subprocess.run(
        [forks.python(), "-m", "turnlog", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "TURNLOG_EMBEDDER": "none", **(env or {})},
        timeout=120,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def values(memory, user_id="ana", **clocks):
    memory.wait(30)
    return sorted(fact.value for fact in memory.facts(user_id=user_id, **clocks))


@pytest.fixture
def local(tmp_path):
    with Memory.open(tmp_path / "memory", embedder="none") as memory:
        yield memory


@pytest.fixture
def served(tmp_path):
    with serving(tmp_path / "memory") as server:
        yield server


@pytest.fixture(params=["open", "connect"])
def memory(request):
    """Behaviour tests run both ways."""
    if request.param == "open":
        yield request.getfixturevalue("local")
    else:
        with request.getfixturevalue("served").connect() as remote:
            yield remote
