"""Cascades, forecasts and viral alerts, as the pipeline gives them."""

from collections import Counter

import numpy as np
import pytest
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.models.forecast import features, hurdle
from wowcast.streams.events import Event, Kind, to_batch

START = 1_700_000_000


def cascade(name, time, delays, followers=100, arrives=True):
    about = {"ref_id": name, "ref_user": f"by{name}", "ref_time": time, "text": "Polls close soon"}
    tweet = Event(Kind.TWEET, time, name, f"by{name}", text=about["text"], followers=followers)
    retweets = [Event(Kind.RETWEET, time + delay, f"{name}-{n}", f"fan{n}", **about) for n, delay in enumerate(delays)]
    return [tweet] * arrives + retweets


def run(events, **settings):
    pipeline, end = Pipeline(Settings(**settings)), Event(Kind.TICK, max(event.time for event in events) + 4000)
    return pipeline.step(to_batch([*sorted(events, key=lambda event: event.time), end])), pipeline


@pytest.fixture(scope="module")
def simulated():
    """Cascades whose size follows the author's fame, loosely, and whose retweets come sooner than is usual."""
    rng, events, finals = np.random.default_rng(0), [], {}
    for n in range(3000):
        followers = int(rng.lognormal(6, 2))
        delays = np.sort(rng.lognormal(5, 1.3, rng.poisson(followers**0.7 / 40 * rng.lognormal(0, 1))))
        events += cascade(str(n), START + 20 * n, delays.tolist(), followers)
        finals[str(n)] = int((delays <= 3600).sum())
    return run(events, viral=50)[0], finals


def later_rows(simulated, age):
    results, finals = simulated
    rows = [row for row in results.forecasts.to_pylist() if row["age"] == age and int(row["tweet_id"]) >= 1500]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return columns, np.array([finals[tweet] for tweet in columns["tweet_id"]])


def test_forecasts_are_coherent_and_sharpen_with_age(simulated):
    errors = []
    for age in 0, 60, 300:
        said, final = later_rows(simulated, age)
        assert len(final) == 1500
        assert np.all(np.diff([said[name] for name in ("retweets", "low", "forecast", "high")], axis=0) >= 0)
        assert said["p_viral"].sum() == pytest.approx((final >= 50).sum(), rel=0.3)
        errors.append(np.mean((np.log1p(said["forecast"]) - np.log1p(final)) ** 2))
    assert errors[0] < 0.6 * np.log1p(final).var() and errors[1] < 0.5 * errors[0] and errors[2] < 0.5 * errors[1]


def test_the_range_holds_about_four_in_five(simulated):
    said, final = later_rows(simulated, 300)
    assert 0.75 < np.mean(((said["low"] <= final) & (final <= said["high"]))[said["retweets"] >= 5]) < 0.92


def test_each_alert_fires_once_early_and_resolves_to_the_truth(simulated):
    results, finals = simulated
    alerts = [alert for alert in results.alerts if alert.kind == "viral"]
    assert set(Counter((alert.id, alert.status) for alert in alerts).values()) == {1}
    resolved = [alert for alert in alerts if alert.status == "resolved"]
    assert 2 * len(resolved) == len(alerts)
    right = {alert.tweet_id: alert.lead for alert in resolved if alert.outcome == "viral"}
    assert right.keys() == {tweet for tweet, final in finals.items() if final >= 50}
    assert len(right) > 0.7 * len(resolved) and np.median(list(right.values())) > 30


def test_the_counts_at_each_age():
    results, _ = run(cascade("a", START, [10, 60, 61, 300, 301]))
    assert [(row["age"], row["retweets"]) for row in results.forecasts.to_pylist()] == [
        (0, 0),
        (60, 2),
        (300, 4),
        (3600, 5),
    ]


@pytest.mark.parametrize("age", [5, 20_000])
def test_a_tweet_known_only_from_its_retweets_is_followed(age):
    results, pipeline = run(cascade("a", START, range(age, age + 100), arrives=False), viral=50)
    firing, resolved = results.alerts
    assert (firing.tweet_id, firing.text, resolved.outcome, resolved.retweets) == (
        "a",
        "Polls close soon",
        "viral",
        100,
    )
    assert resolved.lead > 0 and [tweet.id for tweet in pipeline.snapshot().went_viral] == ["a"]


def test_without_a_setting_viral_is_the_top_hundredth_and_at_least_ten():
    def threshold(top):
        sizes = [top if n % 50 == 0 else 1 for n in range(1000)]
        events = [
            event for n, size in enumerate(sizes) for event in cascade(str(n), START + 10 * n, range(1, size + 1))
        ]
        return run(events)[1].snapshot().viral

    assert threshold(3) == 10 and 200 <= threshold(210) <= 300  # it may rest one round number from its estimate


def test_absurd_counts_do_not_spoil_later_forecasts():
    absurd = cascade("a", START, [1, 2, 3], followers=2**31 - 1)
    absurd[1].ref_count = absurd[1].ref_followers = absurd[2].followers = 2**31 - 1
    results, _ = run(absurd + cascade("b", START + 5000, [10, 20, 30]))
    assert all(3 <= row["forecast"] < 100 for row in results.forecasts.to_pylist()[-2:])


def test_a_tweet_that_arrives_after_undated_retweets_of_it_is_counted_from_its_own_time_where_that_is_known():
    tweet, *retweets = cascade("a", START, [5, 20, 40, 100, 200])
    for retweet in retweets:
        retweet.ref_time = np.nan
    results = Pipeline().step(to_batch([*retweets, tweet, Event(Kind.TICK, START + 4000)]))
    assert [(row["age"], row["retweets"]) for row in results.forecasts.to_pylist()] == [(0, 0), (300, 5), (3600, 5)]


def test_a_retweet_cannot_give_a_finished_tweet_a_new_time():
    again = cascade("a", START + 9000, range(20), arrives=False)
    results, pipeline = run([*cascade("a", START, []), *again], viral=10)
    rows = [(row["age"], row["retweets"]) for row in results.forecasts.to_pylist()]
    assert rows == [(0, 0), (60, 0), (300, 0)]
    assert [tweet.time for tweet in pipeline.snapshot().went_viral] == [START]


def test_one_surprise_does_not_undo_a_run_of_expected_outcomes():
    forecaster, example = hurdle.new_forecaster(features.STARTS), np.zeros(1, hurdle.EXAMPLE)[0]
    example["phase"], example["weight"], example["features"][:5] = features.QUIET, 0.6, (1, 8, 5.5, 0.1, 3)
    for any_more in [1.0] * 15 + [0.0]:
        hurdle.learn(forecaster, example, any_more, 50.0, 1.0)
    assert hurdle.predict(forecaster, example)[hurdle.ODDS] > np.log(9)
