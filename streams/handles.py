"""Handles to account ids, for follows files, mentions and retweets that give only a handle."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..kernels.hashing import user_keys
from .formats.fields import string_lengths

pc: Any = pyarrow.compute
_PAIRS = (("user", "handle"), ("ref_user", "ref_handle"))
_COMPACT_AT = 1 << 20


def has_handles(batch: pa.RecordBatch) -> bool:
    return any(string_lengths(batch[handle]).any() for _, handle in _PAIRS)


class Accounts(NamedTuple):
    ids: pa.Array
    handles: pa.Array


NO_ACCOUNTS = Accounts(pa.array([], pa.string()), pa.array([], pa.string()))


def accounts_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Accounts]:
    return (Accounts(batch[user], batch[handle]) for batch in filter(has_handles, batches) for user, handle in _PAIRS)


class Handles:
    """Every account that has shown both. A handle that two accounts have had stays with the first."""

    def __init__(self, accounts: Iterable[Accounts], after: "Handles | None" = None) -> None:
        keys, users = ([after._keys], [after._users]) if after else ([np.empty(0, np.int64)], [NO_ACCOUNTS.ids])
        waiting = 0
        for ids, handles in accounts:
            # A handle of digits alone could not be told from an id.
            named = np.flatnonzero((string_lengths(handles) > 0) & ~np.asarray(pc.ascii_is_decimal(handles)))
            keys.append(user_keys(handles)[named])
            users.append(ids.take(named))
            waiting += len(named)
            if waiting > max(_COMPACT_AT, len(keys[0])):
                self._keep_distinct(keys, users)
                keys, users, waiting = [self._keys], [self._users], 0
        self._keep_distinct(keys, users)

    def __len__(self) -> int:
        return len(self._keys)

    def _keep_distinct(self, keys: list[np.ndarray], users: list[pa.Array]) -> None:
        self._keys, first = np.unique(np.concatenate(keys), return_index=True)
        self._users = pa.concat_arrays(users).take(first)

    def _look_up(self, names: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The names with handles replaced, and which those were."""
        keys = user_keys(names)
        places = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        known = pa.array(self._keys[places] == keys)
        return pc.if_else(known, self._users.take(places), names) if known.true_count else names, known

    def resolved(self, batch: pa.RecordBatch, only_changed: bool = False) -> pa.RecordBatch:
        if not len(self):
            return batch.slice(0, 0) if only_changed else batch
        columns, changed = dict(zip(batch.schema.names, batch.columns, strict=True)), np.zeros(len(batch), bool)
        for user, handle in _PAIRS:
            users, known = self._look_up(batch[user])
            bare = np.asarray(known) & (string_lengths(batch[handle]) == 0)
            if bare.any():
                columns[user] = pc.if_else(bare, users, batch[user])
                columns[handle] = pc.if_else(bare, batch[user], batch[handle])
                changed |= bare
        mentions = batch["mentions"]
        offsets = np.asarray(mentions.offsets)
        columns["mentions"] = pa.ListArray.from_arrays(offsets - offsets[0], self._look_up(mentions.flatten())[0])
        batch = pa.RecordBatch.from_arrays(list(columns.values()), schema=batch.schema)
        return batch.filter(changed) if only_changed else batch
