"""Puts on alerts and on the snapshot's tweets the shares of their spread that the groups stage has found."""

from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...kernels.hashing import id_keys
from ...state.containers import hash_table
from ...state.containers.memory import record, reserve
from ..messages import Alert
from ..views import Moment, Snapshot, Tweet

View = TypeVar("View", Alert, Moment, Tweet)
_KEPT = 1 << 17  # tweets with a share above zero
_SHARES = record(changed_at=np.float64, now=(np.float32, 2), before=(np.float32, 2))


class Shares(NamedTuple):
    keys: hash_table.HashTable
    rows: np.ndarray  # `before` is as they stood before the clock reached `changed_at`


def new_shares() -> Shares:
    return Shares(hash_table.new_hash_table(_KEPT), reserve(_KEPT, _SHARES))


@kernel
def _apply(shares: Shares, changes: np.ndarray) -> None:
    for change in changes:
        slot = hash_table.find(shares.keys, change["tweet"])
        new = slot == hash_table.ABSENT
        row = shares.rows[hash_table.push(shares.keys, change["tweet"]) if new else slot]
        if new or row["changed_at"] != change["clock"]:
            for i in range(2):
                row["before"][i] = 0 if new else row["now"][i]
        row["changed_at"], row["now"][0], row["now"][1] = change["clock"], change["coordinated"], change["automated"]


@kernel
def _look_up(shares: Shares, keys: np.ndarray, time: float, found: np.ndarray) -> None:
    for i in range(len(keys)):
        slot = hash_table.find(shares.keys, keys[i])
        if slot != hash_table.ABSENT:
            row = shares.rows[slot]
            for j in range(2):
                found[i, j] = row["now"][j] if row["changed_at"] < time else row["before"][j]


def with_shares(shares: Shares, views: list[View], time: float = np.inf) -> list[View]:
    """Each with its tweet's shares before that time, unless it has shares of its own."""
    ids = [view.id if isinstance(view, Tweet) else view.tweet_id for view in views]
    found = np.zeros((len(views), 2))
    _look_up(shares, id_keys(pa.array(ids, pa.string())), time, found)
    return [
        msgspec.structs.replace(view, coordinated=coordinated, automated=automated)
        if view.coordinated is None
        else view
        for view, (coordinated, automated) in zip(views, found.round(3).tolist(), strict=True)
    ]


def mark_snapshot(shares: Shares, snapshot: Snapshot) -> Snapshot:
    lists = {
        name: with_shares(shares, views)
        for name, views in msgspec.structs.asdict(snapshot).items()
        if isinstance(views, list) and views and isinstance(views[0], Alert | Moment | Tweet)
    }
    return msgspec.structs.replace(snapshot, **lists)


def follow_shares(shares: Shares, changes: np.ndarray, alerts: list[Alert]) -> list[Alert]:
    """Take in a batch's changes, and mark its alerts. An alert leaves out what came at its own time, as some of that
    may lie in the next batch."""
    marked, done = [], 0
    for alert, end in zip(alerts, np.searchsorted(changes["clock"], [a.time for a in alerts]).tolist(), strict=True):
        if end > done:
            _apply(shares, changes[done:end])
            done = end
        marked += with_shares(shares, [alert], alert.time)
    _apply(shares, changes[done:])
    return marked
