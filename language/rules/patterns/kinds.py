"""Decides whether some words are a value, and of which attribute."""

import re
from itertools import pairwise
from typing import NamedTuple

from turnlog.language.rules.grammar import ATTRIBUTES, WORDS, Attribute, Extent, Slot

_DRAWN_OUT = re.compile(r"([a-z])\1\1$")
JOINS = frozenset(
    {",", "and", "or", "nor", "plus", "&", "especially", "particularly", "mostly", "mainly", "like"}
)
ARTICLES = frozenset({"a", "an", "the", "some", "any", "both", "also", "another"})
_OWNED = (
    WORDS["vehicle"]
    | WORDS["feature"]
    | WORDS["possession"]
    | {"job", "friends", "parents", "family"}
)
_NOT_NAMES = frozenset[str]().union(
    *map(
        WORDS.__getitem__,
        ("nationality", "religion", "diet", "place", "tool", "tier", "job", "trait"),
    )
)
_ONLY_NAMES = WORDS["first_name"] - _NOT_NAMES
_AGENT = re.compile(r"(?:er|or|ist|ian|ant|ent|man|ic|ie|ee|at|ete|phile|head|worm|crat)s?$")
_DEGREES = WORDS["trait"] | WORDS["condition"]
_VERBS = (WORDS["plain_verb"] | WORDS["bare_verb"] | WORDS["errand"]) - {"work", "sleep", "check"}
_PRODUCT = re.compile(r"[a-z][A-Z]|[a-zA-Z]\d|\.js$")
_DRUG = re.compile(
    r"..(?:pril|sartan|olol|statin|[mn]ab|nib|azole|xaban|formin|dipine|cillin|mycin|cycline|oxetine"
    r"|faxine|pram|zepam|zolam|triptan|tidine|gliptin|flozin|glutide|semide|thiazide|oxacin|profen"
    r"|isone|olone|odone|apine|tyline|trigine|lukast|terol|tamol|grel|purinol|thyroxine|irizine)$"
)
_NOTABLE = WORDS["pastime"] | WORDS["place"] | WORDS["occasion"] | WORDS["school"]
_EVERYDAY = WORDS["field"] | WORDS["business"] | WORDS["abstract"] | WORDS["not_name"]
_DANGLING = WORDS["preposition"] | WORDS["adverb"] | WORDS["dangling"] | ARTICLES | JOINS


class Value(NamedTuple):
    attribute: str
    text: str


def accepted(slot: Slot, item: list[str]) -> Value | None:
    extent = ATTRIBUTES[slot.choices[0][0]].extent
    tokens = _bare(item, extent)
    if not tokens or len(tokens) > (14 if extent == "clause" else 8):
        return None
    words = [token.lower() for token in tokens]
    endings = heads(words)
    for name, tests in slot.choices:
        for test in tests:
            known = WORDS.get(test)
            passes = _passes(test, item, tokens, words) if known is None else endings & known
            if passes and not _refused(ATTRIBUTES[name], words):
                # "A peanut allergy" and "allergic to peanuts" are one fact.
                plural = name == "allergies" and words[-1] in WORDS["counted"]
                return Value(name, " ".join(tokens) + "s" * plural)
    return None


def _refused(attribute: Attribute, words: list[str]) -> bool:
    if " ".join(words) in WORDS["place"] and attribute.refuse_head:
        return False
    if len(words) == 1 and attribute.extent == "phrase" and words[0] in WORDS["adjective"]:
        return True
    if "possession" in attribute.accept and " ".join(words) in WORDS["commonplace"]:
        return True
    if "common_pet" in attribute.accept and words[-1][0].isdigit():
        return True  # "Python 3"
    uncountable = "job" in attribute.accept or attribute is ATTRIBUTES["activities"]
    if uncountable and any(word[0] in "0123456789$€£" for word in words):
        return True  # "inviting 10 artists" is no job, and "walk 6,000 steps" is a figure
    if "job" in attribute.accept and words[0].removesuffix("'s") in _ONLY_NAMES:
        return True  # "Pete's manager" is a tie to Pete, not a trade
    return any(words[-1] in WORDS[name] for name in attribute.refuse_head) or any(
        not WORDS[name].isdisjoint(words) for name in attribute.refuse
    )


