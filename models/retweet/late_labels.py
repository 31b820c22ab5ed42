"""A correction to the level of `p_retweet`, for the labels that have not come yet.

A retweet is seen at once, but a read without one only when the reader next retweets, which may be days later. So the
labels that a young stream has seen are too often retweets, or now and then the other way about. A label's lateness is
the share of all tweets so far that were posted while it was awaited. One that took most of the stream's life could be
seen only for its first tweets, and so stands for several that are still to come. The correction is the change in the
log odds of a retweet when labels are weighted so.

Here the reads without a retweet took half of the stream's life, and the retweets no time:

>>> import math
>>> delays = np.zeros(1, DELAYS)[0]
>>> for retweeted in [0, 0, 0, 1] * 100:
...     count(delays, 1, retweeted, 0 if retweeted else 0.5)
>>> [round(math.exp(shift(delays, seen)), 2) for seen in (400, 100_000)]
[0.45, 0.97]
"""

import numpy as np

from ...kernels.compiler import Row, inline
from ...kernels.maths import f32, ln

_UNSEEN = 3  # labels that are still to come, for each that took the stream's whole life
_SLACK = 4  # prompt labels of each kind that are assumed
_HALFWAY = 3000  # observations, at which half of the correction is left

# Counts of each label, and the sums of their lateness. They fade as the cold-start model's evidence does.
DELAYS = np.dtype([("labels", np.float64, 2), ("lateness", np.float64, 2)])


@inline
def count(delays: Row, reads: int | np.int8, retweeted: int | np.int8, lateness: float) -> None:
    """With no `reads`, it is the correction of a label that was counted as a negative."""
    delays["labels"][retweeted] += 1
    delays["lateness"][retweeted] += lateness
    if not reads:
        left = 1 - 1 / max(delays["labels"][0], 1.0)
        delays["labels"][0] *= left
        delays["lateness"][0] *= left


@inline
def fade(delays: Row, kept: float) -> None:
    for label in range(2):
        delays["labels"][label] *= kept
        delays["lateness"][label] *= kept


@inline
def _weight(delays: Row, label: int) -> float:
    return 1 + _UNSEEN * delays["lateness"][label] / (delays["labels"][label] + _SLACK)


@inline
def shift(delays: Row, seen: int) -> float:
    """Log odds to add, after `seen` observations."""
    return f32(ln(_weight(delays, 1) / _weight(delays, 0)) * _HALFWAY / (seen + _HALFWAY))
