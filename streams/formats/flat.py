"""JSON records that are rows of a table. Nested keys are columns too, named like `user.name`."""

import functools
from collections.abc import Iterator
from typing import Any

import msgspec

from ..events import Event
from .columns import plain
from .format import Context, Format
from .rows import Layout, as_cell

_Value: Any = str | int | float | bool | list[Any] | None
_MOST_KEYS = 200  # for which a decoder is worth making


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}."[:100])
        else:
            yield prefix + key, value


def has_chosen_columns(record: dict[str, Any], context: Context) -> bool:
    """Whether the user's own names for columns are meant for this record, whatever else it may look like."""
    chosen = set(map(plain, context.columns.values()))
    return bool(chosen) and chosen <= {plain(key) for key, _ in _flattened(record)}


@functools.lru_cache(64)
def _format(header: tuple[str, ...], chosen: tuple[tuple[str, str], ...], nested: bool) -> Format:
    layout = Layout(header, dict(chosen))

    def events(record: Any, context: Context) -> list[Event]:
        values = record if isinstance(record, tuple) else msgspec.structs.astuple(record)
        picked = [value if type(value) is str else as_cell(value) for value in layout.pick(values)]
        event = layout.event(picked)
        layout.describe(picked, "JSON", context)
        return [event]

    decoder = None
    if (
        not nested
        and len(header) <= _MOST_KEYS
        and all(key.isprintable() and not {'"', "\\"} & set(key) for key in header)
    ):
        # It takes records with exactly these keys, and so spares the rest of a file from being recognised.
        names = {f"column{number}": key for number, key in enumerate(header)}
        row = msgspec.defstruct("Row", [(name, _Value) for name in names], rename=names, forbid_unknown_fields=True)
        decoder = msgspec.json.Decoder(row)
    return Format(layout.dialect.name, lambda _: True, events, decoder)


def format_of(record: dict[str, Any], context: Context) -> tuple[Format, tuple[Any, ...]]:
    """The format of records with these keys, and this record as it takes one."""
    cells = dict(_flattened(record))
    format = _format(tuple(cells), tuple(context.columns.items()), cells.keys() != record.keys())
    return format, tuple(cells.values())
