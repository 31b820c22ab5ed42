"""CSV and Parquet."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..events import Event
from .columns import has_role, plain
from .csv_rows import Header, Rows, csv_rows, find_header
from .fields import Unreadable, given
from .format import Context, each
from .layout import Layout, as_cell
from .parser import Parser, explained
from .part import Bad, Part, gather
from .rows import RowReader
from .times import day_is_first, unknown_order
from .unwrap import decoded, is_encoded, nested, plain_text

_SAMPLE = 100  # rows, from which a table's layout is judged
# Columns that show a nested format: the first when they hold dicts, the second whatever they hold.
_NESTED = (
    "user",
    "author",
    "account",
    "actor",
    "json",
    "legacy",
    "extendedtweet",
    "referencedtweets",
    "retweetedtweet",
)
_FLATTENED = frozenset(("retweeted_status", "account.acct", "record.text", "legacy.full_text", "actor.id"))


def _good(rows: Iterable[tuple[int, Sequence[str]] | Bad]) -> Iterator[Sequence[str]]:
    return (row[1] for row in rows if not isinstance(row, Bad))


def _read(rows: Callable[[], Rows], layout: Layout, container: str, context: Context) -> Iterator[Part]:
    """`rows` gives the cells that the layout picks."""
    if layout.needs_day_order():
        dated = (layout.cells(row) for row in _good(rows()))
        orders = (day_is_first(cells.time, cells.id.lstrip("x")) for cells in dated)
        layout.day_first = next((order for order in orders if order is not None), None)
        if layout.day_first is None and not layout.has_twitter_ids():
            raise unknown_order(layout.cells(next(_good(rows()))).time)
    return gather(rows(), RowReader(layout, container, context).read)


def _is_record(cell: str) -> bool:
    try:
        return is_encoded(cell) and type(value := decoded(cell)) is dict and Parser().is_record(value)
    except (ValueError, RecursionError):
        return False


def _holds_records(names: Sequence[str], sample: Sequence[Sequence[str]]) -> bool:
    """Whether each row is a nested record, or has one, that was saved with dicts in its cells or flattened."""
    if not _FLATTENED.isdisjoint(names) and "retweeted_status.text" not in names:
        return True
    for number, name in enumerate(names):
        if plain(name) in _NESTED and any(is_encoded(row[number]) for row in sample):
            return True
    return bool(sample) and not any(has_role(name, "time") for name in names) and any(map(_is_record, sample[0]))


def _records(names: Sequence[str], rows: Rows, container: str, context: Context) -> Iterator[Part]:
    parser, context.container = Parser(context), container
    are_texts = [has_role(name.rpartition(".")[2], "text") and len(names) > 2 for name in names]

    def value(cell: str) -> Any:
        with contextlib.suppress(ValueError):
            if cell[0] == "[" or is_encoded(cell):
                return decoded(cell)
        return plain_text(cell)

    def read(row: Sequence[str]) -> list[Event]:
        with explained():
            cells = {
                name: plain_text(cell) if is_text else value(cell)
                for name, is_text, cell in zip(names, are_texts, row, strict=False)
                if given(cell) or (is_text and "." not in name)
            }
            return each(parser.read, parser.unwrapped(nested(cells)))

    return gather(rows, read)


def _find_header(path: Path, context: Context) -> Header:
    chosen = set(map(plain, context.columns.values()))

    def is_header(names: list[str]) -> bool:
        named = (role in context.columns or any(has_role(name, role) for name in names) for role in ("time", "text"))
        return all(named) and chosen <= set(map(plain, names))

    header = find_header(path, is_header)
    # R's write.table gives the column of row names no heading.
    wider = header._replace(names=["", *header.names])
    rows = list(itertools.islice(csv_rows(path, wider, {}), 5))
    if rows and all(not isinstance(row, Bad) and row[1][0] == str(n) and row[1][-1] for n, row in enumerate(rows, 1)):
        return wider if len(rows) > 1 and header.text.startswith('"') else header
    return header


def read_csv(path: Path, context: Context) -> Iterator[Part]:
    header = _find_header(path, context)
    sample = list(_good(itertools.islice(csv_rows(path, header, {}), _SAMPLE)))
    if _holds_records(header.names, sample):
        return _records(header.names, csv_rows(path, header, context.notes), "CSV", context)
    layout = Layout(header.names, sample, context.columns)
    needed = (
        layout.roles.get(role, 0) for role in ("id", "time", "user", "handle", "text", "is_retweet", "retweet_id")
    )
    header = header._replace(needed=max(needed) + 1)

    def rows() -> Rows:
        every = csv_rows(path, header, context.notes)
        return (row if isinstance(row, Bad) else (row[0], layout.pick(row[1])) for row in every)

    return _read(rows, layout, "CSV", context)


def _flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _cells(column: pa.ChunkedArray) -> list[Any]:
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us", kind.tz), safe=False).cast(kind := pa.int64())
    if pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string()):
        return column.cast(pa.large_string()).fill_null("").to_pylist()
    return list(map(as_cell, column.to_pylist()))


def _parquet_rows(file: Any, names: Sequence[str], size: int = 4096) -> Rows:
    number = 1
    for batch in file.iter_batches(size, columns=list(names)):
        table = _flattened(pa.table(batch))
        yield from enumerate(zip(*(_cells(table[name]) for name in names), strict=True), number)
        number += len(batch)


def read_parquet(path: Path, context: Context) -> Iterator[Part]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = _flattened(file.schema_arrow.empty_table()).column_names
            sample = list(_good(itertools.islice(_parquet_rows(file, names, _SAMPLE), _SAMPLE)))
            if _holds_records(names, sample):
                yield from _records(names, _parquet_rows(file, names), "Parquet", context)
            else:
                layout = Layout(names, sample, context.columns)
                yield from _read(lambda: _parquet_rows(file, layout.pick(names)), layout, "Parquet", context)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError, KeyError) as error:
        raise Unreadable(f"the Parquet file is cut off or damaged ({str(error)[:200]!r})") from None
