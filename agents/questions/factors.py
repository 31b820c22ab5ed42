"""Users' V2S factors in some topics, with the lower bounds by which `models.retweet.ranking` ranks them."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, kernel
from ...models.retweet import ranking, v2s
from ...state.audience import Audience, users_of
from ...state.topic_counts import retweets_in
from ...state.users import Users


class Rated(NamedTuple):
    """Arrays of one shape."""

    scores: np.ndarray
    lower_bounds: np.ndarray  # 0 without an observed retweet
    retweets: np.ndarray


@kernel
def _fill(shared: v2s.Shared, side: int, users: Users, slots: Array, topics: Array, out: Array) -> None:
    for i in range(len(slots)):
        for j in range(len(topics)):
            out[i, j] = v2s.squash(v2s.user_z(shared, side, users.profiles, users.rows[slots[i]], topics[j]))


def rate(state: Audience, side: int, slots: np.ndarray, topics: np.ndarray, mixes: np.ndarray) -> Rated:
    """By user and by mix. Each column of `mixes` has a weight for each of the topics, and they sum to 1."""
    users, factors = users_of(state, side), np.zeros((len(slots), len(topics)), np.float32)
    _fill(state.factors, side, users, slots.astype(np.int64), topics.astype(np.int64), factors)
    profiles = users.rows["profile"][slots, None]
    scores = factors @ mixes
    retweets = retweets_in(users.retweets, profiles[:, 0], topics) @ (mixes > 0).astype(np.int64)
    effective = ranking.effective_in_topic(users.profiles.evidence[profiles], np.maximum(retweets, 1))
    return Rated(scores, ranking.lower_bound(scores, effective) * (retweets > 0), retweets)
