"""Events to log records and back. Only this module knows the log's format number."""

import hashlib
import os
from contextlib import suppress
from typing import NamedTuple, get_args

import msgspec

from turnlog.schemas.errors import StorageError, UpgradeRequiredError
from turnlog.schemas.events import AnyEvent, Control

LOG_FORMAT = 3
"""The one that this release writes, and the latest that it reads."""
SYSTEM = "0" * 32
"""The owner of events that belong to no user."""


class Envelope(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A record's value. The nonce keeps a digest from giving away erased text."""

    v: int
    nonce: str
    tenant: str
    owner: str
    """The keyed hash of the tenant and the user. It decides the partition."""
    event: AnyEvent
    actor: str | None = None
    """The id of the API key that caused the event."""
    revision: int = 0
    """How many of the owner's redactions the writer had read. A later one may erase the event."""


class Entry(NamedTuple):
    """A record to append. Only a restored one brings its own `time` and `origin`."""

    key: str
    owner: str
    control: bool
    value: bytes
    time: int | None = None
    origin: str | None = None


class Record(NamedTuple):
    """A record in the log."""

    partition: int
    offset: int
    key: str
    time: int
    """Microseconds since the epoch at which it was first appended, to any log."""
    value: bytes
    origin: str | None = None
    """A restored record's first position, as `partition:offset`."""

    @property
    def position(self) -> str:
        return self.origin or f"{self.partition}:{self.offset}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.key}:{self.time}:".encode() + self.value).hexdigest()[:32]


class _Tag(msgspec.Struct):
    type: str


class _Head(msgspec.Struct):
    """What a record of any format has."""

    v: int
    event: msgspec.Raw = msgspec.Raw()


_TYPES = frozenset(event.__struct_config__.tag for event in get_args(AnyEvent))
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode


def offset_of(position: str) -> int:
    return int(position.rpartition(":")[2])


def random_id() -> str:
    return os.urandom(16).hex()


def encode(
    event: AnyEvent, tenant: str, owner: str, actor: str | None = None, revision: int = 0
) -> Entry:
    """Give the event a fresh key, so that compaction removes only what a tombstone names."""
    random = os.urandom(32).hex()
    value = _encode(Envelope(LOG_FORMAT, random[32:], tenant, owner, event, actor, revision))
    return Entry(random[:32], owner, isinstance(event, Control), value)


def decode(record: Record) -> Envelope:
    with suppress(ValueError):
        envelope = _decode(record.value)
        if 1 <= envelope.v <= LOG_FORMAT:
            return envelope
    if novelty := _novelty(record.value):
        raise UpgradeRequiredError(f"log record {record.position} {novelty}: upgrade turnlog")
    raise StorageError(f"log record {record.position} is damaged: restore the log from a backup")


def _novelty(value: bytes) -> str | None:
    """What shows that an unreadable record comes from a later release."""
    with suppress(ValueError, RecursionError):
        head = msgspec.json.decode(value, type=_Head)
        if head.v > LOG_FORMAT:
            return f"is in format {head.v}"
        if msgspec.json.decode(head.event, type=_Tag).type not in _TYPES:
            return "has an event type that this release does not know"
    return None


def entry_of(record: Record) -> Entry:
    """The entry that puts this record, with its time and position, into another log."""
    envelope = decode(record)
    control = isinstance(envelope.event, Control)
    return Entry(record.key, envelope.owner, control, record.value, record.time, record.position)
