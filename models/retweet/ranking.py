"""How authors, readers and topics are ranked, everywhere: by a lower bound on their V2S factor.

A factor is learned from retweets, and retweets by one account are not independent. If accounts gave c_1, c_2 ... of
them, they are worth n = (sum of c) ** 2 / (sum of c ** 2) independent ones: Kish's effective number. The bound is the
factor times the one-sided 95% lower limit of a Poisson count of n, over n, in Byar's approximation.

So a perfect factor that rests on one devoted account ranks below half of that from forty:

>>> devoted = effective_accounts(retweets=108 + 11, squares=108**2 + 11)
>>> print(devoted.round(1), lower_bound(1.0, devoted).round(2), lower_bound(0.5, 40).round(2))
1.2 0.07 0.38
"""

import numpy as np
from numpy.typing import ArrayLike

from ...kernels.compiler import Row, inline

_Z = 1.645

# The retweets that a user's factors were learned from. `accounts` are those at the other end: an author's
# retweeters, or the authors whom a reader retweeted. `squares` sums the square of each account's count.
EVIDENCE = np.dtype([("retweets", np.int64), ("accounts", np.int64), ("squares", np.float64)], align=True)


@inline
def count_retweet(evidence: Row, earlier: int) -> None:
    """Of an account that had given so many before."""
    evidence["retweets"] += 1
    evidence["accounts"] += earlier == 0
    evidence["squares"] += 2 * earlier + 1


def effective_accounts(retweets: ArrayLike, squares: ArrayLike) -> np.ndarray:
    return np.square(retweets, dtype=float) / np.maximum(squares, 1)


def effective_in_topic(evidence: np.ndarray, retweets: np.ndarray) -> np.ndarray:
    """For a topic that has so many of a user's retweets, taken as a random sample of them.

    >>> evidence = np.array([(100, 100, 100.0), (100, 1, 10_000.0)], EVIDENCE)
    >>> effective_in_topic(evidence, np.array([20, 20])).round()
    array([20.,  1.])
    """
    overall = np.maximum(effective_accounts(evidence["retweets"], evidence["squares"]), 1)
    return 1 / (1 / overall + 1 / retweets - 1 / np.maximum(evidence["retweets"], retweets))


def lower_bound(factor: ArrayLike, effective: ArrayLike) -> np.ndarray:
    n = np.maximum(effective, 1e-3)
    return np.multiply(factor, np.maximum(1 - 1 / (9 * n) - _Z / (3 * np.sqrt(n)), 0) ** 3)
