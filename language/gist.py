"""The few words of a long answer that say what it proposed."""

import re
from collections import Counter

from turnlog.language.layout import around, blocks
from turnlog.language.passages import sentences
from turnlog.language.statements import is_small_talk
from turnlog.schemas.reading import Stretch

_TITLE = re.compile(r"(?m)^(?:#{1,4} +(?:\d+\. )?\**|(?:\d+\.|[-*]) +\*\*)([^\n*:]{3,80})")
_PREAMBLE = re.compile(r"(?i)(?:here(?:'s| is| are)|let'?s|below|i(?:'d| would) be)\b|.*:$")
_FEWEST_TITLES = 3


def gist(text: str, most: int) -> list[Stretch]:
    """About `most` characters: the titles of its points, or else its first telling sentences."""
    if len(text) <= most:
        return [(0, len(text))] * bool(text.strip())
    code = blocks(text)
    titles = [title for title in _TITLE.finditer(text) if not around(code, title.end(1))]
    # One that recurs, as "Objective" does under each phase, is only a label.
    counts = Counter(title[1] for title in titles)
    found = [title.span(1) for title in titles if counts[title[1]] == 1]
    if len(found) < _FEWEST_TITLES:
        prose = (span for span in sentences(text, 0, len(text)) if not around(code, span[0] + 1))
        found = [span for span in prose if _tells(text[slice(*span)])]
    kept: list[Stretch] = []
    for start, end in found:
        if kept and end - start > most:
            break
        kept.append((start, end))
        most -= end - start
    return kept


def _tells(sentence: str) -> bool:
    return not (_PREAMBLE.match(sentence) or is_small_talk(sentence))
