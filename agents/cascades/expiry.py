"""How long a finished tweet is kept and counted: until it has been idle for a day, and a day more for each retweet."""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import mix
from ...models.forecast.timing import HOUR
from ...state import cascades
from ...state.containers import timers

_DAY = 24 * HOUR
_MOST_DAYS = 30
_CANDIDATES = 8  # for eviction
_FOLLOWED = 1e7  # more than any tweet is worth by its retweets


@inline
def _idle_limit(cascade: Row) -> float:
    return _DAY * min(1 + cascade["total"], _MOST_DAYS)


@inline
def _is_current(store: cascades.Cascades, timer: Row) -> bool:
    cascade = store.table.rows[timer["slot"]]
    return cascade["finished"] and cascade["due"] == timer["due"]


@subroutine
def _evict(store: cascades.Cascades, seed: int, clock: float) -> None:
    """Of a few tweets, drop the one with the fewest retweets for how long it has been idle."""
    heap = store.expiries.heap
    least, lowest = 0, np.inf
    for attempt in range(_CANDIDATES):
        at = mix(seed + attempt) % len(heap)
        cascade = store.table.rows[heap[at]["slot"]]
        worth = (cascade["total"] + 0.1) / (max(clock - cascade["active_at"], 0.0) + 600)
        if cascade["day_example"]:  # these go last and by lot, or the day's forecast would learn only from successes
            worth = _FOLLOWED
        worth = worth if _is_current(store, heap[at]) else -1.0
        if worth < lowest:
            least, lowest = at, worth
    slot = heap[least]["slot"]
    timers.cancel(store.expiries, least)
    if lowest >= 0:
        store.table.rows[slot]["day_example"] = 0  # even if a leaderboard keeps it
        cascades.retire(store, slot)


@inline
def keep_counting(store: cascades.Cascades, slot: int, clock: float) -> None:
    """Set the expiry timer of a finished tweet that has none."""
    cascade = store.table.rows[slot]
    cascades.withdraw(store.leaderboards, cascade, slot)
    if store.expiries.used[0] == len(store.expiries.heap):
        _evict(store, store.table.keys.key[slot], clock)
    cascade["due"] = clock + _idle_limit(cascade)
    timers.set_timer(store.expiries, cascade["due"], slot)


@inline
def expire_next(store: cascades.Cascades) -> None:
    """A retweet leaves its tweet's timer alone, so a timer that is due may only need setting again."""
    timer = store.expiries.heap[0]
    due, slot, current = timer["due"], timer["slot"], _is_current(store, timer)
    timers.cancel(store.expiries, 0)
    if current:
        cascade = store.table.rows[slot]
        cascade["due"] = cascade["active_at"] + _idle_limit(cascade)
        if cascade["due"] > due:
            timers.set_timer(store.expiries, cascade["due"], slot)
        else:
            cascades.retire(store, slot)
