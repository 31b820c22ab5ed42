"""Scores stories' 24-hour forecasts, as they stood at some ages, against what happened.

The error is the mean of |ln(forecast / outcome)|. Szabo and Huberman's forecast is the count so far, times the
geometric mean growth from that age of the stories that were already a day old. Stories that merge into another, and
those whose day the stream does not see out, have no outcome.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.groups.stage import GroupFinder
from wowcast.agents.messages import Annotated
from wowcast.agents.settings import Settings
from wowcast.agents.stories.stage import StoryTracker
from wowcast.models.forecast.day import DAY
from wowcast.streams.archive import Archive

AGES = 900, 3600, 4 * 3600
Rows = dict[int, dict[str, Any]]  # of stories.csv, by story


def tables_at(batches: list[Annotated], times: list[float]) -> Iterator[Rows]:
    """stories.csv at each of these times that the stream passes, and then at its end."""
    tracker, rows = StoryTracker(Settings()), {}
    no_marks = GroupFinder(Settings()).step(batches[0]).marks[:0]

    def follow(batch: Annotated, part: slice) -> None:
        changes = tracker.follow(batch._replace(events=batch.events[part], rows=batch.rows[part]), no_marks).changes
        rows.update((row["story"], row) for row in changes.rows.to_pylist())
        for story in changes.merges["story"].to_pylist():
            rows.pop(story, None)

    passed = 0
    for batch in batches:
        done = 0
        for cut in np.searchsorted(batch.rows["clock"], times[passed:], "right").tolist():
            if cut == len(batch.rows):
                break
            follow(batch, slice(done, cut))
            done, passed = cut, passed + 1
            yield rows
        follow(batch, slice(done, None))
    yield rows


def score(path: Path) -> None:
    annotator = Annotator(Settings())
    batches = [annotator.step(chunk.events) for chunk in Archive([path]).read() if len(chunk.events)]
    begun = {story: row["first_time"] for story, row in next(tables_at(batches, [])).items()}
    end = batches[-1].rows["clock"][-1]
    looks = sorted((at + age, story, age) for story, at in begun.items() for age in (*AGES, DAY) if at + DAY < end)
    seen = {
        (story, age): rows[story]
        for (_, story, age), rows in zip(looks, tables_at(batches, [look[0] for look in looks]), strict=False)
        if story in rows
    }
    for age in AGES:
        pairs = [(seen[s, age], seen[s, DAY]) for s in sorted(begun, key=lambda s: begun[s]) if (s, age) in seen]
        pairs = [(then, later) for then, later in pairs if then["forecast_24h"] is not None]
        count, outcome = (np.array([p[i]["tweets"] + p[i]["retweets"] for p in pairs]) for i in range(2))
        forecast, low, high = (np.array([p[0][f"{name}_24h"] for p in pairs]) for name in ("forecast", "low", "high"))
        starts, growth = np.array([begun[p[0]["story"]] for p in pairs]), np.log(outcome / count)
        known = np.searchsorted(starts + DAY, starts + age)
        usual = np.append(0, growth.cumsum())[known] / np.maximum(known, 1)
        print(
            f"{path.name} at {age} s: {len(pairs)} stories, error {np.abs(np.log(forecast / outcome)).mean():.2f},"
            f" Szabo-Huberman {np.abs(growth - usual).mean():.2f}, the count so far {np.abs(growth).mean():.2f},"
            f" {np.mean((low.round() <= outcome) & (outcome <= high.round())):.0%} in range"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+", type=Path)
    for archive in parser.parse_args().archives:
        score(archive)
