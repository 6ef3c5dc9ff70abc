"""Cuts values, and lists of values, out of the words that fill a slot."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from turnlog.language.rules.grammar import (
    ATTRIBUTES,
    PREDICATES,
    WORDS,
    Extent,
    Slot,
    cue,
)
from turnlog.language.rules.patterns.kinds import ARTICLES, JOINS, Value, accepted, heads

_TOKEN = re.compile(
    r"[$€£]?\d{1,3}(?:,\d{3})+(?:\.\d+)?|[\w$€£#+.@&][\w'’.+#@&/%$-]*(?::\d\d\w*)?|[^\s\"“”*`']"
)
_WORD = re.compile(r"[\w$€£#+&]|\.\w")
_OWN = re.compile(r"^(?:my|our) ")
_STOPS: dict[Extent, frozenset[str]] = {
    "noun": WORDS["clause_stop"] | WORDS["phrase_stop"] | WORDS["preposition"],
    "phrase": WORDS["clause_stop"] | WORDS["phrase_stop"],
    "title": WORDS["clause_stop"] | WORDS["phrase_stop"],
    "clause": WORDS["clause_stop"],
}
_STOP_OPENERS = frozenset(stop.split()[0] for stop in _STOPS["noun"] if " " in stop)
_ACTIONS = WORDS["habit_verb"] | {"go", "work", "hang", "spend", "take", "collect", "learn"}
_EXAMPLES = WORDS["pastime"] | WORDS["consumable"] | WORDS["genre"] | WORDS["pet"]


class Filled(NamedTuple):
    values: list[Value]
    tail: str
    """The words after the last value."""


def fill(slot: Slot, words: str) -> Filled:
    """The values at the start of `words`: one, or a list where the slot's attributes allow."""
    first = ATTRIBUTES[slot.choices[0][0]]
    if first.extent == "token" or slot.choices[0][1] == ("exact",):
        return Filled([Value(slot.choices[0][0], words.strip())], "")
    listed = first.extent in ("noun", "phrase") and (first.many or len(slot.choices) > 1)
    # What follows an event's "and" has another verb, or none.
    listed = listed and slot.choices[0][0] not in ("event", "history")
    if slot.ends:
        words = _OWN.sub("", words)
    if "," in words:
        words = cue("adjective_comma").sub(r"\1", words)
    if listed and " and also " in words:
        words = words.replace(" and also ", " and ")
    items, tail = _items(_TOKEN.findall(words), first.extent, listed)
    values: list[Value] = []
    for item in items:
        if values and _continues(items[0], item):
            break
        value = accepted(slot, item) or accepted(slot, _core(item))
        if value and (ATTRIBUTES[value.attribute].many or value[0] not in dict(values)):
            values.append(value)
        elif any(tests[0] in ("any", "specific") for _, tests in slot.choices):
            break
    return Filled(values, tail)


def _continues(first: list[str], item: list[str]) -> bool:
    """True for "plots" in "getting lost in feelings and plots", which is no item of its own."""
    if "for" in first[1:]:  # "print for collecting and gifting"
        return heads(item).isdisjoint(_EXAMPLES)
    governed = len(first) > 2 and first[0].endswith("ing") and first[-2] in WORDS["preposition"]
    return governed and not item[0].endswith("ing") and heads(item).isdisjoint(_EXAMPLES)


