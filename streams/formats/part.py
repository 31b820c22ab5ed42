"""What readers of files give: events and rejects, a few thousand records at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..events import Event, to_batch
from .fields import Unreadable

FIRST_PART, PART = 32, 4096  # events and rejects. The first is small, since it is read twice
KEPT = 300  # characters of a rejected record


class Bad(NamedTuple):
    line: int
    reason: str
    record: str


class Part(NamedTuple):
    events: pa.RecordBatch
    lines: Sequence[int] | np.ndarray  # where each event's record begins
    rejects: Sequence[Bad] = ()


def bad(line: int, reason: str, record: bytes | Sequence[str]) -> Bad:
    if not isinstance(record, bytes):
        record = ",".join(record)[:KEPT].encode(errors="replace")
    return Bad(line, reason, record[:KEPT].decode(errors="replace").strip())


def gather(
    records: Iterable[tuple[int, Any] | Bad], read: Callable[[Any], list[Event]], size: int = FIRST_PART
) -> Iterator[Part]:
    """Read records, each given with its line."""
    events, lines, rejects = [], [], []
    for record in records:
        if isinstance(record, Bad):
            rejects.append(record)
        else:
            try:
                found = read(record[1])
            except Unreadable as error:
                found = error.salvaged
                rejects.append(bad(record[0], error.reason, record[1]))
            events += found
            lines += [record[0]] * len(found)
        if len(events) + len(rejects) >= size:
            yield Part(to_batch(events), lines, rejects)
            events, lines, rejects, size = [], [], [], PART
    if events or rejects:
        yield Part(to_batch(events), lines, rejects)
