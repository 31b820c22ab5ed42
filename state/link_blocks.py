"""An author's links lie in blocks, each a small hash table by reader, so that a delivery walks memory in order.

An author has a block in each of two arenas, and `kind` says which is meant. A cell's `reader` is 1 + the reader's
slot, or 0 if the cell is empty.
"""

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.hashing import i64, u64
from ..kernels.intrinsics import prefetch
from .containers.allocator import Arena, allocate, block_size, class_for, free, home


@inline
def _probe(cells: Array, start: int, size: int, reader: int) -> int:
    at = home(reader, size)
    while cells[u64(start + at)]["reader"] != 0 and cells[u64(start + at)]["reader"] != reader:
        at = at + 1 if at + 1 < size else 0
    return start + at


@inline
def _place(arena: Arena, author: Row, kind: int, reader: int) -> int:
    return _probe(arena.cells, author["links"][kind], block_size(author["links_class"][kind]), reader + 1)


@inline
def block_of(author: Row, kind: int) -> slice:
    """Its cells, empty ones included."""
    start = i64(author["links"][kind])
    return slice(start, start + block_size(author["links_class"][kind]) * (author["linked"][kind] > 0))


@inline
def prefetch_cell(arena: Arena, author: Row, kind: int, reader: int) -> None:
    prefetch(arena.cells, author["links"][kind] + home(reader + 1, block_size(author["links_class"][kind])))


@inline
def find(arena: Arena, author: Row, kind: int, reader: int) -> int:
    """The reader's cell, or -1."""
    if author["linked"][kind] == 0:
        return -1
    at = _place(arena, author, kind, reader)
    return at if arena.cells[at]["reader"] else -1


@subroutine
def _move(arena: Arena, author: Row, kind: int, size_class: int) -> None:
    """To a new block, or to none if there are no links."""
    old, old_class = i64(author["links"][kind]), author["links_class"][kind]
    if author["linked"][kind]:
        start, size = allocate(arena, size_class), block_size(size_class)
        for cell in arena.cells[old : old + block_size(old_class)]:
            if cell["reader"]:
                arena.cells[_probe(arena.cells, start, size, cell["reader"])] = cell
        author["links"][kind], author["links_class"][kind] = start, size_class
    free(arena, old, old_class)


@inline
def add(arena: Arena, author: Row, kind: int, reader: int) -> int:
    """The reader's cell, made if need be."""
    if author["linked"][kind] == 0:
        author["links"][kind], author["links_class"][kind] = allocate(arena, 0), 0
    elif 8 * (author["linked"][kind] + 1) > 7 * block_size(author["links_class"][kind]):
        _move(arena, author, kind, author["links_class"][kind] + 2)
    at = _place(arena, author, kind, reader)
    author["linked"][kind] += arena.cells[at]["reader"] == 0
    arena.cells[at]["reader"] = reader + 1
    return at


@subroutine
def remove(arena: Arena, author: Row, kind: int, cell: int) -> None:
    """Later cells close the gap, so that probes still reach them, and a sparse block shrinks."""
    cells, start = arena.cells[block_of(author, kind)], i64(author["links"][kind])
    gap, size = cell - start, len(cells)
    at = (gap + 1) % size
    while cells[at]["reader"]:
        if (at - home(cells[at]["reader"], size)) % size >= (at - gap) % size:
            cells[gap] = cells[at]
            gap = at
        at = (at + 1) % size
    for word in range(arena.scratch.shape[1]):
        arena.scratch[start + gap, word] = 0
    author["linked"][kind] -= 1
    if 5 * author["linked"][kind] < size:
        _move(arena, author, kind, class_for(2 * author["linked"][kind]))
