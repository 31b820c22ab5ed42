"""V2S fitted in batch, by its paper's method (Hoang and Lim, section 4.2).

The objective is equation 4.10: squared error over the observations, plus a regulariser for the topics and for each
user. Every factor is `squash(z)`. Gradient descent with a line search alternates between the users' z and the topics'.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import line_search
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from ..kernels.compiler import Array, Row, inline, kernel
from ..kernels.maths import f32
from ..models.retweet import v2s
from ..models.text.topics import TWEET_TOPICS
from ..state.containers.memory import record
from .filters import Cells, Dataset
from .history import History, shares_by

ROUNDS, STEPS = 50, 20  # the paper's: alternations, and descent steps in each half of one
_CONVERGED = 1e-6  # the share of the objective that a step must gain
_SLOTS = np.uint32, TWEET_TOPICS
_CASE = record(weight=(np.float32, TWEET_TOPICS), author=_SLOTS, topic=_SLOTS, reader=_SLOTS, retweeted=np.float32)
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # to a value and its gradient


class Factors(NamedTuple):
    topics: np.ndarray
    authors: np.ndarray  # by cell
    readers: np.ndarray


class Fit(NamedTuple):
    factors: Factors
    objective: list[float]  # at the start, and after each round


class Problem(NamedTuple):
    """All factors stand in one vector of slots, in groups: the topics, then each author's cells, then each reader's.

    A user's group ends with one more slot, held at zero, for all the topics in which they cannot be measured. Its
    popularity is the norm of theirs, which gives the regulariser just the value that it has over all the topics.
    """

    cases: np.ndarray
    groups: np.ndarray  # where each starts, and the last ends
    popularity: np.ndarray  # by slot
    free: np.ndarray  # by slot: 1, or 0 if it is held
    author_slots: np.ndarray  # by cell
    reader_slots: np.ndarray

    @property
    def topics(self) -> int:
        return int(self.groups[1])


@kernel
def _squash(z: np.ndarray, free: np.ndarray, factors: np.ndarray) -> None:
    for i in range(len(z)):
        factors[i] = v2s.squash(z[i]) * free[i]


@inline
def _part(case: Row, j: int, factors: Array) -> float:
    return v2s.part(
        case["weight"][j], factors[case["author"][j]], factors[case["topic"][j]], factors[case["reader"][j]]
    )


@kernel
def _parts(cases: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(cases)):
        for j in range(TWEET_TOPICS):
            out[i, j] = _part(cases[i], j, factors)


@kernel
def _errors(cases: np.ndarray, factors: np.ndarray, pulls: np.ndarray) -> float:
    """The squared error. Each user's slot gains, in `pulls`, its parts times their observations' errors."""
    total = 0.0
    for case in cases:
        parts = _part(case, 0, factors), _part(case, 1, factors), _part(case, 2, factors)
        error = parts[0] + parts[1] + parts[2] - case["retweeted"]
        total += error * error
        for j in range(TWEET_TOPICS):
            if case["weight"][j]:
                pulls[case["author"][j]] += error * parts[j]
                pulls[case["reader"][j]] += error * parts[j]
    return total


@kernel
def _regularise(
    groups: np.ndarray, popularity: np.ndarray, factors: np.ndarray, pulls: np.ndarray, out: np.ndarray
) -> float:
    """The groups' regularisers. The whole gradient goes to `out`: a slope is linear in its part, so pulls add up."""
    total = 0.0
    for group in range(len(groups) - 1):
        slots = slice(groups[group], groups[group + 1])
        alpha, beta = (v2s.USER_ALPHA, v2s.USER_BETA) if groups[group] else (v2s.TOPIC_ALPHA, v2s.TOPIC_BETA)
        total += v2s.regulariser(factors[slots], popularity[slots], f32(alpha), f32(beta), out[slots])
    for i in range(len(factors)):
        out[i] += 2 * v2s.slope(pulls[i], factors[i])
    return total


def by_users(problem: Problem, z: np.ndarray) -> Objective:
    """The objective as a function of the users' z, with the topics' as in `z`."""
    topics = z[: problem.topics].copy()

    def evaluate(users: np.ndarray) -> tuple[float, np.ndarray]:
        factors = _squashed(problem, np.concatenate([topics, users]))
        pulls, gradient = np.zeros_like(factors), np.empty_like(factors)
        value = _errors(problem.cases, factors, pulls)
        value += _regularise(problem.groups, problem.popularity, factors, pulls, gradient)
        return value, gradient[problem.topics :].astype(np.float64)

    return evaluate


def by_topics(problem: Problem, z: np.ndarray) -> Objective:
    """The objective as a function of the topics' z, less the users' regularisers, which these do not change.

    With the users held, the error is quadratic in the topics' factors, so one pass over the cases serves every step.
    """
    cases, held = problem.cases, _squashed(problem, z)
    held[: problem.topics], parts, labels = 1, np.empty_like(cases["weight"]), cases["retweeted"].astype(np.float64)
    _parts(cases, held, parts)
    rows = np.arange(0, parts.size + 1, TWEET_TOPICS)
    design = csr_array((parts.ravel(), cases["topic"].ravel(), rows), (len(cases), problem.topics), dtype=np.float64)
    square, cross, constant = (design.T @ design).toarray(), labels @ design, labels.sum()

    def evaluate(topics: np.ndarray) -> tuple[float, np.ndarray]:
        factors, gradient = _squashed(problem, topics), np.empty(problem.topics, np.float32)
        pulls = factors * (square @ factors - cross)
        value = constant + pulls.sum() - cross @ factors
        value += _regularise(problem.groups[:2], problem.popularity, factors, pulls.astype(np.float32), gradient)
        return value, gradient.astype(np.float64)

    return evaluate


