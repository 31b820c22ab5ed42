"""Turning a shard's z into V2S factors, and planting the factors of a batch fit in it."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import kernel
from ...models.retweet import v2s
from ...state.audience import Audience
from ...state.containers import hash_table
from ...state.users import Users


class Values(NamedTuple):
    """Factors of some users in some topics, as three arrays of one length."""

    users: np.ndarray  # keys
    topics: np.ndarray
    values: np.ndarray


def squashed(z: np.ndarray) -> np.ndarray:
    out = z.astype(np.float32)
    _squash_all(out)
    return out


@kernel
def _squash_all(z: np.ndarray) -> None:
    for i in range(len(z)):
        z[i] = v2s.squash(z[i])


def _unsquash(factors: np.ndarray) -> np.ndarray:
    return np.arctanh(2 * np.clip(factors, 1e-3, 1 - 1e-3) - 1)


@kernel
def _plant(users: Users, wanted: np.ndarray, levels: np.ndarray, topics: np.ndarray, offsets: np.ndarray) -> None:
    for i in range(len(wanted)):
        slot = hash_table.find(users.keys, wanted[i])
        if slot != hash_table.ABSENT:
            v2s.open_profile(users.profiles, users.rows[slot])
            users.rows[slot]["level"] = levels[i]
            users.profiles.offsets[users.rows[slot]["profile"], topics[i]] = offsets[i]


def plant(state: Audience, topic_virality: np.ndarray, authors: Values, readers: Values) -> None:
    """Set the factors of users whom the shard knows. A user's level becomes the mean of their planted z."""
    z = _unsquash(np.asarray(topic_virality))
    state.factors.z[v2s.BASES + v2s.TOPIC], state.factors.z[: v2s.BASES] = z.mean(), z - z.mean()
    for side, users, (wanted, topics, values) in (
        (v2s.AUTHOR, state.authors, authors),
        (v2s.READER, state.readers, readers),
    ):
        if len(wanted):
            z, owner = _unsquash(values), np.unique(wanted, return_inverse=True)[1]
            levels = (np.bincount(owner, z) / np.bincount(owner))[owner]
            state.factors.z[v2s.BASES + side] = z.mean()
            offsets = np.clip(np.rint((z - levels) / v2s.OFFSET_UNIT), -32767, 32767)
            _plant(users, wanted.astype(np.int64), levels - z.mean(), topics.astype(np.int64), offsets)
