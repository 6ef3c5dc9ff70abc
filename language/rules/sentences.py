"""Splits a turn into the sentences that are the speaker's own words."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from turnlog.language.rules.grammar import (
    REWRITE_TRIGGERS,
    REWRITES,
    TRIGGERS,
    WORDS,
    cue,
)

LONGEST = 400
"""Longer sentences are read in pieces, which keeps the work linear."""
_LONGEST_RULE = 950

_END = re.compile(
    r"[.!?…\n](?:(?<=\n)|[.!?…]{0,8}[\"”')]{0,3}(?=\s|\Z)|(?<=[!?])(?=[A-Za-z])"
    r"|\.{0,3}(?=(?:[Ii]|[Ii]['’]?m|[Mm]y|[Ww]e) ))"
)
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
    for spelling in (short.replace("'", mark) for mark in ("'", "", "`", "´", "‘", ";"))
}
_SPELLINGS = {
    "n": "and",
    "@": "at",
    "w/": "with",
    "luv": "love",
    "alot": "a lot",
    "favs": "favorites",
    "iam": "I am",
    "rly": "really",
    "alergic": "allergic",
    "bf": "boyfriend",
    "gf": "girlfriend",
    "hubby": "husband",
    "jus": "just",
    "ppl": "people",
    "alergy": "allergy",
}
_REWRITES = {
    cased(short): long
    for short, long in (_LONG_FORMS | _SPELLINGS).items()
    for cased in (str.lower, str.capitalize, str.upper)
    if cased(short) != "N"
}
_SYNONYMS = {
    " as well as ": " and ",
    " way too ": " too ",
    " too many ": " ",
    " a lot of ": " ",
    " lots of ": " ",
    " a ton of ": " ",
    " tons of ": " ",
    " a bunch of ": " ",
    " ended up moving ": " moved ",
    " ended up settling ": " settled ",
    " ended up switching ": " switched ",
    " ended up relocating ": " moved ",
    "moved 2 ": "moved to ",
    "allergic 2 ": "allergic to ",
    "i m ": "i am ",
    "i ve ": "i have ",
}
_LETTERS_ONLY = bytes(byte | 32 if 97 <= byte | 32 <= 122 else 32 for byte in range(256))

_STARTS = frozenset([*TRIGGERS, *REWRITE_TRIGGERS, *map(str.encode, WORDS["personal"])])
_OPENERS = frozenset(
    map(str.encode, WORDS["elided_be"] | WORDS["elided_subject"] | WORDS["first_name"])
)
_OF_SOMEONE = frozenset(map(str.encode, WORDS["of_someone_verb"]))
_REWRITE_WORDS = frozenset(REWRITE_TRIGGERS)
_REFERS_BACK = frozenset(map(str.encode, WORDS["refers_back"]))


class Sentence(NamedTuple):
    quote: str
    """Exactly as in the turn."""
    text: str
    """In the wording that the patterns know. Empty if it has no word that one could start from."""
    typed: str
    """As `plain` gives it."""
    asks: bool
    before: str
    after: str
    """The neighbouring sentences, as typed."""
    whole: str = ""
    """With its quotations, and uncut. Empty for all but the first piece of a long sentence."""
    is_whole: bool = False
    """Whether `typed` was made from just that."""
    following: str = ""
    """The next sentence, as `plain` gives it."""


def sentences(turn: str, own: str) -> Iterator[Sentence]:
    """`own` is the turn with all but the speaker's own words blanked."""
    bounds = _bounds(own)
    parts = [
        (start, raw, whole)
        for whole in bounds
        for start, end in (_pieces(own, *whole) if whole[1] - whole[0] > LONGEST else [whole])
        if (raw := own[start:end].rstrip())
    ]
    plainly = [*(plain(raw) for _, raw, _ in parts), ""]
    for number, (start, raw, (first, last)) in enumerate(parts):
        words, typed, following = vocabulary(raw), plainly[number], plainly[number + 1]
        earlier, before, _ = parts[number - 1] if number else (start, "", None)
        after = parts[number + 1][1] if number + 1 < len(parts) else ""
        answers = len(words) < 5 and before.endswith("?")
        fits = answers or not (_STARTS.isdisjoint(words) and _OPENERS.isdisjoint(words[:4]))
        fits = fits or (
            not _OF_SOMEONE.isdisjoint(words[1:7]) and bool(cue("of_someone").match(typed))
        )
        text, end = _rewritten(typed, words) if fits else "", start + len(raw)
        refers = len(words) < 5 or not _REFERS_BACK.isdisjoint(words)
        if fits and refers and (told := _spelled_out(before, text)):
            yield Sentence(
                turn[earlier:end].strip(), told, told, False, "", after, following=following
            )
        whole = turn[first:last].strip() if start == first and last - first <= _LONGEST_RULE else ""
        quote, is_whole = turn[start:end].strip(), whole == raw.lstrip(" ")
        yield Sentence(quote, text, typed, "?" in raw, before, after, whole, is_whole, following)


