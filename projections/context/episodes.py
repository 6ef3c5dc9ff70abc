"""The words from past turns that a context offers, best first."""

from collections.abc import Container, Iterator

import numpy as np

from turnlog.language.excerpts import Excerpt
from turnlog.projections.context.candidates import Quotation, quoted
from turnlog.projections.context.quoting import Quoter
from turnlog.projections.context.worth import Ranking, Values, best_first, priors, weighed
from turnlog.projections.search.duplicates import Duplicates
from turnlog.projections.search.indexes import Recallable
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode, Summary

_LEADING = 3
_WHOLE_TURN_CHARS = 400
_ANSWERS, _ANSWER_CHARS = 2, 2000
_CHEAPEST = 6
"""The tokens of budget for which one piece is looked at, since many turn out to be of no use."""
_TASK_TOKENS = 450
_FAINT, _PLAIN = 1.1, 1.45
"""The strengths of match between which a query comes to count as one about the user."""
_USE = 0.5


class Episodes:
    def __init__(self, recall: Recall, quoter: Quoter, shown: Container[Recallable]) -> None:
        """`shown` are the turns that another section has."""
        self._recall, self._quoter, self._shown = recall, quoter, shown
        self._corpus = recall.indexes.episodes
        self._index, self._scores = self._corpus.index, recall.scores(self._corpus)

    def lines(self, room: float) -> Iterator[Quotation]:
        """Those that match, and as many others as the query's `_spare` allows."""
        index, recall = self._index, self._recall
        known = recall.indexes.fleeting.get_or_make(priors, priors, index)
        ranking = Ranking.of(index, self._scores, recall.vector, known)
        values = ranking.values(weighed(ranking.signals()) + self._uses())
        duplicates, rows, spare = Duplicates(self._corpus), set[int](), self._spare(room)
        for piece in self._eligible(ranking, values, int(room / _CHEAPEST) + 20):
            row, tokens = ranking.pieces.row.item(piece), ranking.pieces.tokens.item(piece)
            matches = self._scores.relevant(row) if spare < room else None
            if not matches and (spare < tokens or self._is_idle(row)):
                continue
            item, passage = self._corpus.items[row], piece < index.outline.count
            if isinstance(item, Episode):
                outline = index.outline if passage else index.statements.outline
                span = outline.stretch(piece - index.outline.count * (not passage))
                line = self._line(item, self._quoter.excerpt(item, span), row, len(rows))
            else:
                line = self._consolidation(item)
            fresh = row not in rows
            if line and not (fresh and duplicates.repeats(row, line.focus, outdated=line.outdated)):
                yield line
                rows.add(row)
                spare -= tokens * (not matches)
                if (room := room - tokens) < 0:
                    return

    def _eligible(self, ranking: Ranking, values: Values, likely: int) -> Iterator[int]:
        """Filters may leave few turns, so those are ruled out before any is ranked."""
        recall, items, owners = self._recall, self._corpus.items, ranking.pieces.row
        if not recall.filters.allow_all or recall.travelling or recall.state.hidden:
            allowed = np.fromiter(map(recall.eligible, items), np.bool_, len(items))
            values = np.where(allowed.take(owners), values, -np.inf)
        for piece in best_first(values, likely).tolist():
            item = items[owners.item(piece)]
            if item not in self._shown and recall.eligible(item):
                yield piece

    def _spare(self, room: float) -> float:
        """The tokens for turns that do not plainly match. No measure of meaning tells "no boats
        ever" from noise beside "plan a week of island hopping", so the query's form decides."""
        concern, scores = self._scores.query.cues.concern, self._scores
        if concern == "own":
            return room
        told = np.flatnonzero(self._index.trait("told"))
        best = told[best_first(scores.total[told], 5)].tolist()
        share = (max(map(scores.strength, best), default=0) - _FAINT) / (_PLAIN - _FAINT)
        return max(min(share, 1) * room, _TASK_TOKENS * (concern == "task"))

    def _is_idle(self, row: int) -> bool:
        """Whether only a match could make the turn worth its room: a greeting, or a paste."""
        trait = self._index.trait
        idle = trait("small_talk").item(row) or trait("borrowed").item(row) > 0.9
        return bool(idle) and not (self._scores.relevant(row) and self._answers(row))

    def _answers(self, row: int) -> bool:
        return self._index.conversation.question.item(row) >= 0 or self._scores.strength(row) >= 1

    def _uses(self) -> Values:
        found = np.zeros(len(self._index), np.float32)
        for record in self._recall.state.uses:
            corpus, row = self._recall.indexes.rows.get(record, (None, 0))
            if corpus is self._corpus:
                found[row] = self._recall.reinforcement(record)
        return found

    def _line(self, episode: Episode, said: Excerpt, row: int, rank: int) -> Quotation | None:
        """The best few turns get the words around their match."""
        wanted = 0
        if self._scores.query.of_assistant and episode.turn.role != "user" and rank < _ANSWERS:
            wanted = _ANSWER_CHARS * self._scores.relevant(row)
        elif rank < _LEADING and len(said.whole) <= _WHOLE_TURN_CHARS:
            wanted = _WHOLE_TURN_CHARS
        shown = _widened(self._recall.passages(self._corpus, row), said, wanted) if wanted else said
        line = self._quoter.line(episode, shown, leading=rank < _LEADING)
        if line is not None:
            line.focus = said
        return line

    def _consolidation(self, item: Recallable) -> Quotation | None:
        whole = Excerpt(item.masked, (0, len(item.masked)))
        if isinstance(item, Summary) and not self._recall.standing.stale(item, whole):
            return quoted(self._recall, "episodes", item, whole)
        return None


def _widened(every: list[Excerpt], best: Excerpt, most: int) -> Excerpt:
    """With the passages that follow it, and then those before, as far as they fit."""
    start, end = best.span
    end = max((part.span[1] for part in every if part.span[1] - start <= most), default=end)
    start = min((part.span[0] for part in every if end - part.span[0] <= most), default=start)
    return Excerpt(best.whole, (min(start, best.span[0]), max(end, best.span[1])))
