"""Volume and surprise over time, in a fixed number of equal steps. When they run out, steps widen or the oldest go."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Row, inline, subroutine
from .containers.memory import record

STEPS = 400
STEP = record(tweets=np.int64, retweets=np.int64, surprise=np.float64)
_AXIS = record(seconds=np.float64, first=np.int64, filled=np.int64, events=np.int64, enough=np.float64)
_NARROWEST_SLIDING = 32  # seconds a step, which makes three and a half hours


class Series(NamedTuple):
    axis: np.ndarray  # step i begins at (first + i) * seconds
    steps: np.ndarray


def new_series(enough: float = np.inf) -> Series:
    """Steps keep widening until they hold `enough` events."""
    axis = np.zeros(1, _AXIS)
    axis["seconds"], axis["enough"] = 1, enough
    return Series(axis, np.zeros(STEPS, STEP))


@inline
def _place(axis: Row, time: float) -> int:
    return int(np.floor(time / axis["seconds"])) - axis["first"]


@subroutine
def _make_room(series: Series, wanted: int) -> None:
    axis = series.axis[0]
    widen = int(axis["events"] < axis["enough"] or axis["seconds"] < _NARROWEST_SLIDING)
    shift = wanted if wanted >= 2 * STEPS else 1  # after a silence longer than the chart, it starts afresh
    first = axis["first"] >> 1 if widen else axis["first"] + shift
    for i in range(STEPS):
        step, to = series.steps[i], ((axis["first"] + i) >> widen) - first
        tweets, retweets, surprise = step["tweets"], step["retweets"], step["surprise"]
        step["tweets"] = step["retweets"] = step["surprise"] = 0
        if to < 0:
            axis["events"] -= tweets + retweets
        else:
            step = series.steps[to]
            step["tweets"] += tweets
            step["retweets"] += retweets
            step["surprise"] = max(step["surprise"], surprise)
    axis["first"], axis["seconds"] = first, axis["seconds"] * (1 + widen)


@inline
def plot(series: Series, time: float, tweets: int, retweets: int, surprise: float) -> None:
    """Times must not go back."""
    axis = series.axis[0]
    if axis["filled"] == 0:
        axis["first"] = np.floor(time)
    while _place(axis, time) >= STEPS:
        _make_room(series, _place(axis, time))
    at = _place(axis, time)
    step = series.steps[at]
    step["tweets"] += tweets
    step["retweets"] += retweets
    step["surprise"] = max(step["surprise"], surprise)
    axis["filled"] = at + 1
    axis["events"] += tweets + retweets
