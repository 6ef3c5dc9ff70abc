"""Clauses that give a new figure for something: "we pushed the launch to May", "make that 40"."""

import re
from datetime import date

from turnlog.language.rules.figures import Figure, figures
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.statements.measure import (
    SUFFIXES,
    Measure,
    head_last,
    is_personal,
    main_clause,
    weight,
)

_PRONOUNS = ("", "it", "that", "i", "we", "this")


def shifted(words: str, today: date) -> Measure | None:
    """ "We pushed the launch to May", and "the rent went up to 900"."""
    for match in filter(None, (cue("shifted_by").match(words), cue("shifted").match(words))):
        rest = main_clause(words[match.end() :])
        found = figures(rest, today, "future")
        direct = found and rest[: found[0].start].lower() in ("", "the ")
        refused = cue("not_done").search(match[0]) or cue("secretive").search(match["thing"] or "")
        if direct and not refused and _may_shift(match, found[0]):
            return _shift(match, found[0], rest)
    return None


def _may_shift(match: re.Match[str], figure: Figure) -> bool:
    """Whatever the verb, "I stretched the budget to $900" does. "To 9 people" does not."""
    verb = match.groupdict().get("any_verb")
    if verb is None:
        return True
    return figure.measure in (*SUFFIXES, "period") and verb not in WORDS["passing_verb"]


def _shift(match: re.Match[str], figure: Figure, rest: str) -> Measure:
    thing, groups = match["thing"] or "", match.groupdict()
    if thing.lower() in _PRONOUNS:
        return weight(thing, figure) or Measure("", figure, match.string, known=False)
    more = cue("rate").match(rest, figure.end) or cue("complement").match(rest, figure.end)
    lead = "at " if figure.measure == "time" else figure.preposition
    be = "are" if re.search(r"[^su]s$", head_last(thing)) else "is"
    # "Rent went up" is the speaker's, and has its capital only from opening the sentence.
    own = not match["owner"] and thing.lower() in WORDS["personal_noun"]
    subject = f"my {thing.lower()}" if own else f"{match['owner'] or 'the'} {thing}"
    clause = f"{subject} {be} now {lead}{figure.value}"
    # A command, or a verb that may mean something else, changes only what is known already.
    told = groups.get("actor", "it") and not groups.get("any_verb")
    known = bool(told) and is_personal(match["owner"], thing)
    return Measure(head_last(thing), figure, clause + (more[0] if more else ""), known)


def restated(words: str, today: date, brief: bool) -> Measure | None:
    """ "Make that 4,500". A figure with no words counts only if its sentence is `brief`."""
    match = cue("restated").match(words)
    if not match or not (brief or match[0].strip()):
        return None
    rest = words[match.end() :]
    figure = next(iter(figures(rest, today, "future")), None)
    if not figure or figure.start or not cue("nothing_more").match(rest, figure.end):
        return None
    return weight(match["who"] or "", figure) or Measure("", figure, words, known=False)
