"""The Kafka processors, with lists for logs. The tests on real Kafka are in test_kafka_*.py beside this."""

import collections
import itertools
import json
import random
import types
from types import SimpleNamespace

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from checkpointing import restored, saved
from hypothesis import given
from hypothesis import strategies as st
from wowcast.agents.kafka import wire
from wowcast.agents.kafka.assignor import spread
from wowcast.agents.kafka.envelopes import Outcome, Parsed, Piece
from wowcast.agents.kafka.feeder import pieces
from wowcast.agents.kafka.parse import Parse
from wowcast.agents.kafka.processor import sequence_of
from wowcast.agents.kafka.processors import PROCESSORS
from wowcast.agents.kafka.quarantine import Crashed, Quarantine
from wowcast.agents.kafka.takeover import alerts_in
from wowcast.agents.kafka.topics import LOGS, Plan
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.messages import ANNOTATION, Annotated, Counts
from wowcast.agents.settings import Settings
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats import Parser
from wowcast.streams.formats.native import to_json
from wowcast.streams.kafka.broker import MESSAGE_BYTES
from wowcast.streams.kafka.packing import Label, Place, pack, to_bytes, unpack
from wowcast.streams.match import Match
from wowcast.streams.pace import Pace
from wowcast.streams.source import Chunk, Reject
from wowcast.streams.unsorted import is_unsorted, marked_unsorted

NOW = 1_800_000_000
PLAN = Plan(Settings(max_users=50_000, max_tweets=50_000, deliveries=True), shards=2)


def logged(offset, key, value, headers=()):
    return SimpleNamespace(offset=offset, timestamp=NOW * 1000, key=key, value=value, headers=headers)


def tweet(id, time=NOW):
    return json.dumps({"id": id, "time": time, "user": "ana", "text": "Goal!"}).encode()


def test_arrays_and_batches_come_through_the_wire_unchanged():
    rows = np.zeros(3, ANNOTATION)
    rows["topic_weights"], rows["tweet"] = [0.5, 0.3, 0.2], [1, 2, 3]
    events = to_batch(Event(Kind.TWEET, i, str(i), text="é", mentions=("a", str(i))) for i in range(5))[2:]
    sent = Annotated(events, rows, np.arange(12).reshape(3, 4)[:, ::2], np.zeros(0, np.int64), np.int64(7))
    got = wire.decode(wire.encode(sent), Annotated)
    assert str(got.events.to_pylist()) == str(events.to_pylist()) and got.duplicates == 7
    for ours, theirs in zip(got[1:4], sent[1:4], strict=True):
        assert np.array_equal(ours, theirs) and ours.dtype == theirs.dtype
    assert got.rows.dtype.isalignedstruct and got.rows.flags.writeable and got.rows.flags.aligned


def test_a_large_message_is_whole_though_its_sender_died_halfway_and_made_other_bytes():
    first, second = (random.Random(seed).randbytes(3 * MESSAGE_BYTES + 5) for seed in (1, 2))
    doomed, again = wire.cut(first, "shard-0", 0), wire.cut(second, "shard-0", 0)
    assert max(len(record.value) for record in again) <= MESSAGE_BYTES
    inbox, received = wire.Inbox(), []
    for record in *doomed[:3], *again[:2], *wire.cut(b"other", "shard-1", 0), *again, *doomed:
        inbox = msgspec.msgpack.decode(msgspec.msgpack.encode(inbox), type=wire.Inbox)
        received.append(inbox.receive(record.key, record.value))
    assert list(filter(None, received)) == [("shard-1", b"other"), ("shard-0", second)]
    assert inbox.parts == []


def test_a_message_that_comes_too_early_waits_to_be_sent_again():
    inbox = wire.Inbox()
    received = [inbox.receive(*wire.cut(b"%d" % n, "annotate", n)[0][:2]) for n in (0, 2, 0, 1, 2)]
    assert [message[1] for message in received if message] == [b"0", b"1", b"2"]


@given(st.integers(1, 20), st.lists(st.integers(1, 6), min_size=1, max_size=5))
def test_stages_are_spread_evenly_and_stay_put_without_a_reason(shards, group_sizes):
    tasks = [(stage, n) for stage in LOGS for n in range(Plan(Settings(), shards).partitions(stage))]
    given = {}
    for size in group_sizes:
        given = spread(tasks, {f"w{i}": set(given.get(f"w{i}", ())) for i in range(size)})
        assert sorted(task for theirs in given.values() for task in theirs) == sorted(tasks)
        for counts in [len(s) for s in given.values()], [sum(t[0] == "shard" for t in s) for s in given.values()]:
            assert max(counts) - min(counts) <= 1
        again = spread(tasks, {worker: set(theirs) for worker, theirs in given.items()})
        assert {w: set(s) for w, s in again.items()} == {w: set(s) for w, s in given.items()}


