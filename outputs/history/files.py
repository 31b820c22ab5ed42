"""One table of the history, as a series of Parquet files.

Only the last file grows. Its rows are kept in memory, and it is replaced whole, in one step. So another program never
meets half a file or a row twice, and no file vanishes but by retention.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from ...kernels.hashing import NO_KEY
from ...streams.files import replacing
from .indexes import INDEXES, index_path, read_index, write_indexes
from .schema import TABLES, Layout, files_of, path_of

pc: Any = pyarrow.compute
parquet: Any = pyarrow.parquet
Change = Callable[[pa.RecordBatch], pa.RecordBatch]
_FILE_BYTES = 1 << 25  # of text, so that long tweets do not make a file too large to index in memory
_ASCENDING = "tweet", "number"
_COMPRESSION = {"text": "zstd", "links.list.element": "zstd", "key": "none", "user_key": "none", "handle_key": "none"}


def write_file(path: Path, rows: pa.RecordBatch, layout: Layout) -> None:
    names = rows.schema.names
    leaves = [f"{name}.list.element" if name in ("links", "words") else name for name in names]
    with replacing(path) as draft:
        parquet.write_table(
            pa.Table.from_batches([rows]),
            draft,
            row_group_size=layout.group_rows,
            compression={name: _COMPRESSION.get(name, "lz4") for name in leaves},
            use_dictionary=list(layout.repetitive),
            column_encoding={name: "DELTA_BINARY_PACKED" for name in _ASCENDING if name in names},
            write_statistics=list(layout.searched),
            store_schema=False,
        )


def read_file(path: Path, schema: pa.Schema) -> pa.RecordBatch:
    with parquet.ParquetFile(path) as file:
        table = file.read(schema.names, use_threads=False).cast(schema)
    return pa.record_batch([column.combine_chunks() for column in table.columns], schema=schema)


class TableFiles:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name
        self._layout = TABLES[name]
        self._first = 0  # the number of the last file's first row
        self._open = [pa.RecordBatch.from_pylist([], self._layout.schema)]
        self._changed = True
        self.rows = 0

    def _paths(self, first: int) -> list[Path]:
        indexes = (index_path(self._folder, name, first) for name in INDEXES.get(self._name, ()))
        return [path_of(self._folder, self._name, first), *indexes]

    def folders(self) -> list[Path]:
        return [path.parent for path in self._paths(0)]

    def _room(self, rows: pa.RecordBatch) -> int:
        """How many of these rows the last file can take."""
        return self._layout.file_rows - (self.rows - self._first)

    def _write(self, first: int, rows: pa.RecordBatch) -> None:
        if self._layout.by_tweet:
            rows = rows.take(pc.sort_indices(rows["tweet"]))
        write_indexes(self._folder, self._name, first, rows)  # first, so that a clean file never has a stale index
        write_file(path_of(self._folder, self._name, first), rows, self._layout)

    def _remove(self, first: int) -> None:
        for path in reversed(self._paths(first)):
            path.unlink(missing_ok=True)

    def _gathered(self) -> pa.RecordBatch:
        if len(self._open) > 1:
            self._open = [pa.concat_batches(self._open)]
        return self._open[0]

    def files(self) -> list[int]:
        """The first row of each."""
        return [*(first for first in files_of(self._folder, self._name) if first < self._first), self._first]

    def read(self, first: int, columns: list[str] | None = None) -> pa.RecordBatch:
        """A file's rows, in no set order unless they are tweets."""
        schema = self._layout.schema
        if first == self._first:
            return self._gathered().select(columns or schema.names)
        path = path_of(self._folder, self._name, first)
        return read_file(path, pa.schema(map(schema.field, columns or schema.names)))

    def change(self, first: int, change: Change) -> None:
        """`change` may alter cells, but must keep every row."""
        rows = change(self.read(first))
        if first == self._first:
            self._open = [rows]
            self._changed = True
        else:
            self._write(first, rows)

    def add(self, rows: pa.RecordBatch) -> None:
        while len(rows):
            if (room := min(self._room(rows), len(rows))) <= 0:
                self.begin_file()
                continue
            self._open.append(rows[:room])
            self._changed = True
            self.rows += room
            rows = rows[room:]

    def flush(self) -> None:
        if self._changed:
            self._write(self._first, self._gathered())
            self._changed = False

    def begin_file(self) -> None:
        if self.rows > self._first:
            self.flush()
            self._first = self.rows
            self._open = [pa.RecordBatch.from_pylist([], self._layout.schema)]
            self._changed = True

    def drop(self, rows: int) -> None:
        """Remove the files of the first `rows`, which must end where a file does."""
        for first in self.files():
            if first < rows:
                self._remove(first)

    def _kept(self, rows: int, dropped: int) -> list[int]:
        return [first for first in files_of(self._folder, self._name) if dropped <= first < rows]

    def take_up(self, rows: int, dropped: int) -> bool:
        """Go on after the first `rows`, changing no file yet. False if the files do not go so far."""
        self._first = self.rows = rows
        if not (kept := self._kept(rows, dropped)):
            return rows == dropped
        last = self.read(kept[-1])
        last = last.sort_by("number") if self._layout.by_tweet else last
        self._first = kept[-1]
        self._open = [last[: rows - kept[-1]]]
        return kept[0] == dropped and kept[-1] + len(last) >= rows

    def cut(self, dropped: int) -> None:
        """Remove the files after the rows that were taken up, and any that a crash left half written."""
        kept = {path for first in self._kept(self.rows, dropped) for path in self._paths(first)}
        for folder in self.folders():
            folder.mkdir(parents=True, exist_ok=True)
            for path in {*folder.glob("[0-9]" * 12 + ".*"), *folder.glob(".*.wowcast-draft")} - kept:
                path.unlink()


class TweetFiles(TableFiles):
    def _room(self, rows: pa.RecordBatch) -> int:
        used = sum(pc.sum(pc.binary_length(batch["text"]), min_count=0).as_py() for batch in self._open)
        sizes = pc.binary_length(rows["text"]).to_numpy()
        starts = used + np.cumsum(sizes) - sizes
        return min(super()._room(rows), int(np.searchsorted(starts, _FILE_BYTES)))

    def key_columns(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each file: its first row, and its tweets' keys and detail."""
        for first in self.files()[:-1]:
            index = read_index(index_path(self._folder, "tweets", first))
            yield first, index["key"], index["detail"]
        first = self._first
        for rows in self._open:
            yield first, rows["key"].to_numpy(), rows["detail"].to_numpy()
            first += len(rows)

    def last_key(self) -> int:
        return self._open[-1]["key"][-1].as_py() if len(self._open[-1]) else NO_KEY
