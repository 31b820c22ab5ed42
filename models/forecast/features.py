"""The features that a forecast rests on, and the prior of each one's weight.

A prior is (means, standard deviations), each for the odds, the size and the spread of `hurdle`. Features are scaled so
that 0 is ordinary, or unknown, and 1 is a marked difference. Those of a spreading tweet come from a few sums over its
retweets, in which time runs from 0 to 1 as `timing` measures it.

>>> sums = np.zeros(1, np.dtype(list(SUMS.items()), align=True))[0]
>>> count_retweets(sums, 0.25, 1, 800, 0.0)
>>> count_retweets(sums, 0.75, 1, 200, 3.0)
>>> sums[["retweets", "lateness", "reach", "strangers"]].item()
(2, 1.0, 1000.0, 1.0)
>>> uncount_retweet(sums)
>>> sums[["retweets", "lateness", "reach", "strangers"]].item()
(1, 0.5, 500.0, 0.5)
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import exp, f32, ln, sigmoid
from .regression import WIDTH

ARRIVAL, QUIET, SPREADING, JOINED = range(4)  # the phases. JOINED is spreading in an hour that is not its first

# Until a tweet has this share of a viral count, its forecast rests more on its author than on itself.
UNDER_WAY = 0.3

SUMS = {
    "retweets": np.int32,
    "seen": np.int32,  # fewer, if the stream is a sample
    "elapsed": np.float32,  # the time of the latest
    "lateness": np.float32,  # the sum of their times
    "lateness_cubed": np.float32,
    "reach": np.float32,  # the retweeters' followers
    "fresh_reach": np.float32,  # the same, weighted by time
    "habit": np.float32,  # log(1 + a retweeter's earlier retweets)
    "strangers": np.float32,  # retweeters who had made none
}

_NONE = 0, 0, 0
_SLIGHT, _SOME, _MUCH = (0.15, 0.08, 0.02), (0.4, 0.2, 0.05), (0.8, 0.4, 0.1)

_AT_ARRIVAL = {
    "constant": ((-1, 0.35, -0.6), (1.5, 1, 0.4)),
    "followers": ((0.8, 0.35, 0.1), _MUCH),
    "fame": ((0, 0.4, 0), _MUCH),  # followers beyond a few thousand
    "reply": ((-1.5, -0.2, 0), (1.5, 0.6, 0.2)),
    "reply_followers": ((-0.3, -0.2, 0), _MUCH),
    "record_ratio": ((0.7, 0.2, 0), _MUCH),  # the author's past hours against the stream's
    "record_excess": ((0, 0.4, 0.1), _MUCH),
    "record_depth": (_NONE, _SOME),
    "previous": (_NONE, _SOME),  # retweets of the author's last tweet
    "gap": (_NONE, _SOME),  # since that tweet
    "posted_lately": (_NONE, _SOME),
    "received": (_NONE, _SOME),  # retweets of anything by the author
    "received_lately": (_NONE, _SOME),
    "named_followers": (_NONE, _SOME),  # of the best-known user that the tweet names
    "named_activity": (_NONE, _SOME),  # how much those users retweet
    "link": (_NONE, _MUCH),
    "length": ((0.4, 0.1, 0), _MUCH),
    "echo": (_NONE, _MUCH),  # the share of its bigrams that earlier tweets had
    "stream_surprise": (_NONE, _SLIGHT),
    "audience": (_NONE, _SOME),
    "expected": ((0.3, 0.3, 0), _SOME),  # the shards' expected retweets
    "appeal": (_NONE, _SOME),  # their mean p_retweet
    "surprised": (_NONE, _SOME),  # the share of the audience
    "retweet_ratio": (_NONE, _SOME),  # the stream's retweets to a tweet, this hour
    "retweet_burst": (_NONE, _SOME),  # ten minutes against the hour
    "tweet_burst": (_NONE, _SOME),
    "retweet_tide": (_NONE, _SOME),  # the hour against the day
    "tweet_tide": (_NONE, _SOME),
    "luck": (_NONE, _MUCH),  # how far recent tweets beat their first forecast
    "quote": (_NONE, _MUCH),
    "thread": ((0.7, 0.1, 0), _MUCH),  # it replies to its own author
    "parent": ((0.2, 0.1, 0), _SOME),  # retweets of the tweet that it replies to or quotes
}
_WHILE_QUIET = {
    "constant": ((0, 0, -0.6), (1, 0.6, 0.3)),
    "first_odds": ((0.85, 0, 0), _SOME),
    "first_size": ((-0.2, 0.6, 0.2), _SOME),
    "elapsed": ((-1.8, -0.1, 0), (1, 0.4, 0.2)),
    "missed": ((-0.5, -0.4, 0), _MUCH),  # retweets that should have come by now
    "remaining": ((0.5, 0, 0), _SOME),
    "followers": (_NONE, (0.3, 0.12, 0.03)),
    "celebrity": (_NONE, (0.3, 0.12, 0.03)),  # followers beyond some 40,000
}
# Large cascades are few, so the weights for their size would overfit. Most therefore have a narrow prior.
_SLIGHT_ODDS, _SOME_ODDS = (0.15, 0.02, 0.02), (0.4, 0.05, 0.05)
_WHEN_LARGE = 0.1, 0.15, 0.15  # for what only large cascades show, and they must be free to learn from few
_WHILE_SPREADING = {
    "constant": ((0.2, 0, -0.3), (0.7, 0.3, 0.3)),
    "projected": ((1.3, 0, 0), _SOME),  # the log of the retweets to come at the rate so far
    "projected_size": ((0, 0.85, 0), _SOME),
    "retweets": ((0, 0.1, -0.12), _SOME_ODDS),
    "few": (_NONE, _SOME_ODDS),
    "remaining": (_NONE, _SOME_ODDS),
    "elapsed": ((0, 0, -0.05), _SLIGHT_ODDS),
    "retweets_elapsed": (_NONE, _SOME),
    "pace": ((0.3, 0.4, 0), (0.8, 0.2, 0.1)),  # how late the retweets came, against the usual timing
    "latest_pace": ((0.2, 0.2, 0), _SOME_ODDS),
    "first_odds": (_NONE, _SLIGHT_ODDS),
    "first_size": (_NONE, _SLIGHT_ODDS),
    "first_forecast": (_NONE, _SOME_ODDS),
    "followers": (_NONE, _SLIGHT),
    "reply": (_NONE, _SOME_ODDS),
    "reach": ((0.1, 0.1, 0), _SOME_ODDS),  # the retweeters' followers against the author's
    "fresh_reach": (_NONE, _SOME_ODDS),
    "habit": (_NONE, _SOME_ODDS),  # how much the retweeters retweet
    "strangers": (_NONE, _SOME_ODDS),  # the share who never had
    "fading_forecast": (_NONE, _SOME_ODDS),  # the first forecast matters less as retweets come, and as time passes
    "fading_size": (_NONE, _SOME_ODDS),
    "lull": (_NONE, _SOME_ODDS),  # since the last retweet, against their usual gap
    "record_excess": (_NONE, _SLIGHT_ODDS),
    "luck": (_NONE, _SOME_ODDS),
    "retweet_ratio": (_NONE, _SLIGHT_ODDS),
    "celebrity": (_NONE, _WHEN_LARGE),
    "celebrity_few": (_NONE, _WHEN_LARGE),
    "sure_pace": (_NONE, _WHEN_LARGE),  # the latest pace, which is surer beyond 20 retweets
    # Around the first minute the rate is still rising, as the tweet reaches its readers. The count and pace mean less.
    "opening_retweets": (_NONE, _WHEN_LARGE),
    "opening_pace": (_NONE, _WHEN_LARGE),
    "opening_celebrity": (_NONE, _WHEN_LARGE),
}
STARTS = _AT_ARRIVAL, _WHILE_QUIET, _WHILE_SPREADING, _WHILE_SPREADING


def named(starts: dict) -> np.dtype:
    offsets = [4 * i for i in range(len(starts))]
    formats = [np.float32] * len(starts)
    return np.dtype({"names": list(starts), "formats": formats, "offsets": offsets, "itemsize": 4 * WIDTH})


# An example's features, seen by name.
ARRIVAL_FEATURES, QUIET_FEATURES, SPREADING_FEATURES = map(named, STARTS[:JOINED])


@inline
def follower_scale(followers: int) -> float:
    return (ln(followers + 30) - f32(6.5)) / f32(2) if followers >= 0 else f32(0)


@inline
def _celebrity(followers: float) -> float:
    """From `follower_scale`."""
    return max(followers - 2, 0)


@subroutine
def count_retweets(cascade: Row, now: float, retweets: int, followers: int, habit: float) -> None:
    """See a retweet, and add so many to the count. Those that the stream left out are spread evenly since the last."""
    before = cascade["elapsed"]
    new, unseen = min(retweets, 1), max(retweets - 1, 0)
    cascade["lateness"] += new * now + unseen * (now + before) / 2
    cascade["lateness_cubed"] += new * now * now * now + unseen * (now + before) * (now * now + before * before) / 4
    cascade["elapsed"] = max(before, now)
    cascade["retweets"] += retweets
    cascade["seen"] += 1
    cascade["reach"] += max(followers, 0)
    cascade["fresh_reach"] += max(followers, 0) * now
    cascade["habit"] += ln(1 + habit)
    cascade["strangers"] += habit == 0


@subroutine
def uncount_retweet(cascade: Row) -> None:
    """Which retweet was undone is not known, so an average one is taken off."""
    if cascade["retweets"]:
        kept = 1 - 1 / cascade["retweets"]
        cascade["retweets"] -= 1
        cascade["lateness"] *= kept
        cascade["lateness_cubed"] *= kept
        cascade["elapsed"] *= kept > 0
        scale_seen(cascade, max(cascade["seen"] - 1, min(cascade["retweets"], 1)))


@subroutine
def scale_seen(cascade: Row, seen: int) -> None:
    """Change how many retweeters were seen, and keep their averages."""
    scale = seen / max(cascade["seen"], 1)
    cascade["seen"] = seen
    cascade["reach"] *= scale
    cascade["fresh_reach"] *= scale
    cascade["habit"] *= scale
    cascade["strangers"] *= scale


@subroutine
def copy_sums(source: Row, target: Row) -> None:
    target["retweets"] = source["retweets"]
    target["seen"] = source["seen"]
    target["elapsed"] = source["elapsed"]
    target["lateness"] = source["lateness"]
    target["lateness_cubed"] = source["lateness_cubed"]
    target["reach"] = source["reach"]
    target["fresh_reach"] = source["fresh_reach"]
    target["habit"] = source["habit"]
    target["strangers"] = source["strangers"]


@inline
def _first_mean(cascade: Row) -> float:
    return sigmoid(cascade["first_odds"]) * exp(cascade["first_size"] + 0.3)


@subroutine
def read_quiet(cascade: Row, gone: float, features: Row) -> None:
    features["constant"], features["elapsed"], features["remaining"] = 1, gone, ln(max(1 - gone, 1e-3)) + gone
    features["first_odds"], features["first_size"] = min(max(cascade["first_odds"], -8.0), 8.0), cascade["first_size"]
    features["missed"] = ln(1 + _first_mean(cascade) * gone)
    features["followers"] = follower_scale(cascade["followers"])
    features["celebrity"] = _celebrity(features["followers"])


@subroutine
def read_spreading(cascade: Row, age: float, gone: float, features: Row) -> None:
    gone, count, seen = max(gone, cascade["elapsed"]), cascade["retweets"], cascade["seen"]
    remaining, span = max(1 - gone, 1e-3), gone + 0.01
    # A gamma-Poisson rate, whose prior gives way as retweets come. The retweet that showed us an old tweet says
    # nothing of its rate, and neither does its author's fame.
    evidence, mean = (count - 1, 0.5) if cascade["joined"] else (count, _first_mean(cascade))
    projected = (0.5 + evidence) / (0.5 / (mean + evidence / 2) + gone) * remaining
    features["constant"], features["projected"], features["projected_size"] = 1, ln(projected), ln(1 + projected)
    features["retweets"], features["few"] = ln(count), 1 / np.sqrt(count)
    features["remaining"], features["elapsed"] = ln(remaining), ln(gone + 0.02)
    features["retweets_elapsed"] = features["retweets"] * features["elapsed"] / 3
    features["pace"] = ln((2 * cascade["lateness"] / span + 2) / (count + 2))
    features["latest_pace"] = ln((4 * cascade["lateness_cubed"] / (span * span * span) + 3) / (count + 3))
    features["first_odds"], features["first_size"] = min(max(cascade["first_odds"], -3.0), 3.0), cascade["first_size"]
    features["first_forecast"], features["reply"] = cascade["first_forecast"], cascade["reply"]
    features["followers"] = follower_scale(cascade["followers"])
    features["reach"] = ln(1 + cascade["reach"] / (max(cascade["followers"], 0) + 300))
    features["fresh_reach"] = ln(1 + cascade["fresh_reach"] / (span * seen * 1000))
    features["habit"], features["strangers"] = cascade["habit"] / (2 * seen + 2), cascade["strangers"] / (seen + 1)
    features["fading_forecast"] = cascade["first_forecast"] / np.sqrt(count + 1)
    features["fading_size"] = cascade["first_size"] * exp(-8 * gone)
    features["lull"] = ln(1 + (gone - cascade["elapsed"]) * seen / span)
    features["record_excess"], features["luck"] = cascade["record_excess"], cascade["luck"]
    features["retweet_ratio"] = cascade["retweet_ratio"]
    features["celebrity"] = _celebrity(features["followers"])
    features["celebrity_few"] = 2 * features["celebrity"] * features["few"]
    features["sure_pace"] = features["latest_pace"] * max(features["retweets"] - 3, 0)
    opening = age / 60 * exp(1 - age / 60)  # 1 at a minute, and 0.1 at five
    features["opening_retweets"] = opening * features["retweets"] / 3
    features["opening_pace"] = opening * (features["pace"] + features["latest_pace"])
    features["opening_celebrity"] = opening * features["celebrity"]
