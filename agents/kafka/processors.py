"""The processors of the annotate, shard and monitor agents."""

import contextlib
import functools
from collections.abc import Generator, Iterator

import msgspec
import numpy as np
import pyarrow as pa

from ...outputs.sending.outbox import Outbox
from ...streams.errors import Unavailable, UserError
from ...streams.events import Kind
from ...streams.kafka.packing import Label
from ..annotate.stage import Annotator
from ..health import Meter
from ..messages import Alert, Delivered, Factors, Results
from ..questions.consulting import Held
from ..results.snapshot import take_snapshot
from ..shard.rankings import merged_users
from ..shard.stage import Shard, ShardUpdate
from ..stages import ANNOTATE, MONITOR, SHARD, make_stages, run_agent, use_thresholds
from ..views import DestinationHealth, Health, Snapshot
from ..watchlists.edit import Edit
from ..watchlists.watchlist import from_plain
from .envelopes import AnnotatedBatch, Intake, Outcome, Parsed, Part, Piece
from .parse import Parse
from .processor import FLUSH, Processor, Progress, Send
from .reconcile import Reconciler
from .topics import LOGS, Plan, task_name
from .wire import cut, decode, encode

# A shard shares what it has learned after this many events, or this many seconds of stream time.
SHARE_EVENTS, SHARE_SECONDS = 4000, 2.0


class Annotate(Processor):
    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        self.stages = make_stages(plan.settings, ANNOTATE)
        self._annotator: Annotator = self.stages["annotate"]

    def view(self) -> list[list[str]]:
        return self._annotator.topic_words()

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        progress, parsed = self.progress, decode(body, Parsed)
        had = int(np.searchsorted(parsed.offsets, progress.reached))
        events, envelope = parsed.events.slice(had), parsed.envelope
        produced = parsed.produced[had:][events["kind"].to_numpy() != Kind.TICK]
        step = functools.partial(run_agent, ANNOTATE, self.stages)
        with self.quarantine.guarded(envelope.end, {"events": events}, step) as inputs:
            annotated = step(inputs)["annotate"]
        batch = AnnotatedBatch(envelope, annotated, produced, self.view() if envelope.label.report else None)
        records = to_monitor = cut(encode(batch), "annotate", progress.batches)
        if (less := annotated.for_monitor()) is not annotated:
            to_monitor = cut(encode(msgspec.structs.replace(batch, annotated=less)), "annotate", progress.batches)
        progress.batches, progress.reached = progress.batches + 1, envelope.end
        self.save_now |= envelope.label.save
        for shard in range(self.plan.shards):
            yield Send(LOGS["shard"], shard, records)
        yield Send(LOGS["monitor"], 0, to_monitor)


class ShardProgress(Progress):
    shared: int = 0
    shared_at: float = -np.inf
    unshared: int = 0  # events
    pieces: int = 0  # of deliveries


