"""The words by which two wordings are compared: "hiking" is "hike", and "weigh" is "weight"."""

import re
import threading

import Stemmer

from turnlog.language.rules.grammar import WORDS
from turnlog.schemas.caching import WordCache

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_][^\W_]*[+#]*")
_SYNONYMS = dict(entry.split(">") for entry in WORDS["synonym"])
_EMPTY = WORDS["function_word"] | WORDS["light_verb"]
_STEMMER, _STEMMING = Stemmer.Stemmer("english", 0), threading.Lock()


def key_words(text: str) -> list[str]:
    """The words that say what a text is about, in order."""
    words = (word for word in _WORD.findall(text.lower()) if word not in _EMPTY)
    return list(dict.fromkeys(_SYNONYMS.get(word, word) for word in words))


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, key_words(text)))


def _stem(word: str) -> str:
    with _STEMMING:
        return str(_STEMMER.stemWord(word))


stem = WordCache(_stem).__getitem__
