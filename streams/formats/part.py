"""What readers of files give: events and rejects, a few thousand records at a time."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ..events import Event, to_batch
from .fields import Unreadable

FIRST_PART, PART = 32, 4096  # events and rejects. The first is small, since it is read twice
KEPT = 300  # characters of a rejected record
_VALUES = re.compile(r"""\B'.*'|".*"|[0-9]+""")
_RETWEET = re.compile(
    rb"""\bRT @|,retweet,|\.feed\.repost|['"]retweeted['"] ?[,}]"""
    rb"""|(?:retweeted_status|retweet_of|retweetedTweet|reblog|retweeted_status_result)['"] ?: ?\{"""
)


class Bad(NamedTuple):
    line: int
    reason: str
    record: str


class BadRetweet(Bad):
    """A rejected record that looks like a retweet."""


class Part(NamedTuple):
    events: pa.RecordBatch
    lines: Sequence[int] | np.ndarray  # where each event's record begins
    rejects: Sequence[Bad] = ()


def bad(line: int, reason: str, record: Any) -> Bad:
    """The record is bytes, a row's cells, or decoded JSON."""
    if isinstance(record, list | tuple) and all(isinstance(cell, str) for cell in record):
        record = ",".join(record).encode(errors="replace")
    elif not isinstance(record, bytes):
        record = msgspec.json.encode(record)
    is_retweet = reason.startswith("in a retweet") or bool(_RETWEET.search(record, 0, 1 << 16))
    return (BadRetweet if is_retweet else Bad)(line, reason, record[:KEPT].decode(errors="replace").strip())


@functools.lru_cache(256)
def kind_of(reason: str) -> str:
    """A reason without the values that differ between rejects of one kind."""
    return _VALUES.sub("", reason)


def gather(records: Iterable[tuple[int, Any] | Bad], read: Callable[[Any], list[Event]]) -> Iterator[Part]:
    """Read records, each given with its line."""
    events, lines, rejects, size = [], [], [], FIRST_PART
    for record in records:
        if isinstance(record, Bad):
            rejects.append(record)
        else:
            try:
                found = read(record[1])
            except Unreadable as error:
                found = error.salvaged
                rejects.append(bad(record[0], error.reason, record[1]))
            for event in found:
                events.append(event)
                lines.append(record[0])
        if len(events) + len(rejects) >= size:
            yield Part(to_batch(events), lines, rejects)
            events, lines, rejects, size = [], [], [], PART
    if events or rejects:
        yield Part(to_batch(events), lines, rejects)
