"""Labelled conversations and their questions, from JSON Lines."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import msgspec

from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import Turn, decode_json, parse_turn

if TYPE_CHECKING:
    from turnlog.memory import Memory

_BATCH = 200


class _OfUser(Protocol):
    @property
    def user_id(self) -> str: ...


Item = TypeVar("Item")
Asked = TypeVar("Asked", bound=_OfUser)


def read_files(
    turns: Path, questions: Path, parse: Callable[[object], Asked]
) -> tuple[dict[str, list[Turn]], list[Asked]]:
    """Each user's turns, and the questions about them."""
    conversations: dict[str, list[Turn]] = {}
    for turn in _read_lines(turns, _turn):
        conversations.setdefault(turn.user_id, []).append(turn)

    def question(raw: object) -> Asked:
        parsed = parse(raw)
        if parsed.user_id not in conversations:
            raise InvalidInputError(f"its user_id has no turns in {turns}")
        return parsed

    return conversations, _read_lines(questions, question)


def add_all(memory: "Memory", conversations: Iterable[Sequence[Turn]]) -> None:
    for said in conversations:
        for start in range(0, len(said), _BATCH):
            memory.add([msgspec.to_builtins(turn) for turn in said[start : start + _BATCH]])
    memory.wait()


def _read_lines(path: Path, parse: Callable[[object], Item]) -> list[Item]:
    try:
        lines = Path(path).read_bytes().splitlines()
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    items = []
    for number, line in enumerate(lines, 1):
        try:
            items += [parse(decode_json(line))] if line.strip() else []
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}, line {number}: {error}") from None
    if not items:
        raise InvalidInputError(f"{path} is empty")
    return items


def _turn(raw: object) -> Turn:
    turn = parse_turn(raw)
    if turn.id is None:
        raise InvalidInputError("a turn needs an id, by which evidence names it")
    return turn
