"""Simulated streams of other shapes than the load's."""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from clocks import Line, command, head, timed, yardstick
from wowcast.api import Scorer

START, DAY = 1_404_502_139, 86_400


def _saved(path: Path, records: Iterable[dict]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def _famous_author(texts: list[str]) -> Iterator[Line]:
    scorer, fans = Scorer(), range(1_000_000)
    earlier = [{"id": f"e{n}", "user": "star", "text": text} for n, text in enumerate(texts)]
    scorer.score({"id": str(n), "time": START, "user": f"u{n}", "retweet_of": earlier[n % len(texts)]} for n in fans)
    for name in "first", "next":
        tweet = {"id": name, "time": START + 1, "user": "star", "text": texts[0]}
        seconds, scores = timed(lambda tweet=tweet: scorer.score(tweet))
        yield f"One author's {name} tweet to {scores.counts.deliveries:,} followers", seconds, "each with a prior"
    erasures = [{"type": "erase", "time": START + 2, "user": f"u{n}"} for n in range(1001)]
    scorer.score(erasures[0])
    yield "Erasing one of them", timed(lambda: scorer.score(erasures[1:]))[0] / 1000, "the mean of 1,000"


def _huge_cascade(texts: list[str]) -> Iterator[dict]:
    yield (tweet := {"id": "big", "time": START, "user": "star", "text": texts[0]})
    yield from ({"id": str(n), "time": START + n / 200, "user": f"u{n}", "retweet_of": tweet} for n in range(500_000))


def _population(texts: list[str], events: range, users: int, seconds: float, sentences: int = 1) -> Iterator[dict]:
    """Each user retweets only a few neighbours, so links do not grow for ever. An event comes every so many seconds."""
    chance, latest = random.Random(events.start), {}
    for n in events:
        user = chance.randrange(users)
        event = {"id": str(n), "time": START + n * seconds, "user": f"u{user}"}
        if chance.random() < 0.6 and (original := latest.get((user + chance.randint(1, 20)) % users)):
            yield event | {"retweet_of": original}
        else:
            latest[user] = event | {"text": " ".join(chance.choices(texts, k=sentences))}
            yield latest[user]


def _levelling_off(texts: list[str], folder: Path) -> Iterator[Line]:
    """Each run goes on from the last. The limit on tweets is lowered so that it is reached sooner."""
    total, notes = 0.0, []
    for first in range(0, 2_400_000, 400_000):
        events = _saved(folder / "in.jsonl", _population(texts, range(first, first + 400_000), 500, 5))
        seconds, memory = command("replay", events, "--state", folder / "state", "--max-tweets", 100_000)
        disk = sum(path.stat().st_size for path in (folder / "state").rglob("*"))
        total += seconds
        notes.append(f"{memory.split()[0]}/{disk / 1e9:.3f}")
    yield "500 users, six runs of 400,000 events", total, f"GB of memory/disk after each: {', '.join(notes)}"


def measure(load: Path, folder: Path) -> Iterator[Line]:
    texts = [event["text"] for event in map(json.loads, head(load / "events.jsonl", 20_000)) if "text" in event]
    yield from _famous_author(texts)
    streams = {
        "One tweet with 500,000 retweets": _huge_cascade(texts),
        "100,000 events, texts of about 2,000 characters": _population(texts, range(100_000), 5000, 0.01, 20),
        "200,000 events over 12 months": _population(texts, range(200_000), 5000, 365 * DAY / 200_000),
    }
    for name, records in streams.items():
        events = _saved(folder / "in.jsonl", records)
        bare, (seconds, memory) = yardstick(events), command("replay", events, "--out", folder / "out")
        yield name, seconds, f"{seconds / bare:.1f}× its `json.loads`; {memory}"
    yield from _levelling_off(texts, folder)
