"""A short digest of the rules, so that the extractor's version changes whenever they do."""

import hashlib
from pathlib import Path

from turnlog.language import dates, english, passages, words


def fingerprint(folder: Path = Path(__file__).parent) -> str:
    """Covers the rules and the language code that they use, whatever their line endings."""
    digest = hashlib.sha256()
    rules = sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")], key=Path.as_posix)
    shared = [Path(module.__file__ or "") for module in (dates, english, passages, words)]
    for path in (*rules, *shared):
        digest.update(f"{path.name}\0{path.read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:8]
