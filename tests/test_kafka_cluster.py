"""Workers and feeders on real Kafka."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from asking import assert_answers_questions
from broker import NamedBroker, free_port
from cluster import (
    Cluster,
    assert_histories_are_whole,
    assert_same_but_for_learning,
    assert_same_counts,
    replay,
    rows,
    spread_over,
    until,
    write_match,
)
from kafka import KafkaProducer
from released import NoRelease, differences, halves, resumed_in_process, resumed_on_kafka, run_current
from wowcast.agents.kafka.wire import cut, expand


def produce(cluster, *messages, aborted=False):
    """As anyone's producer might: compressed, and in a transaction."""
    producer = KafkaProducer(bootstrap_servers=cluster.server.address, transactional_id="x", compression_type="gzip")
    producer.init_transactions()
    producer.begin_transaction()
    for message in messages:
        value = message if isinstance(message, bytes) else json.dumps(message).encode()
        producer.send(cluster.broker.topic("input"), value)
    producer.flush()
    producer.abort_transaction() if aborted else producer.commit_transaction()
    producer.close()


def visible_files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def scores(cluster):
    return {score["tweet_id"]: score for score in cluster.messages("scores")}


class TestOneWorker:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls, server, tmp_path_factory):
        with Cluster(server, tmp_path_factory.mktemp("one"), "--shards", 1, "--deliveries", "--viral", 20) as cluster:
            cluster.start("a"), cluster.ready()
            yield cluster

    def test_with_one_shard_feed_writes_the_very_files_of_replay_however_often_it_is_run(self, cluster, tmp_path):
        events = tmp_path / "match.jsonl"
        write_match(events, 1000)
        with events.open("a") as file:
            file.write("not a tweet\n")
        replay(events, "--out", tmp_path / "replayed", "--deliveries", "--viral", 20)
        expected = visible_files(tmp_path / "replayed")
        for out in "fed", "fed", "elsewhere":
            assert cluster.feed(events, "--out", tmp_path / out).wait() == 0, cluster.feeder.log
            written = visible_files(tmp_path / out)
            assert written.keys() == expected.keys()
            assert {name for name in expected if written[name] != expected[name]} <= {"report.html", "snapshot.json"}
        assert len(cluster.read("scores")) == len(rows(tmp_path / "fed", "tweets.csv"))

    def test_a_feed_that_is_hung_up_on_goes_on_and_another_adds_to_its_folder(self, cluster, tmp_path):
        def tweets(name, *seconds):
            records = ({"id": f"{name}{n}", "time": 1.45e9 + n, "user": "cy", "text": "Polls close"} for n in seconds)
            (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
            return tmp_path / name

        first, out = tweets("first", 0, 1, 3000), tmp_path / "out"
        cluster.feed(first, "--out", out, "--speed", 10)
        until(lambda: (out / "tweets.csv").exists() and len(rows(out, "tweets.csv")) == 2, "the first tweets")
        assert cluster.feeder.stop(signal.SIGHUP) == 128 + signal.SIGHUP
        assert not (out / "summary.json").exists()
        for source in first, tweets("second", 3001), first:
            assert cluster.feed(source, "--out", out).wait() == 0, cluster.feeder.log
        assert [row["tweet_id"] for row in rows(out, "tweets.csv")] == ["first0", "first1", "first3000", "second3001"]
        assert '"source":"first, then second' in (out / "report.html").read_text()

    def test_a_tweet_whose_deliveries_fill_many_messages(self, cluster, tmp_path):
        (tmp_path / "follows.csv").write_text("follower,followee\n" + "".join(f"fan{i},star\n" for i in range(200_000)))
        (tmp_path / "tweet.jsonl").write_text(json.dumps({"id": "big", "time": 1e9, "user": "star", "text": "Hello"}))
        feeder = cluster.feed(
            tmp_path / "tweet.jsonl", "--follows", tmp_path / "follows.csv", "--out", tmp_path / "fed"
        )
        assert feeder.wait() == 0, feeder.log
        assert len({row["reader"] for row in rows(tmp_path / "fed", "deliveries.csv")}) == 200_000
        assert any(json.loads(record.key)[-1] > 1 for record in cluster.read("results"))

    def test_plain_json_goes_in_and_comes_out_and_a_quiet_stream_gets_its_forecasts(self, cluster):
        tweet = {"id": "plain", "time": time.time() - 55, "user": "ana", "text": "What a goal!"}
        produce(cluster, tweet | {"id": "aborted"}, aborted=True)
        produce(cluster, b"{broken", {"type": "follow", "time": tweet["time"], "user": "bo", "target": "ana"}, tweet)
        until(lambda: "plain" in scores(cluster), "a score", 0.5)
        assert scores(cluster)["plain"].items() >= {"user": "ana", "text": "What a goal!", "audience": 1}.items()
        assert "aborted" not in scores(cluster)
        letter = cluster.messages("dead-letters")[-1]
        assert letter["record"] == "{broken" and "not valid JSON" in letter["reason"]

        def ages():
            return [row["age"] for row in cluster.messages("forecasts") if row["tweet_id"] == "plain"]

        until(lambda: ages()[:2] == [0, 60], "the forecast at one minute", 1)
        until(lambda: cluster.workers["a"].snapshot()["health"]["rejected"] == len(cluster.read("dead-letters")), "it")

    def test_a_status_message_that_cannot_be_read_does_not_stop_the_dashboard(self, cluster):
        unreadable = [(None, b"nonsense", ()), *cut(b"\x02nonsense", "stranger", 0), *cut(b"\x7f" * 20, "later", 0)]
        producer = cluster.broker.producer()
        for key, value, _ in unreadable:
            producer.send(cluster.broker.topic("status"), value, key).get(30)
        producer.close()
        before = cluster.workers["a"].snapshot()["counts"]["tweets"]
        produce(cluster, {"id": "noticed", "time": time.time(), "user": "ana", "text": "Still here"})
        until(lambda: cluster.workers["a"].snapshot()["counts"]["tweets"] > before, "the dashboard to move on")

    def test_an_erased_person_leaves_the_checkpoints_the_logs_and_the_disk(self, cluster):
        name = "q7zk2xw9vj4mhb6y"  # compression leaves a string like this as it is
        produce(cluster, {"id": "secret", "time": time.time(), "user": "7", "handle": name, "text": f"I am {name}"})

        def places():
            found = {
                "disk" for path in (cluster.folder / "a").rglob("*.*") if path.is_file() and has(path.read_bytes())
            }
            for topic in "shard-state", "monitor-state", "annotate-state":
                compacted = {record.key: record.value for record in cluster.read(topic)}
                found |= {topic for value in compacted.values() if value and has(expand(value))}
            for topic in "events", "to-shards", "to-monitor":
                found |= {topic for record in cluster.read(topic) if has(record.value)}
            return found | ({"dashboard"} if name in json.dumps(cluster.workers["a"].snapshot()) else set())

        def has(data):
            return name.encode() in data

        unknown = cluster.run("erase", "nobody")
        assert unknown.wait() == 1 and "holds nobody called" in unknown.log
        assert {"disk", "shard-state", "monitor-state"} <= places()
        assert cluster.run("erase", f"@{name}").wait() == 0
        assert places() <= {"dashboard"}
        until(lambda: name not in json.dumps(cluster.workers["a"].snapshot()), "the dashboard to forget")

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["worker", "--deliveries", "--viral", 30], "--viral 20, not 30"),
            (["worker", "--deliveries", "--viral", 20, "--shards", 2], "--shards 1, not 2"),
            (["worker", "--deliveries", "--viral", 20, "--retention", 2], "retention.ms=86400000, and needs 7200000"),
            (["feed", "--demo", "--language", "es"], "--language en, not es"),
        ],
    )
    def test_other_settings_are_refused(self, cluster, arguments, words):
        process = cluster.run(*arguments)
        assert process.wait() == 1 and words in process.log and "Traceback" not in process.log

    def test_a_folder_of_state_is_for_one_worker(self, cluster):
        process = cluster.run("worker", "--state", cluster.folder / "a")
        assert process.wait() == 1 and "another worker is using" in process.log

    def test_without_its_broker_a_worker_is_not_ready_and_then_goes_on(self, cluster):
        if isinstance(cluster.server, NamedBroker):
            pytest.skip("someone else's broker cannot be stopped")
        worker = cluster.workers["a"]
        cluster.server.stop()
        try:
            until(lambda: "cannot reach Kafka" in worker.get("/readyz")[1]["problem"], "the worker to notice")
            assert worker.get("/readyz")[0] == 503
        finally:
            cluster.server.start()
        produce(cluster, {"id": "after", "time": time.time(), "user": "ana", "text": "Back"})
        until(lambda: "after" in scores(cluster), "a score", 0.5)
        cluster.ready()
        assert worker.stop(signal.SIGTERM) == 0


