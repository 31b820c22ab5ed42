"""Random faults, one after another, on three real brokers under load; then checks the results against `replay`.

    python benchmarks/faults.py [--faults 20] [--seed 0] [--events FILE --follows FILE --speed X]

Tables, alerts, stories, groups, each worker's history and the notifications that reach a webhook are all checked.
A fault's recovery time is the longest silence of the results topic from the fault until results flow again.
"""

import argparse
import contextlib
import itertools
import json
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import cluster as harness
from broker import Broker, three_brokers
from cluster import Cluster, assert_unharmed, replay, suffer, until, write_match
from receivers import Webhook
from wowcast.streams.kafka.broker import Unreachable

SECONDS_PER_FAULT = 60  # the simulated match is stretched to outlast the faults


def _leader(cluster: Cluster, victim: str) -> Broker:
    """The broker that leads the input topic, or the monitor's checkpoints."""
    with cluster.broker.admin() as admin:
        (topic,) = admin.describe_topics([cluster.broker.topic("input" if victim == "a" else "monitor-state")])
    return cluster.server.nodes[topic["partitions"][0]["leader_id"] - 1]


def _rejoin(cluster: Cluster, node: Broker) -> None:
    def replicated() -> bool:
        with contextlib.suppress(Unreachable), cluster.broker.admin() as admin:
            return all(len(each["isr_nodes"]) == 3 for topic in admin.describe_topics() for each in topic["partitions"])
        return False

    node.start()
    until(replicated, "three replicas of everything", 1)


def restart_broker(cluster: Cluster, victim: str) -> Iterator[None]:
    (node := _leader(cluster, victim)).stop(signal.SIGTERM)
    yield
    _rejoin(cluster, node)


def lose_broker(cluster: Cluster, victim: str) -> Iterator[None]:
    """It is killed, and comes back without the pipeline's topics."""
    (node := _leader(cluster, victim)).stop()
    for partition in (node.folder / "data").glob(f"{cluster.broker.name}.*"):
        shutil.rmtree(partition)
    yield
    _rejoin(cluster, node)


FAULTS = *(fault for fault in harness.FAULTS if fault is not harness.restart_broker), restart_broker, lose_broker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--events", help="default: a simulated match of about 480,000 events")
    parser.add_argument("--follows")
    parser.add_argument("--speed", type=float, default=1, help="for --events, which must outlast the faults")
    parser.add_argument("--checkpoint-seconds", default="10")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and results")
    args = parser.parse_args()
    chance = random.Random(args.seed)
    faults = (list(FAULTS) + chance.choices(FAULTS, k=args.faults))[: args.faults]
    chance.shuffle(faults)

    with tempfile.TemporaryDirectory() as temporary, three_brokers() as server, Webhook() as hook:
        folder = args.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        inputs, speed = [args.events, *(["--follows", args.follows] if args.follows else [])], args.speed
        if not args.events:
            inputs = [folder / "match.jsonl"]
            speed = write_match(inputs[0], 100_000, args.seed) / (SECONDS_PER_FAULT * args.faults)
        replay(*inputs, "--out", folder / "replayed")
        (folder / "desk.toml").write_text(f'[[watchlist]]\nname = "desk"\nnotify = ["{hook.address}"]\n')
        options = "--checkpoint-seconds", args.checkpoint_seconds, "--watchlists", folder / "desk.toml"
        inputs += ["--notify", "--out", folder / "fed"]
        with Cluster(server, folder, *options) as cluster:
            cluster.start("a"), cluster.start("b"), cluster.ready()
            cluster.feed(*inputs, "--speed", speed)
            cluster.flowing()
            history = []
            for fault in faults:
                time.sleep(chance.uniform(0, 3))
                began, victim = time.time(), chance.choice("ab")
                print(f"{time.strftime('%X')} {fault.__name__} {victim}", file=sys.stderr, flush=True)
                suffer(cluster, fault, victim)
                history.append((fault.__name__, began, time.time()))
            cluster.feeder.stop()
            assert cluster.feed(*inputs).wait() == 0, cluster.feeder.log
            alerts = assert_unharmed(cluster, folder / "fed", folder / "replayed")
            told = [json.loads(line)["id"] for line in (folder / "fed/notifications.jsonl").read_bytes().splitlines()]
            until(lambda: set(hook.ids()) >= set(told), "every notification")
            assert told and set(hook.ids()) == set(told)
            repeated = len(hook.ids()) - len(told)
            # A monitor that has gone back to a checkpoint repeats itself, which is not yet recovery.
            firsts = {json.loads(record.key)[1]: record.timestamp / 1000 for record in cluster.read("results")[::-1]}
            times = sorted(firsts.values())

    recoveries: dict[str, list[float]] = {}
    for name, began, ended in history:
        silence = max(b - a for a, b in itertools.pairwise(times) if b > began and a < ended)
        recoveries.setdefault(name, []).append(silence)
    print(f"{len(faults)} faults: no event lost or applied twice; {alerts} alerts, each under one id")
    print(f"{len(told)} notifications all arrived, with {repeated} repeats")
    for name, silences in sorted(recoveries.items()):
        spread = f"{min(silences):.0f} to {max(silences):.0f} s, median {statistics.median(silences):.0f}"
        print(f"{name:20}{len(silences):4} times, recovered in {spread}")


if __name__ == "__main__":
    main()
