"""stories.csv: the latest row of each story that has not merged into another, the largest first."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..agents.messages import Results
from ..agents.results.tables import STORIES
from ..agents.stories.wording import title
from ..kernels.hashing import user_keys
from .growing import Changed
from .redaction import bare
from .tables import FORMATS
from .writers import Destination

pc: Any = pyarrow.compute
MOST = 100_000  # stories; beyond that the smallest are left out
_PILE = 50_000  # rows that may wait to be sorted out


class StoryTable:
    """It is a `Writer`. A row that comes again after a crash takes its own place, so the file is never cut back."""

    def __init__(self, destination: Destination, position: dict[str, int] | None) -> None:
        self._destination = destination
        self._rows = STORIES.empty() if position is None else self._read()
        self._new: list[pa.RecordBatch] = []  # their titles are still whole tweets
        self._merged: list[np.ndarray] = []
        self._waiting = 0
        self._written = False
        self.publish()

    def _read(self) -> pa.RecordBatch:
        file = FORMATS[self._destination.format](self._destination.path_of(STORIES), STORIES)
        try:
            batches = [
                pa.record_batch(
                    [bare(batch[field.name]).cast(field.type) for field in STORIES.schema], schema=STORIES.schema
                )
                for batch in file.batches()
            ]
        except (OSError, KeyError, pa.ArrowException):
            raise Changed from None
        return pa.concat_batches([STORIES.empty(), *batches])

    def add(self, results: Results) -> None:
        if results.stories and len(results.stories.rows) + len(results.stories.merges):
            self._new.append(STORIES.conformed(results.stories.rows))
            self._merged.append(results.stories.merges["story"].to_numpy())
            self._waiting += len(results.stories.rows)
            self._written = False
        if results.deleted or results.erased:
            self._new = [_without(results, pa.concat_batches(self._new))] if self._new else []
            if (rows := _without(results, self._rows)) is not self._rows:
                self._rows, self._written = rows, False
                self.publish()
        if self._waiting > _PILE or len(self._new) > 100:
            self._sort_out()

    def _sort_out(self) -> None:
        if not self._new:
            return
        merged, new = np.concatenate(self._merged), pa.concat_batches(self._new)
        new = _latest(new, merged)
        new = new.set_column(
            1, STORIES.schema.field("title"), pa.array(map(title, new["title"].to_pylist()), pa.string())
        )
        rows = _latest(pa.concat_batches([self._rows, new]), merged)
        sizes = rows["tweets"].to_numpy() + rows["retweets"].to_numpy()
        self._rows = rows.take(np.argsort(-sizes, kind="stable")[:MOST])
        self._new, self._merged, self._waiting = [], [], 0

    def publish(self) -> None:
        if not self._written:
            self._sort_out()
            self._destination.replace(STORIES, [self._rows])
            self._written = True

    def position(self) -> dict[str, int]:
        self.publish()
        return {"rows": len(self._rows)}

    def close(self) -> None:
        self.publish()


def _latest(rows: pa.RecordBatch, merged: np.ndarray) -> pa.RecordBatch:
    """Each story's last row, in the order of their ids."""
    ids, from_end = np.unique(rows["story"].to_numpy()[::-1], return_index=True)
    return rows.take((len(rows) - 1 - from_end)[~np.isin(ids, merged)])


def _without(results: Results, rows: pa.RecordBatch) -> pa.RecordBatch:
    """The same object, if none of its titles has been removed. A story that is still held brings a new title itself."""
    gone = pc.is_in(rows["tweet_id"], pa.array(results.deleted, pa.string())).to_numpy(zero_copy_only=False)
    if results.erased:
        authors, begun = user_keys(rows["user_id"]), rows["first_time"].to_numpy()
        erased = user_keys(pa.array(results.erased, pa.string()))
        for user, until in zip_longest(erased, results.erased_until, fillvalue=np.inf):
            gone |= (authors == user) & ~(begun > until)  # a story that began later has a later tweet for its title
    if not gone.any():
        return rows
    blanked = {name: pc.if_else(gone, "", rows[name]) for name in ("title", "tweet_id", "user_id")}
    return pa.record_batch([blanked.get(name, rows[name]) for name in rows.schema.names], schema=rows.schema)
