"""Forecasts for the tweets being followed, and the examples from which the forecaster learns when their hour ends."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, subroutine
from ...models.forecast import calibration, features, hurdle, threshold, timing
from ...models.forecast.features import ARRIVAL, JOINED, QUIET, SPREADING
from ...models.forecast.timing import HOUR
from . import examples
from .examples import ALLOWANCE, LARGE, Examples

RANGE = 0.8
EARLY_TRUST = 0.4  # in a forecast that stands in for an outcome
_EXAMPLES = 1 << 17
# Each phase has a token bucket, and large cascades have another. An hour of examples then fits in the ring.
_RATE, _BURST = 6.0, 1500
# A large cascade has many examples, so the weights for spreading must drift slowly, or they chase the last one's luck.
_SPREADING_DRIFT = 3e-5
_WANDER = 5e-5  # lets the size's constant keep moving, since cascades grow faster in some news events than in others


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


NAMED_AXES = tuple(examples.named_axes("forecast", "learner", features.STARTS))


def new_learner(viral: int) -> Learner:
    drafts = np.zeros(3, hurdle.EXAMPLE)
    named = zip(
        drafts["features"],
        (features.ARRIVAL_FEATURES, features.QUIET_FEATURES, features.SPREADING_FEATURES),
        strict=True,
    )
    levels = np.zeros(1, threshold.THRESHOLD)
    levels["fixed"] = viral
    forecaster = hurdle.new_forecaster(features.STARTS)
    forecaster.regressions["drift"][3 * SPREADING :] = _SPREADING_DRIFT
    forecaster.regressions["wander"][3 * SPREADING + hurdle.SIZE :: 3] = _WANDER
    return Learner(
        forecaster,
        calibration.new_calibration(),
        examples.new_examples(_EXAMPLES),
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
        features.read_spreading(cascade, max(age, 0.0), gone, drafts.spreading[0])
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
    allowance = learner.allowances[JOINED + 1 if example["retweets"] >= LARGE else example["phase"]]
    now = min(cascade["start"] + example["age"], clock)
    if cascade["instructive"] and examples.spend(allowance, now, _RATE, _BURST):
        cascade["example"] = examples.keep(learner.examples, example, cascade["example"], weight)


@subroutine
def learn_from(learner: Learner, cascade: Row, age: float) -> None:
    """Learn from a tweet's examples.

    Before its hour ends, its present forecast stands in for the outcome, but only for much earlier examples with no
    retweets: a phase that learned from its own forecasts would diverge. Hours that began with a surge are picked for
    being near the threshold, and would bias the calibration of the rest.
    """
    trust = 1.0 if age == HOUR else EARLY_TRUST
    number = cascade["example"]
    while examples.is_held(learner.examples, number):
        example = examples.numbered(learner.examples, number)
        if age == HOUR or (example["retweets"] == 0 and example["age"] < age / 3):
            hurdle.learn_outcome(learner.forecaster, example, cascade, trust)
            if trust == 1 and not cascade["surged"]:
                calibration.learn(learner.calibration, example, cascade["retweets"] >= example["viral"])
        number = example["previous"]


@subroutine
def drop_examples(kept: Examples, cascade: Row) -> None:
    """Wipe the cues of a tweet's examples, since they are hashes of its words and author."""
    number, cascade["example"] = cascade["example"], 0
    while examples.is_held(kept, number):
        example = examples.numbered(kept, number)
        for i in range(hurdle.MAX_CUES):
            example["cues"][i] = 0
        number = example["previous"]
