"""One user's documents, ranked for a query."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from turnlog.projections.ranking.document import Document
from turnlog.projections.ranking.words import EXACT, terms


@dataclass(frozen=True)
class Weights:
    words: float = 1.0
    meaning: float = 1.0


@dataclass(frozen=True)
class Query:
    passage: str
    terms: list[str]


@dataclass(frozen=True)
class Scores:
    total: NDArray[np.float32]
    matched: NDArray[np.bool_]
    parts: dict[str, NDArray[np.float32]]

    def relevant(self, row: int) -> bool:
        return bool(self.parts["words"][row] > 0 or self.parts["meaning"][row] > 3)

    def explain(self, row: int) -> dict[str, float]:
        return {name: float(part[row]) for name, part in self.parts.items()}


class Index:
    def __init__(self, weights: Weights = Weights()) -> None:
        self._weights = weights
        self._rows = 0
        self._postings: dict[str, list[int]] = {}
        self._vectors: dict[int, NDArray[np.float32]] = {}

    def __len__(self) -> int:
        return self._rows

    @property
    def nbytes(self) -> int:
        return 2000 * self._rows

    def add(self, document: Document) -> int:
        self.add_keys(self._rows, document.text)
        self._rows += 1
        return self._rows - 1

    def add_keys(self, row: int, text: str) -> None:
        for term in Counter(terms(text)):
            self._postings.setdefault(term, []).append(row)

    def set_vectors(self, row: int, vectors: NDArray[np.float32]) -> None:
        self._vectors[row] = vectors

    def parse(self, query: str, now: datetime) -> Query:
        return Query(query, terms(query))

    def score(self, query: Query, vector: NDArray[np.float32] | None) -> Scores:
        words, meaning = np.zeros((2, self._rows), np.float32)
        for term in query.terms:
            if rows := self._postings.get(term):
                boost = 5 if term.startswith(EXACT) else 1
                words[rows] += boost * math.log(1 + self._rows / len(rows))
        if vector is not None:
            for row, vectors in self._vectors.items():
                meaning[row] = 10 * (vectors @ vector).max()
        parts = {"words": words * self._weights.words, "meaning": meaning * self._weights.meaning}
        return Scores(parts["words"] + parts["meaning"], (words > 0) | (meaning > 0), parts)
