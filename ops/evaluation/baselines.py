"""What a few lines of BM25 would find, to stand beside turnlog's figures."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import Stemmer

from turnlog.language.english import STOP_WORDS
from turnlog.schemas.content import full_text
from turnlog.schemas.turn import Turn

_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
_PASSAGE_CHARS, _CONTEXT_CHARS = 350, 7000
_ASSISTANT_WEIGHT = 0.6


class TurnBm25:
    """Each turn whole, with its speaker's name."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._ids = [turn.id for turn in turns]
        self._index = _Bm25([(f"{turn.name or ''} {full_text(turn)}", 1) for turn in turns])

    def search(self, query: str) -> list[str | None]:
        return [self._ids[row] for row in self._index.search(query)]


class PassageBm25:
    """Passages of about 350 characters, of which the assistant's count for less."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._passages = [(turn, text) for turn in turns for text in _passages(full_text(turn))]
        self._index = _Bm25(
            [
                (f"{turn.name or ''} {text}", _ASSISTANT_WEIGHT if turn.role == "assistant" else 1)
                for turn, text in self._passages
            ]
        )

    def search(self, query: str) -> list[str | None]:
        return [self._passages[row][0].id for row in self._index.search(query)]

    def context(self, query: str) -> str:
        return "\n".join(self._passages[row][1] for row in self._index.search(query))[
            :_CONTEXT_CHARS
        ]


def _passages(text: str) -> Iterator[str]:
    passage = ""
    for sentence in re.split(r"(?<=[.!?])\s+|\n+", text):
        if passage and len(passage) + len(sentence) > _PASSAGE_CHARS:
            yield passage
            passage = ""
        passage = f"{passage} {sentence}".lstrip()
    yield passage


class _Bm25:
    """Stemmed words, less stop words. Each text comes with a weight."""

    def __init__(self, texts: Sequence[tuple[str, float]]) -> None:
        self._stemmer, self._count = Stemmer.Stemmer("english"), len(texts)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        worded = [(self._words(text), weight) for text, weight in texts]
        usual = fmean(len(words) for words, _ in worded) or 1
        for row, (words, weight) in enumerate(worded):
            damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(words) / usual)
            for word, repeats in Counter(words).items():
                self._postings[word].append((row, weight * repeats / (repeats + damping)))

    def search(self, query: str) -> list[int]:
        scores: dict[int, float] = defaultdict(float)
        for word in self._words(query):
            postings = self._postings.get(word, [])
            rarity = math.log((self._count + 1) / (len(postings) + 0.5))
            for row, strength in postings:
                scores[row] += rarity * strength
        return sorted(scores, key=lambda row: (-scores[row], row))

    def _words(self, text: str) -> list[str]:
        words = [word for word in re.findall(r"\w\w+", text.lower()) if word not in STOP_WORDS]
        stems: list[str] = self._stemmer.stemWords(words)
        return stems
