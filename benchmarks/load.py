"""Writes the simulated load that the speed benchmarks take: FOLDER/events.jsonl and FOLDER/follows.csv.

    python benchmarks/load.py FOLDER [--events 1000000] [--seed 0]

It has the proportions of the surprise paper's World Cup collection: an account for every four events, 60% retweets,
and heavy-tailed audiences. Its words mean nothing, so it can measure speed and memory, and never accuracy.
"""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

START, RATE = 1_404_502_139, 1000  # events a second
MEAN_AUDIENCE = 75  # of a tweet
RETWEETS, FROM_FOLLOWERS = 0.62, 0.5  # shares of events, and of retweets
SUBJECTS, SUBJECT_WORDS, WORDS = 100, 500, 200_000
ROUND, REMEMBERED = 10_000, 50_000  # events drawn at once, and the latest tweets, which they may retweet


class Crowd(NamedTuple):
    activity: np.ndarray  # each account's share of the events
    audiences: list[np.ndarray]


def draw(rng: np.random.Generator, weights: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    return rng.choice(len(weights), size, p=weights / weights.sum())


def make_crowd(rng: np.random.Generator, accounts: int) -> Crowd:
    activity = rng.lognormal(0, 1.5, accounts)
    reach = (rng.pareto(1.2, accounts) + 0.1).clip(max=3000) * activity.clip(max=100) ** 0.5
    sizes = (reach * MEAN_AUDIENCE / np.average(reach, weights=activity)).round().clip(max=accounts // 4).astype(int)
    audiences = [np.setdiff1d(rng.integers(accounts, size=size), account) for account, size in enumerate(sizes)]
    return Crowd(activity, audiences)


def texts(rng: np.random.Generator) -> Iterator[str]:
    """Of 6 to 19 words, by Zipf's law. Every second word is of the tweet's subject, and one in 40 is a hashtag."""
    syllables = np.array(list(map("".join, itertools.product("bdfgklmnprstvz", "aeiou"))))
    words = np.array(["".join(parts) for parts in rng.choice(syllables, (WORDS, 3))], object)
    words[::40] = "#" + words[::40]
    while True:
        chosen = draw(rng, 1 / (np.arange(WORDS) + 5), (ROUND, 19))
        chosen[:, 1::2] = chosen[:, 1::2] % SUBJECT_WORDS + SUBJECT_WORDS * rng.integers(SUBJECTS, size=(ROUND, 1))
        for row, length in zip(words[chosen], rng.integers(6, 20, ROUND), strict=True):
            yield " ".join(row[:length])


def events(rng: np.random.Generator, crowd: Crowd) -> Iterator[dict]:
    """Without end. A tweet draws retweets in proportion to its author's audience and its own luck."""
    tweets: list[tuple[dict, int, set[int]]] = []  # each with its author, and who has passed it on
    appeal, wording, numbers = list[float](), texts(rng), itertools.count()
    while True:
        del tweets[:-REMEMBERED], appeal[:-REMEMBERED]
        originals = draw(rng, np.array(appeal), ROUND) if tweets else np.full(ROUND, -1)
        originals[rng.random(ROUND) > RETWEETS] = -1
        actors, routes = draw(rng, crowd.activity, ROUND).tolist(), rng.random(ROUND) / FROM_FOLLOWERS
        for actor, original, route in zip(actors, originals.tolist(), routes.tolist(), strict=True):
            tweet, author, seen = tweets[original] if original >= 0 else ({}, actor, {actor})
            if tweet and route < 1 and len(audience := crowd.audiences[author]):
                actor = int(audience[int(route * len(audience))])
            number, followers = next(numbers), len(crowd.audiences[actor])
            event = {"id": str(485 * 10**15 + number), "time": round(START + number / RATE, 3), "user": f"u{actor}"}
            if actor in seen:
                event["text"] = next(wording)
                tweets.append((event, actor, {actor}))
                appeal.append((followers + 1) * rng.lognormal(0, 1.5))
            else:
                seen.add(actor)
                event["retweet_of"] = tweet
            yield event | {"followers": followers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    crowd = make_crowd(rng, max(args.events // 4, 1000))
    args.folder.mkdir(parents=True, exist_ok=True)
    with (args.folder / "follows.csv").open("w") as file:
        file.write("follower,followee\n")
        for account, audience in enumerate(crowd.audiences):
            file.writelines(f"u{follower},u{account}\n" for follower in audience.tolist())
    with (args.folder / "events.jsonl").open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in itertools.islice(events(rng, crowd), args.events))


if __name__ == "__main__":
    main()
