"""Compares a value with an attribute's others: "to hike" is "hiking", and three dogs were two."""

import re

from msgspec.structs import replace

from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.linking.known import (
    Known,
    Said,
    drawing_on,
    taking_place_of,
)
from turnlog.language.rules.stems import key_words, stem, stems
from turnlog.schemas.claim import Claim
from turnlog.schemas.values import normal

_COUNT = re.compile(
    rf"\bv?\d[\d.,]*(?:[a-z]{{1,3}}\b)?|\b(?:{'|'.join(sorted(WORDS['numeral']))})\b", re.I
)
_THINGS = WORDS["consumable"] | WORDS["pet"] | WORDS["common_pet"] | WORDS["vehicle"]
_THINGS |= {"box", "train", "book"}
_ANY_USE = stems("user uses runs running takes owns keeps")
_OPPOSITE = {"likes": "dislikes", "dislikes": "likes"}


def among_values(new: Said, known: Known) -> list[Claim]:
    """Another wording repeats a value. Another count, dose or version takes its place."""
    claim = new.claim
    alike = _alike(claim, known)
    if not alike or any(normal(old.claim.value) == normal(claim.value) for old in alike):
        return [claim]
    counts = _COUNT.findall(claim.value)
    recounted = [old for old in alike if counts and _COUNT.findall(old.claim.value) != counts]
    if not recounted:
        was = alike[0].origin
        return [drawing_on(replace(claim, value=was.value), was)]
    at = max(0, claim.quote.find(claim.value))
    besides = cue("besides").search(claim.quote, max(0, at - 20), at + len(claim.value) + 10)
    # Another number makes another thing of a film or a flat. Only some attributes hold counts.
    if (
        besides
        or claim.attribute not in WORDS["counted_attribute"]
        or claim.change in ("end", "deny")
    ):
        return [claim]
    # "Node 20 for the worker" leaves "Node 18 for the API".
    told = set(uncounted(claim.text)) - _ANY_USE
    recounted = [old for old in recounted if told <= set(uncounted(old.claim.text))]
    if len({frozenset(uncounted(old.claim.text)) - _ANY_USE for old in recounted}) != 1:
        return [claim]
    stated, *ended = taking_place_of(new, recounted)
    return [replace(stated, change="state"), *ended]


def uncounted(value: str) -> list[str]:
    """A value's stems, without its count, dose or version."""
    return [stem(word) for word in key_words(_COUNT.sub("", value)) if word not in WORDS["dose"]]


def _alike(claim: Claim, known: Known) -> list[Said]:
    words, attributes = (
        set(uncounted(claim.value)),
        (claim.attribute, _OPPOSITE.get(claim.attribute)),
    )
    return [
        old
        for old in known.sharing(claim.about, words)
        if old.claim.attribute in attributes
        and words <= old.words
        and set(uncounted(old.claim.value)) == words
        and _same_sort(claim, old.claim)
    ]


def _same_sort(one: Claim, other: Claim) -> bool:
    """ "Fish" is not "fishing"."""
    if _is_activity(one) == _is_activity(other):
        return True
    thing = other if _is_activity(one) else one
    return thing.value.lower().removesuffix("s") not in _THINGS


def _is_activity(claim: Claim) -> bool:
    return "ing " in f"{claim.value} " or f" to {claim.value}" in claim.text
