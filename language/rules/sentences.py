"""The sentences of a turn that are the speaker's own words, in the spelling that the rules know."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from turnlog.language import passages
from turnlog.language.rules.grammar import WORDS
from turnlog.schemas.reading import Stretch

GAP = "¤"
"""Stands for a quotation, so that the clause around it is not taken to be complete without it."""
_LONGEST = 950

# Passages never end after "7." or "No.", nor where the space after a stop is missing.
_MISSED_END = re.compile(
    r"(?<=\b\d\.) (?=[A-Z])|(?<=\bNo\.) (?=\D)|(?<=[.!?]) ?(?=(?:[Ii]|[Ii]['’]?m|[Mm]y|[Ww]e) )"
)
_GAPS = re.compile(f"{GAP}+")
_NEGATIVES = ("do", "does", "did", "is", "are", "was", "have", "has")
_LONG_FORMS = {
    "i'd": "I would",
    "i'll": "I will",
    "we're": "we are",
    "we'd": "we would",
    "we'll": "we will",
    "cannot": "can not",
    "they've": "they have",
    "they're": "they are",
    "you're": "you are",
    "you'd": "you would",
    "n": "and",
    "@": "at",
    "w/": "with",
} | {
    spelling: long
    for short, long in {
        "i'm": "I am",
        "i've": "I have",
        "we've": "we have",
        "can't": "can not",
        "won't": "will not",
        **{f"{verb}n't": f"{verb} not" for verb in _NEGATIVES},
    }.items()
    for spelling in (short, short.replace("'", ""))
}
_SPELLINGS = {
    cased(short): long
    for short, long in _LONG_FORMS.items()
    for cased in (str.lower, str.capitalize, str.upper)
    if cased(short) != "N"
}


class Sentence(NamedTuple):
    quote: str
    """The sentence exactly as the turn has it."""
    text: str
    """The sentence as `plain` gives it."""
    asks: bool = False
    before: str = ""
    after: str = ""
    """The neighbouring sentences, as `plain` gives them."""
    meant: str = ""
    """For a short answer, the statement that it makes together with its question."""


def sentences(turn: str, own: str) -> Iterator[Sentence]:
    """`own` is the turn with all but the speaker's own words blanked."""
    bounds = [(start, end) for start, end in _bounds(own) if end - start <= _LONGEST]
    texts = ["", *(plain(own[start:end]) for start, end in bounds), ""]
    for place, (start, end) in enumerate(bounds):
        before, text, after = texts[place : place + 3]
        if text:
            yield Sentence(turn[start:end].strip(), text, "?" in own[start:end], before, after)


def plain(raw: str) -> str:
    """A sentence with contractions spelled out, single spaces and no closing punctuation."""
    raw = _GAPS.sub(GAP, raw) if GAP in raw else raw
    words = raw.replace("’", "'").rstrip(".!?… \n\0").lstrip("-*• ").split()
    return " ".join(map(_SPELLINGS.get, words, words)).replace(" ,", ",")


def _bounds(text: str) -> Iterator[Stretch]:
    held: int | None = None
    for start, end in passages.sentences(text, 0, len(text)):
        start = start if held is None else held
        last = text[max(start, end - 6) : end].rpartition(" ")[2].lower()
        abbreviated = last.endswith(".") and last[:-1] in WORDS["abbreviation"]
        held = start if abbreviated and text[end : end + 2].strip(" ").isalpha() else None
        if held is None:
            cuts = (cut.end() for cut in _MISSED_END.finditer(text, start, end))
            yield from pairwise([start, *cuts, end])
