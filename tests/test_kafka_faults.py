"""Every kind of fault, on real Kafka. `benchmarks/faults.py` inflicts many more, on three brokers."""

from broker import NamedBroker
from cluster import (
    FAULTS,
    Cluster,
    assert_unharmed,
    kill_worker,
    replay,
    restart_broker,
    suffer,
    wipe_disk,
    write_match,
)


def test_one_of_each_fault_leaves_no_mark(server, tmp_path):
    events = tmp_path / "match.jsonl"
    seconds = write_match(events, 40_000)
    replay(events, "--out", tmp_path / "replayed")
    with Cluster(server, tmp_path, "--checkpoint-seconds", 5) as cluster:
        cluster.start("a"), cluster.start("b"), cluster.ready()
        cluster.feed(events, "--out", tmp_path / "fed", "--speed", seconds / 900)
        cluster.flowing()
        other = {"a": "b", "b": "a"}
        suffer(cluster, kill_worker, other[cluster.holder("monitor")])
        for fault in FAULTS:
            if fault is not restart_broker or not isinstance(server, NamedBroker):
                suffer(cluster, fault, cluster.holder("annotate" if fault is wipe_disk else "monitor"))
        cluster.feeder.stop()
        assert cluster.feed(events, "--out", tmp_path / "fed").wait() == 0, cluster.feeder.log
        assert assert_unharmed(cluster, tmp_path / "fed", tmp_path / "replayed") > 5
