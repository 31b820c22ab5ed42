"""Whose each tweet is and when it was posted, as 64-bit keys in a hidden file.

An erasure needs it for the rows that have only a tweet's id. A tweet seen only inside retweets is in no other table.
"""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..kernels.hashing import NO_KEY
from ..streams.events import Kind
from ..streams.files import append, replacing

AUTHORSHIP = np.dtype([("tweet", "<i8"), ("author", "<i8"), ("time", "<f8")])


def _first_of_each(rows: np.ndarray) -> np.ndarray:
    """In the order of the tweets' keys."""
    return rows[np.unique(rows["tweet"], return_index=True)[1]]


class Authors:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()
        os.truncate(path, path.stat().st_size // AUTHORSHIP.itemsize * AUTHORSHIP.itemsize)

    def note(self, tweets: np.ndarray, authors: np.ndarray, times: np.ndarray) -> None:
        known = authors != NO_KEY
        rows = np.empty(np.count_nonzero(known), AUTHORSHIP)
        rows["tweet"], rows["author"], rows["time"] = tweets[known], authors[known], times[known]
        if len(rows):
            append(self.path, _first_of_each(rows).tobytes())

    def note_events(self, events: pa.RecordBatch | None) -> None:
        """Takes `Results.events`."""
        if events is not None:
            about_tweets = events["kind"].to_numpy() <= Kind.RETWEET
            self.note(*(events[name].to_numpy()[about_tweets] for name in ("tweet_key", "author_key", "tweet_time")))

    def latest(self) -> float:
        return float(np.fmax.reduce(np.fromfile(self.path, AUTHORSHIP)["time"], initial=0))

    def compacted(self) -> np.ndarray:
        """Each tweet once, in the order of their keys."""
        rows = _first_of_each(np.fromfile(self.path, AUTHORSHIP))
        with replacing(self.path) as draft:
            rows.tofile(draft)
        return rows
