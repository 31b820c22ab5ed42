"""Whether each delivery was read and retweeted. That is known only later, so it is noted aside and then filled in."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..agents.messages import delivery_keys
from ..kernels.hashing import id_keys, user_keys
from ..streams.columns import with_column
from ..streams.files import append

_COLUMNS = "read", "retweeted"


def marked(deliveries: pa.RecordBatch, reads: np.ndarray) -> pa.RecordBatch:
    """With both columns filled in from `reads`, which must be sorted. What is already true stays so."""
    from .redaction import bare, pc

    keys = delivery_keys(id_keys(bare(deliveries["tweet_id"])), user_keys(bare(deliveries["reader"])))
    found = keys + 2  # another delivery's
    if len(reads):
        order = np.argsort(keys)  # so that the search goes through `reads` in one direction
        found[order] = reads[np.searchsorted(reads, keys[order] + 1, "right") - 1]
    for name, now in zip(_COLUMNS, (found >> 1 == keys >> 1, found == keys + 1), strict=True):
        before = pc.is_in(deliveries[name].cast(pa.string()), pa.array(["1", "true"]))  # from CSV, or from Parquet
        deliveries = with_column(deliveries, name, pc.or_(before, now))
    return deliveries


class ReadLog:
    """The reads that are not yet in the table. Noting one twice does no harm, so a crash need not cut the log back."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists():
            os.truncate(path, path.stat().st_size // 8 * 8)

    def note(self, reads: np.ndarray) -> None:
        if len(reads):
            append(self.path, reads.tobytes())

    @contextmanager
    def marking(self) -> Iterator[Callable[[pa.RecordBatch], pa.RecordBatch]]:
        """Gives the change to make to the table, after which the log is emptied. It is sorted on disk, in a copy."""
        with tempfile.TemporaryFile(dir=self.path.parent) as copy:
            reads = np.empty(0, np.int64)
            if self.path.exists() and self.path.stat().st_size:
                with self.path.open("rb") as log:
                    shutil.copyfileobj(log, copy)
                reads = np.memmap(copy, np.int64)
                reads.sort()
            yield partial(marked, reads=reads)
        self.path.unlink(missing_ok=True)
