"""How many retweets count as viral: a round number that about one tweet in a hundred reaches.

A tweet counts by its latest forecast until its hour is over, so there is an estimate from the first minute. The
estimate wanders, and the threshold follows it slowly: at most every two hours, only if they are two round numbers or
more apart, and then by half the way. The exception is an estimate of twice the threshold or more, which is taken at
once, because a stream that suddenly grows would otherwise flood its user with alerts.

>>> threshold = np.zeros(1, THRESHOLD)[0]
>>> def add(tweets, forecast):
...     for _ in range(tweets):
...         enter(threshold)
...         _ = move(threshold, 0, forecast)
>>> add(980, 1.0)
>>> add(20, 130.0)
>>> update(threshold, 60.0, 60.0)
>>> int(viral_count(threshold))
150
>>> add(5000, 55.0)
>>> for clock in 3600.0, 8000.0:
...     update(threshold, clock, clock)
...     print(viral_count(threshold))
150
100
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from .timing import HOUR

_TOP = 0.01
_MEMORY = 50_000  # finished tweets, after which their counts are halved
_STEPS = 10, 12, 15, 20, 25, 30, 40, 50, 60, 80
_LEVELS = np.array([step * 10**power for power in range(7) for step in _STEPS])
_FIRST_SECONDS = 300
_HOLD = 2 * HOUR  # by when all the tweets of the hour after a change have finished
_DEAD_BAND = 2  # levels

THRESHOLD = np.dtype(
    [
        ("open", np.int64, len(_LEVELS) + 1),  # tweets within their hour, by how many of the levels they reach
        ("finished", np.float64, len(_LEVELS) + 1),
        ("tweets", np.float64),  # in both
        ("finished_tweets", np.float64),
        ("level", np.int64),  # the threshold's
        ("fixed", np.int64),  # the user's own threshold, or 0
        ("changed_at", np.float64),
        ("least", np.int64),  # the least and the most that it has been. 0 until it is set
        ("most", np.int64),
    ]
)


@inline
def viral_count(threshold: Row) -> int:
    return threshold["fixed"] or _LEVELS[int(threshold["level"])]


@inline
def is_set(threshold: Row) -> bool:
    return threshold["most"] > 0


@inline
def _estimate(threshold: Row) -> int:
    level, above = len(_LEVELS) - 1, 0.0
    while level > 0:
        above += threshold["open"][level] + threshold["finished"][level]
        if above > max(_TOP * threshold["tweets"], 1.0):
            break
        level -= 1
    return level


@subroutine
def update(threshold: Row, clock: float, seconds: float) -> None:
    """Follow the estimate. The threshold is first set after a hundred tweets or five minutes."""
    level, estimate = threshold["level"], _estimate(threshold)
    if not is_set(threshold) or _LEVELS[estimate] >= 2 * _LEVELS[level]:
        threshold["level"] = estimate
        threshold["changed_at"] = clock
    elif clock - threshold["changed_at"] >= _HOLD and abs(estimate - level) >= _DEAD_BAND:
        threshold["level"] = (level + estimate) // 2
        threshold["changed_at"] = clock
    if is_set(threshold) or threshold["fixed"] or threshold["tweets"] * _TOP >= 1 or seconds >= _FIRST_SECONDS:
        count = viral_count(threshold)
        threshold["least"] = min(threshold["least"] or count, count)
        threshold["most"] = max(threshold["most"], count)


@inline
def enter(threshold: Row) -> None:
    """Count a new tweet, as reaching no level."""
    threshold["open"][0] += 1
    threshold["tweets"] += 1


@subroutine
def move(threshold: Row, reached: int, forecast: float) -> int:
    """Count a tweet by its new forecast. Returns how many levels it reaches now."""
    now = 0
    while now < len(_LEVELS) - 1 and forecast >= _LEVELS[now]:
        now += 1
    threshold["open"][reached] -= 1
    threshold["open"][now] += 1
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
