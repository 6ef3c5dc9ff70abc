"""Blanks what the speaker did not say as themselves: code, quotations, pasted text and roles."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.sentences import has_mark
from turnlog.schemas.extraction import Utterance

_CODE = re.compile(
    r"```.*?(?:```|\Z)|\"\"\".*?\"\"\"|^[ \t]*>[^\n]*|\[\w{1,20}:[^\[\]]*\]",
    re.DOTALL | re.MULTILINE,
)
# Short quotations are titles; one with a first-person word is somebody's speech.
_QUOTED = re.compile(
    r"\"[^\"]{1,4000}\"|“[^“”]{1,4000}”|`[^`\n]{1,400}`|(?<!\S)['‘][^\n‘]{1,200}?['’](?!\w)"
)
_SPEECH = re.compile(r"\b(?:i|im|my|we|our|me|always|never)\b|[.!?] \w|\n", re.IGNORECASE)
_ENCLOSED = re.compile(r"\s*(?:```|[\"“>])")
_SENTENCE_START = re.compile(r"[.!?\n][^.!?\n]*\Z")
_FRAME = 200
_SHORTEST_TEXT = 40
_GAME_REACH = 2000


def own_words(turn: str) -> str:
    """The turn at the same length, so that what is left can be quoted from it."""
    own = turn
    if "```" in own or ">" in own or "[" in own or '"""' in own:
        own = _CODE.sub(lambda match: "\n" * len(match[0]), own)
    if '"' in own or "“" in own or "`" in own or " '" in own or "‘" in own:
        own = _QUOTED.sub(_blank_speech, own)
    start = min(_foreign_starts(turn, own), default=None)
    if start is not None:
        again = cue("own_again").search(own, start + 2) or cue("game_ends").search(own, start)
        end = again.start() if again else len(own)
        own = own[:start] + "\n" * (end - start) + own[end:]
    last = own.rstrip().rfind("\n")
    if last > 0 and cue("points_up").match(own, last + 1):
        own = "\n" * last + own[last:]
    return own


def was_asked_for(turn: Utterance, before: Utterance) -> bool:
    """Whether the turn is the text that the assistant has just asked to be shown."""
    if before.role != "assistant" or len(turn.text) <= _SHORTEST_TEXT:
        return False
    return bool(cue("asks_for_text").search(before.text[-_FRAME:]))


def game(turn: Utterance) -> Literal["starts", "ends"] | None:
    """Whether the turn begins or ends a role-play that spans turns."""
    text = turn.text[-_GAME_REACH:]
    if turn.role != "user" or not has_mark("marks_a_role", text):
        return None
    if cue("game_ends").search(text):
        return "ends"
    return "starts" if cue("game_starts").search(text) else None


def _foreign_starts(turn: str, own: str) -> Iterator[int]:
    """Where text begins that is pasted, dictated or spoken in a role."""
    lines = "\n" in own.strip()
    frames = [cue("introduces")] if lines or ":" in own else []
    frames += [cue("introduces_inline")] if has_mark("marks_dictation", own) else []
    for frame in frames:
        # A quotation or a code block has its own end, and is blank already.
        opened = (one for one in frame.finditer(own) if not _ENCLOSED.match(turn, one.end()))
        yield from islice((one.end() for one in opened if _brings_text(one)), 1)
    if lines and (letter := cue("letter").search(own)):
        yield letter.start()
    spoken = list(cue("transcript").finditer(own)) if lines else []
    if len({line["speaker"] for line in spoken}) > 1:
        yield spoken[0].start()
    if has_mark("marks_a_role", own) and (role := cue("plays").search(own)):
        reach = max(0, role.start() - _FRAME)
        sentence = _SENTENCE_START.search(own, reach, role.start())
        if not cue("game_ends").search(own, max(0, role.start() - 20), role.end()):
            yield sentence.start() + 1 if sentence else reach


def _brings_text(frame: re.Match[str]) -> bool:
    """Without a colon, only a request about "this" text has one after it."""
    if frame.lastgroup == "dictates":
        return True
    points = frame[0].endswith(":") or cue("points_down").search(frame[0])
    return bool(points) and not cue("about_me").search(frame[0])


def _blank_speech(match: re.Match[str]) -> str:
    return ";".ljust(len(match[0]) - 1) + ";" if _SPEECH.search(match[0]) else match[0]
