"""Merges a topic's partitions by event time. It does no I/O, and is told the time.

Each partition keeps its own order, so that one offset says how much of it has been taken. A message waits for every
partition that has a backlog, which may hold earlier ones. It waits only briefly for the others, and not at all for
those that have fallen silent.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from ..events import SCHEMA, to_batch
from .messages import Messages
from .packing import batch_size

WAIT = 0.3  # seconds that a message is held for partitions that have nothing to read
SILENT = 5.0  # seconds without a message, after which a partition is not waited for
_MESSAGE = np.dtype([("offset", np.int64), ("events", np.int64), ("time", np.float64), ("came", np.float64)])


@dataclass
class _Partition:
    events: pa.Table = field(default_factory=SCHEMA.empty_table)
    messages: np.ndarray = field(default_factory=lambda: np.zeros(0, _MESSAGE))
    turns: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the time by which each is merged; never falling
    taken_to: float = -math.inf  # the turn of the last one taken
    heard_at: float = -math.inf

    @property
    def reached(self) -> float:
        return float(self.turns[-1]) if len(self.turns) else self.taken_to


def _turns(times: np.ndarray, before: float) -> np.ndarray:
    """The median of five is a sorted message's own time, and is not moved by a wrong date or two.

    >>> _turns(np.array([1.0, 2, 9e9, 3, 4, 0, 5, 6]), -math.inf).tolist()
    [1.0, 2.0, 3.0, 3.0, 4.0, 4.0, 5.0, 6.0]
    """
    latest_dated = np.maximum.accumulate(np.where(np.isnan(times), -1, np.arange(len(times))))
    filled = np.append(times, before)[latest_dated]
    padded = np.concatenate([[-math.inf] * 2, filled, [math.inf] * 2])
    return np.maximum.accumulate(np.sort(sliding_window_view(padded, 5))[:, 2])


class Merger:
    def __init__(self, partitions: Iterable[int], now: float) -> None:
        self._partitions = {number: _Partition(heard_at=now) for number in partitions}

    def held(self, number: int) -> int:
        return len(self._partitions[number].messages)

    def add(self, number: int, offsets: np.ndarray, read: Messages, now: float) -> None:
        partition, new = self._partitions[number], np.zeros(len(offsets), _MESSAGE)
        new["offset"], new["came"], new["time"] = offsets, now, math.nan
        new["events"] = np.bincount(read.places, minlength=len(offsets))
        np.fmax.at(new["time"], read.places, read.stream_times())
        partition.events = pa.concat_tables([partition.events, pa.Table.from_batches([read.events])])
        partition.messages = np.concatenate([partition.messages, new])
        partition.turns = _turns(partition.messages["time"], partition.taken_to)
        partition.heard_at = now

    def _horizon(self, behind: Collection[int], now: float) -> float:
        partitions = self._partitions.values()
        heard = min((each.reached for each in partitions if now - each.heard_at < SILENT), default=math.inf)
        overdue = max(each.turns[each.messages["came"] <= now - WAIT].max(initial=-math.inf) for each in partitions)
        return min([max(heard, overdue), *(self._partitions[number].reached for number in behind)])

    def take(self, behind: Collection[int], now: float, most: int) -> tuple[pa.RecordBatch, dict[int, int]]:
        """The events of up to `most` messages, and the next offset of each partition that gave some.

        `behind` are the partitions that have a backlog.
        """
        horizon, partitions = self._horizon(behind, now), self._partitions.values()
        ready = [each.turns[: min(np.searchsorted(each.turns, horizon, "right"), most)] for each in partitions]
        owners = np.repeat(np.arange(len(ready)), list(map(len, ready)))
        order = np.argsort(merged := np.concatenate(ready), kind="stable")[:most]
        counts = np.bincount(owners[order[: batch_size(merged[order])]], minlength=len(ready))
        parts, turns, offsets = [], [], {}
        for (number, partition), count in zip(self._partitions.items(), counts.tolist(), strict=True):
            if count:
                taken, size = partition.messages[:count], int(partition.messages["events"][:count].sum())
                parts += partition.events[:size].to_batches()
                turns.append(np.repeat(partition.turns[:count], taken["events"]))
                offsets[number], partition.taken_to = int(taken["offset"][-1]) + 1, float(partition.turns[count - 1])
                partition.events, partition.messages = partition.events[size:], partition.messages[count:]
                partition.turns = partition.turns[count:]
        if not parts:
            return to_batch([]), offsets
        return pa.concat_batches(parts).take(np.argsort(np.concatenate(turns), kind="stable")), offsets
