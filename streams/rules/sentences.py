"""Splits a turn into the sentences that are the speaker's own words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnlog.streams.rules.grammar import WORDS, cue

LONGEST = 400
"""Longer sentences are read in pieces, which keeps the work linear."""

_END = re.compile(r"[.!?…]+[\"”')]*(?=\s|\Z)|[!?]+(?=[A-Za-z])|\n")
_CODE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|\[\w+:[^\[\]]*\]", re.DOTALL | re.MULTILINE)
# Short quotations are titles; one with a first-person word is somebody's speech.
_QUOTED = re.compile(
    r"\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|`[^`\n]{1,400}`|(?<!\S)['‘][^\n‘]{1,200}?['’](?!\w)"
)
_SPEECH = re.compile(r"\b(?:i|im|my|we|our|me|always|never)\b", re.IGNORECASE)
_CONTRACTION = re.compile(
    r"\b(?:(?:i|we)'(?:m|ve|re|d|ll)|i ?m|i ?ve|cannot|(?:ca|wo|ai|do|does|did|is|are|was|have|has)n'?t)\b",
    re.IGNORECASE,
)
_LONG_FORMS = {
    "im": "I am",
    "ive": "I have",
    "id": "I would",
    "ill": "I will",
    "were": "we are",
    "weve": "we have",
    "wed": "we would",
    "well": "we will",
    "cannot": "can not",
    "cant": "can not",
    "wont": "will not",
    "aint": "am not",
}


class Sentence(NamedTuple):
    quote: str
    """Exactly as in the turn."""
    text: str
    """With contractions spelled out, single spaces and no closing punctuation."""
    asks: bool


def sentences(turn: str) -> Iterator[Sentence]:
    own = _own_words(turn)
    asked, asked_at = "", 0
    for start, end in _bounds(own):
        raw = own[start:end]
        text = " ".join(raw.replace("’", "'").split()).rstrip(".!?… ").lstrip("-*• ")
        text = _CONTRACTION.sub(_spell, text).replace(" as well as ", " and ")
        if asked and (answer := _own_answer(asked, text)):
            yield Sentence(turn[asked_at:end].strip(), answer, False)
        elif len(text) > 1:
            yield Sentence(turn[start:end].strip(), text, "?" in raw)
        asked, asked_at = text if "?" in raw else "", start


def _own_answer(question: str, text: str) -> str | None:
    """Spells out the answer in "Do you ski? I do"."""
    answer = cue("same_for_me").match(text)
    asked = answer and cue("asked_of_you").match(question)
    return f"I {'am ' * bool(asked['be'])}{asked['what']}" if asked else None


def _own_words(turn: str) -> str:
    """The turn, at the same length, with code, captions, quotations and pasted text blanked."""
    if "```" in turn or ">" in turn or "[" in turn:
        turn = _CODE.sub(lambda match: "\n" * len(match[0]), turn)
    if any(mark in turn for mark in ('"', "“", "`", " '", "‘")):
        turn = _QUOTED.sub(_blank_speech, turn)
    if ":" in turn and (pasted := cue("pasted").search(turn)):
        turn = turn[: pasted.end()]
    return turn


def _blank_speech(match: re.Match[str]) -> str:
    return ";".ljust(len(match[0])) if _SPEECH.search(match[0]) else match[0]


def _bounds(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for match in _END.finditer(text):
        if match[0] == "." and _is_abbreviation(
            text[max(start, match.start() - 6) : match.start()]
        ):
            continue
        yield from _pieces(text, start, match.end())
        start = match.end()
    yield from _pieces(text, start, len(text))


def _is_abbreviation(before: str) -> bool:
    return before.rpartition(" ")[2].lower() in WORDS["abbreviation"]


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > LONGEST:
        window = start + LONGEST // 2, start + LONGEST
        cut = next((at for mark in (",", " ") if (at := text.rfind(mark, *window)) > 0), window[1])
        yield start, cut
        start = cut
    if end > start:
        yield start, end


def _spell(match: re.Match[str]) -> str:
    word = match[0].lower().replace("'", "").replace(" ", "")
    return _LONG_FORMS.get(word) or f"{word[:-2]} not"
