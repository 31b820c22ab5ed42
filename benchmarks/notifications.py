"""Scores the default notifications of real matches: how many, how soon after goals, and which top tweets they name.

The folder holds NAME.jsonl.gz for each match, and events.json with each one's incidents: {"NAME": [{"kind", "time"}]}.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import pyarrow as pa
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.messages import Notification
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind

IN_TIME = 60  # seconds
TOP = 10


class Score(NamedTuple):
    notifications: int
    delays: list[float]  # of the goals and red cards that had one in time
    incidents: int
    named: list[tuple[float, float]]  # each top tweet's seconds since its first retweet, and share of retweets by then


def score(batches: Iterable[pa.RecordBatch], sent: list[Notification], incidents: list[dict]) -> Score:
    retweets = defaultdict(list)
    for events in batches:
        events = events.filter(events["kind"].to_numpy() == Kind.RETWEET)
        for tweet, time in zip(events["ref_id"].to_pylist(), events["time"].to_pylist(), strict=True):
            retweets[tweet].append(time)
    named_at = {tweet: each.time for each in reversed(sent) for tweet in each.tweet_ids}
    top = sorted(retweets, key=lambda tweet: -len(retweets[tweet]))[:TOP]
    named = [
        (named_at[t] - retweets[t][0], mean(at <= named_at[t] for at in retweets[t])) for t in top if t in named_at
    ]
    times = [incident["time"] for incident in incidents if incident["kind"] in ("goal", "red card")]
    delays = [min((each.time - time for each in sent if each.time >= time), default=IN_TIME + 1) for time in times]
    return Score(len(sent), [delay for delay in delays if delay <= IN_TIME], len(times), named)


def show(scores: dict[str, Score]) -> None:
    for name, each in scores.items():
        print(
            f"{name}: {each.notifications} notifications, {len(each.delays)} of {each.incidents} goals and red cards,"
            f" {len(each.named)} of the top {TOP} tweets"
        )
    delays = [delay for each in scores.values() for delay in each.delays]
    ages, shares = zip(*(tweet for each in scores.values() for tweet in each.named), strict=True)
    print(
        f"Goals and red cards: {len(delays)} within {IN_TIME} s, at a median of {median(delays):.0f} s."
        f" Top tweets: {len(ages) / len(scores):.2f} a match, at a median of {median(ages):.0f} s"
        f" after their first retweet, with {median(shares):.0%} of their retweets in."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    scores = {}
    for name, incidents in json.loads((folder / "events.json").read_text()).items():
        batches = [chunk.events for chunk in Archive([folder / f"{name}.jsonl.gz"]).read()]
        sent = [each for results in Pipeline().run(batches) for each in results.notifications]
        scores[name] = score(batches, sent, incidents)
    show(scores)
