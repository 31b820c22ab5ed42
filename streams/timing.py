"""Times that only the whole archive can judge: stray ones, and those that delete notices lack."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..kernels.hashing import id_keys
from .columns import with_column
from .events import Kind
from .formats.part import Part
from .formats.times import FIRST_TWEET, id_time, iso
from .source import Reject

YEAR = 365 * 86_400
MOST_STRAYS = 100  # at each end, and never more than one event in a hundred, or one
FEWEST_EVENTS = 5


class _Extreme(NamedTuple):
    time: float
    file: int
    line: int
    id: str


def _ends(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The earliest and the latest rows, in order."""
    times, keep = batch["time"].to_numpy(), MOST_STRAYS + 1
    rows = np.argsort(times, kind="stable")[: np.count_nonzero(times >= 0)]
    return batch.take(np.concatenate([rows[:keep], rows[keep:][-keep:]]))


def are_removals(batch: pa.RecordBatch) -> np.ndarray:
    """Those are never strays."""
    kinds = batch["kind"].to_numpy()
    return (kinds == Kind.DELETE) | (kinds == Kind.ERASE)


def with_end(batch: pa.RecordBatch, time: float) -> pa.RecordBatch:
    """Marked with the time of its archive's last event, for which no later one can vouch."""
    return batch.replace_schema_metadata({"end": repr(time)})


def end_of(batch: pa.RecordBatch) -> float:
    return float((batch.schema.metadata or {}).get(b"end", math.inf))


class Strays:
    """Finds the few events that a wrong clock has put far from all the others."""

    def __init__(self) -> None:
        self._events, self._files, self._candidates = 0, list[str](), list[pa.RecordBatch]()

    def add(self, file: str, part: Part) -> None:
        if self._files[-1:] != [file]:
            self._files.append(file)
        times = pa.array(np.where(are_removals(part.events), math.nan, part.events["time"].to_numpy()))
        lines = np.asarray(part.lines, np.int64)
        files = np.full(len(times), len(self._files) - 1)
        self._events += int(np.count_nonzero(times.to_numpy() >= 0))
        self._candidates.append(_ends(pa.record_batch([times, files, lines, part.events["id"]], _Extreme._fields)))
        if len(self._candidates) > 64:
            self._candidates = [_ends(pa.concat_batches(self._candidates))]

    def last_time(self, latest: float) -> float:
        """Of the events up to `latest`."""
        times = np.concatenate([[], *(batch["time"].to_numpy() for batch in self._candidates)])
        return float(kept.max()) if len(kept := times[times <= latest]) else math.inf

    def found(self) -> tuple[float, float, list[Reject]]:
        """The earliest and latest times to keep, and the events outside them."""
        if self._events < FEWEST_EVENTS:
            return -math.inf, math.inf, []
        extremes = [_Extreme(**row) for row in _ends(pa.concat_batches(self._candidates)).to_pylist()]
        most = min(max(self._events // 100, 1), MOST_STRAYS)
        gap = max(YEAR, 3 * (extremes[-1 - most].time - extremes[most].time))
        # An early date cannot move the clock forward, so it is a stray only if no tweet could have it.
        early = [stray for stray in _beyond(extremes[most::-1], gap) if stray.time < FIRST_TWEET]
        late = _beyond(extremes[-1 - most :], gap)
        reason = "the time {} is years from the rest of the input"
        rejects = [
            Reject(self._files[stray.file], stray.line, reason.format(iso(stray.time)), stray.id)
            for stray in early + late
        ]
        return extremes[len(early)].time, extremes[-1 - len(late)].time, rejects


def _beyond(outwards: list[_Extreme], gap: float) -> list[_Extreme]:
    """Those past the first such gap. A tweet whose id confirms its time is no stray, however far out."""
    confirmed = [n for n, extreme in enumerate(outwards) if abs(id_time(extreme.id) - extreme.time) < 86_400]
    for n in range(max(confirmed, default=0) + 1, len(outwards)):
        if abs(outwards[n].time - outwards[n - 1].time) > gap:
            return outwards[n:]
    return []


class Deletes:
    """Holds back delete notices that have no time, and gives each one at which it will take effect."""

    def __init__(self) -> None:
        self._held: list[pa.RecordBatch] = []
        self._last = math.nan

    def set_aside(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The rest of the batch. A notice is taken to have come just after the record before it."""
        times = np.r_[self._last, batch["time"].to_numpy()]
        timeless = np.isnan(times[1:]) & (batch["kind"].to_numpy() == Kind.DELETE)
        times = times[np.maximum.accumulate(np.arange(len(times)) * (times >= 0))]
        self._last = times[-1]
        if not timeless.any():
            return batch
        self._held.append(with_column(batch, "time", times[1:]).filter(timeless))
        return batch.filter(~timeless)

    def placed(self, batches: Iterable[pa.RecordBatch], earliest: float, latest: float) -> list[pa.RecordBatch]:
        """The notices, moved where need be so that none comes before the first sight of its tweet."""
        if not self._held:
            return []
        held = [id_keys(batch["ref_id"]) for batch in self._held]
        keys = np.unique(np.concatenate(held))
        first_seen = np.full(len(keys), math.nan)
        for batch in batches:
            for column in "id", "ref_id":
                seen = id_keys(batch[column])
                places = np.searchsorted(keys, seen).clip(max=len(keys) - 1)
                hits = keys[places] == seen
                np.fmin.at(first_seen, places[hits], batch["time"].to_numpy()[hits])
        return [
            with_column(
                batch,
                "time",
                np.fmax(batch["time"].to_numpy(), first_seen[np.searchsorted(keys, own)]).clip(earliest, latest),
            )
            for batch, own in zip(self._held, held, strict=True)
        ]
