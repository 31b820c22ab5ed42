"""Corrects the chance of going viral by how such chances have lately turned out (Platt scaling, online).

The forecast is fitted to all tweets, and few of them come near the threshold; this is fitted to those that do.

    p_viral = sigmoid(a + b logit(chance) + (c + d logit(chance)) youth)

where youth falls from 1 to 0 as a tweet gets under way. If chances of 80% come true half the time, it learns so:

>>> from .hurdle import EXAMPLE
>>> calibration, example = new_calibration(), np.zeros(1, EXAMPLE)[0]
>>> example["chance"], example["retweets"], example["viral"], example["weight"] = 0.8, 30, 50, 1
>>> round(calibrated(calibration, example), 1)
0.8
>>> for n in range(200):
...     learn(calibration, example, n % 2 == 0)
>>> round(calibrated(calibration, example), 1)
0.5
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import ln, sigmoid
from . import regression
from .features import UNDER_WAY
from .timing import HOUR

_LEAST_CHANCE = 0.05  # that is learned from
_DRIFT = 0.01


class Calibration(NamedTuple):
    model: np.ndarray
    scratch: np.ndarray


def new_calibration() -> Calibration:
    """At first it leaves the chance of a tweet that is under way as it is, and lowers that of one that is not."""
    model = np.zeros(1, regression.REGRESSION)
    regression.start(model[0], (0, 1, -0.5, -0.1), (0.5, 0.15, 0.5, 0.1))
    model["drift"] = _DRIFT
    return Calibration(model, np.zeros(regression.WIDTH, np.float32))


@subroutine
def calibrated(calibration: Calibration, example: Row) -> float:
    chance, features = example["chance"], calibration.scratch
    if example["retweets"] >= example["viral"] or example["age"] >= HOUR:
        return chance
    odds = ln((chance + 1e-20) / (1 - chance + 1e-4))
    youth = max(1 - example["retweets"] / (UNDER_WAY * example["viral"]), 0.0)
    # Chances below _LEAST_CHANCE are not learned from, so they get the same correction as that chance does.
    learned = max(odds, -3.0)
    features[0], features[1], features[2], features[3] = 1, learned, youth, youth * learned
    return sigmoid(regression.predict(calibration.model[0], features) + odds - learned)


@inline
def learn(calibration: Calibration, example: Row, viral: bool) -> None:
    if example["chance"] >= _LEAST_CHANCE and example["retweets"] < example["viral"]:
        chance, weight = calibrated(calibration, example), example["weight"]
        curvature = weight * max(chance * (1 - chance), 0.01)
        regression.learn(calibration.model[0], calibration.scratch, weight * (viral - chance), curvature, 0.0)
