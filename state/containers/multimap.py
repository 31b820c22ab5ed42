"""Lists of numbers by owner, as linked lists in one array. Adding is cheap; to remove, clear it and add again."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, inline, kernel, subroutine
from .limits import OUTGROWN
from .memory import record, reserve

NODE = record(item=np.int32, next=np.uint32)


class Multimap(NamedTuple):
    used: Array  # the last node in use. Node 0 ends every list
    heads: Array  # each owner's first node
    nodes: Array


def new_multimap(owners: int, items: int) -> Multimap:
    return Multimap(np.zeros(1, np.int64), reserve(owners, np.uint32), reserve(items + 1, NODE))


@inline
def is_full(multimap: Multimap) -> bool:
    return multimap.used[0] + 1 == len(multimap.nodes)


@inline
def add(multimap: Multimap, owner: int, item: int) -> None:
    if is_full(multimap):
        raise MemoryError(OUTGROWN)
    multimap.used[0] += 1
    node = multimap.nodes[multimap.used[0]]
    node["item"] = item
    node["next"] = multimap.heads[owner]
    multimap.heads[owner] = multimap.used[0]


@subroutine
def clear(multimap: Multimap, owners: int) -> None:
    """`owners` is a number above every owner's."""
    multimap.used[0] = 0
    for owner in range(owners):
        multimap.heads[owner] = 0


@kernel
def _list_pairs(multimap: Multimap, owners: Array, out: Array) -> int:
    """Returns how many there are, even if `out` has no room for them."""
    count = 0
    for owner in owners:
        node = multimap.heads[owner]
        while node:
            if count < len(out):
                out[count] = owner << 32 | multimap.nodes[node]["item"]
            node = multimap.nodes[node]["next"]
            count += 1
    return count


def pop(multimap: Multimap, owners: Array) -> tuple[Array, Array]:
    """Empty some owners' lists. Returns the distinct pairs of owner and item, as two arrays, in sorted order."""
    pairs = np.empty(_list_pairs(multimap, owners, np.empty(0, np.int64)), np.int64)
    _list_pairs(multimap, owners, pairs)
    multimap.heads[owners] = 0
    return np.divmod(np.unique(pairs), 1 << 32)
