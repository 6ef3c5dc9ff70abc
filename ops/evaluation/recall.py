"""Recall on labelled conversations, through the public `search`, with BM25 beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from turnlog.ops.evaluation.baselines import PassageBm25, TurnBm25
from turnlog.ops.evaluation.files import add_all, read_files
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import Turn, parse_id

if TYPE_CHECKING:
    from turnlog.memory import Memory


@dataclass(frozen=True, slots=True)
class Answers:
    """Of the questions that give their answer, how many have it in the context."""

    asked: int
    found: int
    passage_bm25: int

    @classmethod
    def of(cls, outcomes: Sequence[tuple[bool, bool]]) -> "Answers":
        return cls(len(outcomes), sum(o[0] for o in outcomes), sum(o[1] for o in outcomes))


@dataclass(frozen=True, slots=True)
class RecallReport:
    """Each recall is the mean percentage of a question's evidence that was found."""

    questions: int
    recall: float
    """Among the first k turns of `search`."""
    bm25: float
    """Among the first k turns of plain BM25."""
    in_context: float
    """Among the turns that `context` shows."""
    passage_bm25: float
    """Among the first k turns of BM25 over passages."""
    facts: Answers
    instructions: Answers


@dataclass(frozen=True, slots=True)
class Question:
    user_id: str
    text: str
    evidence: frozenset[str]
    answer: str | None = None
    instruction: bool = False
    """The answer is a standing instruction, and not a fact."""

    def answered_in(self, context: str) -> bool:
        return self.answer is not None and self.answer.lower() in context.lower()

    def recall(self, turn_ids: Iterable[str | None], k: int | None = None) -> float:
        """The percentage of the evidence among the first k distinct ids."""
        first = list(dict.fromkeys(turn_ids))[:k]
        return 100 * len(self.evidence.intersection(first)) / len(self.evidence)


def evaluate_recall(
    memory: "Memory", turns: Path, questions: Path, k: int = 10, budget: int = 2000
) -> RecallReport:
    """Add the turns to an empty memory, and ask it the questions. Both files are JSON Lines."""
    if k < 1 or budget < 1:
        raise InvalidInputError("k and budget must be at least 1")
    conversations, asked = read_labelled(turns, questions)
    add_all(memory, conversations.values())
    plain = {user_id: TurnBm25(said) for user_id, said in conversations.items()}
    passages = {user_id: PassageBm25(said) for user_id, said in conversations.items()}
    recalls, facts, instructions = [], list[tuple[bool, bool]](), list[tuple[bool, bool]]()
    for question in asked:
        text, user_id = question.text, question.user_id
        hits = memory.search(text, user_id=user_id, k=k)
        context = memory.context(text, user_id=user_id, budget=budget)
        recalls.append(
            (
                question.recall((one for hit in hits for one in hit.turn_ids), k),
                question.recall(plain[user_id].search(text), k),
                question.recall(context.turn_ids),
                question.recall(passages[user_id].search(text), k),
            )
        )
        if question.answer:
            ours = question.answered_in(context.text) and len(context.text) <= 5 * budget
            theirs = question.answered_in(passages[user_id].context(text))
            (instructions if question.instruction else facts).append((ours, theirs))
    recall, bm25, shown, by_passage = map(fmean, zip(*recalls, strict=True))
    answers = Answers.of(facts), Answers.of(instructions)
    return RecallReport(len(asked), recall, bm25, shown, by_passage, *answers)


def read_labelled(turns: Path, questions: Path) -> tuple[dict[str, list[Turn]], list[Question]]:
    """A question that nothing in the conversation answers has no recall, and is left out."""
    conversations, asked = read_files(turns, questions, _question)
    if not (answerable := [question for question in asked if question.evidence]):
        raise InvalidInputError(f"{questions}: a question needs evidence, and none has any")
    return conversations, answerable


def _question(raw: object) -> Question:
    match raw:
        case {"user_id": user, "question": str(text), "evidence": [*evidence], **rest}:
            user_id = parse_id(user, "user_id")
            ids = {parse_id(one, "evidence") for one in evidence}
            if user_id and text.strip() and None not in ids:
                answer = None if rest.get("answer") is None else str(rest["answer"])
                instruction = rest.get("category") == "instruction_following"
                return Question(user_id, text, frozenset(filter(None, ids)), answer, instruction)
    raise InvalidInputError(
        "a question needs user_id, question and evidence (a list of turn ids). "
        "For checks with a query, run `turnlog eval context`"
    )
