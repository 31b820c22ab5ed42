"""The tweets and people that must leave some files, noted on disk so that a crash does not forget them.

Only 64-bit keys are noted, never a name or an id. Notes are never taken back, so it does not matter when, or how
often, the files are cleaned: they end the same.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import numpy as np

from .files import append, replacing

_NOTE = np.dtype([("why", np.uint8), ("key", "<i8")])
_TIME = np.dtype([("key", "<i8"), ("until", "<f8")])
_LEAST_SECONDS = 60.0
_WORK_TO_REST = 1 / 50


class Why(IntEnum):
    DELETED = 0  # a tweet
    ERASED = 1  # a person
    BY_ERASED = 2  # such a person's tweet


class Removals:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._times = self.times_of(path)
        for file, row in (path, _NOTE), (self._times, _TIME):
            if file.exists():
                os.truncate(file, file.stat().st_size // row.itemsize * row.itemsize)
        self.pending = set(np.unique(self._notes()["why"]).tolist())  # the reasons noted since the last cleaning
        self._next = time.monotonic() + _LEAST_SECONDS

    @staticmethod
    def times_of(path: Path) -> Path:
        """The file beside the notes that says up to when each erasure reaches."""
        return path.with_name(f"{path.name}-times")

    def _notes(self) -> np.ndarray:
        return np.fromfile(self.path, _NOTE) if self.path.exists() else np.empty(0, _NOTE)

    def note(self, why: Why, keys: np.ndarray) -> None:
        notes = np.empty(np.count_nonzero(keys), _NOTE)
        notes["why"], notes["key"] = why, keys[keys != 0]
        if len(notes):
            append(self.path, notes.tobytes())
            self.pending.add(why)

    def note_erased(self, keys: np.ndarray, until: np.ndarray) -> None:
        """People whose erasure covers what is dated up to `until`, or everything if that is NaN."""
        times = np.empty(len(keys), _TIME)
        times["key"], times["until"] = keys, np.where(np.isnan(until), np.inf, until)
        if len(times):
            append(self._times, times.tobytes())
        self.note(Why.ERASED, keys)

    def _sorted_times(self) -> np.ndarray:
        return np.unique(np.fromfile(self._times, _TIME)) if self._times.exists() else np.empty(0, _TIME)

    def erased_until(self, keys: np.ndarray) -> np.ndarray:
        """The latest time that was noted for each person, or -inf."""
        times = np.append(self._sorted_times(), np.array([(0, -np.inf)], _TIME))
        last = times[np.searchsorted(times["key"][:-1], keys, "right") - 1]
        return np.where(last["key"] == keys, last["until"], -np.inf)

    def keys(self, why: Why) -> np.ndarray:
        """Sorted, for `among`."""
        notes = self._notes()
        return np.unique(notes["key"][notes["why"] == why])

    def due(self) -> bool:
        return bool(self.pending) and time.monotonic() >= self._next

    @contextmanager
    def cleaning(self) -> Iterator[None]:
        """Wrap each cleaning in this. The next is due in a minute, or later if that keeps it to 2% of the time."""
        started = time.monotonic()
        yield
        notes = np.unique(self._notes())
        with replacing(self.path) as draft:
            notes.tofile(draft)
        if self._times.exists():
            with replacing(self._times) as draft:
                self._sorted_times().tofile(draft)
        self.pending.clear()
        now = time.monotonic()
        self._next = now + max(_LEAST_SECONDS, (now - started) / _WORK_TO_REST)


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)