def _bare(item: list[str], extent: Extent) -> list[str]:
    start, end = 0, len(item)
    while start < end and item[start].lower() in ARTICLES:
        if item[start] == "The":
            break
        start += 1
    if 0 < start < end - 1 and item[start] in ("little", "bit") and item[-1] in _DEGREES:
        start += 1
    if extent == "phrase":
        end = next((at for at in range(start + 2, end - 1) if _is_aside(item, at)), end)
    if extent == "phrase" and (end - start > 8 or not WORDS["pointer"].isdisjoint(item)):
        # Keep what stands alone: "reading books", from "reading books about them".
        last = next((at for at, token in enumerate(item) if token in WORDS["pointer"]), end)
        cuts = [at for at in range(start, min(start + 9, last)) if item[at] in WORDS["preposition"]]
        end = cuts[-1] if cuts else end
        end -= 2 * (
            end - start > 3 and item[end - 2] == "to" and item[end - 1] in WORDS["light_verb"]
        )
    if end - start > 1 and item[end - 1] in WORDS["trailing_participle"]:
        end -= 1
    while end > start and item[end - 1].lower() in _DANGLING and item[end - 1].islower():
        if item[start:end] == ["plus"]:
            break
        end -= 1
    return item[start:end]


def _is_aside(item: list[str], at: int) -> bool:
    """Where a phrase turns to its purpose ("to relax") or trails off ("in some places")."""
    if item[at] == "to":
        return item[at + 1] in _VERBS and item[at - 1] not in ("how", "learning", "able")
    return item[at] in WORDS["preposition"] and item[at + 1] in ("some", "any", "certain")


def _passes(test: str, item: list[str], tokens: list[str], words: list[str]) -> bool:
    match test:
        case "any":
            return _stands_alone(tokens, words)
        case "specific":
            owned = words[0] == "my" and words[-1] in _OWNED
            abstract = tokens[-1] in WORDS["abstract"] or tokens[0] in WORDS["abstract"]
            friend = len(tokens) == 1 and tokens[0].istitle() and words[0] in _ONLY_NAMES
            general = not (abstract or friend or _points(item, words) or _is_one_case(words))
            return owned or (general and _stands_alone(tokens, words))
        case "only_tiers":
            return all(word in WORDS["tier"] for word in words) and item[:2] != ["the", "team"]
        case "bare":
            plain = len(item) == len(tokens) <= 3 and _EVERYDAY.isdisjoint(words)
            return plain and not words[0].endswith("ing") and _stands_alone(tokens, words)
        case "person":
            return _is_person(words)
        case "proper":
            capital = tokens[0][0].isalpha() and not tokens[0].islower()
            return capital and words[0] not in WORDS["vague"]
        case "name":
            named = all(token.istitle() or token in WORDS["first_name"] for token in tokens)
            return named and len(tokens) <= 3 and _NOT_NAMES.isdisjoint(words)
        case "notable":
            singulars = (word.removesuffix("s") for word in words)
            return not _NOTABLE.isdisjoint([*words, *singulars, *map(" ".join, pairwise(words))])
        case "product":
            return any(map(_PRODUCT.search, tokens))
        case "drug":
            return WORDS["not_modifier"].isdisjoint(words) and bool(_DRUG.search(words[-1]))
        case "activity":
            return words[0].endswith("ing") and words[0] not in WORDS["vague"]
    raise KeyError(test)


def _stands_alone(tokens: list[str], words: list[str]) -> bool:
    """Whether a value means anything outside its conversation."""
    if words[-1] in WORDS["vague_end"] or not any(map(str.isalpha, "".join(words))):
        return False
    if len(words) == 1 and (tokens[0] in WORDS["bare_verb"] or _DRAWN_OUT.search(words[0])):
        return False
    return words[0] not in WORDS["vague"] or (
        tokens[0].istitle() and words[0] not in WORDS["vague_end"]
    )


def _is_one_case(words: list[str]) -> bool:
    """True for "mixing a packet" and "having to wait", which need their conversation."""
    if len(words) < 3 or not words[0].endswith("ing"):
        return False
    if words[1] == "the":
        return words[0] not in WORDS["leisure_verb"] and words[2] not in WORDS["generic"]
    if words[1] in ("a", "an"):
        return words[0] not in WORDS["leisure_verb"]
    return words[:2] == ["having", "to"]


def _is_person(words: list[str]) -> bool:
    head = words[: words.index("of")] if "of" in words[1:] else words
    named = head[-1] in WORDS["sort_of_person"] or _AGENT.search(head[-1])
    return bool(named) and head[-1] not in WORDS["not_identity"]


def _points(item: list[str], words: list[str]) -> bool:
    """True for "the colours", but not for "the Beatles" or "the outdoors"."""
    generic = words[0] in WORDS["sort_of_thing"] if len(words) > 1 else words[0] in WORDS["generic"]
    return item[0] == "the" and item[1].islower() and not generic


def heads(words: list[str]) -> set[str]:
    """The endings by which a phrase can be known, less a version number or a plural."""
    if len(words) > 1 and words[-1].lstrip("v")[:1].isdigit():
        words = words[:-1]
    if len(words) > 6 or not WORDS["not_modifier"].isdisjoint(words[:-1]):
        return set()
    endings = [" ".join(words[-size:]) for size in (1, 2, 3)]
    return {*endings, *[ending.removesuffix("s") for ending in endings]}
