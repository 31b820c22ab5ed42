"""An allocator of blocks inside one array, for things that vary in length: followers, priors and strings.

Blocks come in size classes, four to each doubling, so that at most a fifth of a block is rounding.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...kernels.compiler import Array, inline
from ...kernels.hashing import i64
from .limits import OUTGROWN, affordable
from .memory import reserve

_CLASSES = 128
_SMALLEST = 4
USUAL_SHARE = 0.02
_NEVER_SHORTENED = 1 << 26  # bytes


class Arena(NamedTuple):
    used: np.ndarray  # cells ever used, then for each class 1 + the start of its first free block
    cells: Array  # cells outside a live block are zero, except that a free block begins with the next one's start
    scratch: np.ndarray  # the same memory as 32-bit words, through which the free lists run


def new_arena(capacity: int, dtype: DTypeLike, share: float = USUAL_SHARE) -> Arena:
    """Cells must be a whole number of 32-bit words, and `capacity` of them must be more than can ever be taken.

    Under a limit on address space, a large arena takes at most `share` of what there is for state.
    """
    cell_bytes = np.dtype(dtype).itemsize
    if capacity * cell_bytes > _NEVER_SHORTENED:
        capacity = affordable(capacity, cell_bytes, share)
    cells = reserve(capacity, dtype)
    return Arena(np.zeros(1 + _CLASSES, np.int64), cells, cells.view(np.uint32).reshape(capacity, -1))


@inline
def block_size(size_class: int) -> int:
    """4, 5, 6, 7, 8, 10, 12, 14, 16, 20 ... cells."""
    return (_SMALLEST + (size_class & 3)) << (size_class >> 2)


@inline
def class_for(cells: int) -> int:
    size_class = 0
    while block_size(size_class) < cells:
        size_class += 1
    return size_class


@inline
def allocate(arena: Arena, size_class: int) -> int:
    """The start of a block of zeros."""
    start = arena.used[1 + size_class] - 1
    if start >= 0:
        arena.used[1 + size_class] = arena.scratch[start, 0]
        arena.scratch[start, 0] = 0
        return start
    start = arena.used[0]
    if start + block_size(size_class) > len(arena.cells):
        raise MemoryError(OUTGROWN)
    arena.used[0] += block_size(size_class)
    return start


@inline
def free(arena: Arena, start: int, size_class: int) -> None:
    """Free a block and wipe it, so that what was deleted is not saved with the next checkpoint."""
    for cell in range(start, start + block_size(size_class)):
        for word in range(arena.scratch.shape[1]):
            arena.scratch[cell, word] = 0
    arena.scratch[start, 0] = arena.used[1 + size_class]
    arena.used[1 + size_class] = start + 1


@inline
def home(key: int, size: int) -> int:
    """Where a 32-bit key belongs in a block that is a hash table."""
    return ((i64(key) * 0x9E3779B1) & 0xFFFFFFFF) * size >> 32
