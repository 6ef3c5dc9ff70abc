"""Arabic and Hebrew join "the", "and", "in" and "my" to the word. A term is what is left."""

import re

# Letters that writers use for one another, and the digits.
LETTERS = {"ة": "ه", "ى": "ي", "ی": "ي", "ک": "ك", "ٱ": "ا", "ـ": ""} | {
    chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)
}
_STOP_WORDS = "في من علي الي عن مع ما ماذا هل اين متي كيف هو هي انا ان هذا هذه التي الذي"
STOP_WORDS = frozenset(_STOP_WORDS.split())
# A word's own first letter may look like a particle. It is then dropped wherever the word stands,
# so that both sides still agree.
_AFFIXES = (
    re.compile("^[وف]?(?:[بك]?ال|لل)(?=..)"),
    re.compile("(?<=...)(?:ات|ون|ين|ت?(?:ها|هم|كم|نا|ي|ه|ك))$"),
    re.compile("(?<=...)[يهتا]+$"),
    re.compile("^[وفبكلובהלמשכ]+(?=...)"),
)


def is_semitic(word: str) -> bool:
    return "\u05d0" <= word[0] <= "\u06ff"


def stem(word: str) -> str:
    for affix in _AFFIXES:
        word = affix.sub("", word)
    return word
