"""Reads that something has stopped, whatever it is. Linking finds the fact that this ends."""

from collections.abc import Iterator, Sequence

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.statements.parts import Part
from turnlog.language.rules.stems import key_words


def ceased(parts: Sequence[Part]) -> Iterator[tuple[Part, str]]:
    """The words for each thing that has stopped, such as "taking warfarin"."""
    for part in parts:
        words = part.words
        match = cue("gives_up").match(words) or cue("is_over").match(words)
        if not (part.asserted and match):
            continue
        if cue("paused").search(match["what"]):
            continue
        what = match["what"]
        if aside := cue("aside").search(what):
            what = what[: aside.start()]
        decided = "decided" in words[: match.start("what")]
        for one in [what] if decided else what.split(" and ")[:4]:
            one = one if decided else cue("ending_tail").sub("", one)
            if key_words(one) or one.lower().split()[-1:] in (["it"], ["them"]):
                yield part, one
