"""The first processor: turns the input topic into batches of events.

Where it cuts batches depends on timing, unlike all else in the pipeline. So each batch says which input offsets it
covers, and the next agent drops the events that it has had.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa

from ...streams.errors import UserError
from ...streams.events import Event, Kind, to_batch
from ...streams.formats import Parser
from ...streams.kafka.messages import LIVE, beginning, read_messages
from ...streams.kafka.packing import BATCH_EVENTS, HEADER, Label, unpack
from ...streams.source import Reject
from ...streams.unsorted import marked_unsorted
from ..watchlists.edit import Edit
from ..watchlists.watchlist import from_plain
from .envelopes import Envelope, Feed, Intake, Parsed
from .processor import Logged, Processor, Progress, Send
from .topics import LOGS, Plan
from .wire import cut, encode

_LONG_LULL = 2 * 3600  # by then every forecast is made, and a tick a minute is enough
_LATEST_TIME = 253_402_300_800  # the year 10000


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

    def wants_tick(self, now: float) -> bool:
        """Feeders tick for themselves, but for other producers' live tweets stream time must follow the clock."""
        lull = now - self.progress.live_at
        return 1 <= lull < _LONG_LULL or (math.isfinite(lull) and lull > 1 and int(lull) % 60 == 0)

    def _read(self, records: Sequence[Logged]) -> Iterator[Send]:
        for packed, run in itertools.groupby(records, lambda record: bool(_header(record))):
            while some := list(itertools.islice(run, 1 if packed else BATCH_EVENTS)):
                yield from self._labelled(some[0]) if packed else self._plain(some)
        if self.progress.reached <= records[-1].offset:
            yield self._unsorted(to_batch([]), records[-1:], np.zeros(0, np.int64))

    def _plain(self, records: Sequence[Logged]) -> Iterator[Send]:
        progress, arrivals = self.progress, np.array([record.timestamp for record in records]) / 1000
        read = read_messages(self._parser, [record.value or b"" for record in records], arrivals)
        times = read.stream_times()
        if len(dated := np.flatnonzero(~np.isnan(times))):
            progress.latest, arrival = float(times[dated[-1]]), float(arrivals[read.places[dated[-1]]])
            progress.live_at = arrival if progress.latest > arrival - LIVE else -math.inf
        if len(times):
            progress.intake.last_event_at = float(arrivals[read.places[-1]])
        progress.intake.missed += read.missed
        progress.intake.gaps += read.gaps
        for place, problem in read.problems.items():
            yield self._dead_letter(records[place], [Reject("input", records[place].offset, *problem)])
        yield self._unsorted(read.events, records, read.places)

    def _tick(self, record: Logged) -> Iterator[Send]:
        """Its time is worked out here, since other messages may have come after it was asked for."""
        if math.isfinite(lull := record.timestamp / 1000 - self.progress.live_at):
            yield self._unsorted(to_batch([Event(Kind.TICK, self.progress.latest + lull)]), [record], np.zeros(1, int))

    def _labelled(self, record: Logged) -> Iterator[Send]:
        try:
            label = msgspec.json.decode(_header(record), type=Label)
            yield from self._tick(record) if label.tick else self._packed(record, label)
        except Exception as error:  # a wrong label must not stop every worker in turn
            yield self._dead_letter(record, [_reject(record, error)])

    def _packed(self, record: Logged, label: Label) -> Iterator[Send]:
        if label.thresholds:
            self.plan.settings.with_thresholds(label.thresholds)
        if label.watchlists:
            from_plain(label.watchlists)  # so that wrong ones become a dead letter, and never reach the monitor
        if label.edit is not None and (edit := msgspec.convert(label.edit, Edit)).watchlist:
            edit.applied_to([])
        feed, intake = self._admit(label), self.progress.intake
        if label.feed and feed is None:
            return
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
        return self._publish("dead-letters", record.offset, [str(record.offset)] * len(rejects), rejects)

    def _unsorted(self, events: pa.RecordBatch, records: Sequence[Logged], places: np.ndarray) -> Send:
        """`places` has each event's among the `records`."""
        sources = np.array([(record.offset, record.timestamp) for record in records])[places]
        return self._batch(
            Envelope(records[-1].offset + 1, self.progress.intake, Label()), marked_unsorted(events), sources
        )

    def _batch(self, envelope: Envelope, events: pa.RecordBatch, sources: np.ndarray) -> Send:
        start, self.progress.reached = self.progress.reached, envelope.end
        body = encode(Parsed(envelope, events, sources[:, 0], sources[:, 1] / 1000))
        return Send(LOGS["annotate"], 0, cut(body, "parse", start, envelope.end))


def _header(record: Logged) -> bytes:
    return dict(record.headers).get(HEADER, b"") if record.headers else b""


def _reject(record: Logged, error: Exception) -> Reject:
    return Reject("input", record.offset, str(error)[:1000], beginning(record.value))
