"""Changing the columns of an Arrow batch."""

from typing import Any, TypeVar

import pyarrow as pa

Rows = TypeVar("Rows", pa.RecordBatch, pa.Table)


def with_column(rows: Rows, name: str, values: Any) -> Rows:
    """With other values in the column of that name. Unless they are Arrow's already, they take its type."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, rows.schema.field(name).type)
    return rows.set_column(rows.schema.get_field_index(name), name, values)
