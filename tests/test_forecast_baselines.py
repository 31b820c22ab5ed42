import numpy as np
import pytest
from histories import history_of
from scipy.integrate import quad
from wowcast.evaluation import seismic
from wowcast.evaluation.cascades import cascades_of, szabo_huberman
from wowcast.evaluation.forecasts import Alerting, alerting, compare_tweets
from wowcast.evaluation.history import FORECAST, RETWEET, TWEET, table_of
from wowcast.evaluation.metrics import Unsupported, msle


def cascades(delays, followers=100, end=1e9):
    """A tweet a second, each with these delays of its retweets."""
    tweets = table_of(TWEET, time=np.arange(len(delays), dtype=float))
    tweet = np.repeat(np.arange(len(delays)), list(map(len, delays)))
    retweets = table_of(RETWEET, tweet=tweet, time=tweet + np.concatenate(delays))
    tweets["arrived"], tweets["followers"], retweets["followers"] = True, followers, followers
    return cascades_of(history_of(tweets, np.sort(retweets, order="time"), end=end))


def phi(s):
    return seismic.DENSITY * max(s / 300, 1) ** -(1 + seismic.THETA)


def test_seismic_check_values():
    assert seismic.tail(np.array(3600.0)) == pytest.approx(0.457, abs=5e-4)
    assert seismic.exposure(np.array(500.0), 1800) == pytest.approx(0.236426386, abs=1e-9)


@pytest.mark.parametrize(("age", "window"), [(0, 300), (60, 300), (450, 300), (3000, 1500), (20_000, 7200)])
def test_exposure_is_its_integral(age, window):
    integral = quad(lambda s: max(0, 1 - (age - s) / window) * phi(s), 0, age, points=[300, age - window])[0]
    assert seismic.exposure(np.array(float(age)), window) == pytest.approx(integral, abs=1e-7)


def test_infectiousness_of_one_cascade_by_hand():
    p, waiting = seismic.infectiousness(cascades([[30, 61]]), 60)
    c = seismic.DENSITY
    assert p == pytest.approx([0.9 / (100 * c * (60 * 0.9 + 30 * 0.95))])
    assert waiting == pytest.approx([100 * (2 - 90 * c)])


def test_seismic_gains_from_follower_counts_on_its_own_process():
    rng = np.random.default_rng(0)
    grid = np.arange(3601.0)
    reached = 1 - seismic.tail(grid)
    true_p, retweets = rng.uniform(0.0005, 0.004, 600), []
    for tweet, p in enumerate(true_p):
        posts = [(0.0, 5000)]
        for time, followers in posts:
            for delay in np.interp(rng.random(rng.poisson(p * followers)), reached, grid, right=np.inf):
                if time + delay < 3600:
                    posts.append((time + delay, 6000 if rng.random() < 0.03 else 10))
        retweets += [(tweet, 0, time, 0, followers) for time, followers in posts[1:]]
    table = table_of(TWEET, followers=np.full(600, 5000), arrived=np.ones(600, bool))
    found = cascades_of(history_of(table, np.array(retweets, RETWEET)))
    assert np.mean(seismic.infectiousness(found, 3000)[0]) == pytest.approx(np.mean(true_p), rel=0.1)
    big = np.bincount(found.cascade, (found.delays <= 300) & (found.followers == 6000), 600) > 0
    errors = [msle(found.counts()[big], model(found, 300)[big]) for model in (seismic.seismic, szabo_huberman)]
    assert errors[0] < errors[1]


def test_seismic_needs_followers_and_early_retweets():
    with pytest.raises(Unsupported, match="follower counts"):
        seismic.seismic(cascades([[5], [5]], followers=-1), 60)
    with pytest.raises(Unsupported, match="no tweet in the earlier half"):
        seismic.seismic(cascades([[100], [5]]), 60)


def test_baselines_are_not_fitted_to_the_later_half():
    earlier = [[5, 100], [5, 9, 200, 900], [], [400]]
    quiet, loud = (cascades(earlier + [[5, *late]] * 4) for late in ([], [2000] * 50))
    for model in seismic.seismic, szabo_huberman:
        assert np.array_equal(model(quiet, 60), model(loud, 60))


def test_szabo_huberman_recovers_a_line_in_logs():
    found = cascades([[10] * n + [1000] * (n + 1) for n in range(8)])
    assert szabo_huberman(found, 60) == pytest.approx(found.counts())


def test_cascades_end_at_an_hour_and_need_a_whole_one():
    found = cascades([[0, 60, 3600, 3601], [7], [1]], end=3601)
    assert [found.counts(age).tolist() for age in (0, 60, 3600)] == [[0, 0], [2, 1], [3, 1]]
    assert np.array_equal(found.time_of(np.array([2, 2])), [60, np.nan], equal_nan=True)


def test_an_alert_that_comes_too_late_counts_for_neither_precision_nor_recall():
    nan = np.nan
    assert alerting(np.array([10, 50, 5, nan]), np.array([40, 50, nan, 9])) == Alerting(3, 1 / 2, 1 / 3, 15, 1, 1, 1, 1)
    assert alerting(np.array([nan]), np.array([nan])) == Alerting(0, None, None, None, 0, 0, 0, 0)


def test_the_day_is_judged_on_tweets_that_were_followed_for_one():
    tweets = table_of(TWEET, time=np.array([0.0, 1, 2, 3, 50_000]), arrived=np.ones(5, bool))
    delays = [[10], [10, 20, 5000], [10] * 5 + [80_000] * 2 + [90_000], [], [10]]
    tweet = np.repeat(np.arange(5), list(map(len, delays)))
    retweets = np.sort(
        table_of(RETWEET, tweet=tweet, time=tweets["time"][tweet] + np.concatenate(delays)), order="time"
    )
    said = np.zeros(1, FORECAST)
    said[["tweet", "age", "forecast_24h", "low_24h", "high_24h"]] = 2, 3600, 15, 7, 20
    history = history_of(tweets, retweets, end=100_000)._replace(forecasts=said)
    day = compare_tweets(history, cascades_of(history), []).day
    at_hour = day.ages[-1]
    assert (day.tweets, at_hour.age, at_hour.ranged, at_hour.in_range) == (2, 3600, 1, 1.0)
    assert at_hour.models["forecast"].msle == pytest.approx(np.log(16 / 8) ** 2 / 2)
    notes, short = [], history._replace(end=60_000)
    assert compare_tweets(short, cascades_of(short), notes).day is None and "24-hour" in notes[-1]
