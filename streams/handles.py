"""Handles to account ids, for follows files, mentions and retweets that give only a handle."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..models.hashing import user_keys
from .formats.fields import string_lengths

pc: Any = pyarrow.compute
_PAIRS = (("user", "handle"), ("ref_user", "ref_handle"))
_COMPACT_AT = 1 << 20


def has_handles(batch: pa.RecordBatch) -> bool:
    return any(string_lengths(batch[handle]).any() for _, handle in _PAIRS)


class Handles:
    """Every account that an archive shows with both. A handle that two accounts have had stays with the first."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        keys, users, waiting = [np.empty(0, np.int64)], [pa.array([], pa.string())], 0
        for batch in filter(has_handles, batches):
            for user, handle in _PAIRS:
                # A handle of digits alone could not be told from an id.
                named = np.flatnonzero(
                    (string_lengths(batch[handle]) > 0) & ~np.asarray(pc.ascii_is_decimal(batch[handle]))
                )
                keys.append(user_keys(batch[handle])[named])
                users.append(batch[user].take(named))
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
