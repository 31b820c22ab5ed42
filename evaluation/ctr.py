"""Collaborative topic regression (Wang and Blei, KDD 2011), with the defaults of its authors' program.

A tweet's vector v is its topic mix theta plus an offset, and a reader's score for it is u . v. The fit minimises

    sum_ij c_ij (r_ij - u_i . v_j)^2  +  0.01 sum_i |u_i|^2  +  100 sum_j |v_j - theta_j|^2

over readers and tweets with at least one retweet, where r is 1 for a retweet and otherwise 0, and the confidence c is 1
for a retweet and otherwise 0.01. Theta stays as LDA gave it. A tweet that nobody has retweeted yet has v = theta.
"""

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from ..kernels.compiler import kernel
from .history import History, rows_of

SURE, UNSURE = 1.0, 0.01
READER_RIDGE, TWEET_RIDGE = 0.01, 100.0
_SOLVER_STEPS = 4  # of conjugate gradients in each half of a round; the next round goes on from there


@kernel
def _add_retweets(starts: np.ndarray, partners: np.ndarray, others: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Add to each row of `out` (SURE - UNSURE) y y'x, for the vector y of each of its partners in a retweet."""
    for i in range(len(x)):
        for j in partners[starts[i] : starts[i + 1]]:
            dot = np.float32(0)
            for k in range(x.shape[1]):
                dot += others[j, k] * x[i, k]
            dot *= np.float32(SURE - UNSURE)
            for k in range(x.shape[1]):
                out[i, k] += dot * others[j, k]


@kernel
def _dots(a: np.ndarray, rows_a: np.ndarray, b: np.ndarray, rows_b: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        for k in range(a.shape[1]):
            out[i] += a[rows_a[i], k] * b[rows_b[i], k]


def _improve(x: np.ndarray, others: np.ndarray, links: csr_array, ridge: float, centre: np.ndarray | float) -> None:
    """Move every row of x toward its least-squares solution, given the other side's vectors."""
    shared = UNSURE * others.T @ others + ridge * np.eye(x.shape[1], dtype=np.float32)
    inverse = np.linalg.inv(shared)  # the part that all rows have in common makes a good preconditioner

    def times(vectors: np.ndarray) -> np.ndarray:
        product = vectors @ shared
        _add_retweets(links.indptr, links.indices, others, vectors, product)
        return product

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ik,ik->i", a, b)[:, None] + 1e-20

    residual = SURE * (links @ others) + ridge * centre - times(x)
    direction, before = np.zeros_like(x), 1.0
    for _ in range(_SOLVER_STEPS):
        guess = residual @ inverse
        size = dot(residual, guess)
        direction = guess + size / before * direction
        change = times(direction)
        step, before = size / dot(direction, change), size
        x += step * direction
        residual -= step * change


def _mixes(tweets: np.ndarray, topics: int) -> np.ndarray:
    theta = np.zeros((len(tweets), topics), np.float32)
    weights = tweets["topic_weights"]
    # Vanishing weights would breed subnormal numbers, on which arithmetic is many times slower.
    np.add.at(theta, (np.arange(len(tweets))[:, None], tweets["topics"]), weights * (weights > 1e-4))
    return theta


class Ctr:
    @threadpool_limits.wrap(1)
    def __init__(self, history: History, retweets: np.ndarray, rounds: int = 10) -> None:
        self._tweets, topics = history.tweets, history.topics
        self.readers, rows = np.unique(retweets["reader"], return_inverse=True)
        self.retweeted, columns = np.unique(retweets["tweet"], return_inverse=True)
        links = csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(self.readers), len(self.retweeted)))
        links.data[:] = 1  # a reader may retweet one tweet twice
        theta, backward = _mixes(self._tweets[self.retweeted], topics), links.T.tocsr()
        # The last row is the reader who has retweeted nothing.
        self.u, self.v = np.zeros((len(self.readers) + 1, topics), np.float32), theta.copy()
        for _ in range(rounds):
            _improve(self.u[:-1], self.v, links, READER_RIDGE, 0.0)
            _improve(self.v, self.u[:-1], backward, TWEET_RIDGE, theta)

    def scores(self, observations: np.ndarray) -> np.ndarray:
        readers = rows_of(observations["reader"], self.readers)
        tweets = self._tweets[observations["tweet"]]
        scores = (self.u[readers[:, None], tweets["topics"]] * tweets["topic_weights"]).sum(1)
        rows = rows_of(observations["tweet"], self.retweeted)
        known = np.zeros(np.count_nonzero(rows >= 0), np.float32)
        _dots(self.u, readers[rows >= 0], self.v, rows[rows >= 0], known)
        scores[rows >= 0] = known
        return scores
