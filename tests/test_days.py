"""The forecast of a tweet's first 24 hours."""

import numpy as np
import pytest
from test_cascades import DAY, HOUR, Run
from test_forecasts import START, cascade
from wowcast.streams.events import Event, Kind


def simulated(median_delay, tweets=1500, gap=240, seed=0):
    """Events, and each tweet's count at 24 hours."""
    rng, events, finals = np.random.default_rng(seed), [], []
    for n in range(tweets):
        followers = int(rng.lognormal(6, 1.5))
        size = rng.poisson(followers**0.7 / 20 * rng.lognormal(0, 0.8))
        delays = np.sort(median_delay * rng.lognormal(rng.normal(0, 0.3), 1.8, size))
        events += cascade(str(n), START + gap * n, delays.tolist(), followers)
        finals.append((delays <= DAY).sum())
    return events, np.array(finals)


def said(run, age, tweets):
    rows = [run.rows[str(n), age] | {"n": n} for n in tweets if (str(n), age) in run.rows]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def bias(rows, finals):
    return np.mean(np.log1p(rows["forecast_24h"]) - np.log1p(finals[rows["n"]]))


@pytest.mark.parametrize("median_delay", [400, 3 * HOUR])
def test_it_learns_how_long_a_streams_tweets_last(median_delay):
    events, finals = simulated(median_delay)
    run, errors, held = Run(events).wait(), [], []
    for age in 0, 300, HOUR:
        rows = said(run, age, range(900, 1500))
        assert abs(bias(rows, finals)) < 0.1
        assert np.all(
            np.diff([rows[name] for name in ("retweets", "low_24h", "forecast_24h", "high_24h")], axis=0) >= 0
        )
        assert all(np.all(rows[f"{name}_24h"] >= rows[name]) for name in ("low", "forecast", "high"))
        errors.append(np.mean((np.log1p(rows["forecast_24h"]) - np.log1p(finals[rows["n"]])) ** 2))
        final, ahead = finals[rows["n"]], rows["forecast_24h"] - rows["retweets"]
        held.extend(((rows["low_24h"] <= final) & (final <= rows["high_24h"]))[ahead >= 5])
    assert errors == sorted(errors, reverse=True) and 0.75 < np.mean(held) < 0.92


@pytest.mark.parametrize("median_delay", [400, 3 * HOUR])
def test_its_level_is_right_before_any_tweet_is_a_day_old(median_delay):
    events, finals = simulated(median_delay, tweets=700, gap=60)
    run = Run([event for event in events if event.time < START + 13 * HOUR])
    assert abs(bias(said(run, HOUR, range(500, 700)), finals)) < 0.2


def test_more_is_expected_in_the_day_than_in_the_hour_when_only_the_hour_has_been_learned():
    delays = (300 * np.expm1(np.linspace(0.05, 2.5, 60))).tolist()
    events = [event for n in range(150) for event in cascade(str(n), START + 20 * n, delays)]
    run = Run([event for event in events if event.time < START + 3000])
    for age in 0, 60, 300:
        rows = said(run, age, range(60, 130))
        assert np.all(rows["forecast"] > 20) and np.all(rows["forecast_24h"] > 1.15 * rows["forecast"])
        assert np.all(rows["high_24h"] > rows["high"])


def test_a_full_table_does_not_teach_it_that_every_tweet_does_well():
    events, finals = simulated(3 * HOUR)
    assert abs(bias(said(Run(events, max_tweets=1600), 0, range(900, 1500)), finals)) < 0.1


def test_a_tweet_has_a_row_at_one_hour_unless_nothing_is_expected_of_it_and_the_row_knows_nothing_later():
    quiet = [*cascade("famous", START, [], followers=10**5), *cascade("reply", START, [], followers=5)]
    quiet[1].reply_to = "famous"
    alone = Run([*cascade("a", START, [10, 3000]), *quiet]).wait()
    more = Run([*cascade("a", START, [10, 3000, 3601, 3602]), *quiet]).wait()
    assert {tweet for tweet, age in alone.rows if age == HOUR} == {"a", "famous"}
    row = alone.rows["a", HOUR]
    assert row == more.rows["a", HOUR] and row["low"] == row["forecast"] == row["high"] == 2 < row["forecast_24h"]


def test_the_snapshots_forecast_follows_the_tweet_until_its_day_is_over():
    def listed(run):
        return run.snapshot().most_retweeted[0]

    run = Run(cascade("a", START, range(10, 3000, 30)), viral=1000)
    young = listed(run)
    assert young.forecast < young.forecast_24h < young.high_24h and young.low_24h > 100
    stalled = listed(run.wait(4 * HOUR))
    assert 100 <= stalled.forecast_24h < 0.7 * young.forecast_24h
    revived = listed(run.feed(cascade("a", START, range(5 * HOUR, 6 * HOUR, 10))[101:]))
    assert revived.total == 360 and revived.forecast_24h > 500
    assert listed(run.wait(DAY)).forecast_24h is None


def test_a_tweet_whose_start_was_not_seen_has_no_forecast_for_its_day():
    run = Run(cascade("a", START, range(2 * HOUR, 2 * HOUR + 50), arrives=False))
    assert run.snapshot().most_retweeted[0].forecast_24h is None


def test_replies_quotes_and_threads_are_told_from_other_tweets_with_the_same_text():
    rng, events = np.random.default_rng(0), []
    means = {"post": 4, "reply": 0.1, "quote": 12, "thread": 1.5}
    for n in range(300):
        for kind, mean in means.items():
            tweet, *retweets = cascade(f"{kind}{n}", START + 100 * n, rng.uniform(1, 900, rng.poisson(mean)).tolist())
            tweet.reply_to = f"post{n}" * (kind in ("reply", "thread"))
            tweet.quote_of = f"post{n}" * (kind == "quote")
            tweet.user = f"bypost{n}" if kind == "thread" else tweet.user
            events += [tweet, *retweets]
    rows = Run([*events, Event(Kind.TICK, START + 10 * HOUR)]).rows
    assert rows["reply0", 0]["forecast"] < 0.5 * rows["post0", 0]["forecast"]
    for kind, mean in means.items():
        forecast = np.mean([rows[f"{kind}{n}", 0]["forecast"] for n in range(250, 300)])
        assert forecast == pytest.approx(mean, rel=0.3, abs=0.1), kind