def test_a_pipeline_that_the_release_began_goes_on_under_these_workers(server, tmp_path, unavailable):
    write_match(tmp_path / "match.jsonl", 2000)
    first, second, flags = *halves(tmp_path / "match.jsonl", tmp_path), ["--viral", 10]
    try:
        expected = resumed_in_process(first, second, tmp_path / "local", flags, run_current)
    except NoRelease as error:
        unavailable(str(error))
    found = resumed_on_kafka(server, first, second, tmp_path / "kafka", flags)
    assert [line for line in differences(found, expected, ["tweets.csv"]) if line.startswith("tweets")] == []
    assert_same_counts(found, expected)


FRAGILE = """
from wowcast.agents.annotate.stage import Annotator
step = Annotator.step
Annotator.step = lambda self, events: [][0] if "poison" in events["text"].to_pylist() else step(self, events)
"""


def test_an_event_that_crashes_a_stage_goes_to_the_dead_letters_and_the_worker_goes_on(server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FRAGILE)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with Cluster(server, tmp_path) as cluster:
        worker = cluster.run("worker", "--shards", 1, "--state", tmp_path / "a", env=os.environ | {"PYTHONPATH": path})
        worker.says("running monitor")
        produce(cluster, *({"id": text, "time": 1e9, "user": "ana", "text": text} for text in ("a", "poison", "b")))
        until(lambda: list(scores(cluster)) == ["a", "b"], "the other tweets' scores", 1)
        (letter,) = cluster.messages("dead-letters")
        assert "IndexError" in letter["reason"] and json.loads(letter["record"])["id"] == "poison"
        assert worker.running() and "Traceback" not in worker.log


