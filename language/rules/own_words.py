"""Blanks what the speaker did not say as themselves: code, quotations, pasted text and roles.

What is blanked is lost to the speaker's memory, so each rule needs a plain sign.
"""

import re
from collections.abc import Iterator

from turnlog.language.rules.grammar import cue, has_mark
from turnlog.language.rules.machine_text import without_machine_text

# Short quotations are titles. One with a first-person word is somebody's speech.
_QUOTED = re.compile(
    r"(?<!\w)\"[^\"]{1,4000}\"|“[^“”]{1,4000}”|`[^`\n]{1,400}`"
    r"|(?<!\S)['‘](?!(?:em|til|cause|\d\ds?)\b)[^\n‘]{1,200}?['’](?!\w)"
)
_SPEECH = re.compile(r"\b(?:i|im|my|we|our|me|always|never)\b|[.!?] \w|\n", re.IGNORECASE)
_SENTENCE_START = re.compile(r"[.!?\n][^.!?\n]*\Z")
_NEXT_WORD = re.compile(r"\S")
_REACH = 200


def own_words(text: str, gap: str = " ") -> str:
    """The text at the same length, so that what is left can be quoted from it.

    Whole passages become line breaks. A quotation within a sentence is filled with `gap`.
    """
    own = without_machine_text(text)
    if '"' in own or "“" in own or "`" in own or " '" in own or "‘" in own:
        own = _QUOTED.sub(lambda quoted: _without_speech(quoted[0], text, gap), own)
    start = min(_foreign_starts(text, own), default=None)
    if start is not None:
        again = cue("own_again").search(own, start + 2) or cue("game_ends").search(own, start)
        end = again.start() if again else len(own)
        own = own[:start] + "\n" * (end - start) + own[end:]
    last = own.rstrip().rfind("\n")
    if last > 0 and own == text and cue("points_up").match(own, last + 1):
        own = "\n" * last + own[last:]
    return own


def _without_speech(quoted: str, text: str, gap: str) -> str:
    """A turn that is all one quotation names nobody else who could have said it."""
    spoken = _SPEECH.search(quoted) and len(quoted) < len(text.strip())
    return gap * len(quoted) if spoken else quoted


def _foreign_starts(text: str, own: str) -> Iterator[int]:
    """Where text begins that is pasted, dictated or spoken in a role."""
    lines = "\n" in own.strip()
    if has_mark("marks_dictation", own):
        yield from _introduced(text, own)
    if lines and (letter := cue("letter").search(own)):
        yield letter.start()
    spoken = list(cue("transcript").finditer(own)) if lines and ":" in own else []
    if len({line["speaker"] for line in spoken}) > 1:
        yield spoken[0].start()
    if has_mark("marks_a_role", own) and (role := cue("plays").search(own)):
        reach = max(0, role.start() - _REACH)
        sentence = _SENTENCE_START.search(own, reach, role.start())
        if not cue("game_ends").search(own, max(0, role.start() - 20), role.end()):
            yield sentence.start() + 1 if sentence else reach


def _introduced(text: str, own: str) -> Iterator[int]:
    """The start of the first text that the speaker hands over, to have it edited or read."""
    for frame in cue("introduces").finditer(own):
        start = frame.end()
        if cue("about_me").search(frame[0]):
            continue
        if frame[0].endswith((".", "?", "!")) and (line_end := own.find("\n", start)) >= 0:
            start = line_end  # the rest of the line goes on with the request
        following = _NEXT_WORD.search(text, start)
        # A quotation or a piece of code has its own end, and is blank already.
        if following and own[following.start()] == following[0] and following[0] not in '"“':
            yield start
            return
