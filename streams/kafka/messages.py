"""Other producers' messages, each one JSON record, as events."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..events import Event, to_batch
from ..formats import Parser
from ..formats.native_blocks import read_block
from ..timing import are_removals
from ..unsorted import parsed

_FUTURE = 300  # seconds by which a producer's clock may run ahead of Kafka's
LIVE = 3600  # seconds; an event that is older when it comes is history
_KEPT_BYTES = 10_000  # of a dead letter
_FEWEST_IN_A_BLOCK = 64  # fewer are quicker read one at a time


class Messages(NamedTuple):
    events: pa.RecordBatch
    places: np.ndarray  # each event's message
    problems: dict[int, tuple[str, str]]  # by message: why some of it was left out, and its beginning
    missed: int = 0  # as the messages themselves report
    gaps: int = 0

    def stream_times(self) -> np.ndarray:
        """Of each event, or NaN where it does not move the stream's clock."""
        return np.where(are_removals(self.events), math.nan, self.events["time"].to_numpy())


def beginning(value: bytes | None) -> str:
    return (value or b"")[:_KEPT_BYTES].decode(errors="backslashreplace")


def read_messages(parser: Parser, values: Sequence[bytes], arrivals: np.ndarray) -> Messages:
    """`arrivals` are in Unix seconds. The `parser` remembers what later messages need, such as whom a follow was of."""
    if len(values) >= _FEWEST_IN_A_BLOCK and (block := b"\n".join(values)).count(b"\n") == len(values) - 1:
        events = read_block(block, len(values)) if all(map(_is_one_object, values)) else None
        if events is not None and (events["time"].to_numpy() <= arrivals + _FUTURE).all():
            return Messages(events, np.arange(len(values)), {})
    found, places, problems, context = list[Event](), [], {}, parser.context
    context.missed = context.gaps = 0
    for place, (value, arrival) in enumerate(zip(values, arrivals.tolist(), strict=True)):
        try:
            read = parsed(parser, value, arrival, _FUTURE)
            problem = read.problem or ("" if value.strip() else "an empty message")
            found += read.events
            places += [place] * len(read.events)
        except Exception as error:  # a record that breaks a parser must not stop every worker in turn
            problem = str(error)
        if problem:
            problems[place] = problem[:1000], beginning(value)
    return Messages(to_batch(found), np.array(places, np.int64), problems, context.missed, context.gaps)


def _is_one_object(value: bytes) -> bool:
    """Near enough that a block with as many rows as messages has one row for each."""
    return value[:1] == b"{" and value[-1:] == b"}"
