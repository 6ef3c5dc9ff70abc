"""What a turn as a whole is doing, where that makes its sentences less sure to be facts.

`own_words` blanks only what is plainly not the speaker's. A fact can replace another, so it needs
more: where a turn holds a text or a role whose bounds are unknown, none of the turn gives a fact.
"""

from typing import Literal, NamedTuple

from turnlog.language.rules.grammar import cue, has_mark
from turnlog.language.rules.own_words import own_words
from turnlog.language.rules.sentences import GAP
from turnlog.schemas.extraction import Utterance

_LONGEST_OWN_TURN = 1500
_TERSE = 160
_SHORTEST_TEXT = 40
_QUESTION_REACH, _GAME_REACH = 200, 2000


class Frame(NamedTuple):
    own: str
    """The turn with everything blanked that may give no fact."""
    is_terse: bool
    """Whether it is one short line, in which a clause with no subject is about the speaker."""
    sets_a_task: bool
    """Whether it orders a text or is a long brief, whose "always" applies to that task alone."""

    @property
    def is_a_puzzle(self) -> bool:
        return bool(cue("puzzle").search(self.own))


def frame(turn: str) -> Frame:
    own = own_words(turn, GAP)
    unplaced = own == turn and has_mark("marks_dictation", own) and not cue("rule_only").match(own)
    if unplaced and cue("edits_a_text").search(own):
        own = ""
    shown = cue("shows_a_text").search(own) if ":" in own or "\n\n" in turn else None
    if shown and own[shown.end() :].lstrip() == turn[shown.end() :].lstrip():
        own = own[: shown.end()]
    if has_mark("marks_a_role", turn) and (role := cue("casts").search(turn)):
        over = cue("game_ends").search(own, max(0, role.start() - 20))
        own = "\n" * over.start() + own[over.start() :] if over else ""
    terse = len(turn) <= _TERSE and "\n" not in turn.strip()
    ordered = has_mark("marks_a_task", own) and cue("task").search(own)
    return Frame(own, terse, bool(ordered) or len(own) - own.count("\n") > _LONGEST_OWN_TURN)


def was_asked_for(turn: Utterance, before: Utterance) -> bool:
    """Whether the turn is the text that the assistant has just asked to be shown."""
    if before.role != "assistant" or len(turn.text) <= _SHORTEST_TEXT:
        return False
    return bool(cue("asks_for_text").search(before.text[-_QUESTION_REACH:]))


def game(turn: Utterance) -> Literal["starts", "ends"] | None:
    """Whether the turn begins or ends a role-play that spans turns."""
    text = turn.text[-_GAME_REACH:]
    if turn.role != "user" or not has_mark("marks_a_role", text):
        return None
    if cue("game_ends").search(text):
        return "ends"
    return "starts" if cue("game_starts").search(text) else None
