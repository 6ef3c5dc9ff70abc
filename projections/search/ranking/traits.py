"""What can be told from a turn alone, before any query."""

import re
from collections import Counter
from typing import NamedTuple

from turnlog.language.dates import TIME_WORDS, Span, find_date
from turnlog.language.english import CHANGE, FIRST_PERSON, NUMBERS, PAST_FORMS
from turnlog.language.layout import Stretch
from turnlog.language.passages import passages
from turnlog.language.words import terms
from turnlog.projections.search.ranking.document import Document
from turnlog.projections.search.ranking.speakers import Speakers

REMARK_TERMS = 12
_OPENING_CHARS = 2000
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_ME = re.compile(rf"\b(?:{'|'.join(sorted(FIRST_PERSON))})\b")
_STORY = re.compile(rf" (?:i|we)(?: ve)? (?:\w+ )?(?:\w+ed|{'|'.join(sorted(PAST_FORMS))}) ")
_PROPER_NAME = re.compile(r' (?<=[a-z,] )(?:[A-Z][a-z]+|["“][A-Z])')
_DIGIT = re.compile(r"[0-9]")
_LETTERS_ONLY = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))


class Reading(NamedTuple):
    stretches: list[Stretch]
    terms: list[Counter[str]]
    """Those of each passage."""
    own_terms: dict[str, int]
    """The terms of the sentences in which the speaker speaks of themselves."""
    span: Span | None
    asks: bool
    changes: list[int]
    remarks: list[int]
    traits: tuple[float, ...]
    """A value for each of TRAITS."""


TRAITS = ("gives_time", "gives_name", "gives_number", "story", "question")


def read(document: Document, speakers: Speakers) -> Reading:
    personal, stretches = document.role == "user", passages(document.text)
    own: list[str] = []
    texts = [document.text[start:end] for start, end in stretches]
    found = [_terms(text, own if personal else None) for text in texts]
    opening = document.text[:_OPENING_CHARS]
    lower = opening.lower()
    plain = lower.encode("ascii", "replace").translate(_LETTERS_ONLY).decode()
    words = plain.split()
    timed, digit = not TIME_WORDS.isdisjoint(words), bool(_DIGIT.search(plain))
    mention = find_date(lower, document.timestamp.date()) if timed or digit else None
    traits = (
        timed or mention is not None,
        any(not speakers.named(name[1:].lower()) for name in _PROPER_NAME.findall(opening)),
        digit or not NUMBERS.isdisjoint(words),
        personal and bool(_STORY.search(f" {plain} ")),
        document.text.rstrip().endswith(("?", "？")),
    )
    span = mention.span if mention else None
    asks = "?" in lower or "？" in lower
    changes = [place for place, text in enumerate(texts) if personal and tells_of_change(text)]
    remarks = [
        place
        for place, text in enumerate(texts)
        if personal and 1 < len(found[place]) <= REMARK_TERMS and "?" not in text
    ]
    return Reading(stretches, found, dict.fromkeys(own, 1), span, asks, changes, remarks, traits)


def tells_of_change(text: str) -> bool:
    return bool(CHANGE.search(text.lower().replace("’", "'")))


def _terms(text: str, own: list[str] | None) -> Counter[str]:
    """Those of first-person sentences are also put in `own`."""
    if own is None:
        return Counter(terms(text))
    found: list[str] = []
    for sentence in _SENTENCE_END.split(text):
        found += (new := terms(sentence))
        if _ME.search(sentence.lower()):
            own += new
    return Counter(found)
