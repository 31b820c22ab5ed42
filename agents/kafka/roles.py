"""The roles of the annotator, the shards and the monitor."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from ...streams.events import Kind
from ..annotate import Annotator
from ..health import Meter
from ..messages import Factors, Results
from ..monitor import Monitor
from ..shard import Lessons, Shard
from ..views import Health, Snapshot
from .parse import Parse
from .role import Ledger, Role, Send
from .tickets import Batch, Intake, Outcome, Parsed, Part
from .topics import LOGS, Plan, seat_name
from .wire import cut, decode, encode

# A shard shares what it has learned after this many events, or this many seconds of stream time.
SHARE_EVENTS, SHARE_SECONDS = 4000, 2.0


class Annotate(Role):
    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        self.stage = self._annotator = Annotator(plan.settings)

    def view(self) -> list[list[str]]:
        return self._annotator.topic_words()

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        ledger, parsed = self.ledger, decode(body, Parsed)
        had = int(np.searchsorted(parsed.offsets, ledger.reached))
        events, ticket = parsed.events.slice(had), parsed.ticket
        produced = parsed.produced[had:][events["kind"].to_numpy() != Kind.TICK]
        batch = Batch(ticket, self._annotator.step(events), produced, self.view() if ticket.label.report else None)
        records = cut(encode(batch), "annotate", ledger.batches)
        ledger.batches, ledger.reached = ledger.batches + 1, ticket.end
        self.save_now |= ticket.label.save
        for shard in range(self.plan.shards):
            yield Send(LOGS["shard"], shard, records)
        yield Send(LOGS["monitor"], 0, records)


class ShardLedger(Ledger):
    shared: int = 0
    shared_at: float = -np.inf
    unshared: int = 0  # events


class Audience(Role):
    """Its log holds the batches and the other shards' lessons, and so fixes the order in which they count."""

    ledger: ShardLedger

    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        self.ledger = ShardLedger()
        self.stage = self._shard = Shard(plan.settings, number, plan.shards)

    def view(self) -> Factors:
        return self._shard.factors()

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        if source != "annotate":
            self._shard.absorb(decode(body, Lessons))
            return
        ledger, batch, name = self.ledger, decode(body, Batch), seat_name("shard", self.number)
        part = Part(self._shard.step(batch.annotated))
        if batch.ticket.label.report:
            part.factors, part.users = self.view(), self._shard.users()
        if batch.ticket.label.find:
            part.accounts = self._shard.accounts(batch.ticket.label.find)
        yield Send(LOGS["monitor"], 0, cut(encode(part), name, ledger.batches))
        ledger.batches, ledger.reached = ledger.batches + 1, batch.ticket.end
        self.save_now |= batch.ticket.label.save
        if self.plan.shards > 1 and self._time_to_share(batch.annotated.rows):
            records = cut(encode(self._shard.share()), name, ledger.shared)
            ledger.shared += 1
            yield from (Send(LOGS["shard"], i, records) for i in range(self.plan.shards) if i != self.number)

    def _time_to_share(self, rows: np.ndarray) -> bool:
        ledger = self.ledger
        ledger.unshared += int(np.count_nonzero(rows["kind"] != Kind.TICK))
        if not (len(rows) and ledger.unshared):
            return False
        if ledger.unshared < SHARE_EVENTS and rows["clock"][-1] <= ledger.shared_at + SHARE_SECONDS:
            return False
        ledger.unshared, ledger.shared_at = 0, float(rows["clock"][-1])
        return True


class MonitorLedger(Ledger):
    # By source: messages about batches that another source has yet to answer.
    waiting: dict[str, list[bytes]] = msgspec.field(default_factory=dict)
    intake: Intake = msgspec.field(default_factory=Intake)


class Watch(Role):
    public = "scores", "forecasts", "alerts"
    ledger: MonitorLedger

    def __init__(self, plan: Plan, number: int) -> None:
        super().__init__(plan, number)
        sources = ["annotate", *(seat_name("shard", i) for i in range(plan.shards))]
        self.ledger = MonitorLedger(waiting={source: [] for source in sources})
        self.stage = self._monitor = Monitor(plan.settings)
        # The rest is for the dashboard only, and is not saved.
        self.words: list[list[str]] = []
        self.factors: dict[int, Factors] = {}
        self._meter = Meter()

    def view(self, finished: bool = False) -> Snapshot:
        health = self._meter.fill(Health(finished=finished))
        health = msgspec.structs.replace(health, **msgspec.structs.asdict(self.ledger.intake))
        if not health.events_per_second:
            health.lag = 0.0
        return self._monitor.snapshot(self.words, [factors for _, factors in sorted(self.factors.items())], health)

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        ledger = self.ledger
        ledger.waiting[source].append(body)
        if not all(ledger.waiting.values()):
            return
        first, *others = (queue.pop(0) for queue in ledger.waiting.values())
        batch, parts = decode(first, Batch), [decode(body, Part) for body in others]
        outcome = Outcome(batch.ticket, self._monitor.step(batch.annotated, [part.scored for part in parts]))
        outcome.accounts = [account for part in parts for account in part.accounts]
        ledger.reached, ledger.intake = batch.ticket.end, batch.ticket.intake
        self.save_now |= batch.ticket.label.save
        if batch.words is not None:
            self.words, self.factors = batch.words, {i: part.factors for i, part in enumerate(parts) if part.factors}
            outcome.snapshot, outcome.users = self.view(finished=True), _merged([part.users for part in parts])
        yield from self._public(outcome.results)
        yield Send("results", 0, cut(encode(outcome), "monitor", ledger.batches))
        if ledger.batches >= self.published.get("scores", (0, 0))[0]:  # not just catching up with its old self
            for since, events in zip(*np.unique(batch.produced.round(2), return_counts=True), strict=True):
                self._meter.note(int(events), float(since))
        ledger.batches += 1

    def _public(self, results: Results) -> Iterator[Send]:
        yield self._publish("scores", self.ledger.batches, _rows(results.tweets))
        yield self._publish("forecasts", self.ledger.batches, _rows(results.forecasts))
        yield self._publish("alerts", self.ledger.batches, ((alert.id, alert) for alert in results.alerts))


def _merged(users: list[pa.Table]) -> pa.Table:
    """A reader is in one shard, but an author is in several, each with its own copy of the factors."""
    if len(users) == 1:
        return users[0]
    keys = ["user_id", "role", "topic"]
    ways = {"user": "last", "retweets": "max", "virality": "mean", "susceptibility": "mean"}
    table = pa.concat_tables(users).group_by(keys, use_threads=False).aggregate(list(ways.items()))
    table = table.rename_columns({f"{name}_{way}": name for name, way in ways.items()})
    return table.select(users[0].schema.names).cast(users[0].schema)


def _rows(table: pa.RecordBatch) -> Iterator[tuple[str, dict]]:
    names = table.schema.names
    for values in zip(*(column.to_numpy(zero_copy_only=False).tolist() for column in table.columns), strict=True):
        row = dict(zip(names, values, strict=True))
        yield row["tweet_id"], row


ROLES: dict[str, type[Role]] = {"parse": Parse, "annotate": Annotate, "shard": Audience, "monitor": Watch}
