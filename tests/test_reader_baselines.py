from collections import Counter

import numpy as np
import pytest
from histories import dense_mixes, planted
from wowcast.evaluation import rates
from wowcast.evaluation.ctr import Ctr
from wowcast.evaluation.history import table_of
from wowcast.evaluation.metrics import steps
from wowcast.evaluation.readers import refitted_ctr
from wowcast.evaluation.topic_baselines import readings, topic_baselines


@pytest.fixture(scope="module")
def history():
    return planted(tweets=150, readers=12, audience=8)[0]


def test_b1_b2_b3_are_the_papers_sums_over_the_past_only(history):
    tweets, retweets, tested = history.tweets, history.retweets, history.observations[::7]
    printed, described = readings(history, retweets, tested, tweets["position"])
    mixes = dense_mixes(tweets)

    def popularity(rows):
        return mixes[rows].sum(0) / max(len(rows), 1)

    for i, (tweet, reader) in enumerate(tested[["tweet", "reader"]].tolist()):
        past = retweets[retweets["position"] < tweets["position"][tweet]]
        appeal = mixes[tweet] * popularity(past["tweet"][past["reader"] == reader])
        for found, rows in (printed, np.arange(tweet + 1)), (described, past["tweet"]):
            b1 = appeal @ popularity(rows[tweets["author"][rows] == tweets["author"][tweet]])
            b2 = appeal @ popularity(rows)
            assert [found[name][i] for name in found] == pytest.approx([b1, b2, (b1 + b2) / 2], abs=1e-6)


def test_each_baseline_gets_its_better_reading(history):
    arguments = history, history.retweets, history.observations, history.tweets["position"]

    def merit(score):
        return steps(history.observations["retweeted"], score).average_precision()

    for name, score in topic_baselines(*arguments).items():
        assert merit(score) == max(merit(reading[name]) for reading in readings(*arguments))


def test_ctr_agrees_with_exact_alternating_least_squares(history):
    model = Ctr(history, history.retweets)
    theta, liked = dense_mixes(history.tweets), np.zeros((12, len(history.tweets)))
    liked[history.retweets["reader"], history.retweets["tweet"]] = 1
    rated, confidence = liked.any(0), np.where(liked, 1, 0.01)
    u, v = np.zeros((12, 100)), theta.copy()
    for _ in range(10):
        for i in range(12):
            weighted = v.T * confidence[i] * rated
            u[i] = np.linalg.solve(weighted @ v + 0.01 * np.eye(100), weighted @ liked[i])
        for j in np.flatnonzero(rated):
            weighted = u.T * confidence[:, j]
            v[j] = np.linalg.solve(weighted @ u + 100 * np.eye(100), weighted @ liked[:, j] + 100 * theta[j])
    seen = history.observations
    assert model.scores(seen) == pytest.approx((u @ v.T)[seen["reader"], seen["tweet"]], abs=0.01)


def test_refitted_ctr_knows_nothing_of_later_retweets(history):
    tested = history.observations[600:]
    cut = history.tweets["position"][tested["tweet"][300]]
    scores = refitted_ctr(history, tested)
    shorter = refitted_ctr(history._replace(retweets=history.retweets[history.retweets["position"] < cut]), tested)
    assert np.array_equal(scores[:360], shorter[:360])
    assert not np.allclose(scores[360:], shorter[360:])


def test_ctr_with_no_past_scores_zero(history):
    assert not Ctr(history, history.retweets[:0]).scores(history.observations).any()


def test_smoothed_rates_use_only_earlier_rows():
    rng = np.random.default_rng(0)

    def made(dtype):
        author, reader = 2 * rng.integers(5, size=(2, 200)) + 1
        return table_of(dtype, author=author, reader=reader, row=rng.integers(50, size=200))

    observations, questions = made(rates.OBSERVATION), made(rates.QUESTION)
    observations["retweeted"] = rng.random(200) < 0.2
    observations["correction"] = observations["retweeted"] & (rng.random(200) < 0.3)
    for question, found in zip(questions, rates.answer(rates.new_rates(64), observations, questions), strict=True):
        reads, hits = Counter(), Counter()
        for observation in observations[observations["row"] < question["row"]]:
            for role in "all", *(role for role in ("author", "reader") if observation[role] == question[role]):
                reads[role] += not observation["correction"]
                hits[role] += int(observation["retweeted"])
        overall = (hits["all"] + 1) / (reads["all"] + 20)
        author, reader = ((hits[role] + 20 * overall) / (reads[role] + 20) for role in ("author", "reader"))
        assert found == pytest.approx(min(author * reader / overall, 0.99))
