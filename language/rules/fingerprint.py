"""A short digest of the rules, so that the extractor's version changes whenever they do."""

import hashlib
from pathlib import Path

from turnlog.language import dates


def fingerprint(folder: Path = Path(__file__).parent) -> str:
    """Covers the code, the data and the date parser. Line endings make no difference."""
    digest = hashlib.sha256()
    rules = sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")], key=Path.as_posix)
    for path in (*rules, Path(dates.__file__)):
        digest.update(f"{path.name}\0{path.read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:8]
