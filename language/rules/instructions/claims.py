"""Turns standing instructions, and their withdrawal, into claims."""

from collections.abc import Iterator

from turnlog.language.rules.grammar import ATTRIBUTES, cue, has_mark
from turnlog.language.rules.instructions.reading import (
    Instruction,
    Withdrawal,
    instruction,
    split,
    withdrawal,
)
from turnlog.language.rules.sentences import GAP, Sentence, plain
from turnlog.language.rules.validity import for_its_time
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.extraction import Utterance

_SHORT = 40


def instruction_claims(
    turn: Utterance, sentence: Sentence, heading: str, in_task: bool
) -> Iterator[Claim]:
    """`heading` is a line such as "From now on:" that the sentence stands under.

    `in_task` says that the turn orders a text, whose rules last only if they say so outright.
    """
    after = sentence.after
    stands = bool(heading or (len(after) < _SHORT and cue("is_standing").fullmatch(after)))
    if not (stands or has_mark("marks_a_rule style", sentence.text)):
        return
    text = plain(sentence.meant or sentence.quote)
    if sentence.asks and not cue("request").search(text):
        return
    found, withdrawn = instruction(text, stands), withdrawal(text)
    if withdrawn:
        yield _withdrawal(turn, sentence, withdrawn)
    if not found or sentence.text.startswith(GAP) or (in_task and found.sign != "outright"):
        return
    restates = withdrawn and (found.value in withdrawn.words or withdrawn.words in found.value)
    if found.sign == "outright" or not restates:
        limited = cue("limits_a_rule").search(text)
        claim = _instruction(turn, sentence, found, heading)
        yield for_its_time(claim, limited[0].lower() if limited else "", turn.timestamp)


def _instruction(turn: Utterance, sentence: Sentence, found: Instruction, heading: str) -> Claim:
    """Its text holds the sentence word for word, under any condition that the heading sets."""
    value, said = found.value, (sentence.meant or sentence.quote).lstrip("-*• ")
    if condition := cue("conditional").search(heading):
        value, said = f"{heading[condition.start() : -1]}, {value}", f"{heading} {said}"
    standing = found.sign != "none"
    language = standing and not split(value)[0] and cue("reply_in").fullmatch(value)
    attribute = "reply_language" if language else "instruction"
    return Claim(
        turn_id=turn.id,
        attribute=attribute if standing else ANY_ATTRIBUTE,
        value=language["language"] if language else value,
        text=ATTRIBUTES["instruction"].text.format(who=turn.name or "The user", value=said),
        quote=sentence.quote,
        kind="instruction",
        many=not language,
        condition=_condition(value),
    )


def _condition(value: str) -> str | None:
    """An exception or a time limit does not narrow the topics to which an instruction applies."""
    condition = split(value)[0].strip()
    return None if not condition or cue("no_topic").match(condition) else condition


def _withdrawal(turn: Utterance, sentence: Sentence, withdrawn: Withdrawal) -> Claim:
    return Claim(
        turn_id=turn.id,
        attribute=ANY_ATTRIBUTE,
        value=withdrawn.words,
        text=f"No longer wanted: {withdrawn.words}.",
        quote=sentence.quote,
        kind="instruction",
        change="end",
        replaces=withdrawn.of,
    )
