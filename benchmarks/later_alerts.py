"""Scores the viral alerts that came after a tweet's first hour, and counts the viral tweets that had no alert.

wowcast replay STREAM --viral N --out RESULTS && python benchmarks/later_alerts.py STREAM RESULTS N
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from wowcast.models.forecast.timing import HOUR
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind


def viral_alerts(path: Path) -> list[dict]:
    return [alert for alert in map(json.loads, path.read_bytes().splitlines()) if alert["kind"] == "viral"]


def viral_in_any_hour(stream: Path, viral: int) -> set[str]:
    """By the input alone, counting each account's first retweet."""
    retweets = defaultdict(dict)
    for chunk in Archive([stream]).read():
        for event in chunk.events.select(["kind", "time", "ref_id", "user"]).to_pylist():
            if event["kind"] == Kind.RETWEET:
                retweets[event["ref_id"]].setdefault(event["user"], event["time"])
    times = {tweet: np.sort(list(users.values())) for tweet, users in retweets.items() if len(users) >= viral}
    return {tweet for tweet, each in times.items() if (each[viral - 1 :] - each[: len(each) - viral + 1]).min() <= HOUR}


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    results = Path(sys.argv[2])
    later = [alert for alert in viral_alerts(results / "resolutions.jsonl") if "joined_at" in alert]
    verdicts = Counter("false" if a["outcome"] != "viral" else "early" if a["lead"] > 0 else "late" for a in later)
    print("Later alerts:", ", ".join(f"{verdicts[name]} {name}" for name in ("early", "late", "false")))
    viral = viral_in_any_hour(Path(sys.argv[1]), int(sys.argv[3]))
    alerted = viral & {alert["tweet_id"] for alert in viral_alerts(results / "alerts.jsonl")}
    print(f"Viral in any 60 minutes: {len(viral)}, of which {len(alerted)} had an alert")