class Chunks:
    name = "chunks"

    def read(self, cursor=""):
        long_tweets = to_batch(Event(Kind.TWEET, i, str(i), text="x" * 1000) for i in range(2500))
        rejects = [Reject("file", line, "bad", "") for line in range(70)]
        chunks = [Chunk(long_tweets, "1", rejects, gaps=1), Chunk(to_batch([]), "2"), Chunk(long_tweets[:3], "3")]
        return iter(chunks[int(cursor or 0) :])


def test_a_feed_goes_on_exactly_from_any_batch():
    def rest(place):
        return [(events["id"].to_pylist(), label) for events, label in pieces(Chunks(), place, Pace(None), live=False)]

    whole = rest(Place())
    assert sum(len(ids) for ids, _ in whole) == whole[-1][1].place.events == 2503
    assert sum(len(label.rejects) for _, label in whole) == 70 and sum(label.gaps for _, label in whole) == 1
    for i, (_, label) in enumerate(whole):
        assert rest(label.place) == whole[i + 1 :]
    assert all(len(pack(*piece)[0]) < 1_000_000 for piece in pieces(Chunks(), Place(), Pace(None), live=False))


@pytest.mark.parametrize("seed", range(5))
def test_blank_columns_are_left_out_and_come_back(seed):
    pick = random.Random(seed)
    values = {"text": "goal", "followers": 0, "mentions": ("",), "ref_time": 0.0, "links": ("a", "b"), "lang": "en"}
    used = pick.sample(sorted(values), 3)
    rows = [Event(Kind.TWEET, 1.0) for _ in range(pick.randint(2, 300))]
    for name in used:
        setattr(pick.choice(rows[1:]), name, values[name])
    rows[0].client = "only before the slice"
    events = marked_unsorted(to_batch(rows))[1:]
    value, _ = pack(events, Label())
    assert set(pa.ipc.open_stream(value).schema.names) == {"kind", "time", *used}
    assert repr(unpack(value).to_pylist()) == repr(events.to_pylist()) and is_unsorted(unpack(value))


@pytest.mark.parametrize(("rate", "sizes"), [(1, [2000] * 5), (5000, [8000, 2000])])
def test_a_feed_sends_large_batches_only_of_a_busy_stream(rate, sizes):
    events = to_batch(Event(Kind.TWEET, i / rate, str(i)) for i in range(10_000))
    source = types.SimpleNamespace(name="", read=lambda cursor: [Chunk(events, "1")])
    assert [len(batch) for batch, _ in pieces(source, Place(), Pace(None), live=False)] == sizes


def test_a_feed_that_the_release_began_goes_on_a_chunk_early():
    assert sum(len(events) for events, _ in pieces(Chunks(), Place("1", 5), Pace(None), live=False)) == 2503


def parse(processor, messages):
    """Ids of the events that it passes on, and reasons for the dead letters."""
    records = [logged(processor.progress.position + i, None, *message) for i, message in enumerate(messages)]
    ids, reasons = [], []
    for topic, _, sent in processor.read(records):
        if topic == "dead-letters":
            reasons += [json.loads(record.value)["reason"] for record in sent]
        else:
            ids += wire.decode(sent[0].value, Parsed).events["id"].to_pylist()
    return ids, reasons


def test_unreadable_messages_become_dead_letters_and_the_rest_go_on():
    good = to_batch([Event(Kind.TWEET, NOW, "9", "ana")])
    with_null = good.set_column(2, "id", pa.nulls(1, pa.string()))
    header = pack(good, Label())[1]
    bad = {
        "not valid JSON": (b"hello",),
        "empty": (None,),
        "future": (tweet("2", NOW + 86_400),),
        "not a batch": (b"\xff" * 50, header),
        "other columns": (to_bytes(good.drop_columns("time")).to_pybytes(), header),
        "nulls": pack(with_null, Label()),
        "unknown kind": pack(to_batch([Event(99)]), Label()),
        "impossible time": pack(to_batch([Event(Kind.TICK, np.inf)]), Label()),
        "malformed": (b"", [("wowcast", b"nonsense")]),
    }
    ids, reasons = parse(Parse(PLAN, 0), [(tweet("1"),), *bad.values(), (tweet("3"),), pack(good, Label())])
    assert ids == ["1", "3", "9"]
    assert [word for word, reason in zip(bad, reasons, strict=True) if word not in reason] == []


