"""CSV and Parquet."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from ..events import Event
from .blocks import blocks, head
from .fields import MAX_RECORD, TOO_LONG, Unreadable, rounded, shown
from .format import Context
from .part import Bad, Part, bad, gather
from .rows import Layout, as_cell
from .times import day_is_first, has_day_and_month, unknown_order

T = TypeVar("T")
Rows = Iterator[tuple[int, Sequence[str]] | Bad]

HEADER_LINES = 30  # a title, or notes, may stand above the header
_SAMPLE = 20  # rows that show what a spreadsheet has done to the whole file
_RETRIED_LINES = 1000
_FIFTEEN_DIGITS = re.compile(r"[0-9]{11}(?!0000)[0-9]{4}000+")
_DAYS_SINCE_1900 = re.compile(r"(39|4[0-9])[0-9]{3}[.,][0-9]{4,}")


class Header(NamedTuple, Generic[T]):
    line: int
    text: str
    delimiter: str
    names: list[str]
    meaning: T


def _lines_of(data: bytes) -> list[str]:
    """A byte that is not UTF-8 survives, to be refused with its own row."""
    return [line.decode(errors="surrogateescape") for line in data.splitlines(keepends=True)]


def find_header(path: Path, understand: Callable[[list[str]], T]) -> Header[T]:
    """The first line that, split at some delimiter, `understand` does not refuse."""
    widest, refusal = -1, Unreadable("the file is empty")
    for line, text in enumerate(_lines_of(head(path))[:HEADER_LINES], 1):
        for delimiter in ",;\t|":
            names = [name.strip() for name in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
            try:
                return Header(line, text, delimiter, names, understand(names))
            except Unreadable as error:
                if (width := min(len([name for name in names if name]), 2)) > widest:
                    widest, refusal = width, error
    raise refusal


class _Lines:
    """Feeds a CSV reader, and can take back the lines that a stray quote made it swallow."""

    def __init__(self, path: Path) -> None:
        self.number, self.taken, self.bad = 0, list[str](), list[Bad]()
        self._blocks, self._waiting, self._size = blocks(path), deque[str](), 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        while not self._waiting:
            if isinstance(block := next(self._blocks), Bad):
                self.bad.append(block)
                self.number += 1
            else:
                self._waiting.extend(_lines_of(block[1]))
        self.number += 1
        self.taken.append(text := self._waiting.popleft())
        self._size = len(text) + self._size * (len(self.taken) > 1)
        if self._size > MAX_RECORD:
            raise csv.Error(TOO_LONG)
        return text

    def take_back(self) -> None:
        if len(self.taken) <= _RETRIED_LINES:
            self._waiting.extendleft(reversed(self.taken[1:]))
            self.number -= len(self.taken) - 1


def _fault(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {csv.field_size_limit():,} characters"
    return TOO_LONG if str(error) == TOO_LONG else "a quote is out of place or never closed"


def _csv_rows(path: Path, header: Header[Layout]) -> Rows:
    lines, delimiter, pick = _Lines(path), header.delimiter, header.meaning.pick
    width, named = len(header.names), max(n for n, name in enumerate(header.names, 1) if name)
    deque(itertools.islice(lines, header.line), 0)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=f"{delimiter} " in header.text, strict=True)
    while True:
        lines.taken, fault = [], ""
        try:
            row = next(reader, None)
        except csv.Error as error:
            # Tab-separated files are often written with no quoting at all.
            row, fault = lines.taken[0].rstrip("\r\n").split("\t"), _fault(error)
            if delimiter == "\t" and len(row) == width and "quote" in fault:
                fault = ""
                lines.take_back()
                del lines.taken[1:]
        while lines.bad:
            yield lines.bad.pop(0)
        if row is None:
            return
        line = lines.number - len(lines.taken) + 1
        if not fault and (not any(map(str.strip, row)) or lines.taken[0].lstrip("\ufeff") == header.text):
            continue
        if not fault and (len(row) < named or any(row[width:])):
            fault = f"the row has {len(row)} cells, and the header {width}"
        if fault:
            yield bad(line, fault, lines.taken[:1])
            lines.take_back()
        else:
            yield line, pick(row)


def _parquet_rows(file: Any, layout: Layout, names: list[str]) -> Rows:
    wanted, number = layout.pick(names), 1
    for batch in file.iter_batches(4096, columns=list(wanted)):
        table = _flattened(pa.table(batch))
        columns = [map(as_cell, _values(table[name])) for name in wanted]
        yield from enumerate(zip(*columns, strict=True), number)
        number += len(batch)


def _flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64()).to_pylist()
    return (column.cast(pa.large_binary()) if column.type in (pa.string(), pa.large_string()) else column).to_pylist()


def _sample(rows: Rows, layout: Layout) -> Iterator[Any]:
    return (layout.cells(row[1]) for row in rows if not isinstance(row, Bad))


def _read(rows: Callable[[], Rows], layout: Layout, container: str, context: Context) -> Iterator[Part]:
    sample = list(_sample(itertools.islice(rows(), _SAMPLE), layout))
    if len(sample) > 2 and all(_FIFTEEN_DIGITS.fullmatch(cells.id) for cells in sample):
        raise rounded(sample[0].id, "id")
    if sample and _DAYS_SINCE_1900.fullmatch(sample[0].time):
        raise Unreadable(f"the time {shown(sample[0].time)} is a spreadsheet's count of days; format it as a date")
    if dates := [cells.time for cells in sample if has_day_and_month(cells.time)]:
        orders = (
            day_is_first(cells.time, cells.id.lstrip(layout.dialect.id_prefix)) for cells in _sample(rows(), layout)
        )
        layout.day_first = next((order for order in orders if order is not None), None)
        if layout.day_first is None:
            raise unknown_order(dates[0])

    def read(picked: Sequence[str]) -> list[Event]:
        event = layout.event(picked)
        if not context.formats:
            layout.describe(picked, container, context)
        return [event]

    return gather(rows(), read)


def read_csv(path: Path, context: Context) -> Iterator[Part]:
    header = find_header(path, lambda names: Layout(names, context.columns))
    return _read(lambda: _csv_rows(path, header), header.meaning, "CSV", context)


def read_parquet(path: Path, context: Context) -> Iterator[Part]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = _flattened(file.schema_arrow.empty_table()).column_names
            layout = Layout(names, context.columns)
            yield from _read(lambda: _parquet_rows(file, layout, names), layout, "Parquet", context)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise Unreadable(f"the Parquet file is cut off or damaged ({str(error)[:200]!r})") from None
