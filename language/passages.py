"""A text as passages: stretches of a few sentences, cut where a reader would pause.

Stored vectors follow these cuts, so a change here needs a new version of that projection.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

from turnlog.language.layout import around, blocks
from turnlog.schemas.reading import Stretch

_SHORTEST, _LONGEST, _LONGEST_BLOCK = 180, 560, 1200
_MOST_EMBEDDED = 48

_PAUSE = re.compile(
    r"\n(?:[ \t\r]*\n)*"
    r"|(?<=[.!?…؟।۔])(?<!\b[A-Z0-9]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:e\.g|i\.e|Mrs)\.) +"
    r"|(?<=[。！？])"
)
_HEADING = re.compile(r"#{1,6} ")
_LEAD_IN = re.compile(r"#{1,6} .*|.*[:：]\**|(?:\d+\. |- )?\*\*[^*]+\*\*")
_GAPS = (re.compile(r"(?s).*(?:[,;،] |[，、；])"), re.compile(r"(?s).*\s"))


def passages(text: str) -> list[Stretch]:
    """At least one. Together they hold all of the text but the blank space between them."""
    # Outside ASCII a character is about a token, so sizes are in UTF-8 bytes.
    width = 1 if text.isascii() else len(text.encode(errors="replace")) / len(text)
    shortest, longest = int(_SHORTEST / width), int(_LONGEST / width)
    if len(text) <= longest:
        return [(0, len(text))]
    found = blocks(text)
    whole = [(start, end) for start, end in found if end - start <= _LONGEST_BLOCK / width]
    pauses = dict(_pauses(text, found))
    places, start, cuts = list(pauses), 0, [0]
    while len(text) - start > longest:
        low, high = start + shortest, min(start + longest, len(text) - shortest // 2)
        near = places[bisect_left(places, low) : bisect_right(places, high)]
        cut = max(near, key=lambda place: (pauses[place], place), default=None)
        cut = cut or _gap(text, low, high)
        cuts.append(start := block[1] if (block := around(whole, cut)) else cut)
    return _between(text, [*cuts, len(text)]) or [(0, 0)]


def sentences(text: str, start: int, end: int) -> list[Stretch]:
    cuts = [start, *(match.end() for match in _PAUSE.finditer(text, start, end)), end]
    return _between(text, cuts)


def embedded(count: int) -> list[int]:
    """Which of a text's passages get a vector: of very many, some spread evenly over it."""
    if count <= _MOST_EMBEDDED:
        return list(range(count))
    return [(count - 1) * place // (_MOST_EMBEDDED - 1) for place in range(_MOST_EMBEDDED)]


def _pauses(text: str, found: list[Stretch]) -> Iterator[tuple[int, int]]:
    """Each place where a line or a sentence begins, and how good a cut it makes."""
    line_start = 0
    for match in _PAUSE.finditer(text):
        place, inside = match.end(), around(found, match.end())
        if not match[0].startswith("\n"):
            if not inside:
                yield place, 2
            continue
        line, line_start = text[line_start : match.start()].strip(), place
        blank, indented = len(match[0]) > 1, text.startswith((" ", "\t"), place)
        if inside:
            yield place, blank + (blank and not indented)
        elif _LEAD_IN.fullmatch(line):  # it belongs with what follows
            yield place, 1
        elif _HEADING.match(text, place):
            yield place, 6
        else:
            yield place, 3 if indented else 4 + blank


def _gap(text: str, low: int, high: int) -> int:
    """Within one long sentence: after a clause, or else between words."""
    gaps = (pattern.match(text, low, high) for pattern in _GAPS)
    return next((gap.end() for gap in gaps if gap), high)


def _between(text: str, cuts: list[int]) -> list[Stretch]:
    stretches = (_trimmed(text, *pair) for pair in pairwise(cuts))
    return [(start, end) for start, end in stretches if start < end]


def _trimmed(text: str, start: int, end: int) -> Stretch:
    """Without blank space at either end, but for the first line's indentation."""
    piece = text[start:end].rstrip()
    blank = len(piece) - len(piece.lstrip())
    return start + piece.rfind("\n", 0, blank) + 1, start + len(piece)
