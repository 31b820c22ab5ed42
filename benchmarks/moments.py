"""Scores moments against real matches' goals, red cards and whistles, beside TwitInfo's detector.

The folder holds NAME.jsonl.gz for each match, and events.json: {NAME: [{"time": ..., "player": ...}, ...]}, in time
order, where a whistle has no player.
"""

import argparse
import json
import statistics
import unicodedata
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.groups.stage import GroupFinder
from wowcast.agents.moments.stage import MomentDetector
from wowcast.agents.settings import Settings
from wowcast.evaluation.twitinfo import peaks
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind

EARLY, IN_TIME, EXPLAINED = 30, 45, 150  # seconds from an event
Moments = list[tuple[float, str]]  # each one's time and words


def replay(path: Path) -> tuple[Moments, np.ndarray]:
    """Also the tweets' times."""
    annotator, finder, detector = Annotator(Settings()), GroupFinder(Settings()), MomentDetector()
    began, words, times = {}, defaultdict(list), []
    for chunk in Archive([path]).read():
        annotated = annotator.step(chunk.events)
        times.append(annotated.rows["clock"][annotated.rows["kind"] == Kind.TWEET])
        for alert in detector.step(annotated, finder.step(annotated)):
            began.setdefault(alert.id, alert.time)
            words[alert.id] += alert.words
    return [(time, " ".join(words[name])) for name, time in began.items()], np.concatenate(times)


def score(matches: dict[str, list[dict[str, Any]]], found: dict[str, Moments]) -> str:
    counts, delays = Counter(), []
    for name, events in matches.items():
        explained = set()
        for time, words in found[name]:
            event = next((e for e in reversed(events) if -EARLY <= time - e["time"] <= EXPLAINED), None)
            if event is None or event["time"] in explained:
                counts["others" if event is None else "repeats"] += 1
                continue
            explained.add(event["time"])
            if time - event["time"] <= IN_TIME:
                counts["goals and red cards" if "player" in event else "whistles"] += 1
                if "player" in event:
                    delays.append(time - event["time"])
                    plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode().lower()
                    counts["named"] += event["player"][:5] in plain
    return f"{dict(sorted(counts.items()))}, median delay {statistics.median(delays or [np.nan]):.0f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    listed = json.loads((folder / "events.json").read_text())
    replays = {name: replay(folder / f"{name}.jsonl.gz") for name in listed}
    print("wowcast:", score(listed, {name: moments for name, (moments, _) in replays.items()}))
    for seconds, deviations in product((5, 10, 15, 20), (2, 3, 4, 5, 6)):
        theirs = {name: [(t, "") for t in peaks(times, seconds, deviations)] for name, (_, times) in replays.items()}
        print(f"TwitInfo, {seconds} s bins, {deviations} deviations:", score(listed, theirs))
