"""The rules and a model together: all that the rules find, and what the model can add."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnlog.language.attributes import USUAL_NAMES
from turnlog.language.detection import is_english
from turnlog.language.rules.own_words import own_words
from turnlog.language.signs import tells_of_change
from turnlog.schemas.claim import Claim
from turnlog.schemas.extraction import BadReplyError, Batch, Extractor
from turnlog.schemas.logs import logger
from turnlog.schemas.results import Fact
from turnlog.schemas.values import normal, overlaps, topic

_TRIES = 2
_HEDGED = 0.5


class JoinedExtractor:
    def __init__(self, rules: Extractor, model: Extractor) -> None:
        self.name = f"{rules.name}+{model.name}"
        self.version = f"{rules.version} {model.version}"
        self._rules, self._model = rules, model

    def extract(self, batch: Batch) -> Sequence[Claim]:
        modelled = self._modelled(batch)
        ruled = self._rules.extract(batch)
        added = (_in_rules_terms(_if_own(claim, batch), batch) for claim in modelled)
        unread = (one for one in added if not any(_covers(other, one) for other in ruled))
        new = (one for one in unread if not _is_known_otherwise(one, ruled, batch))
        return [*ruled, *(_hedged(one) if _displaces(one, ruled, batch) else one for one in new)]

    def _modelled(self, batch: Batch) -> Sequence[Claim]:
        """A turn on which the model only ever answers badly keeps the rules' claims."""
        if len(batch.turns) > 1:
            return self._model.extract(batch)  # a bad answer splits the batch
        for _ in range(_TRIES):
            try:
                return self._model.extract(batch)
            except BadReplyError as error:
                cause = str(error)
        logger.warning("only the rules read a turn: %s", cause)
        # An empty claim is refused as invalid, which is how `status` comes to count it.
        return [Claim(turn_id=batch.turns[0].id, attribute="", value="", text="", quote="")]


def _if_own(claim: Claim, batch: Batch) -> Claim:
    """Pasted, quoted and role-played words are not the speaker's. With no quote, it is refused."""
    said = _said(claim, batch)
    at = said.lower().find(claim.quote.lower())
    pasted = at >= 0 and not own_words(said)[at : at + len(claim.quote)].strip('"“” \n')
    return replace(claim, quote="") if pasted else claim


def _said(claim: Claim, batch: Batch) -> str:
    return next((turn.text for turn in batch.turns if turn.id == claim.turn_id), "")


def _in_rules_terms(claim: Claim, batch: Batch) -> Claim:
    """One matter needs one attribute, or a new value would not replace the old."""
    if any(fact.attribute == claim.attribute for fact in batch.facts):
        return claim
    return replace(claim, attribute=USUAL_NAMES.get(claim.attribute, claim.attribute))


def _covers(ruled: Claim, claim: Claim) -> bool:
    """Whether the model's claim repeats or disputes the rules' reading of the same words."""
    if not claim.quote or ruled.turn_id != claim.turn_id:
        return False
    value = normal(claim.value)
    if value and any(overlaps(normal(v), value) for v in (ruled.value, ruled.replaces) if v):
        return True
    if topic(ruled) == topic(claim) and not (ruled.many and claim.many):
        # An ending leaves room for the new value, if the rules missed that.
        return ruled.change not in ("end", "deny") or claim.change != "state"
    same_words = overlaps(normal(ruled.quote), normal(claim.quote))
    return same_words and ruled.kind == claim.kind and ruled.kind in ("instruction", "event")


def _known(claim: Claim, ruled: Sequence[Claim], batch: Batch) -> list[Claim | Fact]:
    """What the rules and the facts say of the claim's subject."""
    speakers = {"user", *(turn.name for turn in batch.turns)}
    subjects = speakers if claim.about in speakers else {claim.about}
    known: list[Claim | Fact] = [*ruled, *batch.facts]
    return [one for one in known if one.about in subjects]


def _is_known_otherwise(claim: Claim, ruled: Sequence[Claim], batch: Batch) -> bool:
    """Whether it would hold a known value a second time, under an attribute of its own choice."""
    if not claim.quote or claim.change != "state" or is_english(_said(claim, batch)) is False:
        return False
    same = (one for one in _known(claim, ruled, batch) if normal(one.value) == normal(claim.value))
    attributes = {one.attribute for one in same}
    return bool(attributes) and claim.attribute not in attributes


def _displaces(claim: Claim, ruled: Sequence[Claim], batch: Batch) -> bool:
    """Whether it would replace a known value, from English that tells of no change."""
    said = _said(claim, batch)
    if claim.many or claim.change != "state" or is_english(said) is False or tells_of_change(said):
        return False
    values = {
        normal(k.value) for k in _known(claim, ruled, batch) if k.attribute == claim.attribute
    }
    return bool(values) and normal(claim.value) not in values


def _hedged(claim: Claim) -> Claim:
    """A weak claim that contradicts a fact goes to review, and replaces nothing."""
    return replace(claim, confidence=min(claim.confidence, _HEDGED))
