"""Seals: each record's key and digest, to keep elsewhere and to check the log against later.

A digest covers the record's nonce, which goes with the record, so it tells nothing of erased text.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from turnlog.log.contract import Log
from turnlog.log.jsonl import read_lines, write_lines
from turnlog.log.record_store import RecordStore
from turnlog.schemas.codec import SYSTEM, Record, decode
from turnlog.schemas.errors import StorageError, UpgradeRequiredError
from turnlog.schemas.events import ContextServed, Control, ErasureRequested, Event, ManifestWritten
from turnlog.schemas.results import Report

_SHOWN = 20


def write(log: Log, file: Path) -> int:
    return write_lines(file, "seal", ((r.key, r.digest, r.position) for r in log.scan()))


def verify(log: Log, file: Path) -> Report:
    """Every sealed record must be there, unchanged and in order, or in an erasure's manifest."""
    lines = read_lines(file, "seal", tuple[str, str, str])
    sealed = {key: (rank, digest, where) for rank, (key, digest, where) in enumerate(lines)}
    total, problems = len(sealed), []
    erasures, manifests = set[tuple[str, str]](), list[tuple[str, ManifestWritten]]()
    last_rank, newer = dict[str, int](), dict[str, str]()
    for record in log.scan():
        owner, event = _read(record)
        if isinstance(event, ErasureRequested):
            erasures.add((event.id, SYSTEM if event.scope == "tenant" else owner))
        elif isinstance(event, ManifestWritten):
            manifests.append((owner, event))
        if record.key not in sealed:
            newer.setdefault(owner, record.position)
            continue
        rank, digest, _ = sealed.pop(record.key)
        if digest != record.digest:
            problems.append(f"record {record.position} was changed")
        elif rank < last_rank.get(owner, 0):
            problems.append(f"record {record.position} was moved")
        elif owner in newer:
            problems.append(f"record {newer.pop(owner)} was inserted among sealed records")
        last_rank[owner] = rank
    erased = {
        listed
        for owner, manifest in manifests
        if {(manifest.erasure, owner), (manifest.erasure, SYSTEM)} & erasures
        for listed in manifest.records.items()
    }
    missing = [where for key, (_, digest, where) in sealed.items() if (key, digest) not in erased]
    problems += [f"record {where} was removed without an erasure" for where in missing]
    counts = {"sealed": total, "erased": len(sealed) - len(missing), "faults": len(problems)}
    return Report(counts, problems[:_SHOWN])


def mirror_problems(
    log: Log,
    store: RecordStore,
    partition: int,
    context_digest: Callable[[Record], str],
    only: Callable[[str], bool] = lambda owner: True,
) -> list[str]:
    """Folds read a record store through its index, so that must agree with the log too.

    Two records of a served context count as one if `context_digest` gives them the same value.
    """
    log.sync()
    early = store.head
    due, erased = defaultdict[str, set[str]](set), set[str]()
    controls, contexts = set(), set()
    for record in log.scan([partition]):
        owner, event = _read(record)
        if not only(owner):
            continue
        due[owner].add(record.digest)
        if isinstance(event, Control):
            controls.add(record.digest)
        elif isinstance(event, ContextServed):
            contexts.add(context_digest(record))
    log.sync()
    head, problems = store.head, []
    for _, record in store.controls(0, head):
        controls.discard(record.digest)
        if isinstance(event := _read(record)[1], ManifestWritten):
            erased.update(event.records.values())
    for owner in {*due, *store.owners(0, head)}:
        held, extra = set(), set()
        for seq, record in store.stream(owner, 0, head):
            held.add(digest := record.digest)
            copied = record.partition != partition  # a tenant's erasure, which every shard has
            if (
                seq <= early
                and not copied
                and digest not in due[owner]
                and context_digest(record) not in contexts
            ):
                extra.add(digest)
        problems += list((extra | (due[owner] - held)) - erased)
    count = len(problems) + len(controls)
    return [f"{count} record(s) in {store.path} differ from the log"] if count else []


def _read(record: Record) -> tuple[str, Event | None]:
    """A damaged record is a finding here, not a reason to stop. A newer one may be a manifest."""
    try:
        envelope = decode(record)
    except UpgradeRequiredError:
        raise
    except StorageError:
        return SYSTEM, None
    return envelope.owner, envelope.event