def _items(tokens: list[str], extent: Extent, listed: bool) -> tuple[list[list[str]], str]:
    end = _end(tokens, extent)
    tail = tokens[end:]
    items: list[list[str]] = [[]]
    joins: list[str] = []
    for position, token in enumerate(tokens[:end]):
        word = token.lower()
        if word not in JOINS or _binds(tokens, position, extent, listed):
            items[-1].append(token)
        elif items[-1]:
            items.append([])
            joins.append(word)
        elif joins:
            joins[-1] = word
    if tail and _is_verb(tail[0].lower()) and items[-1]:
        # The last item is the subject of another clause.
        items.pop()
    if not listed:
        return items[:1], " ".join(tail)
    verbs = bool(tokens) and tokens[0] in _ACTIONS
    for number, item in enumerate(items[1:], 1):
        if not item or (_opens_clause(item) and not (verbs and item[0] in _ACTIONS)):
            items = items[:number]
            break
    joins = joins[: max(len(items) - 1, 0)]
    # "pizza, great stuff" is no list, but "tea, jazz, chess" is.
    while joins and joins[-1] == "," and (len(joins) == 1 or set(joins) != {","}):
        if set(joins) == {","} and len(items[1]) == 1 and len(items[0]) < 3 and not tail:
            break
        joins.pop()
        items.pop()
        if extent == "phrase" and len(items[-1]) > 2 and items[-1][-2] in ("a", "an"):
            # The comma of "making a warm, safe home" cut a noun from its adjective.
            return items[:-1], ""
    return items, " ".join(tail)


def _end(tokens: Sequence[str], extent: Extent) -> int:
    stops = _STOPS[extent]
    for position, token in enumerate(tokens):
        word = token.lower()
        if word in stops:
            if not _in_title(tokens, position) and not _gives_example(tokens, position):
                return position
        elif position and word in _STOP_OPENERS and _stops_here(tokens, position, stops):
            return position
        elif word in WORDS["time_unit"] and _is_span(tokens, position):
            return position - 1
        elif not token.isalpha() and token != "," and not _WORD.match(token):
            return position
    return len(tokens)


def _is_span(tokens: Sequence[str], position: int) -> bool:
    """True for "two years", but not for "two year old"."""
    count = tokens[position - 1].lower() if position else ""
    return (count.isdigit() or count in WORDS["count"]) and "old" not in tokens[position:][:2]


def _stops_here(tokens: Sequence[str], position: int, stops: frozenset[str]) -> bool:
    return any(" ".join(tokens[position : position + size]).lower() in stops for size in (2, 3))


def _gives_example(tokens: Sequence[str], position: int) -> bool:
    """True for "sports like tennis"."""
    return tokens[position] == "like" and bool(heads(list(tokens[position + 1 :][:1])) & _EXAMPLES)


def _in_title(tokens: Sequence[str], position: int) -> bool:
    token = tokens[position]
    return token in ("US", "IT") or (token.istitle() and token != "I" and "'" not in token)


def _binds(tokens: Sequence[str], position: int, extent: Extent, listed: bool) -> bool:
    """Whether a joining word is part of one value, as in "Johnson & Johnson"."""
    word = tokens[position].lower()
    if word == "plus" and (tokens[position] == "Plus" or position == 0):
        return True
    if word == "," or not 0 < position < len(tokens) - 1:
        return False
    if extent == "clause":
        return not _opens_clause(tokens[position + 1 : position + 3]) or word == "or"
    if " ".join(tokens[position - 1 : position + 2]).lower() in WORDS["pair"]:
        return True
    if listed:
        return False
    return word == "&" or (
        extent == "title" and not _opens_clause(tokens[position + 1 : position + 3])
    )


def _is_verb(word: str) -> bool:
    return word in WORDS["finite_verb"]


def _opens_clause(item: Sequence[str]) -> bool:
    word = item[0].lower()
    if word in WORDS["clause_opener"] or word in WORDS["past_verb"]:
        return True
    verb = word in PREDICATES or word in WORDS["adverb"] or word in WORDS["plain_verb"]
    return verb and word not in ARTICLES and len(item) > 1 and item[0].islower()


def _core(item: list[str]) -> list[str]:
    """The noun before a description: "cat", from "cat Leroy" or "cat sleeping nearby"."""
    for at, token in enumerate(item[1:], 1):
        follows_noun = item[at - 1].islower() and item[at - 1] not in ARTICLES | JOINS
        if follows_noun and (token in ("of", "name") or token.endswith("ing") or token.istitle()):
            return item[:at]
    return []
