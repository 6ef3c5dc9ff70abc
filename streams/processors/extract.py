"""extract: a user's pending turns become one extraction event each."""

from collections.abc import Callable, Container, Iterable, Sequence

import msgspec

from turnlog.language.rules import RulesExtractor
from turnlog.language.rules.extractor import LOOK_BACK
from turnlog.language.words import terms
from turnlog.projections.user.items import Episode
from turnlog.projections.user.state import UserState
from turnlog.schemas.events import ModelUsed, TurnExtracted
from turnlog.schemas.extraction import Batch, Extractor, Utterance
from turnlog.schemas.results import Fact
from turnlog.schemas.settings import Settings
from turnlog.streams.processors.admit import admit, hold_spans

_BATCH_CHARACTERS = 24_000
_RULES_BATCH = 1000
_PRECEDING, _PRECEDING_CHARACTERS = 6, 2000
_FACTS = 60


def is_offline(extractor: Extractor) -> bool:
    """The rules call no model, so a batch costs nothing."""
    return type(extractor) is RulesExtractor


def batch_limit(extractor: Extractor, settings: Settings) -> int:
    return _RULES_BATCH if is_offline(extractor) else settings.batch_turns


def next_batch(
    state: UserState,
    episodes: Iterable[Episode],
    extractor: Extractor,
    limit: int,
    spend: Callable[[ModelUsed], None],
) -> Batch | None:
    """The first of these turns that fit one call, with what a model needs to read them."""
    offline = is_offline(extractor)
    room = _BATCH_CHARACTERS * (50 if offline else 1)
    turns: list[Utterance] = []
    for episode in episodes:
        turn = episode.utterance()
        if turn.role != "user":
            turn = _shortened(turn)
        room -= len(turn.text)
        if turns and (room < 0 or len(turns) >= limit):
            break
        turns.append(turn)
    if not turns:
        return None
    if offline:
        firsts = {turn.session_id: state.turns[turn.id] for turn in reversed(turns)}
        return Batch(
            turns, [u for one in firsts.values() for u in _preceding(state, one, LOOK_BACK)]
        )
    preceding = _preceding(state, state.turns[turns[0].id], _PRECEDING)
    return Batch(turns, preceding, _relevant_facts(state, turns), spend)


def extract(
    batch: Batch, extractor: Extractor, settings: Settings, clean: Container[str] = ()
) -> list[TurnExtracted]:
    """One event a turn, so that erasing a turn leaves its neighbours' facts.

    `clean` names the turns that the guard has already passed.
    """
    spoken = [turn for turn in batch.turns if turn.role == "user" and turn.text.strip()]
    claims = extractor.extract(batch) if spoken else ()
    outcomes = admit(batch, claims, settings, cites=is_offline(extractor))
    for turn in spoken:
        if turn.id not in clean:
            hold_spans(outcomes[turn.id])
    name = str(getattr(extractor, "name", type(extractor).__name__))
    version = str(getattr(extractor, "version", ""))
    return [
        TurnExtracted(id, name, version, 0, tuple(outcome.claims), tuple(outcome.refusals))
        for id, outcome in outcomes.items()
    ]


def _preceding(state: UserState, first: Episode, most: int) -> list[Utterance]:
    session = state.sessions.get(first.turn.session_id or "")
    found: list[Utterance] = []
    for episode in reversed(session.turns if session else state.turns.values()):
        earlier = episode.seq < first.seq and episode.turn.session_id == first.turn.session_id
        if earlier and not episode.failure:  # what made that turn fail would fail these too
            found.append(_shortened(episode.utterance()))
            if len(found) == most:
                break
    return found[::-1]


def _shortened(turn: Utterance) -> Utterance:
    """For turns that are only there to be read around. A question usually comes last."""
    return msgspec.structs.replace(turn, text=turn.text[-_PRECEDING_CHARACTERS:])


def _relevant_facts(state: UserState, turns: Sequence[Utterance]) -> list[Fact]:
    """Those that share words with the turns, then one-valued ones, then the newest."""
    beliefs = state.beliefs(None, None)[::-1]
    if len(beliefs) > _FACTS:
        words = {word for turn in turns for word in terms(turn.text)}

        def priority(index: int) -> tuple[int, bool]:
            claim = beliefs[index].version.support[0].claim
            shared = words.intersection(terms(f"{claim.attribute} {claim.value}"))
            return -len(shared), claim.many

        beliefs = [beliefs[index] for index in sorted(range(len(beliefs)), key=priority)[:_FACTS]]
    return [belief.fact() for belief in beliefs]
