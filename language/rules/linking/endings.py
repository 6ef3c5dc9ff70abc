"""Finds the facts that "I'm off warfarin" ends, and the decisions that a new one takes back."""

import re

from turnlog.language.rules.figures import figures, without
from turnlog.language.rules.grammar import WORDS
from turnlog.language.rules.linking.figures import topic
from turnlog.language.rules.linking.known import (
    ANY_DAY,
    Known,
    Said,
)
from turnlog.language.rules.linking.values import uncounted
from turnlog.language.rules.stems import naming_words, stem, stems
from turnlog.schemas.claim import Claim
from turnlog.schemas.values import normal

_KINDS = {
    stem(word): attribute for word, attribute in (pair.split(">") for pair in WORDS["kind_of"])
}
_RULES_OUT = {"employer": ("work_status", "unemployed"), "partner": ("marital_status", "single")}


def ceased(claim: Claim, known: Known) -> list[Said]:
    """The facts that are about the claim's words, and that the words do not merely narrow."""
    words = frozenset(map(stem, naming_words(claim.value)))
    found = [
        old for old in known.sharing(claim.about, words) if _can_end(old) and _is_named(old, words)
    ]
    # With two flights, "I cancelled my flight" does not say which.
    things = {topic(old, old.words) for old in found if old.is_measure}
    if found:
        return (
            found if len(things) < 2 else [old for old in found if topic(old, old.words) == words]
        )
    # "I sold my car" names a kind, and ends the only one of that kind.
    values = known.values(claim.about, _KINDS.get(min(words), "")) if len(words) == 1 else []
    return values if len(values) == 1 or re.search(r"\ball\b", claim.value) else []


def ruled_out(claim: Claim, known: Known) -> list[Said]:
    """Someone with a new job is no longer unemployed."""
    if claim.attribute not in _RULES_OUT or claim.change != "state":
        return []
    attribute, value = _RULES_OUT[claim.attribute]
    return [old for old in known.values(claim.about, attribute) if old.claim.value.lower() == value]


def reversed_by(claim: Claim, known: Known) -> list[Said]:
    """The decisions that this one takes back, or makes again with another date or figure."""
    return [
        old
        for old in (
            known.sharing(claim.about, stems(claim.value)) if claim.change == "state" else ()
        )
        if old.claim.kind == "decision" and _reverses(claim.value, old.claim.value)
    ]


def _reverses(new: str, old: str) -> bool:
    against = [value for value in (new, old) if value.startswith("not ")]
    if len(against) == 1:
        return stems(against[0]) <= stems(old if against[0] == new else new)
    return not against and _undated(new) == _undated(old) and normal(new) != normal(old)


def _undated(decision: str) -> frozenset[str]:
    """Its words without a day, time or sum. Any other figure says what was decided on."""
    found = figures(decision, ANY_DAY, "future")
    moving = [figure for figure in found if figure.measure in ("date", "time", "money")]
    return stems(without(decision, moving))


def _can_end(said: Said) -> bool:
    lasting = said.claim.attribute in WORDS["lasting_attribute"]
    return not lasting and said.claim.kind != "instruction"


def _is_named(old: Said, words: frozenset[str]) -> bool:
    """Giving up coffee leaves a liking for coffee cake, and "Redis for queues" leaves Redis."""
    claim = old.claim
    specific = {word for word in words if _KINDS.get(word) != claim.attribute}
    if not specific <= old.words | stems(claim.text):
        return False
    loosely = claim.attribute == "vehicle" or claim.attribute.endswith("_name")
    if old.is_measure or claim.kind == "decision" or loosely:
        return True
    return not words.isdisjoint(
        uncounted(re.split(r" (?:for|with|at|in|on) ", claim.value)[0])[-1:]
    )
