"""Plays an archive against the wall clock, for --speed."""

import math
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .events import Event, Kind, to_batch

_STEP = 0.1  # seconds over which events gather into a batch
_TICK = 1.0


class Pace:
    """`speed` is stream seconds per wall second; None is flat out. The clock starts at the first event with a time."""

    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._origin: tuple[float, float] | None = None
        self._released_at = -math.inf

    def release(self, events: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
        """Slices of `events` as they fall due, each with its length; and in a lull, a TICK a second, with 0."""
        due = np.fmax.accumulate(np.append(-np.inf, events["time"].to_numpy()))[1:]
        done = 0
        while done < len(events):
            now = self._now(due[done])
            if (end := int(np.searchsorted(due, now, "right"))) > done:
                self._released_at = time.monotonic()
                yield events.slice(done, end - done), end - done
                done = end
            elif time.monotonic() - self._released_at >= _TICK:
                self._released_at = time.monotonic()
                yield to_batch([Event(Kind.TICK, now)]), 0
            if done < len(events) and self._origin:
                time.sleep(_STEP - (time.monotonic() - self._origin[1]) % _STEP)

    def _now(self, next_time: float) -> float:
        if self._speed is None:
            return math.inf
        if self._origin is None:
            if next_time == -math.inf:
                return next_time
            self._origin = next_time, time.monotonic()
        return self._origin[0] + (time.monotonic() - self._origin[1]) * self._speed
