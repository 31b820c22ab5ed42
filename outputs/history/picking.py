"""Reading the rows about a few tweets straight from the row groups that hold them.

DuckDB does the scans. For this it would spend some 30 ms on planning, each time, once a table has 80 files.
"""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from .schema import TABLES, path_of

_NO_NUMBERS = 0, -1


class _Footer(NamedTuple):
    stamp: tuple[int, ...]
    metadata: parquet.FileMetaData
    least: np.ndarray  # the number of a tweet, by row group
    most: np.ndarray


def _any_between(ordered: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, most, "right") > np.searchsorted(ordered, least)


class Picker:
    def __init__(self, folder: Path) -> None:
        self._path = functools.lru_cache(4096)(lambda table, first: str(path_of(folder, table, first)))
        self._footers: dict[str, dict[int, _Footer]] = {name: {} for name in TABLES}

    def _footer(self, table: str, first: int, file: pa.NativeFile) -> _Footer:
        status = os.fstat(file.fileno())
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        if (footer := self._footers[table].get(first)) is None or footer.stamp != stamp:
            metadata = parquet.read_metadata(file)
            place = metadata.schema.names.index("tweet")
            found = (metadata.row_group(group).column(place).statistics for group in range(metadata.num_row_groups))
            spans = [(each.min, each.max) if each is not None and each.has_min_max else _NO_NUMBERS for each in found]
            footer = self._footers[table][first] = _Footer(stamp, metadata, *np.array(spans).reshape(-1, 2).T)
        return footer

    def forget(self, table: str, before: int) -> None:
        self._footers[table] = {first: footer for first, footer in self._footers[table].items() if first >= before}

    def _from_file(self, table: str, first: int, wanted: dict[str, np.ndarray], columns: list[str]) -> pa.Table | None:
        with pa.OSFile(self._path(table, first)) as source:
            footer = self._footer(table, first, source)
            groups = np.arange(len(footer.least))
            if "tweet" in wanted:
                groups = groups[_any_between(wanted["tweet"], footer.least, footer.most)]
            if not len(groups):
                return None
            file = parquet.ParquetFile(source, metadata=footer.metadata, pre_buffer=False)
            keys = file.read_row_groups(groups.tolist(), list(wanted), use_threads=False)
            cells = {name: keys[name].to_numpy() for name in wanted}
            chosen = np.all([_any_between(wanted[name], each, each) for name, each in cells.items()], axis=0)
            of_rows = np.repeat(groups, [footer.metadata.row_group(group).num_rows for group in groups.tolist()])
            if not len(groups := np.unique(of_rows[chosen])):
                return None
            rows = file.read_row_groups(groups.tolist(), columns, use_threads=False)
            return rows.filter(chosen[np.isin(of_rows, groups)])

    def pick(self, table: str, files: list[int], columns: list[str] | None, **wanted: np.ndarray) -> pa.RecordBatch:
        """The rows that have one of the `wanted` values in each column named, in the order of the files."""
        whole = TABLES[table].schema
        schema = pa.schema(map(whole.field, columns or whole.names))
        ordered = {name: np.unique(values) for name, values in wanted.items()}
        parts = [part for first in files if (part := self._from_file(table, first, ordered, schema.names))]
        rows = pa.concat_tables(parts).cast(schema) if parts else schema.empty_table()
        return pa.record_batch([column.combine_chunks() for column in rows.columns], schema=schema)
