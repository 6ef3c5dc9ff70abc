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
from turnlog.language.layout import excerpt
from turnlog.language.passages import sentences
from turnlog.language.words import FILLER_TERMS, terms
from turnlog.schemas.caching import lazy
from turnlog.schemas.reading import Stretch

_FIGURE = re.compile(r"\d+(?:[.,:/-]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w*")
_WORD = re.compile(r"\w+")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]")
_CLAUSE = re.compile(
    r"(?s).+?(?:[,;.!?] |$|(?= (?:and|but|so|because|though|since|after|now that) ))"
)
_YOU = re.compile(r"\byour?\b")
_POINTS_BACK = re.compile(r"\b(?:it|that|them|those|this one|never mind)\b")
ALIKE = 0.7
"""The share of their terms that two sayings of the same thing have in common."""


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

    @property
    def addresses_listener(self) -> bool:
        return bool(_YOU.search(self.plain))

    @property
    def question(self) -> "Excerpt | None":
        """Its last."""
        return next((part for part in self.sentences[::-1] if part.text[-1] in "?？"), None)

    @property
    def points_back(self) -> bool:
        return bool(_POINTS_BACK.search(self.plain))

    def repeats(self, other: "Excerpt", *, reworded: bool) -> bool:
        """One other word may be a new value, unless this is known to be `reworded`."""
        shared, every = len(self.substance & other.substance), len(self.substance | other.substance)
        if shared < ALIKE * every or self.particulars != other.particulars:
            return False
        # In another language, one word more may be "not".
        within = reworded or shared == min(len(self.substance), len(other.substance))
        return shared == every or (within and self.english)
