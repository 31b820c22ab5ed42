"""The forecast of the retweets still to come in a tweet's hour: a hurdle model, learned as the stream goes.

    P(any more)  = sigmoid(odds)
    log(more), given any, is logistic around `size`, and misses it by `spread` on average

Each of the three is a regression on those of `features`, with weights of its own for each phase of a
tweet's life. At arrival the tweet's cues, which are hashed sparse features (its terms, author, topic ...), add to the
odds and the size. Here it learns that tweets get 20 retweets:

>>> from .features import STARTS
>>> forecaster, example = new_forecaster(STARTS), np.zeros(1, EXAMPLE)[0]
>>> example["features"][0], example["weight"], example["size"] = 1, 1, 2.5
>>> for _ in range(300):
...     learn(forecaster, example, 1.0, 20.0, 1.0)
>>> outlook = np.array([(*predict(forecaster, example), 0, 0, 0, 0)], OUTLOOK)[0]
>>> round(typical(outlook, 0), -1), chance_of(outlook, 5) > 0.9, chance_of(outlook, 100) < 0.1
(20.0, True, True)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.intrinsics import prefetch
from ...kernels.maths import exp, f32, ln, sigmoid
from ...state.containers.memory import record
from . import regression

ODDS, SIZE, SPREAD = range(3)
_LOGISTIC_SPREAD = 1.386  # the logistic distribution's mean absolute deviation, over its scale
_OUTLIER = 2.5  # spreads beyond which a miss counts as no worse (Huber)
_DRIFT = 1e-4

MAX_CUES = 52
_CUE_CELLS = 1 << 18
_CUE_DRIFT = 2e-3
WORD, PAIR, AUTHOR, TOPIC, OPENING, FAME = range(6)
# By kind of cue, the prior variance of its effect on the odds and on the size.
_CUE_VARIANCES = np.square(np.array([[0.27, 0.1], [0.12, 0.05], [0.4, 0.2], [0.25, 0.1], [0.3, 0.1], [0.3, 0.15]]))
EFFECT = np.dtype([("cue", np.uint32), ("mean", np.float32, 2), ("variance", np.float32, 2)])

EXAMPLE = np.dtype(
    [
        ("previous", np.int64),  # the number of the same tweet's last example, or 0
        ("features", np.float32, regression.WIDTH),
        ("cues", np.uint32, MAX_CUES),
        ("cue_count", np.int32),
        ("phase", np.int32),
        ("retweets", np.int32),
        ("size", np.float32),  # as forecast at the time
        ("chance", np.float32),  # of reaching `viral`, before calibration
        ("viral", np.int32),
        ("age", np.float32),
        ("weight", np.float32),
    ],
    align=True,
)
# A forecast, with the count that it starts from. A tweet's row has the first five for its hour.
OUTLOOK = record(
    odds=np.float32,
    size=np.float32,
    spread=np.float32,
    retweets=np.int32,
    forecast=np.float32,
    low=np.float32,
    high=np.float32,
)


class Forecaster(NamedTuple):
    regressions: np.ndarray  # three for each phase
    effects: np.ndarray  # by hash. A new cue replaces the one in its cell, so the table never fills


def new_forecaster(phases: Sequence[dict], with_cues: bool = True) -> Forecaster:
    """From each phase's priors, as `features` writes them."""
    regressions = np.zeros(3 * len(phases), regression.REGRESSION)
    for phase, starts in enumerate(phases):
        table = np.array(list(starts.values()))
        for part in ODDS, SIZE, SPREAD:
            regression.start(regressions[3 * phase + part], table[:, 0, part], table[:, 1, part])
    regressions["drift"] = _DRIFT
    return Forecaster(regressions, np.zeros(_CUE_CELLS if with_cues else 1, EFFECT))


@inline
def cue_of(kind: int, value: int) -> int:
    """The value's hash above three bits for the kind; never 0, which marks an empty cell."""
    return ((value & 0xFFFFFFF) * 0x9E3779B1 & 0xFFFFFFF) << 4 | 8 | kind


@inline
def _cell(cue: int) -> int:
    return (cue >> 14) ^ (cue & 7)


@inline
def effect_of(forecaster: Forecaster, cue: int) -> Row:
    """The cell that the cue has, or would take."""
    return forecaster.effects[_cell(cue)]


@inline
def prefetch_cue(forecaster: Forecaster, cue: int) -> None:
    prefetch(forecaster.effects, _cell(cue))


@inline
def forget(forecaster: Forecaster, cue: int) -> None:
    effect = effect_of(forecaster, cue)
    if effect["cue"] == cue:
        effect["cue"] = effect["mean"][ODDS] = effect["mean"][SIZE] = 0


