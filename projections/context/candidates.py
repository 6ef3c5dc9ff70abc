"""Lines that a context might hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from turnlog.language.layout import Stretch
from turnlog.projections.context import render
from turnlog.projections.search.excerpts import Excerpt
from turnlog.projections.search.indexes import Recallable
from turnlog.projections.search.recall import Recall
from turnlog.projections.user.items import Episode, Extraction, Item, SavedNote
from turnlog.schemas.events import Citation, Section


@dataclass(slots=True, eq=False)
class Candidate:
    citation: Citation
    item: Item | Extraction
    order: Any
    """Its place within its section."""
    turn_ids: Sequence[str] = ()
    spare: bool = True
    """Whether it is worth budget that other sections leave over."""
    focus: Excerpt | None = None
    """The passage to keep, if the text must be cut. A fact is never cut."""
    needs: list["Candidate"] = field(default_factory=list)
    """Later words, without which it would mislead."""
    text: str = ""
    """The line, once it is chosen."""


def quoted(
    recall: Recall,
    section: Section,
    item: Recallable,
    focus: Excerpt,
    span: Stretch | None,
    *,
    outdated: bool = False,
) -> Candidate:
    """Part of an item, or with no `span` all of it, in the order in which things were said."""
    dated = section in ("episodes", "facts", "pinned")
    citation = Citation(
        section,
        item.record,
        date=_said_at(recall, item) if dated else None,
        outdated=outdated,
        span=None if span == (0, len(focus.whole)) else span,
        masks=render.masks(item, recall.known_at),
    )
    order = (
        (item.timestamp, item.seq, span) if dated and not isinstance(item, SavedNote) else item.seq
    )
    turn_ids = [item.id] if isinstance(item, Episode) else []
    return Candidate(citation, item, order, turn_ids, focus=focus)


def _said_at(recall: Recall, item: Recallable) -> datetime | None:
    """In the speaker's zone, since the day is shown."""
    if isinstance(item, SavedNote):
        return None
    return (
        item if isinstance(item, Episode) else recall.state.turns[item.event.through]
    ).local_time
