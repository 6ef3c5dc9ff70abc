"""Reads a clause that tells of one thing that the speaker did: "I met Noor on 3 May 2022"."""

from datetime import datetime

from msgspec.structs import replace

from turnlog.language.dates import began
from turnlog.language.rules.clauses.split import trimmed
from turnlog.language.rules.figures import figures, spelled_out, without
from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.stems import key_words
from turnlog.language.rules.wording import third_person
from turnlog.schemas.claim import Claim

_MOST_WORDS = 16


def event(base: Claim, words: str, name: str | None, now: datetime) -> Claim | None:
    """An event is worth keeping if it names its date, a place that was visited, or an occasion."""
    match = cue("did").match(words)
    if (
        not match
        or match["verb"].lower() in WORDS["passing_verb"]
        or words.count(" ") > _MOST_WORDS
    ):
        return None
    deed = words[match.start("verb") :]
    dates = [found for found in figures(deed, now.date(), "past") if found.measure == "date"]
    rest, (core, when, *_) = without(deed, dates), trimmed(deed)
    if cue("not_plain").search(rest) or cue("points").search(rest) or len(key_words(rest)) < 2:
        return None
    trip = cue("visit").fullmatch(core)
    place = trip["place"] if trip and trip["place"].lower() in WORDS["place"] else ""
    # In "I booked a table for 3 May", the date is not the day of the deed.
    dated = len(dates) == 1 and not dates[0].relative and when.startswith(("on ", "in ", "back in"))
    dated = dated and words.lower().startswith("i ")  # who else "we" were is not said
    if not (place or dated or cue("occasion_marked").match(core)) or (dates and deed == core):
        return None
    return replace(
        base,
        attribute="visited" if place else "event",
        kind="event",
        value=place or core,
        text=third_person(f"I {spelled_out(deed, dates)}", name),
        many=True,
        valid_from=began(deed, now),
    )