def implied(quote: str, statement: str) -> Sentence:
    """A sentence that the speaker did not say, but that these words of theirs amount to."""
    text = plain(statement)
    return Sentence(quote, _rewritten(text, vocabulary(text)), text, False, "", "", statement)


def vocabulary(text: str) -> list[bytes]:
    """The words of a text, in the form that is quickest to look up."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def has_mark(lists: str, text: str) -> bool:
    """Whether a text has a word or phrase of these lists. It is far quicker than a pattern."""
    words, phrases = _marks(lists)
    return not words.isdisjoint(vocabulary(text)) or any(map(text.lower().__contains__, phrases))


@cache
def _marks(lists: str) -> tuple[frozenset[bytes], list[str]]:
    entries = [entry for name in lists.split() for entry in WORDS[name]]
    words = frozenset(entry.encode() for entry in entries if entry.isalpha())
    return words, [entry for entry in entries if not entry.isalpha()]


def plain(raw: str) -> str:
    """A sentence with contractions spelled out, single spaces and no closing punctuation."""
    words = raw.replace("’", "'").replace("- ", " - ").rstrip(".!?… \n").lstrip("-*• ").split()
    text = " ".join(map(_REWRITES.get, words, words)).replace(" ,", ",")
    for phrase, synonym in _SYNONYMS.items():
        if phrase in text:
            text = text.replace(phrase, synonym)
    return text


def _rewritten(text: str, words: list[bytes]) -> str:
    if not (triggers := _REWRITE_WORDS.intersection(words)):
        return text
    for number in sorted({number for word in triggers for number in REWRITE_TRIGGERS[word]}):
        text = REWRITES[number].apply(text)
    return text


def _spelled_out(before: str, text: str) -> str | None:
    """What a sentence says by pointing back, as in "Do you ski? I do"."""
    if cue("same_for_me").match(text) and (asked := cue("asked_of_you").search(plain(before))):
        return f"I {'am ' * bool(asked['be'])}{asked['what']}"
    if fond := cue("fond_of_it").search(text):
        earlier = text[: fond.start()] if fond.start() > 6 else plain(before)
        named = cue("named_last").search(earlier[-60:])
        verb = "hate" if fond["averse"] else "love"
        return f"I {verb} {named[named.lastgroup]}" if named and named.lastgroup else None
    if cue("short_answer").fullmatch(text) and (asked := cue("own_favorite").fullmatch(before)):
        return f"My favorite {asked['topic']} is {text}"
    if mine := cue("mine_is").search(text):
        asked = cue("your_favorite").search(f"{plain(before)}, {text}")
        return f"My favorite {asked['topic']} is {mine['what']}" if asked else None
    return None


def _bounds(text: str) -> list[tuple[int, int]]:
    bounds, start = [], 0
    for match in _END.finditer(text):
        end = match.end()
        if match[0] != "." or not _is_abbreviation(text[max(start, end - 7) : end - 1]):
            bounds.append((start, end))
            start = end
    bounds.append((start, len(text)))
    return bounds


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
