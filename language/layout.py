"""Code and tables, and how to show part of one."""

import re
from bisect import bisect_left

from turnlog.schemas.reading import Stretch

_FENCED = r"^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t\r]*$|\Z)"
_TABLE = r"(?:^[ \t]*\|.*\n)+[ \t]*\|.*"
_BLOCK = re.compile(f"{_FENCED}|{_TABLE}", re.MULTILINE)
_HEAD = re.compile(
    r"[ \t]*(?:(?P<fence>`{3,}|~{3,}).{0,80}\n|\|.{0,400}\n[ \t]*\|[-:| \t\r]{1,400}\n)"
)


def blocks(text: str) -> list[Stretch]:
    """The fenced code and the tables."""
    marked = "\n" in text and ("```" in text or "~~~" in text or "|" in text)
    return [match.span() for match in _BLOCK.finditer(text)] if marked else []


def around(stretches: list[Stretch], place: int) -> Stretch | None:
    """The stretch that a cut at this place would break."""
    before = bisect_left(stretches, (place, 0)) - 1
    return stretches[before] if before >= 0 and place < stretches[before][1] else None


def excerpt(text: str, span: Stretch) -> str:
    """Part of a text. Code that it cuts is fenced again, and a table gets its header back."""
    head, tail = frame(text, span)
    return text[slice(*head or (0, 0))] + text[slice(*span)] + f"\n{tail}" * bool(tail)


def frame(text: str, span: Stretch) -> tuple[Stretch | None, str]:
    """Where the opening of the block that a stretch begins in lies, and the fence to close it."""
    start, end = span
    # Whether a cut falls in a block is settled by the end of the line after it.
    seen = text.find("\n", text.find("\n", end) + 1 or len(text))
    found = blocks(text if seen < 0 else text[: seen + 1]) if end - start < len(text) else []
    opened, closed = (
        _HEAD.match(text, block[0]) if (block := around(found, place)) else None for place in span
    )
    head = (opened.start(), min(opened.end(), start)) if opened else None
    return head, (closed and closed["fence"]) or ""
