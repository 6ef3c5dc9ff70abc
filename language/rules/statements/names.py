"""Reads the names of the people in the speaker's life, and of their projects and things."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnlog.language.rules.grammar import USER, WORDS, cue, is_one_of_several
from turnlog.language.rules.patterns.clauses import is_real
from turnlog.language.rules.statements.parts import Part
from turnlog.schemas.claim import ANY_ATTRIBUTE

_PETS = WORDS["common_pet"] | WORDS["pet"]
_NOT_NAMES = WORDS["tool"] | WORDS["tier"] | WORDS["not_name"] | WORDS["job"]


class Naming(NamedTuple):
    about: str
    attribute: str
    name: str
    clause: str
    """In the first person."""
    many: bool = False
    replaces: str | None = None


def namings(text: str, parts: Sequence[Part]) -> Iterator[Naming]:
    for match in (*cue("role_beside").finditer(text), *cue("switched_to").finditer(text)):
        if is_real(text[: match.start()], text[match.start() :]):
            yield from _person(match["role"], match["name"])
    for words in (part.words for part in parts if part.asserted):
        if role := cue("role_is").match(words) or cue("is_role").match(words):
            yield from _person(role["role"], role["name"])
        elif manager := cue("reports_to").match(words):
            yield from _person("manager", manager["name"])
        elif renamed := cue("renamed").match(words):
            yield _renamed(renamed)
        elif named := cue("thing_called").match(words):
            yield from _thing(named["thing"], named["name"], "is called")
        elif named := cue("making").match(words) or cue("codename").match(words):
            thing = (named["thing"] or "project").lower()
            yield from _thing(thing, named["name"], "is called", many=True)
        elif named := cue("thing_is").match(words):
            yield from _thing(named["thing"], named["name"], "is")


def _person(role: str, name: str) -> Iterator[Naming]:
    pointing = cue("points").fullmatch(name) or name.lower() in WORDS["function_word"]
    if not pointing and name.lower() not in _NOT_NAMES and not name.isupper():
        role = role.lower()
        yield Naming(role, "name", name, f"my {role}'s name is {name}", is_one_of_several(role))


def _thing(thing: str, name: str, verb: str, many: bool = False) -> Iterator[Naming]:
    refused = thing.rpartition(" ")[2] in _PETS or cue("secretive").search(thing)
    if not refused and not (name.isupper() and len(name) > 4):
        attribute = thing.lower().removesuffix(" name").replace(" ", "_")
        yield Naming(USER, f"{attribute}_name", name, f"my {thing} {verb} {name}", many)


def _renamed(match: re.Match[str]) -> Naming:
    name, old = match["name"], match["old"] or match["old2"] or ""
    if thing := match["thing"] or match["thing2"]:
        return Naming(USER, f"{thing.replace(' ', '_')}_name", name, f"my {thing} is called {name}")
    return Naming(USER, ANY_ATTRIBUTE, name, f"it is called {name}", replaces=old)