def test_a_record_that_breaks_the_parser_becomes_a_dead_letter(monkeypatch):
    real = Parser.parse
    monkeypatch.setattr(Parser, "parse", lambda self, record: 1 / 0 if b"2" in record[:10] else real(self, record))
    assert parse(Parse(PLAN, 0), [(tweet(id),) for id in "123"]) == (["1", "3"], ["division by zero"])


def test_only_a_feeds_newest_run_is_heeded():
    def batch(run, number):
        events = [Event(Kind.TWEET, NOW, f"{run}{number}")] * bool(number)
        return pack(to_batch(events), Label(feed="f", run=run, number=number))

    sent = [("a", 0), ("a", 1), ("a", 1), ("b", 0), ("a", 2), ("b", 2), ("a", 3), ("b", 3)]
    assert parse(Parse(PLAN, 0), [batch(*label) for label in sent]) == (["a1", "b2", "b3"], [])


class Clock:
    """Plain messages through parse and annotate, each in a read of its own."""

    def __init__(self):
        self.parse, self.annotate = Parse(PLAN, 0), PROCESSORS["annotate"](PLAN, 0)

    def read(self, at, *message):
        record = logged(self.parse.progress.position, None, *message)
        record.timestamp = at * 1000
        for _, _, sent in self.parse.read([record]):
            self.annotate.read([logged(0, *each) for each in sent])
        return self.annotate.stages["annotate"].state.clock[0]

    def tick(self, at):
        return self.read(at, *pack(to_batch([]), Label(tick=True)))


def test_the_clock_moves_in_a_lull_of_live_tweets_but_not_of_old_ones():
    live, old = Clock(), Clock()
    live.read(NOW, tweet("1", NOW - 5))
    old.read(NOW, tweet("1", NOW - 86_400))
    assert live.parse.wants_tick(NOW + 60) and live.tick(NOW + 60) == NOW + 55
    assert sum(live.parse.wants_tick(NOW + 86_400 + second) for second in range(600)) == 10
    assert not old.parse.wants_tick(NOW + 60) and old.tick(NOW + 60) == NOW - 86_400


def test_one_live_date_in_an_old_stream_moves_no_clock_but_a_live_stream_does():
    clock, old = Clock(), NOW - 10**8
    for n in range(5):
        clock.read(NOW, tweet(f"old{n}", old + n))
    assert clock.read(NOW, tweet("wrong", NOW)) == clock.tick(NOW + 600) == old + 4
    assert clock.read(NOW + 601, tweet("old5", old + 5)) == clock.tick(NOW + 700) == old + 5
    assert clock.read(NOW + 701, json.dumps({"type": "delete", "time": NOW, "id": "old0"}).encode()) == old + 5
    assert [clock.read(NOW + 800, tweet(f"live{n}", NOW + 800)) for n in range(2)] == [old + 5] * 2
    assert (clock.tick(NOW + 805), clock.tick(NOW + 830)) == (old + 5, NOW + 830)


class Runner:
    """A processor that reads a few records at a time, and can go back to its checkpoint."""

    def __init__(self, logs, stage, number, plan=PLAN):
        self.plan, self.quarantine = plan, Quarantine()
        self.logs, self.stage, self.number, self.saved = logs, stage, number, None
        self.log = logs[LOGS[stage], number]
        self.crash()

    def crash(self):
        self.processor = processor = PROCESSORS[self.stage](self.plan, self.number)
        processor.published = {topic: sequence_of((self.logs[topic, 0] or [None])[-1]) for topic in processor.public}
        if self.saved:
            progress, checkpoint = self.saved
            processor.progress = msgspec.msgpack.decode(progress, type=type(processor.progress))
            restored(processor.stages, checkpoint)
        processor.quarantine = self.quarantine
        if self.stage == "monitor":
            processor.sent = alerts_in(self.logs["results", 0], processor.progress.batches)

    def save(self):
        self.saved = msgspec.msgpack.encode(self.processor.progress), saved(self.processor.stages)

    def unread(self):
        return self.log[self.processor.progress.position :]

    def read(self, count, dies_after=None):
        records = [(t, p, r) for t, p, records in self.processor.read(self.unread()[:count]) for r in records]
        for topic, partition, record in records[:dies_after]:
            self.logs[topic, partition].append(logged(len(self.logs[topic, partition]), *record))


