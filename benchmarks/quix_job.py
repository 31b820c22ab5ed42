"""Links, timelines, surprise and V2S on Quix Streams: `python quix_job.py BROKER STATE_FOLDER`.

State is keyed by author, then after `group_by` by reader. To be fair to it, its input already has each tweet's terms,
their shares and its topics; the factors of authors and topics are in memory; and it has no blend, forecasts or alerts.
"""

import math
import sys
from collections import defaultdict

from quixstreams import Application, State

RATE, START = 0.1, -0.25
shared: dict[tuple, float] = defaultdict(lambda: START)


def squash(z: float) -> float:
    return (math.tanh(z) + 1) / 2


def by_author(event: dict, state: State) -> list[dict]:
    followers = state.get("followers", [])
    if event["kind"] == "tweet":
        return [event | {"reader": reader} for reader in followers]
    if event["kind"] == "follows":
        state.set("followers", event["followers"])
        return []
    if event["kind"] == "retweet" and event["reader"] not in (*followers, event["author"]):
        state.set("followers", [*followers, event["reader"]])
    return [event]


def divergence(terms: list, prior: dict[str, int]) -> float:
    mass, length, gains = 50 + sum(prior.values()), 0, 0.0
    for term, count, share in terms:
        weight = prior.get(term, 0) + 50 * share
        gains, length = gains + (weight + count) * math.log2(1 + count / weight), length + count
    return gains / (mass + length) - math.log2(1 + length / mass)


def factors(tweet: dict, topic: str, susceptibility: dict[str, float]) -> tuple[float, float, float]:
    return squash(shared[tweet["author"], topic]), squash(shared[topic,]), squash(susceptibility.get(topic, START))


def parts(tweet: dict, susceptibility: dict[str, float]) -> dict[str, float]:
    return {k: weight * math.prod(factors(tweet, k, susceptibility)) for k, weight in tweet["topics"].items()}


def learn(tweet: dict, retweeted: bool, susceptibility: dict[str, float]) -> None:
    by_topic = parts(tweet, susceptibility)
    p = sum(by_topic.values())
    for k, part in by_topic.items():
        step = 2 * RATE * part * (retweeted - p) / (p * (1 - p))
        author, topic, reader = factors(tweet, k, susceptibility)
        shared[tweet["author"], k] += step * (1 - author)
        shared[k,] += step * (1 - topic) / 100
        susceptibility[k] = susceptibility.get(k, START) + step * (1 - reader)


def by_reader(event: dict, state: State) -> dict:
    if event["kind"] == "mark":
        return event
    reader = state.get("reader") or {"timeline": [], "priors": [{}, {}], "susceptibility": {}}
    result = {"kind": event["kind"], "id": event["id"], "reader": event["reader"]}
    if event["kind"] == "tweet":
        unigrams, bigrams = map(divergence, event["terms"], reader["priors"])
        result |= {
            "surprise": 0.7 * unigrams + 0.3 * bigrams,
            "v2s": sum(parts(event, reader["susceptibility"]).values()),
        }
        reader["timeline"] = [*reader["timeline"][-49:], {key: event[key] for key in ("id", "author", "topics")}]
    else:
        result["observations"] = sum("read" not in tweet for tweet in reader["timeline"])
        for tweet in reader["timeline"]:
            if "read" not in tweet or tweet["id"] == event["id"]:
                learn(tweet, tweet["id"] == event["id"], reader["susceptibility"])
                tweet["read"] = True
        for terms, prior in zip(event["terms"], reader["priors"], strict=True):
            prior.update((term, prior.get(term, 0) + count) for term, count, _ in terms)
    state.set("reader", reader)
    return result


if __name__ == "__main__":
    app = Application(sys.argv[1], consumer_group="quix", auto_offset_reset="earliest", state_dir=sys.argv[2])
    frame = app.dataframe(app.topic("quix.input")).apply(by_author, stateful=True, expand=True)
    frame.group_by("reader").apply(by_reader, stateful=True).to_topic(app.topic("quix.output"))
    app.run()
