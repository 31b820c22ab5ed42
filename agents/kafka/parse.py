"""The first processor: turns the input topic into batches of events.

Where it cuts batches depends on timing, unlike all else in the pipeline. So each batch says which input offsets it
covers, and the next agent drops the events that it has had.
"""

import math
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa

from ...streams.errors import UserError
from ...streams.events import REMOVALS, Event, Kind, to_batch
from ...streams.formats import Parser
from ...streams.kafka.packing import HEADER, Label, unpack
from ...streams.source import Reject
from ...streams.unsorted import parsed, unsorted_batch
from ..watchlists.edit import Edit
from ..watchlists.watchlist import from_plain
from .envelopes import Envelope, Feed, Intake, Parsed
from .processor import Logged, Processor, Progress, Send
from .topics import LOGS, Plan
from .wire import cut, encode

_BATCH_EVENTS = 2000
_FUTURE = 300  # seconds by which a producer's clock may run ahead of Kafka's
_LIVE = 3600  # an event that reaches Kafka within this many seconds is live
_LONG_LULL = 2 * 3600  # by then every forecast is made, and a tick a minute is enough
_LATEST_TIME = 253_402_300_800  # the year 10000
_KEPT_BYTES = 10_000  # of a dead letter


class ParseProgress(Progress):
    intake: Intake = msgspec.field(default_factory=Intake)
    feeds: dict[str, Feed] = msgspec.field(default_factory=dict)
    latest: float = -math.inf  # the time of the last plain message's event
    live_at: float = -math.inf  # when that came, if it was live and no feeder has sent events since


class Parse(Processor):
    public = ("dead-letters",)
    progress: ParseProgress

    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        self.progress = ParseProgress()
        self._parser = Parser()
        self._events: list[Event] = []
        self._sources: list[tuple[int, int]] = []  # each event's offset and timestamp

    def wants_tick(self, now: float) -> bool:
        """Feeders tick for themselves, but for other producers' live tweets stream time must follow the clock."""
        lull = now - self.progress.live_at
        return 1 <= lull < _LONG_LULL or (math.isfinite(lull) and lull > 1 and int(lull) % 60 == 0)

    def _read(self, records: Sequence[Logged]) -> Iterator[Send]:
        for record in records:
            try:
                if header := dict(record.headers).get(HEADER):
                    yield from self._packed(record, msgspec.json.decode(header, type=Label))
                else:
                    self._plain(record)
            except Exception as error:  # a record that breaks a parser must not stop every worker in turn
                yield self._dead_letter(record, [_reject(record, error)])
            if len(self._events) >= _BATCH_EVENTS:
                yield self._flush(record.offset + 1)
        if self.progress.reached <= records[-1].offset:
            yield self._flush(records[-1].offset + 1)

    def _add(self, event: Event, record: Logged) -> None:
        self._events.append(event)
        self._sources.append((record.offset, record.timestamp))

    def _plain(self, record: Logged) -> None:
        progress, context, arrival = self.progress, self._parser.context, record.timestamp / 1000
        read = parsed(self._parser, record.value or b"", arrival, _FUTURE)
        for event in read.events:
            if event.kind not in REMOVALS and not math.isnan(event.time):
                progress.latest = event.time
                progress.live_at = arrival if event.time > arrival - _LIVE else -math.inf
            progress.intake.last_event_at = arrival
            self._add(event, record)
        if context.missed or context.gaps:
            progress.intake.missed += context.missed
            progress.intake.gaps += context.gaps
            context.missed = context.gaps = 0
        if read.problem or not read.record.strip():
            raise UserError(read.problem or "an empty message")

    def _tick(self, record: Logged) -> None:
        """Its time is worked out here, since other messages may have come after it was asked for."""
        if math.isfinite(lull := record.timestamp / 1000 - self.progress.live_at):
            self._add(Event(Kind.TICK, self.progress.latest + lull), record)

    def _packed(self, record: Logged, label: Label) -> Iterator[Send]:
        if label.tick:
            return self._tick(record)
        if label.thresholds:
            self.plan.settings.with_thresholds(label.thresholds)
        if label.watchlists:
            from_plain(label.watchlists)  # so that wrong ones become a dead letter, and never reach the monitor
        if label.edit is not None and (edit := msgspec.convert(label.edit, Edit)).watchlist:
            edit.applied_to([])
        feed, intake = self._admit(label), self.progress.intake
        if label.feed and feed is None:
            return
        if self._events:
            yield self._flush(record.offset)
        try:
            events = unpack(record.value or b"")
            if (np.abs(events["time"].to_numpy()) > _LATEST_TIME).any():
                raise UserError("a batch with an impossible time")
        except (UserError, ValueError) as error:
            events = to_batch([])
            label.rejects.append(_reject(record, error))
        if label.rejects:
            yield self._dead_letter(record, label.rejects)
        intake.missed += label.missed
        intake.gaps += label.gaps
        if (events["kind"].to_numpy() != Kind.TICK).any():
            intake.last_event_at = record.timestamp / 1000
            if feed:
                self.progress.live_at = -math.inf
        if feed:
            intake.problem, intake.source = label.problem, label.source
        self.save_now |= label.save
        sources = np.full((len(events), 2), (record.offset, record.timestamp))
        yield self._batch(Envelope(record.offset + 1, intake, label, feed), events, sources)

    def _admit(self, label: Label) -> Feed | None:
        """The label's feed, moved on; or None for a repeat, or a batch from a run that another has replaced."""
        if not label.feed:
            return None
        feed = self.progress.feeds.setdefault(label.feed, Feed())
        if label.number == 0:
            feed.run = label.run
        elif (label.run, label.number) == (feed.run, feed.batches + 1):
            feed.batches, feed.place = label.number, label.place
            feed.missed += label.missed
            feed.gaps += label.gaps
        else:
            return None
        return feed

    def _dead_letter(self, record: Logged, rejects: list[Reject]) -> Send:
        self.progress.intake.rejected += len(rejects)
        return self._publish("dead-letters", record.offset, ((str(record.offset), reject) for reject in rejects))

    def _flush(self, end: int) -> Send:
        events, sources = unsorted_batch(self._events), np.array(self._sources, np.int64).reshape(-1, 2)
        self._events, self._sources = [], []
        return self._batch(Envelope(end, self.progress.intake, Label()), events, sources)

    def _batch(self, envelope: Envelope, events: pa.RecordBatch, sources: np.ndarray) -> Send:
        start, self.progress.reached = self.progress.reached, envelope.end
        body = encode(Parsed(envelope, events, sources[:, 0], sources[:, 1] / 1000))
        return Send(LOGS["annotate"], 0, cut(body, "parse", start, envelope.end))


def _reject(record: Logged, error: Exception) -> Reject:
    beginning = (record.value or b"")[:_KEPT_BYTES].decode(errors="backslashreplace")
    return Reject("input", record.offset, str(error)[:1000], beginning)
