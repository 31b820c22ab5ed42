"""The forecast of a tweet's first 24 hours, and how it is learned.

A sample of tweets leave examples, and are followed to the end of their day. In a stream's first day no outcome is known
yet, so their forecasts at later ages stand in for outcomes.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.forecast import day, features, hurdle, surge, timing
from ...models.forecast.day import DAY, HOUR_OVER, LATER, MARKS, QUIET, SPREADING
from ...models.forecast.timing import HOUR
from ...state.containers import timers
from . import counting, examples
from .examples import ALLOWANCE, LARGE, Examples
from .forecasting import EARLY_TRUST, Learner, bounds

_EXAMPLES = 1 << 15
_RATE, _BURST = 0.035, 1200  # of each phase's two token buckets. A day of examples then fits in the ring
_WEIGHTS = np.array([0.4, 0.4, 1.0, 0.5])  # by phase. One tweet's examples repeat each other


class Drafts(NamedTuple):
    """The example being written for each set of features, those features by name, and the last forecast made."""

    examples: Array
    quiet: Array
    spreading: Array
    later: Array
    outlook: Array


class Days(NamedTuple):
    forecaster: hurdle.Forecaster
    examples: Examples
    allowances: Array
    timers: timers.Timers  # one for each tweet that has examples and is past its first hour, due at its next mark
    scratch: Drafts


NAMED_AXES = tuple(examples.named_axes("day", "days", day.STARTS))


def new_days() -> Days:
    drafts = np.zeros(3, hurdle.EXAMPLE)
    named = zip(drafts["features"], (day.QUIET_FEATURES, day.SPREADING_FEATURES, day.LATER_FEATURES), strict=True)
    quiet, spreading, later = (values.view(names) for values, names in named)
    return Days(
        forecaster=hurdle.new_forecaster(day.STARTS, with_cues=False),
        examples=examples.new_examples(_EXAMPLES),
        allowances=np.zeros((len(day.STARTS), 2), ALLOWANCE),
        timers=timers.new_timers(_EXAMPLES),
        scratch=Drafts(drafts, quiet, spreading, later, np.zeros(1, hurdle.OUTLOOK)),
    )


@inline
def _predict(days: Days, example: Row, phase: int, retweets: int, age: float) -> Row:
    outlook = days.scratch.outlook[0]
    example["phase"], example["retweets"], example["age"] = phase, retweets, age
    outlook["odds"], outlook["size"], outlook["spread"] = hurdle.predict(days.forecaster, example)
    outlook["retweets"], outlook["forecast"] = retweets, hurdle.typical(outlook, retweets)
    outlook["low"], outlook["high"] = bounds(outlook)
    example["size"] = outlook["size"]
    return outlook


@subroutine
def forecast_in_hour(days: Days, learner: Learner, cascade: Row, age: float) -> Row:
    """Forecast a tweet's day into `days.scratch.outlook`, and return the example used.

    It must directly follow `reforecast` of the tweet's first hour, on whose features it builds.
    """
    drafts, tail = days.scratch, timing.tail(learner.timing[0])
    if cascade["retweets"]:
        example, phase = drafts.examples[1], HOUR_OVER if age >= HOUR else SPREADING
        day.read_spreading(cascade, learner.scratch.spreading[0], drafts.spreading[0])
        day.read_stream(tail, cascade["time"] + age, drafts.spreading[0])
    else:
        example, phase = drafts.examples[0], QUIET
        features.read_quiet(cascade, timing.elapsed(learner.timing[0], cascade, age), learner.scratch.quiet[0])
        day.read_quiet(cascade, learner.scratch.quiet[0], drafts.quiet[0])
        day.read_stream(tail, cascade["time"] + age, drafts.quiet[0])
    outlook, (low, high) = _predict(days, example, phase, cascade["retweets"], age), bounds(cascade)
    growth, so_far = day.least_growth(tail), cascade["retweets"]
    outlook["forecast"] = max(outlook["forecast"], cascade["forecast"] + growth * (cascade["forecast"] - so_far))
    outlook["low"] = max(outlook["low"], np.floor(low + growth * (low - so_far)))
    outlook["high"] = max(outlook["high"], np.ceil(high + growth * (high - so_far)))
    return example


@subroutine
def forecast_later(days: Days, learner: Learner, cascade: Row, age: float) -> Row:
    """The same for a tweet that is over an hour old."""
    drafts, now = days.scratch, cascade["time"] + age
    recent, since = surge.last_hour(cascade["recent"], cascade["active_at"], now)
    retweets, since = counting.best_total(cascade), max(since - cascade["time"], float(HOUR))
    day.read_later(cascade, age, retweets, recent, since, drafts.later[0])
    day.read_stream(timing.tail(learner.timing[0]), now, drafts.later[0])
    _predict(days, drafts.examples[2], LATER, retweets, age)
    return drafts.examples[2]


@subroutine
def forecast_now(days: Days, learner: Learner, cascade: Row, age: float) -> bool:
    """Either of those, after `reforecast`. Returns False if its day is over, or its start was not seen."""
    if age >= DAY or (cascade["joined"] and not np.isnan(cascade["first_seen"])):
        return False
    if not (cascade["finished"] or cascade["joined"]):
        forecast_in_hour(days, learner, cascade, min(age, float(HOUR)))
    elif age >= HOUR:
        forecast_later(days, learner, cascade, age)
    else:
        return False  # its hour was ended to make room
    return True


@subroutine
def keep_example(days: Days, cascade: Row, example: Row, clock: float) -> None:
    """Keep an example until its outcome is known, if the allowance has room."""
    allowance = days.allowances[example["phase"], int(example["retweets"] >= LARGE)]
    now, weight = min(cascade["time"] + example["age"], clock), _WEIGHTS[int(example["phase"])]
    if cascade["instructive"] and examples.spend(allowance, now, _RATE, _BURST):
        cascade["day_example"] = examples.keep(days.examples, example, cascade["day_example"], weight)


@subroutine
def follow(days: Days, cascade: Row, slot: int, mark: int) -> None:
    """Wait for a mark of the tweet's day, if it has examples."""
    if cascade["day_example"] and days.timers.used[0] < len(days.timers.heap):
        cascade["day_mark"] = mark
        timers.set_timer(days.timers, cascade["time"] + MARKS[mark], slot)
    else:
        cascade["day_example"] = 0