def test_a_workers_history_is_whole_after_it_is_killed_and_after_it_loses_its_disk(server, tmp_path):
    seconds = write_match(tmp_path / "match.jsonl", 3000)
    with Cluster(server, tmp_path, "--shards", 1) as cluster:
        cluster.start("a"), cluster.ready()
        cluster.feed(tmp_path / "match.jsonl", "--out", tmp_path / "fed", "--speed", seconds / 900)
        cluster.flowing()
        cluster.feeder.stop(), cluster.workers["a"].stop()
        cluster.start("a")
        assert cluster.feed(tmp_path / "match.jsonl", "--out", tmp_path / "fed").wait() == 0, cluster.feeder.log
        assert_histories_are_whole(cluster, tmp_path / "fed")
        cluster.workers.pop("a").stop()
        cluster.start("with no state")
        assert_histories_are_whole(cluster, tmp_path / "fed")
    replay(tmp_path / "match.jsonl", "--out", tmp_path / "replayed")
    assert visible_files(tmp_path / "fed" / "history") == visible_files(tmp_path / "replayed" / "history")


def test_a_topic_of_the_wrong_shape_is_refused(server, tmp_path):
    with Cluster(server, tmp_path) as cluster:
        with cluster.broker.admin() as admin:
            admin.create_topics({cluster.broker.topic("input"): {"num_partitions": 3}}, wait_for_metadata=True)
        worker = cluster.start("a")
        assert worker.wait() == 1 and "input has 3 partitions, and needs 1" in worker.log
        assert f"feed --topic {cluster.broker.topic('input')}" in worker.log


