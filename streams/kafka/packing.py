"""A packed message on the input topic: a batch of events in Arrow's stream format, with a label in a header."""

import functools

import msgspec
import numpy as np
import pyarrow as pa

from ..errors import UserError
from ..events import SCHEMA, Event, Kind, to_batch
from ..source import Reject
from ..timing import end_of
from .broker import MESSAGE_BYTES

HEADER = "wowcast"
BATCH_EVENTS = 8000
SLOW_BATCH_EVENTS, _BATCH_SECONDS = 2000, 7.0
_FIELDS, _ALWAYS_SENT = set(SCHEMA), {"kind", "time"}


class Place(msgspec.Struct, frozen=True):
    """How far a source has been sent: up to `cursor`, then `skip` rejects and events of the next chunk."""

    cursor: str = ""
    skip: int = 0
    events: int = 0
    version: int = 1  # of the feeder that cut the source into chunks


class Label(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    feed: str = ""  # names a source. Only the feed's newest run is heeded, and each of its numbers once
    run: str = ""
    number: int = 0  # counts the feed's batches from 1. A run begins with a greeting, which has 0
    place: Place = Place()  # after this batch
    rejects: list[Reject] = []
    missed: int = 0
    gaps: int = 0
    problem: str = ""
    source: str = ""
    report: bool = False  # asks for the snapshot and the table of users with the results
    find: list[str] = []  # asks which accounts have these names
    save: bool = False  # asks every stage for a checkpoint at once
    tick: bool = False  # asks for a TICK, if the last tweet from any other producer was live
    watchlists: list[dict] | None = None  # to take the place of those in use, before this batch
    thresholds: dict = {}  # likewise: new values of the settings viral and alert_probability
    silent: bool = False  # of an archive: the notifications that it gives rise to are not sent
    edit: dict | None = None  # a change to one watchlist, before this batch
    starting: str = ""  # the command that sent `watchlists` as it started; they apply only if it had others before
    destinations: dict[str, int] | None = None  # how many addresses each of `watchlists` has in its file


def to_bytes(rows: pa.RecordBatch | pa.Table, compression: str | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write(rows)
    return sink.getvalue()


def batch_size(times: np.ndarray) -> int:
    """How many of the next events go together.

    Every batch has a fixed cost in every stage. But shards hear of each other's learning only between batches, so a
    large one must span little stream time.

    >>> [batch_size(np.arange(20_000) / rate) for rate in (10, 500, 5000)]
    [2000, 3501, 8000]
    """
    times = times[:BATCH_EVENTS]
    later = np.flatnonzero(times > np.fmin.reduce(times, initial=np.inf) + _BATCH_SECONDS)
    return min(max(int(later[0]), SLOW_BATCH_EVENTS), len(times)) if len(later) else len(times)


def fits(events: pa.RecordBatch) -> bool:
    """Whether they can be packed into one message."""
    events = without_blank_columns(events)
    return pa.ipc.get_record_batch_size(events) <= MESSAGE_BYTES or len(to_bytes(events, "lz4")) <= MESSAGE_BYTES


def pack(events: pa.RecordBatch, label: Label) -> tuple[bytes, list[tuple[str, bytes]]]:
    """A message's value and headers."""
    return to_bytes(without_blank_columns(events), "lz4").to_pybytes(), [(HEADER, msgspec.json.encode(label))]


@functools.lru_cache(16)
def _defaults(bits: int) -> pa.RecordBatch:
    return to_batch([Event(Kind.TICK)]).take(np.zeros(1 << bits, np.int32))


def _blank(rows: int) -> pa.RecordBatch:
    return _defaults(rows.bit_length())[:rows]


def _comparable(column: pa.Array) -> pa.Array:
    return column.view(pa.int64()) if column.type == pa.float64() else column  # or no NaN would equal another


def without_blank_columns(events: pa.RecordBatch) -> pa.RecordBatch:
    """Most sources leave most fields alone, and a follows file nearly all."""
    columns = zip(SCHEMA.names, events.columns, _blank(len(events)).columns, strict=True)
    return events.select(
        [name for name, own, blank in columns if name in _ALWAYS_SENT or _comparable(own) != _comparable(blank)]
    )


def are_events(rows: pa.RecordBatch) -> bool:
    return set(rows.schema.names) >= _ALWAYS_SENT and set(rows.schema) <= _FIELDS


def with_all_columns(events: pa.RecordBatch) -> pa.RecordBatch:
    """A batch says which columns it has. The others take their defaults."""
    if events.schema == SCHEMA:
        return events
    sent = dict(zip(events.schema.names, events.columns, strict=True))
    columns = map(sent.get, SCHEMA.names, _blank(len(events)).columns)
    return pa.record_batch(list(columns), schema=SCHEMA).replace_schema_metadata(events.schema.metadata)


def unpack(value: bytes) -> pa.RecordBatch:
    """Kernels trust their input, and anyone may write to the topic, so everything is checked."""
    try:
        events = pa.ipc.open_stream(value).read_next_batch()
        events.validate(full=True)
    except (pa.ArrowException, OSError, StopIteration, UnicodeError) as error:
        raise UserError(f"not a batch of events: {error}") from None
    if not are_events(events):
        raise UserError("a batch with other columns than this version of wowcast sends")
    events = with_all_columns(events)
    end_of(events)  # which raises a ValueError if the mark is no number
    if any(column.null_count for column in (*events.columns, events["mentions"].values, events["links"].values)):
        raise UserError("a batch with nulls")
    if not np.isin(events["kind"].to_numpy(), list(Kind)).all():
        raise UserError("a batch with an unknown kind of event")
    return events
