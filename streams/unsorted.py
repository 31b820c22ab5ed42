"""Records that are taken in the order given. Stream time cannot go back, so one wrong date would stop it for good."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .events import REMOVALS, Event
from .formats import Parser, Unreadable

_LEAP = 3600  # seconds; the events behind a shorter one are still followed
_WITNESSES, _FEWEST = 20, 3


class Screened(NamedTuple):
    events: Sequence[Event]
    problem: str  # why the record, or a part of it, was left out
    latest: float = -math.inf  # the stream's time after it


def _parsed(parser: Parser, record: bytes) -> Screened:
    try:
        return Screened(parser.parse(record) if record.strip() else [], "")
    except Unreadable as error:
        return Screened(error.salvaged, error.reason)


def _is_contradicted(time: float, records: Sequence[Screened], first: int) -> bool:
    """Whether most of the next events lie far behind, for how close they are to each other. Sorted ones never do."""
    following = (event for i in range(first, len(records)) for event in records[i].events)
    dated = (event.time for event in following if event.kind not in REMOVALS and event.time >= 0)
    times = sorted(itertools.islice(dated, _WITNESSES))
    if len(times) < _FEWEST:
        return False
    low, high = times[len(times) // 4], times[-1 - len(times) // 4]
    return time - high > max(_LEAP, 10 * (high - low))


def screened(parser: Parser, records: Sequence[bytes], limits: Sequence[float], latest: float) -> Iterator[Screened]:
    """Each record's events, but for those dated after its limit or wrongly far ahead of `latest`, the stream's time."""
    parsed = [_parsed(parser, record) for record in records]
    for i, ((events, problem, _), limit) in enumerate(zip(parsed, limits, strict=True)):
        kept = []
        for event in events:
            if event.kind in REMOVALS:
                kept.append(event)
            elif event.time > limit:
                problem = "its time is in the future, which would move the whole stream's clock"
            elif event.time > latest + _LEAP and _is_contradicted(event.time, parsed, i + 1):
                problem = "its time is far ahead of the events around it, which would move the whole stream's clock"
            else:
                kept.append(event)
                latest = max(latest, event.time)
        yield Screened(kept, problem, latest)
