"""When in its hour a tweet's retweets come.

Usually their rate falls as 1 / (300 s + age), but a live match burns out sooner and a slow network later. So the
stream's own timing is learned as an insurer's chain ladder is: the growth from each mark to the next, from every tweet
that has reached it. A stretch that no tweet has reached yet is taken to go the way of the one before, so five minutes
of a stream already say something about its hour.

>>> timing, tweet = new_timing()[0], np.zeros(1, [("start", "f8"), ("time", "f8"), ("joined", "?")])[0]
>>> round(elapsed(timing, tweet, 300.0), 2)
0.27
>>> for _ in range(100):
...     learn(timing, 2, 50, 60)  # 50 retweets at one minute, and only 60 at five
>>> elapsed(timing, tweet, 300.0) > 0.9
True
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import ln

HOUR = 3600
MARKS = np.array([0, 60, 300, 900, HOUR])  # the ages at which a tweet is looked at, whether retweeted or not
_DELAY = 300
_USUAL = np.log1p(MARKS / _DELAY) / np.log1p(HOUR / _DELAY)
_PRIOR, _MEMORY = 10.0, 5000.0  # in retweets, as weighted below
_CARRY, _MOST_CARRIED = 1.3, 1.2  # the power, and the cap, with which a stretch's departure from usual carries on

TIMING = np.dtype([(name, np.float64, len(MARKS)) for name in ("before", "since", "shares")])


def new_timing() -> np.ndarray:
    timing = np.zeros(1, TIMING)
    timing["shares"] = _USUAL
    return timing


@subroutine
def learn(timing: Row, mark: int, before: int, now: int) -> None:
    """A tweet has `now` retweets at a mark, from the third on, and had `before` at the last."""
    weight = 1 / np.sqrt(now)  # so that no one tweet decides
    kept = 1 - weight * now / (_MEMORY + weight * now)
    timing["before"][mark] = timing["before"][mark] * kept + weight * before
    timing["since"][mark] = timing["since"][mark] * kept + weight * (now - before)
    shares, departure = timing["shares"], 1.0
    shares[1] = 1
    for k in range(2, len(MARKS)):
        usual = _USUAL[k] / _USUAL[k - 1] - 1
        expected = usual * min(departure, _MOST_CARRIED) ** _CARRY
        growth = (timing["since"][k] + _PRIOR * expected) / (timing["before"][k] + _PRIOR)
        shares[k], departure = shares[k - 1] * (1 + growth), growth / usual
    for k in range(len(MARKS)):
        shares[k] /= shares[len(MARKS) - 1]


@inline
def tail(timing: Row) -> float:
    """The log of the growth in the hour's last stretch, against the usual. It is negative if tweets burn out."""
    last = len(MARKS) - 2
    return ln((1 / timing["shares"][last] - 1 + 0.02) / (1 / _USUAL[last] - 1 + 0.02))


@inline
def usual_retweets(age: float) -> float:
    """By an age, up to a factor."""
    return ln(1 + age / _DELAY)


@inline
def _usual_share(delay: float, age: float) -> float:
    return min(max(ln(1 + age / delay) / ln(1 + HOUR / delay), 0.0), 1.0)


@subroutine
def elapsed(timing: Row, cascade: Row, age: float) -> float:
    """The share of an hour's retweets that are expected by an age. A joined tweet's hour lies in the slow tail."""
    share = _usual_share(_DELAY + min(cascade["start"] - cascade["time"], 6.0 * HOUR), age)
    if cascade["joined"]:
        return share
    k = 1
    while share > _USUAL[k] and k < len(MARKS) - 1:
        k += 1
    along = (share - _USUAL[k - 1]) / (_USUAL[k] - _USUAL[k - 1])
    return timing["shares"][k - 1] + along * (timing["shares"][k] - timing["shares"][k - 1])
