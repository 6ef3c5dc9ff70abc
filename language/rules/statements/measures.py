"""Reads any clause that gives a figure for the speaker, or for something of theirs.

There is no list of attributes here. The clause's own nouns name the attribute, and the clause
itself, in the third person, is the fact.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.statements.changes import restated, shifted
from turnlog.language.rules.statements.measure import Measure
from turnlog.language.rules.statements.parts import Part
from turnlog.language.rules.statements.speaker import of_speaker
from turnlog.language.rules.statements.things import mentioned, of_thing

_BRIEF = 3


def measures(parts: Sequence[Part], today: date, revises: bool) -> Iterator[tuple[Part, Measure]]:
    """`revises` says that the sentence has a word such as "now" or "actually"."""
    thing = ""
    for place, part in enumerate(parts, 1):
        words = cue("former").sub("", part.words)
        if thing:
            words = re.sub(r"^it(?: is|'s)\b", f"{thing} is", words, flags=re.IGNORECASE)
        found = None
        if part.asserted:
            found = (
                shifted(words, today)
                or (restated(words, today, len(parts) <= _BRIEF) if revises else None)
                or of_speaker(words, today)
                or of_thing(words, today)
            )
        if found := found or mentioned(words, today):
            yield part, found
        if place < len(parts) and (subject := cue("of_thing").match(words)) and subject["owner"]:
            thing = words[: subject.end("thing")]
