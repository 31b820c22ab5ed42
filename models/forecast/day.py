"""The features that the forecast of a tweet's first 24 hours rests on, and the prior of each one's weight.

The model is a second `hurdle`. Within the tweet's first hour it builds on that hour's forecast and features. After
that it has the count, and the retweets of the last hour. Its priors are written as in `features`.

Usually the rate of retweets falls as 1 / (300 s + age), so that a day brings a little over twice the first hour's:

>>> round(usual_growth(HOUR), 1), round(usual_growth(8 * HOUR), 2)
(1.2, 0.24)
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import exp, ln, sigmoid
from .features import named
from .timing import HOUR, usual_retweets

DAY = 24 * HOUR
MARKS = np.array([2, 4, 8, 16, 24]) * HOUR  # the ages at which a tweet is looked at after its first hour
_LEAST_GROWTH = 0.3  # of the usual

# The phases. The first three are of the first hour: with no retweet yet, with some, and at its end with some.
QUIET, SPREADING, HOUR_OVER, LATER = range(4)

_NONE = 0, 0, 0
_SLIGHT, _SOME, _MUCH = (0.15, 0.05, 0.02), (0.4, 0.15, 0.05), (0.5, 0.3, 0.05)
_LEVEL = 0.8, 0.6, 0.1  # streams differ most in this

_OF_THE_STREAM = {
    "tail": ((0.5, 0.45, 0), _SOME),  # how long the stream's tweets last, by their first hours
    "clock_sine": (_NONE, (0.25, 0.08, 0.02)),  # the time of day
    "clock_cosine": (_NONE, (0.25, 0.08, 0.02)),
}
# A feature without a comment is the same as in `features`.
_WHILE_QUIET = {
    "constant": ((0.4, 0.5, -0.45), _LEVEL),
    "first_odds": ((0.9, 0, 0.1), _SOME),
    "first_size": ((0.3, 0.7, 0.1), _SOME),
    "elapsed": ((-0.8, -0.1, -0.2), _MUCH),
    "size_elapsed": ((0, -0.1, 0), _MUCH),  # the product of those two
    "missed": ((-0.8, -0.25, 0), _MUCH),
    "hour_chance": (_NONE, _SOME),  # of any retweet within the hour
    "hour_forecast": ((0, 0.2, 0), _SOME),  # as log(1 + count)
    "followers": (_NONE, (0.2, 0.1, 0.02)),
    "celebrity": (_NONE, _SOME),
    "reply": ((-0.3, 0, 0), _SOME),
    **_OF_THE_STREAM,
}
_WHILE_SPREADING = {
    "constant": ((-0.2, -0.1, -0.3), _LEVEL),
    "projected": (
        (1.4, -0.1, 0),
        _MUCH,
    ),  # the log of the retweets to come, by the hour's forecast and the usual timing
    "projected_size": ((0, 0.95, 0), _MUCH),
    "retweets": ((0, 0, -0.08), _SLIGHT),
    "large": (_NONE, _SOME),  # the same, beyond 20
    "few": (_NONE, _MUCH),
    "elapsed": (_NONE, _SLIGHT),
    "pace": ((0.3, 0.25, 0), _MUCH),
    "latest_pace": ((0.15, 0, 0), _MUCH),
    "sure_pace": (_NONE, _SOME),  # the latest pace, times the log of the count
    "lull": (_NONE, _SLIGHT),
    "first_odds": ((0.1, 0, 0), _SLIGHT),
    "first_size": ((0.1, 0, 0), _SLIGHT),
    "first_forecast": (_NONE, _SLIGHT),
    "fading_forecast": (_NONE, (0.15, 0.1, 0.02)),
    "followers": (_NONE, _SLIGHT),
    "reply": ((-0.2, 0, 0), _SOME),
    "fresh_reach": (_NONE, _SLIGHT),
    "habit": ((-0.5, -0.1, -0.05), _MUCH),
    "strangers": (_NONE, _SOME),
    **_OF_THE_STREAM,
}
# There is no longer a forecast for the hour, to allow for the pace.
_AT_THE_HOUR = _WHILE_SPREADING | {
    "constant": ((-0.3, -0.35, -0.3), _LEVEL),
    "projected": ((1.2, -0.1, 0), _MUCH),
    "few": ((0, 0.3, 0), _MUCH),
    "pace": ((0.3, 0.15, 0), _MUCH),
    "latest_pace": ((0.7, 0.3, 0), _MUCH),
    "sure_pace": ((0.2, 0.25, 0), _SOME),
}
_AFTER_THE_HOUR = {
    "constant": ((-0.4, 0, -0.4), _LEVEL),
    "projected": ((0.8, 0, 0.1), _SOME),  # by the count, the last hour's retweets and the usual timing
    "projected_size": ((0.3, 0.8, 0), _SOME),
    "retweets": ((0, 0, -0.05), _SLIGHT),
    "few": ((0.3, 0.1, 0), _SOME),
    "age": ((-0.3, 0, 0), _SOME),
    "lately": (_NONE, _SOME),  # the last hour's retweets against the usual for this count
    "lull": ((-0.7, 0, 0), _SOME),  # the share of its age since the last retweet
    "first_odds": ((0.1, 0, 0), _SLIGHT),
    "reply": ((-0.3, 0, 0), _SOME),
    **_OF_THE_STREAM,
}
STARTS = _WHILE_QUIET, _WHILE_SPREADING, _AT_THE_HOUR, _AFTER_THE_HOUR

# An example's features, seen by name.
QUIET_FEATURES, SPREADING_FEATURES, LATER_FEATURES = map(named, (_WHILE_QUIET, _WHILE_SPREADING, _AFTER_THE_HOUR))


@inline
def usual_growth(age: float) -> float:
    """The retweets that the rest of the day usually brings, for each one by this age."""
    return usual_retweets(float(DAY)) / usual_retweets(float(age)) - 1


@inline
def least_growth(tail: float) -> float:
    """The fewest retweets that the rest of the day brings, for each one that is still to come in the hour."""
    return _LEAST_GROWTH * usual_growth(HOUR) * exp(min(tail, 0.0))


@inline
def read_stream(tail: float, time: float, features: Row) -> None:
    angle = np.float32(time % DAY * (2 * np.pi / DAY))
    features["tail"], features["clock_sine"], features["clock_cosine"] = tail, np.sin(angle), np.cos(angle)


@subroutine
def read_quiet(cascade: Row, hour: Row, features: Row) -> None:
    """`hour` has the features of the hour's forecast."""
    features["constant"], features["elapsed"], features["missed"] = 1, hour["elapsed"], hour["missed"]
    features["first_odds"], features["first_size"] = hour["first_odds"], hour["first_size"]
    features["size_elapsed"] = hour["first_size"] * hour["elapsed"]
    features["hour_chance"], features["hour_forecast"] = sigmoid(cascade["odds"]), ln(1 + cascade["forecast"])
    features["followers"], features["celebrity"] = hour["followers"], hour["celebrity"]
    features["reply"] = cascade["reply"]


