"""Format 1 deleted its erased rows, and SQLite could leave copies of them in free space."""

import sqlite3
from contextlib import closing
from pathlib import Path

from turnlog.schemas.errors import StorageError
from turnlog.schemas.logs import logger


def clear_free_space(path: Path) -> None:
    """Rewrite a record store of format 1, which makes it one of format 2: the tables are the same.

    The version changes last, so a crash only repeats the rewrite.
    """
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] != 1:
                return
            logger.info("rewriting %s once, to clear its free space", path)
            database.execute("PRAGMA secure_delete = ON")
            database.execute("PRAGMA synchronous = FULL")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("PRAGMA temp_store = FILE")  # a log may be larger than memory
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StorageError(f"another program is reading {path}, so it cannot be purged")
            database.execute("PRAGMA user_version = 2")
    except sqlite3.Error as error:
        raise StorageError(f"cannot open {path}: {error}") from error
