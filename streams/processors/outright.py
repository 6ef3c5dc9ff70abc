"""What a person states outright. It becomes a turn that carries its own claims, so that it is
cited and erased like any other. No model is called."""

import msgspec

from turnlog.language.rules import RulesExtractor
from turnlog.language.rules.wording import restated
from turnlog.projections.facts.history import Version
from turnlog.projections.guard import patterns as guard
from turnlog.projections.user.state import UserState
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.codec import random_id
from turnlog.schemas.errors import HeldError
from turnlog.schemas.events import Admitted, TurnRecorded
from turnlog.schemas.extraction import Batch, Utterance
from turnlog.schemas.settings import Settings
from turnlog.schemas.times import now
from turnlog.schemas.turn import Turn
from turnlog.schemas.values import normal
from turnlog.streams.processors.admit import admit, note, threats

_SPARE_WORDS = 5


def remembered(user_id: str, text: str, settings: Settings) -> TurnRecorded:
    """The rules give it an attribute where they can, so that a later statement replaces it.
    Words that they do not account for are kept whole, as a note."""
    turn = _utterance(text)
    whole = _checked(msgspec.structs.replace(note(turn, turn.text), pinned=True), turn)
    if whole.held:
        return _recorded(user_id, turn, [whole])
    batch = Batch([turn])
    found = [
        msgspec.structs.replace(claim, pinned=True, confidence=1.0)
        for claim in RulesExtractor().extract(batch)
        if claim.attribute != ANY_ATTRIBUTE
    ]
    claims = admit(batch, found, settings)[turn.id].claims
    stating = [one for one in claims if one.claim.change in ("state", "correct")]
    told = " ".join(f"{one.claim.text} {one.claim.quote}" for one in claims).casefold()
    spare = [word for word in turn.text.casefold().split() if word.strip(".,!") not in told]
    if not stating or len(spare) > _SPARE_WORDS or any(one.claim.valid_to for one in stating):
        return _recorded(user_id, turn, [whole, *claims])
    return _recorded(user_id, turn, [*stating, *(one for one in claims if one not in stating)])


def instructed(user_id: str, text: str) -> TurnRecorded:
    turn = _utterance(text)
    claim = msgspec.structs.replace(
        note(turn, turn.text), attribute="instruction", kind="instruction"
    )
    return _recorded(user_id, turn, [_checked(claim, turn)])


def corrected(state: UserState, wrong: Version, value: str) -> TurnRecorded:
    """It takes the wrong fact's place in valid time. It has none of that fact's words, which
    may be erased later.

    Another spelling of the same value goes before the fact's turns, which then repeat it.
    """
    old, value = wrong.support[0].claim, value.strip()
    respelt = normal(value) == normal(old.value)
    beside = wrong.support[0 if respelt else -1]
    # What ended it will not end the new value, or was said before it and so cannot.
    over = wrong.ended == "ended" or wrong.end < beside.said_at
    over = over or (wrong.ended == "expired" and wrong.end <= now())
    turn = _utterance(restated(old.about, old.attribute, value))
    claim = Claim(
        turn_id=turn.id,
        about=old.about,
        attribute=old.attribute,
        value=value,
        text=turn.text,
        quote=value,
        kind=old.kind,
        many=old.many,
        confidence=1.0,
        pinned=wrong.pinned and not any(one.past_pin for one in wrong.support),
        valid_from=wrong.start if wrong.start != beside.said_at else None,
        valid_to=wrong.end if over else None,
    )
    admitted = msgspec.structs.replace(_checked(claim, turn), said_at=beside.said_at)
    place = "before" if respelt else "after", state.turns[beside.claim.turn_id].record
    successor = state.turns.get(wrong.stopped_by or "")
    if successor and successor.timestamp == beside.said_at and successor.place < beside.place:
        place = "before", successor.record
    return msgspec.structs.replace(_recorded(state.user_id or "", turn, [admitted]), beside=place)


def refuse_unsafe(text: str) -> None:
    """For text that has no review list to go to."""
    for span in guard.scan(text):
        what = "a secret" if span.reason == "secret" else f"a claim of {span.reason}"
        raise HeldError(f"refused: characters {span.start} to {span.end} look like {what}")


def _utterance(text: str) -> Utterance:
    return Utterance(random_id(), "user", text.strip(), now())


def _checked(claim: Claim, turn: Utterance) -> Admitted:
    reasons = threats(claim, turn.text, guard.scan(turn.text))
    if "secret" in reasons:
        raise HeldError("refused: it holds a secret, and nothing of it was stored")
    return Admitted(claim, turn.timestamp, held=min(reasons, default=None))


def _recorded(user_id: str, turn: Utterance, claims: list[Admitted]) -> TurnRecorded:
    said = Turn(user_id, "user", turn.text, timestamp=turn.timestamp)
    return TurnRecorded(turn.id, said, claims=tuple(claims))