@subroutine
def read_spreading(cascade: Row, hour: Row, features: Row) -> None:
    projected = cascade["forecast"] * (1 + usual_growth(HOUR)) - cascade["retweets"]
    features["constant"], features["projected"], features["projected_size"] = 1, ln(projected), ln(1 + projected)
    features["retweets"], features["large"], features["few"] = (
        hour["retweets"],
        max(hour["retweets"] - 3, 0),
        hour["few"],
    )
    features["pace"], features["latest_pace"] = hour["pace"], hour["latest_pace"]
    features["sure_pace"] = hour["latest_pace"] * hour["retweets"] / 2
    features["elapsed"], features["lull"] = hour["elapsed"], hour["lull"]
    features["first_odds"], features["first_size"] = hour["first_odds"], hour["first_size"]
    features["first_forecast"], features["fading_forecast"] = hour["first_forecast"], hour["fading_forecast"]
    features["followers"], features["reply"] = hour["followers"], hour["reply"]
    features["fresh_reach"], features["habit"] = hour["fresh_reach"], hour["habit"]
    features["strangers"] = hour["strangers"]


@subroutine
def read_later(cascade: Row, age: float, retweets: int, recent: float, since: float, features: Row) -> None:
    """Of its `retweets`, the `recent` ones came after the age `since`."""
    count = retweets + 0.3 * sigmoid(cascade["first_odds"]) + 0.02
    usual = count * (1 - usual_retweets(since) / usual_retweets(age))
    lately = ln((recent + 1) / (usual + 1))
    projected = max(count * usual_growth(age), 1e-3) * exp(0.8 * lately)
    features["constant"], features["projected"], features["projected_size"] = 1, ln(projected), ln(1 + projected)
    features["retweets"], features["few"] = ln(1 + retweets), 1 / np.sqrt(1 + retweets)
    features["age"], features["lately"] = ln(age / (4 * HOUR)), lately
    features["lull"] = min(1 - (cascade["active_at"] - cascade["time"]) / age, 1.0)
    features["first_odds"], features["reply"] = min(max(cascade["first_odds"], -3.0), 3.0), cascade["reply"]
