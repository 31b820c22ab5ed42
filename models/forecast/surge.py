"""Notices a tweet that takes off after its first hour, from its retweets in the last twelve buckets of five minutes.

A surge is a run of the latest buckets that holds enough retweets for the tweet to be under way, at a pace that would
make it viral within an hour. Buckets are numbered from the Unix epoch, and kept in a ring.

>>> recent = np.zeros(BUCKETS, np.float32)
>>> for time in range(0, 3000, 500):  # a trickle
...     add(recent, time - 500.0, float(time), 1)
>>> surge_length(recent, 2500.0, 50)
0
>>> for time in range(3000, 3320, 20):  # then 16 in just over five minutes
...     add(recent, time - 20.0, float(time), 1)
>>> surge_length(recent, 3300.0, 50)
4
"""

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from .features import UNDER_WAY
from .timing import HOUR

BUCKETS = 12
BUCKET_SECONDS = HOUR // BUCKETS


@inline
def bucket_of(time: float) -> int:
    return int(np.floor(time / BUCKET_SECONDS))


@subroutine
def add(recent: Array, latest: float, time: float, retweets: int) -> None:
    """Count retweets, given the time of the `latest` before. One came at `time`, and the rest evenly since `latest`."""
    last, bucket = bucket_of(latest), bucket_of(time)
    for expired in range(max(last + 1, bucket - BUCKETS + 1), bucket + 1):
        recent[expired % BUCKETS] = 0
    if bucket <= last - BUCKETS or retweets < 1:
        return
    unseen = retweets - 1 if bucket > last else 0
    recent[bucket % BUCKETS] += retweets - unseen
    if unseen:
        for each in range(max(last, bucket - BUCKETS + 1), bucket + 1):
            overlap = min(time, (each + 1) * BUCKET_SECONDS) - max(latest, each * BUCKET_SECONDS)
            recent[each % BUCKETS] += unseen * overlap / (time - latest)


@subroutine
def take_off(recent: Array, latest: float) -> None:
    """Undo one of the latest retweets."""
    for back in range(BUCKETS):
        at = (bucket_of(latest) - back) % BUCKETS
        if recent[at] >= 1:
            recent[at] -= 1
            return


@subroutine
def last_hour(recent: Array, latest: float, now: float) -> tuple[float, float]:
    """The retweets in the buckets that run up to `now`, and when those begin."""
    first, retweets = bucket_of(max(now, latest)) - BUCKETS + 1, 0.0
    for bucket in range(first, bucket_of(latest) + 1):
        retweets += recent[bucket % BUCKETS]
    return retweets, min(float(first * BUCKET_SECONDS), now)


@subroutine
def surge_length(recent: Array, latest: float, viral: int) -> int:
    """The buckets in the longest surge that runs up to the latest retweet, or 0."""
    length, retweets = 0, 0.0
    for back in range(BUCKETS):
        bucket = bucket_of(latest) - back
        retweets += recent[bucket % BUCKETS]
        share = max((latest - bucket * BUCKET_SECONDS) / HOUR, UNDER_WAY)
        if recent[bucket % BUCKETS] > 0 and retweets >= share * viral:
            length = back + 1
    return length
