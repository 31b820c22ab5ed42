"""Batches of events made from columns, the rest holding their defaults."""

import functools
from typing import Any

import pyarrow as pa

from ..events import SCHEMA, Event, Kind, to_batch


@functools.lru_cache(4)
def _defaults(rows: int) -> pa.RecordBatch:
    row = to_batch([Event(Kind.TWEET)])
    return pa.RecordBatch.from_arrays([pa.repeat(column[0], rows) for column in row.columns], schema=SCHEMA)


def filled(**columns: Any) -> pa.RecordBatch:
    rows = len(columns["kind"])
    defaults = _defaults(max(1 << 17, 1 << rows.bit_length()) if rows > 1024 else 1024).slice(0, rows)
    return pa.RecordBatch.from_arrays([columns.get(name, defaults[name]) for name in SCHEMA.names], schema=SCHEMA)
