"""Workers and feeders as real processes, the faults that can befall them, and the check that none left a mark."""

import collections
import contextlib
import csv
import itertools
import json
import math
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
import zlib
from pathlib import Path

from broker import free_port
from wowcast.agents.kafka.envelopes import Outcome
from wowcast.agents.kafka.wire import decode, stamp_of
from wowcast.api import History
from wowcast.streams.events import Event
from wowcast.streams.formats.native import to_json
from wowcast.streams.kafka.broker import Broker, Unreachable
from wowcast.streams.match import Match

WOWCAST = [sys.executable, "-m", "wowcast.cli"]
PATIENCE = 120  # seconds; enough for a busy machine to compile the kernels
COUNTS = "tweets", "retweets", "likes", "follows", "duplicates", "deliveries", "observations", "positives", "rejected"


def until(condition, what, pause=0.1, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def write_match(path, size, seed=0):
    """A simulated match as a file. Returns its length in seconds."""
    events = [Event(**row) for row in Match(seed=seed, size=size).events.to_pylist()]
    Path(path).write_bytes(b"".join(to_json(event) + b"\n" for event in events))
    times = [event.time for event in events if event.time == event.time]
    return max(times) - min(times)


def replay(*arguments):
    subprocess.run([*WOWCAST, "replay", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def spread_over(broker, topic, lines, partitions):
    """As a producer with keys would, though the same on every run."""
    with contextlib.closing(broker.producer()) as producer:
        for line in lines:
            producer.send(topic, line, partition=zlib.crc32(line) % partitions)


class Process:
    def __init__(self, arguments, log, **options):
        self.path = Path(log)
        with self.path.open("w") as out:
            self.popen = subprocess.Popen([*WOWCAST, *map(str, arguments)], stdout=out, stderr=out, **options)

    @property
    def log(self):
        return self.path.read_text()

    def running(self):
        return self.popen.poll() is None

    def wait(self):
        return self.popen.wait(PATIENCE)

    def stop(self, how=signal.SIGKILL):
        self.popen.send_signal(how)
        return self.wait()

    def says(self, words):
        until(lambda: words in self.log or not self.running(), f"{words!r} in {self.path}")
        assert words in self.log, self.log


class Worker(Process):
    token = ""

    def get(self, path):
        """The status and JSON of an answer, or 0 if it is not listening."""
        assert self.running(), self.log
        if not (urls := re.findall(r"dashboard at (\S+)", self.log)):
            return 0, None
        try:
            request = urllib.request.Request(urls[-1] + path, headers={"Authorization": f"Bearer {self.token}"})
            with urllib.request.urlopen(request, timeout=30) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as answer:
            return answer.code, json.load(answer)
        except OSError:
            return 0, None

    def snapshot(self):
        return until(lambda: (answer := self.get("/api/snapshot"))[0] == 200 and answer[1], "a snapshot")


class Cluster:
    """A pipeline with a name of its own. `options` go to every worker."""

    def __init__(self, server, folder, *options, connection=None):
        self.server, self.folder, self.options = server, Path(folder), options
        self.broker = Broker(tuple(server.address.split(",")), f"test-{uuid.uuid4().hex[:8]}")
        self.connection = [*(connection or ["--broker", server.address]), "--name", self.broker.name]
        self.workers, self.feeder, self._feeding = {}, None, ()
        self._processes, self._numbers = [], itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.stop()

    def run(self, command, *arguments, kind=Process, **options):
        log = self.folder / f"{next(self._numbers):02}-{command}.log"
        self._processes.append(kind([command, *self.connection, *arguments], log, **options))
        return self._processes[-1]

    def start(self, name):
        own = "--state", self.folder / name, "--listen", free_port(), "--verbose"
        self.workers[name] = self.run("worker", *own, *self.options, kind=Worker)
        return self.workers[name]

    def ready(self):
        def all_ready():
            answers = [worker.get("/api/health") for worker in self.workers.values()]
            return all(status == 200 and h["ready"] and h["workers"] == len(answers) for status, h in answers)

        until(all_ready, "the workers to be ready", 0.3)

    def feed(self, *arguments):
        self._feeding = arguments or self._feeding
        self.feeder = self.run("feed", *self._feeding)
        return self.feeder

    def read(self, purpose):
        """Every record that a topic has now."""
        with self.broker.reading(purpose) as consumer:
            records, offsets = [], self.broker.span(consumer, purpose)
            while offsets and (not records or records[-1].offset < offsets[-1]):
                records += consumer.poll(1000, max_records=100_000).get(self.broker.partition(purpose), [])
            return records

    def messages(self, purpose):
        return [json.loads(record.value) for record in self.read(purpose)]

    def flowing(self):
        """Wait until something that is sent after this call has been scored."""

        def last(purpose):
            with contextlib.suppress(Unreachable):  # a lost broker's partitions have no leader for a while
                return self.broker.record_at(purpose, -1)

        sent = until(lambda: last("input"), "the input topic").offset + 1

        def scored():
            assert self.feeder.running(), f"the feed ended before the faults did:\n{self.feeder.log}"
            record = last("results")
            stamp = record and stamp_of(record.key)
            whole = stamp and stamp.source == "monitor" and stamp.parts == 1
            return whole and decode(record.value, Outcome).envelope.end > sent + 2

        until(scored, "results", 0.5)

    def holder(self, task):
        """The name of the worker that took a stage over most lately."""
        lines = {name: re.findall(rf"(.*) running {task} ", worker.log) for name, worker in self.workers.items()}
        return max(lines, key=lambda name: lines[name][-1:])


# Each fault begins and ends with two workers, "a" and "b". It yields once the harm is done, when the pipeline
# should recover without further help; what follows puts things back.


def kill_worker(cluster, victim):
    cluster.workers.pop(victim).stop()
    yield
    cluster.start(victim)


def kill_in_checkpoint(cluster, victim):
    worker = cluster.workers.pop(victim)

    def saving():
        return re.findall(r" (saving|saved) (?:shard|annotate)", worker.log)[-1:] == ["saving"]

    while worker.running():
        until(saving, "a checkpoint", 0.01)
        worker.popen.send_signal(signal.SIGSTOP)
        worker.stop() if saving() else worker.popen.send_signal(signal.SIGCONT)
    yield
    cluster.start(victim)


def freeze_worker(cluster, victim):
    """It wakes after its stages have gone elsewhere, and does not know."""
    worker = cluster.workers.pop(victim)
    worker.popen.send_signal(signal.SIGSTOP)
    yield
    worker.popen.send_signal(signal.SIGCONT)
    cluster.workers[victim] = worker


def join_worker(cluster, victim):
    cluster.start("c").says(" running ")
    yield
    cluster.ready()
    assert cluster.workers.pop("c").stop(signal.SIGTERM) == 0


def leave_worker(cluster, victim):
    assert cluster.workers.pop(victim).stop(signal.SIGTERM) == 0
    yield
    cluster.start(victim)


def wipe_disk(cluster, victim):
    cluster.workers.pop(victim).stop()
    shutil.rmtree(cluster.folder / victim)
    cluster.start(victim)
    yield


def damage_disk(cluster, victim):
    cluster.workers.pop(victim).stop()
    for path in (cluster.folder / victim).rglob("*.sst"):
        path.write_bytes(path.read_bytes()[:100])
    cluster.start(victim)
    yield


def restart_broker(cluster, victim):
    cluster.server.stop(signal.SIGKILL if victim == "a" else signal.SIGTERM)
    cluster.server.start()
    yield


def kill_feeder(cluster, victim):
    cluster.feeder.stop()
    cluster.feed()
    yield


FAULTS = (
    kill_worker,
    kill_in_checkpoint,
    freeze_worker,
    join_worker,
    leave_worker,
    wipe_disk,
    damage_disk,
    restart_broker,
    kill_feeder,
)


def suffer(cluster, fault, victim):
    steps = fault(cluster, victim)
    next(steps)
    cluster.flowing()
    next(steps, None)
    cluster.ready()
    cluster.flowing()


def rows(folder, name):
    with Path(folder, name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def alerts(folder):
    names = "alerts.jsonl", "resolutions.jsonl"
    return [json.loads(line) for name in names for line in Path(folder, name).read_bytes().splitlines()]


def assert_same_counts(fed, replayed):
    ours, theirs = (json.loads(Path(folder, "summary.json").read_text()) for folder in (fed, replayed))
    assert {key: ours[key] for key in COUNTS} == {key: theirs[key] for key in COUNTS}
    for name, columns in ("tweets.csv", "tweet_id time user text audience"), ("forecasts.csv", "tweet_id age retweets"):
        # At one hour, whether a tweet with no retweet has a row depends on what was learned.
        ours, theirs = (
            [r for r in rows(f, name) if (r.get("age"), r.get("retweets")) != ("3600", "0")] for f in (fed, replayed)
        )
        ours, theirs = ([[row[key] for key in columns.split()] for row in table] for table in (ours, theirs))
        assert len(ours) == len(theirs) > 0, name
        assert next((pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]), None) is None, name


def assert_same_but_for_learning(fed, replayed):
    """Shards hear of each other's learning a little late. Nothing else may differ."""
    assert_same_counts(fed, replayed)
    for ours, theirs in zip(rows(fed, "tweets.csv"), rows(replayed, "tweets.csv"), strict=True):
        # Sums over the audience are added in another order.
        assert math.isclose(float(ours["surprise"] or 0), float(theirs["surprise"] or 0), rel_tol=1e-3, abs_tol=1e-4)
    ours, theirs = ([alert for alert in alerts(f) if alert["kind"] == "moment"] for f in (fed, replayed))
    assert ours == theirs
    assert rows(fed, "groups.csv") == rows(replayed, "groups.csv")
    columns = "story", "title", "first_time", "tweets", "retweets", "accounts"
    ours, theirs = ([[row[key] for key in columns] for row in rows(f, "stories.csv")] for f in (fed, replayed))
    assert ours == theirs


def assert_histories_are_whole(cluster, fed):
    """Each worker's own, whatever it has been through, is the one that the feeder wrote."""
    with History(fed) as history:
        expected = history.search(limit=1000), history.alerts(limit=1000), history.volume()
    paths = "/api/search?limit=1000", "/api/history/alerts?limit=1000", "/api/volume"
    for name, worker in cluster.workers.items():
        until(lambda w=worker: tuple(w.get(path)[1] for path in paths) == expected, f"the history of {name}", 0.5)


def assert_unharmed(cluster, fed, replayed):
    """Returns the number of alerts. The topics may repeat a message after a fault, but never change one."""
    assert_same_but_for_learning(fed, replayed)
    summary = json.loads(Path(replayed, "summary.json").read_text())
    worker, keys = cluster.workers["a"], [key for key in COUNTS if key != "rejected"]
    until(lambda: all(worker.snapshot()["counts"][key] == summary[key] for key in keys), "the monitor's own counts")

    assert_histories_are_whole(cluster, fed)

    published = collections.defaultdict(dict)
    for topic in "scores", "alerts":
        for record in cluster.read(topic):
            assert published[topic].setdefault(record.headers[0][1], record.value) == record.value
    scores, sent = ([json.loads(value) for value in published[topic].values()] for topic in ("scores", "alerts"))
    assert [score["tweet_id"] for score in scores] == [row["tweet_id"] for row in rows(fed, "tweets.csv")]
    sent, written = (sorted((alert["id"], alert["status"]) for alert in found) for found in (sent, alerts(fed)))
    assert sent == written
    assert len(set(sent)) == len(sent)
    assert {(id, "firing") for id, _ in sent} <= set(sent)
    counts = worker.snapshot()["counts"]
    fired = sum(
        counts[kind] for kind in ("viral_alerts", "moments", "story_alerts", "pile_on_alerts", "coordination_alerts")
    )
    assert sum(status == "firing" for _, status in sent) == fired
    return fired
