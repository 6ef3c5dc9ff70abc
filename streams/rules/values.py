"""Cuts bare values out of the words that fill a slot, and tests them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from turnlog.streams.rules.grammar import ATTRIBUTES, PREDICATES, WORDS, Attribute, Extent, Slot

_TOKEN = re.compile(r"[\w$€£#+.@&][\w'’.+#@&/%$-]*(?::\d\d\w*)?|[^\s\"“”*`']")
_WORD = re.compile(r"[\w$€£#+&]|\.\w")
_DRAWN_OUT = re.compile(r"([a-z])\1\1$")
_OWN = re.compile(r"^(?:my|our) ")
_JOINS = frozenset({",", "and", "or", "nor", "plus", "&", "especially", "particularly"})
_ARTICLES = frozenset({"a", "an", "the", "some", "any", "both", "also", "another"})
_STOPS: dict[Extent, frozenset[str]] = {
    "noun": WORDS["clause_stop"] | WORDS["phrase_stop"] | WORDS["preposition"],
    "phrase": WORDS["clause_stop"] | WORDS["phrase_stop"],
    "title": WORDS["clause_stop"] | WORDS["phrase_stop"],
    "clause": WORDS["clause_stop"],
}
_STOP_OPENERS = frozenset(stop.split()[0] for stop in _STOPS["noun"] if " " in stop)
_OWNED = WORDS["vehicle"] | WORDS["feature"] | WORDS["possession"] | {"job", "friends", "parents"}
_NOT_NAMES = ("nationality", "religion", "diet", "place", "tool", "tier", "job", "trait")
_NOTABLE = WORDS["pastime"] | WORDS["place"] | WORDS["occasion"] | WORDS["school"]
_DANGLING = WORDS["preposition"] | WORDS["adverb"] | WORDS["dangling"] | _ARTICLES | _JOINS


class Value(NamedTuple):
    attribute: str
    text: str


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
    if slot.ends:
        words = _OWN.sub("", words)
    items, tail = _items(_TOKEN.findall(words), first.extent, listed)
    values: list[Value] = []
    for item in items:
        value = next(chain(_accepted(slot, item), _accepted(slot, _core(item))), None)
        if value and (ATTRIBUTES[value.attribute].many or value[0] not in dict(values)):
            values.append(value)
        elif any("any" in tests for _, tests in slot.choices):
            break
    return Filled(values, tail)


def _items(tokens: list[str], extent: Extent, listed: bool) -> tuple[list[list[str]], str]:
    end = _end(tokens, extent)
    tail = tokens[end:]
    items: list[list[str]] = [[]]
    joins: list[str] = []
    for position, token in enumerate(tokens[:end]):
        word = token.lower()
        if word not in _JOINS or _binds(tokens, position, extent, listed):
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
    verbs = bool(tokens) and tokens[0] in WORDS["habit_verb"]
    for number, item in enumerate(items[1:], 1):
        if not item or (_opens_clause(item) and not (verbs and item[0] in WORDS["habit_verb"])):
            items = items[:number]
            break
    joins = joins[: max(len(items) - 1, 0)]
    # "pizza, great stuff" is no list, but "tea, jazz, chess" is.
    while joins and joins[-1] == "," and (len(joins) == 1 or set(joins) != {","}):
        if set(joins) == {","} and len(items[0]) == len(items[1]) == 1 and not tail:
            break
        joins.pop()
        items.pop()
    return items, " ".join(tail)


def _end(tokens: Sequence[str], extent: Extent) -> int:
    stops = _STOPS[extent]
    for position, token in enumerate(tokens):
        word = token.lower()
        if word in stops:
            if not _in_title(tokens, position):
                return position
        elif word in _STOP_OPENERS and _stops_here(tokens, position, stops):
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
    return verb and word not in _ARTICLES and len(item) > 1 and item[0].islower()


def _core(item: list[str]) -> list[str]:
    """The noun before a description: "cat", from "cat Leroy" or "cat sleeping nearby"."""
    for at, token in enumerate(item[1:], 1):
        follows_noun = item[at - 1].islower() and item[at - 1] not in _ARTICLES
        if follows_noun and (token in ("of", "name") or token.endswith("ing") or token.istitle()):
            return item[:at]
    return []


def _accepted(slot: Slot, item: list[str]) -> Iterator[Value]:
    for name, tests in slot.choices:
        attribute = ATTRIBUTES[name]
        tokens = _bare(item, attribute)
        if not tokens or len(tokens) > (14 if attribute.extent == "clause" else 8):
            continue
        words = [token.lower() for token in tokens]
        passes = any(_passes(test, item, tokens, words) for test in tests)
        if passes and not _refused(attribute, words):
            yield Value(name, " ".join(tokens))


def _refused(attribute: Attribute, words: list[str]) -> bool:
    if " ".join(words) in WORDS["place"] and attribute.refuse_head:
        return False
    return any(words[-1] in WORDS[name] for name in attribute.refuse_head) or any(
        not WORDS[name].isdisjoint(words) for name in attribute.refuse
    )


def _bare(item: list[str], attribute: Attribute) -> list[str]:
    start, end = 0, len(item)
    while start < end and item[start].lower() in _ARTICLES:
        if item[start] == "The":
            break
        start += 1
    if attribute.extent == "phrase" and (end - start > 8 or not WORDS["pointer"].isdisjoint(item)):
        # Keep what stands alone: "reading books", from "reading books about them".
        last = next((at for at, token in enumerate(item) if token in WORDS["pointer"]), end)
        cuts = [at for at in range(start, min(start + 9, last)) if item[at] in WORDS["preposition"]]
        end = cuts[-1] if cuts else end
    while end > start and item[end - 1].lower() in _DANGLING and item[end - 1].islower():
        if item[start:end] == ["plus"]:
            break
        end -= 1
    return item[start:end]


def _passes(test: str, item: list[str], tokens: list[str], words: list[str]) -> bool:
    if test in ("any", "specific"):
        titled = tokens[0].istitle() and (len(words) > 1 or words[0] not in WORDS["vague_end"])
        owned = words[0] == "my" and test == "specific" and words[-1] in _OWNED
        if words[0] in WORDS["vague"] and not (owned or titled):
            return False
        if words[-1] in WORDS["vague_end"] or not any(map(str.isalpha, "".join(words))):
            return False
        if len(words) == 1 and (tokens[0] in WORDS["bare_verb"] or _DRAWN_OUT.search(words[0])):
            return False
        # "the colours" points at something in the conversation; "the Beatles" does not.
        pointing = test == "specific" and item[0] == "the" and tokens[0].islower()
        return not pointing or words[0] in WORDS["generic"] or words[-1] in WORDS["generic"]
    if test == "proper":
        return not tokens[0].islower() and tokens[0][0].isalpha() and words[0] not in WORDS["vague"]
    if test == "name":
        if any(word in WORDS[other] for other in _NOT_NAMES for word in words):
            return False
        return len(tokens) <= 3 and all(
            token.istitle() or token in WORDS["first_name"] for token in tokens
        )
    if test == "notable":
        phrases = {
            *words,
            *(word.removesuffix("s") for word in words),
            *map(" ".join, pairwise(words)),
        }
        return not phrases.isdisjoint(_NOTABLE)
    if test == "product":
        return any(re.search(r"[a-z][A-Z]|[a-zA-Z]\d|\.js$", token) for token in tokens)
    if test == "activity":
        return words[0].endswith("ing") and words[0] not in WORDS["vague"] | WORDS["not_activity"]
    return _known(words, WORDS[test])


def _known(words: list[str], known: frozenset[str]) -> bool:
    """Whether the phrase ends in a known word. A version number or a plural is no obstacle."""
    if len(words) > 1 and words[-1].lstrip("v")[:1].isdigit():
        words = words[:-1]
    if len(words) > 6 or not WORDS["not_modifier"].isdisjoint(words[:-1]):
        return False
    endings = (" ".join(words[-size:]) for size in (1, 2, 3))
    return any(ending in known or ending.removesuffix("s") in known for ending in endings)