def test_a_users_own_topic_is_merged_by_time_and_read_once(server, tmp_path):
    write_match(tmp_path / "match.jsonl", 2000)
    lines = (tmp_path / "match.jsonl").read_bytes().splitlines()
    by_time = {record["time"]: line for line in lines if "time" in (record := json.loads(line))}
    lines = [by_time[time] for time in sorted(by_time)] + [b"not a tweet"]
    (tmp_path / "match.jsonl").write_bytes(b"\n".join(lines))
    replay(tmp_path / "match.jsonl", "--out", tmp_path / "replayed")
    tweets = len(rows(tmp_path / "replayed", "tweets.csv"))
    with Cluster(server, tmp_path, "--shards", 1) as cluster:
        topic = f"{cluster.broker.name}-tweets"
        worker = cluster.start("a")
        missing = cluster.run("feed", "--topic", topic)
        assert missing.wait() == 1 and f"has no topic '{topic}'" in missing.log
        with cluster.broker.admin() as admin:
            admin.create_topics({topic: {"num_partitions": 12}}, wait_for_metadata=True)
        spread_over(cluster.broker, topic, lines[: len(lines) // 2], 11)  # the last partition stays silent
        cluster.feed("--topic", topic, "--out", tmp_path / "fed")
        until(lambda: worker.snapshot()["counts"]["tweets"], "the first tweets")
        cluster.feeder.stop()
        spread_over(cluster.broker, topic, lines[len(lines) // 2 : -2], 11)
        spread_over(cluster.broker, topic, lines[-2:], 1)
        cluster.feed()
        watcher = cluster.run("watch", "kafka", "--topic", topic, "--out", tmp_path / "watched", "--no-listen")
        for process, name in (cluster.feeder, "fed"), (watcher, "watched"):
            rejected = tmp_path / name / "rejected.csv"
            until(lambda path=rejected: path.exists() and "not a tweet" in path.read_text(), "the last message")
            assert process.stop(signal.SIGTERM) == 0 and "Traceback" not in process.log, process.log
            assert_same_counts(tmp_path / name, tmp_path / "replayed")
        assert worker.snapshot()["counts"]["tweets"] == tweets


def test_commands_say_that_the_broker_is_unreachable(tmp_path):
    with Cluster(NamedBroker(f"127.0.0.1:{free_port()}"), tmp_path) as cluster:
        worker, feeder = cluster.start("a"), cluster.feed("--demo")
        assert feeder.wait() == 1 and feeder.log.startswith(f"wowcast: cannot reach Kafka at {cluster.server.address}")
        worker.says("cannot reach Kafka")
        until(lambda: "cannot reach Kafka" in worker.get("/readyz")[1]["problem"], "the reason")
        assert worker.get("/readyz")[0] == 503
        assert worker.stop(signal.SIGTERM) == 0


def test_replay_and_demo_import_nothing_of_kafka(tmp_path):
    write_match(tmp_path / "match.jsonl", 200)
    script = f"""
import sys
from wowcast.cli.main import main
assert main(["replay", {str(tmp_path / "match.jsonl")!r}, "--out", {str(tmp_path / "out")!r}]) == 0
assert main(["demo", "--no-listen"]) == 0
assert not {{"faust", "kafka", "aiokafka"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, stdout=subprocess.DEVNULL)


def precision(folder, stream):
    """The average precision of p_retweet, over all deliveries."""
    with gzip.open(stream) as lines:
        retweets = {(e["retweet_of"]["id"], e["user"]) for e in map(json.loads, lines) if "retweet_of" in e}
    strings = pyarrow.csv.ConvertOptions(column_types={"tweet_id": "string", "reader": "string"})
    table = pyarrow.csv.read_csv(folder / "deliveries.csv", convert_options=strings)
    table = table.sort_by([("tweet_id", "ascending"), ("reader", "ascending")])
    pairs = pc.binary_join_element_wise(table["tweet_id"], pc.utf8_lower(table["reader"]), " ")
    hits = pc.is_in(pairs, pa.array([f"{tweet} {user.lower()}" for tweet, user in retweets])).to_numpy()
    ranks = np.flatnonzero(hits[np.argsort(-table["p_retweet"].to_numpy(), kind="stable")]) + 1
    return np.mean(np.arange(1, len(ranks) + 1) / ranks), table.select(["tweet_id", "reader", "surprise"])


def test_two_workers_and_four_shards_agree_with_replay_on_a_real_stream(server, shared, tmp_path):
    stream = shared / "streams/congress2020.jsonl.gz"
    inputs = stream, "--follows", shared / "streams/congress2020.follows.csv.gz", "--deliveries", "--viral", 5
    replay(*inputs, "--out", tmp_path / "replayed")
    with Cluster(server, tmp_path, "--shards", 4, *inputs[-3:]) as cluster:
        cluster.start("a"), cluster.start("b"), cluster.ready()
        assert cluster.feed(*inputs, "--out", tmp_path / "fed").wait() == 0, cluster.feeder.log
        assert_answers_questions(cluster)
    assert_same_but_for_learning(tmp_path / "fed", tmp_path / "replayed")
    (ours, our_rows), (theirs, their_rows) = (precision(tmp_path / name, stream) for name in ("fed", "replayed"))
    assert our_rows.equals(their_rows)
    assert ours > 0.95 * theirs


def test_one_worker_runs_every_stage_under_a_limit_on_address_space(server, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (8_000_000 * 1024,) * 2)

    write_match(tmp_path / "match.jsonl", 500)
    with Cluster(server, tmp_path) as cluster:
        worker = cluster.run("worker", "--listen", free_port(), preexec_fn=limit)
        worker.says("running monitor")
        assert cluster.feed(tmp_path / "match.jsonl", "--out", tmp_path / "out").wait() == 0, worker.log
    assert rows(tmp_path / "out", "tweets.csv")
