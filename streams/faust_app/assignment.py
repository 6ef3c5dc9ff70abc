"""What Faust's assignor gives a node, in turnlog's terms.

Nodes that serve subscribe to the log's topic, and nodes that work to the wake-ups and the inboxes.
Faust keeps topics with the same subscribers together, so where every node does both, each works
for the partitions that it serves.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from faust.assignor.client_assignment import ClientAssignment

from turnlog.log.kafka.topics import Topics


@dataclass(frozen=True, slots=True)
class Membership:
    url: str
    serves: bool
    works: bool

    def pattern(self, topics: Topics) -> str:
        wanted = [f"^{re.escape(topics.events)}$"] * self.serves + [topics.pattern] * self.works
        return "|".join(wanted)


@dataclass(frozen=True, slots=True)
class Assignment:
    serves: frozenset[int] = frozenset()
    standby: frozenset[int] = frozenset()
    works: frozenset[int] = frozenset()
    members: dict[str, list[int]] = field(default_factory=dict)
    """Each serving node's URL, and the partitions that it answers for."""


def remind(assignor: Any, topics: Topics, last: Assignment) -> None:
    """Faust keeps the last assignment only in memory, and of topics that go together it sticks to
    any one. So it is told what to stick to: the shards that are costly to move."""
    assignor._assignment = ClientAssignment(
        actives={topics.events: [*last.serves], topics.wakeups: [*(last.serves or last.works)]},
        standbys={topics.events: [*last.standby]},
    )


def read(assignor: Any, topics: Topics, assigned: Iterable[Any]) -> Assignment:
    def of(topic: str, given: Iterable[Any]) -> frozenset[int]:
        return frozenset(tp.partition for tp in given if tp.topic == topic)

    members = assignor.external_topics_metadata().items()
    return Assignment(
        of(topics.events, assigned),
        of(topics.events, assignor.assigned_standbys()),
        of(topics.wakeups, assigned),
        {url: given[topics.events] for url, given in members if topics.events in given},
    )
