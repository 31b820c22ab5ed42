"""Three distances, in bits, between a prior and the posterior that a tweet leads to.

As in `models.surprise`, the prior gives term w the weight a_w out of a mass A, and the tweet holds it n_w times out of
N. Each distance needs only the tweet's own terms: the rest of the vocabulary moves as one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, rel_entr

from ..kernels.compiler import kernel
from ..kernels.maths import f32
from ..models.text import surprise


class Updates(NamedTuple):
    """Many tweets, each against its own prior."""

    tweet: np.ndarray  # these three by term
    weights: np.ndarray
    counts: np.ndarray
    masses: np.ndarray  # by tweet

    def total(self, by_term: np.ndarray) -> np.ndarray:
        return np.bincount(self.tweet, by_term, len(self.masses)).astype(np.float64)


@kernel
def _kullback_leibler(updates: Updates, lengths: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(updates.tweet)):
        out[updates.tweet[i]] += surprise.gain(f32(updates.weights[i]), f32(updates.counts[i]))
    for i in range(len(out)):
        out[i] = surprise.divergence(out[i], updates.masses[i], lengths[i])


def kullback_leibler(updates: Updates) -> np.ndarray:
    """KL(posterior || prior) between the two distributions of terms: the product's own formula."""
    out = np.zeros(len(updates.masses))
    _kullback_leibler(updates, updates.total(updates.counts), out)
    return out


def jensen_shannon(updates: Updates) -> np.ndarray:
    def part(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        middle = (before + after) / 2
        return (rel_entr(before, middle) + rel_entr(after, middle)) / (2 * np.log(2))

    tweet, weights, counts, masses = updates
    grown = masses + updates.total(counts)
    others = np.maximum(masses - updates.total(weights), 0)
    inside = updates.total(part(weights / masses[tweet], (weights + counts) / grown[tweet]))
    return inside + part(others / masses, others / grown)


def dirichlet(updates: Updates) -> np.ndarray:
    """KL between the Dirichlet beliefs themselves, after and before (Itti and Baldi)."""

    def part(weight: np.ndarray, count: np.ndarray) -> np.ndarray:
        return gammaln(weight) - gammaln(weight + count) + count * digamma(weight + count)

    _, weights, counts, masses = updates
    return (updates.total(part(weights, counts)) - part(masses, updates.total(counts))) / np.log(2)


DIVERGENCES = {"kl": kullback_leibler, "jensen_shannon": jensen_shannon, "dirichlet": dirichlet}