@inline
def _learn_from(days: Days, cascade: Row, outlook: Row, age: float) -> None:
    """Before the day ends, `outlook` stands in for the outcome, but only for the examples of the first hour."""
    number = cascade["day_example"]
    while examples.is_held(days.examples, number):
        example = examples.numbered(days.examples, number)
        if age == DAY or example["phase"] != LATER:
            hurdle.learn_outcome(days.forecaster, example, outlook, 1.0 if age == DAY else EARLY_TRUST)
        number = example["previous"]


@subroutine
def pass_next_mark(days: Days, learner: Learner, rows: Array, began: float) -> None:
    """`began` is the time of the stream's first event."""
    due, slot = days.timers.heap[0]["due"], days.timers.heap[0]["slot"]
    timers.cancel(days.timers, 0)
    cascade, outlook = rows[slot], days.scratch.outlook[0]
    age = float(MARKS[cascade["day_mark"]])
    if not cascade["day_example"] or cascade["time"] + age != due:
        return  # its tweet has left the table
    if age == DAY:
        outlook["retweets"] = outlook["forecast"] = counting.best_total(cascade)
        _learn_from(days, cascade, outlook, age)
        cascade["day_example"] = 0
    else:
        example = forecast_later(days, learner, cascade, age)
        if due < began + DAY:
            _learn_from(days, cascade, outlook, age)
        keep_example(days, cascade, example, due)
        follow(days, cascade, slot, cascade["day_mark"] + 1)
