"""Fitting candidate lines into a token budget."""

import re
from collections.abc import Callable, Mapping
from typing import Literal

import msgspec

from turnlog.language.layout import Stretch
from turnlog.language.passages import sentences
from turnlog.projections.context import render
from turnlog.projections.context.candidates import Candidate
from turnlog.projections.search.excerpts import Excerpt
from turnlog.projections.search.ranking import terms
from turnlog.projections.user.items import Extraction, Item
from turnlog.schemas.events import Citation, Section

CountTokens = Callable[[str], int]
Group = Literal[Section, "always", "instructions"]
"""A section, or one of two parts of `facts`: instructions with no condition, and with one."""
Lines = dict[object, tuple[str, int]]

# In each round, a group gets this share of what the round began with, in this order.
_SHARES: dict[Group, float] = {
    "instructions": 0.12,
    "recent": 0.25,
    "profile": 0.15,
    "facts": 0.2,
    "playbooks": 0.2,
    "episodes": 0.3,
    "knowledge": 0.2,
    "summary": 0.2,
}
_SHORTEST_CUT, _SCRAP = 30, 80
_WORD = re.compile(r"[!-~\xa1-\u07ff]{1,40}|\S{1,2}")


class Packer:
    """It needs no lock, so `count` may be the caller's own function. `lines` is a cache."""

    def __init__(
        self,
        worth: Mapping[str, float],
        repeats: Callable[[Candidate], bool],
        lines: Lines,
        budget: int,
        count: CountTokens,
    ) -> None:
        """`worth` weighs the query's terms. `repeats` says that a line would add nothing."""
        self.chosen: list[Candidate] = []
        self._worth, self._repeats, self._lines = worth, repeats, lines
        self._budget, self._count = budget, count
        self._left = budget - self._cost(render.OPENING + render.CLOSING)
        self._sections: set[Section] = set()
        self._shown: dict[str, list[Stretch | None]] = {}

    def pack(self, groups: Mapping[Group, list[Candidate]]) -> tuple[str, int]:
        """Candidates come best first. Nothing is let in while a pinned fact is left out."""
        if all([self._take(one, self._left) for one in groups["pinned"]]):  # noqa: C419
            for one in (*groups["always"], *groups["instructions"][:1]):
                self._take(one, self._left)
            for first in (True, False):
                room = self._left
                for group, share in _SHARES.items():
                    offered = [one for one in groups[group] if first or one.spare]
                    self._fill(offered, int(room * share), cut=first)
            for group in _SHARES:
                for one in groups[group]:
                    if one.spare and not one.text and self._left >= 8:
                        # A scrap is worth having only where nothing else of its kind got in.
                        cut = self._left >= _SCRAP or one.citation.section not in self._sections
                        self._take(one, self._left, cut=cut)
        return self._finish()

    def _fill(self, candidates: list[Candidate], share: int, *, cut: bool) -> None:
        """Only a group's first line is cut to its share. The next waits for the next round."""
        floor = max(0, self._left - share)
        for place, one in enumerate(candidates):
            taken = one.text or self._take(one, self._left - floor, cut=cut and not place)
            if not taken and one.focus is not None:
                return

    def _finish(self) -> tuple[str, int]:
        """A counter need not be additive, so the whole is counted, and cut until it fits."""
        while True:
            ordered = sorted(self.chosen, key=lambda one: (one.citation.section, one.order))
            text = render.assemble((one.citation.section, one.text) for one in ordered)
            tokens = self._count(text) if text else 0
            if tokens <= self._budget:
                self.chosen = ordered
                return text, tokens
            self.chosen.pop()

    def _take(self, one: Candidate, room: int, *, cut: bool = False) -> bool:
        """A line and those that it needs go in together, or not at all. They go in first."""
        if not self._adds(one):
            return True
        section = one.citation.section
        fence = 0 if section in self._sections else self._cost("".join(render.fence(section)))
        room -= fence
        lines = []
        if one.needs:
            needed = {other.citation: other for other in one.needs if self._adds(other)}
            lines = [(o, o.citation, *self._line(o.citation, o.item)) for o in needed.values()]
            room -= sum(line[3] for line in lines)
        citation, (text, cost) = one.citation, self._line(one.citation, one.item)
        if one.focus is not None:
            # One long text must not crowd out the rest, so it is cut even where it would fit.
            most = min(room, max(self._budget // 3, 200))
            if cost > most and (cut or most < room):
                citation, text, cost = self._cut(one, one.focus, most, cost)
        if cost > room:
            return False
        self._left -= fence
        self._sections.add(section)
        for line in lines:
            self._choose(*line)
        self._choose(one, citation, text, cost)
        return True

    def _choose(self, one: Candidate, citation: Citation, text: str, cost: int) -> None:
        one.citation, one.text = citation, text
        self.chosen.append(one)
        self._left -= cost
        if citation.claim is None:
            self._shown.setdefault(citation.record, []).append(citation.span)

    def _adds(self, one: Candidate) -> bool:
        if one.text:
            return False
        span = one.citation.span
        for shown in self._shown.get(one.citation.record, ()) if one.focus else ():
            if shown is None or (span and shown[0] <= span[0] and span[1] <= shown[1]):
                return False
        return one.focus is None or not self._repeats(one)

    def _cut(
        self, one: Candidate, focus: Excerpt, room: int, cost: int
    ) -> tuple[Citation, str, int]:
        citation, text = one.citation, ""
        bounds = citation.span or (0, len(focus.whole))
        length = bounds[1] - bounds[0]
        while cost > room >= _SHORTEST_CUT and (length := int(0.9 * length * room / cost)) > 40:
            span = _window(focus.whole, bounds, self._heart(focus, length), length)
            citation = msgspec.structs.replace(citation, span=span)
            text = render.line(citation, one.item)
            cost = self._count(text)
        return citation, text, cost

    def _heart(self, focus: Excerpt, length: int) -> Stretch:
        """The passage, or else its sentence or its word that holds most of the query."""

        def worth(span: Stretch) -> float:
            return sum(self._worth.get(term, 0) for term in set(terms(focus.whole[slice(*span)])))

        heart = focus.span
        if heart[1] - heart[0] > length:
            heart = max(sentences(focus.whole, *heart), key=worth, default=heart)
        if heart[1] - heart[0] > length:
            words = (word.span() for word in _WORD.finditer(focus.whole, *heart))
            heart = max(words, key=worth, default=(heart[0], heart[0]))
        return heart

    def _line(self, citation: Citation, item: Item | Extraction) -> tuple[str, int]:
        key = citation, self._count
        if (line := self._lines.get(key)) is None:
            text = render.line(citation, item)
            line = text, self._count(text)
            # Another owner's erasure would not clear a shared note's line.
            if citation.section not in ("playbooks", "knowledge"):
                self._lines[key] = line
        return line

    def _cost(self, markup: str) -> int:
        if (line := self._lines.get((markup, self._count))) is None:
            line = self._lines[markup, self._count] = markup, self._count(markup)
        return line[1]


def _window(text: str, bounds: Stretch, heart: Stretch, length: int) -> Stretch:
    """About `length` characters around the heart: whole sentences if it is, or else whole words."""
    slack = length - (heart[1] - heart[0])
    start = max(bounds[0], min(heart[0] - slack // 3, bounds[1] - length))
    end = min(bounds[1], start + length)
    # One character more on each side shows whether the piece there is whole.
    seen = max(start - 1, bounds[0]), min(end + 1, bounds[1])
    for pieces in (sentences(text, *seen), [word.span() for word in _WORD.finditer(text, *seen)]):
        whole = [piece for piece in pieces if start <= piece[0] and piece[1] <= end]
        if whole and whole[0][0] <= heart[0] and heart[1] <= whole[-1][1]:
            return whole[0][0], whole[-1][1]
    return start, end
