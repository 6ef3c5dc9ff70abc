"""Splits a turn into the sentences that are the speaker's own words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnlog.streams.rules.grammar import WORDS, cue

LONGEST = 400
"""Longer sentences are read in pieces, which keeps the work linear."""

_END = re.compile(r"[.!?…\n](?:(?<=\n)|[.!?…]{0,8}[\"”')]{0,3}(?=\s|\Z)|(?<=[!?])(?=[A-Za-z]))")
_CODE = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|\[\w{1,20}:[^\[\]]*\]", re.DOTALL | re.MULTILINE
)
# Short quotations are titles; one with a first-person word is somebody's speech.
_QUOTED = re.compile(
    r"\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|`[^`\n]{1,400}`|(?<!\S)['‘][^\n‘]{1,200}?['’](?!\w)"
)
_SPEECH = re.compile(r"\b(?:i|im|my|we|our|me|always|never)\b", re.IGNORECASE)
_NEGATIVES = ("do", "does", "did", "is", "are", "was", "have", "has")
_LONG_FORMS = {
    "i'd": "I would",
    "i'll": "I will",
    "we're": "we are",
    "we'd": "we would",
    "we'll": "we will",
    "cannot": "can not",
} | {
    spelling: long
    for short, long in {
        "i'm": "I am",
        "i've": "I have",
        "we've": "we have",
        "can't": "can not",
        "won't": "will not",
        "ain't": "am not",
        **{f"{verb}n't": f"{verb} not" for verb in _NEGATIVES},
    }.items()
    for spelling in (short, short.replace("'", ""))
}
_SYNONYMS = {
    " as well as ": " and ",
    " too many ": " ",
    " a lot of ": " ",
    " lots of ": " ",
    " a ton of ": " ",
    "i m ": "i am ",
    "i ve ": "i have ",
}
_LETTERS_ONLY = bytes(byte if 97 <= byte <= 122 else 32 for byte in range(256))


class Sentence(NamedTuple):
    quote: str
    """Exactly as in the turn."""
    text: str
    """With contractions spelled out, single spaces and no closing punctuation."""
    asks: bool


def sentences(turn: str) -> Iterator[Sentence]:
    own = _own_words(turn)
    previous, previous_at = "", 0
    for start, end in _bounds(own):
        raw = own[start:end].rstrip()
        text, end = _plain(raw), start + len(raw)
        if not text:
            continue
        if len(text) < 30 and previous and (whole := _spelled_out(previous, text)):
            yield Sentence(turn[previous_at:end].strip(), whole, False)
        else:
            yield Sentence(turn[start:end].strip(), text, "?" in raw)
        previous, previous_at = text, start


def vocabulary(text: str) -> list[bytes]:
    """The words of a text, in the form that is quickest to look up."""
    return text.lower().encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def _plain(raw: str) -> str:
    words = raw.replace("’", "'").replace("- ", " - ").rstrip(".!?… ").lstrip("-*• ").split()
    text = " ".join([_LONG_FORMS.get(word.lower(), word) for word in words])
    for phrase, synonym in _SYNONYMS.items():
        text = text.replace(phrase, synonym)
    return text


def _spelled_out(previous: str, text: str) -> str | None:
    """Completes a short sentence from the one before it, as in "Do you ski? I do"."""
    if cue("same_for_me").match(text) and (asked := cue("asked_of_you").match(previous)):
        return f"I {'am ' * bool(asked['be'])}{asked['what']}"
    if cue("fond_of_it").match(text) and (named := cue("named_last").search(previous[-50:])):
        return f"I love {named['what']}"
    return None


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
