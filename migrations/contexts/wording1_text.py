"""A turn's text as format 1 read it. Audits need this never to change."""

import json
from typing import Any

from turnlog.schemas.turn import Turn

_TEXT_BLOCKS = ("text", "input_text", "output_text")


def full_text(turn: Turn) -> str:
    if turn.tool_calls is None and isinstance(turn.content, str):
        return turn.content
    blocks = turn.content if isinstance(turn.content, list) else []
    parts = [turn.content] if isinstance(turn.content, str) else []
    parts += [_describe(block) for block in blocks]
    parts += [_call(call.get("function", call)) for call in turn.tool_calls or []]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    return "\n".join(part for part in parts if part)


def _text(block: dict[str, Any]) -> str:
    text = block.get("text")
    return text if block.get("type", "text") in _TEXT_BLOCKS and isinstance(text, str) else ""


def _describe(block: object) -> str:
    if not isinstance(block, dict):
        return block if isinstance(block, str) else ""
    match block.get("type"):
        case "tool_use" | "server_tool_use":
            return _call(block)
        case "tool_result":
            result = block.get("content")
            parts = result if isinstance(result, list) else [result]
            return f"[tool result] {_joined([_describe(part) for part in parts])}"
        case "image" | "image_url" | "input_image":
            return "[image]"
        case _:
            return _text(block)


def _call(call: object) -> str:
    if not isinstance(call, dict):
        return "[tool call]"
    arguments = call.get("input", call.get("arguments", ""))
    shown = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return f"[tool call] {call.get('name', '')} {shown}".rstrip()
