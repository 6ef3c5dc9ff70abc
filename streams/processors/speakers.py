"""Decides whose a claim is, where some of a user's turns carry a speaker's name and some do not."""

from collections.abc import Iterable

from msgspec.structs import replace

from turnlog.projections.user.items import Episode
from turnlog.schemas.claim import Claim
from turnlog.schemas.turn import Turn

_USER = "user"


class Speakers:
    """While only one speaker is named, the turns with no name are that speaker's too.

    Facts' ids depend on their subject, so the subject of the earliest claims is the one that stays.
    """

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._filed: dict[str, tuple[str, str]] = {}
        """By speaker, with "" for no name: the subject of their claims, and the first such turn."""

    def meet(self, episodes: Iterable[Episode]) -> None:
        """Notes who speaks, also in turns that are yet to be read."""
        turns = (episode.turn for episode in episodes)
        self._names.update(
            turn.name.casefold() for turn in turns if turn.name and turn.role == _USER
        )

    def learn(self, episode: Episode, claims: Iterable[Claim]) -> None:
        name = episode.turn.name or ""
        for claim in () if name.casefold() in self._filed else claims:
            if name and _is_of(claim.about, name):
                self._filed[name.casefold()] = name, episode.id
            elif claim.about.islower():
                self._filed[name.casefold()] = _USER, episode.id

    def filed(self, turn: Turn, claim: Claim) -> Claim:
        """The claim, under the subject that its speaker's earlier claims have."""
        name = turn.name or ""
        alone = len(self._names) == 1
        if name:
            earlier = self._filed.get(name.casefold()) or (self._filed.get("") if alone else None)
            if not earlier or earlier[0] != _USER or not _is_of(claim.about, name):
                return claim
            return replace(claim, about=claim.about[len(name) :].removeprefix("'s ") or _USER)
        earlier = self._filed.get(min(self._names)) if alone else None
        if not earlier or earlier[0] == _USER or not claim.about.islower():
            return claim
        subject, turn_id = earlier
        if _is_of(claim.about, subject):
            return claim
        about = subject if claim.about == _USER else f"{subject}'s {claim.about}"
        # The name is a word of that turn, and must go when the turn is erased.
        return replace(claim, about=about, draws_on=(*claim.draws_on, turn_id))


def _is_of(about: str, name: str) -> bool:
    return about == name or about.startswith(f"{name}'s ")
