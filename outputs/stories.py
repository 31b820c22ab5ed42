"""The latest row of each story that has not merged into another.

stories.csv has the different, real ones, the most important first. other_stories.csv has their angles, and filler.
"""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import ArrayLike

from ..agents.messages import Results
from ..agents.results.tables import OTHER_STORIES, STORIES, Table
from ..agents.stories.wording import title
from ..kernels.hashing import user_keys
from ..models.stories.listing import arrange
from ..models.stories.summaries import SUMMARY
from ..streams.files import replacing
from .growing import Changed
from .redaction import bare
from .tables import FORMATS
from .writers import Destination

pc: Any = pyarrow.compute
MOST = 100_000  # stories; beyond that the smallest are left out
SUMMARIES = ".wowcast-stories"  # keeps what stories are judged by, so that a later run can go on
_JUDGED = 1024  # the largest stories. Smaller ones follow them in stories.csv, by size,
_FEW = 60  # unless even the largest gave fewer real stories than this
_KEPT = 2 * _JUDGED  # summaries, since merges bring smaller stories among the largest
_PILE = 50_000  # rows that may wait to be sorted out


class StoryTable:
    """It is a `Writer`. A row that comes again after a crash takes its own place, so the file is never cut back."""

    def __init__(self, destination: Destination, position: dict[str, int] | None) -> None:
        self._destination = destination
        self._rows, self._summaries = STORIES.empty(), np.zeros(0, SUMMARY)
        self._others = np.zeros(0, np.int64)  # the ids in other_stories.csv
        if position is not None:
            self._read()
        self._new_summaries: list[np.ndarray] = []
        self._new: list[pa.RecordBatch] = []  # their titles are still whole tweets
        self._merged: list[np.ndarray] = []
        self._waiting = 0
        self._written = False
        self.publish()

    def _read(self) -> None:
        try:
            listed, others = self._rows_in(STORIES), self._rows_in(OTHER_STORIES)
            self._summaries = np.frombuffer((self._destination.path / SUMMARIES).read_bytes(), SUMMARY)
        except (OSError, KeyError, ValueError, pa.ArrowException):
            raise Changed from None
        rows = pa.concat_batches([others, listed])
        self._rows, self._others = _largest(rows.take(_latest(rows, []))), others["story"].to_numpy()

    def _rows_in(self, table: Table) -> pa.RecordBatch:
        file = FORMATS[self._destination.format](self._destination.path_of(table), table)
        batches = [
            pa.record_batch(
                [bare(batch[field.name]).cast(field.type) for field in STORIES.schema], schema=STORIES.schema
            )
            for batch in file.batches()
        ]
        return pa.concat_batches([STORIES.empty(), *batches])

    def add(self, results: Results) -> None:
        if results.stories and len(results.stories.rows) + len(results.stories.merges):
            rows = results.stories.rows
            if "summary" in rows.schema.names:
                self._new_summaries.append(np.frombuffer(b"".join(rows["summary"].to_pylist()), SUMMARY))
                rows = rows.drop_columns("summary")
            self._new.append(STORIES.conformed(rows))
            self._merged.append(results.stories.merges["story"].to_numpy())
            self._waiting += len(rows)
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
        new = new.take(_latest(new, merged))
        new = new.set_column(
            1, STORIES.schema.field("title"), pa.array(map(title, new["title"].to_pylist()), pa.string())
        )
        rows = pa.concat_batches([self._rows, new])
        self._rows = _largest(rows.take(_latest(rows, merged)))
        summaries = np.concatenate([self._summaries, *self._new_summaries], dtype=SUMMARY)
        summaries = summaries[_latest(summaries, merged)]
        self._summaries = summaries[np.isin(summaries["story"], self._rows["story"][:_KEPT])]
        self._new, self._new_summaries, self._merged, self._waiting = [], [], [], 0

    def _divided(self) -> tuple[pa.RecordBatch, pa.RecordBatch]:
        """The rows of the two tables."""
        ids = self._rows["story"].to_numpy()
        _, judged, own = np.intersect1d(ids[:_JUDGED], self._summaries["story"], return_indices=True)
        arranged = arrange(self._summaries[own], self._rows["title"].take(judged).to_pylist())
        order = np.argsort(-arranged.ranks, kind="stable")
        first, rest = order[arranged.listed[order]], order[~arranged.listed[order]]
        small = np.arange(_JUDGED if len(first) < _FEW else len(ids), len(ids))
        listed = self._rows.take(np.append(judged[first], np.delete(np.arange(len(ids)), np.append(judged, small))))
        leads = pa.array(ids[judged[arranged.leads[rest]]], mask=arranged.leads[rest] == rest)
        others = self._rows.take(np.append(judged[rest], small))
        others = others.append_column("angle_of", pa.concat_arrays([leads, pa.nulls(len(small), leads.type)]))
        reasons = arranged.filler[rest].tolist() + ["small"] * len(small)
        return listed, others.append_column("filler", pa.array(reasons, pa.string()))

    def publish(self) -> None:
        """A story that changes tables is written to its new one before it leaves the old, so a crash loses none."""
        if self._written:
            return
        self._sort_out()
        listed, others = self._divided()
        leaving = listed.filter(np.isin(listed["story"], self._others))
        with replacing(self._destination.path / SUMMARIES) as draft:
            draft.write_bytes(self._summaries.tobytes())
        self._destination.replace(OTHER_STORIES, [others, leaving])
        self._destination.replace(STORIES, [listed])
        if len(leaving):
            self._destination.replace(OTHER_STORIES, [others])
        self._others, self._written = others["story"].to_numpy(), True

    def position(self) -> dict[str, int]:
        self.publish()
        return {"rows": len(self._rows)}

    def close(self) -> None:
        self.publish()


def _latest(rows: pa.RecordBatch | np.ndarray, merged: ArrayLike) -> np.ndarray:
    """Where each story's last row is, in the order of their ids."""
    ids, from_end = np.unique(np.asarray(rows["story"])[::-1], return_index=True)
    return (len(rows) - 1 - from_end)[~np.isin(ids, merged)]


def _largest(rows: pa.RecordBatch) -> pa.RecordBatch:
    sizes = rows["tweets"].to_numpy() + rows["retweets"].to_numpy()
    return rows.take(np.argsort(-sizes, kind="stable")[:MOST])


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
