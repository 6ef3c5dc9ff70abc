"""Regular expressions that are kept in data files."""

import re
from collections.abc import Mapping


def expand(pattern: str, terms: Mapping[str, str]) -> str:
    """Each <<name>> becomes that term. Line breaks only lay a pattern out."""
    while "<<" in pattern:
        pattern = re.sub(r"<<(\w+)>>", lambda term: f"(?:{terms[term[1]].strip()})", pattern)
    return re.sub(r"\n\s*", "", pattern.strip())
