"""One user's documents, ranked for a query."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from turnlog.language.passages import embedded
from turnlog.language.words import sketch, terms
from turnlog.projections.search.ranking.columns import with_room
from turnlog.projections.search.ranking.conversation import REACH, Conversation
from turnlog.projections.search.ranking.document import Document
from turnlog.projections.search.ranking.lexicon import Lexicon
from turnlog.projections.search.ranking.outline import Outline
from turnlog.projections.search.ranking.query import Query, parse
from turnlog.projections.search.ranking.scores import Scores
from turnlog.projections.search.ranking.signals import (
    Overlap,
    Signals,
    Sizes,
    date_signals,
    overlap,
)
from turnlog.projections.search.ranking.speakers import Speakers
from turnlog.projections.search.ranking.traits import TRAITS, Reading, read
from turnlog.projections.search.ranking.vectors import NO_VECTOR, Cosines, Vectors
from turnlog.projections.search.ranking.weights import Weights
from turnlog.schemas.claim import Claim

MOST_MENTIONS = 30
_DEFAULT_WEIGHTS = Weights()
_STORED = (*TRAITS, "news")
_BY_USER, _BY_OTHER, _WISH = range(len(_STORED), len(_STORED) + 3)
_HINTS = frozenset([*_STORED, "answer", "session", "earlier_words", "wish"])
_HALF_TRUST_ROWS = 30
# A short turn is understood from its surroundings, and a long one from itself. As the mean number
# of terms in a turn goes from the first figure to the second, weights are scaled up to these.
_SHORT_TURNS, _LONG_TURNS = 30, 90
_IN_LONG_TURNS = {
    "words": 2.5,
    "meaning": 2.0,
    "all_words": 0.5,
    "said_then": 0.5,
    "keys": 0.5,
} | dict.fromkeys(
    (*_STORED, "answer", "session", "earlier_words", "nearby_words", "nearby_meaning"), 0.2
)
_RARE_WISHES = 20
_NEWS_ROWS = 50
_MEANING_PER_WORDS = 3.0
_NEAR_DATE = 0.5
_VECTORS_AT_ONCE = 512


class Index:
    """It only grows. A row is a document, and scores as its best passages do."""

    def __init__(self, weights: Weights = _DEFAULT_WEIGHTS) -> None:
        self.outline = Outline()
        self.text = Lexicon()
        self.vectors = Vectors()
        self.rows_with_vectors = 0
        self.changes: list[int] = []
        """The passages in which a user says that something is not as it was."""
        self.remarks: list[int] = []
        """The user's short passages that ask nothing."""
        self.sketches: list[int] = []
        """For each passage, a bit for each of its terms."""
        self.mentions: dict[str, list[int]] = {}
        """For each term, the last few passages in which a user said it."""
        self._weights = weights
        self._conversation = Conversation()
        self._speakers = Speakers()
        self._keys = Lexicon()
        self._others = False
        # These three are worked out when first needed, and hold until the next row.
        self._nbytes: int | None = None
        self._sizes: Sizes | None = None
        self._scales: dict[tuple[str, ...], NDArray[np.float32]] = {}
        self._traits = np.zeros((_WISH + 1, 0), np.float32)

    def __len__(self) -> int:
        return self._conversation.rows

    @property
    def nbytes(self) -> int:
        if self._nbytes is None:
            parts = (self._conversation, self.outline, self.text, self._keys, self.vectors)
            self._nbytes = sum(part.nbytes for part in (*parts, self._traits))
        return self._nbytes + 200 * len(self.mentions) + 90 * len(self.sketches)

    def add(self, document: Document) -> int:
        """Index the next document of the log, and return its row."""
        row, reading = len(self), read(document, self._speakers)
        self._nbytes, self._sizes, self._scales = None, None, {}
        self.sketches += map(sketch, reading.terms)
        speaker = self._speakers.number(document.role, document.speaker)
        first_row, listener = self._conversation.add(document, speaker, reading.asks, reading.span)
        if listener is not None:
            self._speakers.hear(document.text, listener)
        lengths = [found.total() + 1 for found in reading.terms]
        self.outline.add(reading.stretches, lengths)
        since = self.outline.of(max(first_row, row - _NEWS_ROWS)).start
        fresh = sum(
            self.text.add(passage, found, since)
            for passage, found in zip(self.outline.of(row), reading.terms, strict=True)
        )
        self._keys.add(row, reading.own_terms)
        if document.role == "user":
            self._note_users_words(self.outline.of(row), reading)
        roles = document.role == "user", document.role not in ("user", "note")
        self._others |= roles[1]
        self._traits = with_room(self._traits, row + 1)
        self._traits[:, row] = (*reading.traits, fresh / sum(lengths), *roles, 0)
        return row

    def add_claim(self, row: int, claim: Claim) -> None:
        """Let a row be found by the words of a fact extracted from it."""
        if claim.change in ("state", "correct"):
            self._nbytes = None
            self._keys.add(row, dict.fromkeys(claim_terms(claim), 1))
            if claim.kind in ("instruction", "preference", "decision"):
                self._traits[_WISH, row] = 1

    def set_vectors(self, row: int, vectors: NDArray[np.float32]) -> None:
        self.set_many_vectors([(row, vectors)])

    def set_many_vectors(self, rows: Sequence[tuple[int, NDArray[np.float32]]]) -> None:
        """Give rows the unit vectors of `to_embed(text)`, in any order. The first ones stay."""
        for start in range(0, len(rows), _VECTORS_AT_ONCE):
            passages, kept = list[int](), []
            for row, vectors in rows[start : start + _VECTORS_AT_ONCE]:
                if not self.has_vectors(row):
                    every = self.outline.of(row)
                    # A text that a later guard masks otherwise may have been cut otherwise.
                    chosen = [every[place] for place in embedded(len(every))][: len(vectors)]
                    passages += chosen
                    kept.append(vectors[: len(chosen)])
            if kept:
                self.vectors.add(passages, np.concatenate(kept))
                self.rows_with_vectors += len(kept)
        self._nbytes = None

    def has_vectors(self, row: int) -> bool:
        return self.vectors.has(self.outline.of(row).start)

    def previous(self, row: int) -> int:
        """The row before this one in its session, or else this one."""
        return int(self._conversation.window(1, 0)[0, row])

    def next_by_user(self, row: int) -> int:
        """The user's next row in the session, or else this one."""
        following: list[int] = self._conversation.window(0, REACH)[1:, row].tolist()
        return next((one for one in following if self._traits[_BY_USER, one]), row)

    def parse(self, query: str, now: datetime) -> Query:
        return parse(query, now, self._speakers, self.text)

    def score(self, query: Query, vector: NDArray[np.float32] | None) -> Scores:
        """Score every row. `vector` is the embedding of `query.passage`, if there is one."""
        rows, outline, conversation = len(self), self.outline, self._conversation
        self._sizes = self._sizes or Sizes.of(outline, conversation)
        found = overlap(query.terms, self.text, self._keys, conversation, outline, self._sizes)
        signals = found.signals if found else {"words": np.zeros(rows, np.float32)}
        passages = found.words if found else np.zeros(outline.count, np.float32)
        cosines = best = None
        if vector is not None and len(self.vectors):
            cosines = self.vectors.cosines(np.asarray(vector, np.float32), passages)
            best = outline.best(cosines.each)
        if cosines and outline.count > rows:
            passages = 2 * passages + np.maximum(cosines.each - cosines.mean, 0) / cosines.spread
        signals |= self._meaning(cosines, best, np.asarray(signals["words"], np.float32))
        signals |= self._circumstances(query) | self._voices(query, found, signals)
        names = tuple(signals)
        if (weights := self._scales.get(names)) is None:
            weights = self._scales[names] = self._scaled(names)
        values = np.array(list(signals.values()), np.float32)
        return Scores(
            query=query,
            total=np.einsum("i,ij", weights, values),
            matched=_matched(query, signals, best, rows),
            names=names,
            weights=weights,
            signals=values,
            share=found.share if found else None,
            cosine=best,
            question=conversation.question,
            passages=passages,
            worth=found.worth if found else {},
        )

    def _note_users_words(self, passages: range, reading: Reading) -> None:
        self.changes += [passages[place] for place in reading.changes]
        self.remarks += [passages[place] for place in reading.remarks]
        for passage, found in zip(passages, reading.terms, strict=True):
            for term in found:
                said = self.mentions.setdefault(term, [])
                said.append(passage)
                del said[:-MOST_MENTIONS]

    def _scaled(self, names: tuple[str, ...]) -> NDArray[np.float32]:
        rows = len(self)
        # Hints tell apart many similar turns. Among a few, they would outvote the match itself.
        trust = rows / (rows + _HALF_TRUST_ROWS)
        usual = self.outline.total_length / (rows or 1)
        long = min(max((usual - _SHORT_TURNS) / (_LONG_TURNS - _SHORT_TURNS), 0), 1)
        weights = [
            getattr(self._weights, name)
            * (trust if name in _HINTS else 1)
            * (1 + long * (_IN_LONG_TURNS.get(name, 1) - 1))
            for name in names
        ]
        return np.array(weights, np.float32)

    def _meaning(
        self, cosines: Cosines | None, best: NDArray[np.float32] | None, words: NDArray[np.float32]
    ) -> Signals:
        """Where a vector is missing, words stand in for it."""
        signals: Signals = {"words_for_meaning": words}
        likeness = words * _MEANING_PER_WORDS
        if cosines and best is not None:
            meaning = (best - cosines.mean) / cosines.spread
            if len(self.vectors) == self.outline.count:
                signals, likeness = {"meaning": meaning}, np.maximum(meaning, 0)
            else:
                has_vector = best > NO_VECTOR
                signals = {
                    "meaning": meaning * has_vector,
                    "words_for_meaning": words * ~has_vector,
                }
                likeness = np.where(has_vector, np.maximum(meaning, 0), likeness)
        question = self._conversation.question
        signals["answer"] = likeness.take(question) * (question >= 0)
        window = likeness.take(self._conversation.window(REACH, REACH))
        signals["nearby_meaning"] = np.maximum.reduce(window)
        return signals

    def _voices(self, query: Query, found: Overlap | None, matches: Signals) -> Signals:
        signals: Signals = {}
        if self._others and not query.of_assistant:
            heard = np.minimum(np.maximum(matches.get("meaning", 0), 0), 1)
            if found:
                said = found.share_said(self._traits[_BY_USER, : len(self)] > 0)
                heard = np.where(found.share > 0, said, heard)
            signals["restates"] = self._traits[_BY_OTHER, : len(self)] * heard
        wishes = self._traits[_WISH, : len(self)]
        if query.asks_help and (count := np.count_nonzero(wishes)):
            # Where every other turn is a wish, being one says little.
            signals["wish"] = wishes * min(math.log(len(self) / count, _RARE_WISHES), 1)
        return signals

    def _circumstances(self, query: Query) -> Signals:
        traits = self._traits[:, : len(self)]
        signals: Signals = {
            name: traits[place]
            for place, name in enumerate(_STORED)
            if name in query.wants or not name.startswith("gives_")
        }
        if query.speakers:
            shares = np.zeros(len(self._speakers), np.float32)
            for speaker, share in query.speakers.items():
                shares[speaker] = share
            signals["speaker"] = shares.take(self._conversation.speaker)
        if query.span:
            signals |= date_signals(query.span, query.looks_back, self._conversation.days)
        return signals


def claim_terms(claim: Claim) -> list[str]:
    """Without the words that all facts, or all instructions, begin with."""
    text = claim.quote if claim.kind == "instruction" else claim.text
    return [term for term in terms(text) if term != "user"]


def _matched(
    query: Query, signals: Signals, cosines: NDArray[np.float32] | None, rows: int
) -> NDArray[np.bool_]:
    floors = {"words": 0.0, "nearby_words": 0.0, "speaks_of_then": 0.0, "said_then": _NEAR_DATE}
    if query.named:
        floors["speaker"] = 0.0
    matched = np.zeros(rows, np.bool_) if cosines is None else cosines > NO_VECTOR
    if not matched.all():
        for name in floors.keys() & signals.keys():
            matched |= signals[name] > floors[name]
    return matched
