"""Scores an extractor on a file of scenarios, through the public API."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from turnlog.schemas.errors import InvalidInputError
from turnlog.schemas.results import Fact
from turnlog.schemas.times import parse_time


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    problems: list[str]
    wrong: list[str]
    """The texts of unwanted facts that the last turn gave. An older one was only not replaced."""


class _Expectation(msgspec.Struct, forbid_unknown_fields=True):
    valid_at: str | None = None
    once: list[str] = []
    never: list[str] = []
    pinned: list[str] = []
    none: bool = False
    text_matches: str | None = None
    has: list[str] = []
    lacks: list[str] = []

    @property
    def wanted(self) -> list[str]:
        return [self.text_matches, *self.has] if self.text_matches else self.has


class _Scenario(msgspec.Struct):
    name: str
    turns: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    expect: Annotated[list[_Expectation], msgspec.Meta(min_length=1)] | _Expectation

    @property
    def expectations(self) -> list[_Expectation]:
        return self.expect if isinstance(self.expect, list) else [self.expect]


class _File(msgspec.Struct):
    scenarios: Annotated[list[_Scenario], msgspec.Meta(min_length=1)]


def evaluate_facts(path: Path, extractor: str, **settings: Any) -> list[Outcome]:
    """Adds each scenario's turns for a user of its own, in a temporary memory, and checks them."""
    from turnlog.memory import Memory

    scenarios = {f"scenario-{number}": case for number, case in enumerate(_read(path), 1)}
    outcomes = []
    with (
        tempfile.TemporaryDirectory(prefix="turnlog-eval-") as folder,
        Memory.open(folder, extractor=extractor, embedder="none", **settings) as memory,
    ):
        for user, scenario in scenarios.items():
            try:
                memory.add([turn | {"user_id": user} for turn in scenario.turns])
            except InvalidInputError as error:
                raise InvalidInputError(f"{path}: {user}: {error}") from error
        memory.wait()
        # A turn that failed has no facts, which would pass a check for their absence.
        failed = memory.sql("SELECT user_id FROM turns WHERE status = 'failed'")["user_id"]
        unread = set(failed.to_pylist())
        for user, scenario in scenarios.items():
            problems = ["extraction failed"] if user in unread else []
            wrong: list[str] = []
            for expected in scenario.expectations:
                facts = memory.facts(user_id=user, valid_at=expected.valid_at)
                wrong += _wrong(expected, facts, str(scenario.turns[-1].get("content")))
                when = f"at {expected.valid_at}" if expected.valid_at else "now"
                problems += [f"{when}: {problem}" for problem in _problems(expected, facts)]
            outcomes.append(Outcome(scenario.name, not problems, problems, wrong))
    return outcomes


def _read(path: Path) -> list[_Scenario]:
    try:
        scenarios = msgspec.json.decode(path.read_bytes(), type=_File).scenarios
        for expected in (check for scenario in scenarios for check in scenario.expectations):
            for pattern in (*expected.wanted, *expected.lacks):
                re.compile(pattern)
            if expected.valid_at is not None:
                parse_time(expected.valid_at)
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, re.error, ValueError) as error:
        raise InvalidInputError(f"{path} is not a scenario file: {error}") from error
    return scenarios


def _wrong(expected: _Expectation, facts: Sequence[Fact], last_turn: str) -> Iterator[str]:
    for fact in facts:
        barred = (word.casefold() in fact.value.casefold() for word in expected.never)
        lacking = (re.search(pattern, fact.text, re.IGNORECASE) for pattern in expected.lacks)
        unwanted = expected.none or (fact.about == "user" and any(barred)) or any(lacking)
        if unwanted and fact.quote in last_turn:
            yield fact.text


def _problems(expected: _Expectation, facts: Sequence[Fact]) -> Iterator[str]:
    def holding(word: str) -> list[Fact]:
        mine = (fact for fact in facts if fact.about == "user")
        return [fact for fact in mine if word.casefold() in fact.value.casefold()]

    def matches(pattern: str) -> bool:
        return any(re.search(pattern, fact.text, re.IGNORECASE) for fact in facts)

    if expected.none and facts:
        yield f"expected no facts, found {len(facts)}"
    for word in expected.once:
        if (count := len(holding(word))) != 1:
            yield f"expected one fact with {word!r}, found {count}"
    for word in expected.never:
        if count := len(holding(word)):
            yield f"expected no fact with {word!r}, found {count}"
    for word in expected.pinned:
        if not any(fact.pinned for fact in holding(word)):
            yield f"expected a pinned fact with {word!r}"
    for pattern in expected.wanted:
        if not matches(pattern):
            yield f"expected a fact whose text matches {pattern!r}"
    for pattern in filter(matches, expected.lacks):
        yield f"expected no fact whose text matches {pattern!r}"
