"""JSON Lines and JSON files."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import msgspec

from turnlog.importers.conversations import Conversations, is_list_key, is_message
from turnlog.importers.json_stream import JsonStream, Unreadable
from turnlog.importers.records import Problem, Record
from turnlog.importers.source import LONG_LINE, UNDECODED, Source
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import decode_json

_decode = msgspec.json.Decoder().decode


def line_records(source: Source, conversations: Conversations) -> Iterator[Record | Problem]:
    for number, line in source.lines():
        if line is None:
            yield Problem(f"line {number}", LONG_LINE)
            continue
        try:
            value = _decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            if not line.strip().strip("\ufeff"):
                continue
            value = _untidy_line(line, source)
        if type(value) is dict and "role" in value and value.get("content") is not None:
            yield Record(f"line {number}", value)
        else:
            yield from conversations.records(value, f"line {number}", {})


def _untidy_line(line: str, source: Source) -> Any:
    """The standard decoder also takes lone surrogates and NaN, and says what is wrong."""
    if UNDECODED.search(line):
        return Unreadable(source.wrong_encoding)
    try:
        return decode_json(line.lstrip("\ufeff").rstrip().removesuffix(","))
    except InvalidInputError as error:
        return Unreadable(str(error))


def document_records(source: Source, conversations: Conversations) -> Iterator[Record | Problem]:
    """An object's list is streamed too: a scout runs ahead for the keys that follow the list."""
    with source.open() as text, replace(source, count=lambda size: None).open() as ahead:
        stream, scout = JsonStream(text), JsonStream(ahead)
        opener = stream.peek()
        numbers = count(1)
        while char := stream.peek():
            if char != opener or char not in "[{":
                raise stream.broken("expected only an array or an object, with no text around it")
            if char == "[":
                yield from conversations.each(stream.elements(), numbers, {})
                continue
            envelope, list_key = _envelope(scout)
            if list_key is None or is_message(envelope):
                yield from conversations.each([stream.value()], numbers, {})
                continue
            for key in stream.members():
                if key == list_key and stream.peek() == "[":
                    yield from conversations.within(envelope, stream.elements(), numbers)
                else:
                    stream.value()


def _envelope(scout: JsonStream) -> tuple[dict[str, Any], str | None]:
    envelope: dict[str, Any] = {}
    list_key = None
    scout.peek()
    for key in scout.members():
        if list_key is None and is_list_key(key) and scout.peek() == "[":
            list_key = key
            sum(1 for _ in scout.elements())
        elif isinstance(value := scout.value(), Unreadable):
            raise scout.broken(value.cause.removeprefix("not valid JSON: "))
        else:
            envelope[key] = value
    return envelope, list_key
