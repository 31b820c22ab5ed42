"""The wall-clock side of a feed's health: its rate, and the delay from input to score."""

import math
import time

import msgspec
import numpy as np

from .views import Health

LATENCY_BOUNDS = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, math.inf
_RATE_SECONDS = 1.0


class Meter:
    def __init__(self) -> None:
        self._buckets, self._delay_sum = np.zeros(len(LATENCY_BOUNDS), np.int64), 0.0
        self._last_event_at: float | None = None
        self._lag = self._rate = 0.0
        self._counted = time.monotonic(), 0

    def note(self, events: int, since: float) -> None:
        """So many events, which came in at a Unix time, have just been scored."""
        now = time.time()
        self._lag = max(now - since, 0.0)
        self._buckets[np.searchsorted(LATENCY_BOUNDS, self._lag)] += events
        self._delay_sum += events * self._lag
        self._last_event_at = now if events else self._last_event_at

    def fill(self, health: Health) -> Health:
        (then, before), now, events = self._counted, time.monotonic(), int(self._buckets.sum())
        if now - then >= _RATE_SECONDS:
            self._rate, self._counted = (events - before) / (now - then), (now, events)
        return msgspec.structs.replace(
            health,
            taken_at=time.time(),
            last_event_at=self._last_event_at,
            events_per_second=self._rate,
            lag=self._lag,
            latency=dict(zip(LATENCY_BOUNDS, self._buckets.tolist(), strict=True)),
            latency_sum=self._delay_sum,
        )
