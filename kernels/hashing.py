"""64-bit keys for ids, users and words. They are stored in state, so the function must never change."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .compiler import inline, kernel

u64: Any = np.uint64
i64: Any = np.int64
NO_KEY = 0  # the key of the empty string, and of nothing else


class Utf8(NamedTuple):
    """A column of strings as kernels see it: string i is data[offsets[i]:offsets[i + 1]]."""

    offsets: np.ndarray
    data: np.ndarray


def utf8(column: pa.Array) -> Utf8:
    """View an Arrow string column without copying it."""
    _, offsets, data = column.buffers()
    view = Utf8(
        np.frombuffer(offsets or bytes(4), np.int32)[column.offset : column.offset + len(column) + 1],
        np.frombuffer(data or b"", np.uint8),
    )
    for array in view:
        array.flags.writeable = False  # writable arrays would compile every kernel a second time
    return view


@inline
def mix(value: int) -> int:
    """Spread every bit of an integer over all 64 (the SplitMix64 finaliser)."""
    x = u64(value)
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return i64(x ^ (x >> u64(31)))


@inline
def key_of(data: np.ndarray, start: int, end: int, fold_case: bool) -> int:
    """FNV-1a, then mixed."""
    state = u64(0xCBF29CE484222325)
    for i in range(start, end):
        byte = data[u64(i)]
        capital = fold_case & (byte >= 65) & (byte <= 90)
        state = (state ^ u64(byte + 32 * capital)) * u64(0x100000001B3)
    return mix(state) | 1 if end > start else NO_KEY


@kernel
def _fill_keys(column: Utf8, fold_case: bool, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] = key_of(column.data, column.offsets[i], column.offsets[i + 1], fold_case)


def _keys(column: pa.Array, fold_case: bool) -> np.ndarray:
    keys = np.empty(len(column), np.int64)
    _fill_keys(utf8(column), fold_case, keys)
    return keys


def id_keys(column: pa.Array) -> np.ndarray:
    return _keys(column, False)


def user_keys(column: pa.Array) -> np.ndarray:
    """Handles are the same in either case."""
    return _keys(column, True)
