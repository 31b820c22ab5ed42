"""The same events through `quix_job` and through two workers, on one Kafka, with the results compared.

Quix Streams gets a short part of the load. For both, start-up and the follow links are not timed. Ours runs from the
first send to the last result, and theirs from when its whole input is in Kafka.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from broker import NamedBroker, own_broker
from clocks import Line, timed
from cluster import Cluster
from kafka_load import Timed, split_load
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.kafka.feeder import Feeder
from wowcast.agents.messages import Results
from wowcast.agents.settings import Settings
from wowcast.models.text.terms import BIGRAM
from wowcast.streams.events import Kind
from wowcast.streams.kafka.broker import Broker

EVENTS = 40_000


def _messages(events: pa.RecordBatch) -> Iterator[dict]:
    annotated = Annotator(Settings()).step(events)
    for event, row in zip(annotated.events.to_pylist(), annotated.rows, strict=True):
        terms: tuple[list, list] = [], []
        for code, share, *_ in annotated.terms[row["first_term"] :][: row["terms"]].tolist():
            terms[code >> 8 >= BIGRAM].append((str(code >> 8), code & 255, share))
        if event["kind"] == Kind.TWEET:
            topics = dict(zip(map(str, row["topics"]), row["topic_weights"].tolist(), strict=True))
            yield {"kind": "tweet", "id": event["id"], "author": event["user"], "terms": terms, "topics": topics}
        else:
            yield {
                "kind": "retweet",
                "id": event["ref_id"],
                "author": event["ref_user"],
                "reader": event["user"],
                "terms": terms,
            }


def _theirs(server: NamedBroker, links: pa.RecordBatch, events: pa.RecordBatch, folder: Path) -> tuple[float, list]:
    broker = Broker((server.address,), "quix")
    with broker.admin() as admin:
        admin.create_topics(
            {broker.topic(name): {"num_partitions": 1} for name in ("input", "output")}, wait_for_metadata=True
        )

    def through(messages: list[dict], mark: str) -> float:
        with closing(broker.producer()) as producer:
            for message in *messages, {"kind": "mark", "author": mark, "reader": mark}:
                producer.send(broker.topic("input"), json.dumps(message).encode(), key=message["author"].encode())
        sent = time.time()
        for _ in range(3600):
            if (last := broker.record_at("output", -1)) and json.loads(last.value)["reader"] == mark:
                return time.time() - sent
            time.sleep(0.5)
        raise TimeoutError

    followers = pa.table(links).group_by("ref_user").aggregate([("user", "list")]).to_pydict().values()
    job = [sys.executable, Path(__file__).with_name("quix_job.py"), server.address, folder / "quix"]
    with (folder / "quix.log").open("w") as log, subprocess.Popen(job, stdout=log, stderr=log) as process:
        try:
            through(
                [{"kind": "follows", "author": a, "followers": f} for a, f in zip(*followers, strict=True)], "ready"
            )
            seconds = through(list(_messages(events)), "done")
        finally:
            process.kill()
    cluster = Cluster(server, folder)
    cluster.broker = broker
    return seconds, cluster.messages("output")


def _ours(
    server: NamedBroker, links: pa.RecordBatch, events: pa.RecordBatch, folder: Path, *options: str
) -> tuple[float, list[Results]]:
    with Cluster(server, tempfile.mkdtemp(dir=folder), *options) as cluster:
        cluster.start("a"), cluster.start("b"), cluster.ready()
        for name, batch in ("links", links), ("events", events):
            with Feeder(cluster.broker, Timed(name, batch, None), print) as feeder:
                feeder.greet()
                seconds, outcomes = timed(lambda: list(feeder.send(None, False, False, lambda: False)))
    return seconds, [outcome.results for outcome in outcomes]


def _check(theirs: list[dict], ours: list[Results]) -> int:
    rows = [row for results in ours for row in results.deliveries.to_pylist()]
    surprise = {(row["id"], row["reader"]): row["surprise"] for row in theirs if row["kind"] == "tweet"}
    assert len(rows) == len(surprise)
    assert all(math.isclose(row["surprise"], surprise[row["tweet_id"], row["reader"]], rel_tol=1e-3) for row in rows)
    assert sum(row.get("observations", 0) for row in theirs) == sum(results.counts.observations for results in ours)
    return len(rows)


def measure(load: Path, folder: Path) -> Iterator[Line]:
    links, events = split_load(load)
    part = events[:EVENTS]
    needed = links.filter(pc.is_in(links["ref_user"], part["user"].filter(pc.equal(part["kind"], Kind.TWEET))))
    with own_broker() as server:
        theirs, their_rows = _theirs(server, needed, part, folder)
        ours, results = _ours(server, needed, part, folder, "--deliveries")
        count = _check(their_rows, results)
        yield f"Quix Streams, {EVENTS:,} events, {count:,} deliveries", theirs, f"{count / theirs:,.0f} deliveries/s"
        yield (
            "Two workers, the same events",
            ours,
            f"{theirs / ours:.0f}× its rate; same deliveries, surprise and observations",
        )
        seconds = _ours(server, links, events, folder)[0]
        yield "Two workers, the load's events, flat out", seconds, f"{len(events) / seconds:,.0f} events/s"
