"""Which rows hold which terms. In the lexicon of the text, each passage is a row."""

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TERM_BYTES = 180


class Postings(NamedTuple):
    """Parallel arrays, with an entry for each row that holds one of the terms asked for."""

    term: NDArray[np.intp]
    """The term's place among those asked for."""
    row: NDArray[np.intp]
    repeats: NDArray[np.intp]


class Lexicon:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # a row, its repeats, the next row...
        self._entries = 0

    def __len__(self) -> int:
        return len(self._postings)

    @property
    def nbytes(self) -> int:
        return _TERM_BYTES * len(self._postings) + 9 * self._entries

    def add(self, row: int, repeats: Mapping[str, int], since: int = 0) -> int:
        """Index a row's terms, and count those that no row from `since` on has held."""
        fresh = 0
        for term, count in repeats.items():
            postings = self._postings.get(term)
            if postings is None:
                self._postings[term] = array("i", (row, count))
                fresh += 1
            else:
                fresh += postings[-2] < since
                postings.append(row)
                postings.append(count)
        self._entries += len(repeats)
        return fresh

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ())) // 2

    def find(self, terms: Sequence[str]) -> Postings:
        found = [self._postings.get(term, b"") for term in terms]
        # The join copies: an array cannot grow while numpy holds a view of it.
        pairs = np.frombuffer(b"".join(found), np.intc).astype(np.intp)
        places = np.arange(len(terms)).repeat([len(one) // 2 for one in found])
        return Postings(places, pairs[::2], pairs[1::2])
