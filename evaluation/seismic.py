"""SEISMIC (Zhao, Erdogdu, He, Rajaraman and Leskovec, KDD 2015): a cascade as a self-exciting process.

Each post i, the tweet or a retweet, reaches n_i followers, who react after a delay with density phi, whose tail is S.
With K a triangular weight on the recent past, infectiousness at time t is

    p = sum over retweets of K(t - t_i)  /  sum over posts of n_i * integral of K(t - x) phi(x - t_i) from t_i to t

and the count R will grow by  scale * p * sum of n_i S(t - t_i) / (1 - p * degree).
"""

import numpy as np
from scipy.optimize import minimize_scalar

from .cascades import Cascades, szabo_huberman
from .metrics import Unsupported, msle

THETA, DENSITY, KNEE = 0.2314843, 0.0006265725, 300.0  # phi is DENSITY up to KNEE seconds, then a power law


def _moment(delay: np.ndarray, power: int) -> np.ndarray:
    """The integral of s^power phi(s) from 0 to the delay."""
    rise = power - THETA
    flat = np.minimum(delay / KNEE, 1) ** (power + 1) / (power + 1)
    return DENSITY * KNEE ** (power + 1) * (flat + (np.maximum(delay / KNEE, 1) ** rise - 1) / rise)


def tail(age: np.ndarray) -> np.ndarray:
    return 1 - _moment(age, 0)


def exposure(age: np.ndarray, window: float) -> np.ndarray:
    """The integral in p, for one follower of a post of this age."""
    start = np.maximum(age - window, 0)
    mass, first_moment = (_moment(age, power) - _moment(start, power) for power in (0, 1))
    return (1 - age / window) * mass + first_moment / window


def infectiousness(cascades: Cascades, age: float) -> tuple[np.ndarray, np.ndarray]:
    """Each tweet's p, and its followers who have yet to react. An unknown follower count is taken to be typical."""
    tweets, seen = len(cascades.tweets), cascades.delays <= age
    followers = np.r_[cascades.authors_followers, cascades.followers[seen]]
    if 2 * np.count_nonzero(followers >= 0) < len(followers):
        raise Unsupported("SEISMIC is left out: it needs follower counts, and most of these tweets have none.")
    followers = np.maximum(np.where(followers < 0, np.median(followers[followers >= 0]), followers), 1)
    owner = np.r_[np.arange(tweets), cascades.cascade[seen]]
    ages = age - np.r_[np.zeros(tweets), np.maximum(cascades.delays[seen], 0)]
    window = min(max(age / 2, 300), 7200)
    recent = np.bincount(owner[tweets:], np.maximum(1 - ages[tweets:] / window, 0), tweets)
    exposed, waiting = (np.bincount(owner, followers * share) for share in (exposure(ages, window), tail(ages)))
    return recent / exposed, waiting


def seismic(cascades: Cascades, age: float) -> np.ndarray:
    """The degree and the scale are those with the least error on the earlier half, for this age and this horizon.

    Two things keep the comparison fair. A forecast, even an infinite one, is capped at the largest count in that half.
    A tweet with no recent retweet, of which SEISMIC can say nothing, gets Szabo and Huberman's forecast.
    """
    p, waiting = infectiousness(cascades, age)
    counts, final = cascades.counts(age), cascades.counts()
    fitted = np.flatnonzero(p[cascades.fitted])
    if not len(fitted):
        raise Unsupported(f"SEISMIC is left out at {age:g} s: no tweet in the earlier half had a retweet by then.")
    largest = final[cascades.fitted].max()

    def size(rows: np.ndarray | slice, degree: float, log_scale: float) -> np.ndarray:
        growth = np.exp(log_scale) * p[rows] * waiting[rows] / np.maximum(1 - p[rows] * degree, 1e-12)
        return np.maximum(np.minimum(counts[rows] + growth, largest), counts[rows])

    def best_scale(degree: float) -> tuple[float, float, float]:
        def error(log_scale: float) -> float:
            return msle(final[fitted], size(fitted, degree, log_scale))

        start = min(np.arange(-12.0, 6), key=error)
        found = minimize_scalar(error, bounds=(start - 1, start + 1), method="bounded")
        return float(found.fun), degree, float(found.x)  # pyright: ignore[reportAttributeAccessIssue]

    degrees = np.geomspace(0.01 / p[fitted].max(), 1 / np.median(p[fitted]), 24)
    _, degree, log_scale = min(map(best_scale, [0.0, *degrees]))
    return np.where(p > 0, size(slice(None), degree, log_scale), szabo_huberman(cascades, age))
