"""Splits a sentence into the clauses that it asserts.

Every reader must match a clause from end to end, so a cut here is the only way to leave words
out. A sentence is therefore cut only where another clause plainly begins.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from turnlog.language.rules.grammar import WORDS, cue

_MOST = 16
_LONGEST = 260


class Clause(NamedTuple):
    words: str
    """The clause from its subject on, less fillers such as "btw". A fronted time goes last."""
    lead: str = ""
    rest: str = ""
    """The sentence before and after the clause."""
    fillers: str = ""
    hedged: bool = False


class Trimmed(NamedTuple):
    """A clause taken apart into what it says and the circumstances that the rules understand."""

    core: str
    when: str = ""
    """A time, such as "two years ago" or "until Friday"."""
    how: str = ""
    """A habit, such as "on weekends"."""
    rejected: str = ""
    """The "York" of "I live in Cork, not York"."""


def clauses(text: str, asks: bool) -> list[Clause]:
    """`asks` says that the sentence is a question, whose last clause asserts nothing."""
    if cue("retracted").search(text):
        return []
    found: list[Clause] = []
    fronted, governed = "", False
    for start, end, subject in _pieces(text):
        preface = cue("preface").match(text, start, end)
        assert preface
        words = text[preface.end() : end].strip(" ,")
        if time := cue("fronted").match(words):
            fronted = f" {time[1][0].lower()}{time[1][1:]}"
            words = words[time.end() :]
        if not words:
            continue
        if cue("unreal").search(words) and cue("reaches_on").search(words):
            break
        asked = cue("question").match(words) or (asks and end == len(text))
        if not (asked or governed) and len(words) <= _LONGEST:
            words, fillers = _without_fillers(subject + words)
            fillers = f"{preface[0]}{fillers}"
            hedged = bool(cue("hedges").search(fillers))
            found.append(Clause(words + fronted, text[:start], text[end:], fillers, hedged))
        # "In the game, I live in Rome" and "Is it true that I am vegan and I live in Rome".
        joined = text.startswith((" and ", ", and ", " or "), end)
        embeds = joined and (asked or governed or cue("embeds").search(words))
        speaks = text.startswith(":", end) and words.lower() in WORDS["first_name"]
        fronted, governed = "", bool(embeds or speaks or cue("sets_a_frame").match(words))
    return found


def trimmed(words: str) -> Trimmed:
    parts = {"when": "", "how": "", "rejected": ""}
    words = cue("inner_time").sub(r"\2\1", words)
    for _ in parts:
        if not (last := cue("circumstance").search(words)) or not last.lastgroup:
            break
        parts[last.lastgroup] = f"{last[last.lastgroup]} {parts[last.lastgroup]}".strip()
        words = _without_fillers(words[: last.start()])[0]
    return Trimmed(words, **parts)


def _without_fillers(words: str) -> tuple[str, str]:
    end = len(words)
    while filler := cue("filler").search(words, max(1, end - 24), end):
        end = filler.start()
    return words[:end], words[end:]


def _pieces(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each clause starts and ends, and the subject that it shares with the one before."""
    start, subject = 0, ""
    for joint in islice(cue("joint").finditer(text), 4 * _MOST):
        following: str | None = ""
        opens = cue("after_a_pause" if joint["pause"] else "after_a_connector")
        if joint["run_on"]:
            following = "" if _runs_on(subject + text[start : joint.start()], joint) else None
        elif ";" not in joint[0] and not opens.match(text, joint.end()):
            following = _shared_subject(subject + text[start : joint.start()], joint)
        if following is not None:
            yield start, joint.start(), subject
            start, subject = joint.end(), following
    yield start, len(text), subject


def _runs_on(previous: str, joint: re.Match[str]) -> bool:
    relative = joint.string.startswith(("i ", "I "), joint.end()) and cue("taste").search(previous)
    return not relative and len(previous) <= _LONGEST and bool(cue("complete").fullmatch(previous))


def _shared_subject(previous: str, joint: re.Match[str]) -> str | None:
    """The "I " of "I live in Leeds and work at Acme", or the "I am " of "I am 34 and vegan"."""
    own = cue("own_clause").match(previous)
    if (
        not own
        or cue("intention").search(previous)
        or joint[0].strip(", ") not in ("and", "but", "")
    ):
        return None
    if cue("second_verb").match(joint.string, joint.end()):
        return None if cue("denies").search(previous) and "and" in joint[0] else f"{own['who']} "
    described = cue("brief_description").fullmatch(previous, own.start("who"))
    if described and cue("second_description").match(joint.string, joint.end()):
        return "I am "
    return None
