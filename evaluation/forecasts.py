"""Per tweet: the forecast of the first hour's retweets and the first day's, and the alerts, beside their baselines."""

import msgspec
import numpy as np

from ..models.forecast.day import DAY
from ..models.forecast.timing import HOUR
from .cascades import Cascades, cascades_of, szabo_huberman
from .history import History, rows_of
from .metrics import Quality, Unsupported, has_both, msle, quality
from .seismic import seismic

AGES = 0, 60, 300
DAY_AGES = *AGES, HOUR
RANGE_FROM = 5  # retweets so far, from which a tweet counts in the check of the 80% range


class Forecaster(msgspec.Struct):
    msle: float
    viral: Quality | None  # at telling which tweets go viral, if some did and some did not


class AtAge(msgspec.Struct):
    age: int
    models: dict[str, Forecaster]
    ranged: int  # tweets with RANGE_FROM retweets by this age
    in_range: float | None  # the share of them that ended within the 80% range


class Alerting(msgspec.Struct):
    alerts: int
    precision: float | None  # early / (early + false)
    recall: float | None  # an alert counts only if it came before the tweet was viral
    median_lead: float | None  # seconds
    early: int
    late: int
    false: int
    missed: int


class Day(msgspec.Struct):
    tweets: int
    ages: list[AtAge]


class Tweets(msgspec.Struct):
    tweets: int
    viral: int
    threshold: tuple[int, int]  # the least and the most retweets that counted as viral
    ages: list[AtAge]
    alerts: dict[str, Alerting]
    day: Day | None  # the count at 24 hours, if the stream is long enough


def _said(history: History, cascades: Cascades, age: int) -> np.ndarray:
    """The forecasts made at this age, by cascade. A tweet that had none gets zeros."""
    forecasts = history.forecasts[history.forecasts["age"] == age]
    return np.r_[forecasts, np.zeros(1, forecasts.dtype)][rows_of(cascades.tweets, forecasts["tweet"])]


def _at_age(cascades: Cascades, age: int, said: np.ndarray, went_viral: np.ndarray, notes: list[str]) -> AtAge:
    tested = cascades.tested
    said, final = said[tested], cascades.counts()[tested]

    def judge(size: np.ndarray, p_viral: np.ndarray | None = None) -> Forecaster:
        rank = size if p_viral is None else p_viral
        viral = quality(went_viral, rank, probability=p_viral is not None) if has_both(went_viral) else None
        return Forecaster(msle(final, size), viral)

    models = {"forecast": judge(said["forecast"], said["p_viral"])}
    models["szabo_huberman"] = judge(szabo_huberman(cascades, age)[tested])
    try:
        if age:  # SEISMIC starts from the first retweets
            models["seismic"] = judge(seismic(cascades, age)[tested])
    except Unsupported as reason:
        notes.append(str(reason))
    return AtAge(age, models, *_in_range(cascades, age, said["low"], said["high"]))


def _in_range(cascades: Cascades, age: int, low: np.ndarray, high: np.ndarray) -> tuple[int, float | None]:
    """Given the ranges of the tested tweets."""
    final = cascades.counts()[cascades.tested]
    held = ((low <= final) & (final <= high))[cascades.counts(age)[cascades.tested] >= RANGE_FROM]
    return len(held), float(held.mean()) if len(held) else None


def _day_at_age(history: History, cascades: Cascades, age: int) -> AtAge:
    tested = cascades.tested
    said, final = _said(history, cascades, age)[tested], cascades.counts()[tested]
    sizes = {"forecast": said["forecast_24h"], "szabo_huberman": szabo_huberman(cascades, age)[tested]}
    models = {name: Forecaster(msle(final, size), None) for name, size in sizes.items()}
    return AtAge(age, models, *_in_range(cascades, age, said["low_24h"], said["high_24h"]))


def _compare_days(history: History, notes: list[str]) -> Day | None:
    cascades = cascades_of(history, DAY)
    if len(cascades.tweets) < 2:
        notes.append(
            "The 24-hour forecast cannot be judged: that takes tweets from over a day before the stream's end."
        )
        return None
    return Day(len(cascades.tweets[cascades.tested]), [_day_at_age(history, cascades, age) for age in DAY_AGES])


def alerting(fired: np.ndarray, crossed: np.ndarray) -> Alerting:
    """From when each tweet's alert fired and when it went viral, either being NaN for never."""
    leads = crossed - fired
    leads = leads[~np.isnan(leads)]
    alerts, viral = int(np.count_nonzero(~np.isnan(fired))), int(np.count_nonzero(~np.isnan(crossed)))
    early, false = int(np.count_nonzero(leads > 0)), alerts - len(leads)
    return Alerting(
        alerts=alerts,
        precision=early / (early + false) if early + false else None,
        recall=early / viral if viral else None,
        median_lead=float(np.median(leads)) if len(leads) else None,
        early=early,
        late=len(leads) - early,
        false=false,
        missed=viral - len(leads),
    )


def compare_tweets(history: History, cascades: Cascades, notes: list[str]) -> Tweets:
    if len(cascades.tweets) < 2:
        raise Unsupported(
            "Forecasts and alerts cannot be judged: that takes tweets from more than an hour before the stream's end."
        )
    if not len(cascades.delays):
        raise Unsupported("Forecasts and alerts cannot be judged: no tweet was retweeted within its first hour.")
    tested = cascades.tested
    said = {age: _said(history, cascades, age) for age in AGES}
    threshold = said[0]["viral"]
    threshold[threshold == 0] = threshold.max(initial=1)
    crossed = cascades.time_of(threshold)[tested]
    went_viral = ~np.isnan(crossed)
    if not went_viral.any():
        notes.append("No tweet in the later half went viral. A lower --viral would let the alerts be judged.")
    first_alerts = np.r_[history.alerts["time"], np.nan][rows_of(cascades.tweets, history.alerts["tweet"])]
    fired = {
        "alerts": np.where(first_alerts <= cascades.times + HOUR, first_alerts, np.nan),  # not later surges
        "count_halfway": cascades.time_of((threshold + 1) // 2),
    }
    return Tweets(
        tweets=len(crossed),
        viral=int(went_viral.sum()),
        threshold=(int(threshold[tested].min()), int(threshold[tested].max())),
        ages=[_at_age(cascades, age, said[age], went_viral, notes) for age in AGES],
        alerts={name: alerting(times[tested], crossed) for name, times in fired.items()},
        day=_compare_days(history, notes),
    )
