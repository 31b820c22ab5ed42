"""Online Bayesian regression, one Newton step an example (an extended Kalman filter).

The weights w have a Gaussian belief with covariance P. An example x whose log likelihood has slope g and curvature -h
at the present prediction moves it to

    w + g P x / (1 + h v),    P - h (P x)(P x)' / (1 + h v),    where v = x' P x

So there is no learning rate: a weight moves quickly while it is in doubt, and starts from what is known beforehand.
Sparse cues, such as words, add effects of their own, each with its own variance and no covariance.

With squared error it is least squares. Here it finds y = 2 + 3 x:

>>> model, features = np.zeros(1, REGRESSION)[0], np.zeros(WIDTH, np.float32)
>>> start(model, (0, 0), (100, 100))
>>> for x in range(5):
...     features[:2] = 1, x
...     _ = learn(model, features, 2 + 3 * x - predict(model, features), 1.0, 0.0)
>>> model["weights"][:2].round(2).tolist()
[2.0, 3.0]
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.intrinsics import LANES, add_scaled, dot

WIDTH = LANES  # features at most

REGRESSION = np.dtype(
    [
        ("weights", np.float32, WIDTH),
        ("doubts", np.float64, WIDTH),  # the prior variances
        ("drift", np.float64),  # the share of its prior variance that a weight regains with each example
        ("wander", np.float64),  # the variance that the first weight, the constant's, gains with each example
        ("covariance", np.float64, WIDTH * WIDTH),
        ("gain", np.float64, WIDTH),  # P x, of the last example
    ]
)


def start(regression: Row, weights: np.ndarray | tuple, deviations: np.ndarray | tuple) -> None:
    regression["weights"][: len(weights)] = weights
    regression["doubts"][: len(weights)] = np.square(deviations)
    regression["covariance"] = np.diag(regression["doubts"]).ravel()


@inline
def predict(regression: Row, features: np.ndarray) -> float:
    return dot(regression["weights"], features)


@subroutine
def variance_of(regression: Row, features: np.ndarray) -> float:
    """v, the variance of the prediction."""
    covariance, gain, variance = regression["covariance"], regression["gain"], 0.0
    for i in range(WIDTH):
        gain[i] = dot(covariance[i * WIDTH :], features)
        variance += gain[i] * features[i]
    return variance


@subroutine
def learn(regression: Row, features: np.ndarray, slope: float, curvature: float, cue_variance: float) -> float:
    """Returns 1 / (1 + h v), by which the cues' effects are to shrink their own step."""
    covariance, gain = regression["covariance"], regression["gain"]
    shrink = 1 / (1 + curvature * (variance_of(regression, features) + cue_variance))
    for i in range(WIDTH):
        regression["weights"][i] += gain[i] * slope * shrink
        add_scaled(covariance[i * WIDTH :], -gain[i] * curvature * shrink, gain)
        # Capped at the prior variance, or that of a feature which a stream never shows would grow without limit.
        room = max(regression["doubts"][i] - covariance[i * WIDTH + i], 0.0)
        covariance[i * WIDTH + i] += regression["drift"] * min(curvature, 4.0) * room
    covariance[0] += regression["wander"] * min(curvature, 4.0)
    return shrink
