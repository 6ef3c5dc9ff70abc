"""Reads each user turn, sentence by sentence, and gathers what each reader makes of it."""

from dataclasses import dataclass

from msgspec.structs import replace

from turnlog.language.rules import answers
from turnlog.language.rules.fingerprint import fingerprint
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.implied import endings
from turnlog.language.rules.instructions.claims import instruction_claims
from turnlog.language.rules.own_words import game, own_words, was_asked_for
from turnlog.language.rules.patterns.claims import pattern_claims, swap
from turnlog.language.rules.patterns.findings import findings
from turnlog.language.rules.sentences import (
    Sentence,
    implied,
    plain,
    sentences,
    vocabulary,
)
from turnlog.language.rules.statements.claims import clause_claims, detail
from turnlog.schemas.claim import ANY_ATTRIBUTE, Claim
from turnlog.schemas.extraction import Batch, Utterance

LOOK_BACK = 24
"""How many of a session's earlier turns can bear on a turn."""

_REQUESTS = frozenset(map(str.encode, WORDS["asks_to_remember"]))
_SWAPS = frozenset(map(str.encode, WORDS["swaps"]))
_HOLDS = ("state", "correct")
_TASTES = frozenset({"likes", "dislikes", "prefers", "activities"})


class RulesExtractor:
    """Finds facts in English by grammar and patterns.

    A claim whose attribute is `*` means something only beside an earlier fact. The pipeline
    links it to that fact, or drops it.
    """

    name = "rules"
    version = f"2+{fingerprint()}"

    def extract(self, batch: Batch) -> list[Claim]:
        claims: list[Claim] = []
        sessions: dict[str | None, _Session] = {}
        own = {turn.id for turn in batch.turns}
        for turn in (*(one for one in batch.preceding if one.id not in own), *batch.turns):
            session = sessions.setdefault(turn.session_id, _Session())
            move = game(turn)
            playing = session.playing > 0 and move != "ends"
            if turn.role == "user" and turn.id in own and not playing:
                claims += _claims(turn, session.last)
            session.last = turn
            session.playing = LOOK_BACK if move == "starts" else playing * (session.playing - 1)
        return claims


@dataclass(slots=True)
class _Session:
    last: Utterance | None = None
    playing: int = 0
    """For how many more turns a role-play is taken to go on."""


def _claims(turn: Utterance, before: Utterance | None) -> list[Claim]:
    if before and was_asked_for(turn, before):
        return []
    found: list[Claim] = []
    heading = ""
    for number, sentence in enumerate(sentences(turn.text, own_words(turn.text))):
        said = _sentence_claims(turn, sentence, heading)
        if number == 0 and before and not sentence.asks:
            said = said or _answered(turn, sentence, before)
        found += said
        if sentence.quote.endswith(":") and cue("heads_rules").search(sentence.typed):
            heading = sentence.quote
        elif heading and not any(claim.kind == "instruction" for claim in said):
            heading = ""
    return _settled(found) if found else []


def _settled(found: list[Claim]) -> list[Claim]:
    claims: dict[tuple[str, str, str], Claim] = {}
    for claim in found:
        key = claim.about, claim.attribute, claim.value.casefold()
        # The last word on a value stands, but a passing mention adds nothing.
        if key not in claims or claims[key].change != claim.change or claim.pinned:
            claims[key] = claim
    homes = {claim.value for claim in claims.values() if claim.attribute == "home"}
    kept = [c for c in claims.values() if c.attribute != "location" or c.value not in homes]
    kept = _pair_denials(kept)
    return [*kept, *(ending for claim in kept for ending in endings(claim))]


def _pair_denials(claims: list[Claim]) -> list[Claim]:
    """Together, "I never lived in Leeds, I live in York" is one correction."""
    denied = {(c.about, c.attribute): c.value for c in claims if c.change == "deny" and c.value}
    stated = {(c.about, c.attribute) for c in claims if c.change in ("state", "correct")}
    return [
        replace(claim, change="correct", replaces=denied[claim.about, claim.attribute])
        if claim.change in ("state", "correct") and (claim.about, claim.attribute) in denied
        else claim
        for claim in claims
        if claim.change != "deny" or (claim.about, claim.attribute) not in stated
    ]


