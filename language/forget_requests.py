"""Reads a user's request not to be remembered: "Don't save this", "Forget that I ..."."""

import re
import tomllib
from importlib.resources import files

from turnlog.schemas.patterns import expand
from turnlog.schemas.reading import Wish
from turnlog.schemas.values import normal

_DATA = tomllib.loads(files(__package__).joinpath("forget_requests.toml").read_text("utf-8"))
_TRIGGER = re.compile("forget|save|stor|remember|record|keep|delet|eras|remov|wipe|log|memor")
_PASTED = re.compile(r"```.*?(?:```|\Z)|^>.*?$|[\"“][^\"“”]{0,2000}[\"”]", re.S | re.M)
_SENTENCE = re.compile(r"[^.!?\n]+(?:[.!?]+(?=\S)[^.!?\n]*)*[.!?]*")
_PATTERNS = [
    (
        form["scope"],
        "literal" in form,
        expand(f"<<opening>>(?:{form['match'].strip()})", _DATA["terms"]),
    )
    for form in _DATA["form"]
]
_FILLER = re.compile(
    "i|i'm|i've|i'd|me|my|we|we're|our|am|is|are|was|were|be|been|have|has|had|a|an|the|to|of|in|on"
    "|at|for|with|and|that|this|ever|said|told|you|mentioned|about|please|where|how|who|much|do|did"
    "|got|get|from|now|currently|really|used|fact|any|details|info|information"
)
# People name a kind of fact by other words than those of its sentence.
_KINDS = {"address": "live", "location": "live", "city": "live", "job": "work", "old": "age"}
_ENDINGS = ("", "ing", "ed", "ies", "ic", "es", "e", "s", "y")
_ENDING = re.compile(rf"(?<=\w{{3}})(?:{'|'.join(_ENDINGS)})$")
_SHORTEST_STATEMENT = 3


def may_ask(text: str) -> bool:
    """A quick test that most turns fail."""
    return bool(_TRIGGER.search(text.lower()))


def read(text: str) -> Wish | None:
    """The first such request among the user's own sentences."""
    own = _PASTED.sub(lambda found: " " * len(found[0]), text)
    for sentence in _SENTENCE.finditer(own):
        if may_ask(sentence[0]):
            plain = " ".join(sentence[0].replace("’", "'").lower().split())
            quote = text[sentence.start() : sentence.end()].strip()
            if wish := _wish(plain, quote, len(own.split())):
                return wish
    return None


def _forms(topic: str) -> tuple[tuple[str, ...], ...]:
    """The fold compares whole words, so each of the topic's comes in all of its forms."""
    words = re.findall(r"[^\W_]+(?:'[a-z]+)?", topic)
    named = (word.removesuffix("'s") for word in words if not _FILLER.fullmatch(word))
    stems = dict.fromkeys(_stem(_KINDS.get(word, normal(word))) for word in named)
    return tuple(
        (
            *(stem + ending for ending in _ENDINGS if _stem(stem + ending) == stem),
            *(word for word, kind in _KINDS.items() if _stem(kind) == stem),
        )
        or (stem,)
        for stem in stems
    )


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _wish(sentence: str, quote: str, words_in_turn: int) -> Wish | None:
    for scope, literal, pattern in _PATTERNS:
        if found := re.search(pattern, sentence):
            if scope == "this" and words_in_turn - len(found[0].split()) < _SHORTEST_STATEMENT:
                return Wish("previous", quote)  # there is nothing else in this turn to mean
            if scope != "topic":
                return Wish(scope, quote)
            if words := _forms(found["topic"]):
                return Wish(scope, quote, words, literal and not _is_kind(found["topic"]))
    return None


def _is_kind(topic: str) -> bool:
    return topic.split()[-1] in _KINDS