class Score(Processor):
    """Its log holds the batches and the other shards' updates, and so fixes the order in which they count."""

    progress: ShardProgress

    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        self.progress = ShardProgress()
        self.stages = make_stages(plan.settings, SHARD, number, plan.shards)
        self._shard: Shard = self.stages["shard"]

    def view(self) -> Factors:
        return self._shard.factors()

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        if source != "annotate":
            self._shard.absorb(decode(body, ShardUpdate))
            return
        progress, batch, name = self.progress, decode(body, AnnotatedBatch), task_name("shard", self.number)
        step = functools.partial(run_agent, SHARD, self.stages)
        with self.quarantine.guarded(batch.envelope.end, {"annotate": batch.annotated}, step) as inputs:
            batch.annotated = inputs["annotate"]
            part = yield from self._score(batch, name)
        if batch.envelope.label.report:
            part.factors, part.users = self.view(), self._shard.users()
        if batch.envelope.label.find:
            part.accounts = self._shard.accounts(batch.envelope.label.find)
        yield Send(LOGS["monitor"], 0, cut(encode(part), name, progress.batches))
        progress.batches, progress.reached = progress.batches + 1, batch.envelope.end
        self.save_now |= batch.envelope.label.save
        if self.plan.shards > 1 and self._time_to_share(batch.annotated.rows):
            records = cut(encode(self._shard.share()), name, progress.shared)
            progress.shared += 1
            yield from (Send(LOGS["shard"], i, records) for i in range(self.plan.shards) if i != self.number)

    def _score(self, batch: AnnotatedBatch, name: str) -> Generator[Send, None, Part]:
        label = batch.envelope.label
        outputs = self._shard.steps(batch.annotated)
        no_rows = None  # by which the results say that there is a table of deliveries
        while isinstance(output := next(outputs), Delivered):
            no_rows = output.rows[:0]
            if len(output.rows) or len(output.reads):
                piece = Piece(label.feed, label.number, output)
                yield Send("results", 0, cut(encode(piece), name, self.progress.pieces))
                self.progress.pieces += 1
                yield FLUSH
        return Part(output._replace(deliveries=no_rows))

    def _time_to_share(self, rows: np.ndarray) -> bool:
        progress = self.progress
        progress.unshared += int(np.count_nonzero(rows["kind"] != Kind.TICK))
        if not (len(rows) and progress.unshared):
            return False
        if progress.unshared < SHARE_EVENTS and rows["clock"][-1] <= progress.shared_at + SHARE_SECONDS:
            return False
        progress.unshared, progress.shared_at = 0, float(rows["clock"][-1])
        return True


class MonitorProgress(Progress):
    # By source: messages about batches that another source has yet to answer.
    waiting: dict[str, list[bytes]] = msgspec.field(default_factory=dict)
    intake: Intake = msgspec.field(default_factory=Intake)
    reconciler: Reconciler = msgspec.field(default_factory=Reconciler)
    outbox: Outbox = msgspec.field(default_factory=Outbox)
    thresholds: dict = msgspec.field(default_factory=dict)  # those that have changed since the plan was made
    destinations: dict[str, int] = msgspec.field(default_factory=dict)  # how many each watchlist has, by the last file


