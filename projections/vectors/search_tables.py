"""LanceDB's full-text and vector indexes, for searches across a tenant's users.

Taking a row out of an index rewrites all of it, and can leave the row's words behind. So each
range of a tenant's owners has a table of its own, which is only ever appended to. A purge deletes
the table, and it is made again from the episodes.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lancedb.index import FTS, IvfSq
from lancedb.query import MatchQuery
from numpy.typing import NDArray

from turnlog.language.words import terms
from turnlog.projections.search.across_users import KINDS, Candidate, Rarity
from turnlog.projections.vectors.ranges import OpenTables, Ranges, place_of
from turnlog.schemas.names import tenant_of

ROWS_PER_TABLE = 65_536
ROWS_PER_PARTITION = 4096
"""Of a vector index. LanceDB scans a table that has fewer."""
_ROWS_PER_APPEND, _ROWS_UNINDEXED, _APPENDS_UNMERGED = 16_384, 1024, 16
_ROWS_WAITING = 20_000
"""Until a tenant has so many new rows, indexing is left to the next search, if one ever comes."""
_PROBES, _SAMPLE = 8, 10_000
_AS_GIVEN = FTS(
    base_tokenizer="whitespace",
    max_token_length=512,
    lower_case=False,
    stem=False,
    remove_stop_words=False,
    ascii_folding=False,
)

Read = Callable[[str, list[str]], pa.Table]
"""Some columns of the episodes that pass a filter."""


class SearchTables:
    """Tenants go by their hashes. Hold `lock` for every call but `note`."""

    def __init__(self, path: Path, schema: pa.Schema, read: Read) -> None:
        self.lock = threading.RLock()
        self._path, self._schema, self._read = path, schema, read
        self._opened = OpenTables()
        self._tenants: dict[str, Ranges] = {}
        self._noting = threading.Lock()
        self._new: dict[str, Counter[str]] = defaultdict(Counter)

    def note(self, owners: Iterable[str]) -> None:
        """The owner of each row that the episodes have gained."""
        with self._noting:
            for owner, count in Counter(owners).items():
                self._new[tenant_of(owner)][owner] += count

    def begin(self, tenant: str) -> None:
        """`step` will now take in all that has been noted of this tenant."""
        ranges = self._ranges(tenant)
        with self._noting:
            ranges.behind.update(map(ranges.start_of, self._new.pop(tenant, ())))

    def step(self, tenant: str, position: int) -> bool:
        """Bring one table level with the episodes, which are whole up to `position`."""
        ranges = self._ranges(tenant)
        if not ranges.behind:
            return False
        start = min(ranges.behind)
        after, table = ranges.positions[start], ranges.table(start)
        where = f"{ranges.filter(start)} AND kind IN {KINDS} AND seq > {after}"
        new = self._read(where, ["owner", "record", "seq"])
        if table is not None:
            later = table.search().where(f"seq > {after}").select(["record"]).limit(None)
            new = new.filter(pc.invert(pc.is_in(new["record"], later.to_arrow()["record"])))
        crowded = len(new) + (0 if table is None else table.count_rows()) > ROWS_PER_TABLE
        if crowded and len(new) and self._can_split(ranges, start):
            ranges.split(start)
            return True
        new = new.sort_by("seq")
        for first in range(0, len(new), _ROWS_PER_APPEND):
            ranges.append(start, self._rows(where, new.slice(first, _ROWS_PER_APPEND)))
        if (table := ranges.table(start)) is not None:
            _index(table)
        ranges.reach(start, position)
        return True

    def tend(self, position: int) -> bool:
        """A step for an idle moment, so that no search has much to index first."""
        with self._noting:
            due = [one for one, new in self._new.items() if new.total() >= _ROWS_WAITING]
        for tenant in due:
            self.begin(tenant)
        return any(self.step(tenant, position) for tenant in list(self._tenants))

    def search(
        self, tenant: str, wanted: Sequence[str], vector: NDArray[np.float32] | None, limit: int
    ) -> tuple[list[Candidate], bool]:
        """The best of each table by words and by meaning, and whether any table has more."""
        found, more = dict[str, Candidate](), False
        columns = ["owner", "record", "terms", *["vector"] * (vector is not None)]
        for table in self._ranges(tenant).tables():
            queries = [_by_words(table, " ".join(wanted), columns)] if wanted else []
            if vector is not None:
                nearest = table.search(vector, "vector").distance_type("cosine").nprobes(_PROBES)
                queries.append(nearest.select([*columns, "_distance"]))
            for rows in (query.limit(limit).to_arrow() for query in queries):
                more |= len(rows) == limit
                found |= {one.record: one for one in _candidates(rows, vector)}
        return list(found.values()), more

    def rarity(self, tenant: str, wanted: Sequence[str]) -> Rarity:
        """Owners fall into ranges at random, so the first tables are a sample of all."""
        tables, sampled, holding = self._ranges(tenant).tables(), 0, np.zeros(len(wanted))
        for table in tables:
            if sampled < _SAMPLE:
                sampled += (size := table.count_rows())
                holding += [len(_by_words(table, t, []).limit(size).to_arrow()) for t in wanted]
        rows = sum(table.count_rows() for table in tables)
        return Rarity(rows, (holding * (rows / max(sampled, 1))).tolist())

    def drop(self, owners: Iterable[str]) -> None:
        """Every table that may hold a row of theirs."""
        for owner in owners:
            if (self._path / (tenant := tenant_of(owner))).exists():
                ranges = self._ranges(tenant)
                ranges.drop(ranges.start_of(owner))

    def forget(self, tenant: str) -> None:
        self._tenants.pop(tenant, None)
        self._opened.delete(self._path / tenant)

    def _ranges(self, tenant: str) -> Ranges:
        if tenant not in self._tenants:
            self._tenants[tenant] = Ranges(self._path / tenant, self._opened)
        return self._tenants[tenant]

    def _can_split(self, ranges: Ranges, start: int) -> bool:
        owners = self._read(ranges.filter(start), ["owner"])["owner"].unique().to_pylist()
        return len({place_of(owner) for owner in owners}) > 1

    def _rows(self, where: str, new: pa.Table) -> pa.Table:
        names = self._schema.names
        span = f"{where} AND seq >= {new['seq'][0]} AND seq <= {new['seq'][-1]}"
        rows = self._read(span, ["text" if name == "terms" else name for name in names])
        rows = rows.filter(pc.is_in(rows["record"], new["record"]))
        words = [" ".join(terms(text)) for text in rows["text"].to_pylist()]
        rows = rows.append_column("terms", pa.array(words, pa.string()))
        return rows.select(names).cast(self._schema)


def _index(table: Any) -> None:
    """LanceDB scans the rows that no index has yet, so a few may wait."""
    rows, indexes = table.count_rows(), {one.columns[0]: one for one in table.list_indices()}
    if "terms" not in indexes:
        table.create_index("terms", config=_AS_GIVEN)
    if "vector" in table.schema.names and (partitions := rows // ROWS_PER_PARTITION):
        trained = int((table.schema.field("vector").metadata or {}).get(b"partitions", 0))
        if partitions > 2 * trained:
            config = IvfSq("cosine", partitions, max_iterations=10, sample_rate=64)
            table.create_index("vector", config=config, replace=True)
            table.update_field_metadata(
                {"path": "vector", "metadata": {"partitions": str(partitions)}}
            )
    waiting = table.index_stats("terms_idx").num_unindexed_rows
    if waiting > _ROWS_UNINDEXED or len(table.list_versions()) > _APPENDS_UNMERGED:
        table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)


def _by_words(table: Any, words: str, columns: list[str]) -> Any:
    query = MatchQuery(words, "terms")  # type: ignore[call-arg]
    return table.search(query, query_type="fts").select([*columns, "_score"])


def _candidates(rows: pa.Table, vector: NDArray[np.float32] | None) -> Iterable[Candidate]:
    similarity = np.zeros(len(rows))
    if vector is not None and len(rows):
        flat = rows["vector"].combine_chunks().flatten().to_numpy()
        vectors = flat.reshape(len(rows), -1).astype(np.float32)
        lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(vector)
        similarity = vectors @ vector / np.maximum(lengths, 1e-9)
    owners, records, words = (rows[name].to_pylist() for name in ("owner", "record", "terms"))
    return map(Candidate, owners, records, map(str.split, words), similarity.tolist())
