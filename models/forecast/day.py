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
from .features import follower_scale, named
from .timing import HOUR, usual_retweets

DAY = 24 * HOUR
MARKS = np.array([2, 4, 8, 16, 24]) * HOUR  # the ages at which a tweet is looked at after its first hour

# The phases. The first three are of the first hour: with no retweet yet, with some, and at its end with some.
QUIET, SPREADING, HOUR_OVER, LATER = range(4)

_NONE = 0, 0, 0
_SLIGHT, _SOME, _MUCH = (0.15, 0.05, 0.02), (0.4, 0.15, 0.05), (0.8, 0.3, 0.1)

_OF_THE_STREAM = {
    "tail": ((0.5, 0.5, 0), _SOME),  # how long the stream's tweets last, by their first hours
    "clock_sine": (_NONE, _SOME),  # the time of day
    "clock_cosine": (_NONE, _SOME),
}
_WHILE_QUIET = {
    "constant": ((0.7, 0.3, -0.4), _MUCH),
    "first_odds": ((0.85, 0, 0), _SOME),
    "first_size": ((0, 0.8, 0.1), _SOME),
    "elapsed": ((-1.2, -0.2, 0), _MUCH),
    "hour_chance": (_NONE, _SOME),
    "hour_forecast": (_NONE, _SOME),
    "followers": (_NONE, _SLIGHT),
    "reply": (_NONE, _SOME),
    **_OF_THE_STREAM,
}
_WHILE_SPREADING = {
    "constant": ((0, -0.3, -0.2), _MUCH),
    "projected": ((1.3, 0, 0), _SOME),  # the log of the retweets to come, by the hour's forecast and the usual timing
    "projected_size": ((0, 0.95, 0), _SOME),
    "retweets": ((0, 0, -0.08), _SLIGHT),
    "few": (_NONE, _SOME),
    "elapsed": (_NONE, _SLIGHT),
    "hour_spread": (_NONE, _SOME),
    "pace": ((0.3, 0.3, 0), _SOME),  # these are as in `features`
    "latest_pace": ((0.2, 0.2, 0), _SOME),
    "lull": (_NONE, _SLIGHT),
    "first_odds": (_NONE, _SLIGHT),
    "first_size": (_NONE, _SLIGHT),
    "first_forecast": (_NONE, _SLIGHT),
    "fading_forecast": (_NONE, _SLIGHT),
    "followers": (_NONE, _SLIGHT),
    "reply": (_NONE, _SOME),
    "reach": (_NONE, _SLIGHT),
    "fresh_reach": (_NONE, _SLIGHT),
    "habit": (_NONE, _SOME),
    "strangers": (_NONE, _SOME),
    "record_excess": (_NONE, _SLIGHT),
    "retweet_ratio": (_NONE, _SLIGHT),
    **_OF_THE_STREAM,
}
_AFTER_THE_HOUR = {
    "constant": ((0, 0, -0.2), _MUCH),
    "projected": ((1.2, 0, 0), _SOME),  # by the count, the last hour's retweets and the usual timing
    "projected_size": ((0, 0.9, 0), _SOME),
    "retweets": ((0, 0, -0.05), _SLIGHT),
    "few": (_NONE, _SOME),
    "age": (_NONE, _SOME),
    "lately": (_NONE, _SOME),  # the last hour's retweets against the usual for this count
    "lull": (_NONE, _SOME),  # the share of its age since the last retweet
    "first_odds": (_NONE, _SLIGHT),
    "reply": (_NONE, _SOME),
    **_OF_THE_STREAM,
}
STARTS = _WHILE_QUIET, _WHILE_SPREADING, _WHILE_SPREADING, _AFTER_THE_HOUR

# An example's features, seen by name.
QUIET_FEATURES, SPREADING_FEATURES, LATER_FEATURES = map(named, (_WHILE_QUIET, _WHILE_SPREADING, _AFTER_THE_HOUR))


@inline
def usual_growth(age: float) -> float:
    """The retweets that the rest of the day usually brings, for each one by this age."""
    return usual_retweets(float(DAY)) / usual_retweets(float(age)) - 1


@inline
def read_stream(tail: float, time: float, features: Row) -> None:
    angle = np.float32(time % DAY * (2 * np.pi / DAY))
    features["tail"], features["clock_sine"], features["clock_cosine"] = tail, np.sin(angle), np.cos(angle)


@subroutine
def read_quiet(cascade: Row, gone: float, features: Row) -> None:
    features["constant"], features["elapsed"] = 1, gone
    features["first_odds"], features["first_size"] = min(max(cascade["first_odds"], -8.0), 8.0), cascade["first_size"]
    features["hour_chance"], features["hour_forecast"] = sigmoid(cascade["odds"]), ln(1 + cascade["forecast"])
    features["followers"], features["reply"] = follower_scale(cascade["followers"]), cascade["reply"]


@subroutine
def read_spreading(cascade: Row, hour: Row, features: Row) -> None:
    """`hour` has the features of the hour's forecast."""
    ahead = cascade["forecast"] - cascade["retweets"]
    projected = ahead + cascade["forecast"] * usual_growth(HOUR)
    features["constant"], features["projected"], features["projected_size"] = 1, ln(projected), ln(1 + projected)
    features["hour_spread"] = cascade["spread"] * ahead / cascade["forecast"]
    features["retweets"], features["few"], features["elapsed"] = hour["retweets"], hour["few"], hour["elapsed"]
    features["pace"], features["latest_pace"], features["lull"] = hour["pace"], hour["latest_pace"], hour["lull"]
    features["first_odds"], features["first_size"] = hour["first_odds"], hour["first_size"]
    features["first_forecast"], features["fading_forecast"] = hour["first_forecast"], hour["fading_forecast"]
    features["followers"], features["reply"] = hour["followers"], hour["reply"]
    features["reach"], features["fresh_reach"] = hour["reach"], hour["fresh_reach"]
    features["habit"], features["strangers"] = hour["habit"], hour["strangers"]
    features["record_excess"], features["retweet_ratio"] = hour["record_excess"], hour["retweet_ratio"]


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
