"""A story's tweets and retweets by the age of 24 hours.

The log of (1 + those still to come) is taken to be normal. Its mean, and the log of its deviation, are each a
`regression` on the story's age, size and pace, which learns from every story that reaches 24 hours.

>>> model, features = new_model(), np.zeros(regression.WIDTH, np.float32)
>>> def ahead(recent):
...     describe(features, 3600.0, 0.0, 50, 150, recent, 2.0 * recent, recent / 2)
...     return round(to_come(model, features, 0.0))
>>> ahead(recent=80.0) > 5 * ahead(recent=5.0)
True
"""

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from ...kernels.maths import exp, ln
from ..forecast import regression
from ..forecast.day import DAY
from ..forecast.timing import HOUR, usual_retweets

RANGE = 1.28  # deviations either way, for 80%
_MEAN, _DEVIATION = range(2)
_EXAMPLE = 0.3  # the weight of one, as a story gives several
_DRIFT = 0.001

# In the order of `describe`: the weight in the mean and in the deviation, and the doubt in the first.
_PRIORS = {
    "constant": (3.14, 0.19, 0.5),
    "day_left": (0.51, -0.02, 0.15),
    "count": (-0.12, -0.02, 0.15),
    "latest": (0.47, -0.06, 0.15),
    "recent": (0.6, 0.07, 0.15),
    "recent_tweets": (-0.32, 0.19, 0.15),
    "age": (-0.29, -0.08, 0.15),
    "tweets": (0.05, -0.11, 0.15),
    "clock_sine": (0.0, 0.0, 0.2),
    "clock_cosine": (0.0, 0.0, 0.2),
}
FEATURES = len(_PRIORS)


def new_model() -> np.ndarray:
    model = np.zeros(2, regression.REGRESSION)
    means, deviations, doubts = np.array(list(_PRIORS.values())).T
    regression.start(model[_MEAN], means, doubts)
    regression.start(model[_DEVIATION], deviations, doubts / 3)
    model["drift"] = _DRIFT
    return model


@inline
def fading(age: float) -> tuple[float, float]:
    """The seconds in which the `latest` and the `recent` counts fall by a factor of e."""
    return 0.15 * age + 30, 0.6 * age + 30


@subroutine
def describe(
    out: Array, age: float, time: float, tweets: int, retweets: int, latest: float, recent: float, recent_tweets: float
) -> None:
    out[0] = 1
    out[1] = ln(usual_retweets(float(DAY)) - usual_retweets(age) + 1e-3)
    out[2] = ln(tweets + retweets + 0.0) - 2
    out[3] = ln(latest + 0.3) - 2
    out[4] = ln(recent + 0.3) - 2
    out[5] = ln(recent_tweets + 0.3)
    out[6] = ln((age + 60) / HOUR)
    out[7] = ln(tweets + 0.0)
    out[8] = np.sin(time % DAY * (2 * np.pi / DAY))
    out[9] = np.cos(time % DAY * (2 * np.pi / DAY))


@inline
def _deviation(model: Array, features: Array) -> float:
    return exp(min(max(regression.predict(model[_DEVIATION], features), -1.5), 0.7))


@subroutine
def to_come(model: Array, features: Array, deviations: float) -> float:
    """At so many deviations from the median."""
    log = regression.predict(model[_MEAN], features) + deviations * _deviation(model, features)
    return exp(min(max(log, 0.0), 20.0)) - 1


@subroutine
def learn(model: Array, features: Array, came: int) -> None:
    """Errors are capped, so that one story that caught fire does not decide."""
    deviation = _deviation(model, features)
    error = (ln(1.0 + max(came, 0)) - regression.predict(model[_MEAN], features)) / deviation
    slope = min(max(error, -2.0), 2.0) / deviation
    regression.learn(model[_MEAN], features, _EXAMPLE * slope, _EXAMPLE / deviation**2, 0.0)
    regression.learn(model[_DEVIATION], features, _EXAMPLE * (min(error * error, 9.0) - 1), 2 * _EXAMPLE, 0.0)
