"""Keeps each story's forecast up to date through its first 24 hours, and then learns from it."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.maths import exp
from ...models.forecast.day import DAY
from ...models.forecast.regression import WIDTH
from ...models.forecast.timing import HOUR
from ...models.stories import day
from ...state.containers.memory import record, reserve
from ...state.stories import STORIES, Stories, count_of, steps_used

_GROWTH = 1.1  # of a story's count, after which its forecast is made again
_AGEING = 1.25  # and of its age
_SWEEP = 180.0  # seconds from one look for forecasts that are due to the next
_BANDS = HOUR / 4, 1.0 * HOUR, 4.0 * HOUR, 12.0 * HOUR  # of age. The first forecast in each is learned from

_EXAMPLE = record(features=(np.float32, day.FEATURES), count=np.int64, first_time=np.float64)  # none if count is 0


class Forecasts(NamedTuple):
    model: Array
    swept_at: Array
    due: Array  # by story's slot: when its forecast is next made, even if it has not grown. Infinite once settled
    examples: Array  # by story's slot and band
    scratch: Array


def new_forecasts() -> Forecasts:
    swept_at, due = np.full(1, -np.inf), np.full(STORIES, np.inf)
    examples = reserve((STORIES, len(_BANDS) + 1), _EXAMPLE)
    return Forecasts(day.new_model(), swept_at, due, examples, np.zeros(WIDTH, np.float32))


@inline
def begin(forecasts: Forecasts, slot: int) -> None:
    forecasts.due[slot] = -np.inf
    for example in forecasts.examples[slot]:
        example["count"] = 0


@inline
def abandon(forecasts: Forecasts, slot: int) -> None:
    forecasts.due[slot] = np.inf


@subroutine
def settle(forecasts: Forecasts, story: Row, slot: int) -> None:
    """Its count is final: it is 24 hours old, or is about to be forgotten."""
    if forecasts.due[slot] == np.inf:
        return
    abandon(forecasts, slot)
    story["forecast_24h"] = story["low_24h"] = story["high_24h"] = np.nan
    story["changed"] = True
    for example in forecasts.examples[slot]:
        # A merge with a much older story has moved the end of its day.
        if example["count"] and example["first_time"] - story["first_time"] < HOUR:
            for i in range(day.FEATURES):
                forecasts.scratch[i] = example["features"][i]
            day.learn(forecasts.model, forecasts.scratch, count_of(story) - example["count"])


@inline
def _describe(story: Row, clock: float, features: Array) -> None:
    age = clock - story["first_time"]
    fast, slow = day.fading(age)
    latest = recent = recent_tweets = 0.0
    for i in range(steps_used(story)):
        tweets, retweets = story["curve"][i, 0], story["curve"][i, 1]
        if tweets + retweets:
            ago = clock - min((story["origin"] + i + 0.5) * story["step"], story["last_time"])
            latest += (tweets + retweets) * exp(-ago / fast)
            recent += (tweets + retweets) * exp(-ago / slow)
            recent_tweets += tweets * exp(-ago / slow)
    day.describe(features, age, clock, max(story["tweets"], 1), story["retweets"] + 0, latest, recent, recent_tweets)


@subroutine
def _forecast(forecasts: Forecasts, story: Row, slot: int, clock: float) -> None:
    age, count, features = clock - story["first_time"], count_of(story), forecasts.scratch
    _describe(story, clock, features)
    story["forecast_24h"] = count + day.to_come(forecasts.model, features, 0.0)
    story["low_24h"] = count + day.to_come(forecasts.model, features, -day.RANGE)
    story["high_24h"] = count + day.to_come(forecasts.model, features, day.RANGE)
    story["forecast_due"] = count * _GROWTH
    story["changed"] = True
    forecasts.due[slot] = story["first_time"] + min(age * _AGEING + 60, DAY)
    band = 0
    for edge in _BANDS:
        band += age >= edge
    example = forecasts.examples[slot, band]
    if example["count"] == 0:
        example["count"] = count
        example["first_time"] = story["first_time"]
        for i in range(day.FEATURES):
            example["features"][i] = features[i]


@subroutine
def keep_up(forecasts: Forecasts, story: Row, slot: int, clock: float) -> None:
    """After a story has grown, or time has passed."""
    if clock - story["first_time"] >= DAY:
        settle(forecasts, story, slot)
    elif clock >= forecasts.due[slot] or count_of(story) >= story["forecast_due"]:
        _forecast(forecasts, story, slot, clock)


@inline
def advance(forecasts: Forecasts, stories: Stories, clock: float) -> None:
    if clock >= forecasts.swept_at[0] + _SWEEP:
        forecasts.swept_at[0] = clock
        for slot in range(stories.keys.used[0]):
            if clock >= forecasts.due[slot]:
                keep_up(forecasts, stories.rows[slot], slot, clock)


@inline
def outlook(story: Row) -> tuple[float, float, float]:
    """The forecast and its range, none of which is below the count so far; NaN once the story is a day old."""
    count = count_of(story) + 0.0
    forecast, low, high = story["forecast_24h"] + 0.0, story["low_24h"] + 0.0, story["high_24h"] + 0.0
    return np.maximum(forecast, count), np.maximum(low, count), np.maximum(high, count)
