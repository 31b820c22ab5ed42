"""Delay from produce to score on real Kafka, with the broker, two workers and the producer on this machine.

    python benchmarks/kafka_load.py LOAD [--rate 10312] [--events N] [--mode packed|plain|quiet]

LOAD is a folder with events.jsonl and follows.csv. The follows go first, untimed. A tweet's delay runs from when it
was due to be sent, so a producer that is held back hides nothing, until Kafka appended its score.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from broker import running_broker
from cluster import Cluster, until
from wowcast.agents.kafka.feeder import Feeder
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind
from wowcast.streams.formats.native import to_json
from wowcast.streams.source import Chunk

STEP = 0.1  # seconds over which the producer gathers events, as `feed --speed` does


class Timed:
    """A source whose i-th event is due i / rate seconds after the first; with no rate, at once."""

    def __init__(self, name: str, events: pa.RecordBatch, rate: float | None) -> None:
        self.name = self.identity = name
        self.total: int | None = len(events)
        self.events, self.rate, self.began = events, rate, 0.0

    def spans(self, step: float) -> Iterator[tuple[int, int]]:
        self.began, done = time.time(), 0
        while done < len(self.events):
            due = int((time.time() - self.began) * self.rate) + 1 if self.rate else len(self.events)
            if due > done:
                yield done, (done := min(due, len(self.events)))
            time.sleep(step - (time.time() - self.began) % step)

    def read(self, cursor: str = "") -> Iterator[Chunk]:
        return (Chunk(self.events[start:end], str(end)) for start, end in self.spans(STEP))


def split_load(load: Path) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """Its follow links, and its events."""
    chunks = Archive([load / "events.jsonl"], load / "follows.csv").read()
    everything = pa.concat_batches([chunk.events for chunk in chunks])
    first = int(np.argmax(everything["kind"].to_numpy() != Kind.FOLLOW))
    return everything[:first], everything[first:]


def send_packed(cluster: Cluster, source: Timed) -> None:
    with Feeder(cluster.broker, source, print) as feeder:
        feeder.greet()
        for _ in feeder.send(None, live=False, report=False, stop=lambda: False):
            pass


def send_plain(cluster: Cluster, source: Timed) -> None:
    lines = [to_json(Event(**row)) for row in source.events.to_pylist()]
    producer = cluster.broker.producer()
    for start, end in source.spans(0.002):
        for line in lines[start:end]:
            producer.send(cluster.broker.topic("input"), line, partition=0)
    producer.close()


def cpu_seconds(cluster: Cluster) -> np.ndarray:
    """Of the producer, the two workers and the broker. It needs Linux."""
    processes = [worker.popen for worker in cluster.workers.values()] + [getattr(cluster.server, "process", None)]
    stats = [Path(f"/proc/{pid}/stat") for pid in (os.getpid(), *(process.pid for process in processes if process))]
    ticks = [sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) for stat in stats if stat.exists()]
    return np.array(ticks) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("load", type=Path)
    parser.add_argument("--mode", choices=("packed", "plain", "quiet"), default="packed", help="plain is JSON")
    parser.add_argument("--rate", type=float, help="events a second (default: 10312, 2000 and 1, by mode)")
    parser.add_argument("--events", type=int, help="default: all, or a minute's worth of JSON")
    parser.add_argument("--workers", type=int, default=2)
    args, worker_options = parser.parse_known_args()
    rate = args.rate or {"packed": 10_312, "plain": 2000, "quiet": 1}[args.mode]
    links, events = split_load(args.load)
    count = args.events or (None if args.mode == "packed" else int(60 * rate))
    source = Timed("events", events[:count], rate)
    tweets = np.flatnonzero(source.events["kind"].to_numpy() == Kind.TWEET)

    with (
        tempfile.TemporaryDirectory() as folder,
        running_broker() as server,
        Cluster(server, folder, *worker_options) as cluster,
    ):
        for name in itertools.islice("abcdefgh", args.workers):
            cluster.start(name)
        cluster.ready()
        send_packed(cluster, Timed("follows", links, None))
        before, saved = cpu_seconds(cluster), cluster.workers["a"].snapshot()["health"]["checkpoints"]
        (send_packed if args.mode == "packed" else send_plain)(cluster, source)
        until(lambda: cluster.workers["a"].snapshot()["counts"]["tweets"] == len(tweets), "every score", 0.5)
        used, snapshot = cpu_seconds(cluster) - before, cluster.workers["a"].snapshot()
        scores = cluster.read("scores")

    assert [json.loads(score.value)["tweet_id"] for score in scores] == source.events["id"].take(tweets).to_pylist()
    scored = np.array([score.timestamp / 1000 for score in scores]) - source.began
    p50, p99, worst = np.percentile(scored - tweets / rate, [50, 99, 100])
    print(
        f"{args.mode}: {len(source.events):,} events offered at {rate:,g}/s, scored at {tweets[-1] / scored[-1]:,.0f}/s"
    )
    print(f"delay: median {p50:.3f} s, p99 {p99:.3f} s, worst {worst:.3f} s")
    checkpoints = snapshot["health"]["checkpoints"] - saved
    print(f"{snapshot['counts']['deliveries']:,} deliveries; {checkpoints} checkpoints of stages")
    print(f"CPU seconds of the producer, each worker and the broker: {', '.join(f'{s:.1f}' for s in used)}")


if __name__ == "__main__":
    main()
