"""Matches one sentence against the patterns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from turnlog.schemas.claim import Change
from turnlog.streams.rules.clauses import USER, Clause, asserted, clauses
from turnlog.streams.rules.grammar import (
    POSSESSIVES,
    PREDICATES,
    SENTENCES,
    TRIGGERS,
    WORDS,
    Pattern,
    cue,
)
from turnlog.streams.rules.sentences import vocabulary
from turnlog.streams.rules.values import fill
from turnlog.streams.rules.verbs import Predicate

_TRIGGER_WORDS = frozenset(TRIGGERS)


@dataclass(slots=True)
class Finding:
    attribute: str
    value: str
    change: Change
    clause: Clause
    tail: str = ""
    """The words after the value."""
    topic: str = ""
    """What a favourite is a favourite of, or whose name a name is."""
    text: str | None = None
    passing: bool = False
    """Mentioned on the way to saying something else."""


def findings(text: str, asks: bool) -> Iterator[Finding]:
    explained: set[int] = set()
    for clause in clauses(text, asks):
        if clause.predicate:
            found = _predicate(clause, clause.predicate)
            explained.update([len(clause.lead)] if found else [])
            yield from found
        else:
            yield from _first(POSSESSIVES, clause.words, clause)
            yield from _mention(clause)
    triggers = _TRIGGER_WORDS.intersection(vocabulary(text))
    if not triggers:
        return
    for number in sorted({number for word in triggers for number in TRIGGERS[word]}):
        pattern = SENTENCES[number]
        match = pattern.regex.search(text)
        if match and (match.start() not in explained or not pattern.fallback):
            lead, words = text[: match.start()], text[match.start() :]
            request = asks and cue("request").match(text)
            if asserted(lead, words, asks and not request):
                yield from _filled(pattern, match, Clause(USER, words, lead))


def _predicate(clause: Clause, predicate: Predicate) -> list[Finding]:
    plain = f"{predicate.verb} {predicate.rest}"
    negated, over = predicate.negated, predicate.over
    if negated and not over and (found := _first(PREDICATES["not"], f"not {plain}", clause)):
        return found
    if negated and (over or predicate.past or predicate.verb in WORDS["modal"]):
        return []
    found = _first(PREDICATES.get(predicate.verb, ()), plain, clause)
    if not (negated or over):
        return found
    # "I don't use Redis for sessions" does not say that Redis is gone.
    ended = [
        finding
        for finding in found
        if finding.change == "state"
        and (over or "no longer" in predicate.marks or cue("unqualified").match(finding.tail))
    ]
    for finding in ended:
        finding.change = "deny" if "never" in predicate.marks else "end"
    return ended


def _first(patterns: Iterable[Pattern], words: str, clause: Clause) -> list[Finding]:
    for pattern in patterns:
        if pattern.speaker_only and clause.about != USER:
            continue
        if (match := pattern.regex.match(words)) and (found := _filled(pattern, match, clause)):
            return found
    return []


def _filled(pattern: Pattern, match: re.Match[str], clause: Clause) -> list[Finding]:
    """A finding for each value, or none at all if any slot is left without one."""
    topic = (match.groupdict().get("topic") or "").lower()
    found: list[Finding] = []
    for slot in pattern.slots:
        words = match[slot.group]
        if words is None:
            continue
        change: Change = "end" if slot.ends else "state"
        if slot.ends and not words:
            found += [Finding(name, "", change, clause) for name, _ in slot.choices]
            continue
        values, tail = fill(slot, words)
        if not values:
            return []
        tail = f"{tail} {match.string[match.end(slot.group) :]}".strip()
        if values[0].attribute == "dislikes" and cue("restricted").match(tail):
            return []
        for name, value in values:
            # An ending goes to every attribute that the value could be held under.
            for attribute in [choice for choice, _ in slot.choices] if slot.ends else [name]:
                found.append(Finding(attribute, value, change, clause, tail, topic, pattern.text))
    return found


def _mention(clause: Clause) -> Iterator[Finding]:
    """To say "my dog" is to say that there is a dog."""
    match = cue("mention").match(clause.words) if clause.about == USER else None
    if match and match.lastgroup and not cue("bereft").search(f"{clause.lead} {clause.words}"):
        yield Finding(
            match.lastgroup, match[match.lastgroup].lower(), "state", clause, passing=True
        )
