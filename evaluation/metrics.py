"""How good scores are, given what happened."""

from typing import NamedTuple

import msgspec
import numpy as np

_CURVE_POINTS = 100
_CALIBRATION_BINS, _POSITIVES_PER_BIN = 12, 8  # the most, and the fewest: less would plot only noise


class Unsupported(Exception):
    """The stream cannot support a comparison. The message is a sentence for the report."""


class Bin(msgspec.Struct):
    count: int
    predicted: float
    observed: float


class Quality(msgspec.Struct):
    """Of one model's scores for a yes-or-no outcome."""

    ap: float
    auc: float
    precision: list[float]  # at recall 0.01, 0.02, ... 1
    rce: float | None = None  # these two only where the scores are probabilities
    calibration: list[Bin] = []


class Steps(NamedTuple):
    """How many positives and negatives are called as the threshold falls. Tied scores share one step."""

    hits: np.ndarray
    misses: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.misses)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def curve(self) -> list[float]:
        at = np.searchsorted(self.recall, np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS)
        return self.precision[at].round(5).tolist()

    def auc(self) -> float:
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.misses / self.misses[-1]]))


def has_both(truth: np.ndarray) -> bool:
    """A ranking can be judged only where there are positives and negatives."""
    return bool(truth.any() and not truth.all())


def steps(truth: np.ndarray, score: np.ndarray) -> Steps:
    order = np.argsort(-score)
    ends = np.r_[np.flatnonzero(np.diff(score[order])), len(score) - 1]
    hits = truth[order].cumsum()[ends]
    return Steps(hits, ends + 1 - hits)


def log_loss_saved(truth: np.ndarray, p: np.ndarray) -> float:
    """Relative cross-entropy: the percentage of log loss saved against always saying the base rate."""

    def loss(q: np.ndarray) -> float:
        q = np.clip(q.astype(np.float64), 1e-6, 1 - 1e-6)
        return -np.log(np.where(truth, q, 1 - q)).mean()

    return float(100 * (1 - loss(p) / loss(np.asarray(truth.mean()))))


def calibration(truth: np.ndarray, p: np.ndarray) -> list[Bin]:
    """Each bin expects the same number of positives, so that rare outcomes are measured as well as common ones."""
    rising, count = np.sort(p), np.clip(truth.sum() // _POSITIVES_PER_BIN, 2, _CALIBRATION_BINS)
    expected = rising.cumsum(dtype=np.float64)
    edges = rising[np.searchsorted(expected, expected[-1] * np.arange(1, count) / count)]
    bins = np.searchsorted(edges, p)
    counts, predicted, observed = (np.bincount(bins, weights) for weights in (None, p, truth))
    return [Bin(int(n), float(a / n), float(b / n)) for n, a, b in zip(counts, predicted, observed, strict=True) if n]


def quality(truth: np.ndarray, score: np.ndarray, probability: bool = False) -> Quality:
    ranked = steps(truth, score)
    result = Quality(ranked.average_precision(), ranked.auc(), ranked.curve())
    if probability:
        result.rce, result.calibration = log_loss_saved(truth, score), calibration(truth, score)
    return result


def msle(outcome: np.ndarray, forecast: np.ndarray) -> float:
    """Mean squared error in log(1 + count)."""
    return float(np.mean((np.log1p(forecast, dtype=np.float64) - np.log1p(outcome)) ** 2))
