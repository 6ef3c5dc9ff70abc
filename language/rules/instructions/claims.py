"""Turns standing instructions, and their withdrawal, into claims."""

from collections.abc import Iterator

from turnlog.language.rules.grammar import ATTRIBUTES, cue
from turnlog.language.rules.instructions.reading import (
    Instruction,
    Withdrawal,
    instruction,
    split,
    withdrawals,
)
from turnlog.language.rules.sentences import Sentence, has_mark, plain
from turnlog.language.rules.validity import for_its_time
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.extraction import Utterance

_SCOPES = ("for ", "in ", "on ", "with ", "at ", "no ", "regarding ")


def instruction_claims(turn: Utterance, sentence: Sentence, heading: str) -> Iterator[Claim]:
    """`heading` is a line such as "From now on:" that the sentence stands under."""
    whole, after = sentence.whole, sentence.after
    stands = bool(heading or (0 < len(after) < 70 and cue("is_standing").match(sentence.following)))
    if not whole or not (stands or _may_be_one(whole)):
        return
    text = sentence.typed if sentence.is_whole else plain(whole)
    found, withdrawn = instruction(text, stands), list(withdrawals(text))
    for one in withdrawn:
        yield _withdrawal(turn, sentence, one)
    if not found:
        return
    outright = heading or cue("standing_anywhere").search(text)
    if outright or not any(found.value in w.words or w.words in found.value for w in withdrawn):
        claim = _instruction(turn, sentence, found, heading)
        limited = cue("limits_a_rule").search(text)
        yield for_its_time(claim, limited[0], turn.timestamp) if limited else claim


def _may_be_one(text: str) -> bool:
    marked = has_mark("marks_a_rule reply style", text)
    return marked or text.lower().startswith(_SCOPES)


def _instruction(turn: Utterance, sentence: Sentence, found: Instruction, heading: str) -> Claim:
    """Its text holds the sentence word for word, under any condition that the heading sets."""
    value, said = found.value, sentence.whole.lstrip("-*• ")
    if condition := cue("conditional").search(heading):
        value, said = f"{heading[condition.start() : -1]}, {value}", f"{heading} {said}"
    language = found.standing and not split(value)[0] and cue("reply_in").fullmatch(value)
    attribute = "reply_language" if language else "instruction"
    return Claim(
        turn_id=turn.id,
        attribute=attribute if found.standing else ANY_ATTRIBUTE,
        value=language["language"] if language else value,
        text=ATTRIBUTES["instruction"].text.format(who=turn.name or "The user", value=said),
        quote=sentence.whole if sentence.whole in turn.text else sentence.quote,
        kind="instruction",
        many=not language,
        condition=_condition(value),
    )


def _condition(value: str) -> str | None:
    """An exception or a time limit does not narrow the topics to which an instruction applies."""
    condition = split(value)[0].strip()
    return None if not condition or cue("no_topic").match(condition) else condition


def _withdrawal(turn: Utterance, sentence: Sentence, withdrawal: Withdrawal) -> Claim:
    return Claim(
        turn_id=turn.id,
        attribute=ANY_ATTRIBUTE,
        value=withdrawal.words,
        text=f"No longer wanted: {withdrawal.words}.",
        quote=sentence.quote,
        kind="instruction",
        change="end",
        replaces=withdrawal.of,
    )
