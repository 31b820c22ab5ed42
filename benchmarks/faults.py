"""Random faults, one after another, on real Kafka under load; then checks the results against `replay`.

    python benchmarks/faults.py [--faults 20] [--seed 0] [--events FILE --follows FILE --speed X]

A fault's recovery time is the longest silence of the results topic from the fault until results flow again.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from broker import own_broker
from cluster import FAULTS, Cluster, assert_unharmed, replay, suffer, write_match

SECONDS_PER_FAULT = 45  # the simulated match is stretched to outlast the faults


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

    with tempfile.TemporaryDirectory() as temporary, own_broker() as server:
        folder = args.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        inputs, speed = [args.events, *(["--follows", args.follows] if args.follows else [])], args.speed
        if not args.events:
            inputs = [folder / "match.jsonl"]
            speed = write_match(inputs[0], 100_000, args.seed) / (SECONDS_PER_FAULT * args.faults)
        replay(*inputs, "--out", folder / "replayed")
        with Cluster(server, folder, "--checkpoint-seconds", args.checkpoint_seconds) as cluster:
            cluster.start("a"), cluster.start("b"), cluster.ready()
            cluster.feed(*inputs, "--out", folder / "fed", "--speed", speed)
            cluster.flowing()
            history = []
            for fault in faults:
                time.sleep(chance.uniform(0, 3))
                began, victim = time.time(), chance.choice("ab")
                print(f"{fault.__name__} {victim}", file=sys.stderr, flush=True)
                suffer(cluster, fault, victim)
                history.append((fault.__name__, began, time.time()))
            cluster.feeder.stop()
            assert cluster.feed(*inputs, "--out", folder / "fed").wait() == 0, cluster.feeder.log
            alerts = assert_unharmed(cluster, folder / "fed", folder / "replayed")
            # A monitor that has gone back to a checkpoint repeats itself, which is not yet recovery.
            firsts = {json.loads(record.key)[1]: record.timestamp / 1000 for record in cluster.read("results")[::-1]}
            times = sorted(firsts.values())

    recoveries: dict[str, list[float]] = {}
    for name, began, ended in history:
        silence = max(b - a for a, b in itertools.pairwise(times) if b > began and a < ended)
        recoveries.setdefault(name, []).append(silence)
    print(f"{len(faults)} faults: no event lost or applied twice; {alerts} alerts, each under one id")
    for name, silences in sorted(recoveries.items()):
        print(f"{name:20} recovered in {', '.join(f'{silence:.1f}' for silence in silences)} s")


if __name__ == "__main__":
    main()
