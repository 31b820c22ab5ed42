"""Strings kept by kernels: a row holds a `STRING` field, and the bytes live in shared blocks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import inline, kernel, subroutine
from ...kernels.hashing import Utf8, u64
from .allocator import USUAL_SHARE, Arena, allocate, class_for, free, new_arena

STRING = np.int64  # start << 20 | length in bytes; 0 is the empty string
_LENGTH_BITS = 20
_LENGTH = (1 << _LENGTH_BITS) - 1


class Strings(NamedTuple):
    blocks: Arena
    scratch: np.ndarray  # the blocks' memory as bytes


def new_strings(megabytes: int = 16_000, share: float = USUAL_SHARE) -> Strings:
    blocks = new_arena(megabytes * 250_000, np.uint32, share)
    return Strings(blocks, blocks.cells.view(np.uint8))


@subroutine
def keep(strings: Strings, column: Utf8, i: int) -> int:
    """Copy in string i of a column."""
    first = column.offsets[i]
    length = min(column.offsets[i + 1] - first, _LENGTH)
    if length == 0:
        return 0
    start = allocate(strings.blocks, class_for((length + 3) >> 2))
    for j in range(length):
        strings.scratch[u64(4 * start + j)] = column.data[u64(first + j)]
    return start << _LENGTH_BITS | length


@subroutine
def drop(strings: Strings, string: int) -> int:
    """Wipe a string. Returns the empty string, for the field that held it."""
    if string:
        free(strings.blocks, string >> _LENGTH_BITS, class_for(((string & _LENGTH) + 3) >> 2))
    return 0


@inline
def copy_out(strings: Strings, string: int, data: np.ndarray, at: int) -> int:
    """Write a string's bytes into `data`. Returns where they end."""
    start = 4 * (string >> _LENGTH_BITS)
    for j in range(string & _LENGTH):
        data[u64(at + j)] = strings.scratch[u64(start + j)]
    return at + (string & _LENGTH)


@inline
def start_of(string: int) -> int:
    """Where a string's bytes begin in `scratch`."""
    return 4 * (string >> _LENGTH_BITS)


@kernel
def _gather(source: np.ndarray, wanted: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    for i in range(len(wanted)):
        start = 4 * (wanted[i] >> _LENGTH_BITS)
        for j in range(wanted[i] & _LENGTH):
            data[u64(offsets[i] + j)] = source[u64(start + j)]


def to_arrow(strings: Strings, wanted: np.ndarray) -> pa.Array:
    wanted = np.ascontiguousarray(wanted)
    offsets = np.zeros(len(wanted) + 1, np.int32)
    np.cumsum(wanted & _LENGTH, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _gather(strings.scratch, wanted, offsets, data)
    return pa.StringArray.from_buffers(len(wanted), pa.py_buffer(offsets), pa.py_buffer(data))
