"""Matches one sentence against the patterns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from turnlog.language.rules.grammar import (
    POSSESSIVE,
    SENTENCES,
    TRIGGERS,
    USER,
    WORDS,
    Pattern,
    candidates,
    cue,
)
from turnlog.language.rules.patterns.clauses import Clause, asserted, subjects
from turnlog.language.rules.patterns.values import fill
from turnlog.language.rules.patterns.verbs import Predicate
from turnlog.schemas.claim import Change

_TRIGGER_WORDS = frozenset(TRIGGERS)
_TASTES = frozenset({"likes", "dislikes", "prefers", "activities", "hobbies", "habits"})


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


def findings(text: str, vocabulary: list[bytes], asks: bool) -> list[Finding]:
    found: list[Finding] = []
    explained: set[int] = set()
    for subject in subjects(text, asks):
        read = [(clause, _read(clause)) for clause in subject.clauses]
        if not any(stated for _, stated in read):
            continue
        if (kept := subject.kept(asks)) is not subject.clauses:
            read = [(clause, _read(clause)) for clause in kept]
        for clause, stated in read:
            if stated and clause.predicate:
                explained.add(len(clause.lead))
            found += stated
    if triggers := _TRIGGER_WORDS.intersection(vocabulary):
        found += _whole_sentence(text, asks, triggers, explained)
    return found


def _read(clause: Clause) -> list[Finding]:
    if clause.predicate:
        return _predicate(clause, clause.predicate)
    patterns = candidates(POSSESSIVE, clause.words) if clause.asserted else ()
    return [*_first(patterns, clause.words, clause), *_mention(clause)]


def _whole_sentence(
    text: str, asks: bool, triggers: Iterable[bytes], explained: set[int]
) -> Iterator[Finding]:
    for number in sorted({number for word in triggers for number in TRIGGERS[word]}):
        pattern = SENTENCES[number]
        match = pattern.regex.search(text)
        if match and (match.start() not in explained or not pattern.fallback):
            lead, words = text[: match.start()], text[match.start() :]
            request = asks and cue("request").match(text)
            gone = words.lower().startswith("my ") and cue("parted_with").search(lead[-20:])
            if not gone and asserted(lead, words, asks and not request):
                yield from _filled(pattern, match, Clause(USER, words, lead))


def _predicate(clause: Clause, predicate: Predicate) -> list[Finding]:
    plain = f"{predicate.verb} {predicate.rest}"
    negated, over = predicate.negated, predicate.over
    if negated and not over and (found := _first(candidates("not", plain), f"not {plain}", clause)):
        return found
    if negated and (over or predicate.past or predicate.verb in WORDS["modal"]):
        return []
    found = _first(candidates(predicate.verb, predicate.rest), plain, clause)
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
        rest = match.string[match.end(slot.group) :]
        if tail and rest.startswith((" is ", " are ")):
            return []  # the value was only the start of a longer subject
        tail = f"{tail} {rest}".strip()
        if values[0].attribute == "age" and clause.about.endswith(("s", "children")):
            return []  # "my kids are 7 and 10"
        if _is_qualified(*values[0], clause.lead, tail):
            return []
        for name, value in values:
            # An ending goes to every attribute that the value could be held under.
            for attribute in [choice for choice, _ in slot.choices] if slot.ends else [name]:
                found.append(Finding(attribute, value, change, clause, tail, topic, pattern.text))
    return found


def _is_qualified(attribute: str, value: str, lead: str, tail: str) -> bool:
    """Whether the words around a taste tie it to one occasion, or to part of the value."""
    if attribute in _TASTES and lead and cue("relative").search(lead[-40:]):
        return True
    if attribute == "dislikes":
        return bool(cue("restricted").match(tail))
    if attribute == "likes" and value in WORDS["broad"]:
        return bool(cue("restricted").match(tail))
    if attribute == "prefers":
        return bool(cue("for_now").search(f"{lead}|{tail}"))
    return False


def _mention(clause: Clause) -> Iterator[Finding]:
    """To say "my dog" is to say that there is a dog."""
    match = cue("mention").match(clause.words) if clause.about == USER else None
    if match and match.lastgroup and not cue("bereft").search(f"{clause.lead} {clause.words}"):
        yield Finding(
            match.lastgroup, match[match.lastgroup].lower(), "state", clause, passing=True
        )
