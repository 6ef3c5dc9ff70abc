"""Finds who a claim is about: "Maya" is the daughter, and a second brother is not the first."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnlog.language.rules.grammar import USER, WORDS, cue
from turnlog.language.rules.linking.known import Known, Said, drawing_on
from turnlog.schemas.claim import Claim
from turnlog.schemas.values import normal

_SAME_ROLE = {"boss": "manager", "manager": "boss", "doctor": "gp", "gp": "doctor"}


def of_named(claim: Claim, known: Known) -> Claim | None:
    """A claim whose sentence opens with a name. None if nothing says that a person has it."""
    name = claim.about
    opening = cue("lead_in").match(claim.quote)
    if not claim.quote.lower().startswith(f"{name.lower()} ", opening.end() if opening else 0):
        return claim
    people = known.called(name)
    if not people:
        return claim if name.lower() in WORDS["first_name"] else None
    naming = people[0].claim
    # What is said of a friend, or of a second brother, is under the name already.
    acquainted = naming.about.rpartition("'s ")[2] in WORDS["acquaintance"]
    if len(people) > 1 or acquainted or _is_another(naming, known):
        return claim
    who, named, _ = naming.text.partition("'s name is ")
    text = claim.text.replace(name, f"{who} {name}", 1) if named else claim.text
    return drawing_on(replace(claim, about=naming.about, text=text), naming)


def of_whom(claim: Claim, sentence: Sequence[Claim], known: Known) -> Claim:
    """What is said of a second brother goes under his name, and leaves the first one's facts."""
    names = [other for other in sentence if (other.about, other.attribute) == (claim.about, "name")]
    if len(names) != 1 or not _is_another(names[0], known):
        return claim
    name, relation = names[0].value, claim.about.rpartition("'s ")[2]
    return replace(claim, about=name, text=claim.text.replace(relation, f"{relation} {name}", 1))


def under_name(claim: Claim, sentence: Sequence[Claim], known: Known) -> list[Said]:
    """What was said of "Maya" before she was known to be the daughter."""
    names = [
        other.value for other in sentence if (other.about, other.attribute) == (claim.about, "name")
    ]
    if len(names) != 1 or claim.many or claim.change != "state" or claim.about == USER:
        return []
    if any(old.claim.about != claim.about for old in known.called(names[0])):
        return []
    spoken_of = known.values(names[0], claim.attribute)
    return [old for old in spoken_of if old.claim.quote.startswith(f"{names[0]} ")]


def same_role(claim: Claim, known: Known) -> list[Said]:
    """A new boss takes the place of the manager."""
    whose, space, role = claim.about.rpartition(" ")
    if role not in _SAME_ROLE or claim.change != "state":
        return []
    return known.values(f"{whose}{space}{_SAME_ROLE[role]}", "name")


def _is_another(naming: Claim, known: Known) -> bool:
    first = known.values(naming.about, "name")[-1:] if naming.many else []
    return bool(first) and normal(first[0].claim.value) != normal(naming.value)
