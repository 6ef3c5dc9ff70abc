"""The words by which two wordings are compared: "hiking" is "hike", and "weigh" is "weight"."""

import re

from turnlog.language.rules.grammar import WORDS
from turnlog.language.words import terms

_WORD = re.compile(r"\d+(?:[.,]\d+)*[^\W_]*|[^\W\d_][^\W_]*[+#]*")
_SYNONYMS = dict(entry.split(">") for entry in WORDS["synonym"])
_EMPTY = WORDS["function_word"] | WORDS["light_verb"]
_UNNAMING = _EMPTY - WORDS["tells_apart"]


def key_words(text: str) -> list[str]:
    """The words that say what a text is about, in order."""
    words = (word for word in _WORD.findall(text.lower()) if word not in _EMPTY)
    return list(dict.fromkeys(_SYNONYMS.get(word, word) for word in words))


def naming_words(text: str) -> list[str]:
    """The words that say which thing is meant: its nouns, and any number, letter or rank."""
    words = [
        word.lower()
        for place, word in enumerate(_WORD.findall(text))
        if word.lower() not in _UNNAMING or (place and word in ("A", "S"))
    ]
    return list(dict.fromkeys(_SYNONYMS.get(word, word) for word in words))


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, key_words(text)))


def stem(word: str) -> str:
    """A word's search term. A number, or a word that search ignores, is its own stem."""
    found = terms(word) if word.isalpha() else ()
    return found[0] if len(found) == 1 else word
