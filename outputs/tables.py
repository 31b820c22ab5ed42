"""Output files that grow by rows, can be cut back to a number of rows, and can have their cells changed.

A change never adds or removes a row, so a count of rows still marks the same point after it.
"""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from ..agents.messages import Alert
from ..streams.files import append, replacing
from .csv_text import csv_header, csv_rows

Change = Callable[[pa.RecordBatch], pa.RecordBatch]
CONTENT, AUTHOR, READER = ("text", "words"), ("user", "user_id"), ("reader",)  # with tweet_id, all that may change
_BLOCK_BYTES = 1 << 23
_ROW_GROUP = 1 << 17


class Changed(Exception):
    """The file is not the one that was being written."""


class Table(ABC):
    """`rows` is None until the first batch, which may be empty, has named the columns."""

    def __init__(self, path: Path) -> None:
        self.path = self.growing = path
        self.rows: int | None = None
        self._last: pa.RecordBatch | None = None  # it ends with the last row

    def add(self, batch: pa.RecordBatch) -> None:
        if self.rows is None:
            self.growing.write_bytes(self._opening(batch.schema))
        if len(batch):
            append(self.growing, self._encoded(batch))
            self._last = batch
        self.rows = (self.rows or 0) + len(batch)

    def ending(self) -> int:
        """A checksum of what never changes in the last row, to tell this file from another run's."""
        if self._last is None:
            return 0
        lasting = [name for name in self._last.schema.names if name not in ("tweet_id", *CONTENT, *AUTHOR, *READER)]
        return zlib.crc32(bytes(csv_rows(self._last.select(lasting)[-1:])).replace(b"'", b"")) if lasting else 0

    @abstractmethod
    def _opening(self, schema: pa.Schema) -> bytes: ...

    @abstractmethod
    def _encoded(self, batch: pa.RecordBatch) -> memoryview: ...

    @abstractmethod
    def cut(self, rows: int, ending: int) -> None:
        """Raises `Changed` or FileNotFoundError, with the file untouched, unless it had these rows and `ending`."""

    @abstractmethod
    def batches(self) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def rewrite(self, change: Change) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class CsvTable(Table):
    def _opening(self, schema: pa.Schema) -> bytes:
        return csv_header(schema.names)

    def _encoded(self, batch: pa.RecordBatch) -> memoryview:
        return csv_rows(batch)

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

    def _header(self) -> bytes:
        with self.path.open("rb") as file:
            return file.readline()

    def cut(self, rows: int, ending: int) -> None:
        size, wanted, last = len(self._header()), rows, b""
        for block, ends in self._blocks():
            if not wanted:
                break
            kept = [0, *ends[:wanted][-2:].tolist()]
            size, last = size + kept[-1], block[kept[-2] : kept[-1]]
            wanted -= len(ends[:wanted])
        try:
            self._last = self._parsed(last)[-1] if last else None
        except (pa.ArrowInvalid, UnicodeError):
            raise Changed from None
        if wanted or self.ending() != ending:
            raise Changed
        os.truncate(self.path, size)
        self.rows = rows

    def _parsed(self, block: bytes) -> list[pa.RecordBatch]:
        """Every cell comes as the text that was written."""
        from pyarrow import csv

        header = self._header()
        as_text = dict.fromkeys(header.decode("utf-8-sig").strip().split(","), pa.string())
        return csv.read_csv(
            pa.py_buffer(header + block),
            csv.ReadOptions(block_size=len(header) + len(block) + 1, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=as_text),
        ).to_batches()

    def batches(self) -> Iterator[pa.RecordBatch]:
        for block, _ in self._blocks():
            yield from self._parsed(block)

    def rewrite(self, change: Change) -> None:
        with replacing(self.path) as draft:
            append(draft, self._header())
            for batch in self.batches():
                append(draft, csv_rows(change(batch), guard=False))

    def close(self) -> None:
        """The file is complete after every batch."""


