"""Plants simulated campaigns in real streams and scores the groups found, beside the Coordination Network Toolkit's."""

import argparse
import csv
import re
import sqlite3
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean

from campaigns import CAMPAIGNS, CROWDS, Planter
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.groups.stage import GroupFinder
from wowcast.agents.settings import Settings
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind, to_batch

# The toolkit's network for each campaign that it is tried on, and its time windows in seconds.
NETWORKS = {
    "40 retweet 4 tweets in 2 min": ("co_retweet", (10, 60, 300)),
    "120 paste a text in 40 min": ("co_similar_tweet", (60, 300)),
    "30 post 3 links in 10 min": ("co_link", (60, 300, 900)),
}
WEIGHTS = 1, 2, 3


def ours(events: list[Event]) -> dict[str, tuple[set[str], bool]]:
    """Each group's members, and whether it raised an alert."""
    grouped = GroupFinder(Settings()).step(Annotator(Settings()).step(to_batch(events)))
    members, alerted = defaultdict(set), {alert.id for alert in grouped.alerts}
    for row in grouped.members.to_pylist():
        members[row["group"]].add(row["user_id"])
    return {group: (accounts, group in alerted) for group, accounts in members.items()}


def components(edges: list[tuple[str, str]]) -> list[set[str]]:
    of: dict[str, set[str]] = {}
    for one, other in edges:
        small, large = sorted((of.setdefault(one, {one}), of.setdefault(other, {other})), key=len)
        if small is not large:
            large |= small
            of.update(dict.fromkeys(small, large))
    return [group for group in {id(group): group for group in of.values()}.values() if len(group) >= 5]


def toolkit(program: str, events: list[Event]) -> Iterator[tuple[str, str, list[set[str]]]]:
    """For each campaign and setting, the connected components of five or more accounts."""
    with tempfile.TemporaryDirectory() as folder:
        table, database = Path(folder, "events.csv"), str(Path(folder, "events.db"))
        with table.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(
                ["message_id", "user_id", "username", "repost_id", "reply_id", "message", "timestamp", "urls"]
            )
            for e in (event for event in events if event.kind <= Kind.RETWEET):
                links = " ".join(e.links or re.findall(r"https?://\S+", e.text))
                writer.writerow([e.id, e.user, e.user, e.ref_id, e.reply_to, e.text, e.time, links])
        subprocess.run([program, database, "preprocess", "--format", "csv", table], check=True, capture_output=True)
        for campaign, (network, windows) in NETWORKS.items():
            for window in windows:
                flags = f"--time_window {window} --min_edge_weight 1 --n_cpus 1 --similarity_threshold 0.6".split()
                subprocess.run([program, database, "compute", network, *flags], check=True, capture_output=True)
                with closing(sqlite3.connect(database)) as connection:
                    edges = connection.execute(f"select user_1, user_2, weight from {network}_network").fetchall()
                for least in WEIGHTS:
                    kept = [(one, other) for one, other, weight in edges if weight >= least and one != other]
                    yield campaign, f"{window} s, weight {least}", components(kept)


def f1(planted: set[str], found: set[str]) -> float:
    return 2 * len(planted & found) / (len(planted) + len(found))


def share_in(others: set[str], groups: list[set[str]]) -> float:
    return len(others & set().union(*groups)) / len(others)


def score(path: Path, seeds: int, program: str | None) -> None:
    stream = [Event(**row) for chunk in Archive([path]).read() for row in chunk.events.to_pylist()]
    figures = defaultdict(list)
    for seed in range(seeds):
        planter = Planter(stream, seed)
        planted = {
            name: plant(planter) for name, plant in (CAMPAIGNS | CROWDS).items() if not program or name in NETWORKS
        }
        events = sorted(stream + planter.added, key=lambda event: event.time)
        others = {event.user for event in events} - set().union(*planted.values())
        found = ours(events).values()
        for name, accounts in planted.items():
            best, alerted = max(((f1(accounts, group), alerted) for group, alerted in found), default=(0, False))
            figures[name, "F1, alerts"].append((best, alerted and best > 0.5))
        figures["other accounts in groups", "share"].append((share_in(others, [group for group, _ in found]),))
        for name, setting, groups in toolkit(program, events) if program else ():
            best = max((f1(planted[name], group) for group in groups), default=0)
            figures[name, f"toolkit at {setting}: F1, others"].append((best, share_in(others, groups)))
    print(path.name)
    for (name, meaning), rows in figures.items():
        print(f"  {name:42} {meaning:42}", *(f"{mean(column):.4f}" for column in zip(*rows, strict=True)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--toolkit", metavar="PROGRAM", help="its `compute_networks`; plants three campaigns only")
    args = parser.parse_args()
    for stream_path in args.streams:
        score(stream_path, args.seeds, args.toolkit)
