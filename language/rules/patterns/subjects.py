"""Finds who a clause is about: the speaker, a relative, or someone called by name."""

from typing import NamedTuple

from turnlog.language.rules.grammar import USER, WORDS, cue

_RELATIVES = WORDS["kin"] | WORDS["parent"]
_SAME_RANK = {"little": "younger", "baby": "younger", "big": "older", "elder": "older"}
_SAME_RANK |= {"eldest": "oldest"}


class Subject(NamedTuple):
    about: str
    words: str
    """The rest of the clause."""
    owns: bool = False
    """Whether the words follow "my" or "my sister's", and so begin with a noun."""
    spoken: bool = True
    """False where the subject is left out, as in "Just moved to Berlin"."""
    relation: str = ""
    """The "sister" of "my younger sister Mia"."""

    @property
    def is_plural(self) -> bool:
        return self.relation.endswith(("s", "children")) and self.relation != "boss"


def subjects(clause: str, terse: bool) -> list[Subject]:
    """The readings to try, in order. Only a `terse` turn may leave its subject out."""
    if speaker := cue("speaker").match(clause):
        return [Subject(USER, clause[speaker.end() :])]
    if owner := cue("owner").match(clause):
        words = clause[owner.end() :]
        return [*_relative(words), Subject(USER, words, owns=True)]
    if cue("of_someone").match(clause):
        name, _, words = clause.partition(" ")
        return [Subject(name, words)]
    if terse and (elided := cue("elided").match(clause)):
        return [Subject(USER, f"am {clause}" if elided["be"] else clause, spoken=False)]
    return []


def _relative(words: str) -> list[Subject]:
    other = cue("third_party").match(words)
    if not other or other["relation"].lower() == "friends":
        return []
    about = relation = other["relation"].lower()
    if not _RELATIVES.isdisjoint((about, about.removesuffix("s"))):
        ranks = WORDS["distinguishing"].intersection(other["sort"].lower().split())
        about = " ".join([*sorted(_SAME_RANK.get(rank, rank) for rank in ranks), about])
    elif other["name"] and about in WORDS["acquaintance"]:
        about = other["name"]  # people have many friends, so each goes under their own name
    rest = words[other.end() :].lstrip(", ")
    if rest.startswith("'s ") and cue("own_detail").match(rest, 3):
        return [Subject(about, rest[3:], True, True, relation)]
    return [Subject(about, rest, False, True, relation)]
