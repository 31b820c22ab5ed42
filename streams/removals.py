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
_LEAST_SECONDS = 60.0
_WORK_TO_REST = 1 / 50


class Why(IntEnum):
    DELETED = 0  # a tweet
    ERASED = 1  # a person
    BY_ERASED = 2  # such a person's tweet


class Removals:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists():
            os.truncate(path, path.stat().st_size // _NOTE.itemsize * _NOTE.itemsize)
        self.pending = set(np.unique(self._notes()["why"]).tolist())  # the reasons noted since the last cleaning
        self._next = time.monotonic() + _LEAST_SECONDS

    def _notes(self) -> np.ndarray:
        return np.fromfile(self.path, _NOTE) if self.path.exists() else np.empty(0, _NOTE)

    def note(self, why: Why, keys: np.ndarray) -> None:
        notes = np.empty(np.count_nonzero(keys), _NOTE)
        notes["why"], notes["key"] = why, keys[keys != 0]
        if len(notes):
            append(self.path, notes.tobytes())
            self.pending.add(why)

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
        self.pending.clear()
        now = time.monotonic()
        self._next = now + max(_LEAST_SECONDS, (now - started) / _WORK_TO_REST)


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, keys, "right") > np.searchsorted(ordered, keys)
