"""Rebuilding the projections from the log, which calls no model but the embedder."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from turnlog import wiring
from turnlog.folder import Folder
from turnlog.handlers.caller import Caller, handles
from turnlog.node import Duties, Node
from turnlog.projections.ledgers import Ledgers
from turnlog.projections.shelves import Vectors
from turnlog.projections.stores import Embedding, Stores
from turnlog.schemas import commands
from turnlog.schemas.errors import InvalidInputError, StorageError
from turnlog.schemas.results import Report
from turnlog.schemas.settings import DEFAULT_EMBEDDER
from turnlog.streams import archive, seal
from turnlog.streams.sqlite_log import SqliteLog

_TOLERANCE = 0.02
_COMPARED = ["record", "seq", "owner", "tenant", "user_id", "kind", "text", "turn_ids", "timestamp"]


@handles(commands.Replay)
def replay(caller: Caller, command: commands.Replay) -> Report:
    node = caller.node
    if command.until is not None and command.into is None:
        raise InvalidInputError("a replay that stops at a time needs another folder: give --into")
    if command.verify and (command.into or command.embedder):
        raise InvalidInputError("--verify compares with the live rows: drop --into and --embedder")
    node.log.sync()
    if command.into is not None:
        return _into(caller, command, command.into)
    with node.eraser.lock:  # no purge may miss the copy that is being built
        node.eraser.purge_if_due()
        problems = seal.mirror_problems(node.log) if node.log.kind == "kafka" else []
        if command.verify:
            return _verify(caller, problems)
        if problems:
            raise StorageError(f"{problems[0]}: stop this node and delete {node.folder.mirror}")
        return _rebuild(caller, command)


def _rebuild(caller: Caller, command: commands.Replay) -> Report:
    node = caller.node
    live, ledgers = node.stores, node.ledgers.frozen()
    embedding = _embedding(node, command.embedder)
    with _aside(node, ledgers, embedding) as fresh:
        if command.reuse_vectors and embedding.name == live.embedding.name:
            fresh.episodes.reuse = partial(_reusable, live)
        counts = _build(caller, fresh, ledgers)
        live.replace_with(fresh)
    node.folder.remember(embedder=embedding.name, dimensions=embedding.dimensions)
    node.ledgers.clear()  # their indexes hold the old vectors
    return Report(counts)


def _verify(caller: Caller, problems: list[str]) -> Report:
    node = caller.node
    live = node.stores
    if not live.embeds:
        raise InvalidInputError(f"verifying needs this folder's embedder, {live.embedding.name}")
    with _aside(node, node.ledgers, live.embedding) as fresh:
        # Writes go on meanwhile, so both sides are brought to the same point and held there.
        with live.tables.lock, live.episodes.lock:
            ledgers = node.ledgers.frozen()
            live.tables.catch_up(ledgers)
            live.episodes.catch_up(ledgers)
            fresh.path.mkdir()
            live.tables.copy_to(fresh.path / "live.duckdb")
        counts = _build(caller, fresh, ledgers)
        problems += fresh.tables.differences(fresh.path / "live.duckdb")
        problems += _episode_differences(live, fresh, ledgers)
    return Report(counts, problems)


def _into(caller: Caller, command: commands.Replay, target: Path) -> Report:
    """A whole data folder with an embedded log. Erasures made after `until` apply to it too."""
    node, folder = caller.node, Folder(target)
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise InvalidInputError(f"{target} already exists")
    embedding = _embedding(node, command.embedder)
    folder.acquire()
    try:
        with closing(SqliteLog(folder.log)) as log:
            archive.restore(archive.until(node.eraser.living_records(), command.until), log)
        folder.remember(embedder=embedding.name, dimensions=embedding.dimensions)
    finally:
        folder.release()
    settings = node.settings.model_copy(update={"kafka": None, "embedder": None})
    with closing(Node(folder, settings, Duties(project=False, work=False))) as copy:
        copy.stores.embedding = embedding
        if command.reuse_vectors and embedding.name == node.stores.embedding.name:
            copy.stores.episodes.reuse = partial(_reusable, node.stores)
        return Report(_build(caller, copy.stores, copy.ledgers))


def _embedding(node: Node, embedder: str | None) -> Embedding:
    current, manifest = node.stores.embedding, node.folder.manifest()
    if embedder in (None, current.name) and node.stores.embeds and manifest.embedder:
        return current
    return wiring.embedding_of(
        embedder or manifest.embedder or node.settings.embedder or DEFAULT_EMBEDDER
    )


@contextmanager
def _aside(node: Node, ledgers: Ledgers, embedding: Embedding) -> Iterator[Stores]:
    fresh = Stores(node.stores.aside, ledgers, embedding)
    try:
        yield fresh
    finally:
        fresh.close()
        if fresh.path.exists():
            shutil.rmtree(fresh.path)


def _build(caller: Caller, stores: Stores, ledgers: Ledgers) -> dict[str, int]:
    """Turn about, so that the second projection finds the ledgers that the first just folded."""
    tables, episodes, head = stores.tables, stores.episodes, ledgers.head
    while min(tables.position, episodes.position) < head:
        min(tables, episodes, key=lambda one: (one.position >= head, one.progress)).step(ledgers)
        caller.hooks.progress((tables.progress + episodes.progress) / 2)
    return {"records": ledgers.journal.count(head), "episodes": episodes.count()}


def _reusable(live: Stores, owner: str) -> Vectors:
    try:
        return live.episodes.vectors(owner) if live.embedding.dimensions else {}
    except StorageError:
        return {}  # damage is what a replay is for: they are embedded again


def _episode_differences(live: Stores, fresh: Stores, ledgers: Ledgers) -> list[str]:
    wrong: dict[str, list[str]] = {"lacks": [], "should not hold": [], "has a wrong vector for": []}
    owners = {
        o
        for s in (live, fresh)
        for o in s.episodes.rows(None, ["owner"])["owner"].unique().to_pylist()
    }
    for owner in sorted(owners):
        held, due = (
            Counter(
                (row["record"], repr(row))
                for row in stores.episodes.rows(owner, _COMPARED).to_pylist()
                if row["seq"] <= ledgers.head
            )
            for stores in (live, fresh)
        )
        wrong["lacks"] += [record for record, _ in due - held]
        wrong["should not hold"] += [record for record, _ in held - due]
        vectors = live.episodes.vectors(owner)
        for record, expected in fresh.episodes.vectors(owner).items():
            found = vectors.get(record, expected)
            if found.shape != expected.shape or not np.allclose(found, expected, atol=_TOLERANCE):
                wrong["has a wrong vector for"].append(record)
    return [
        f"table episodes {verb} {len(records)} row(s), record {', '.join(records[:5])}"
        for verb, records in wrong.items()
        if records
    ]
