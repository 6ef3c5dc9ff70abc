"""Turns the patterns' findings into claims: dates, corrections, hedges and wording."""

import re
from collections.abc import Iterator
from datetime import datetime

from turnlog.language.dates import began
from turnlog.language.rules.grammar import ATTRIBUTES, WORDS, cue, is_one_of_several
from turnlog.language.rules.patterns.findings import Finding
from turnlog.language.rules.patterns.wording import wording
from turnlog.language.rules.sentences import Sentence, plain
from turnlog.language.rules.validity import CONFIDENT, HEDGED, for_its_time, with_its_date
from turnlog.schemas.claim import ANY_ATTRIBUTE, Change, Claim
from turnlog.schemas.extraction import Utterance

_LONGEST_FRONTED = 40
_SAME_TOPIC = {
    "film": "movie",
    "text_editor": "editor",
    "code_editor": "editor",
    "programming_language": "language",
    "tv_show": "show",
    "series": "show",
    "writer": "author",
    "beverage": "drink",
}
_OWN_CLAUSE = re.compile(
    r"\b(?:i|we|but|because|when|who|which|after|before(?! last| yesterday))\b|;", re.I
)


def pattern_claims(
    turn: Utterance, sentence: Sentence, text: str, found: list[Finding]
) -> Iterator[tuple[Finding, Claim]]:
    """`text` is the part of the sentence in which the findings were made."""
    before = plain(sentence.before)
    for finding in found:
        if _is_over(finding) or _is_todays_place(finding):
            continue
        change, replaces = _change(finding, text, before)
        if finding.attribute == "successor":
            replaces = next(one.value for one in found if one.change == "end")
        yield finding, _claim(turn, sentence, finding, change, replaces)


def _is_todays_place(finding: Finding) -> bool:
    """ "I'm working at Costa today" says where the speaker sits, and not who pays them."""
    clause = finding.clause
    if finding.attribute != "employer" or not clause.predicate or clause.predicate.past:
        return False
    words = f"{clause.lead[-25:]}I {_OWN_CLAUSE.split(clause.words, maxsplit=1)[0]}"
    return bool(cue("passing_day").search(words)) and not cue("begins").search(words)


def _is_over(finding: Finding) -> bool:
    """A move or a job that the same sentence puts in the past must not replace today's."""
    predicate = finding.clause.predicate
    if not (predicate and predicate.past and finding.change == "state"):
        return False
    return finding.attribute in ("home", "employer", "occupation") and bool(
        cue("since_left").search(finding.tail) or cue("long_ago").search(finding.clause.lead)
    )


def swap(turn: Utterance, sentence: Sentence) -> Claim | None:
    """ "I meant Houston, not Dallas" corrects whichever fact has the old value."""
    text = sentence.text
    match = cue("swap_old_first").search(text) or cue("swap_new_first").search(text)
    if not match or sentence.asks or cue("lead_in").fullmatch(match["old"]):
        return None
    if cue("unreal").search(text[: match.start()]):
        return None
    context = f"{plain(sentence.before)}. {text}"
    starred = sentence.quote.startswith("*") or "*," in text
    if not (starred or cue("misspoke").search(context) or cue("apology").search(context)):
        return None
    return Claim(
        turn_id=turn.id,
        attribute=ANY_ATTRIBUTE,
        value=match["new"],
        text=f"{turn.name or 'The user'} meant {match['new']}.",
        quote=sentence.quote,
        change="correct",
        replaces=match["old"],
    )