class Monitor(Processor):
    public = "scores", "forecasts", "alerts"
    progress: MonitorProgress

    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        sources = ["annotate", *(task_name("shard", i) for i in range(plan.shards))]
        self.progress = MonitorProgress(waiting={source: [] for source in sources})
        self.stages = make_stages(plan.settings, MONITOR)
        self.sent: dict[int, list[Alert]] = {}  # by batch, the alerts that earlier runs sent after the checkpoint
        self.destinations: dict[str, list[int]] = {}  # each watchlist's, by their marks
        # The rest is for the dashboard only, and is not saved.
        self.words: list[list[str]] = []
        self.factors: dict[int, Factors] = {}
        self.sending: list[DestinationHealth] = []
        self._meter = Meter()

    def changes(self) -> int:
        return self.progress.outbox.changes

    def outbox(self) -> Outbox | None:
        """None while it catches up with an earlier run, since a delete that is yet to be read again may apply."""
        return None if self.sent else self.progress.outbox

    def held(self) -> Held:
        """Not while it catches up, for the same reason."""
        if self.sent:
            raise Unavailable("the pipeline cannot be asked now: the monitor is catching up after a restart")
        self._use_thresholds()
        return super().held()

    def _use_thresholds(self) -> None:
        """Called before the stages are used, since `progress` may have been restored meanwhile."""
        if self.progress.thresholds:
            use_thresholds(self.stages, self.plan.settings.with_thresholds(self.progress.thresholds))

    def _change(self, label: Label) -> None:
        self.progress.thresholds |= label.thresholds
        self._use_thresholds()
        if label.watchlists is not None:
            self.stages["watchlists"].use_file(from_plain(label.watchlists), label.starting)
        if label.destinations is not None:
            self.progress.destinations = label.destinations
        if label.edit is not None:
            with contextlib.suppress(UserError):  # another change, which came first, may have made it impossible
                self.stages["watchlists"].edit(msgspec.convert(label.edit, Edit))

    def _lacking(self, snapshot: Snapshot) -> list[DestinationHealth]:
        """For each watchlist, the first destination that the pipeline has and this worker does not."""
        problem = "the worker that sends was not started with this address in its --watchlists"
        return [
            DestinationHealth(
                watchlist=each.name, number=had + 1, service="Unknown", waiting=0, sent=0, problem=problem
            )
            for each in snapshot.watchlists
            if (had := len(self.destinations.get(each.name, ()))) < self.progress.destinations.get(each.name, 0)
        ]

    def view(self, finished: bool = False) -> Snapshot:
        self._use_thresholds()
        health = self._meter.fill(Health(finished=finished))
        health = msgspec.structs.replace(health, **msgspec.structs.asdict(self.progress.intake))
        health.notifications_given_up = self.progress.outbox.given_up
        if not health.events_per_second:
            health.lag = 0.0
        factors = [factors for _, factors in sorted(self.factors.items())]
        snapshot = take_snapshot(self.stages, self.words, factors, health)
        snapshot.health.destinations = self.sending + self._lacking(snapshot)
        return snapshot

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        progress = self.progress
        progress.waiting[source].append(body)
        if not all(progress.waiting.values()):
            return
        first, *others = (queue.pop(0) for queue in progress.waiting.values())
        batch, parts = decode(first, AnnotatedBatch), [decode(body, Part) for body in others]
        inputs = {"annotate": batch.annotated, "shard": [part.scored for part in parts]}
        self._change(batch.envelope.label)
        step = functools.partial(run_agent, MONITOR, self.stages)
        with self.quarantine.guarded(batch.envelope.end, inputs, step) as guarded:
            results: Results = step(guarded)["results"]
        sent = self.sent.pop(progress.batches, None)
        alerts = progress.reconciler.alerts(results, sent, self.stages["results"].notes.clock)
        progress.outbox.take(results, {} if batch.envelope.label.silent else self.destinations)
        outcome = Outcome(batch.envelope, results._replace(alerts=alerts))
        outcome.accounts = [account for part in parts for account in part.accounts]
        progress.reached, progress.intake = batch.envelope.end, batch.envelope.intake
        self.save_now |= batch.envelope.label.save
        if batch.words is not None:
            self.words, self.factors = batch.words, {i: part.factors for i, part in enumerate(parts) if part.factors}
            outcome.snapshot, outcome.users = self.view(finished=True), merged_users([part.users for part in parts])
        if sent is None:  # and so it is not just catching up with an earlier run
            yield Send("results", 0, cut(encode(outcome), "monitor", progress.batches))
            for since, events in zip(*np.unique(batch.produced.round(2), return_counts=True), strict=True):
                self._meter.note(int(events), float(since))
        if alerts:
            yield FLUSH  # the results topic decides which alerts a batch has
        yield from self._public(outcome.results)
        progress.batches += 1

    def _public(self, results: Results) -> Iterator[Send]:
        yield self._publish("scores", self.progress.batches, *_keyed(results.tweets))
        yield self._publish("forecasts", self.progress.batches, *_keyed(results.forecasts))
        yield self._publish("alerts", self.progress.batches, (alert.id for alert in results.alerts), results.alerts)


@functools.cache
def _row_type(names: tuple[str, ...]) -> type:
    return msgspec.defstruct("Row", names, gc=False)


def _keyed(table: pa.RecordBatch) -> tuple[list[str], Iterator[object]]:
    """Its tweet ids and its rows."""
    columns = {name: table[name].to_numpy(zero_copy_only=False).tolist() for name in table.schema.names}
    return columns["tweet_id"], map(_row_type(tuple(columns)), *columns.values())


PROCESSORS: dict[str, type[Processor]] = {"parse": Parse, "annotate": Annotate, "shard": Score, "monitor": Monitor}
