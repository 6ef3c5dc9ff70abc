"""Whether contexts hold what labelled questions need, through the public `context`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import msgspec

from turnlog.ops.evaluation.files import add_all, read_files
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.results import Context

if TYPE_CHECKING:
    from turnlog.memory import Memory

RIGHT, STALE = "contexts right", "stale contexts"
PREFERENCE, EVIDENCE = "preference in context", "evidence in context"
_MOST_CHARACTERS_PER_TOKEN = 5
_SHARE_OF_PREFERENCE = 0.7
_MARKED = re.compile(r"\d{4}-\d\d-\d\d|outdated")


class Check(msgspec.Struct, frozen=True):
    """One line of a file of questions. Which fields it has decides how it is scored."""

    user_id: str
    query: str = ""
    question: str = ""
    type: str = ""
    category: str = ""
    contains: list[str] | None = None
    lacks: list[str] = []
    outdated: list[str] = []
    preference: str | None = None
    answer: str | int | float | None = None
    evidence: list[str | int] | None = None

    def outcomes(self, context: Context, budget: int) -> Iterator[tuple[str, float]]:
        """Each measure that applies, from 0 to 1."""
        fits = len(context.text) <= _MOST_CHARACTERS_PER_TOKEN * budget
        text = context.text.lower()
        if self.contains:
            undated = [item for item in re.split(r"\n(?=- )", text) if not _MARKED.search(item)]
            stale = any(words.lower() in item for words in self.outdated for item in undated)
            whole = all(words.lower() in text for words in self.contains)
            leaks = any(words.lower() in text for words in self.lacks)
            yield RIGHT, fits and whole and not (leaks or stale)
            yield STALE, stale
        elif self.preference is not None:
            wanted = _words(str(self.answer or self.preference))
            best = max((len(wanted & _words(line)) for line in text.splitlines()), default=0)
            yield PREFERENCE, fits and best >= _SHARE_OF_PREFERENCE * len(wanted)
        elif self.evidence:
            ids = set(map(str, self.evidence))
            yield EVIDENCE, fits * len(ids.intersection(context.turn_ids)) / len(ids)


@dataclass(frozen=True, slots=True)
class Figure:
    measure: str
    kind: str | None
    """The questions' `type` or `category`, or None for all of them."""
    questions: int
    total: float


@dataclass(frozen=True, slots=True)
class ContextReport:
    budget: int
    mean_tokens: float
    figures: list[Figure]


def evaluate_contexts(
    memory: "Memory", turns: Path, questions: Path, budgets: Sequence[int]
) -> list[ContextReport]:
    """Add the turns to an empty memory, and ask for each question's context at each budget."""
    if min(budgets) < 1:
        raise InvalidInputError("a budget must be at least 1")
    conversations, checks = read_files(turns, questions, _check)
    add_all(memory, conversations.values())
    return [_report(memory, checks, budget) for budget in budgets]


def _report(memory: "Memory", checks: Sequence[Check], budget: int) -> ContextReport:
    tokens, scores = [], dict[tuple[str, str | None], list[float]]()
    for check in checks:
        context = memory.context(
            check.query or check.question, user_id=check.user_id, budget=budget
        )
        tokens.append(context.tokens)
        for measure, score in check.outcomes(context, budget):
            scores.setdefault((measure, None), []).append(score)
            if (kind := check.type or check.category) and measure != STALE:
                scores.setdefault((measure, kind), []).append(score)
    ordered = sorted(scores.items(), key=lambda pair: (pair[0][0], pair[0][1] or ""))
    figures = [Figure(*key, len(each), float(sum(each))) for key, each in ordered]
    return ContextReport(budget, fmean(tokens), figures)


def _check(raw: object) -> Check:
    try:
        check = msgspec.convert(raw, Check)
    except msgspec.ValidationError as error:
        raise InvalidInputError(str(error)) from None
    labelled = (check.contains, check.preference, check.evidence) != (None, None, None)
    if not ((check.query or check.question).strip() and labelled):
        raise InvalidInputError(
            "a question needs user_id, query or question, and contains, preference or evidence"
        )
    return check


def _words(text: str) -> set[str]:
    """Runs of four letters or more, each cut to five, so that endings do not matter."""
    return {word[:5] for word in re.findall(r"[^\W\d_]{4,}", text.lower())}
