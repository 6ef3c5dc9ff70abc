"""JSON read one value at a time, so that a bad element does not cost the rest of an array."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from turnlog.importers.records import FileError
from turnlog.importers.source import CHUNK
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import decode_json

_MAX_VALUE = 256 * CHUNK
_DECODER = json.JSONDecoder()
_VISIBLE = re.compile(r"[^\s\ufeff]")
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.?)*+"?|[\[\]{},]')


@dataclass(frozen=True, slots=True)
class Unreadable:
    cause: str


class JsonStream:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._lines = 1

    def peek(self) -> str:
        """The next character that is not white space. Empty at the end."""
        while not (found := _VISIBLE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        """The next value. A malformed one is passed over, and comes as `Unreadable`."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError):
                if (stop := self._extent()) is not None:
                    return self._pass_over(stop)
                if not self._fill():
                    raise self.broken("the file ends in the middle of a value") from None
                continue
            # A number near the end of the buffer may go on in the next chunk.
            if end + 2 < len(self._buffer) or not self._fill():
                self._at = end
                return value

    def elements(self) -> Iterator[Any]:
        for _ in self._items("]"):
            yield self.value()

    def members(self) -> Iterator[str]:
        """An object's keys. The caller reads each one's value before it asks for the next."""
        for _ in self._items("}"):
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self.broken("expected a key in double quotes, and a colon")
            self._at += 1
            yield key

    def broken(self, cause: str) -> FileError:
        line = self._lines + self._buffer.count("\n", 0, self._at)
        return FileError(f"line {line}: not valid JSON: {cause}")

    def _items(self, closer: str) -> Iterator[None]:
        self._at += 1
        while (char := self.peek()) != closer:
            if char in ("", "]", "}"):
                raise self.broken(f"expected {closer}")
            if char == ",":
                self._at += 1
            else:
                yield
        self._at += 1

    def _extent(self) -> int | None:
        """Where the value ends, going by its brackets alone."""
        depth = 0
        for token in _TOKEN.finditer(self._buffer, self._at):
            if token[0] in ("[", "{"):
                depth += 1
            elif token[0] in ("]", "}", ",") and depth == 0:
                return token.start()
            elif token[0] in ("]", "}") and (depth := depth - 1) == 0:
                return token.end()
        return None

    def _pass_over(self, end: int) -> Any:
        text, self._at = self._buffer[self._at : end], end
        try:
            return decode_json(text)
        except InvalidInputError as error:
            return Unreadable(str(error))

    def _fill(self) -> bool:
        held = len(self._buffer) - self._at
        if held >= _MAX_VALUE:
            raise self.broken("one value is longer than the limit of 256 MiB")
        if chunk := self._text.read(max(CHUNK, held)):
            self._lines += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return bool(chunk)
