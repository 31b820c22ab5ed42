"""A hash table from 64-bit keys to slots: row numbers in the arrays that are kept beside it."""

from typing import Any, NamedTuple

import numpy as np

from ..models.compiled import formula, inner, kernel
from ..models.hashing import NO_KEY
from ..models.instructions import prefetch
from .memory import reserve

ABSENT = -1
_SLOTS, _MASK, _FREE, _COUNT, _PUSHED = range(5)
_SMALLEST_LOOKUP = 1 << 10


class Keys(NamedTuple):
    """Use it either with `add` and `remove`, or as a ring with `push`."""

    used: np.ndarray  # slots ever used, the lookup's mask, 1 + the first free slot, keys held, keys ever pushed
    key: np.ndarray  # by slot. Keys are odd; a free slot holds twice (1 + the next free slot)
    lookup: np.ndarray  # 1 + slot, by linear probing. Only the part under the mask is touched, and it doubles in place


def new_keys(capacity: int) -> Keys:
    used = np.zeros(5, np.int64)
    used[_MASK] = _SMALLEST_LOOKUP - 1
    return Keys(used, reserve(capacity, np.int64), reserve(max(4 * capacity, _SMALLEST_LOOKUP), np.int32))


@formula
def _home(keys: Keys, key: Any) -> int:
    return (key >> 1) & keys.used[_MASK]


@formula
def _probe(keys: Keys, key: int) -> int:
    """Where in the lookup the key is, or would go."""
    at = _home(keys, key)
    while keys.lookup[at] and keys.key[keys.lookup[at] - 1] != key:
        at = (at + 1) & keys.used[_MASK]
    return at


@formula
def expect(keys: Keys, key: int) -> None:
    """Say that a key will soon be looked up."""
    prefetch(keys.lookup, _home(keys, key))


@formula
def guess(keys: Keys, key: int) -> int:
    """The slot that an expected key probably has, for prefetching its rows."""
    slot = max(keys.lookup[_home(keys, key)] - 1, 0)
    prefetch(keys.key, slot)
    return slot


@formula
def find(keys: Keys, key: int) -> int:
    """The key's slot, or ABSENT."""
    return keys.lookup[_probe(keys, key)] - 1


@formula
def holds(keys: Keys, slot: int) -> bool:
    return keys.key[slot] & 1 == 1


@formula
def is_full(keys: Keys) -> bool:
    return keys.used[_COUNT] == len(keys.key)


@formula
def pushed(keys: Keys) -> int:
    """How many keys a ring has ever taken. The n-th, from 0, went to slot n modulo the capacity."""
    return keys.used[_PUSHED]


def live_slots(keys: Keys) -> np.ndarray:
    return np.flatnonzero(keys.key[: keys.used[_SLOTS]] & 1)


@kernel
def reindex(keys: Keys) -> None:
    mask = keys.used[_MASK]
    for at in range(mask + 1):
        keys.lookup[at] = 0
    for slot in range(keys.used[_SLOTS]):
        if holds(keys, slot):
            at = _home(keys, keys.key[slot])
            while keys.lookup[at]:
                at = (at + 1) & mask
            keys.lookup[at] = slot + 1


@inner
def _place(keys: Keys, slot: int, key: int) -> None:
    keys.key[slot] = key
    keys.used[_SLOTS] = max(keys.used[_SLOTS], slot + 1)
    keys.used[_COUNT] += 1
    if 2 * keys.used[_COUNT] > keys.used[_MASK] + 1:
        keys.used[_MASK] = 2 * keys.used[_MASK] + 1
        reindex(keys)
    else:
        keys.lookup[_probe(keys, key)] = slot + 1


@inner
def _displace(keys: Keys, slot: int) -> None:
    """Take a slot out of the lookup, and close the gap so that later probes still reach their keys."""
    mask = keys.used[_MASK]
    gap = _probe(keys, keys.key[slot])
    at = (gap + 1) & mask
    while keys.lookup[at]:
        if (at - _home(keys, keys.key[keys.lookup[at] - 1])) & mask >= (at - gap) & mask:
            keys.lookup[gap] = keys.lookup[at]
            gap = at
        at = (at + 1) & mask
    keys.lookup[gap] = 0
    keys.key[slot] = NO_KEY
    keys.used[_COUNT] -= 1


@formula
def add(keys: Keys, key: int) -> int:
    """Give a slot to a key that has none. The table must not be full."""
    slot = keys.used[_FREE] - 1
    if slot == ABSENT:
        slot = keys.used[_SLOTS]
    else:
        keys.used[_FREE] = keys.key[slot] >> 1
    _place(keys, slot, key)
    return slot


@formula
def remove(keys: Keys, slot: int) -> None:
    _displace(keys, slot)
    keys.key[slot] = keys.used[_FREE] << 1
    keys.used[_FREE] = slot + 1


@formula
def push(keys: Keys, key: int) -> int:
    """Give a key that has none the next slot of the ring, in place of the oldest key."""
    slot = pushed(keys) % len(keys.key)
    if holds(keys, slot):
        _displace(keys, slot)
    keys.used[_PUSHED] += 1
    _place(keys, slot, key)
    return slot


@formula
def held(keys: Keys) -> int:
    return keys.used[_COUNT]
