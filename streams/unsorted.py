"""Records that are taken in the order given, and not sorted first.

Their batches are marked, so that the stream's clock asks for more evidence before it follows a leap in them.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import pyarrow as pa

from .events import REMOVALS, Event
from .formats import Parser, Unreadable

_LEAP = 3600  # seconds; the events behind a shorter one are still followed
_WITNESSES, _FEWEST = 20, 3
_MARK = b"unsorted"
_HORIZON = 200  # records, among which the witnesses are sought


class Screened(msgspec.Struct, gc=False):
    record: bytes
    arrival: float
    events: Sequence[Event]
    problem: str = ""  # why the record, or a part of it, was left out


def marked_unsorted(events: pa.RecordBatch) -> pa.RecordBatch:
    return events.replace_schema_metadata({_MARK: b""})


def is_unsorted(events: pa.RecordBatch) -> bool:
    return _MARK in (events.schema.metadata or ())


def parsed(parser: Parser, record: bytes, arrival: float, leeway: float) -> Screened:
    """Read a record that came at `arrival`. Events dated over `leeway` seconds after that are left out."""
    try:
        read = Screened(record, arrival, parser.parse(record) if record.strip() else [])
    except Unreadable as error:
        read = Screened(record, arrival, error.salvaged, error.reason)
    possible = [event for event in read.events if event.kind in REMOVALS or not event.time > arrival + leeway]
    if len(possible) < len(read.events):
        read.events, read.problem = possible, "its time is in the future"
    return read


def _looking_ahead(records: Iterator[Screened]) -> Iterator[tuple[Screened, Iterable[Screened]]]:
    ahead = deque(itertools.islice(records, _HORIZON))
    while ahead:
        ahead.extend(itertools.islice(records, 1))
        yield ahead.popleft(), ahead


def _is_stray(time: float, latest: float, following: Iterable[Event]) -> bool:
    """Whether most of the next events go on from `latest`, far behind for how close they are to each other.

    In sorted input they never lie behind, and in reversed input they do not go on.
    """
    dated = (event.time for event in following if event.kind not in REMOVALS and event.time >= 0)
    times = list(itertools.islice(dated, _WITNESSES))
    if len(times) < _FEWEST or (times[-1] < times[0] and times == sorted(times, reverse=True)):
        return False
    times.sort()
    low, high = times[len(times) // 4], times[-1 - len(times) // 4]
    return high > latest - _LEAP and time - high > max(_LEAP, 10 * (high - low))


def screened(parser: Parser, lines: Iterable[tuple[bytes, float]], latest: float, leeway: float) -> Iterator[Screened]:
    """Read records, each given with when it came, into a stream whose time is `latest`.

    An event is left out if those after it show its date to be wrong. A stream's first event is believed if it is live.
    """
    for read, ahead in _looking_ahead(parsed(parser, *line, leeway) for line in lines):
        events, arrival, kept = read.events, read.arrival, []
        for i, event in enumerate(events):
            if event.kind not in REMOVALS and event.time > latest:
                if event.time > latest + _LEAP and (latest > -math.inf or event.time < arrival - _LEAP):
                    following = itertools.chain(events[i + 1 :], (other for each in ahead for other in each.events))
                    if _is_stray(event.time, latest, following):
                        read.problem = "its time is far ahead of the events around it, and would move the clock"
                        continue
                latest = event.time
            kept.append(event)
        read.events = tuple(kept)
        yield read
