"""For "summarise…" and "in what order…": a short line for each step of a whole history."""

from collections.abc import Container, Iterator

import numpy as np

from turnlog.language.cutting import window
from turnlog.language.excerpts import Excerpt
from turnlog.language.gist import gist
from turnlog.projections.context.candidates import Quotation, quoted
from turnlog.projections.context.quoting import Quoter
from turnlog.projections.context.worth import Values, best_first
from turnlog.projections.search.duplicates import Duplicates
from turnlog.projections.search.indexes import Recallable
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode

WEIGHTS = {"reply": 0.3, "first": 4.0, "name": 0.8, "session": 0.3, "told": 0.5}
"""Beside the match of the user's own words with the subject, which counts a half."""
_STEP_CHARS, _REPLY_CHARS = 180, 130
_LABEL_TOKENS, _CHARACTERS_PER_TOKEN = 12, 4.5
_ANSWERED_IN_ORDER = 8
"""A question about order is about the user's steps, so only the best of them bring replies."""


def milestones(
    recall: Recall, quoter: Quoter, shown: Container[Recallable], room: float
) -> Iterator[Quotation]:
    """Best first, each followed by the gist of its reply."""
    corpus = recall.indexes.episodes
    scores, duplicates = recall.scores(corpus), Duplicates(corpus)
    replies = corpus.index.conversation.window(0, 1)[1]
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
        reply = _reply(recall, corpus.items[replies.item(row)], shown) if answered >= 0 else None
        for line in filter(None, (step, reply)):
            room -= _LABEL_TOKENS + sum(b - a for a, b in line.spans) / _CHARACTERS_PER_TOKEN
            yield line


def _values(recall: Recall) -> Values:
    """A step is on the subject, brings up something new, and is among the best of its session."""
    index = (corpus := recall.indexes.episodes).index
    conversation, by_user = index.conversation, index.trait("by_user")
    match = index.outline.best(recall.scores(corpus).passages(slice(None))) / 2
    replies = conversation.window(0, 1)[1]
    match = match + WEIGHTS["reply"] * match.take(replies) * (1 - by_user.take(replies))
    best = np.zeros(conversation.sessions, np.float32)
    np.maximum.at(best, conversation.session, match * by_user)
    found = match - WEIGHTS["session"] * best.take(conversation.session)
    found += WEIGHTS["first"] * (index.trait("first") + index.trait("first").take(replies)) / 2
    found += WEIGHTS["name"] * index.trait("gives_name") + WEIGHTS["told"] * index.trait("told")
    steps = (by_user > 0) & (index.trait("small_talk") == 0) & (index.trait("borrowed") < 0.98)
    return np.where(steps, found, -np.inf).astype(np.float32)


def _step(recall: Recall, quoter: Quoter, episode: Episode, row: int) -> Quotation | None:
    corpus = recall.indexes.episodes
    worth, apart = recall.scores(corpus).worth, corpus.index.statements.outline
    said = recall.ranked_passages(corpus, row)[0][1]
    if len(said.whole) > _STEP_CHARS and (own := apart.of(row)):
        told = [quoter.excerpt(episode, apart.stretch(number)) for number in own]
        said = max(told, key=lambda words: recall.scores(corpus).worth_of(words.terms))
    if len(said.text) > _STEP_CHARS * 1.2:
        said = Excerpt(said.whole, window(said.whole, said.span, said.span, _STEP_CHARS, worth))
    return quoter.line(episode, said)


def _reply(recall: Recall, reply: Recallable, shown: Container[Recallable]) -> Quotation | None:
    if not isinstance(reply, Episode) or reply.turn.role != "assistant" or reply in shown:
        return None
    text = recall.text(reply)
    whole, spans = recall.indexes.lasting.get_or_make((gist, text), _gist, text)
    if not (spans and recall.eligible(reply)):
        return None
    stale = [words.span for words in recall.standing.stale(reply, whole)]
    kept = [span for span in spans if not any(a < span[1] and span[0] < b for a, b in stale)]
    return quoted(recall, "episodes", reply, Excerpt(text, kept[0]), *kept) if kept else None


def _gist(text: str) -> tuple[Excerpt, list[tuple[int, int]]]:
    return Excerpt(text, (0, len(text))), gist(text, _REPLY_CHARS)
