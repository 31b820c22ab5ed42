"""Finds an author's rows of a table without a scan: a chained hash table whose chains are doubly linked.

Links hold 1 + a slot, so that 0 ends a chain. Several authors may share a chain, so check each row's author.
"""

import numpy as np

from ..kernels.compiler import Array, inline
from .containers.memory import record

LINK = record(previous=np.int32, next=np.int32)  # one for each slot
_CHAINS = 1 << 18


def new_heads() -> np.ndarray:
    return np.zeros(_CHAINS, np.int32)


@inline
def _chain(author: int) -> int:
    return (author >> 1) & (_CHAINS - 1)


@inline
def first_slot(heads: Array, author: int) -> int:
    """The first slot of the author's chain, or -1."""
    return heads[_chain(author)] - 1


@inline
def next_slot(links: Array, slot: int) -> int:
    return links[slot]["next"] - 1


@inline
def add(heads: Array, links: Array, author: int, slot: int) -> None:
    head = heads[_chain(author)]
    links[slot]["next"] = head
    if head:
        links[head - 1]["previous"] = slot + 1
    heads[_chain(author)] = slot + 1


@inline
def remove(heads: Array, links: Array, author: int, slot: int) -> None:
    link = links[slot]
    if link["previous"]:
        links[link["previous"] - 1]["next"] = link["next"]
    else:
        heads[_chain(author)] = link["next"]
    if link["next"]:
        links[link["next"] - 1]["previous"] = link["previous"]
    link["previous"] = link["next"] = 0
