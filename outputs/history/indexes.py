"""What is kept beside each file of tweets or retweets, so that a query need read few of their rows.

These are Arrow files, which are searched in place, with no decoding. They hold numbers only, and are made again
whenever their Parquet file is.
"""

import contextlib
import os
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...kernels.hashing import NO_KEY
from ...models.forecast.timing import HOUR
from ...models.search.terms import tweet_terms
from ...streams.files import replacing
from .postings import Index, invert

pc: Any = pyarrow.compute
CHANGE_BITS = 2


def _terms(tweets: pa.RecordBatch) -> pa.RecordBatch:
    return invert(*tweet_terms(tweets))


def _tweets(tweets: pa.RecordBatch) -> pa.RecordBatch:
    columns = {
        "key": tweets["key"],
        "detail": tweets["detail"].cast(pa.int8()),
        "time": pc.coalesce(tweets["time"], tweets["seen"]),
        "deleted": tweets["deleted"].cast(pa.int8()),
        "topic": tweets["topic"].fill_null(-1).cast(pa.int16()),
    }
    return pa.record_batch(columns)


def _counts(retweets: pa.RecordBatch) -> pa.RecordBatch:
    """Each tweet's share of this file, which is in order of tweet."""
    tweets = retweets["tweet"].to_numpy()
    changes = retweets["change"].to_numpy().astype(np.int32)
    early = retweets["age"].to_numpy(zero_copy_only=False) <= HOUR
    starts = np.flatnonzero(np.diff(tweets, prepend=-1))
    sums = {"retweets": changes, "first_hour": changes * early}
    return pa.record_batch(
        {"tweet": tweets[starts]} | {n: np.add.reduceat(sums[n], starts, dtype=np.int32) for n in sums}
    )


def _retweeters(retweets: pa.RecordBatch) -> pa.RecordBatch:
    """An account's key is a term, and so is the complement of its handle's. A place is a retweet, with its change."""
    numbers = retweets["number"].to_numpy()
    first = numbers.min() if len(numbers) else 0
    places = ((numbers - first) << CHANGE_BITS | retweets["change"].to_numpy() + 1).astype(np.uint32)
    ids = retweets["user_key"].to_numpy()
    handles = retweets["handle_key"].fill_null(NO_KEY).to_numpy()
    terms = np.append(ids[ids != NO_KEY], ~handles[handles != NO_KEY])
    return invert(terms, np.append(places[ids != NO_KEY], places[handles != NO_KEY]))


INDEXES: dict[str, dict[str, Callable[[pa.RecordBatch], pa.RecordBatch]]] = {
    "tweets": {"terms": _terms, "tweets": _tweets},
    "retweets": {"counts": _counts, "retweeters": _retweeters},
}
INDEX_FOLDER = "index"


def index_path(folder: Path, name: str, first: int) -> Path:
    return folder / INDEX_FOLDER / name / f"{first:012}.arrow"


def write_indexes(folder: Path, table: str, first: int, rows: pa.RecordBatch) -> None:
    for name, make in INDEXES.get(table, {}).items():
        index = make(rows)
        with replacing(index_path(folder, name, first)) as draft, pa.ipc.new_file(str(draft), index.schema) as file:
            file.write_batch(index)


def read_index(path: Path | str) -> Index:
    """The file is mapped into memory for as long as any of the arrays is kept."""
    with pa.memory_map(str(path)) as mapped:
        batch = pa.ipc.open_file(mapped).get_batch(0)
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    if "places" in columns:
        columns |= {"offsets": columns["places"].offsets, "places": columns["places"].values}
    return {name: column.to_numpy() for name, column in columns.items()}


class OpenIndexes:
    """Opening a file costs more than searching it, so files stay mapped, unless address space is limited."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keep = resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY
        self._open: dict[tuple[str, int], tuple[str, int, Index]] = {}  # with its path and inode

    def drop_stale(self) -> None:
        for key, (path, inode, _) in list(self._open.items()):
            with contextlib.suppress(FileNotFoundError):
                if os.stat(path).st_ino == inode:  # a mapped file's number is not given to another
                    continue
            del self._open[key]

    def close(self) -> None:
        self._open.clear()

    def get(self, name: str, first: int) -> Index:
        if known := self._open.get((name, first)):
            return known[2]
        path = str(index_path(self._folder, name, first))
        inode = os.stat(path).st_ino
        index = read_index(path)
        if self._keep and os.stat(path).st_ino == inode:
            self._open[name, first] = path, inode, index
        return index
