"""What travels with a batch from stage to stage, besides the stages' own messages.

A message may have waited in Kafka through an upgrade. So a new field needs a default, and arrays are brought up to date
by name, as `wire` does for batches of events.
"""

import msgspec
import numpy as np
import pyarrow as pa

from ...models.text.terms import TERM
from ...state.checkpoints.layout import conformed
from ...streams.kafka.packing import Label, Place
from ..messages import ANNOTATION, AUDIENCE, Annotated, Delivered, Factors, Results, Scored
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


class Envelope(msgspec.Struct):
    end: int  # the input topic has been read up to this offset
    intake: Intake
    label: Label  # the feeder's, or an empty one
    feed: Feed | None = None  # after this batch


class Parsed(msgspec.Struct):
    envelope: Envelope
    events: pa.RecordBatch
    offsets: np.ndarray  # of each event's message
    produced: np.ndarray  # when Kafka took that message, in Unix seconds


class AnnotatedBatch(msgspec.Struct):
    envelope: Envelope
    annotated: Annotated
    produced: np.ndarray
    words: list[list[str]] | None = None  # for a report

    def __post_init__(self) -> None:
        rows, terms = conformed(self.annotated.rows, ANNOTATION), conformed(self.annotated.terms, TERM)
        self.annotated = self.annotated._replace(rows=rows, terms=terms)


class Part(msgspec.Struct):
    """One shard's answer to a batch."""

    scored: Scored
    factors: Factors | None = None  # for a report
    users: pa.Table | None = None
    accounts: list[tuple[str, str]] = []  # for a label's `find`

    def __post_init__(self) -> None:
        self.scored = self.scored._replace(tweets=conformed(self.scored.tweets, AUDIENCE))


class Piece(msgspec.Struct):
    """Deliveries, which a shard sends straight to the results topic, ahead of their batch's `Outcome`."""

    feed: str  # these two are from the batch's label
    number: int
    delivered: Delivered


class Outcome(msgspec.Struct):
    envelope: Envelope
    results: Results
    snapshot: Snapshot | None = None  # for a report
    users: pa.Table | None = None
    accounts: list[tuple[str, str]] = []  # for a label's `find`
