"""Timers in stream time: a heap with four children to a node, which has half a binary heap's cache misses."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from .memory import record, reserve

TIMER = record(due=np.float64, slot=np.int64)


class Timers(NamedTuple):
    used: Array
    heap: Array


def new_timers(capacity: int) -> Timers:
    return Timers(np.zeros(1, np.int64), reserve(capacity, TIMER))


@inline
def next_due(timers: Timers) -> float:
    return timers.heap[0]["due"] if timers.used[0] else np.inf


@subroutine
def _rise(heap: Array, at: int, due: float, slot: int) -> None:
    while at and heap[(at - 1) >> 2]["due"] > due:
        heap[at] = heap[(at - 1) >> 2]
        at = (at - 1) >> 2
    heap[at]["due"], heap[at]["slot"] = due, slot


@inline
def set_timer(timers: Timers, due: float, slot: int) -> None:
    timers.used[0] += 1
    _rise(timers.heap, timers.used[0] - 1, due, slot)


@subroutine
def cancel(timers: Timers, at: int) -> None:
    """Remove the timer at a place in the heap; the next one due is at 0."""
    heap = timers.heap
    timers.used[0] -= 1
    size = timers.used[0]
    while 4 * at + 1 < size:
        soonest = 4 * at + 1
        for child in range(soonest + 1, min(soonest + 4, size)):
            if heap[child]["due"] < heap[soonest]["due"]:
                soonest = child
        heap[at] = heap[soonest]
        at = soonest
    if at < size:
        _rise(heap, at, heap[size]["due"], heap[size]["slot"])
