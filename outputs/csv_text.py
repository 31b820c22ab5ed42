"""Arrow columns as CSV that is safe in a spreadsheet. Compiled, since printing floats is most of an export's work."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..kernels.compiler import kernel, subroutine
from ..kernels.hashing import Utf8, u64, utf8

FORMULA_STARTS = "=+-@\t\r\n"  # a spreadsheet would run a cell that starts so, and shows one that starts with '
_STARTS_FORMULA = np.isin(np.arange(256), list(FORMULA_STARTS.encode()))
_NEEDS_QUOTES = np.isin(np.arange(256), list(b'",\r\n')).astype(np.uint8)
_QUOTE, _APOSTROPHE, _COMMA, _MINUS, _POINT, _ZERO, _NEWLINE = b"\"',-.0\n"
_LARGEST = 1e15
_NUMBER_BYTES = 24


class _Cells(NamedTuple):
    decimals: np.ndarray  # by column: the fewest that a number is rounded to, or -1 for text
    numbers: np.ndarray  # [numeric column, row]
    texts: Utf8  # the text columns, one after another


@subroutine
def _put_number(out: np.ndarray, at: int, value: float, decimals: int) -> int:
    """Six significant digits or `decimals` places, whichever says more, with no trailing zeros. NaN is left empty."""
    if value != value:
        return at
    scaled = abs(value)
    if scaled == np.floor(scaled):
        decimals = 0
    else:
        for _ in range(decimals):
            scaled *= 10.0
        while scaled < 1e5 and decimals < 18:
            scaled *= 10.0
            decimals += 1
    digits, ten = u64(scaled + 0.5), u64(10)
    while decimals > 0 and digits % ten == 0:
        digits //= ten
        decimals -= 1
    out[u64(at)] = _MINUS
    at += value < 0
    length, bound = 1, ten
    while bound <= digits or length <= decimals:
        length += 1
        bound *= ten
    end = at + length + (decimals > 0)
    point = end - 1 - decimals if decimals else -1
    for i in range(end - 1, at - 1, -1):
        if i == point:
            out[u64(i)] = _POINT
        else:
            out[u64(i)] = u64(_ZERO) + digits % ten
            digits //= ten
    return end


@subroutine
def _put_text(out: np.ndarray, at: int, data: np.ndarray, start: int, end: int, guard: bool) -> int:
    quoted = 0
    for i in range(start, end):
        quoted |= int(_NEEDS_QUOTES[data[u64(i)]])
    out[u64(at)] = _QUOTE
    at += quoted
    if guard and end > start and _STARTS_FORMULA[data[u64(start)]]:
        out[u64(at)] = _APOSTROPHE
        at += 1
    for i in range(start, end):
        out[u64(at)] = data[u64(i)]
        at += 1
        if data[u64(i)] == _QUOTE:
            out[u64(at)] = _QUOTE
            at += 1
    out[u64(at)] = _QUOTE
    return at + quoted


@kernel
def _put_rows(cells: _Cells, guard: bool, out: np.ndarray) -> int:
    offsets, data = cells.texts.offsets, cells.texts.data
    at, rows = np.int64(0), cells.numbers.shape[1]
    for row in range(rows):
        number, text = 0, row
        for column in range(len(cells.decimals)):
            if cells.decimals[column] >= 0:
                at = _put_number(out, int(at), cells.numbers[number, row], cells.decimals[column])
                number += 1
            else:
                at = _put_text(out, int(at), data, offsets[text], offsets[text + 1], guard)
                text += rows
            out[at] = _COMMA
            at += 1
        out[at - 1] = _NEWLINE
    return int(at)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def csv_rows(batch: pa.RecordBatch, guard: bool = True) -> memoryview:
    """Lines with no header. Without `guard`, cells that were read back from such lines give the same bytes."""
    decimals, numbers, texts = [], [], [pa.array([], pa.string())]
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if _is_number(column.type):
            decimals.append(3 if name == "time" else 0)
            column = column.cast(pa.float64()) if column.null_count and column.type == pa.bool_() else column
            numbers.append(column.to_numpy(zero_copy_only=False))
        else:
            decimals.append(-1)
            column = column if column.type == pa.string() else column.cast(pa.string())
            texts.append(column.fill_null("") if column.null_count else column)
    matrix = np.array(numbers, np.float64).reshape(len(numbers), len(batch))
    cells = _Cells(np.array(decimals), matrix.clip(-_LARGEST, _LARGEST, out=matrix), utf8(pa.concat_arrays(texts)))
    out = np.empty(_NUMBER_BYTES * len(batch) * len(decimals) + 2 * len(cells.texts.data), np.uint8)
    return out[: _put_rows(cells, guard, out)].data


def csv_header(names: list[str]) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    return (",".join(names) + "\n").encode("utf-8-sig")
