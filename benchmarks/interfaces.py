"""Each way of calling wowcast, on the load and on its first lines."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from clocks import Line, command, head, summary, timed, yardstick
from wowcast.api import Scorer
from wowcast.web.report import write_report


def _replays(load: Path, folder: Path) -> Iterator[Line]:
    path, out = load / "events.jsonl", folder / "out"
    replay = "replay", path, "--follows", load / "follows.csv", "--out", out
    yield "`json.loads` on each line of the load", (bare := yardstick(path)), "the yardstick"
    plain, memory = command(*replay)
    counts = summary(out)
    events, deliveries = (counts["tweets"] + counts["retweets"]) / plain, counts["deliveries"] / plain
    rates = f"{events:,.0f} events/s, {deliveries:,.0f} deliveries/s"
    yield "`replay`, with follows and output files", plain, f"{plain / bare:.1f}× the yardstick; {rates}; {memory}"
    seconds, memory = command(*replay, "--state", folder / "state")
    yield "The same with `--state`", seconds, f"{seconds / plain - 1:+.0%}; {memory}"
    if (raw := load / "raw.jsonl").exists():
        bare, (seconds, memory) = yardstick(raw), command("replay", raw, "--out", out)
        lines = sum(summary(out)[name] for name in ("tweets", "retweets", "duplicates"))
        yield (
            f"`replay`, {lines:,} raw v1.1 lines",
            seconds,
            f"{seconds / bare:.2f}× their `json.loads`; {memory}",
        )


def _small(load: Path, folder: Path) -> Iterator[Line]:
    (small := folder / "small.jsonl").write_bytes(b"".join(head(load / "events.jsonl", 100)))
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "empty")):
        yield "`replay`, 100 lines, first run", *command("replay", small, "--out", folder / "out")
    yield "`replay`, 100 lines, later runs", *command("replay", small, "--out", folder / "out")
    yield "The same with `--state`", *command("replay", small, "--out", folder / "out", "--state", folder / "little")
    yield "`inspect`, 100 lines", *command("inspect", small)
    yield "`evaluate`, 100 lines", *command("evaluate", small)


def _large(load: Path, folder: Path) -> Iterator[Line]:
    yield "`inspect`, the load", *command("inspect", load / "events.jsonl")
    yield "`evaluate`, the load", *command("evaluate", load / "events.jsonl", "--follows", load / "follows.csv")


def _python(load: Path, folder: Path) -> Iterator[Line]:
    scorer = Scorer()
    yield (
        "`Scorer.replay`, the load",
        timed(lambda: scorer.replay(load / "events.jsonl", follows=load / "follows.csv"))[0],
        "",
    )
    yield "The report, after the load", timed(lambda: write_report(folder / "report.html", scorer.snapshot()))[0], ""
    records, scorer = list(map(json.loads, head(load / "events.jsonl", 201_000))), Scorer()
    seconds = timed(lambda: scorer.score(records[:-1000]))[0]
    yield f"`Scorer.score`, {len(records) - 1000:,} dictionaries", seconds, "no follows"
    yield "`Scorer.score`, one dictionary", timed(lambda: list(map(scorer.score, records[-1000:])))[0] / 1000, ""


def measure(load: Path, folder: Path) -> Iterator[Line]:
    for part in _replays, _small, _large, _python:
        yield from part(load, folder)
