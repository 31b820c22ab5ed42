"""How many retweets count as viral: a round number that about one tweet in a hundred reaches.

A tweet counts by its latest forecast until its hour is over, so the threshold means something from the first minute.
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine

_TOP = 0.01
_MEMORY = 50_000  # finished tweets, after which their counts are halved
_STEPS = 10, 12, 15, 20, 25, 30, 40, 50, 60, 80
_LEVELS = np.array([step * 10**power for power in range(7) for step in _STEPS])

# Tweets by how many of the levels they reach.
THRESHOLD = np.dtype(
    [
        ("open", np.int64, len(_LEVELS) + 1),
        ("finished", np.float64, len(_LEVELS) + 1),
        ("tweets", np.float64),  # in both
        ("finished_tweets", np.float64),
        ("level", np.int64),  # the threshold's
        ("fixed", np.int64),  # the user's own threshold, or 0
    ]
)


@inline
def viral_count(threshold: Row) -> int:
    return threshold["fixed"] or _LEVELS[int(threshold["level"])]


@inline
def is_settled(threshold: Row, seconds: float) -> bool:
    """The first tweets of a busy stream are all in its top 1%; alerts wait for a hundred, or for five minutes."""
    return threshold["fixed"] > 0 or threshold["tweets"] * _TOP >= 1 or seconds >= 300


@subroutine
def _adjust(threshold: Row) -> None:
    level, above = len(_LEVELS) - 1, 0.0
    while level > 0:
        above += threshold["open"][level] + threshold["finished"][level]
        if above > max(_TOP * threshold["tweets"], 1.0):
            break
        level -= 1
    threshold["level"] = level


@inline
def enter(threshold: Row) -> None:
    """Count a new tweet, as reaching no level."""
    threshold["open"][0] += 1
    threshold["tweets"] += 1
    if threshold["open"][0] % 16 == 0:
        _adjust(threshold)


@subroutine
def move(threshold: Row, reached: int, forecast: float) -> int:
    """Returns the levels that the tweet reaches now."""
    now = 0
    while now < len(_LEVELS) - 1 and forecast >= _LEVELS[now]:
        now += 1
    if now != reached:
        threshold["open"][reached] -= 1
        threshold["open"][now] += 1
        _adjust(threshold)
    return now


@subroutine
def finish(threshold: Row, reached: int) -> None:
    threshold["open"][reached] -= 1
    threshold["finished"][reached] += 1
    threshold["finished_tweets"] += 1
    if threshold["finished_tweets"] >= _MEMORY:
        threshold["finished_tweets"] /= 2
        threshold["tweets"] -= threshold["finished_tweets"]
        for level in range(len(_LEVELS) + 1):
            threshold["finished"][level] /= 2
    if threshold["finished_tweets"] % 16 < 1:
        _adjust(threshold)
