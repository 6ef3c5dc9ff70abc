"""Cutting a text down to the part that a query is about."""

import re
from collections.abc import Mapping

from turnlog.language.passages import sentences
from turnlog.language.words import terms
from turnlog.schemas.reading import Stretch

_WORD = re.compile(r"[!-~\xa1-\u07ff]{1,40}|\S{1,2}")


def window(
    text: str, bounds: Stretch, focus: Stretch, length: int, worth: Mapping[str, float]
) -> Stretch:
    """About `length` characters within the bounds, in whole sentences or else in whole words.

    They lie around the part of the focus whose terms have most `worth`.
    """
    focus = (max(focus[0], bounds[0]), min(focus[1], bounds[1]))
    heart = _heart(text, focus if focus[0] < focus[1] else bounds, length, worth)
    slack = length - (heart[1] - heart[0])
    start = max(bounds[0], min(heart[0] - slack // 3, bounds[1] - length))
    end = min(bounds[1], start + length)
    # One character more on each side shows whether the piece there is whole.
    seen = max(start - 1, bounds[0]), min(end + 1, bounds[1])
    for pieces in (sentences(text, *seen), [word.span() for word in _WORD.finditer(text, *seen)]):
        whole = [piece for piece in pieces if start <= piece[0] and piece[1] <= end]
        if whole and whole[0][0] <= heart[0] and heart[1] <= whole[-1][1]:
            return whole[0][0], whole[-1][1]
    return start, end


def _heart(text: str, heart: Stretch, length: int, worth: Mapping[str, float]) -> Stretch:
    """The stretch, or else its sentence or its word that holds most of the query."""

    def held(span: Stretch) -> float:
        return sum(worth.get(term, 0) for term in set(terms(text[slice(*span)])))

    if heart[1] - heart[0] > length:
        heart = max(sentences(text, *heart), key=held, default=heart)
    if heart[1] - heart[0] > length:
        words = (word.span() for word in _WORD.finditer(text, *heart))
        heart = max(words, key=held, default=(heart[0], heart[0]))
    return heart
