"""Text to search terms: folded, stemmed words, whole identifiers, and pairs of characters."""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterable
from functools import reduce
from itertools import chain, pairwise
from operator import or_

import Stemmer

from turnlog.language import semitic
from turnlog.language.english import BASE_FORMS, FILLER, STOP_WORDS
from turnlog.schemas.caching import WordCache

_WHOLE = "="  # marks an identifier of several parts, which are terms as well

_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3005{_SYLLABLES}"
_RUNS = re.compile(f"([{_UNSPACED}]+)")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
# Indic vowel signs are not \w, but belong to their word.
_WORD = re.compile(
    r"\b[cf](?:\+\+|#)|(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+|[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_COMPOUND = re.compile(r"\w+(?:(?:[-./\\:@+]|://|::|:\\|/\.)\w+)*")
_SEPARATOR = re.compile(r"[/\\:]+")
_IDENTIFIER = re.compile(r"[\d_@/\\]|\w\w\.\w|::")
_QUANTITY = re.compile(
    r"=?(?:\d{1,3}(?:[-.:/]\d\d?)?|(?:19|20)\d\d|\d+00)"
    r"(?:st|nd|rd|th|[ap]m|k[gm]?|s|(?:-[a-z]{3,})+)?"
)
_CONTRACTION = re.compile(r"\b\w+n't\b|'(?:s|m|d|re|ve|ll)\b")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u00ad\u200b-\u200d\ufe0f]")
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‐": "-"}
    | semitic.LETTERS
)
_STOP_WORDS = STOP_WORDS | semitic.STOP_WORDS
_PUNCTUATION = '.,!?;:()"'
_MAX_SEGMENTS = 12

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def fold(text: str) -> str:
    """Drop case, accents and width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def terms(text: str) -> list[str]:
    """The terms of a text, in order and with repeats."""
    return list(chain.from_iterable(map(_TERMS.__getitem__, text.split())))


def sketch(found: Iterable[str]) -> int:
    """Two sketches differ in no more bits than their sets do in terms, fillers apart."""
    return reduce(or_, map(_BITS.__getitem__, found), 0)


def is_unspaced(text: str) -> bool:
    """Whether it is mostly in a script such as Chinese or Thai."""
    return not text.isascii() and 3 * sum(map(len, _RUNS.findall(text))) > len(text)


def is_identifier(term: str) -> bool:
    """Whether a term is a code, path or address, where a near miss is worth nothing."""
    if term.isalpha() or _QUANTITY.fullmatch(term):
        return False
    return term.startswith(_WHOLE) or (len(term) > 2 and any(map(str.isdigit, term)))


def _token_terms(token: str) -> tuple[str, ...]:
    if token.isascii() and (word := token.strip(_PUNCTUATION).lower()).isalpha():
        return tuple(_stems([word]))
    found: list[str] = []
    for place, piece in enumerate(_RUNS.split(fold(token))):
        found += _characters(piece) if place % 2 else _words(piece) + _identifiers(piece)
    return tuple(found)


def _bit(term: str) -> int:
    """By a checksum, since `hash` differs between processes and a snapshot outlives one."""
    return 0 if term in FILLER_TERMS else 1 << zlib.crc32(term.encode(errors="replace")) % 256


_TERMS, _BITS = WordCache(_token_terms), WordCache(_bit)


def _characters(run: str) -> list[str]:
    """With no spaces to go by, any pair may be a word, and so may one Han or Hangul character."""
    if len(run) == 1:
        return [run]
    return [*_SYLLABLE.findall(run), *map("".join, pairwise(run))]


def _words(piece: str) -> list[str]:
    return _stems(_WORD.findall(_CONTRACTION.sub("", piece)))


def _stems(words: list[str]) -> list[str]:
    return [_stem(BASE_FORMS.get(word, word)) for word in words if word not in _STOP_WORDS]


def _stem(word: str) -> str:
    if semitic.is_semitic(word):
        return semitic.stem(word)
    with _stemmer_lock:
        return _stemmer.stemWord(word) if word.isalpha() else word


def _identifiers(piece: str) -> list[str]:
    """An identifier whole, and each segment and tail of a path, so that a file name finds it."""
    found: list[str] = []
    for whole in _COMPOUND.findall(piece) if _IDENTIFIER.search(piece) else ():
        segments = _SEPARATOR.split(whole)
        if not STOP_WORDS.issuperset(segments):  # and/or
            last = segments[-_MAX_SEGMENTS:]
            found += ["/".join(last[start:]) for start in range(len(last) - 1)] + segments
            if len(segments) > 1:  # so that the path itself beats a longer one that ends with it
                found.append("^" + "/".join(segments))
    return [_WHOLE + one for one in found if not one.isalnum() and _IDENTIFIER.search(one)]


FILLER_TERMS = frozenset(terms(FILLER))