class ParquetTable(Table):
    """Parquet cannot grow, so rows gather in a hidden Arrow stream, which `close` converts."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.growing = path.with_name(f".{path.stem}.wowcast-rows")

    def _opening(self, schema: pa.Schema) -> bytes:
        return schema.serialize().to_pybytes()

    def _encoded(self, batch: pa.RecordBatch) -> memoryview:
        return memoryview(batch.serialize())

    def _open(self) -> pa.RecordBatchReader:
        from pyarrow import parquet

        if self.growing.exists():
            return pa.ipc.open_stream(pa.OSFile(str(self.growing)))
        closed = parquet.ParquetFile(self.path)
        return pa.RecordBatchReader.from_batches(closed.schema_arrow, closed.iter_batches())

    def _replace(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        with replacing(self.growing) as draft:
            append(draft, schema.serialize())
            for batch in batches:
                append(draft, batch.serialize())

    def cut(self, rows: int, ending: int) -> None:
        def first(wanted: int) -> Iterator[pa.RecordBatch]:
            while wanted > 0:
                if (batch := next(reader, None)) is None:
                    raise Changed
                self._last = batch.slice(0, wanted)
                yield self._last
                wanted -= len(batch)
            if self.ending() != ending:
                raise Changed

        reader = self._open()
        self._replace(reader.schema, first(rows))
        self.path.unlink(missing_ok=True)
        self.rows = rows

    def batches(self) -> Iterator[pa.RecordBatch]:
        return iter(self._open())

    def rewrite(self, change: Change) -> None:
        reader = self._open()
        self._replace(reader.schema, map(change, reader))

    def close(self) -> None:
        from pyarrow import parquet

        reader = self._open()
        with replacing(self.path) as draft, parquet.ParquetWriter(draft, reader.schema, compression="zstd") as writer:
            for group in _even_groups(reader):
                writer.write_table(group.combine_chunks())
        self.growing.unlink()


def _even_groups(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """So that the file's bytes do not depend on where batches were cut."""
    waiting, rows = [], 0
    for batch in reader:
        waiting.append(batch)
        rows += len(batch)
        while rows >= _ROW_GROUP:
            table = pa.Table.from_batches(waiting)
            yield table.slice(0, _ROW_GROUP)
            waiting, rows = table.slice(_ROW_GROUP).to_batches(), rows - _ROW_GROUP
    if rows:
        yield pa.Table.from_batches(waiting)


class AlertLog:
    """JSON Lines, with the same `rows`, `ending`, `cut` and `rewrite` as a table."""

    def __init__(self, path: Path) -> None:
        self.path = self.growing = path
        self.rows: int | None = None
        self._time = 0.0  # of the last

    def add(self, alerts: list[Alert]) -> None:
        if alerts or self.rows is None:
            append(self.path, _json_lines(alerts))
        self.rows = (self.rows or 0) + len(alerts)
        self._time = alerts[-1].time if alerts else self._time

    def ending(self) -> int:
        return round(self._time * 1000)

    def cut(self, rows: int, ending: int) -> None:
        with self.path.open("r+b") as file:
            try:
                for _ in range(rows):
                    self._time = msgspec.json.decode(file.readline(), type=Alert).time
            except ValueError:
                raise Changed from None
            if self.ending() != ending:
                raise Changed
            file.truncate(file.tell())
        self.rows = rows

    def rewrite(self, change: Callable[[list[Alert]], list[Alert]]) -> None:
        alerts = msgspec.json.Decoder(Alert).decode_lines(self.path.read_bytes())
        with replacing(self.path) as draft:
            append(draft, _json_lines(change(alerts)))


def _json_lines(alerts: list[Alert]) -> bytes:
    lines = msgspec.json.Encoder().encode_lines(alerts)
    for separator in "\x85\u2028\u2029":  # JSON allows these raw, but some readers end a line at them
        lines = lines.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return lines
