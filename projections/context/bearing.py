"""Whether later words bear on earlier ones. Each test is of one passage, and needs no parser."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnlog.language.dates import CALENDAR_NAMES
from turnlog.language.english import CHANGE
from turnlog.projections.search.excerpts import Excerpt
from turnlog.projections.search.ranking import terms
from turnlog.projections.search.ranking.traits import REMARK_TERMS
from turnlog.projections.search.standing import Wording

CALENDAR = frozenset(terms(" ".join(CALENDAR_NAMES)))
_FEW_TERMS = 6
_POINTS_BACK = re.compile(r"\b(?:it|that|them|those|this one|never mind)\b")

Bearings = Iterator[tuple[Excerpt, bool]]
"""The words that bear, each with whether they tell of a change or only speak of the same thing."""


class Earlier(NamedTuple):
    said: Excerpt
    fact: Wording | None
    telling: frozenset[str] = frozenset()
    """Its names and its rare terms."""

    @property
    def lasts(self) -> bool:
        return self.fact is not None and self.fact.claim.kind not in ("event", "instruction")


def by_value(later: Excerpt, earlier: Earlier) -> Bearings:
    """It names a fact's value or attribute. In a long sentence, each clause stands alone."""
    fact, telling = earlier.fact, earlier.telling
    assert fact is not None
    for sentence in later.statements:
        short = len(sentence.terms) <= REMARK_TERMS
        speaks = fact.said_in(sentence.terms) or _about(sentence, telling)
        if any(_ends(part, fact, earlier) for part in ([sentence] if short else sentence.clauses)):
            yield sentence, True
        elif speaks and telling and short and earlier.lasts and "?" not in sentence.text:
            yield sentence, False


def by_subject(later: Excerpt, earlier: Earlier) -> Bearings:
    """The same telling words, with a word of change or with another number."""
    for sentence in later.statements:
        if earlier.telling.isdisjoint(sentence.terms):
            continue
        least = 1 if len(sentence.terms) <= _FEW_TERMS else 2
        parts = (part for part in (sentence, *sentence.clauses) if _alters(part, earlier.said))
        if any(_about(part, earlier.telling, least) for part in parts):
            yield sentence, True


def by_place(later: Excerpt, earlier: Earlier) -> Bearings:
    """For the user's very next turn: "make that four", "it's off"."""
    if len(later.terms) <= _FEW_TERMS and later.changes and _POINTS_BACK.search(later.plain):
        yield later, True


def by_meaning(later: Excerpt, earlier: Earlier) -> Bearings:
    """For a passage whose vector is near."""
    if len(later.terms) <= REMARK_TERMS:
        alters = _alters(later, earlier.said)
        if (alters or earlier.lasts) and later.statements:
            yield later, alters


def _ends(part: Excerpt, fact: Wording, earlier: Earlier) -> bool:
    if (part.changes or part.denies) and fact.said_in(part.terms):
        return True
    named = len(part.terms) <= _FEW_TERMS and frozenset() < fact.attribute <= part.terms
    return part.changes and ((named and earlier.lasts) or _about(part, earlier.telling))


def _alters(later: Excerpt, earlier: Excerpt) -> bool:
    return later.changes or bool(earlier.figures and later.figures - earlier.figures)


def _about(part: Excerpt, telling: frozenset[str], least: int = 1) -> bool:
    """Whether these terms are much of what it says, beside the change itself."""
    if telling.isdisjoint(part.terms):
        return False
    cues = terms(" ".join(CHANGE.findall(part.plain))) if part.changes else ()
    subject = part.substance.difference(cues, CALENDAR - telling)
    shared, size = len(subject & telling), sum(not term[0].isdigit() for term in subject)
    if part.changes:
        return shared >= 3 or 3 * shared >= size > 0
    return shared >= least and 2 * shared >= size
