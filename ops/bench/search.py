"""Warm `search` and idle `context`, against the bare query embedding."""

from collections.abc import Iterator
from pathlib import Path

from turnlog.ops.bench.product import opened, searches, settle, take_in, warm
from turnlog.ops.bench.rows import Row
from turnlog.ops.bench.timing import milliseconds, p50, p95
from turnlog.ops.bench.workload import Workload, batches
from turnlog.projections.vectors.embedder import load_embedder


def run(work: Workload, folder: Path) -> Iterator[Row]:
    model, users = load_embedder(work.embedder), work.users()
    bare, found, assembled = list[float](), list[float](), list[float]()
    with opened(folder / "memory", work.embedder) as memory:
        take_in(memory, (turn for user in users for turn in work.conversations[user]))
        settle(memory)
        for user in users:
            warm(memory, user, work.conversations[user])
            for block in batches(work.questions[user], 25):
                bare += [milliseconds(model.embed_query, question) for question in block]
                found += searches(memory, user, block)
        # Contexts come last: logging them makes background work, which would slow the baselines.
        for user in users:
            memory.context("Hello", user_id=user)
            for question in work.questions[user]:
                assembled.append(milliseconds(memory.context, question, user_id=user))
    note = f"{len(found):,} questions, each about one user"
    against = "bare query embedding"
    yield Row("warm `search`, p50", p50(found), "ms", against, p50(bare), ("at most", 2), note=note)
    yield Row(
        "`context`, p95, idle", p95(assembled), "ms", "`search` p50", p50(found), ("at most", 4)
    )