@pytest.mark.parametrize("seed", range(3))
def test_crashes_anywhere_lose_nothing_repeat_nothing_and_change_nothing_already_said(seed):
    chance, logs, events = random.Random(seed), collections.defaultdict(list), Match(seed=seed, size=500).events
    logs["input", 0] = [logged(i, None, to_json(Event(**row))) for i, row in enumerate(events.to_pylist())]
    runners = [Runner(logs, stage, number) for stage in LOGS for number in range(PLAN.partitions(stage))]
    crashes = 0
    while waiting := [runner for runner in runners if runner.unread()]:
        runner, luck = chance.choice(waiting), chance.random()
        count = chance.randint(1, 300 if runner.stage == "parse" else 6)
        runner.read(count, dies_after=chance.randint(0, 5) if luck < 0.15 else None)
        if luck < 0.15:
            runner.crash()
            crashes += 1
        elif luck < 0.3:
            runner.save()
    assert crashes

    said, inbox, deliveries = {}, wire.Inbox(gapless=False), []
    for record in logs["results", 0]:
        if json.loads(record.key)[0] != "monitor":
            message = inbox.receive(record.key, record.value)
            deliveries += wire.decode(message[1], Piece).delivered.rows.to_pylist() if message else []
            continue
        results = wire.decode(record.value, Outcome).results
        first = said.setdefault(json.loads(record.key)[1], results)
        assert wire.encode(first) == wire.encode(results)
    expected, counts = Pipeline(PLAN.settings).step(events), sum((r.counts for r in said.values()), Counts())
    for name in "tweets", "retweets", "follows", "duplicates", "deliveries", "observations":
        assert getattr(counts, name) == getattr(expected.counts, name)
    assert len({(row["tweet_id"], row["reader"]) for row in deliveries}) == len(deliveries) == counts.deliveries
    scores = [json.loads(record.value) for record in logs["scores", 0]]
    assert [score["tweet_id"] for score in scores] == expected.tweets["tweet_id"].to_pylist()
    assert len(logs["forecasts", 0]) == len(expected.forecasts)


def small_plan(**settings):
    return Plan(Settings(max_users=4096, max_tweets=8192, viral=12, **settings), shards=1)


def fed(events, plan):
    """Logs with the events as plain messages, and a runner for each agent."""
    logs = collections.defaultdict(list)
    logs["input", 0] = [logged(i, None, to_json(Event(**row))) for i, row in enumerate(events.to_pylist())]
    return logs, [Runner(logs, agent, 0, plan) for agent in LOGS]