def _answered(turn: Utterance, sentence: Sentence, asked: Utterance) -> list[Claim]:
    """What a short answer says, given the question before it."""
    question = answers.question_in(asked.text) if asked.role == "assistant" else None
    statement = question and answers.statement(question, sentence.typed)
    if not question or not statement:
        return []
    whole = implied(sentence.quote, statement)
    claims = _sentence_claims(turn, whole, "") or detail(
        turn, whole, question, answers.gist(sentence.typed)
    )
    return [replace(claim, draws_on=(asked.id,)) for claim in claims]


def _sentence_claims(turn: Utterance, sentence: Sentence, heading: str) -> list[Claim]:
    found = _said(turn, sentence, heading)
    joking = found and sentence.after and cue("joking").match(plain(sentence.after[:40]))
    return [] if joking else found


def _said(turn: Utterance, sentence: Sentence, heading: str) -> list[Claim]:
    words = vocabulary(sentence.text)
    request = None if _REQUESTS.isdisjoint(words) else cue("remember").match(sentence.text)
    if request and sentence.asks and not cue("request").match(sentence.text):
        request = None  # "Remember that match?" asks; it does not instruct
    text = sentence.text[request.end() :] if request else sentence.text
    asks = sentence.asks and not request
    found = findings(text, words, asks) if text else []
    stated = [finding for finding in found if not finding.passing]
    more = list(instruction_claims(turn, sentence, heading))
    if more and any(claim.attribute != ANY_ATTRIBUTE for claim in more):
        found = [finding for finding in found if finding.attribute not in _TASTES]
    else:
        swapped = None if stated or _SWAPS.isdisjoint(words) else swap(turn, sentence)
        more += [swapped] if swapped else []
        more += clause_claims(turn, sentence, text if request else sentence.typed, asks, stated)
    if not (found or more or request):
        return []
    if request and not stated and (noted := _noted(turn, sentence, text, more)):
        return [noted]
    # "I've outgrown my asthma" mentions what it ends.
    over = " ".join(claim.value.lower() for claim in more if claim.change == "end")
    found = [finding for finding in found if not (finding.passing and finding.value in over)]
    pinned = bool(request) or _asks_to_remember(sentence)
    claims = [(claim, one.passing) for one, claim in pattern_claims(turn, sentence, text, found)]
    return [
        replace(claim, pinned=True) if pinned and not passing and claim.change in _HOLDS else claim
        for claim, passing in (*claims, *((claim, False) for claim in more))
    ]


def _asks_to_remember(sentence: Sentence) -> bool:
    neighbours = (plain(text) for text in (sentence.before, sentence.after) if len(text) < 50)
    return any(cue("remember_this").search(text) for text in (sentence.typed, *neighbours))


def _noted(turn: Utterance, sentence: Sentence, text: str, read: list[Claim]) -> Claim | None:
    """What is to be remembered is kept whole. A figure keeps its attribute, and so can change."""
    if "[secret]" in text or not cue("worth_noting").match(text):
        return None
    read = [claim for claim in read if claim.attribute != ANY_ATTRIBUTE]
    if len(read) > 1 or any(c.kind != "fact" or c.attribute.endswith("name") for c in read):
        return None
    if read:
        whole = read[0].text.removeprefix(turn.name or "The user").removeprefix("'s").strip()
        return replace(read[0], value=whole.removesuffix("."), pinned=True)
    return Claim(
        turn_id=turn.id,
        attribute="note",
        value=text,
        text=f"{turn.name or 'The user'} asked to have this remembered: {text}.",
        quote=sentence.quote,
        many=True,
        pinned=True,
    )
