"""Stretches of a text as it is served, with what is needed to compare them."""

import re
from dataclasses import dataclass

from turnlog.language.english import (
    BEARING,
    CHANGE,
    NEGATION,
    NUMBERS,
    STOP_WORDS,
)
from turnlog.language.layout import Stretch, around, blocks, excerpt
from turnlog.language.passages import sentences
from turnlog.language.words import FILLER_TERMS
from turnlog.projections.search.indexes import Corpus
from turnlog.projections.search.ranking import terms
from turnlog.projections.user.items import Episode
from turnlog.schemas.caching import lazy

_FIGURE = re.compile(r"\d+(?:[.,:/-]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w*")
_WORD = re.compile(r"\w+")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]")
_CLAUSE = re.compile(
    r"(?s).+?(?:[,;.!?] |$|(?= (?:and|but|so|because|though|since|after|now that) ))"
)
_STATES_NOTHING = re.compile(r"\b(?:what if|suppose|imagine)\b|^(?:always|whenever)\b")
_MOST_COMPARED = 100
_ALIKE = 0.7


@dataclass(frozen=True, eq=False)
class Excerpt:
    whole: str
    span: Stretch

    @lazy
    def text(self) -> str:
        return self.whole[slice(*self.span)]

    @lazy
    def readable(self) -> str:
        return excerpt(self.whole, self.span)

    @lazy
    def plain(self) -> str:
        return self.text.lower().replace("’", "'")

    @lazy
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @lazy
    def sentences(self) -> list["Excerpt"]:
        return [Excerpt(self.whole, one) for one in sentences(self.whole, *self.span)]

    @lazy
    def statements(self) -> list["Excerpt"]:
        """The sentences that are not code, and that suppose and instruct nothing."""
        found = blocks(self.whole)
        prose = (one for one in self.sentences if not around(found, one.span[0] + 1))
        return [one for one in prose if not _STATES_NOTHING.search(one.plain)]

    @lazy
    def clauses(self) -> list["Excerpt"]:
        return [Excerpt(self.whole, one.span()) for one in _CLAUSE.finditer(self.whole, *self.span)]

    @lazy
    def changes(self) -> bool:
        """Whether it says that something is not as it was."""
        return bool(CHANGE.search(self.plain))

    @lazy
    def denies(self) -> bool:
        return bool(NEGATION.search(self.plain))

    @lazy
    def figures(self) -> frozenset[str]:
        return frozenset(_FIGURE.findall(self.text)) | (self.terms & NUMBERS)

    @lazy
    def names(self) -> frozenset[str]:
        return frozenset(terms(" ".join(_NAME.findall(self.text))))

    @lazy
    def particulars(self) -> tuple[object, ...]:
        """Texts that differ in these say different things, however alike the rest is."""
        return (
            self.figures,
            self.names,
            self.changes,
            self.denies,
            BEARING.intersection(self._words),
        )

    @lazy
    def english(self) -> bool:
        common = sum(word in STOP_WORDS for word in self._words)
        return 5 * common >= len(self._words) and not _OTHER_SCRIPT.search(self.plain)

    @lazy
    def _words(self) -> list[str]:
        return _WORD.findall(self.plain)

    @lazy
    def substance(self) -> frozenset[str]:
        return self.terms - FILLER_TERMS or frozenset([self.plain])


class Duplicates:
    """Tells when a passage says again what an earlier one said."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._seen: dict[object, list[tuple[int, Excerpt]]] = {}

    def repeats(self, row: int, passage: Excerpt, *, outdated: bool) -> bool:
        item, index = self._corpus.items[row], self._corpus.index
        if not isinstance(item, Episode):
            return False
        number = index.outline.at(row, passage.span[0])
        # The sketches rule out most pairs, with no need to read either passage.
        sketch, most = index.sketches[number], index.outline.length.item(number) * (1 / _ALIKE - 1)
        seen = self._seen.setdefault((item.turn.role, item.turn.name, outdated), [])
        near = [
            other for bits, other in seen[:_MOST_COMPARED] if (bits ^ sketch).bit_count() <= most
        ]
        if any(_same(passage, other, rewords=item.turn.role == "assistant") for other in near):
            return True
        seen.append((sketch, passage))
        return False


def _same(one: Excerpt, other: Excerpt, *, rewords: bool) -> bool:
    shared, every = len(one.substance & other.substance), len(one.substance | other.substance)
    if shared < _ALIKE * every or one.particulars != other.particulars:
        return False
    # One other word may be a new value, unless it is the assistant that rewords itself.
    # In another language, one word more may be "not".
    within = rewords or shared == min(len(one.substance), len(other.substance))
    return shared == every or (within and one.english)