@pytest.mark.parametrize("seed", range(2))
def test_a_failover_to_a_machine_that_judges_differently_loses_and_repeats_no_alert(seed):
    """Far more differently than rounding would make it, so that many alerts move between batches, come and go."""
    chance, events = random.Random(seed), Match(seed=seed, size=1200).events
    logs, (*upstream, monitor) = fed(events, small_plan())
    end = to_batch([Event(Kind.TICK, np.nanmax(events["time"]) + 40 * 86_400)])
    logs["input", 0].append(logged(len(events), None, *pack(end, Label())))
    for runner in upstream:
        while runner.unread():
            runner.read(40)
    # The first machine gets through half of the match with no checkpoint, so the next has much to disagree with.
    monitor.read(len(monitor.unread()) // 2)
    probabilities = itertools.cycle([0.05, 0.95])
    monitor.plan = small_plan(alert_probability=next(probabilities))
    monitor.crash()
    disagreements = 0
    while monitor.unread():
        luck = chance.random()
        monitor.read(4, dies_after=chance.randint(0, 200) if luck < 0.1 else None)
        reconciler = monitor.processor.progress.reconciler
        disagreements += bool(reconciler.unsent or reconciler.unmatched)
        if luck < 0.1:
            monitor.plan = small_plan(alert_probability=next(probabilities))
            monitor.crash()
        elif luck < 0.3:
            monitor.save()
    sent = [(alert["id"], alert["status"]) for alert in (json.loads(record.value) for record in logs["alerts", 0])]
    assert disagreements and len(set(sent)) == len(sent) > 10
    assert sent == [(alert.id, alert.status) for batch in alerts_in(logs["results", 0], 0).values() for alert in batch]
    assert all(sent.index((id, "firing")) < sent.index((id, "resolved")) for id, _ in sent)
    found = monitor.processor.stages["results"].notes.counts.viral_alerts
    assert sum(id.startswith("viral:") and status == "firing" for id, status in sent) >= found
    assert not monitor.processor.progress.reconciler.unsent


@pytest.mark.parametrize("name", ["annotate", "shard", "moments"])
def test_an_event_that_crashes_a_stage_becomes_a_dead_letter_and_the_rest_go_on(name, monkeypatch):
    events = [Event(Kind.TWEET, NOW + n, str(n), f"u{n}", text="Goal", mentions=(f"m{n}",)) for n in range(12)]
    events[3].text = events[7].text = "poison"
    logs, runners = fed(to_batch(events), small_plan())
    stage = type(next(runner.processor.stages[name] for runner in runners if name in runner.processor.stages))
    method = "steps" if name == "shard" else "step"
    real = getattr(stage, method)

    def fragile(self, batch, *others):
        if "poison" in getattr(batch, "events", batch)["text"].to_pylist():
            raise IndexError
        return real(self, batch, *others)

    monkeypatch.setattr(stage, method, fragile)
    letters, restarts = [], 0
    for runner in runners:
        while runner.unread():
            try:
                runner.read(100)
            except Crashed as crash:
                letters, restarts = letters + crash.letters, restarts + 1
                runner.crash()
    assert [json.loads(letter.record)["id"] for letter in letters] == ["3", "7"] and restarts == 2
    scored = [json.loads(record.value)["tweet_id"] for record in logs["scores", 0]]
    assert [id for id in scored if id not in ("", "3", "7")] == [str(n) for n in range(12) if n not in (3, 7)]


def test_watchlists_change_at_their_place_in_the_input_and_outlast_a_crash():
    def change(offset, *watchlists):
        return logged(offset, None, *pack(to_batch([]), Label(watchlists=list(watchlists))))

    logs, runners = fed(to_batch([]), small_plan())
    goals = [to_json(Event(Kind.TWEET, NOW + n, str(n), "ana", text="Goal")) for n in range(3)]
    logs["input", 0] += [
        logged(0, None, goals[0]),
        change(1, {"name": "goals", "query": "goal"}),
        logged(2, None, goals[1]),
        change(3, {"name": "wrong", "query": "(goal"}),
        logged(4, None, goals[2]),
    ]
    for runner in runners:
        runner.read(100)
    runners[-1].save()
    runners[-1].crash()
    assert [(each.name, each.tweets) for each in runners[-1].processor.view().watchlists] == [("goals", 2)]
    assert "closing bracket" in json.loads(logs["dead-letters", 0][0].value)["reason"]


def test_only_an_edited_file_undoes_edits_and_an_edit_that_comes_too_late_does_nothing():
    logs, runners = fed(to_batch([]), small_plan())

    def names_after(**label):
        logs["input", 0].append(logged(len(logs["input", 0]), None, *pack(to_batch([]), Label(**label))))
        for runner in runners:
            runner.read(100)
        return "".join(each.name for each in runners[-1].processor.view().watchlists)

    first, second = [{"name": "a"}, {"name": "b"}], [{"name": "c"}]
    assert names_after(watchlists=first, starting="worker") == "ab"
    assert names_after(edit={"name": "b"}) == "a"
    assert names_after(edit={"name": "b", "muted": True}) == "a"
    assert names_after(edit={"name": "x", "watchlist": {"name": "x", "query": "(goal"}}) == "a"
    assert len(logs["dead-letters", 0]) == 1
    assert names_after(watchlists=first, starting="worker") == "a"
    assert names_after(watchlists=first) == "ab"  # `wowcast change` always applies
    assert names_after(watchlists=second) == "c"
    assert names_after(edit={"name": "d", "watchlist": {"name": "d"}}) == "cd"
    for file in first, second:
        assert names_after(watchlists=file, starting="worker") == "cd"
    assert names_after(watchlists=first, starting="worker") == "ab"


def test_thresholds_change_while_running_and_outlast_a_crash():
    logs, runners = fed(to_batch([]), small_plan())

    def send(value, headers=()):
        logs["input", 0].append(logged(len(logs["input", 0]), None, value, headers))
        for runner in runners:
            runner.read(100)

    send(to_json(Event(Kind.TWEET, NOW, "before", "ana", text="Goal")))
    for thresholds in {"viral": 70}, {"alert_probability": 0.9}, {"viral": -1}, {"language": "es"}:
        send(*pack(to_batch([]), Label(thresholds=thresholds)))
    runners[-1].save()
    runners[-1].crash()
    send(to_json(Event(Kind.TWEET, NOW + 1, "after", "ana", text="Goal")))
    forecasts = [json.loads(record.value) for record in logs["forecasts", 0]]
    assert {row["tweet_id"]: row["viral"] for row in forecasts} == {"before": 12, "after": 70}
    snapshot = runners[-1].processor.view()
    assert (snapshot.viral, snapshot.alert_probability, snapshot.counts.tweets) == (70, 0.9, 2)
    assert len(logs["dead-letters", 0]) == 2
