"""Collaborative topic regression (Wang and Blei, KDD 2011), with the defaults of its authors' program.

A tweet's vector v is its topic mix theta plus an offset, and a reader's score for it is u . v. The fit minimises

    sum_ij c_ij (r_ij - u_i . v_j)^2  +  0.01 sum_i |u_i|^2  +  100 sum_j |v_j - theta_j|^2

over readers and tweets with at least one retweet, where r is 1 for a retweet and otherwise 0, and the confidence c is 1
for a retweet and otherwise 0.01. Theta stays as LDA gave it. A tweet that nobody has retweeted yet has v = theta.
"""

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from ..kernels.compiler import inline, kernel
from ..kernels.maths import f32
from .history import History, rows_of

SURE, UNSURE = 1.0, 0.01
READER_RIDGE, TWEET_RIDGE = 0.01, 100.0
_SOLVER_STEPS = 4  # of conjugate gradients in each half of a round; the next round goes on from there
_SOLVED = 1e-12  # a squared residual


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = f32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inline
def _add(target: np.ndarray, scale: float, values: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] += scale * values[k]


@kernel
def _solve(
    starts: np.ndarray,
    partners: np.ndarray,
    others: np.ndarray,
    x: np.ndarray,
    residuals: np.ndarray,
    space: np.ndarray,
) -> None:
    """Conjugate gradients on each row's x + sum (SURE - UNSURE) y y'x = b + sum SURE y, over the y of its partners in
    a retweet. `residuals` starts as b."""
    direction, change, excess = space[0], space[1], f32(SURE - UNSURE)
    for i in range(len(x)):
        row, residual, own, before = x[i], residuals[i], partners[starts[i] : starts[i + 1]], f32(1e30)
        _add(residual, f32(-1), row)
        for j in own:
            _add(residual, f32(SURE) - excess * _dot(others[j], row), others[j])
        for _ in range(_SOLVER_STEPS):
            size = _dot(residual, residual)
            if size < _SOLVED:
                break
            for k in range(len(row)):
                direction[k] = change[k] = residual[k] + size / before * direction[k]
            for j in own:
                _add(change, excess * _dot(others[j], direction), others[j])
            step, before = size / _dot(direction, change), size
            _add(row, step, direction)
            _add(residual, -step, change)


@kernel
def _dots(a: np.ndarray, rows_a: np.ndarray, b: np.ndarray, rows_b: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = _dot(a[rows_a[i]], b[rows_b[i]])


def _improve(x: np.ndarray, others: np.ndarray, links: csr_array, ridge: float, centre: np.ndarray | None) -> None:
    """Move every row of x toward its least-squares solution, given the other side's vectors.

    It is solved in the basis in which the part that all rows' equations share is the identity.
    """
    topics = x.shape[1]
    root = np.linalg.cholesky(UNSURE * (others.T @ others) + ridge * np.eye(topics))
    root, inverse = root.astype(np.float32), np.linalg.inv(root).astype(np.float32)
    moved, pull = x @ root, np.zeros_like(x) if centre is None else centre @ (ridge * inverse.T)
    _solve(links.indptr, links.indices, others @ inverse.T, moved, pull, np.zeros((2, topics), np.float32))
    np.matmul(moved, inverse, out=x)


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
            _improve(self.u[:-1], self.v, links, READER_RIDGE, None)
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
