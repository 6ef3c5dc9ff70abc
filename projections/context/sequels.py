"""Finds the later statement that may have overtaken an earlier one. It is only ever added."""

import numpy as np
from numpy.typing import NDArray

from turnlog.language.excerpts import Excerpt
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode
from turnlog.projections.user.statements import statements_in

_RARE, _RARE_SHARE = 8, 0.03
_RECENT, _EXAMINED = 300, 4
_FEW_TERMS = 6
# A word of change, or another number, makes up for some distance in meaning.
_NEAR_CHANGE, _NEAR = 0.38, 0.55

Later = tuple[Episode, Excerpt]


class Sequels:
    def __init__(self, recall: Recall) -> None:
        self._recall, self._corpus = recall, recall.indexes.episodes
        self._index, self._fleeting = self._corpus.index, recall.indexes.fleeting

    def of(self, source: Episode, said: Excerpt, value: frozenset[str]) -> Later | None:
        """The latest. `value` has the terms of the fact that `said` stated, if it did."""
        key = source, said.span, value, self._recall.known_at
        found: list[Later] = self._fleeting.get_or_make(key, self._find, source, said, value)
        return next((later for later in found if self._recall.eligible(later[0])), None)

    def _find(self, source: Episode, said: Excerpt, value: frozenset[str]) -> list[Later]:
        index, row = self._index, self._recall.indexes.rows[source.record][1]
        most = max(_RARE, _RARE_SHARE * len(index))
        subject = (term for term in value or said.substance if not term.isdigit())
        rare = frozenset(t for t in subject if index.text.frequency(t) <= most or t in said.names)
        sharing = index.outline.row.take(index.text.find(sorted(rare)).row)
        near = self._near(index.outline.at(row, said.span[0]))
        following = index.next_by_user(row)
        rows = {*sharing[index.trait("told").take(sharing) > 0].tolist(), *near, following}
        turns = (self._corpus.items[other] for other in rows)
        later = [
            turn
            for turn in turns
            if isinstance(turn, Episode)
            and turn.turn.name == source.turn.name
            and (turn.timestamp, turn.seq) > (source.timestamp, source.seq)
        ]
        found: list[Later] = []
        for turn in sorted(later, key=lambda turn: (turn.timestamp, turn.seq))[-_EXAMINED:]:
            other = self._recall.indexes.rows[turn.record][1]
            cosine = near.get(other, 0.0)
            for words in self._statements(turn):
                alters = words.changes or bool(said.figures and words.figures - said.figures)
                named = bool(value) and value <= words.terms and not rare.isdisjoint(value)
                short = len(words.terms) <= _FEW_TERMS
                shared = len(rare & words.terms) >= 2 - short
                points = other == following and short and words.changes and words.points_back
                if (
                    (alters and (shared or cosine))
                    or named
                    or points
                    or (value and cosine >= _NEAR)
                ):
                    found.append((turn, words))
        return found[::-1]

    def _statements(self, turn: Episode) -> list[Excerpt]:
        text, known_at = self._recall.text(turn), self._recall.known_at
        return self._recall.indexes.lasting.get_or_make(
            (turn, text),
            lambda: [Excerpt(text, told.span) for told in statements_in(turn, known_at)],
        )

    def _near(self, passage: int) -> dict[int, float]:
        """The rows of the user's recent statements that are near in meaning, with their cosines."""
        if not self._index.vectors.has(passage):
            return {}
        rows, vectors = self._fleeting.get_or_make(Sequels, self._recent)
        cosines = np.einsum("ij,j->i", vectors, self._index.vectors.of(np.array([passage]))[0])
        near = np.flatnonzero(cosines >= _NEAR_CHANGE)
        return dict(zip(rows[near].tolist(), cosines[near].tolist(), strict=True))

    def _recent(self) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        owners = self._index.outline.row
        passages = np.flatnonzero(self._index.trait("told").take(owners))[-_RECENT:]
        return owners[passages], self._index.vectors.of(passages)
