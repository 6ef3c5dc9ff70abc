"""The signals that compare a query's words and date with every row."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnlog.language.dates import YEAR_DAYS, Span
from turnlog.language.words import is_identifier
from turnlog.projections.search.ranking.conversation import Conversation
from turnlog.projections.search.ranking.lexicon import Lexicon, Postings
from turnlog.projections.search.ranking.outline import Outline

Signals = dict[str, NDArray[np.number] | NDArray[np.bool_]]

_MAX_TERMS = 48
# The rarest terms get a bit each. The terms of a window are then an OR, and their worth a look-up.
_MASK_BITS = 12
_BITS = np.array([1 << bit if bit < _MASK_BITS else 0 for bit in range(_MAX_TERMS)], np.uint16)
_SUBSETS = ((np.arange(1 << _MASK_BITS)[:, None] & _BITS[:_MASK_BITS]) > 0).astype(np.float32)
_TELLING_TERMS = 4
_LENGTH_EFFECT = 0.3
_IDENTIFIER_WORDS = 10
_DAYS_BEFORE, _DAYS_AFTER = 2.0, 6.0


class Sizes(NamedTuple):
    """What BM25 needs of the passages and sessions, whatever the query."""

    damping: NDArray[np.floating]
    session: NDArray[np.intp]
    session_damping: NDArray[np.floating]

    @classmethod
    def of(cls, outline: Outline, conversation: Conversation) -> "Sizes":
        lengths = outline.length * (outline.count / (outline.total_length or 1))
        sessions, session = conversation.sessions, conversation.session.take(outline.row)
        by_session = sessions / (outline.count or 1) * np.bincount(session, lengths, sessions)
        return cls(1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths, session, 0.3 + 0.9 * by_session)


class Overlap(NamedTuple):
    signals: Signals
    share: NDArray[np.float32]
    """How much of the query each row holds, where 1 is as much as its four rarest words."""
    words: NDArray[np.float32]
    """Each passage's BM25, where an identifier counts for much more."""
    worth: dict[str, float]
    held: NDArray[np.uint16]
    """For each row, a bit for each of the query's terms."""
    subset_worth: NDArray[np.float32]

    def share_said(self, rows: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Of the query's words in each row, the share that is also in one of these rows."""
        said = self.held & np.bitwise_or.reduce(self.held[rows])
        worth = self.subset_worth
        share: NDArray[np.float32] = worth.take(said) / (worth.take(self.held) + 1e-6)
        return share


def overlap(
    terms: tuple[str, ...],
    text: Lexicon,
    keys: Lexicon,
    conversation: Conversation,
    outline: Outline,
    sizes: Sizes,
) -> Overlap | None:
    """None if no row holds any of the terms."""
    rows, count = conversation.rows, outline.count
    counts = {term: text.frequency(term) or min(keys.frequency(term), rows) for term in terms}
    rarity = {term: _idf(max(holding, 1), count) for term, holding in counts.items()}
    known = [term for term in terms if counts[term]]
    known = sorted(known, key=lambda term: (not is_identifier(term), counts[term]))[:_MAX_TERMS]
    if not known:
        return None
    # Dividing by the norm keeps scores on one scale, whatever the query's and the memory's size.
    norm = math.hypot(*(rarity[term] for term in known))
    worth = np.array([rarity[term] / norm for term in known], np.float32)
    bits = min(len(known), _MASK_BITS)
    subset_worth = _SUBSETS[: 1 << bits, :bits] @ worth[:bits]

    found, keyed = text.find(known), _masks(keys.find(known), rows)
    # A passage holds each term once, so its bits can be summed.
    masks = np.bincount(found.row, _BITS.take(found.term), count).astype(np.uint16)
    held = outline.union(masks) | keyed
    around = held.take(conversation.window(2, 2))
    strength = found.repeats / (found.repeats + sizes.damping.take(found.row))
    bm25 = (2 * worth).take(found.term) * strength
    words = np.bincount(found.row, bm25, count).astype(np.float32)
    signals: Signals = {
        "words": outline.best(words),
        "all_words": (held == (1 << bits) - 1) & (len(terms) == bits),
        "keys": subset_worth.take(keyed),
        "nearby_words": subset_worth.take(np.bitwise_or.reduce(around)),
        "session": _session_bm25(found, len(known), conversation, sizes) / norm,
    }
    if is_identifier(known[0]):
        exact = np.array([is_identifier(term) for term in known])[found.term]
        codes = np.bincount(found.row, exact, count).astype(np.float32)
        signals["identifier"], words = outline.best(codes), words + _IDENTIFIER_WORDS * codes
    rarest = sum(sorted(rarity.values())[-_TELLING_TERMS:])
    share = (subset_worth * np.float32(norm / rarest)).take(held)
    by_term = dict(zip(known, worth.tolist(), strict=True))
    return Overlap(signals, share, words, by_term, held, subset_worth)


def _idf(count: int, rows: int) -> float:
    return math.log(1 + (rows - count + 0.5) / (count + 0.5))


def _masks(found: Postings, rows: int) -> NDArray[np.uint16]:
    masks = np.zeros(rows, np.uint16)
    np.bitwise_or.at(masks, found.row, _BITS.take(found.term))
    return masks


def _session_bm25(
    found: Postings, terms: int, conversation: Conversation, sizes: Sizes
) -> NDArray[np.float32]:
    sessions = conversation.sessions
    cells = found.term * sessions + sizes.session.take(found.row)
    repeats = np.bincount(cells, found.repeats, terms * sessions).reshape(terms, sessions)
    rarity = np.log((sessions + 1) / (np.add.reduce(np.sign(repeats), 1) + 0.5))
    strength = repeats / (repeats + sizes.session_damping)
    scores: NDArray[np.float64] = np.einsum("i,ij", 2.2 * rarity, strength)
    return scores.astype(np.float32).take(conversation.session)


def date_signals(span: Span, looks_back: bool, days: NDArray[np.intp]) -> Signals:
    said, first, last = offsets = (days - span.first).astype(np.float32)
    length = span.last - span.first
    if span.yearly:
        offsets -= np.rint(np.rint((offsets[[0, 1, 1]] - length / 2) / YEAR_DAYS) * YEAR_DAYS)
    overlaps = (first <= length) & (last >= 0) & (days[1] > 0)
    # "Last year" says little about one day of it.
    signals: Signals = {
        "speaks_of_then": overlaps * np.sqrt(np.minimum((length + 1) / (last - first + 1), 1))
    }
    if looks_back:
        # People tell of things afterwards more than beforehand.
        distance = np.maximum(-said / _DAYS_BEFORE, (said - length) / _DAYS_AFTER)
        signals["said_then"] = np.exp(-distance.clip(0, 20))
    return signals
