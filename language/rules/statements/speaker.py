"""Clauses whose subject is the speaker: "I weigh 82 kg", "we hired two people on 3 May"."""

import re
from datetime import date
from typing import NamedTuple

from turnlog.language.dates import Tense
from turnlog.language.rules.figures import Figure, spelled_out
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.statements.measure import (
    SUFFIXES,
    Measure,
    chief,
    main_clause,
    standing_alone,
    weight,
    without,
)
from turnlog.language.rules.stems import key_words

_NOT_PAST = frozenset({"have", "am", "are", "will", "be", "can", "must"})


class _Verb(NamedTuple):
    word: str
    helpers: frozenset[str]
    start: int
    end: int
    past: bool

    @property
    def tense(self) -> Tense:
        """ "I have booked it for 3 May" looks ahead. "I have done it by 3 May" may not."""
        if self.past:
            return "past"
        ahead = self.word in WORDS["arranging_verb"] or self.word in ("got", "a", "an")
        return None if "have" in self.helpers and not ahead else "future"


def of_speaker(words: str, today: date) -> Measure | None:
    lately = cue("since_just_now").search(words)
    words = main_clause(words)
    verb = _verb(words)
    if verb is None or lately:
        return None
    words, found = standing_alone(words, today, verb.tense)
    if not (figure := chief(found)):
        return None
    if figure.start <= verb.end and "am" in verb.helpers and (weighs := weight("i", figure)):
        return weighs
    topic = without(words[verb.start :], found, verb.start)
    if figure.measure == "period":
        topic = " ".join([*figure.value.split()[1:-1], topic])  # "nine vacation days"
    if _is_of_the_moment(words, verb, figure) or not _is_worth_keeping(words, verb, figure, topic):
        return None
    topic = _narrowed(topic, words, verb, figure, found)
    if not key_words(topic) and figure.measure in (*SUFFIXES, "period"):
        return Measure("", figure, words, known=False)
    # One meeting does not take the place of another.
    one_of_many = figure.measure in ("date", "time") and not cue("definite").match(words, verb.end)
    clause = spelled_out(words, found)
    return Measure(topic, figure, clause, many=verb.past or one_of_many, event=verb.past)


def _verb(words: str) -> _Verb | None:
    """None where the verb tells of nothing that holds or happened."""
    match = cue("of_speaker").match(words)
    if not match or cue("not_done").search(match[0]):
        return None
    word, helpers = match["verb"].lower(), frozenset(match["helpers"].lower().split())
    obliged = "had" in helpers and word == "to"
    if word in WORDS["passing_verb"] or helpers & {"was", "were"} or obliged:
        return None
    form = word in WORDS["irregular_past"] or (word.endswith("ed") and word != "need")
    arranges = word in WORDS["arranging_verb"] and not words.startswith(" up ", match.end())
    habit = word == "read" and cue("rate").search(words)
    past = (form or "had" in helpers) and not (arranges or habit or helpers & _NOT_PAST)
    return _Verb(word, helpers, match.start("verb"), match.end(), past)


def _is_of_the_moment(words: str, verb: _Verb, figure: Figure) -> bool:
    """ "I am worried about 3 May" and "I need two examples" tell of the conversation."""
    if verb.word in ("want", "need", "going", "gonna") or "will" in verb.helpers:
        return figure.measure not in ("date", "money") or bool(cue("wants_to_know").search(words))
    if verb.word.endswith("ing") and cue("sets_the_scene").search(words, verb.start, figure.start):
        return True
    described = verb.helpers & {"am", "are"} and figure.start > verb.end
    return bool(described) and not verb.word.endswith("ing") and verb.word not in WORDS["placed"]


def _is_worth_keeping(words: str, verb: _Verb, figure: Figure, topic: str) -> bool:
    keys, passing = key_words(topic), cue("passing_day").search(words)
    notable = not WORDS["personal_noun"].isdisjoint(keys)
    complete = len(keys) > 1 or not WORDS["life_verb"].isdisjoint(topic.lower().split())
    if verb.past and (not complete or cue("vague_event").search(words)):
        return False
    if figure.measure == "number":
        return bool(cue("scored").search(words, 0, figure.start))
    if figure.measure == "date":
        due = (notable or " by " in words) and "tomorrow" in words.lower()
        vague = not (complete or notable) and (verb.helpers or verb.word in ("need", "want"))
        if vague or cue("agrees").match(words) or (passing and not due):
            return False
        return not figure.relative or notable or bool(re.search(r" [A-Z][a-z]| by ", f"{topic} "))
    if verb.past:
        dated = bool(cue("figure_or_day").search(words, figure.end))
        large = len(re.sub(r"\D|\.\d+", "", figure.value)) > 2 or figure.value.endswith("k")
        return figure.measure == "money" and not passing and (large or notable or dated)
    if figure.measure in ("time", "period"):
        regular = cue("rate").search(words) or cue("routine").search(words)
        return notable or bool(regular and keys != ["left"])
    return not passing and (bool(keys) or figure.measure != "percent")


def _narrowed(topic: str, words: str, verb: _Verb, figure: Figure, found: list[Figure]) -> str:
    """The topic in the words that a later clause about the same thing is likely to use."""
    before = words[verb.start : figure.start]
    if figure.measure == "date":
        return f"{topic} deadline" if before.endswith(" by ") else topic
    if not WORDS["personal_noun"].isdisjoint(key_words(before)):
        # In "a workshop for 40 people at the library", the place is not the topic.
        return without(before, found, verb.start)
    earns = verb.word in ("make", "making", "get", "take", "bring") and cue("rate").search(words)
    return f"salary {topic}" if earns and figure.measure == "money" else topic
