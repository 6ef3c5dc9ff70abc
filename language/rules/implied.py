"""What a claim ends without saying so: someone who has retired has no employer."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from turnlog.language.rules.grammar import WORDS
from turnlog.schemas.claim import Claim

_SPOUSES = [("partner", value) for value in ("wife", "husband", "spouse")]
_JOBS = [("employer", ""), ("occupation", "")]
_ENDED_BY = {
    ("marital_status", "divorced"): _SPOUSES,
    ("marital_status", "widowed"): _SPOUSES,
    ("marital_status", "single"): [("partner", "")],
    ("habits", "meat"): [("diet", value) for value in ("vegan", "vegetarian", "pescatarian")],
    ("work_status", "retired"): _JOBS,
    ("work_status", "unemployed"): [("employer", "")],
}
_INSTRUCTION = re.compile(r"(?:(?P<no>never|do not(?: ever)?) |always )?(?P<what>.+)", re.I)


def endings(claim: Claim) -> Iterator[Claim]:
    for attribute, value in _ended(claim):
        text = f"No longer true: {attribute.replace('_', ' ')} {value}".strip() + "."
        bare = replace(claim, attribute=attribute, value=value, text=text, replaces=None)
        yield replace(bare, change="end", pinned=False)


def _ended(claim: Claim) -> list[tuple[str, str]]:
    """Attributes with the value that ends, or "" for all."""
    value = claim.value.lower()
    if claim.change in ("end", "deny"):
        pet = claim.attribute == "pets" and value.removesuffix("s") in WORDS["common_pet"]
        return [(f"{value.removesuffix('s')}_name", "")] if pet else []
    general = claim.attribute == "instruction" and not claim.condition
    if general and (parts := _INSTRUCTION.match(value)):
        opposites = ["always"] if parts["no"] else ["never", "do not"]
        return [("instruction", f"{word} {parts['what']}") for word in opposites]
    return _ENDED_BY.get((claim.attribute, value), [])
