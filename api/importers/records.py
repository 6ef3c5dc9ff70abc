"""What goes into an import, what passes between its stages, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from turnlog.schemas.turn import Turn

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True, slots=True)
class Options:
    user: str | None = None
    """Fills turns that name no user."""
    session: str | None = None
    """Fills turns that name no session."""
    format: str | None = None
    """`jsonl`, `json`, `csv` or `tsv`. None tells it from the file."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column or JSON key of each field. An empty name says that there is none."""
    date_order: DateOrder | None = None
    encoding: str | None = None
    """None is UTF-8, with or without a byte-order mark."""
    timezone: str | None = None
    """The zone of times that give none. None is UTC."""


@dataclass(frozen=True, slots=True)
class Row:
    position: str
    turn: Turn
    """Its id is always set."""


@dataclass(frozen=True, slots=True)
class Problem:
    position: str
    cause: str
    """Holds no conversation text."""


class Record(NamedTuple):
    """One message, in the file's own words."""

    position: str
    raw: dict[str, Any]
    inherited: Mapping[str, Any] = MappingProxyType({})
    """Fields of a turn that the conversation around the message gives."""


class FileError(Exception):
    """A fault of the whole file. Unlike a record's fault, it ends the import."""
