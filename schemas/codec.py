"""Events to log records and back. Only this module knows the format's version."""

import hashlib
import os
from typing import NamedTuple

import msgspec

from turnlog.schemas.errors import StorageError
from turnlog.schemas.events import AnyEvent, Control

FORMAT = 1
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


class _Version(msgspec.Struct):
    v: int


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode


def random_id() -> str:
    return os.urandom(16).hex()


def encode(event: AnyEvent, tenant: str, owner: str, actor: str | None = None) -> Entry:
    """Give the event a fresh key, so that compaction removes only what a tombstone names."""
    random = os.urandom(32).hex()
    value = _encode(Envelope(FORMAT, random[32:], tenant, owner, event, actor))
    return Entry(random[:32], owner, isinstance(event, Control), value)


def decode(record: Record) -> Envelope:
    try:
        envelope = _decode(record.value)
        if envelope.v == FORMAT:
            return envelope
    except ValueError:
        envelope = None
    try:
        version = msgspec.json.decode(record.value, type=_Version).v
    except ValueError:
        version = FORMAT
    if version > FORMAT:
        raise StorageError(f"log record {record.position} is in format {version}: upgrade turnlog")
    raise StorageError(f"log record {record.position} is damaged: restore the log from a backup")


def entry_of(record: Record) -> Entry:
    """The entry that puts this record, with its time and position, into another log."""
    envelope = decode(record)
    control = isinstance(envelope.event, Control)
    return Entry(record.key, envelope.owner, control, record.value, record.time, record.position)