@subroutine
def predict(forecaster: Forecaster, example: Row) -> tuple[float, float, float]:
    """The odds, size and spread."""
    first, features = 3 * example["phase"], example["features"]
    odds = regression.predict(forecaster.regressions[first + ODDS], features)
    size = regression.predict(forecaster.regressions[first + SIZE], features)
    spread = exp(regression.predict(forecaster.regressions[first + SPREAD], features))
    for i in range(example["cue_count"]):
        effect = effect_of(forecaster, example["cues"][i])
        known = f32(effect["cue"] == example["cues"][i])
        odds += known * effect["mean"][ODDS]
        size += known * effect["mean"][SIZE]
    return odds, min(max(size, f32(0)), f32(18)), min(max(spread, f32(0.05)), f32(2))


@subroutine
def _update(forecaster: Forecaster, example: Row, part: int, slope: float, curvature: float) -> None:
    cues, variance = example["cue_count"] * (part != SPREAD), 0.0
    for i in range(cues):
        cue = example["cues"][i]
        effect = effect_of(forecaster, cue)
        if effect["cue"] != cue:
            effect["cue"] = cue
            for each in range(2):
                effect["mean"][each], effect["variance"][each] = 0, _CUE_VARIANCES[cue & 7, each]
        variance += effect["variance"][part]
    model = forecaster.regressions[3 * example["phase"] + part]
    shrink = regression.learn(model, example["features"], slope, curvature, variance)
    for i in range(cues):
        effect = effect_of(forecaster, example["cues"][i])
        doubt = effect["variance"][part]
        effect["mean"][part] += doubt * slope * shrink
        regained = _CUE_DRIFT * (_CUE_VARIANCES[effect["cue"] & 7, part] - doubt)
        effect["variance"][part] += regained - doubt * doubt * curvature * shrink


@inline
def _update_odds(forecaster: Forecaster, example: Row, odds: float, any_more: float, weight: float) -> None:
    """By the likelihood averaged over the doubt about the odds, which flattens the sigmoid.

    A Newton step at the odds themselves finds no curvature where they are extreme. A run of expected outcomes would
    then settle nothing, and one surprise would throw the weights.
    """
    variance = regression.variance_of(forecaster.regressions[3 * example["phase"] + ODDS], example["features"])
    flattening = 1 / np.sqrt(1 + np.pi / 8 * variance)
    chance = sigmoid(flattening * odds)
    curvature = weight * flattening**2 * chance * (1 - chance)
    unshrunk = 1 / (1 - curvature * variance)  # these already allow for the variance, by which `_update` shrinks them
    _update(forecaster, example, ODDS, weight * flattening * (any_more - chance) * unshrunk, curvature * unshrunk)


@subroutine
def learn(forecaster: Forecaster, example: Row, any_more: float, more: float, trust: float) -> None:
    """`more` retweets came after the example, if any did. With `trust` under 1 both are only a later forecast."""
    weight = trust * example["weight"]
    odds, size, spread = predict(forecaster, example)
    _update_odds(forecaster, example, odds, any_more, weight)
    if any_more > 0:
        miss = ln(more) - size
        discount = min(1.0, _OUTLIER * spread / (abs(miss) + 1e-9))
        precision = weight * any_more * discount / (np.pi / 2 * max(spread, 0.25) ** 2)
        _update(forecaster, example, SIZE, precision * miss, precision)
        if trust == 1:
            # Use the error of the forecast as it was made: the weights have since learned from this same tweet.
            spreads = min(abs(ln(more) - example["size"]) / spread, 4.0)
            _update(forecaster, example, SPREAD, 1.5 * weight * (spreads - 1), 1.5 * weight)


@subroutine
def learn_outcome(forecaster: Forecaster, example: Row, outlook: Row, trust: float) -> None:
    """From a later outlook of the example's tweet: its final count or, with `trust` under 1, a forecast of that."""
    if outlook["retweets"] > example["retweets"]:
        any_more, more = 1.0, outlook["forecast"] - example["retweets"]
    else:
        any_more, more = (sigmoid(outlook["odds"]) if trust < 1 else 0.0), exp(outlook["size"])
    learn(forecaster, example, any_more, more, trust)


@subroutine
def typical(outlook: Row, retweets: int) -> float:
    """The final count whose log(1 + count) is the expected one, by quadrature one deviation either side of the size."""
    so_far, reach = f32(1 + retweets), f32(1.25) * outlook["spread"]
    grown = ln((1 + exp(outlook["size"] + reach) / so_far) * (1 + exp(outlook["size"] - reach) / so_far)) / 2
    return max(so_far * exp(sigmoid(outlook["odds"]) * grown) - 1.0, retweets)


@inline
def chance_of(outlook: Row, more: int) -> float:
    """The chance that at least so many more retweets come."""
    if more <= 1:
        return 1.0 if more <= 0 else sigmoid(outlook["odds"])
    return sigmoid(outlook["odds"]) * sigmoid(_LOGISTIC_SPREAD * (outlook["size"] - ln(more - 0.5)) / outlook["spread"])


@subroutine
def quantile(outlook: Row, share: float) -> float:
    """A quantile of the number of retweets to come."""
    beyond = (1 - share) / sigmoid(outlook["odds"])
    if beyond >= 1:
        return 0.0
    return max(np.rint(exp(outlook["size"] + outlook["spread"] / _LOGISTIC_SPREAD * ln(1 / beyond - 1))), 1.0)
