"""Loads the word lists, cues, attributes and patterns that the extractor runs on."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal

import msgspec

from turnlog.schemas.claim import FactKind

Extent = Literal["noun", "phrase", "title", "clause", "token"]


class Attribute(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of attributes.toml, which explains the fields."""

    text: str
    kind: FactKind = "fact"
    many: bool = False
    second: bool = False
    extent: Extent = "noun"
    accept: tuple[str, ...] = ("any",)
    refuse: tuple[str, ...] = ()
    refuse_head: tuple[str, ...] = ()
    weak: bool = False


@dataclass(frozen=True)
class Slot:
    group: str
    ends: bool
    choices: tuple[tuple[str, tuple[str, ...]], ...]
    """Attribute names, each with the tests of which a value must pass one."""


USER = "user"
POSSESSIVE = "my"

_VERBS = re.compile(r"^[a-z|()]+ |^.*", re.DOTALL)
_PLAIN_START = re.compile(r"([a-z]+|\([a-z |]+\)) (?![?*])")
_SLOT = re.compile(r"\{(-?)([a-z][a-z_:,|]*)(?:=([^{}]+))?\}")


@dataclass(frozen=True)
class Pattern:
    source: str
    speaker_only: bool = False
    fallback: bool = False
    text: str | None = None

    @cached_property
    def slots(self) -> list[Slot]:
        return [
            Slot(f"slot{match.start()}", bool(match[1]), tuple(map(_choice, match[2].split("|"))))
            for match in _SLOT.finditer(self.source)
        ]

    @cached_property
    def regex(self) -> re.Pattern[str]:
        def group(match: re.Match[str]) -> str:
            if match[3]:
                return rf"(?P<slot{match.start()}>{match[3]})\b"
            last = match.end() == len(self.source)
            return f"(?P<slot{match.start()}>{'.+' if last else '[^;:!?]{1,70}?'})"

        return _compile(_SLOT.sub(group, self.source))


@dataclass(frozen=True)
class Rewrite:
    """An entry of rewrites.toml."""

    match: str
    to: str

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return _compile(self.match)

    def apply(self, text: str) -> str:
        return self.regex.sub(lambda found: self.to.format_map(found.groupdict("")), text, count=1)


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("data", f"{name}.toml").read_text("utf-8"))


def _choice(choice: str) -> tuple[str, tuple[str, ...]]:
    name, _, tests = choice.partition(":")
    return name, tuple(tests.split(",")) if tests else ATTRIBUTES[name].accept


@cache
def _any_of(name: str) -> str:
    """A word list, longest first. Grouping by initial spares the matcher most of the entries."""
    endings: dict[str, list[str]] = {}
    for entry in sorted(WORDS[name], key=lambda entry: (-len(entry), entry)):
        endings.setdefault(re.escape(entry[0]), []).append(re.escape(entry[1:]))
    groups = (f"{initial}(?:{'|'.join(rest)})" for initial, rest in endings.items())
    return f"(?:{'|'.join(groups)})"


def _compile(source: str) -> re.Pattern[str]:
    def term(match: re.Match[str]) -> str:
        if match[1] in _CUES:
            return f"(?:{expand(_CUES[match[1]])})"
        return _any_of(match[1])

    def expand(part: str) -> str:
        return re.sub(r"(?<!\?P)<([a-z_]+)>", term, re.sub(r"\n\s*", "", part.strip()))

    return re.compile(expand(source), re.IGNORECASE)


@cache
def cue(name: str) -> re.Pattern[str]:
    """A named expression from cues.toml."""
    return _compile(_CUES[name])


def _patterns(section: str) -> Iterator[tuple[dict[str, Any], Pattern]]:
    for group in (group for part in _PATTERNS for group in part.get(section, ())):
        for source in group["match"]:
            options = {name: value for name, value in group.items() if name not in ("match", "on")}
            yield group, Pattern(source.strip(), **options)


def _by_verb() -> dict[str, list[Pattern]]:
    index: dict[str, list[Pattern]] = {}
    for _, pattern in _patterns("predicate"):
        for verb in re.split("[ <]", pattern.source)[0].strip("()").split("|"):
            index.setdefault(verb, []).append(pattern)
    return index


def _next_words(words: str) -> list[str]:
    """The words with which this part of a pattern must start, if it plainly lists them."""
    match = _PLAIN_START.match(words.replace("an? ", "(a|an) ", 1))
    return [one.split()[0] for one in match[1].strip("()").split("|")] if match else []


@cache
def _by_next_word(verb: str) -> dict[str, list[Pattern]]:
    """A verb's patterns, in order, by the word after it. Under "" are those for any other word."""
    if verb == POSSESSIVE:
        starts = [(pattern, _next_words(pattern.source)) for pattern in POSSESSIVES]
    else:
        starts = [(one, _next_words(_VERBS.sub("", one.source))) for one in PREDICATES[verb]]
    return {
        word: [pattern for pattern, words in starts if not words or word in words]
        for word in {"", *(word for _, words in starts for word in words)}
    }


def candidates(verb: str, rest: str) -> list[Pattern]:
    """The patterns worth trying on the words after a verb, or after POSSESSIVE."""
    if verb not in PREDICATES and verb != POSSESSIVE:
        return []
    index = _by_next_word(verb)
    return index.get(rest.partition(" ")[0].lower()) or index[""]


def is_one_of_several(role: str) -> bool:
    """One friend's name does not replace another's, but a new manager's replaces the old one's."""
    head = role.rpartition(" ")[2]
    return head in _SEVERAL and head not in WORDS["one_at_a_time"]


def _by_trigger(groups: Iterable[dict[str, Any]]) -> dict[bytes, list[int]]:
    index: dict[bytes, list[int]] = {}
    for number, group in enumerate(groups):
        for entry in group["on"].split():
            for word in WORDS[entry[1:-1]] if entry.startswith("<") else [entry]:
                index.setdefault(word.encode(), []).append(number)
    return index


WORDS: dict[str, frozenset[str]] = {
    name: frozenset(entry.replace("_", " ") for entry in entries.split())
    for topic in ("grammar", "verbs", "people", "things")
    for name, entries in _load(f"words_{topic}").items()
}
_SEVERAL = WORDS["acquaintance"] | WORDS["kin"] | {"cousin", "aunt", "uncle", "student", "employee"}
ATTRIBUTES = msgspec.convert(_load("attributes"), dict[str, Attribute])
_CUES: dict[str, str] = (
    _load("cues") | _load("cues_figures") | _load("cues_instructions") | _load("cues_context")
)
# The order matters: of a verb's patterns, the first that fits wins.
_PATTERNS = [_load(f"patterns_{topic}") for topic in ("home_work", "personal", "phrases")]

PREDICATES = _by_verb()
POSSESSIVES = [pattern for _, pattern in _patterns("possessive")]
SENTENCES = [pattern for _, pattern in _patterns("sentence")]
TRIGGERS = _by_trigger(group for group, _ in _patterns("sentence"))

_REWRITES = _load("rewrites")["rewrite"]
REWRITES = [Rewrite(entry["match"], entry["to"]) for entry in _REWRITES]
REWRITE_TRIGGERS = _by_trigger(_REWRITES)
