"""What callers pass to `add`, as validated turns with ids."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from turnlog.schemas.codec import random_id
from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.turn import Turn, parse_turn

Message = str | Mapping[str, Any]
Messages = Message | Iterable[Message]


def to_turns(
    messages: Messages,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    agent_id: str | None = None,
    timestamp: datetime | str | None = None,
) -> list[Turn]:
    """Keywords fill what a turn leaves out. One bad turn refuses them all."""
    fill = {"user_id": user_id, "session_id": session_id, "agent_id": agent_id}
    defaults = {name: v for name, v in {**fill, "timestamp": timestamp}.items() if v is not None}
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        return [_turn(messages, defaults)]
    turns = []
    for number, message in enumerate(messages, 1):
        try:
            turns.append(_turn(message, defaults))
        except InvalidInputError as error:
            raise type(error)(f"turn {number}: {error}") from None
    return turns


def _turn(message: object, defaults: Mapping[str, object]) -> Turn:
    if isinstance(message, str):
        message = {"role": "user", "content": message}
    if isinstance(message, Mapping):
        message = {**defaults, **{key: v for key, v in message.items() if v is not None}}
        if "id" not in message:
            message["id"] = random_id()
    return parse_turn(message)
