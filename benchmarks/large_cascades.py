"""Writes a stream of cascades of thousands, with follower counts and no text, for `wowcast evaluate --viral 2000`.

    python benchmarks/large_cascades.py OUT.jsonl [--seed 0]
    python benchmarks/large_cascades.py OUT.jsonl --real FOLDER

The simulated cascades are self-exciting: each post reaches its followers, a few of whom retweet after a reaction time.
As in the SEISMIC data, only those that grow large are kept. The constants were set by eye to match that data's counts
at each age. `--real` converts the 738 cascades of it that are in Data/ of github.com/NII-Kobayashi/Linear_Regression.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

DAY = 86_400
START = 1_317_945_600
CASCADES, DAYS, LEAST_RETWEETS = 738, 15, 1500
KNEE, THETA = 200.0, 0.24  # reaction times are uniform up to the knee, in seconds, and then follow a power law


class Cascade(NamedTuple):
    time: float
    delays: np.ndarray  # the tweet's own 0, then each retweet's
    followers: np.ndarray


def reaction_times(rng: np.random.Generator, count: int, knee: float, lag: float) -> np.ndarray:
    """Nobody reacts before the tweet has been delivered and read, which takes about `lag` seconds."""
    early, share = rng.random(count) < THETA / (1 + THETA), rng.random(count)
    return rng.gamma(4, lag / 4, count) + knee * np.where(early, share, (1 - share) ** (-1 / THETA))


def simulate(rng: np.random.Generator) -> Cascade:
    celebrity = min(rng.lognormal(13.6, 1.4), 1.4e7)
    delays, followers = np.zeros(1), np.array([celebrity])
    if rng.random() < 0.12:  # a smaller author, whose tweet is large only because a celebrity takes it up
        delays, followers = np.array([0, rng.lognormal(8, 1.6)]), np.array([rng.lognormal(9, 2.2), celebrity])
    # The larger a following, the less of it is attentive.
    reacting = rng.lognormal(0, 0.6) * np.minimum(1100 * (followers / 1e6) ** 0.3, 0.02 * followers**0.85)
    contagion = rng.uniform(0.3, 1.0) / 590  # for each of a retweeter's followers, who are 590 on average
    knee, lag = KNEE * rng.lognormal(0, 0.6), rng.lognormal(3, 0.3)
    generations = [(delays, followers)]
    while len(delays):
        parents = np.repeat(np.arange(len(delays)), rng.poisson(reacting))
        slower = 1 if len(generations) == 1 else 8
        delays = delays[parents] + reaction_times(rng, len(parents), slower * knee, lag)
        delays = delays[delays <= DAY]
        followers = rng.lognormal(5.1, 1.6, len(delays))
        generations.append((delays, followers))
        reacting = contagion * followers
    return Cascade(START + rng.uniform(0, DAYS * DAY), *map(np.concatenate, zip(*generations, strict=True)))


def simulated(seed: int) -> Iterator[Cascade]:
    rng, kept = np.random.default_rng(seed), 0
    while kept < CASCADES:
        if len((cascade := simulate(rng)).delays) > LEAST_RETWEETS:
            kept += 1
            yield cascade


def real(folder: Path) -> Iterator[Cascade]:
    """A file has the count and the day of posting, and then a delay and a follower count to a line."""
    for path in sorted(folder.glob("RT*.txt")):
        lines = np.array(path.read_text().split(), float).reshape(-1, 2)
        yield Cascade(START + lines[0, 1] * DAY, *lines[1:][lines[1:, 0] <= DAY].T)


def records(number: int, cascade: Cascade) -> Iterator[tuple[int, str]]:
    """Nothing says who anyone is, so every post has an account of its own."""
    tweet = {"id": str(number), "user": f"u{number}", "time": round(cascade.time)}
    yield tweet["time"], json.dumps(tweet | {"followers": int(cascade.followers[0]), "text": ""})
    for n, (delay, followers) in enumerate(
        zip(cascade.delays[1:].tolist(), cascade.followers[1:].tolist(), strict=True)
    ):
        name, time = f"{number}-{n}", tweet["time"] + int(delay)
        yield (
            time,
            json.dumps(
                {"id": name, "user": f"u{name}", "time": time, "followers": int(followers), "retweet_of": tweet}
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    cascades = real(args.real) if args.real else simulated(args.seed)
    lines = [line for number, cascade in enumerate(cascades) for line in records(number, cascade)]
    lines.sort(key=lambda line: line[0])
    with args.out.open("w") as file:
        file.writelines(f"{line}\n" for _, line in lines)


if __name__ == "__main__":
    main()
