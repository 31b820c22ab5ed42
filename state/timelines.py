"""Readers' timelines: rings of their last deliveries.

Most readers are seen once or twice, and get few deliveries. So each has room for the first few, and is given the rest
of a ring only on the delivery after those.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline, kernel
from ..kernels.hashing import i64, u64
from ..kernels.intrinsics import prefetch
from ..models.retweet.features import DELIVERY_FEATURES
from .containers.memory import record, reserve

TIMELINE = 50
FEW = 4  # entries, which fill a cache line
ENTRY = record(post=np.uint32, features=(np.int8, DELIVERY_FEATURES))


class Beginnings(NamedTuple):
    used: Array  # shared with the readers' keys
    entries: Array  # by reader's slot


class Rings(NamedTuple):
    """Entries from FEW on. A reader's `ring` is 1 + a row of these, or 0."""

    used: Array  # rows ever used, and how many are in `spare`
    entries: Array
    spare: Array  # rows that have been given back


class Timelines(NamedTuple):
    beginnings: Beginnings
    rings: Rings


def new_timelines(used: Array, slots: int) -> Timelines:
    rings = Rings(np.zeros(2, np.int64), reserve((slots, TIMELINE - FEW), ENTRY), reserve(slots, np.int32))
    return Timelines(Beginnings(used, reserve((slots, FEW), ENTRY)), rings)


@inline
def entry(timelines: Timelines, reader: Row, slot: int, at: int) -> Row:
    """The next delivery goes to the reader's `head`."""
    if at >= FEW:
        return timelines.rings.entries[u64(reader["ring"] - 1), u64(at - FEW)]
    return timelines.beginnings.entries[u64(slot), u64(at)]


@inline
def prefetch_entry(timelines: Timelines, reader: Row, slot: int, at: int) -> None:
    if at >= FEW:
        prefetch(timelines.rings.entries, (i64(reader["ring"]) - 1) * (TIMELINE - FEW) + at - FEW)
    else:
        prefetch(timelines.beginnings.entries, i64(slot) * FEW)


@inline
def make_room(timelines: Timelines, reader: Row) -> None:
    """For one more delivery."""
    if reader["ring"] == 0 and reader["head"] == FEW:
        rings = timelines.rings
        if rings.used[1]:
            rings.used[1] -= 1
            row = rings.spare[rings.used[1]]
        else:
            row = rings.used[0]
            rings.used[0] += 1
        reader["ring"] = row + 1


def next_entries(timelines: Timelines, readers: Array, slots: Array) -> list[tuple[Array, Any]]:
    """Where a delivery to each of these readers, in this order, would be written: two arrays, each with an index."""
    rings, rows, heads = timelines.rings, readers["ring"][slots].astype(np.int64) - 1, readers["head"][slots]
    early = heads < FEW
    outgrown = np.flatnonzero((rows < 0) & ~early)
    spare = rings.spare[: rings.used[1]][::-1][: len(outgrown)]
    rows[outgrown] = np.concatenate([spare, rings.used[0] + np.arange(len(outgrown) - len(spare))])
    return [
        (timelines.beginnings.entries, (slots[early], heads[early])),
        (rings.entries, (rows[~early], heads[~early] - FEW)),
    ]


def forget(timelines: Timelines, readers: Array, slots: Array) -> None:
    rings, owned = timelines.rings, readers["ring"][slots]
    rows = owned[owned > 0] - 1
    timelines.beginnings.entries[slots] = rings.entries[rows] = 0
    rings.spare[rings.used[1] :][: len(rows)] = rows
    rings.used[1] += len(rows)


@kernel
def _read(timelines: Timelines, readers: Array, slots: Array, ages: Array, out: Array) -> None:
    for i in range(len(out)):
        reader = readers[slots[i]]
        out[i] = entry(timelines, reader, slots[i], (reader["head"] - 1 - ages[i]) % TIMELINE)


def recent(timelines: Timelines, readers: Array, slots: Array | int, ages: Array | int = 0) -> Array:
    """Copies of entries that the readers have. The newest is of age 0."""
    slots, ages = (np.array(each, np.int64).ravel() for each in np.broadcast_arrays(slots, ages))
    _read(timelines, readers, slots, ages, out := np.zeros(len(slots), ENTRY))
    return out
