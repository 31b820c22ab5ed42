"""Counts by key as they stood at any position in the stream, so that a baseline can be kept from the future."""

import numpy as np


class Tally:
    """Of events that each have a key, a position and a weight, which is 1 unless given. Arrays are broadcast."""

    def __init__(self, keys: np.ndarray, positions: np.ndarray, weights: np.ndarray | None = None) -> None:
        keys, positions = (array.ravel() for array in np.broadcast_arrays(keys, positions))
        distinct, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
        self._keys = np.r_[distinct, np.iinfo(np.int64).max]  # so that every search ends on a key
        codes = numbers << 31 | positions
        self._order = np.argsort(codes)
        self._codes, self._starts = codes[self._order], np.r_[0, counts.cumsum()]
        self._sums = None if weights is None else np.r_[0, weights.ravel()[self._order].cumsum(dtype=np.float64)]

    def _span(self, keys: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each key's events start and end, up to and with its position."""
        numbers = _search(self._keys, keys)
        starts, there = self._starts[numbers], self._keys[numbers] == keys
        return starts, np.where(there, _search(self._codes, (numbers << 31 | positions) + 1), starts)

    def until(self, keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The summed weights."""
        starts, ends = self._span(keys, positions)
        return ends - starts if self._sums is None else self._sums[ends] - self._sums[starts]

    def earliest(self, keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The row of each key's first event, or -1."""
        starts, ends = self._span(keys, positions)
        return self._rows(starts, ends > starts)

    def latest(self, keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
        starts, ends = self._span(keys, positions)
        return self._rows(ends - 1, ends > starts)

    def _rows(self, places: np.ndarray, there: np.ndarray) -> np.ndarray:
        rows = np.full(places.shape, -1)
        rows[there] = self._order[places[there]]
        return rows


def _search(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`np.searchsorted`, which in a large table is several times faster if what is wanted comes in order."""
    order, places = np.argsort(wanted, axis=None), np.empty(wanted.size, np.int64)
    places[order] = np.searchsorted(table, wanted.ravel()[order])
    return places.reshape(wanted.shape)
