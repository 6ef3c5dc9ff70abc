"""JSON Schemas for programs in other languages. Run this module to write them again."""

import json
from pathlib import Path
from typing import Any

import msgspec

from turnlog.schemas.codec import Envelope
from turnlog.schemas.turn import Turn

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def turn_schema() -> dict[str, Any]:
    """What a producer may send. `content` can be left out only beside `tool_calls`."""
    schema: dict[str, Any] = msgspec.json.schema(Turn)["$defs"]["Turn"]
    content = {"required": ["content"], "properties": {"content": {"type": ["string", "array"]}}}
    calls = {"required": ["tool_calls"], "properties": {"tool_calls": {"type": "array"}}}
    schema["properties"]["timestamp"]["description"] = "ISO 8601. No zone means UTC."
    return schema | {"anyOf": [content, calls], "not": {"required": ["tenant"]}}


def generated() -> dict[str, str]:
    schemas = {"turn.v1.json": turn_schema(), "event.v1.json": msgspec.json.schema(Envelope)}
    return {name: json.dumps(_DIALECT | one, indent=2) + "\n" for name, one in schemas.items()}


if __name__ == "__main__":
    for name, text in generated().items():
        (Path("schemas/json") / name).write_text(text)
