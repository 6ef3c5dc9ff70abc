"""Clauses about something of the speaker's: "my flight is on 12 March", "within my $500 budget"."""

import re
from datetime import date

from turnlog.language.dates import find_date
from turnlog.language.rules.figures import Figure, figures, spelled_out
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.statements.measure import (
    Measure,
    chief,
    head_last,
    is_personal,
    main_clause,
    standing_alone,
    without,
)
from turnlog.language.rules.stems import key_words

_MEANS = ("budget", "salary", "income")
_COPULAS = ("is", "are", "stands", "hit", "reached")
_PHASES = ("starts", "begins", "ends", "expires", "lands", "arrives", "closes", "weighs")
_MOST_BETWEEN = 3


def of_thing(words: str, today: date) -> Measure | None:
    words = main_clause(words)
    match = cue("of_thing").match(words)
    if not match or not _names_a_thing(match):
        return None
    verb = (match["verb"] or "is").lower()
    if verb in ("was", "were", "had"):
        return _reading(match, today) if verb == "was" else None
    words, found = standing_alone(words, today, "future")
    figure = chief([one for one in found if one.start >= match.end()])
    between = words[match.end() : figure.start] if figure else ""
    if not figure or not _is_said_of_it(figure, verb, between, words):
        return None
    owner, thing = (match["owner"] or "").lower(), match["thing"]
    topic = head_last(without(thing, found, match.start("thing")))
    if re.search(r"\b(?:due|by)\b", between):
        topic += " deadline"
    elif verb in _PHASES:
        topic += f" {verb}"
    planned = figure.measure == "date" and owner == "the" and not figure.relative
    clause = spelled_out(words, found)
    known = is_personal(owner, thing) or planned
    return Measure(topic, figure, clause if owner else _with_article(clause), known)


def _names_a_thing(match: re.Match[str]) -> bool:
    thing = match["thing"]
    if any(cue(name).search(thing) for name in ("points", "in_talk", "secretive")):
        return False
    if thing.lower() in ("i", "we"):
        return False
    return bool(match["owner"]) or thing[0].isupper() or is_personal("the", thing)


def _is_said_of_it(figure: Figure, verb: str, between: str, words: str) -> bool:
    """Whether the figure measures the subject, and not something later in the clause."""
    keys = key_words(between)
    if cue("not_done").search(between) or len(keys) > _MOST_BETWEEN:
        return False
    if figure.measure == "number":
        return not keys and verb in _COPULAS
    passing = figure.measure == "date" and cue("passing_day").search(words)
    return not (passing and keys) or "due" in between


def _reading(match: re.Match[str], today: date) -> Measure | None:
    """ "My HbA1c was 7.2 last month" is an event. Last year's budget is only stale."""
    words, found = standing_alone(match.string, today, "past")
    figure = next((one for one in found if one.start == match.end() + 1), None)
    own = (match["owner"] or "").lower() in ("my", "our") and not is_personal("the", match["thing"])
    dated = any(one.measure == "date" for one in found)
    if not (figure and own and dated) or figure.measure == "date":
        return None
    return Measure(match["thing"], figure, spelled_out(words, found), many=True, event=True)


def _with_article(clause: str) -> str:
    common = clause.split()[0].lower() in WORDS["personal_noun"] or clause[0].islower()
    return f"the {clause[0].lower()}{clause[1:]}" if common else clause


def mentioned(words: str, today: date) -> Measure | None:
    """ "Within my $500 budget" says that there is one."""
    match = cue("mentioned").search(words)
    if not match or cue("not_done").search(words, 0, match.start()):
        return None
    rest = match["amount"] or words[match.end() :].strip()
    figure = next(iter(figures(rest, today, "future")), None)
    if not figure or rest[: figure.start] not in ("", "on ") or figure.measure == "number":
        return None
    if not (_lies_ahead(match, figure, today) if figure.measure == "date" else _is_own(match)):
        return None
    rate = cue("rate").match(rest, figure.end)
    after = cue("what_for").match(rest, rate.end() if rate else figure.end)
    thing = match["thing"] + (after[0].lstrip(",") if after else match["purpose"] or "")
    clause = f"my {thing} is {figure.preposition}{figure.value}{rate[0] if rate else ''}"
    return Measure(head_last(thing), figure, clause, many=figure.measure == "date")


def _is_own(match: re.Match[str]) -> bool:
    """ "With a $500 budget" is the speaker's only if they are the subject."""
    speaks = not match.start() or cue("of_speaker").match(match.string)
    means = bool(speaks) and match["thing"].endswith(_MEANS)
    return means or match[0].lower().startswith(("my", "our"))


def _lies_ahead(match: re.Match[str], figure: Figure, today: date) -> bool:
    """In "I renewed my visa on 3 May", the date is not the visa's."""
    governed = re.search(
        r"\b(?:for|about|with|before|to|of|meet|and) $", match.string[: match.start()]
    )
    nearest = find_date(figure.value.lower(), today)
    ahead = nearest is not None and nearest.span.last >= today.toordinal()
    return ahead and bool(governed or match[0].startswith(("with", "have")))
