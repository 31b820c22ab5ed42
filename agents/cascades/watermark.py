"""The watermark: the event time up to which tweets and retweets are taken to have all arrived.

It trails the clock by a little more than recent events have come late, as they do when one producer is behind another.
On input in time order it is the clock. Lateness is measured as the third greatest in this window of events or the last,
so a stray event or two delays nothing. Events that are over an hour late are not waited for.
"""

import numpy as np

from ...kernels.compiler import Row, inline
from ...models.forecast.timing import HOUR
from ...state.containers.memory import record

_RANK = 3
_MARGIN = 1.25
# A window lasts for at least so many events and seconds. Time alone ends none, since a lull hides a skew.
_WINDOW_EVENTS, _WINDOW_SECONDS = 1000, 600

WATERMARK = record(
    delay=np.float64,  # behind the clock
    clock=np.float64,  # at the last event
    window_start=np.float64,
    events=np.int64,  # in this window
    greatest=(np.float64, _RANK),  # lateness in this window, in descending order
    previous=np.float64,  # the last of `greatest` in the window before
)


def new_watermark() -> np.ndarray:
    watermark = np.zeros(1, WATERMARK)
    watermark["clock"] = watermark["window_start"] = -np.inf
    return watermark


@inline
def observe(watermark: Row, clock: float, lateness: float) -> None:
    greatest, seconds = watermark["greatest"], clock - watermark["window_start"]
    if watermark["events"] >= _WINDOW_EVENTS and seconds >= _WINDOW_SECONDS:
        watermark["previous"] = greatest[_RANK - 1]
        watermark["window_start"] = clock
        watermark["events"] = 0
        for i in range(_RANK):
            greatest[i] = 0
    if greatest[_RANK - 1] < lateness <= HOUR:
        for i in range(_RANK):
            greatest[i], lateness = max(greatest[i], lateness), min(greatest[i], lateness)
    watermark["events"] += 1
    watermark["clock"] = clock
    watermark["delay"] = min(_MARGIN * max(greatest[_RANK - 1], watermark["previous"]), HOUR)


@inline
def complete_until(watermark: Row) -> float:
    return watermark["clock"] - watermark["delay"]
