"""Delay from produce to score on real Kafka, with the broker, two workers and the producer on this machine.

    python benchmarks/kafka_load.py LOAD [--rate 10312] [--events N] [--mode packed|plain|quiet|topic]

LOAD is a folder with events.jsonl and follows.csv. The follows go first, untimed. A tweet's delay runs from when it
was due to be sent, so a producer that is held back hides nothing, until Kafka appended its score.

With `--mode topic`, all events wait in a topic of 12 partitions, and the time to feed the follows and then that topic
is given beside a replay's.
"""

import argparse
import asyncio
import itertools
import json
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from aiokafka import AIOKafkaProducer
from clocks import command

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from broker import running_broker
from cluster import Cluster, until
from wowcast.agents.kafka.feeder import Feeder
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind
from wowcast.streams.formats.native import to_json
from wowcast.streams.source import Chunk

PARTITIONS = 12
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


async def _produce(cluster: Cluster, source: Timed, lines: list[bytes]) -> None:
    async with AIOKafkaProducer(**cluster.broker.connection(), max_batch_size=1 << 19) as producer:
        spans = source.spans(0.01)
        while span := await asyncio.to_thread(next, spans, None):
            for line in lines[span[0] : span[1]]:
                await producer.send(cluster.broker.topic("input"), line, partition=0)


def send_plain(cluster: Cluster, source: Timed) -> None:
    asyncio.run(_produce(cluster, source, [to_json(Event(**row)) for row in source.events.to_pylist()]))


async def fill_topic(cluster: Cluster, topic: str, lines: list[bytes]) -> None:
    with cluster.broker.admin() as admin:
        admin.create_topics({topic: {"num_partitions": PARTITIONS}}, wait_for_metadata=True)
    async with AIOKafkaProducer(**cluster.broker.connection(), max_batch_size=1 << 19, linger_ms=50) as producer:
        for line in lines:
            await producer.send(topic, line, partition=zlib.crc32(line) % PARTITIONS)


def from_topic(cluster: Cluster, load: Path, links: pa.RecordBatch, tweets: int) -> None:
    topic, events = f"{cluster.broker.name}-tweets", load / "events.jsonl"
    asyncio.run(fill_topic(cluster, topic, events.read_bytes().splitlines()))
    before, began = cpu_seconds(cluster), time.time()
    send_packed(cluster, Timed("follows", links, None))
    cluster.feed("--topic", topic)
    until(lambda: cluster.workers["a"].snapshot()["counts"]["tweets"] == tweets, "every score", 1, patience=3600)
    seconds = cluster.broker.record_at("scores", -1).timestamp / 1000 - began
    used, counts = cpu_seconds(cluster) - before, cluster.workers["a"].snapshot()["counts"]
    for process in cluster.feeder, *cluster.workers.values():
        process.stop()
    replayed, _ = command("replay", events, "--follows", load / "follows.csv", "--out", cluster.folder / "out")
    print(f"{counts['deliveries']:,} deliveries in {seconds:.1f} s: {seconds / replayed:.2f} times a replay")
    print(f"CPU seconds of each worker and the broker: {', '.join(f'{s:.1f}' for s in used[1:])}")


def cpu_seconds(cluster: Cluster) -> np.ndarray:
    """Of the producer, the two workers and the broker. It needs Linux."""
    processes = [worker.popen for worker in cluster.workers.values()] + [getattr(cluster.server, "process", None)]
    stats = [Path(f"/proc/{pid}/stat") for pid in (os.getpid(), *(process.pid for process in processes if process))]
    ticks = [sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) for stat in stats if stat.exists()]
    return np.array(ticks) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("load", type=Path)
    parser.add_argument("--mode", choices=("packed", "plain", "quiet", "topic"), default="packed", help="plain is JSON")
    parser.add_argument("--rate", type=float, help="events a second (default: 10312, or 1 if quiet)")
    parser.add_argument("--events", type=int, help="default: all, or a minute's worth of JSON")
    parser.add_argument("--workers", type=int, default=2)
    args, worker_options = parser.parse_known_args()
    rate = args.rate or {"packed": 10_312, "plain": 10_312, "quiet": 1, "topic": 1}[args.mode]
    links, events = split_load(args.load)
    count = args.events or (None if args.mode in ("packed", "topic") else int(60 * rate))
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
        if args.mode == "topic":
            return from_topic(cluster, args.load, links, len(tweets))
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
