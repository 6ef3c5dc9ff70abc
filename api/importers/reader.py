"""Reading one file: tell its format, find its records and make them turns."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from turnlog.importers.conversations import Conversations
from turnlog.importers.dates import settle_order
from turnlog.importers.fields import FIELDS
from turnlog.importers.json_files import document_records, line_records
from turnlog.importers.records import DateOrder, FileError, Options, Problem, Record, Row
from turnlog.importers.source import Source, sources
from turnlog.importers.tables import table_records
from turnlog.importers.turns import NoUserError, TurnMaker
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import decode_json, parse_id

_FORMATS = ("jsonl", "json", "csv", "tsv")
_SHORT_FIELDS = {"user": "user_id", "session": "session_id", "agent": "agent_id"}
_JSON_START = re.compile(r'\{\s*"|\[\s*[{\[]')


def read_turns(
    path: Path, options: Options, progress: Callable[[int], None] = lambda read: None
) -> Iterator[Row | Problem]:
    """Stream a file's turns, with a `Problem` in the place of each bad record.

    A fault of the whole file raises `InvalidInputError`. `progress` gets the bytes read so far.
    """
    options = _checked(options)
    read = size = 0

    def count(more: int) -> None:
        nonlocal read
        read += more
        progress(min(read, size))

    try:
        parts = sources(path, options.encoding or "UTF-8")
        size = path.stat().st_size
        for source in parts:
            for one in _read(source, options, count):
                yield (
                    replace(one, position=f"{source.member}, {one.position}") if parts[1:] else one
                )
    except FileError as error:
        raise InvalidInputError(str(error)) from None
    except UnicodeError:
        raise InvalidInputError(parts[0].wrong_encoding) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InvalidInputError(
            "the file is damaged, or packed in a way that is not read"
        ) from None
    except OSError as error:
        raise InvalidInputError(f"cannot read the file: {error.strerror}") from None
    progress(size)


def _checked(options: Options) -> Options:
    columns = {_SHORT_FIELDS.get(field, field): name for field, name in options.columns.items()}
    if not set(columns) <= set(FIELDS):
        raise InvalidInputError(f"--map takes FIELD=COLUMN, for the fields {', '.join(FIELDS)}")
    if options.format not in (None, *_FORMATS):
        raise InvalidInputError(f"--format must be one of {', '.join(_FORMATS)}")
    if options.date_order not in (None, "dmy", "mdy"):
        raise InvalidInputError("--date-order must be dmy or mdy")
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding or "utf-8")
    except (LookupError, ValueError):
        raise InvalidInputError("--encoding must name an encoding, such as cp1252") from None
    parse_id(options.user, "--user")
    parse_id(options.session, "--session")
    return replace(options, columns=columns)


def _read(
    source: Source, options: Options, count: Callable[[int], None]
) -> Iterator[Row | Problem]:
    head = source.head()
    start = head[:200]
    if start.count("\0") * 4 > len(start) or start.startswith(("\udcff\udcfe\0", "\udcfe\udcff\0")):
        raise FileError(source.wrong_encoding)
    if not head.strip():
        return
    format = options.format or _format(Path(source.member or source.path).suffix.lower(), head)
    if format != "jsonl":
        source.check_encoding()

    def look_ahead(field: str) -> Iterator[tuple[str, object]]:
        for one in _records(source, format, head, options):
            if isinstance(one, Record):
                yield one.position, maker.field(one, field)

    @cache
    def date_order() -> DateOrder | None:
        return options.date_order or settle_order(look_ahead("timestamp"))

    @cache
    def names_users() -> bool:
        return any(user is not None for _, user in look_ahead("user_id"))

    maker = TurnMaker(options, date_order)
    if format in ("csv", "tsv"):
        date_order()
    for one in _records(replace(source, count=count), format, head, options):
        try:
            yield one if isinstance(one, Problem) else Row(one.position, maker.turn(one))
        except InvalidInputError as error:
            if isinstance(error, NoUserError) and not names_users():
                raise FileError(
                    "the file names no user: give --user, or --map user_id=COLUMN"
                ) from None
            yield Problem(one.position, str(error))


def _records(
    source: Source, format: str, head: str, options: Options
) -> Iterator[Record | Problem]:
    if format == "jsonl":
        return line_records(source, Conversations(options))
    if format == "json":
        return document_records(source, Conversations(options))
    return table_records(source, head, options.columns, "\t" if format == "tsv" else ",;\t|")


def _format(suffix: str, head: str) -> str:
    """By the text first, since JSON Lines is often saved as .json, and an array as .jsonl."""
    first, *rest = [line for line in head.lstrip().split("\n", 50)[:50] if line.strip()]
    first = first.strip()
    lines_named = suffix in (".jsonl", ".ndjson")
    if suffix in (".csv", ".tsv") and not _JSON_START.match(head.lstrip()):
        return "csv"
    if _is_json(first.removesuffix(",")):
        return "jsonl" if rest or (lines_named and first[0] == "{") else "json"
    if re.search(r"(^|:)\s*\[$", first) or (first[0] == "[" and first.endswith((",", "{"))):
        return "json"
    if any(map(_is_json, rest)) and not first.endswith(":"):
        return "jsonl"
    if lines_named and first != "{":
        return "json" if first[0] == "[" and not rest else "jsonl"
    return "json" if first[0] in "[{" or suffix == ".json" else "csv"


def _is_json(line: str) -> bool:
    try:
        return bool(_JSON_START.match(line) and decode_json(line))
    except InvalidInputError:
        return False
