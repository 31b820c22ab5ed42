"""Deleted tweets and erased people."""

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import NO_KEY
from ...models.forecast import hurdle
from ...state import activity, author_index, cascades
from ...state.containers import hash_table
from . import forecasting, hours, outbox, pile_ons
from .state import Tracker


@subroutine
def _remove(state: Tracker, slot: int, clock: float, news: int) -> None:
    """A deleted tweet keeps its id and is counted until its hour ends. An erased one goes at once."""
    store = state.cascades
    cascade = store.table.rows[slot]
    cascades.silence(store.silenced, store.table.keys.key[slot])
    cascade["text"] = cascades.discard(store.scratch, cascade["text"])
    cascade["user"] = cascades.discard(store.scratch, cascade["user"])
    cascade["handle"] = cascades.discard(store.scratch, cascade["handle"])
    cascade["deleted"] = True
    cascade["instructive"] = False
    cascade["day_example"] = 0
    cascades.unrank(store.table.ranks, slot)
    outbox.resolve(state.scratch, cascade, store.table.authors[slot], clock, news)
    pile_ons.remove(state.pile_ons, store, state.scratch, store.table.keys.key[slot], clock, news)
    forecasting.drop_examples(state.learner.examples, cascade)
    if news == outbox.ERASED and not cascade["finished"]:
        hours.end(state, slot, clock, news)
    if cascade["finished"]:
        cascades.withdraw(store.leaderboards, cascade, slot)
        cascades.release(store, slot)


@inline
def delete(state: Tracker, row: Row) -> None:
    if row["tweet"] != NO_KEY:
        cascades.silence(state.cascades.silenced, row["tweet"])
        slot = hash_table.find(state.cascades.table.keys, row["tweet"])
        if slot != hash_table.ABSENT:
            _remove(state, slot, row["clock"], outbox.DELETED)
        else:
            pile_ons.remove(state.pile_ons, state.cascades, state.scratch, row["tweet"], row["clock"], outbox.DELETED)


@subroutine
def erase(state: Tracker, row: Row) -> bool:
    """Remove a person's record, and their tweets that are not dated later. Returns False if the outbox is full."""
    table, user = state.cascades.table, row["user"]
    slot = author_index.first_slot(state.cascades.author_heads, user)
    while slot != hash_table.ABSENT:
        cascade, following = table.rows[slot], author_index.next_slot(table.author_links, slot)
        if table.authors[slot] == user and not (cascade["dated"] and cascade["time"] > row["time"]):
            if outbox.is_full(state.scratch, state.cascades.scratch):
                return False
            _remove(state, slot, row["clock"], outbox.ERASED)
        slot = following
    outbox.notify_erasure(state.scratch, user, row["time"])
    slot = hash_table.find(state.users.keys, user)
    if slot != hash_table.ABSENT:
        activity.forget(state.users, slot)
    hurdle.forget(state.learner.forecaster, hurdle.cue_of(hurdle.AUTHOR, user))
    return True
