"""Goals found in simulated matches, beside TwitInfo's detector; or, given archives, their moments and the CPU time."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.moments.stage import MomentWatch
from wowcast.agents.settings import Settings
from wowcast.evaluation.twitinfo import peaks
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind
from wowcast.streams.match import Incident, Match

IN_TIME, EXPLAINED = 30, 60  # seconds after an incident


def ours(match: Match) -> list[float]:
    alerts = MomentWatch().step(Annotator(Settings()).step(match.events))
    return [alert.time for alert in alerts if alert.status == "firing"]


def twitinfo(seconds: float, deviations: float) -> Callable[[Match], list[float]]:
    def detect(match: Match) -> list[float]:
        times = match.events["time"].to_numpy()[match.events["kind"].to_numpy() == Kind.TWEET]
        return peaks(times, seconds, deviations)

    return detect


DETECTORS = {
    "wowcast": ours,
    "TwitInfo, 10 s bins, 2 deviations": twitinfo(10, 2),
    "TwitInfo, 10 s bins, 4 deviations": twitinfo(10, 4),
    "TwitInfo, 15 s bins, 4 deviations": twitinfo(15, 4),
    "TwitInfo, 10 s bins, 5 deviations": twitinfo(10, 5),
    "TwitInfo, 10 s bins, 6 deviations": twitinfo(10, 6),
}


def delay(incident: Incident, alerts: list[float]) -> float:
    return min((alert - incident.time for alert in alerts if alert > incident.time), default=np.inf)


def unexplained(alerts: list[float], incidents: list[Incident]) -> int:
    """An incident explains one alert, so a second alert for the same goal is false."""
    return len(alerts) - sum(delay(incident, alerts) <= EXPLAINED for incident in incidents)


def compare(seeds: range, size: int) -> None:
    figures = {name: defaultdict(list) for name in DETECTORS}
    for seed in seeds:
        match = Match(seed, size)
        major = [incident for incident in match.incidents if incident.major]
        for name, detect in DETECTORS.items():
            alerts, own = detect(match), figures[name]
            for incident in major:
                own["goals" if incident.kind == "goal" else "others"].append(delay(incident, alerts))
            own["false"].append(unexplained(alerts, major))
            own["baseless"].append(unexplained(alerts, match.incidents))
    for name, own in figures.items():
        goals, others = np.array(own["goals"]), np.array(own["others"])
        print(
            f"{name}: {sum(goals <= IN_TIME)} of {len(goals)} goals within {IN_TIME} s"
            f" (median {np.median(goals):.0f} s), {sum(others <= EXPLAINED)} of {len(others)} other major incidents;"
            f" false moments a match {np.mean(own['false']):.2f} (most {max(own['false'])}),"
            f" at no incident at all {np.mean(own['baseless']):.2f}"
        )


def show(path: Path) -> None:
    annotator, watch, seconds = Annotator(Settings()), MomentWatch(), 0.0
    ours(Match(size=100))  # compile first
    for chunk in Archive([path]).read():
        annotated, began = annotator.step(chunk.events), time.thread_time()
        watch.step(annotated)
        seconds += time.thread_time() - began
    print(f"{path.name}: {len(watch.moments())} moments, {seconds:.2f} s of CPU")
    for moment in watch.moments():
        when = datetime.fromtimestamp(moment.time, UTC)
        print(f"  {when:%d %b %H:%M:%S} {moment.surprise:4.0f} wows  {', '.join(moment.words)}  {moment.text[:70]!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="*", type=Path)
    parser.add_argument("--first-seed", type=int, default=1000, help="the constants were chosen on seeds under 100")
    parser.add_argument("--matches", type=int, default=20)
    parser.add_argument("--size", type=int, default=15_000, help="tweets in a match")
    args = parser.parse_args()
    for path in args.archives:
        show(path)
    if not args.archives:
        compare(range(args.first_seed, args.first_seed + args.matches), args.size)
