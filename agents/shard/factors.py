"""A shard's V2S factors by name and topic: reading them out, and planting those of a batch fit."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...models.retweet import v2s
from ...models.text.topics import TOPICS
from ...state.audience import Audience
from ...state.containers import hash_table, strings
from ...state.users import Users
from ..messages import Factors, Ranked

LEADERS = 5


class Values(NamedTuple):
    """Factors of some users in some topics, as three arrays of one length."""

    users: np.ndarray  # keys
    topics: np.ndarray
    values: np.ndarray


def _squash(z: np.ndarray) -> np.ndarray:
    out = z.astype(np.float32)
    _squash_all(out)
    return out


@kernel
def _squash_all(z: np.ndarray) -> None:
    for i in range(len(z)):
        z[i] = v2s.squash(z[i])


def _unsquash(factors: np.ndarray) -> np.ndarray:
    return np.arctanh(2 * np.clip(factors, 1e-3, 1 - 1e-3) - 1)


def _known(state: Audience, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Identity, topic, retweets and factor wherever a user has had, or made, a retweet in a topic."""
    users = state.authors if side == v2s.AUTHOR else state.readers
    rows, profiles = users.rows[: users.keys.used[0]], users.profiles
    owner = np.zeros(profiles.used[0], np.int64)
    owner[rows["profile"]] = np.arange(len(rows))
    cells = np.flatnonzero(profiles.retweets[: len(owner)].ravel() != 0)
    slots, topics = owner[cells // TOPICS], cells % TOPICS
    z = state.factors.z[TOPICS + side] + rows["level"][slots] + profiles.offsets.ravel()[cells] * v2s.OFFSET_UNIT
    return users.identities[slots], topics, profiles.retweets.ravel()[cells], _squash(z)


def _names(state: Audience, identities: np.ndarray) -> pa.Array:
    return strings.to_arrow(state.names, np.where(identities["handle"], identities["handle"], identities["id"]))


def leaders(state: Audience) -> Factors:
    def best(side: int) -> list[list[Ranked]]:
        identities, topics, _, values = _known(state, side)
        order = np.argsort(topics.astype(np.uint8), kind="stable")
        groups = np.split(order, np.searchsorted(topics[order], range(1, TOPICS)))
        chosen = np.concatenate([group[np.argsort(-values[group], kind="stable")[:LEADERS]] for group in groups])
        ranked: list[list[Ranked]] = [[] for _ in range(TOPICS)]
        for i, name in zip(chosen, _names(state, identities[chosen]).to_pylist(), strict=True):
            ranked[topics[i]].append(Ranked(name, float(values[i])))
        return ranked

    z = state.factors.z
    return Factors(_squash(z[TOPICS + v2s.TOPIC] + z[:TOPICS]).tolist(), best(v2s.AUTHOR), best(v2s.READER))


def user_table(state: Audience) -> pa.Table:
    """A row for each author's virality, and each reader's susceptibility, in each topic with a retweet to show."""
    tables = []
    for side, role in (v2s.AUTHOR, "author"), (v2s.READER, "reader"):
        identities, topics, retweets, values = _known(state, side)
        blank = pa.nulls(len(values), pa.float32())
        columns = {"user": _names(state, identities), "user_id": strings.to_arrow(state.names, identities["id"])}
        columns |= {"role": pa.repeat(role, len(values)), "topic": topics, "retweets": retweets}
        columns |= {"virality": values if side == v2s.AUTHOR else blank}
        tables.append(pa.table(columns | {"susceptibility": values if side == v2s.READER else blank}))
    return pa.concat_tables(tables)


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
    state.factors.z[TOPICS + v2s.TOPIC], state.factors.z[:TOPICS] = z.mean(), z - z.mean()
    for side, users, (wanted, topics, values) in (
        (v2s.AUTHOR, state.authors, authors),
        (v2s.READER, state.readers, readers),
    ):
        if len(wanted):
            z, owner = _unsquash(values), np.unique(wanted, return_inverse=True)[1]
            levels = (np.bincount(owner, z) / np.bincount(owner))[owner]
            state.factors.z[TOPICS + side] = z.mean()
            offsets = np.clip(np.rint((z - levels) / v2s.OFFSET_UNIT), -32767, 32767)
            _plant(users, wanted.astype(np.int64), levels - z.mean(), topics.astype(np.int64), offsets)
