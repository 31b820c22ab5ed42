"""An inverted index as an Arrow batch: a row for each distinct 64-bit term, in order, with the places that have it."""

import numpy as np
import pyarrow as pa

Index = dict[str, np.ndarray]  # by column. "offsets" says where each term's "places" start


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


def look_up(index: Index, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places that have any of the terms, and how many each term has."""
    starts = index["offsets"][index["term"].searchsorted(terms)]
    ends = index["offsets"][index["term"].searchsorted(terms, "right")]
    parts = [
        index["places"][start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if end > start
    ]
    return np.concatenate([index["places"][:0], *parts]), ends - starts


def below_zero(index: Index) -> tuple[np.ndarray, np.ndarray]:
    """The places that have a negative term, and the term of each."""
    count = index["term"].searchsorted(0)
    offsets = index["offsets"][: count + 1]
    return index["places"][: offsets[-1]].copy(), np.repeat(index["term"][:count], np.diff(offsets))
