"""What travels with a batch from stage to stage, besides the stages' own messages."""

import msgspec
import numpy as np
import pyarrow as pa

from ...streams.packing import Label, Place
from ..messages import Annotated, Factors, Results, Scored
from ..views import Snapshot


class Intake(msgspec.Struct):
    """Running totals of the input topic."""

    rejected: int = 0
    missed: int = 0
    gaps: int = 0
    problem: str = ""
    source: str = ""
    last_event_at: float | None = None


class Feed(msgspec.Struct):
    """What the pipeline has taken from one source."""

    run: str = ""
    batches: int = 0
    place: Place = Place()
    missed: int = 0
    gaps: int = 0


class Ticket(msgspec.Struct):
    end: int  # the input topic has been read up to this offset
    intake: Intake
    label: Label  # the feeder's, or an empty one
    feed: Feed | None = None  # after this batch


class Parsed(msgspec.Struct):
    ticket: Ticket
    events: pa.RecordBatch
    offsets: np.ndarray  # of each event's message
    produced: np.ndarray  # when Kafka took that message, in Unix seconds


class Batch(msgspec.Struct):
    ticket: Ticket
    annotated: Annotated
    produced: np.ndarray
    words: list[list[str]] | None = None  # for a report


class Part(msgspec.Struct):
    """One shard's answer to a batch."""

    scored: Scored
    factors: Factors | None = None  # for a report
    users: pa.Table | None = None
    accounts: list[tuple[str, str]] = []  # for a label's `find`


class Outcome(msgspec.Struct):
    ticket: Ticket
    results: Results
    snapshot: Snapshot | None = None  # for a report
    users: pa.Table | None = None
    accounts: list[tuple[str, str]] = []  # for a label's `find`
