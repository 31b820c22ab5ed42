"""An inverted index as an Arrow batch: a row for each distinct 64-bit term, in order, with the places that have it."""

import numpy as np
import pyarrow as pa


def invert(terms: np.ndarray, places: np.ndarray) -> pa.RecordBatch:
    """A term's places stay in the order given.

    >>> invert(np.array([7, 3, 7]), np.array([0, 1, 2], np.uint32)).to_pydict()
    {'term': [3, 7], 'places': [[1], [0, 2]]}
    """
    # Sorting numbers is several times as fast as argsort, so each term lends its lowest bits to its own index.
    low = (1 << len(terms).bit_length()) - 1
    order = terms & ~low
    order |= np.arange(len(terms), dtype=np.int32)
    order.sort()
    order &= low
    terms = terms[order]
    if (terms[1:] < terms[:-1]).any():  # two terms differ only in those bits
        again = np.argsort(terms, kind="stable")
        terms = terms[again]
        order = order[again]
    starts = np.flatnonzero(np.append(len(terms) > 0, terms[1:] != terms[:-1]))
    offsets = np.append(starts, len(terms)).astype(np.int32)
    return pa.record_batch({"term": terms[starts], "places": pa.ListArray.from_arrays(offsets, places[order])})


def look_up(index: pa.RecordBatch, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places that have any of the terms, and for each, which of `terms` it has."""
    stored = index["term"].to_numpy()
    at = np.searchsorted(stored, terms)
    found = np.flatnonzero(at < len(stored))
    found = found[stored[at[found]] == terms[found]]
    if not len(found):
        return np.zeros(0, np.uint32), found
    offsets = index["places"].offsets.to_numpy()
    places = index["places"].values.to_numpy()
    starts = offsets[at[found]]
    ends = offsets[at[found] + 1]
    parts = [places[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return np.concatenate(parts), np.repeat(found, ends - starts)


def below_zero(index: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """The places that have a negative term, and the term of each."""
    index = index[: np.searchsorted(index["term"].to_numpy(), 0)]
    counts = np.diff(index["places"].offsets.to_numpy())
    return index["places"].flatten().to_numpy().copy(), np.repeat(index["term"].to_numpy(), counts)
