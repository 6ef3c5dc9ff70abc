"""Tells when a passage says again what an earlier one said."""

from turnlog.language.excerpts import ALIKE, Excerpt
from turnlog.projections.search.indexes import Corpus
from turnlog.projections.user.items import Episode

_MOST_COMPARED = 100


class Duplicates:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._seen: dict[object, list[tuple[int, Excerpt]]] = {}

    def repeats(self, row: int, passage: Excerpt, *, outdated: bool) -> bool:
        item, index = self._corpus.items[row], self._corpus.index
        if not isinstance(item, Episode):
            return False
        number = index.outline.at(row, passage.span[0])
        # The sketches rule out most pairs, with no need to read either passage.
        sketch, most = index.sketches[number], index.outline.length.item(number) * (1 / ALIKE - 1)
        seen = self._seen.setdefault((item.turn.role, item.turn.name, outdated), [])
        near = [
            other for bits, other in seen[:_MOST_COMPARED] if (bits ^ sketch).bit_count() <= most
        ]
        if any(passage.repeats(other, reworded=item.turn.role == "assistant") for other in near):
            return True
        seen.append((sketch, passage))
        return False
