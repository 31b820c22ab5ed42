"""Forecasts for the tweets being followed, and the examples from which the forecaster learns when their hour ends."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.maths import exp, sigmoid
from ...models.forecast import calibration, features, hurdle, threshold, timing
from ...models.forecast.features import ARRIVAL, JOINED, QUIET, SPREADING
from ...models.forecast.timing import HOUR
from ...state.checkpoints.layout import NamedAxis
from ...state.containers.memory import record, reserve

RANGE = 0.8
_EARLY_TRUST = 0.4
_EXAMPLES = 1 << 17
# Learning from every tweet of a fast stream would cost too much. Each phase has a token bucket with this rate a second
# and this burst, and cascades of _LARGE retweets or more have another. An hour of examples then fits in the ring.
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
    forecaster: hurdle.Forecaster
    calibration: calibration.Calibration
    examples: Examples
    allowances: Array
    threshold: Array
    timing: Array
    scratch: Drafts


def _named_axes() -> Iterator[NamedAxis]:
    """Each phase has its own features, and so its own names for the weights."""
    for phase, starts in enumerate(features.STARTS):
        axis = functools.partial(NamedAxis, f"forecast-{phase}", tuple(starts))
        own = functools.partial(_of_phase, phase)
        yield axis("learner.forecaster.regressions", "weights", rows=own)
        yield axis("learner.forecaster.regressions", "doubts", rows=own, keep_start=True)
        yield axis("learner.forecaster.regressions", "covariance", rows=own, keep_start=True, square=True)
        yield axis("learner.examples.ring", "features", rows=own)


def _of_phase(phase: int, rows: np.ndarray) -> np.ndarray:
    """Which of the examples, or of the regressions, belong to a phase."""
    return (rows["phase"] if "phase" in (rows.dtype.names or ()) else np.arange(len(rows)) // 3) == phase


NAMED_AXES = tuple(_named_axes())


def new_learner(viral: int) -> Learner:
    drafts = np.zeros(3, hurdle.EXAMPLE)
    named = zip(
        drafts["features"],
        (features.ARRIVAL_FEATURES, features.QUIET_FEATURES, features.SPREADING_FEATURES),
        strict=True,
    )
    levels = np.zeros(1, threshold.THRESHOLD)
    levels["fixed"] = viral
    return Learner(
        hurdle.new_forecaster(),
        calibration.new_calibration(),
        Examples(np.ones(1, np.int64), reserve(_EXAMPLES, hurdle.EXAMPLE)),
        np.zeros(len(features.STARTS) + 1, ALLOWANCE),
        levels,
        timing.new_timing(),
        Drafts(drafts, *(values.view(names) for values, names in named)),
    )


@subroutine
def reforecast(learner: Learner, cascade: Row, age: float) -> Row:
    """Forecast a tweet at an age, and return the example used. A negative age means the arrival example, as drafted."""
    drafts, gone = learner.scratch, timing.elapsed(learner.timing[0], cascade, age)
    phase = SPREADING if cascade["retweets"] else QUIET if age >= 0 else ARRIVAL
    if phase == SPREADING:
        features.read_spreading(cascade, gone, drafts.spreading[0])
    elif phase == QUIET:
        features.read_quiet(cascade, gone, drafts.quiet[0])
    example = drafts.examples[phase]
    example["phase"] = JOINED if cascade["joined"] and phase == SPREADING else phase
    example["retweets"], example["age"] = cascade["retweets"], age
    cascade["odds"], cascade["size"], cascade["spread"] = hurdle.predict(learner.forecaster, example)
    if age >= HOUR:
        cascade["odds"] = -np.inf
    cascade["forecast"] = hurdle.typical(cascade, cascade["retweets"])
    example["size"], example["viral"] = cascade["size"], cascade["viral"] or threshold.viral_count(learner.threshold[0])
    example["chance"] = hurdle.chance_of(cascade, example["viral"] - cascade["retweets"])
    cascade["p_viral"] = calibration.calibrated(learner.calibration, example)
    return example


@subroutine
def bounds(cascade: Row) -> tuple[float, float]:
    """The forecast's 80% range."""
    low = cascade["retweets"] + hurdle.quantile(cascade, (1 - RANGE) / 2)
    high = cascade["retweets"] + hurdle.quantile(cascade, (1 + RANGE) / 2)
    return min(low, np.floor(cascade["forecast"])), max(high, np.ceil(cascade["forecast"]))


@subroutine
def keep_example(learner: Learner, cascade: Row, example: Row, weight: float, clock: float) -> None:
    """Keep an example until its outcome is known, if the allowance has room."""
    allowance = learner.allowances[JOINED + 1 if example["retweets"] >= _LARGE else example["phase"]]
    now = max(min(cascade["start"] + example["age"], clock), allowance["at"])
    allowance["spent"], allowance["at"] = max(allowance["spent"] - _RATE * (now - allowance["at"]), 0.0), now
    if cascade["instructive"] and allowance["spent"] < _BURST:
        allowance["spent"] += 1
        example["previous"], example["weight"] = cascade["example"], weight
        cascade["example"] = learner.examples.used[0]
        for i in range(example["cue_count"], hurdle.MAX_CUES):
            example["cues"][i] = 0  # the draft still has those of an earlier tweet
        learner.examples.ring[cascade["example"] % _EXAMPLES] = example
        learner.examples.used[0] += 1


@inline
def _is_held(examples: Examples, number: int) -> bool:
    return number > 0 and number >= examples.used[0] - _EXAMPLES


@subroutine
def learn_from(learner: Learner, cascade: Row, age: float) -> None:
    """Learn from a tweet's examples.

    Before its hour ends, its present forecast stands in for the outcome, but only for much earlier examples with no
    retweets: a phase that learned from its own forecasts would diverge. Hours that began with a surge are picked for
    being near the threshold, and would bias the calibration of the rest.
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
            hurdle.learn(learner.forecaster, example, any_more, more, trust)
            if trust == 1 and not cascade["surged"]:
                calibration.learn(learner.calibration, example, cascade["retweets"] >= example["viral"])
        number = example["previous"]


@subroutine
def drop_examples(examples: Examples, cascade: Row) -> None:
    """Wipe the cues of a tweet's examples, since they are hashes of its words and author."""
    number, cascade["example"] = cascade["example"], 0
    while _is_held(examples, number):
        example = examples.ring[number % _EXAMPLES]
        for i in range(hurdle.MAX_CUES):
            example["cues"][i] = 0
        number = example["previous"]
