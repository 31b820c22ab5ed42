"""Forecasts for the tweets being followed, and the examples from which the forecaster learns when their hour ends."""

from typing import NamedTuple

import numpy as np

from ..models import calibration, forecast, signs, threshold, timing
from ..models.compiled import Array, Row, formula, inner
from ..models.maths import exp, sigmoid
from ..models.signs import ARRIVAL, JOINED, QUIET, SPREADING
from ..models.timing import HOUR
from ..state.memory import record, reserve

RANGE = 0.8
_EARLY_TRUST = 0.4
_EXAMPLES = 1 << 17
# A fast stream has more to teach than is worth the time. Each phase, and large cascades apart, may take so many
# examples a second, in bursts of so many; an hour of them all fits in the ring.
_RATE, _BURST, _LARGE = 6, 1500, 8
ALLOWANCE = record(spent=np.float64, at=np.float64)


class Examples(NamedTuple):
    used: Array  # how many were ever taken, from 1
    ring: Array


class Drafts(NamedTuple):
    """The example being written for each of the first three phases, and its features by name."""

    examples: Array
    arrival: Array
    quiet: Array
    spreading: Array


class Learner(NamedTuple):
    forecaster: forecast.Forecaster
    calibration: calibration.Calibration
    examples: Examples
    allowances: Array
    threshold: Array
    timing: Array
    scratch: Drafts


def new_learner(viral: int) -> Learner:
    drafts = np.zeros(3, forecast.EXAMPLE)
    named = zip(drafts["features"], (signs.ARRIVAL_SIGNS, signs.QUIET_SIGNS, signs.SPREADING_SIGNS), strict=True)
    levels = np.zeros(1, threshold.THRESHOLD)
    levels["fixed"] = viral
    return Learner(
        forecast.new_forecaster(),
        calibration.new_calibration(),
        Examples(np.ones(1, np.int64), reserve(_EXAMPLES, forecast.EXAMPLE)),
        np.zeros(len(signs.STARTS) + 1, ALLOWANCE),
        levels,
        timing.new_timing(),
        Drafts(drafts, *(features.view(names) for features, names in named)),
    )


@inner
def reforecast(learner: Learner, cascade: Row, age: float) -> Row:
    """Bring a tweet's outlook up to an age, and return the example that it rests on. At arrival that is drafted."""
    drafts, gone = learner.scratch, timing.elapsed(learner.timing[0], cascade, age)
    phase = SPREADING if cascade["retweets"] else QUIET if age >= 0 else ARRIVAL
    if phase == SPREADING:
        signs.read_spreading(cascade, gone, drafts.spreading[0])
    elif phase == QUIET:
        signs.read_quiet(cascade, gone, drafts.quiet[0])
    example = drafts.examples[phase]
    example["phase"] = JOINED if cascade["joined"] and phase == SPREADING else phase
    example["retweets"], example["age"] = cascade["retweets"], age
    cascade["odds"], cascade["size"], cascade["spread"] = forecast.foresee(learner.forecaster, example)
    if age >= HOUR:
        cascade["odds"] = -np.inf
    cascade["forecast"] = forecast.typical(cascade, cascade["retweets"])
    example["size"], example["viral"] = cascade["size"], cascade["viral"] or threshold.viral_count(learner.threshold[0])
    example["chance"] = forecast.chance_of(cascade, example["viral"] - cascade["retweets"])
    cascade["p_viral"] = calibration.calibrated(learner.calibration, example)
    return example


@inner
def bounds(cascade: Row) -> tuple[float, float]:
    low = cascade["retweets"] + forecast.quantile(cascade, (1 - RANGE) / 2)
    high = cascade["retweets"] + forecast.quantile(cascade, (1 + RANGE) / 2)
    return min(low, np.floor(cascade["forecast"])), max(high, np.ceil(cascade["forecast"]))


@inner
def remember(learner: Learner, cascade: Row, example: Row, weight: float) -> None:
    """Keep an example until its outcome is known, if the allowance has room."""
    allowance = learner.allowances[JOINED + 1 if example["retweets"] >= _LARGE else example["phase"]]
    now = max(cascade["start"] + example["age"], allowance["at"])
    allowance["spent"], allowance["at"] = max(allowance["spent"] - _RATE * (now - allowance["at"]), 0.0), now
    if cascade["instructive"] and allowance["spent"] < _BURST:
        allowance["spent"] += 1
        example["previous"], example["weight"] = cascade["example"], weight
        cascade["example"] = learner.examples.used[0]
        learner.examples.ring[cascade["example"] % _EXAMPLES] = example
        learner.examples.used[0] += 1


@formula
def _is_held(examples: Examples, number: int) -> bool:
    return number > 0 and number >= examples.used[0] - _EXAMPLES


@inner
def review(learner: Learner, cascade: Row, age: float) -> None:
    """Learn from a tweet's examples.

    Before its hour ends, its present outlook can stand for the outcome, but only for examples that knew much less:
    a phase that learned from its own forecasts would run away with them.
    """
    trust = 1.0 if age == HOUR else _EARLY_TRUST
    number = cascade["example"]
    while _is_held(learner.examples, number):
        example = learner.examples.ring[number % _EXAMPLES]
        if age == HOUR or (example["retweets"] == 0 and example["age"] < age / 3):
            if cascade["retweets"] > example["retweets"]:
                any_more, more = 1.0, cascade["forecast"] - example["retweets"]
            else:
                any_more, more = (sigmoid(cascade["odds"]) if trust < 1 else 0.0), exp(cascade["size"])
            forecast.learn(learner.forecaster, example, any_more, more, trust)
            if trust == 1:
                calibration.learn(learner.calibration, example, cascade["retweets"] >= example["viral"])
        number = example["previous"]


@inner
def drop_examples(examples: Examples, cascade: Row) -> None:
    """Wipe the cues, which tell of the tweet's words and author."""
    number, cascade["example"] = cascade["example"], 0
    while _is_held(examples, number):
        example = examples.ring[number % _EXAMPLES]
        for i in range(forecast.MAX_CUES):
            example["cues"][i] = 0
        number = example["previous"]
