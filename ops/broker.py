"""Real Apache Kafka on loopback, as one node or three, with no Docker."""

import base64
import os
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from turnlog.ops import tether
from turnlog.ops.jars import java_command
from turnlog.schemas.errors import FolderInUseError, InvalidInputError, TurnlogError

_HOST = "127.0.0.1"
_START_SECONDS = 120
_STOP_SECONDS = 15
_HEAP = ["-Xms256m", "-Xmn128m", "-Xmx512m"]  # a start then needs few collections
_JVM = [*_HEAP, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN"]
_DEFAULTS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "offsets.topic.num.partitions": "3",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "6000",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
    # Kafka's own intervals would add minutes to every erasure.
    "log.cleaner.backoff.ms": "500",
    "log.retention.check.interval.ms": "1000",
    "log.initial.task.delay.ms": "1000",
}
SMALL_LOG = {"log.cleaner.dedupe.buffer.size": str(2 << 20)}
"""For up to about 80,000 records a partition. The cleaner wipes its whole buffer for each pass."""


def free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def free_ports(count: int, taken: Sequence[int] = ()) -> list[int]:
    found: set[int] = set()
    while len(found) < count:
        found |= {free_port()} - set(taken)
    return list(found)


class Cluster:
    """Brokers whose data lives in `folder`. Nodes are numbered from 0, in the order of `ports`.

    `properties` override the brokers' settings. No broker outlives this process.
    """

    def __init__(
        self, folder: Path, ports: Sequence[int], properties: Mapping[str, str] = {}
    ) -> None:
        if len(ports) not in (1, 3) or len(set(ports)) < len(ports):
            raise InvalidInputError("a local cluster takes one port, or three different ones")
        if not all(0 < port < 65536 for port in ports):
            raise InvalidInputError("a port is a number from 1 to 65535")
        self.folder = folder.resolve()
        self.ports = list(ports)
        self.bootstrap = ",".join(f"{_HOST}:{port}" for port in ports)
        self._properties = dict(properties)
        self._controllers: list[int] = []
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = FileLock(self.folder / "cluster.lock", timeout=0, thread_local=False)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, node: int | None = None) -> None:
        """Start one node, or all that are down, and return once they serve.

        A node of three serves only while a second one runs.
        """
        self._running = {n: run for n, run in self._running.items() if run.poll() is None}
        nodes = [one for one in self._chosen(node) if one not in self._running]
        try:
            self._launch(nodes)
            for one in nodes:
                self._await_ready(one)
        except BaseException:
            for one in nodes:
                self.kill(one)
            raise

    def stop(self, node: int | None = None) -> None:
        """Stop cleanly. A node that cannot, for want of a quorum, is killed."""
        nodes = [one for one in self._chosen(node) if one in self._running]
        for one in nodes:
            tether.send(self._running[one], signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        for one in nodes:
            with suppress(subprocess.TimeoutExpired):
                self._running[one].wait(max(0, deadline - time.monotonic()))
            self.kill(one)

    def kill(self, node: int) -> None:
        """End a node with SIGKILL."""
        if process := self._running.pop(node, None):
            process.communicate()  # closes the tether's pipe
        if not self._running:
            self._lock.release(force=True)

    def wait(self) -> None:
        """Block until a broker exits. Raises if it did so by itself, with an error."""
        running = dict(self._running)
        while running:
            for node, process in running.items():
                if process.poll() is None:
                    continue
                if process.returncode and self._running.get(node) is process:
                    raise self._failure(node, "exited")
                return
            time.sleep(0.2)

    def _chosen(self, node: int | None) -> Sequence[int]:
        return range(len(self.ports)) if node is None else [node]

    def _launch(self, nodes: Sequence[int]) -> None:
        for node in nodes:
            _require_free(self.ports[node])
        try:
            java = [*java_command(), *_JVM]
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            if not self._running:
                self._controllers = free_ports(len(self.ports), self.ports)
            for node in nodes:
                self._spawn(node, java)
        except Timeout:
            raise FolderInUseError(f"another broker is using {self.folder}") from None
        except OSError as error:
            raise TurnlogError(f"cannot start a broker in {self.folder}: {error}") from error

    def _spawn(self, node: int, java: list[str]) -> None:
        home = self._home(node)
        home.mkdir(exist_ok=True)
        config = "server.properties"
        (home / config).write_text("".join(f"{k}={v}\n" for k, v in self._config(node).items()))
        with (home / "server.log").open("wb") as output:
            if not (home / "data" / "meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={self._id()}"]
                command = [*java, *tool, "-c", config]
                if subprocess.call(command, cwd=home, stdout=output, stderr=output):
                    raise self._failure(node, "could not be formatted (it needs Java 17 or later)")
            self._running[node] = tether.start(
                [*java, "kafka.Kafka", config], cwd=home, stdout=output, stderr=output
            )

    def _config(self, node: int) -> dict[str, str]:
        client = f"CLIENT://{_HOST}:{self.ports[node]}"
        voters = (f"{n}@{_HOST}:{port}" for n, port in enumerate(self._controllers))
        replicas = str(len(self.ports))
        return {
            **_DEFAULTS,
            "node.id": str(node),
            "log.dirs": "data",
            "listeners": f"{client},CONTROLLER://{_HOST}:{self._controllers[node]}",
            "advertised.listeners": client,
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.num.partitions": "3",
            "transaction.state.log.min.isr": str(min(2, len(self.ports))),
            "min.insync.replicas": str(min(2, len(self.ports))),
            **self._properties,
        }

    def _id(self) -> str:
        path = self.folder / "cluster.id"
        if not path.exists():
            path.write_bytes(base64.urlsafe_b64encode(os.urandom(16)).rstrip(b"="))
        return path.read_text()

    def _home(self, node: int) -> Path:
        return self.folder / f"node-{node}"

    def _await_ready(self, node: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(self.ports[node]):
            if self._running[node].poll() is not None:
                raise self._failure(node, "exited while starting")
            if time.monotonic() > deadline:
                raise self._failure(node, f"did not start in {_START_SECONDS} seconds")
            time.sleep(0.1)

    def _failure(self, node: int, what: str) -> TurnlogError:
        log = self._home(node) / "server.log"
        return TurnlogError(f"the broker on port {self.ports[node]} {what}: see {log}")


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise TurnlogError(f"port {port} is in use or not allowed: choose another") from error


def _answers(port: int) -> bool:
    """Send ApiVersions, which Kafka leaves unread until it serves. TLS answers with an alert."""
    try:
        with socket.create_connection((_HOST, port), timeout=1) as connection:
            connection.sendall(struct.pack(">ihhih", 10, 18, 0, 0, -1))
            return bool(connection.recv(1))
    except OSError:
        return False
