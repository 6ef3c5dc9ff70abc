"""Splits a sentence into simple clauses, whatever their verbs, and keeps those that it asserts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.patterns.clauses import asserted
from turnlog.language.rules.sentences import has_mark

_SPEAKER = re.compile(r"(?:i|we) (?:(?:am|are|have) )?", re.IGNORECASE)
_FRONTED = re.compile(
    r"(?P<when>(?:on|in|by|from|as of|starting|until|for the|this|next|last|tomorrow|yesterday)"
    r"\b(?:(?! was| is)[\w ]){0,25}?),? (?=(?:i|we|my|our|the(?= \w+ (?:is|was|will))) )",
    re.IGNORECASE,
)
_JOINT_SUBJECT = re.compile(r"\b(?:one|that|which|what|\w+s) [A-Z]\w+ and $")
_MOST = 16


class Part(NamedTuple):
    words: str
    """From its subject on."""
    hedged: bool
    asserted: bool
    """A question about "my $500 budget" asserts nothing, but takes the budget for granted."""


def parts(text: str, asks: bool) -> list[Part]:
    if label := cue("labelled").match(text):
        text = f"my {label['thing'].lower()} is {text[label.end() :]}"
    text = cue("there_are").sub(r"\g<whose> has \g<what>", text, count=1)
    text = cue("we_number").sub(r"our \g<whose> has \g<what> people", text, count=1)
    text = cue("we_count").sub("we have ", text, count=1)
    text = cue("passed").sub(r"\g<who> now have ", text, count=1)
    if has_mark("implies_a_change", text):
        text = cue("pay_change").sub("my salary changed ", text, count=1)
        text = cue("extension").sub(lambda m: f"{m['thing'] or 'deadline'} moved ", text, count=1)
    if cue("retracted").search(text):
        return []
    found: list[Part] = []
    subject = when = ""
    for start, end in _bounds(text):
        preface = cue("preface").match(text, start, end)
        assert preface
        lead, words = text[:start], text[preface.end() : end].strip()
        if fronted := _FRONTED.match(text, preface.end()):
            when = f" {fronted['when'][0].lower()}{fronted['when'][1:]}"
            words = text[fronted.end() : end]
        if not words or (start and cue("unreal").search(text, 0, preface.end())):
            continue
        if text.startswith(":", end) and cue("announces_a_list").search(words):
            continue
        if _JOINT_SUBJECT.search(lead[-40:]) and words.startswith("I "):
            continue  # "the plan that Carla and I discussed"
        if speaker := _SPEAKER.match(words):
            subject = speaker[0]
        elif subject and lead.endswith((" and ", " but ")) and cue("second_verb").match(words):
            shares_helper = words.split()[0].endswith(("ing", "ed"))
            words = f"{subject if shares_helper else subject.split()[0] + ' '}{words}"
        else:
            subject = ""
        asked = cue("question").match(words) or (asks and end == len(text) and not lead)
        stated = cue("granted").search(lead[-20:]) or asserted(lead, text[start:], asks)
        found.append(Part(words + when, bool(preface["hedge"]), bool(stated and not asked)))
        when = ""
    return found


def _bounds(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for _, boundary in zip(range(_MOST), cue("boundary").finditer(text), strict=False):
        yield start, boundary.start()
        start = boundary.end()
    yield start, len(text)
