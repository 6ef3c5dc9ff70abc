"""Search and context."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

import numpy as np
from numpy.typing import NDArray

from turnlog.handlers.caller import Caller, handles
from turnlog.projections.context import Assembly
from turnlog.projections.ledger import Ledger
from turnlog.projections.recall import Embed, Match, Recall
from turnlog.projections.search import Filters, search
from turnlog.projections.shelves import Shelves, document_of
from turnlog.projections.tokens import count_tokens
from turnlog.schemas import commands
from turnlog.schemas.codec import encode, random_id
from turnlog.schemas.events import ContextServed
from turnlog.schemas.results import Context, Hit

CONTEXT_SUFFIX = 16
ONBOARDING = (
    "What should I call you?",
    "What are you working on, or hoping to get done?",
    "How do you like your answers: brief, or in detail?",
)


@handles(commands.Search)
def find(caller: Caller, command: commands.Search) -> list[Hit]:
    c, embed = command, _embedder(caller)
    filters = Filters(c.kinds, c.session_id, c.agent_id, c.since, c.until)
    with _recall(caller, c.user_id, c, embed) as recall:
        hits = search(recall, c.k, filters, c.explain)
    if c.kinds and {"knowledge", "playbook"}.intersection(c.kinds):
        with _recall(caller, None, c, embed) as recall:
            hits += search(recall, c.k, filters, c.explain)
        hits = sorted(hits, key=lambda hit: -hit.score)[: c.k]
    return hits


@handles(commands.GetContext)
def context(caller: Caller, command: commands.GetContext) -> Context:
    node, hooks, embed = caller.node, caller.hooks, _embedder(caller)
    rerank = partial(_rerank, caller, command.query) if hooks.reranker else None
    # Always the user first and then the shared owner, so that two calls cannot deadlock.
    with (
        _recall(caller, command.user_id, command, embed) as own,
        _recall(caller, None, command, embed) as shared,
    ):
        assembly = Assembly(own, shared, node.settings)
        count = hooks.count_tokens or count_tokens
        made = assembly.build(command.session_id, command.budget, count, rerank)
        cold = not (own.shelves.episodes.items or own.shelves.notes.items)
        owner, known = own.ledger.owner, min(own.ledger.known, command.known_at or own.ledger.known)
    # The id begins with the owner's hash, so that an audit can find it without being told whose.
    id = f"{owner}{random_id()[:CONTEXT_SUFFIX]}"
    if node.settings.log_contexts:
        served = ContextServed(id, known, made.citations)
        node.unlogged.append(encode(served, caller.tenant, owner, caller.actor))
        node.loops["contexts"].wake()
    return Context(id, made.text, made.tokens, cold, made.turn_ids, [*ONBOARDING] if cold else [])


@contextmanager
def _recall(
    caller: Caller,
    user_id: str | None,
    command: commands.Search | commands.GetContext,
    embed: Embed,
) -> Iterator[Recall]:
    with caller.ledger(user_id) as ledger:
        shelves = _shelves(caller, ledger, command.known_at)
        clocks = command.valid_at, command.known_at
        yield Recall(ledger, shelves, command.query, embed, caller.node.settings, *clocks)


def _shelves(caller: Caller, ledger: Ledger, known_at: datetime | None) -> Shelves:
    """The present indexes stay in memory, with those of one past time beside them."""
    past = known_at if known_at is not None and known_at < ledger.known else None
    if past not in ledger.shelves:
        stores = caller.node.stores
        wanted = stores.embedding.load is not None and ledger.records
        if past is not None:
            ledger.shelves = {time: one for time, one in ledger.shelves.items() if time is None}
        ledger.shelves[past] = Shelves(
            past, stores.episodes.vectors(ledger.owner) if wanted else {}
        )
    shelves = ledger.shelves[past]
    shelves.update(ledger)
    return shelves


def _embedder(caller: Caller) -> Embed:
    """Several shelves may ask for the same text within one call."""
    load = caller.node.stores.embedding.load
    seen: dict[str, NDArray[np.float32]] = {}

    def embed(text: str) -> NDArray[np.float32] | None:
        if load is not None and text not in seen:
            seen[text] = load().embed_query(text)
        return seen.get(text)

    return embed


def _rerank(caller: Caller, query: str, matches: list[Match]) -> list[Match]:
    texts = [document_of(match.item).text for match in matches]
    return [matches[index] for index, _ in caller.hooks.rerank(query, texts)]
