"""Corrects the chance of going viral by how such chances have lately turned out (Platt scaling, online).

The forecast is fitted to all tweets, and few of them come near the threshold; this is fitted to those that do.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import ln, sigmoid
from . import regression
from .features import UNDER_WAY
from .timing import HOUR

_IN_THE_RUNNING = 0.05
_DRIFT = 0.01


class Calibration(NamedTuple):
    model: np.ndarray
    scratch: np.ndarray


def new_calibration() -> Calibration:
    """It starts by believing a tweet that is under way, and doubting one that is not."""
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
    # Nothing is learned of long odds, so below the least that is they are only shifted.
    learned = max(odds, -3.0)
    features[0], features[1], features[2], features[3] = 1, learned, youth, youth * learned
    return sigmoid(regression.predict(calibration.model[0], features) + odds - learned)


@inline
def learn(calibration: Calibration, example: Row, viral: bool) -> None:
    if example["chance"] >= _IN_THE_RUNNING and example["retweets"] < example["viral"]:
        chance, weight = calibrated(calibration, example), example["weight"]
        curvature = weight * max(chance * (1 - chance), 0.01)
        regression.learn(calibration.model[0], calibration.scratch, weight * (viral - chance), curvature, 0.0)
