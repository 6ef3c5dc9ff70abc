"""Both projections in one folder: opened when first needed, and replaced together."""

import shutil
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from turnlog.projections.embedder import Embedder
from turnlog.projections.ledgers import Ledgers

if TYPE_CHECKING:
    from turnlog.projections.episodes import Episodes
    from turnlog.projections.tables import Tables


@dataclass(frozen=True, slots=True)
class Embedding:
    """The model that a folder's vectors come from. `load` is None where it is not in use."""

    name: str
    dimensions: int
    load: Callable[[], Embedder] | None


class Stores:
    def __init__(self, path: Path, ledgers: Ledgers, embedding: Embedding) -> None:
        self.path, self.embedding = path, embedding
        self._ledgers = ledgers
        self._tables: Tables | None = None
        self._episodes: Episodes | None = None
        self._opening = {"tables": threading.RLock(), "episodes": threading.RLock()}
        self._recover()

    @property
    def aside(self) -> Path:
        return self.path.with_suffix(".new")

    @property
    def tables(self) -> "Tables":
        from turnlog.projections.tables import Tables

        with self._opening["tables"]:
            if self._tables is None:
                self.path.mkdir(exist_ok=True)
                journal = self._ledgers.journal
                self._tables = Tables(self.path / "tables.duckdb", journal.id, journal.head)
            return self._tables

    @property
    def episodes(self) -> "Episodes":
        from turnlog.projections.episodes import Episodes

        with self._opening["episodes"]:
            if self._episodes is None:
                journal, model = self._ledgers.journal, self.embedding
                made = {"journal": journal.id, "embedder": model.name}
                self._episodes = Episodes(
                    self.path / "lancedb", made | {"dimensions": model.dimensions}, journal.head
                )
                self._episodes.embedder = model.load
            return self._episodes

    @property
    def embeds(self) -> bool:
        """False where the folder has vectors but was opened without their model."""
        return self.embedding.load is not None or not self.embedding.dimensions

    def step_tables(self) -> bool:
        return self.tables.pace(self._ledgers)

    def step_episodes(self) -> bool:
        step = self.episodes.step if self.embedding.dimensions else self.episodes.pace
        return step(self._ledgers)

    def purge(self, doomed: Mapping[str, Collection[str]]) -> None:
        if (self.path / "tables.duckdb").exists():
            self.tables.catch_up(self._ledgers)
            self.tables.purge()
        if (self.path / "lancedb").exists():
            self.episodes.purge(doomed)

    def replace_with(self, other: "Stores") -> None:
        """Two renames, which `_recover` completes if a crash comes between them."""
        other.close()
        with self._opening["tables"], self._opening["episodes"]:
            self.close()
            self.path.mkdir(exist_ok=True)
            self.path.rename(self.path.with_suffix(".old"))
            self.embedding = other.embedding
            self._recover()

    def close(self) -> None:
        for follower in (self._tables, self._episodes):
            if follower is not None:
                follower.close()
        self._tables = self._episodes = None

    def _recover(self) -> None:
        """Leftovers hold users' text where no purge would look, so they never stay."""
        old = self.path.with_suffix(".old")
        if old.exists() and not self.path.exists() and self.aside.exists():
            self.aside.rename(self.path)
        for leftover in (old, self.aside):
            if leftover.exists():
                shutil.rmtree(leftover)
