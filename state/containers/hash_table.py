"""A hash table from 64-bit keys to slots: row numbers in the arrays that are kept beside it."""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.compiler import inline, subroutine
from ...kernels.hashing import NO_KEY
from ...kernels.intrinsics import prefetch
from .limits import OUTGROWN, affordable
from .memory import reserve

ABSENT = -1
_SLOTS, _MASK, _FREE, _COUNT, _PUSHED = range(5)
_SMALLEST_LOOKUP = 1 << 10
_KEY_BYTES = 24  # of address space, for each slot
_LOOKUP_PER_SLOT = 4  # at most, just after the lookup has doubled
_SLACK = 1 << 10  # slots past a table's room, so that one that runs out of room has never seemed nearly full


class HashTable(NamedTuple):
    """Use it either with `add` and `remove`, or as a ring with `push`."""

    used: np.ndarray  # slots ever used, the lookup's mask, 1 + the first free slot, keys held, keys ever pushed
    key: np.ndarray  # by slot. Keys are odd; a free slot holds twice (1 + the next free slot)
    lookup: np.ndarray  # 1 + slot, by linear probing. Only the part under the mask is touched, and it doubles in place


def new_hash_table(capacity: int, row_bytes: int = 0, share: float | None = None) -> HashTable:
    """With a `share` of a limited address space, which must cover `row_bytes` beside each key, it may have room for
    fewer keys, and raises MemoryError at one more. So reserve `len(table.key)` rows for each array beside it."""
    room = affordable(capacity, _KEY_BYTES + row_bytes, share) if share else capacity
    if room + _SLACK >= capacity:
        room = capacity
    used = np.zeros(5, np.int64)
    used[_MASK] = _SMALLEST_LOOKUP - 1
    lookup = reserve(max(_LOOKUP_PER_SLOT * room, _SMALLEST_LOOKUP), np.int32)
    return HashTable(used, reserve(min(room + _SLACK, capacity), np.int64), lookup)


@inline
def _check_room(table: HashTable, slots: int) -> None:
    if _LOOKUP_PER_SLOT * slots > len(table.lookup):
        raise MemoryError(OUTGROWN)


@inline
def _home(table: HashTable, key: Any) -> int:
    return (key >> 1) & table.used[_MASK]


@inline
def _probe(table: HashTable, key: int) -> int:
    """Where in the lookup the key is, or would go."""
    at = _home(table, key)
    while table.lookup[at] and table.key[table.lookup[at] - 1] != key:
        at = (at + 1) & table.used[_MASK]
    return at


@inline
def prefetch_key(table: HashTable, key: int) -> None:
    """Say that a key will soon be looked up."""
    prefetch(table.lookup, _home(table, key))


@inline
def prefetch_slot(table: HashTable, key: int) -> int:
    """The slot that an expected key probably has, for prefetching its rows."""
    slot = max(table.lookup[_home(table, key)] - 1, 0)
    prefetch(table.key, slot)
    return slot


@inline
def find(table: HashTable, key: int) -> int:
    """The key's slot, or ABSENT."""
    return table.lookup[_probe(table, key)] - 1


@inline
def holds(table: HashTable, slot: int) -> bool:
    return table.key[slot] & 1 == 1


@inline
def is_full(table: HashTable) -> bool:
    return table.used[_COUNT] == len(table.key)


@inline
def pushed(table: HashTable) -> int:
    """How many keys a ring has ever taken. The n-th, from 0, went to slot n modulo the capacity."""
    return table.used[_PUSHED]


def uncounted(table: HashTable) -> HashTable:
    """A view for finding keys, which never seems full."""
    used = table.used.copy()
    used[_COUNT] = 0
    return table._replace(used=used)


def unlisted(ring: HashTable) -> HashTable:
    """A view in which no key can be found. A push to it changes only that slot of the ring's own `key`."""
    view = uncounted(ring)._replace(lookup=reserve(len(ring.lookup), np.int32))
    view.used[_MASK] = _SMALLEST_LOOKUP - 1
    return view


def live_slots(table: HashTable) -> np.ndarray:
    return np.flatnonzero(table.key[: table.used[_SLOTS]] & 1)


@subroutine
def reindex(table: HashTable) -> None:
    _check_room(table, table.used[_SLOTS])
    mask = table.used[_MASK]
    for at in range(mask + 1):
        table.lookup[at] = 0
    for slot in range(table.used[_SLOTS]):
        if holds(table, slot):
            at = _home(table, table.key[slot])
            while table.lookup[at]:
                at = (at + 1) & mask
            table.lookup[at] = slot + 1


@subroutine
def _place(table: HashTable, slot: int, key: int) -> None:
    _check_room(table, slot + 1)
    table.key[slot] = key
    table.used[_SLOTS] = max(table.used[_SLOTS], slot + 1)
    table.used[_COUNT] += 1
    if 2 * table.used[_COUNT] > table.used[_MASK] + 1:
        table.used[_MASK] = 2 * table.used[_MASK] + 1
        reindex(table)
    else:
        table.lookup[_probe(table, key)] = slot + 1


@subroutine
def _displace(table: HashTable, slot: int) -> None:
    """Take a slot out of the lookup, and close the gap so that later probes still reach their keys."""
    mask = table.used[_MASK]
    gap = _probe(table, table.key[slot])
    at = (gap + 1) & mask
    while table.lookup[at]:
        if (at - _home(table, table.key[table.lookup[at] - 1])) & mask >= (at - gap) & mask:
            table.lookup[gap] = table.lookup[at]
            gap = at
        at = (at + 1) & mask
    table.lookup[gap] = 0
    table.key[slot] = NO_KEY
    table.used[_COUNT] -= 1


@inline
def add(table: HashTable, key: int) -> int:
    """Give a slot to a key that has none. The table must not be full."""
    slot = table.used[_FREE] - 1
    if slot == ABSENT:
        slot = table.used[_SLOTS]
    else:
        table.used[_FREE] = table.key[slot] >> 1
    _place(table, slot, key)
    return slot


@inline
def remove(table: HashTable, slot: int) -> None:
    _displace(table, slot)
    table.key[slot] = table.used[_FREE] << 1
    table.used[_FREE] = slot + 1


@inline
def blank(ring: HashTable, slot: int) -> None:
    """Take a key out of a ring. Its slot stays empty until its turn comes round."""
    if holds(ring, slot):
        _displace(ring, slot)


@inline
def push(table: HashTable, key: int) -> int:
    """Give a key that has none the next slot of the ring, in place of the oldest key."""
    slot = pushed(table) % len(table.key)
    blank(table, slot)
    table.used[_PUSHED] += 1
    _place(table, slot, key)
    return slot


@inline
def held(table: HashTable) -> int:
    return table.used[_COUNT]
