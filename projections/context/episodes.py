"""The words from past turns that a context offers, best first."""

from collections.abc import Container, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from turnlog.language.excerpts import Excerpt
from turnlog.projections.context.candidates import Quotation, quoted
from turnlog.projections.context.quoting import Quoter
from turnlog.projections.context.worth import (
    CHARACTERS_PER_TOKEN,
    LABEL_TOKENS,
    Ranking,
    Values,
    best_first,
    idle,
    priors,
    weighed,
)
from turnlog.projections.search.duplicates import Duplicates
from turnlog.projections.search.indexes import Recallable
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode, Summary
from turnlog.schemas.reading import Stretch

_LEADING = 3
_WHOLE_TURN_CHARS = 400
_NEARLY_AS_GOOD = 0.7
_PASTED = 0.2
_ANSWERS, _ANSWER_CHARS = 2, 2000
_CHEAPEST = 6
"""The tokens of budget for which one piece is looked at, since many turn out to be of no use."""
_PLAIN = 1.45
"""The strength of a match that earns its room whatever the query."""
_FAINT_TOKENS = 200
"""The room for fainter matches, where a query has no other."""
_TASK_SHARE, _TASK_TOKENS = 0.35, 500
_ABOUT_THE_USER = {"task": (1.1, _PLAIN), "general": (1.3, 1.8)}
"""As a statement matches with a strength between these, the query comes to count as the user's."""


def spare_room(recall: Recall, room: float) -> float:
    """The tokens for turns that do not plainly match. No measure of meaning tells "no boats ever"
    from noise beside "plan a week of island hopping", so the query's form decides."""
    scores = recall.scores(recall.indexes.episodes)
    if (concern := scores.query.cues.concern) == "own":
        return room
    told = np.flatnonzero(recall.indexes.episodes.index.trait("told"))
    rows = told[best_first(scores.total[told], 5)].tolist()
    # The few words of a question such as "what is 17 times 23?" turn up anywhere by chance.
    best = max((scores.strength(row, by_words=concern == "task") for row in rows), default=0)
    low, high = _ABOUT_THE_USER[concern]
    least = max(_TASK_SHARE * room, _TASK_TOKENS) if concern == "task" else 0
    return min(max((best - low) / (high - low) * room, least), room)


class Episodes:
    def __init__(self, recall: Recall, quoter: Quoter, shown: Container[Recallable]) -> None:
        """`shown` are the turns that another section has."""
        self._recall, self._quoter, self._shown = recall, quoter, shown
        self._corpus = recall.indexes.episodes
        self._index, self._scores = self._corpus.index, recall.scores(self._corpus)

    def lines(self, room: float, spare: float) -> Iterator[Quotation]:
        """Those that match plainly, and others for up to `spare` tokens."""
        recall, scores, quoter = self._recall, self._scores, self._quoter
        known = recall.indexes.fleeting.get_or_make(priors, priors, self._index)
        ranking = Ranking.of(self._index, scores, recall.vector, known)
        values = ranking.values(weighed(ranking.signals()) + self._uses())
        duplicates, fills = Duplicates(self._corpus), self._fills(ranking)
        offered: dict[int, list[Stretch]] = {}
        for piece in self._eligible(ranking, values, int(room / _CHEAPEST) + 20):
            row = ranking.pieces.row.item(piece)
            plain = spare < room and scores.strength(row) >= _PLAIN
            wanted = spare > 0 and fills.item(piece)
            if not (plain or wanted or (spare > -_FAINT_TOKENS and scores.relevant(row))):
                continue
            line = self._line(piece, row, len(offered))
            if line is None or (quoter.instructs(line) and scores.strength(row) < _PLAIN):
                continue
            fresh = row not in offered
            if fresh and duplicates.repeats(row, line.focus, outdated=line.outdated):
                continue
            spans = offered.setdefault(row, [])
            tokens = LABEL_TOKENS * fresh + _added(line.spans, spans) / CHARACTERS_PER_TOKEN
            if tokens > 0:
                yield line
                spans += line.spans
                room, spare = room - tokens, spare - tokens * (not plain)
            if room < 0:
                return

    def _fills(self, ranking: Ranking) -> NDArray[np.bool_]:
        """The pieces that are worth spare room. Beside pasted text, only the user's own are."""
        index = self._index
        found = ~idle(index).take(ranking.pieces.row)
        found[: index.outline.count] &= index.trait("borrowed").take(index.outline.row) < _PASTED
        return found

    def _eligible(self, ranking: Ranking, values: Values, likely: int) -> Iterator[int]:
        """Filters may leave few turns, so those are ruled out before any is ranked."""
        recall, items, owners = self._recall, self._corpus.items, ranking.pieces.row
        # The rest of an essay is no better for standing beside a passage that matches.
        asides = ranking.pieces.match < _NEARLY_AS_GOOD * ranking.pieces.best.take(owners)
        values = np.where(asides & (self._index.trait("told").take(owners) == 0), -np.inf, values)
        if not recall.filters.allow_all or recall.travelling or recall.state.hidden:
            allowed = np.fromiter(map(recall.eligible, items), np.bool_, len(items))
            values = np.where(allowed.take(owners), values, -np.inf)
        for piece in best_first(values, likely).tolist():
            item = items[owners.item(piece)]
            if values.item(piece) > -np.inf and item not in self._shown and recall.eligible(item):
                yield piece

    def _uses(self) -> Values:
        found = np.zeros(len(self._index), np.float32)
        for record in self._recall.state.uses:
            corpus, row = self._recall.indexes.rows.get(record, (None, 0))
            if corpus is self._corpus:
                found[row] = self._recall.reinforcement(record)
        return found

    def _line(self, piece: int, row: int, rank: int) -> Quotation | None:
        """The best few turns get the words around their match."""
        episode, passages, wanted = self._corpus.items[row], self._index.outline, 0
        if not isinstance(episode, Episode):
            return self._consolidation(episode)
        if piece < passages.count:
            said = self._quoter.excerpt(episode, passages.stretch(piece))
        else:
            span = self._index.statements.outline.stretch(piece - passages.count)
            said = self._quoter.excerpt(episode, span)
        if self._scores.query.of_assistant and episode.turn.role != "user" and rank < _ANSWERS:
            wanted = _ANSWER_CHARS * self._scores.relevant(row)
        elif (
            rank < _LEADING
            and len(said.whole) <= _WHOLE_TURN_CHARS
            and not episode.reading.borrowed
        ):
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


def _added(spans: Sequence[Stretch], earlier: Sequence[Stretch]) -> int:
    """About how many characters the stretches add to a line. A passage holds its statements."""
    shared = (min(end, last) - max(start, first) for start, end in spans for first, last in earlier)
    return max(sum(end - start for start, end in spans) - sum(max(n, 0) for n in shared), 0)


def _widened(every: list[Excerpt], best: Excerpt, most: int) -> Excerpt:
    """With the passages that follow it, and then those before, as far as they fit."""
    start, end = best.span
    end = max((part.span[1] for part in every if part.span[1] - start <= most), default=end)
    start = min((part.span[0] for part in every if end - part.span[0] <= most), default=start)
    return Excerpt(best.whole, (min(start, best.span[0]), max(end, best.span[1])))
