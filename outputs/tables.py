"""The growing tables, as CSV or Parquet."""

import os
import re
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..agents.results.tables import Table
from ..streams.files import append, replacing
from .csv_text import csv_header, csv_rows
from .growing import Changed, GrowingFile

Change = Callable[[pa.RecordBatch], pa.RecordBatch]

# The columns that a delete or an erasure may empty.
CONTENT = "text", "words", "title"
AUTHOR = "user", "user_id"
READER = ("reader",)
_CHANGING = {"tweet_id", "record", "read", "retweeted", *CONTENT, *AUTHOR, *READER}

_BLOCK_BYTES = 1 << 23
_ROW_GROUP = 1 << 17


def _checksum(row: pa.RecordBatch | None, left_out: set[str], empty_cells: bool = False) -> int:
    """Without `empty_cells`, a row keeps its checksum when the table gains columns."""
    if row is None or not (lasting := [name for name in row.schema.names if name not in left_out]):
        return 0
    line = bytes(csv_rows(row.select(lasting)[-1:])).replace(b"'", b"")
    return zlib.crc32(line if empty_cells else re.sub(rb",+(?=[,\n])|^,+", b"", line))


class TableFile(GrowingFile):
    def __init__(self, path: Path, table: Table) -> None:
        super().__init__(path)
        self.table = table
        self._last: pa.RecordBatch | None = None  # it ends with the last row

    def begin(self) -> None:
        self.growing.write_bytes(self._opening())
        self.rows = 0
        self._last = None
        self._note_size()

    def add(self, batch: pa.RecordBatch) -> None:
        if len(batch):
            self._last = self.table.conformed(batch)
            self._append(self._encoded(self._last))
            self.rows = (self.rows or 0) + len(batch)

    def ending(self) -> int:
        return _checksum(self._last, _CHANGING)

    def holds(self, rows: int, ending: int) -> bool:
        """Whether the file has that many rows, of which the last has that checksum, and only declared columns."""
        try:
            names, self._last = self._seek(rows)
        except (Changed, FileNotFoundError, pa.ArrowInvalid, UnicodeError):
            return False
        as_released = _checksum(self._last, _CHANGING - {"record"}, empty_cells=True)  # by version 0.1.0
        return ending in (self.ending(), as_released) and set(names) <= set(self.table.schema.names)

    def cut(self, rows: int, ending: int) -> None:
        """A file that an earlier version began gains the columns that it lacks, empty in the rows that it has."""
        if not self.holds(rows, ending):
            raise Changed
        self._keep(rows)
        self.rows = rows
        self._note_size()

    @classmethod
    @abstractmethod
    def write_whole(cls, path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None: ...

    @abstractmethod
    def _opening(self) -> bytes: ...

    @abstractmethod
    def _encoded(self, batch: pa.RecordBatch) -> memoryview: ...

    @abstractmethod
    def _seek(self, rows: int) -> tuple[list[str], pa.RecordBatch | None]:
        """The file's columns, and a batch that ends with the last of so many rows."""

    @abstractmethod
    def _keep(self, rows: int) -> None:
        """Drop what follows the rows that `_seek` has found."""

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def rewrite(self, change: Change) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class CsvFile(TableFile):
    @classmethod
    def write_whole(cls, path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        with replacing(path) as draft:
            append(draft, csv_header(schema.names))
            for batch in batches:
                append(draft, csv_rows(batch))

    def _opening(self) -> bytes:
        return csv_header(self.table.schema.names)

    def _encoded(self, batch: pa.RecordBatch) -> memoryview:
        return csv_rows(batch)

    def _header(self) -> bytes:
        with self.path.open("rb") as file:
            return file.readline()

    def _names(self) -> list[str]:
        return self._header().decode("utf-8-sig").strip().split(",")

    def _blocks(self) -> Iterator[tuple[bytes, np.ndarray]]:
        """Some whole rows, and where each ends: at the line ends that are outside quotes."""
        with self.path.open("rb") as file:
            file.readline()
            block = b""
            while more := file.read(_BLOCK_BYTES):
                block += more
                data = np.frombuffer(block, np.uint8)
                ends = np.flatnonzero(data == ord("\n")) + 1
                ends = ends[np.searchsorted(np.flatnonzero(data == ord('"')), ends) % 2 == 0]
                if len(ends):
                    yield block[: ends[-1]], ends
                    block = block[ends[-1] :]

    def _parsed(self, block: bytes) -> list[pa.RecordBatch]:
        """Every cell comes as the text that was written."""
        from pyarrow import csv

        header = self._header()
        return csv.read_csv(
            pa.py_buffer(header + block),
            csv.ReadOptions(block_size=len(header) + len(block) + 1, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(self._names(), pa.string())),
        ).to_batches()

    def _seek(self, rows: int) -> tuple[list[str], pa.RecordBatch | None]:
        self._size, last = len(self._header()), b""
        for block, ends in self._blocks():
            if not rows:
                break
            kept = [0, *ends[:rows][-2:].tolist()]
            self._size += kept[-1]
            last = block[kept[-2] : kept[-1]]
            rows -= len(ends[:rows])
        if rows or (last and not last.strip()):
            raise Changed
        return self._names(), self._parsed(last)[-1] if last else None

    def _keep(self, rows: int) -> None:
        os.truncate(self.path, self._size)
        if self._header() != self._opening():
            self._replace(self._opening(), map(self._with_all_columns, self.batches()))

    def _with_all_columns(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        had, empty = batch.schema.names, pa.repeat("", len(batch))
        return pa.record_batch({name: batch[name] if name in had else empty for name in self.table.schema.names})

    def batches(self) -> Iterator[pa.RecordBatch]:
        for block, _ in self._blocks():
            yield from self._parsed(block)

    def rewrite(self, change: Change) -> None:
        self._replace(self._header(), map(change, self.batches()))

    def _replace(self, header: bytes, batches: Iterable[pa.RecordBatch]) -> None:
        with replacing(self.path) as draft:
            append(draft, header)
            for batch in batches:
                append(draft, csv_rows(batch, guard=False))
        self._note_size()

    def close(self) -> None:
        """The file is complete after every batch."""


class ParquetFile(TableFile):
    """Parquet cannot grow, so rows gather in a hidden Arrow stream, which `close` converts."""

    def __init__(self, path: Path, table: Table) -> None:
        super().__init__(path, table)
        self.growing = path.with_name(f".{path.stem}.wowcast-rows")

    @classmethod
    def write_whole(cls, path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        from pyarrow import parquet

        with replacing(path) as draft, parquet.ParquetWriter(draft, schema, compression="zstd") as writer:
            for group in _even_groups(batches):
                writer.write_table(group.combine_chunks())

    def _opening(self) -> bytes:
        return self.table.schema.serialize().to_pybytes()

    def _encoded(self, batch: pa.RecordBatch) -> memoryview:
        return memoryview(batch.serialize())

    def _reader(self) -> pa.RecordBatchReader:
        from pyarrow import parquet

        if self.growing.exists():
            return pa.ipc.open_stream(pa.OSFile(str(self.growing)))
        closed = parquet.ParquetFile(self.path)
        return pa.RecordBatchReader.from_batches(closed.schema_arrow, closed.iter_batches())

    def batches(self) -> Iterator[pa.RecordBatch]:
        reader = self._reader()
        try:
            yield from reader
        except (pa.ArrowInvalid, OSError) as error:
            if not self.growing.exists() or getattr(
                error, "errno", None
            ):  # anything but a last batch that a crash cut short
                raise

    def _first(self, rows: int) -> Iterator[pa.RecordBatch]:
        reader = self.batches()
        while rows > 0:
            if (batch := next(reader, None)) is None:
                raise Changed
            yield batch.slice(0, rows)
            rows -= len(batch)

    def _seek(self, rows: int) -> tuple[list[str], pa.RecordBatch | None]:
        last = deque(self._first(rows), maxlen=1)
        return self._reader().schema.names, last[0] if last else None

    def _keep(self, rows: int) -> None:
        self._replace(self.table.schema, map(self.table.conformed, self._first(rows)))

    def _replace(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        with replacing(self.growing) as draft:
            append(draft, schema.serialize())
            for batch in batches:
                append(draft, batch.serialize())
        self.path.unlink(missing_ok=True)
        self._note_size()

    def rewrite(self, change: Change) -> None:
        if self.growing.exists():
            self._replace(self._reader().schema, map(change, self.batches()))
        else:
            self.write_whole(self.path, self._reader().schema, map(change, self.batches()))

    def close(self) -> None:
        self.write_whole(self.path, self.table.schema, self.batches())
        self.growing.unlink()


FORMATS: dict[str, type[TableFile]] = {"csv": CsvFile, "parquet": ParquetFile}


def _even_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """So that the file's bytes do not depend on where batches were cut."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        while rows >= _ROW_GROUP:
            table = pa.Table.from_batches(waiting)
            yield table.slice(0, _ROW_GROUP)
            waiting = table.slice(_ROW_GROUP).to_batches()
            rows -= _ROW_GROUP
    if rows:
        yield pa.Table.from_batches(waiting)