def _squashed(problem: Problem, z: np.ndarray) -> np.ndarray:
    factors = np.empty(len(z), np.float32)
    _squash(z, problem.free, factors)
    return factors


def _cases(data: Dataset, author_slots: np.ndarray, reader_slots: np.ndarray) -> np.ndarray:
    cases = np.zeros(len(data.observations), _CASE)
    cases["weight"], cases["topic"], cases["retweeted"] = data.weights, data.topics, data.observations["retweeted"]
    cases["author"], cases["reader"] = author_slots[data.author_cells], reader_slots[data.reader_cells]
    return cases


def _side(
    cells: Cells, owners: np.ndarray, retweeted: np.ndarray, topics: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's slot, where each group ends, and each slot's retweet popularity."""
    users, rows, sizes = np.unique(cells.users, return_inverse=True, return_counts=True)
    slots, ends, shares = np.arange(len(rows)) + rows, np.cumsum(sizes + 1), shares_by(users, owners, retweeted, topics)
    popularity = np.zeros(ends[-1])
    popularity[slots] = shares[rows, cells.topics]
    shares[rows, cells.topics] = 0
    popularity[ends - 1] = np.linalg.norm(shares, axis=1)
    return slots, ends, popularity


def problem_of(history: History, retweets: np.ndarray, data: Dataset) -> Problem:
    """The regularisers pull toward the topic mixes of `retweets`."""
    retweeted, topics = history.tweets[retweets["tweet"]], history.topics
    author_slots, author_ends, by_author = _side(data.authors, retweeted["author"], retweeted, topics)
    reader_slots, reader_ends, by_reader = _side(data.readers, retweets["reader"], retweeted, topics)
    first_reader = topics + len(by_author)
    groups = np.r_[0, topics, topics + author_ends, first_reader + reader_ends]
    overall = shares_by(np.zeros(1, int), 0 * retweets["reader"], retweeted, topics)[0]
    popularity, free = np.r_[overall, by_author, by_reader].astype(np.float32), np.ones(groups[-1], np.float32)
    popularity[popularity < 1e-9] = free[groups[2:] - 1] = 0  # squares of less would be subnormal, and slow
    slots = topics + author_slots, first_reader + reader_slots
    return Problem(_cases(data, *slots), groups, popularity, free, *slots)


def _descend(evaluate: Objective, x: np.ndarray, pace: float) -> tuple[np.ndarray, float]:
    """Up to STEPS of steepest descent. Returns the point, and the pace to try first next time."""
    latest = [x, *evaluate(x)]

    def at(point: np.ndarray) -> list:
        if not np.array_equal(point, latest[0]):
            latest[:] = point, *evaluate(point)
        return latest

    _, value, gradient = latest
    for _ in range(STEPS):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            step = line_search(lambda p: at(p)[1], lambda p: at(p)[2], x, -pace * gradient, gradient, value)[0]
        if step is None:
            break
        x, pace, before = x + step * (-pace * gradient), pace * step, value
        _, value, gradient = at(x)
        if before - value < _CONVERGED * value:
            break
    return x, pace


@threadpool_limits.wrap(1)  # on sums this short, BLAS threads spend more time waiting than working
def fit(history: History, retweets: np.ndarray, data: Dataset) -> Fit:
    """Every factor starts at the cube root of the base rate, so that every prediction starts at that rate."""
    problem = problem_of(history, retweets, data)
    start = np.clip(data.observations["retweeted"].mean() ** (1 / 3), 0.01, 0.99)
    z, user_pace, topic_pace = np.full(len(problem.free), np.arctanh(2 * start - 1)), 1.0, 1.0
    values = []
    while True:
        users = by_users(problem, z)
        values.append(users(z[problem.topics :])[0])
        if len(values) > ROUNDS or (len(values) > 1 and values[-2] - values[-1] < _CONVERGED * values[-1]):
            break
        z[problem.topics :], user_pace = _descend(users, z[problem.topics :], user_pace)
        z[: problem.topics], topic_pace = _descend(by_topics(problem, z), z[: problem.topics], topic_pace)
    factors = _squashed(problem, z)
    return Fit(Factors(factors[: problem.topics], factors[problem.author_slots], factors[problem.reader_slots]), values)


def predict(factors: Factors, data: Dataset) -> np.ndarray:
    topics, authors, readers = map(len, factors)
    cases = _cases(data, topics + np.arange(authors), topics + authors + np.arange(readers))
    parts = np.empty_like(cases["weight"])
    _parts(cases, np.concatenate(factors), parts)
    return parts.sum(1)
