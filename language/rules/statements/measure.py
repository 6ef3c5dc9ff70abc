"""A figure with the clause that gives it, and what the readers of such clauses share."""

import re
from datetime import date
from typing import NamedTuple

from turnlog.language.dates import Tense
from turnlog.language.rules.figures import Figure, figures
from turnlog.language.rules.grammar import ATTRIBUTES, WORDS, cue
from turnlog.language.rules.stems import key_words

SUFFIXES = {"money": "amount", "date": "date", "time": "time", "number": "number"}
# An attribute with one of these words needs no suffix to say what it measures.
_IMPLIED = {"budget": "money", "salary": "money", "rent": "money", "deadline": "date"}
_IMPLIED |= {"weight": "mass", "dose": "dose"}
_MOST_TOPIC_WORDS = 6
_MOST_WORDS = 26


class Measure(NamedTuple):
    topic: str
    """The words that say what the figure is of. Empty for "it"."""
    figure: Figure
    clause: str
    """In the first person."""
    known: bool = True
    """False if the clause only means something as a change to an earlier fact."""
    many: bool = False
    event: bool = False

    @property
    def attribute(self) -> str:
        words = [word for word in key_words(self.topic) if not word[0].isdigit()]
        words, measure = words[:_MOST_TOPIC_WORDS], self.figure.measure
        suffix = SUFFIXES.get(measure, measure)
        implied = {_IMPLIED[word] for word in words if word in _IMPLIED}
        said = suffix in words or measure in implied or (measure == "number" and implied)
        name = "_".join(words if said else [*words, suffix])
        return f"{name}_{suffix}" if name in ATTRIBUTES else name[:90]


def weight(subject: str, figure: Figure) -> Measure | None:
    if figure.measure == "mass" and subject.lower() in ("i", "i am"):
        return Measure("weight", figure, f"I weigh {figure.value}")
    return None


def is_personal(owner: str | None, thing: str) -> bool:
    words = thing.lower().split()
    if (owner or "").lower() in ("my", "our") or not {"my", "our"}.isdisjoint(words):
        return not cue("in_talk").search(thing)
    if cue("in_general").search(thing) or (not owner and len(words) > 2):
        return False
    head = re.split(r" (?:of|for|on|at|in|with|to) ", thing.lower())[0].split()
    return not WORDS["personal_noun"].isdisjoint((head[-1], " ".join(head[-2:]), *head[-2:-1]))


def head_last(thing: str) -> str:
    """ "Budget for the kitchen" and "kitchen budget" name one attribute."""
    return " ".join(re.split(r" (?:of|for|on) ", thing, maxsplit=1)[::-1])


def main_clause(words: str) -> str:
    aside = cue("aside").search(words)
    return cue("dangling_end").sub("", words[: aside.start()] if aside else words)


def standing_alone(words: str, today: date, tense: Tense) -> tuple[str, list[Figure]]:
    """The clause, cut before any word that points outside it, with its figures."""
    found = figures(words, today, tense)
    blanked = words
    for one in found:
        blanked = f"{blanked[: one.start]}{'_' * (one.end - one.start)}{blanked[one.end :]}"
    if pointer := cue("points").search(blanked):
        joints = list(cue("joint").finditer(blanked, 0, pointer.start()))
        words = words[: joints[-1].start()] if joints else ""
    if words.count(" ") > _MOST_WORDS:
        return "", []
    return words, [one for one in found if one.end <= len(words)]


def chief(found: list[Figure]) -> Figure | None:
    """A sum or a quantity says more than the date beside it, and a date more than a number."""
    rank = {"date": 1, "time": 2, "period": 2, "number": 3}
    return min(found, key=lambda one: rank.get(one.measure, 0), default=None)


def without(words: str, found: list[Figure], offset: int) -> str:
    for one in reversed(found):
        if one.start >= offset:
            words = f"{words[: one.start - offset]}{words[one.end - offset :]}"
    return cue("rate").sub("", words)
