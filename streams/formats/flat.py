"""JSON records that are rows of a table. Nested keys are columns too, named like `user.name`."""

import functools
from typing import Any

import msgspec

from ..events import Event
from .columns import has_role, plain
from .format import Context, Format
from .layout import Layout, as_cell
from .rows import RowReader
from .unwrap import is_typed, simplified

_Value: Any = str | int | float | bool | list[Any] | None
_MOST_KEYS = 200  # for which a decoder is worth making
_MOST_FORMATS = 256  # kept for one file, whose records may each have other keys


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    cells = {}
    for key, value in record.items():
        if type(value) is not dict:
            cells[prefix + key] = value
        elif not value or is_typed(value):
            cells[prefix + key] = simplified(value) if value else None
        else:
            cells |= _flattened(value, f"{prefix}{key}."[:100])
    return cells


def has_chosen_columns(record: dict[str, Any], context: Context) -> bool:
    """Whether the user's own names for columns are meant for this record, whatever else it may look like."""
    return bool(context.columns) and set(map(plain, context.columns.values())) <= set(map(plain, _flattened(record)))


def is_row(record: dict[str, Any], context: Context) -> bool:
    """Whether a record has a text of its own, and a time or an id, and so is not a wrapper around others."""
    if "_json" in record:  # tweepy keeps the whole tweet there
        return False
    if has_chosen_columns(record, context):
        return True
    has_text = any(has_role(key, "text") and type(value) is str and value[:1] != "{" for key, value in record.items())
    return has_text and any(has_role(key, "time") or has_role(key, "id") for key in record)


@functools.lru_cache(64)
def _decoder(header: tuple[str, ...]) -> msgspec.json.Decoder[Any] | None:
    """It takes records with exactly these keys, and so spares the rest of a file from being recognised."""
    if len(header) > _MOST_KEYS or not all(key.isprintable() and not {'"', "\\"} & set(key) for key in header):
        return None
    names = {f"column{number}": key for number, key in enumerate(header)}
    row = msgspec.defstruct("Row", [(name, _Value) for name in names], rename=names, forbid_unknown_fields=True)
    return msgspec.json.Decoder(row)


def _format(cells: dict[str, Any], nested: bool, context: Context) -> Format:
    # Among records of a known format, one that lacks a field is a bad record and not another kind of table.
    infer = context.is_file and all(name.endswith(")") for name in context.formats)
    layout = Layout(list(cells), [list(map(as_cell, cells.values()))], context.columns, infer, skip_empty=False)
    reader = RowReader(layout, context.container, context)

    def events(record: Any, _: Context) -> list[Event]:
        values = record if isinstance(record, tuple) else msgspec.structs.astuple(record)
        return reader.read([value if type(value) is str else as_cell(value) for value in layout.pick(values)])

    return Format(layout.dialect.name, lambda _: True, events, None if nested else _decoder(tuple(cells)))


def format_of(record: dict[str, Any], context: Context) -> tuple[Format, tuple[Any, ...]]:
    """The format of records with these keys, and this record as it takes one."""
    cells = _flattened(record)
    header = tuple(cells)
    if header not in context.tables:
        if len(context.tables) == _MOST_FORMATS:
            context.tables.clear()
        context.tables[header] = _format(cells, cells.keys() != record.keys(), context)
    return context.tables[header], tuple(cells.values())
