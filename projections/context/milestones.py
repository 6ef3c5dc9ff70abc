"""For "summarise…" and "in what order…": a short line for each step of a whole history."""

from collections.abc import Container, Iterator

import numpy as np

from turnlog.language.cutting import window
from turnlog.language.excerpts import Excerpt
from turnlog.language.gist import gist
from turnlog.projections.context.candidates import Quotation, quoted
from turnlog.projections.context.quoting import Quoter
from turnlog.projections.context.worth import CHARACTERS_PER_TOKEN, LABEL_TOKENS, Values, best_first
from turnlog.projections.search.duplicates import Duplicates
from turnlog.projections.search.indexes import Recallable
from turnlog.projections.search.ranking.conversation import REACH
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode

_FIRST, _NAME = 8.0, 1.2
"""What new terms and a proper name add to the match with the subject, which counts a half."""
_STEP_CHARS, _REPLY_CHARS, _WHOLE_REPLY_CHARS = 150, 130, 240
_ANSWERED_IN_ORDER = 8
"""A question about order is about the user's steps, so only the best of them bring replies."""


def milestones(
    recall: Recall, quoter: Quoter, shown: Container[Recallable], room: float
) -> Iterator[Quotation]:
    """Best first, each followed by the gist of its reply."""
    corpus = recall.indexes.episodes
    scores, duplicates = recall.scores(corpus), Duplicates(corpus)
    answered = len(corpus.items) if scores.query.overview == "summary" else _ANSWERED_IN_ORDER
    for row in best_first(values := _values(recall), len(values)).tolist():
        episode = corpus.items[row]
        if room < 0 or values[row] == -np.inf:
            return
        if not isinstance(episode, Episode) or episode in shown or not recall.eligible(episode):
            continue
        step = _step(recall, quoter, episode, row)
        if step is None or duplicates.repeats(row, step.focus, outdated=step.outdated):
            continue
        answered -= 1
        reply = _reply(recall, row, shown) if answered >= 0 else None
        for line in filter(None, (step, reply)):
            room -= LABEL_TOKENS + sum(b - a for a, b in line.spans) / CHARACTERS_PER_TOKEN
            yield line


def _values(recall: Recall) -> Values:
    """A step is a turn of the user's that is on the subject, and brings up something new."""
    index = (corpus := recall.indexes.episodes).index
    first = (
        index.trait("first") + index.trait("first").take(index.conversation.window(0, 1)[1])
    ) / 2
    found = index.outline.best(recall.scores(corpus).passages(slice(None))) / 2
    found += _FIRST * first + _NAME * index.trait("gives_name")
    return np.where(
        (index.trait("by_user") > 0) & (index.trait("idle") == 0), found, -np.inf
    ).astype(np.float32)


def _step(recall: Recall, quoter: Quoter, episode: Episode, row: int) -> Quotation | None:
    corpus = recall.indexes.episodes
    worth, apart = recall.scores(corpus).worth, corpus.index.statements.outline
    said = recall.ranked_passages(corpus, row)[0][1]
    if own := apart.of(row):
        told = [quoter.excerpt(episode, apart.stretch(number)) for number in own]
        said = max(told, key=lambda words: recall.scores(corpus).worth_of(words.terms))
    if len(said.text) > _STEP_CHARS * 1.4:
        said = Excerpt(said.whole, window(said.whole, said.span, said.span, _STEP_CHARS, worth))
    return quoter.line(episode, said)


def _reply(recall: Recall, row: int, shown: Container[Recallable]) -> Quotation | None:
    """The assistant's last word before the user's next, since tool calls come first."""
    corpus, reply = recall.indexes.episodes, None
    for turn in map(corpus.items.__getitem__, corpus.index.conversation.window(0, REACH)[1:, row]):
        if not isinstance(turn, Episode) or turn.turn.role == "user":
            break
        reply = turn if turn.turn.role == "assistant" else reply
    if reply is None or reply in shown:
        return None
    text = recall.text(reply)
    points = recall.indexes.lasting.get_or_make((gist, text), _gist, text)
    kept = [point for point in points if not recall.standing.stale(reply, point)]
    if not (kept and recall.eligible(reply)):
        return None
    return quoted(recall, "episodes", reply, kept[0], *(point.span for point in kept))


def _gist(text: str) -> list[Excerpt]:
    most = _REPLY_CHARS if len(text) > _WHOLE_REPLY_CHARS else len(text)
    return [Excerpt(text, span) for span in gist(text, most)]
