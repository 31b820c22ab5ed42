"""What p_retweet rests on while a stream has taught little: the cold-start model, and an author's last tweets."""

import random
from collections import Counter

import numpy as np
import pytest
from oracle import START, random_stream
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard
from wowcast.models.retweet import blend, features, late_labels
from wowcast.state import timelines
from wowcast.streams.events import Event, Kind, to_batch

SETTINGS = Settings(deliveries=True)
HOUR = 3600


def played(events):
    shard = Shard(SETTINGS, record=True)
    return shard, shard.step(Annotator(SETTINGS).step(to_batch(events))).deliveries


def logits(weights, inputs):
    units = inputs / features.ONE @ weights[:-1]
    return np.c_[units[:, 0], np.maximum(units[:, 1:], 0)] @ weights[-1]


def one_author(rates, readers=2000):
    """A tweet an hour, each read by every follower and retweeted at its own rate."""
    chance = random.Random(0)
    events = [Event(Kind.FOLLOW, START, user=f"r{r}", ref_user="ana") for r in range(readers)]
    for n, rate in enumerate(rates):
        events.append(Event(Kind.TWEET, START + n * HOUR, str(n), "ana", text=f"w{n} x{n}"))
        for r in range(readers):
            about = {"ref_id": str(n), "ref_user": "ana"} if chance.random() < rate else {"ref_id": f"o{n}"}
            events.append(Event(Kind.RETWEET, START + n * HOUR + 1 + r / 2, f"{n}-{r}", f"r{r}", **about))
    return events


@pytest.mark.parametrize("length", [0, 600, 6000])
def test_scores_mix_the_learned_model_with_the_cold_start_model_by_trust(length):
    model = played([*random_stream(0, length), Event(Kind.TWEET, START + 9 * length, "x", "u0")])[0].state.blend
    inputs = np.random.default_rng(0).integers(-60, 60, (50, features.FEATURES))
    inputs[:, features.NAMES.index("constant")] = features.CONSTANT
    trust = 1 - 0.9 * 120 / (model.evidence["tweets"][0] + 120) if length else 0
    learned, fixed = logits(model.weights[blend.AVERAGED], inputs), inputs / features.ONE @ features.COLD_START_WEIGHTS
    shifts = logits(model.weights[blend.SCORING], inputs) - trust * learned - (1 - trust) * fixed
    assert np.ptp(shifts) < 1e-4 and abs(shifts[0]) < 1


def test_trust_follows_kishs_effective_number_of_tweets():
    shard, _ = played(random_stream(0, 6000))
    observed = shard.observations()
    reads = np.array(list(Counter(observed["tweet"][~observed["correction"]]).values()))
    assert shard.state.blend.evidence["tweets"][0] == pytest.approx(reads.sum() ** 2 / (reads**2).sum(), rel=0.03)
    assert played(one_author([0.1] * 5))[0].state.blend.evidence["tweets"][0] == pytest.approx(5, rel=0.01)


def test_where_a_few_tweets_luck_makes_the_observations_the_cold_start_model_saves_log_loss():
    rates = np.random.default_rng(0).beta(1.5, 4, 16)
    events, losses = to_batch(one_author(rates)), []
    for tweets in 0, 1e9:  # the second trusts the learned model alone
        shard = Shard(SETTINGS)
        shard.state.blend.evidence["tweets"] = tweets
        p = shard.step(Annotator(SETTINGS).step(events)).deliveries["p_retweet"].to_numpy().reshape(16, -1).T
        losses.append(-(rates * np.log(p) + (1 - rates) * np.log(1 - p))[:, 1:].mean())
    assert losses[0] < losses[1]


@pytest.mark.parametrize("rate", [0.003, 0.05, 0.8])
def test_few_tweets_are_enough_to_come_near_a_rate_far_from_the_cold_start_models(rate):
    shard, deliveries = played(one_author([rate] * 12))
    foreseen, seen = deliveries["p_retweet"].to_numpy()[-12_000:].mean(), shard.observations()["retweeted"].mean()
    assert 1 / 3 < foreseen / (1 - foreseen) / (seen / (1 - seen)) < 3


def slow_readers(readers, rate=0.2):
    """A tweet an hour. Readers retweet it at once, or else are seen to have read it up to 100 hours later."""
    chance = random.Random(0)
    events = [Event(Kind.FOLLOW, START, user=f"r{r}", ref_user=f"a{r // 10}") for r in range(readers)]
    for n in range(readers // 10):
        time = START + n * HOUR
        events.append(Event(Kind.TWEET, time + 1, str(n), f"a{n}", text=f"w{n}"))
        for r in range(10 * n, 10 * n + 10):
            hit = chance.random() < rate
            about = {"ref_id": str(n), "ref_user": f"a{n}"} if hit else {"ref_id": f"o{n}"}
            events.append(
                Event(Kind.RETWEET, time + (60 if hit else chance.uniform(0, 100) * HOUR), f"x{r}", f"r{r}", **about)
            )
    return sorted(events, key=lambda event: event.time)


def test_while_negatives_come_late_the_level_is_moved_towards_the_true_rate():
    shard, _ = played([event for event in slow_readers(3000) if event.time < START + 100 * HOUR])
    model, observed = shard.state.blend, shard.observations()
    odds = observed["retweeted"].sum() / (~observed["retweeted"]).sum()
    assert odds > 1.7 * 0.25
    assert odds * np.exp(late_labels.shift(model.delays[0], model.counts[1])) == pytest.approx(0.25, rel=0.2)


def test_the_cold_start_model_gives_surprise_no_sign():
    assert not any(
        weight for name, weight in zip(features.NAMES, features.COLD_START_WEIGHTS, strict=True) if "surprise" in name
    )


def test_a_reader_of_threads_first_tweets_is_not_expected_to_take_the_second():
    events = [Event(Kind.FOLLOW, START, user="bo", ref_user="ana")]
    for day in range(6):
        time = START + day * 24 * HOUR
        events += [Event(Kind.TWEET, time + part, f"{day}-{part}", "ana", text="the daily count") for part in range(2)]
        about = {"ref_id": f"{day}-0", "ref_user": "ana"}
        events += [Event(Kind.RETWEET, time + 60, f"{day}{r}", r, **about) for r in ["bo", *"cdefghij"]]
    shard, deliveries = played(events)
    first, second = (row["p_retweet"] for row in deliveries.to_pylist()[-18:] if row["reader"] == "bo")
    yields = shard.state.posts.rows["features"][10:12, features.TWEET.kind_yield] / features.ONE
    tastes = timelines.recent(shard.state.timelines, shard.state.readers.rows, 0, [1, 0])["features"][
        :, features.NAMES.index("taste")
    ]
    assert yields == pytest.approx([np.log(10) / 2, -np.log(10) / 2], abs=0.12)
    assert tastes[0] > 5 * tastes[1] and first > 1.5 * second
