"""Finds the standing instructions that a new one replaces, or that a withdrawal ends."""

import re

from msgspec.structs import replace

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.instructions.reading import split
from turnlog.language.rules.instructions.rule import Rule, analysed, conflict
from turnlog.language.rules.linking.known import (
    RECENT,
    Known,
    Said,
    drawing_on,
    ending,
    taking_place_of,
)
from turnlog.language.rules.stems import stems
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.values import normal, overlaps

_MOST_OF_IT = 0.6


def link_instruction(new: Said, known: Known) -> list[Claim]:
    claim, unbound = new.claim, new.claim.attribute == ANY_ATTRIBUTE
    standing = known.rules_like(claim.about, new.rule)
    if claim.change != "state" and not unbound:
        # The opposite of a new rule has seldom been said, and ending it costs the resolver a scan.
        value = normal(claim.value)
        return [claim] if any(overlaps(normal(old.claim.value), value) for old in standing) else []
    if claim.change == "end":
        withdrawn = _withdrawn(claim.value, claim.replaces or "either", standing, new)
        return [ending(claim, old) for old in withdrawn]
    rivals = [
        old for old in _rivals(new, standing) if old.claim.value.lower() != claim.value.lower()
    ]
    if not unbound:
        # One language replaces another without help.
        return taking_place_of(new, [old for old in rivals if claim.many or old.claim.many])
    if not rivals:
        return []
    claim, was = replace(claim, attribute="instruction"), rivals[0].claim
    if was.condition and not claim.condition:  # "Use MLA instead" keeps the old condition
        value, text = f"{claim.value} {was.condition}", f"{claim.text} ({was.condition})"
        claim = drawing_on(replace(claim, value=value, text=text, condition=was.condition), was)
    return taking_place_of(new.saying(claim), rivals)


def _rivals(new: Said, standing: list[Said]) -> list[Said]:
    rule = new.rule
    revises = bool(cue("replaces").search(new.claim.quote) or rule.rejected)
    found = [
        old
        for old in standing
        if _same_occasion(new, old, revises) and conflict(rule, old.rule, revises)
    ]
    if rule.rejected:
        rejected = f"{rule.rejected} {split(new.claim.value)[0]}"
        found += _withdrawn(rejected, "request", standing, new)
    elif not found and re.search(r"\binstead\b", new.claim.quote, re.IGNORECASE):
        found = [old for old in standing if _is_instead_of(new, old)][:1]
    return list(dict.fromkeys(found))


def _same_occasion(new: Said, old: Said, revises: bool) -> bool:
    mine, theirs = new.rule.condition, old.rule.condition
    if mine == theirs:
        return True
    if not theirs:
        return mine <= old.rule.action
    if mine:
        return revises and (mine <= theirs or theirs <= mine)
    # "Never show prices" overrules "show prices when I ask about wine".
    overrules = new.rule.forbids and not old.rule.forbids
    return overrules or theirs <= new.rule.action or (revises and new.turn - old.turn <= RECENT)


def _is_instead_of(new: Said, old: Said) -> bool:
    """A bare "instead" means the instruction for the same occasion, or one like it just given."""
    if new.rule.condition:
        return new.rule.condition == old.rule.condition
    recent = new.turn - old.turn <= RECENT and new.claim.attribute != ANY_ATTRIBUTE
    return recent or bool(new.rule.rest & old.rule.rest)


def _withdrawn(words: str, of: str, standing: list[Said], new: Said) -> list[Said]:
    """The instructions that account best for the words, if they account for most of them."""
    rule = analysed(words)
    if not (rule.action or rule.condition):  # "Forget that last rule"
        last = [old for old in standing[:1] if new.turn - old.turn <= RECENT or "last" in words]
        return last if cue("points_back").search(words) else []
    scores = {old: _fit(rule, of, old.rule) for old in standing}
    best = max(scores.values(), default=0)
    return [old for old, score in scores.items() if score == best >= _MOST_OF_IT]


def _fit(withdrawn: Rule, of: str, rule: Rule) -> float:
    """About the share of a withdrawal's words that an instruction has."""
    wanted, theirs = withdrawn.action | withdrawn.condition, rule.action | rule.condition
    theirs |= stems(rule.rejected)
    if of != "either" and withdrawn.condition and not withdrawn.condition & theirs:
        return 0
    if of == "ban" and not rule.forbids:  # "Long answers are fine" ends "keep answers short"
        other = withdrawn.options != rule.options
        return other and conflict(withdrawn._replace(forbids=False), rule, False)
    if of == "request" and rule.forbids:
        return 0
    nouns, whole = withdrawn.objects | withdrawn.condition, rule.objects and rule.objects <= wanted
    share = len(nouns & theirs) / len(nouns) + 0.25 * bool(whole) + 0.01 * len(wanted & theirs)
    if of == "either" or not withdrawn.action or withdrawn.action & rule.action:
        return share
    # "Brief" for "short".
    return share + _MOST_OF_IT if withdrawn.options.items() & rule.options.items() else 0
