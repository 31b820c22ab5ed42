"""A stable sort by time in bounded memory: sorted runs go to disk, and are merged."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from .events import SCHEMA

RUN_BYTES = 384 << 20
CHUNK_EVENTS, CHUNK_BYTES = 16_384, 32 << 20


def _times(batch: pa.RecordBatch) -> np.ndarray:
    """Events with no time come first."""
    return np.fmax(batch["time"].to_numpy(), -1.0)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _in_order(batches: list[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Sort, emptying the list so that its memory is freed as early as can be."""
    times = np.concatenate([_times(batch) for batch in batches] or [[]])
    if (times[1:] >= times[:-1]).all():
        batches.reverse()
        while batches:
            yield batches.pop()
        return
    order, whole = np.argsort(times, kind="stable"), _joined(batches)
    batches.clear()
    for start in range(0, len(order), size):
        yield whole.take(order[start : start + size])


def _resized(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    pieces, room = [], size
    for batch in batches:
        if len(batch) == room == size and not batch["kind"].offset:  # as sorting gives them, so it needs no copy
            yield batch
            continue
        while len(batch) >= room:
            yield pa.concat_batches([*pieces, batch.slice(0, room)])
            batch, pieces, room = batch.slice(room), [], size
        if len(batch):
            pieces.append(batch)
            room -= len(batch)
    if pieces:
        yield pa.concat_batches(pieces)


def _read(run: IO[bytes]) -> Iterator[pa.RecordBatch]:
    run.seek(0)
    return iter(pa.ipc.open_stream(run))


def _merged(runs: list[Iterator[pa.RecordBatch]], size: int) -> Iterator[pa.RecordBatch]:
    heads = {number: next(run) for number, run in enumerate(runs)}
    while heads:
        # Nothing still on disk can come before the head that ends first. Among ties, earlier runs win.
        bound, first = min((_times(head)[-1], number) for number, head in heads.items())
        ready = []
        for number, head in list(heads.items()):
            cut = int(np.searchsorted(_times(head), bound, "right" if number <= first else "left"))
            ready += [head.slice(0, cut)] if cut else []
            rest = head.slice(cut) if cut < len(head) else next(runs[number], None)
            if rest is None:
                del heads[number]
            else:
                heads[number] = rest
        yield from _in_order(ready, size)


class Sorter:
    def __init__(self) -> None:
        self.events = 0
        self._bytes = self._spilled_bytes = 0
        self._held: list[pa.RecordBatch] = []
        self._runs: list[IO[bytes]] = []

    def add(self, batch: pa.RecordBatch) -> None:
        if len(batch):
            self._held.append(batch)
            self.events += len(batch)
            self._bytes += batch.nbytes
        if self._bytes - self._spilled_bytes > RUN_BYTES:
            self._spill()

    def unsorted(self) -> Iterator[pa.RecordBatch]:
        """A look at all that has been added."""
        for run in self._runs:
            yield from _read(run)
        yield from self._held

    def sorted(self) -> Iterator[pa.RecordBatch]:
        """Everything in chunks of one size. It can be read once."""
        size = self._chunk_size()
        if not self._runs:
            return _resized(_in_order(self._held, size), size)
        if self._held:
            self._spill()
        return _resized(_merged([_read(run) for run in self._runs], size), size)

    def close(self) -> None:
        for run in self._runs:
            run.close()

    def _chunk_size(self) -> int:
        return max(1, min(CHUNK_EVENTS, CHUNK_BYTES * self.events // max(self._bytes, 1)))

    def _spill(self) -> None:
        size = max(1, self._chunk_size() // 2)
        self._runs.append(tempfile.TemporaryFile())  # noqa: SIM115  (nameless, so that even kill -9 leaves nothing)
        with pa.ipc.new_stream(self._runs[-1], SCHEMA) as writer:
            for batch in _resized(_in_order(self._held, size), size):
                writer.write_batch(batch)
        self._spilled_bytes = self._bytes