def _claim(
    turn: Utterance,
    sentence: Sentence,
    finding: Finding,
    change: Change,
    replaces: str | None,
) -> Claim:
    attribute, clause = ATTRIBUTES[finding.attribute], finding.clause
    marks = clause.predicate.marks if clause.predicate else frozenset()
    hedged = not marks.isdisjoint(WORDS["hedge"]) or bool(
        cue("hedge_before").search(clause.lead) or cue("hedge_after").search(finding.tail)
    )
    second = attribute.second and ("also" in marks or bool(cue("second").search(sentence.text)))
    # One friend's name does not replace another's.
    second = second or (finding.attribute == "name" and is_one_of_several(clause.about))
    holds = change in ("state", "correct")
    valid_from = _valid_from(finding, turn.timestamp)
    claim = Claim(
        turn_id=turn.id,
        attribute=_attribute_name(finding),
        value=finding.value,
        text=wording(finding, turn.name, holds),
        quote=sentence.quote,
        about=clause.about,
        kind=attribute.kind,
        change=change,
        many=attribute.many or second,
        confidence=HEDGED if hedged or attribute.weak else CONFIDENT,
        valid_from=valid_from,
        replaces=replaces,
        onset=bool(
            valid_from and clause.predicate and clause.predicate.past and not attribute.many
        ),
    )
    if claim.kind == "event":
        return with_its_date(claim, f"{finding.tail}, {clause.lead}", turn.timestamp)
    if (
        change == "state"
        and not finding.passing
        and not (clause.predicate and clause.predicate.past)
    ):
        words = _OWN_CLAUSE.split(clause.words, maxsplit=1)[0]
        lead = clause.lead if len(clause.lead) <= _LONGEST_FRONTED else ""
        return for_its_time(claim, f"{lead}I {words}", turn.timestamp)
    return claim


def _change(finding: Finding, text: str, before: str) -> tuple[Change, str | None]:
    """Tells "I misspoke" from "I moved"."""
    context = f"{before if len(before) < 60 else ''}. {text}"
    admitted = cue("misspoke").search(context)
    if finding.change != "state":
        negated = finding.clause.predicate and finding.clause.predicate.negated
        return "deny" if admitted and negated else finding.change, None
    if finding.passing or (not admitted and cue("changed").search(text)):
        return "state", None
    rejected = cue("rejected").search(finding.clause.words) or cue("rejected_first").search(context)
    apology = cue("apology").search(context)
    many = ATTRIBUTES[finding.attribute].many
    if rejected and (admitted or apology or not many):
        return "correct", rejected["old"]
    if admitted or (apology and not many):
        return "correct", None
    return "state", None


def _valid_from(finding: Finding, now: datetime) -> datetime | None:
    predicate = finding.clause.predicate
    if finding.attribute == "event":
        return began(f"{finding.value} {finding.tail}", now) or began(finding.clause.lead, now)
    if predicate is None or "used to" in predicate.marks or finding.attribute.startswith("birth"):
        return None
    words = _OWN_CLAUSE.split(finding.clause.words, maxsplit=1)[0]
    if elapsed := cue("elapsed").search(finding.clause.lead):
        return began(f"{elapsed[1]} ago", now)
    if predicate.past or predicate.over or "started" in predicate.marks:
        lead = _OWN_CLAUSE.split(finding.clause.lead)[-1]
        return began(words, now) or began(lead, now)
    span = cue("duration").search(words)
    if span and (span[0].lower().startswith("since") or predicate.marks & {"have", "has", "'s"}):
        return began(words[span.start() :], now, lasting=True)
    return None


def _attribute_name(finding: Finding) -> str:
    # "I'm in college" must not replace "I study at NYU", nor "I'm a student" a job.
    value = finding.value.lower()
    if finding.attribute == "successor":
        return ANY_ATTRIBUTE
    if finding.attribute == "school" and value in WORDS["stage_of_school"]:
        return "schooling"
    if finding.attribute == "occupation" and value.rpartition(" ")[2] in WORDS["pupil"]:
        return "student"
    if not finding.topic or finding.attribute not in ("favorite", "pet_name", "color"):
        return finding.attribute
    topic = cue("british").sub("or", finding.topic).replace(" ", "_")
    topic = _SAME_TOPIC.get(topic, topic)
    return f"{topic}_name" if finding.attribute == "pet_name" else f"{finding.attribute}_{topic}"
