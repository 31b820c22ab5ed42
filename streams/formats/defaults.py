"""Batches of events made from columns, the rest holding their defaults."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from ..events import SCHEMA, Event, Kind, to_batch


@functools.cache
def _defaults(rows: int) -> pa.RecordBatch:
    return to_batch([Event(Kind.TWEET)]).take(np.zeros(rows, np.int32))


def filled(**columns: Any) -> pa.RecordBatch:
    rows = len(columns["kind"])
    defaults = _defaults(1 << rows.bit_length()).slice(0, rows)
    return pa.RecordBatch.from_arrays([columns.get(name, defaults[name]) for name in SCHEMA.names], schema=SCHEMA)
