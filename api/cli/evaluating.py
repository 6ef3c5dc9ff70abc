"""Commands that score turnlog on labelled data."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from turnlog.cli.admin import PANEL
from turnlog.cli.common import (
    DATA,
    Embedder,
    Extractor,
    Json,
    Reranker,
    group,
)
from turnlog.cli.show import printable, show_json

evaluate = group("eval", "Measure an extractor, recall or contexts.", PANEL)
Unused = Annotated[Path, typer.Option("--data", help="Not used: this runs in a temporary folder.")]


@evaluate.command("facts")
def evaluate_facts(
    file: Path,
    extractor: Extractor = None,
    data: Unused = DATA,
    json: Json = False,
) -> None:
    """Score an extractor on a file of scenarios. Exits non-zero if any fails."""
    from turnlog.ops.evaluation import facts as eval_facts

    outcomes = eval_facts.evaluate_facts(file, extractor or "rules")
    passed = sum(one.passed for one in outcomes)
    if json:
        show_json({"passed": passed, "total": len(outcomes), "scenarios": outcomes})
    else:
        for one in outcomes:
            if not one.passed:
                print(printable(f"FAILED {one.name}: {'; '.join(one.problems)}"))
        print(f"{passed} of {len(outcomes)} scenarios passed")
    if passed < len(outcomes):
        sys.exit(1)


@evaluate.command("recall")
def evaluate_recall(
    turns: Path,
    questions: Path,
    k: Annotated[int, typer.Option("--k", "-k")] = 10,
    embedder: Embedder = None,
    reranker: Reranker = None,
    data: Unused = DATA,
    json: Json = False,
) -> None:
    """Measure recall@k and what reaches the context, with BM25 beside it."""
    from turnlog.memory import Memory
    from turnlog.ops.evaluation import recall as eval_recall

    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(folder, embedder=embedder, reranker=reranker, kafka="") as memory:
            report = eval_recall.evaluate_recall(memory, turns, questions, k)
    if json:
        return show_json(report)
    print(f"questions: {report.questions}")
    print(f"recall@{k}: {report.recall:.1f}")
    print(f"BM25 recall@{k}: {report.bm25:.1f}")
    print(f"BM25 over passages, recall@{k}: {report.passage_bm25:.1f}")
    for name, one in (
        ("asked-for fact", report.facts),
        ("standing instruction", report.instructions),
    ):
        if one.asked:
            beside = f"BM25 over passages: {one.passage_bm25}/{one.asked}"
            print(f"the {name} is in the context: {one.found}/{one.asked} ({beside})")
    return print(f"evidence inside a 2,000-token context: {report.in_context:.1f}")


@evaluate.command("context")
def evaluate_contexts(
    turns: Path,
    questions: Path,
    budget: Annotated[list[int] | None, typer.Option(help="In tokens. Repeatable.")] = None,
    embedder: Embedder = None,
    data: Unused = DATA,
    json: Json = False,
) -> None:
    """Measure whether contexts hold what each question needs."""
    from turnlog.memory import Memory
    from turnlog.ops.evaluation import contexts

    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(folder, embedder=embedder, kafka="") as memory:
            reports = contexts.evaluate_contexts(memory, turns, questions, budget or [2000])
    if json:
        return show_json(reports)
    for report in reports:
        print(f"budget {report.budget:,}, of which {report.mean_tokens:,.0f} tokens are used")
        for figure in report.figures:
            name = f"    {printable(figure.kind)}" if figure.kind else f"  {figure.measure}"
            share = figure.measure == contexts.EVIDENCE
            score = f"{figure.total / figure.questions:.1%}" if share else f"{figure.total:.0f}"
            print(f"{name}: {score} of {figure.questions}")
    return None
