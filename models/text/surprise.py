"""Surprise: KL(posterior || prior) in bits, called wows (Itti and Baldi; Nakrani, Brahmkstri and Varadarajan).

A prior gives term w the weight a_w = (times the reader retweeted or liked it) + STRENGTH * (its share of the stream),
and A is the sum of the weights. A tweet with counts n_w, summing to N, moves a_w / A to (a_w + n_w) / (A + N). Every
term outside the tweet shrinks by the same factor, so

    KL = sum over the tweet's terms of (a_w + n_w) log2(1 + n_w / a_w) / (A + N)  -  log2(1 + N / A)

Unigrams and bigrams have separate priors, mixed 0.7 to 0.3. Surprise to the stream is that of a reader with no past.

A word surprises the stream less each time that it is used:

>>> from .terms import TERM
>>> stream, tweet = new_frequencies(), np.array([(7 << 8 | 1, 0, 0, 0)], TERM)
>>> [round(meet(stream, tweet), 3) for _ in range(3)]
[0.099, 0.054, 0.043]
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import inline, subroutine
from ...kernels.intrinsics import prefetch
from ...kernels.maths import f32, log2
from .terms import count_of, is_bigram, term_of

STRENGTH = f32(50)  # the stream's frequencies weigh as much as this many terms of the reader's own
UNIGRAM_WEIGHT, BIGRAM_WEIGHT = f32(0.7), f32(0.3)
_CELLS = 1 << 20  # for each of unigrams and bigrams
_UNSEEN, _VOCABULARY = 0.1, 20_000  # the count that every term starts with, and how many terms a stream is granted


@inline
def gain(weight: float, count: float) -> float:
    """One term's part of the sum."""
    return (weight + count) * log2(f32(1) + count / weight)


@inline
def divergence(gains: float, mass: float, length: float) -> float:
    """KL from the summed gains, the prior's mass A and the tweet's length N."""
    return max(gains / (mass + length) - log2(f32(1) + length / mass), f32(0))


@inline
def wows(unigrams: float, bigrams: float) -> float:
    return UNIGRAM_WEIGHT * unigrams + BIGRAM_WEIGHT * bigrams


@inline
def plain_gains(terms: np.ndarray, bigrams: int) -> tuple[float, float]:
    """The summed gains and the length of a tweet's unigrams, or bigrams, to a reader who knows none of them."""
    gains = length = f32(0)
    for term in terms:
        if is_bigram(term["code"]) == bigrams:
            gains += gain(STRENGTH * term["share"], f32(count_of(term["code"])))
            length += f32(count_of(term["code"]))
    return gains, length


class Frequencies(NamedTuple):
    """The stream's decayed n-gram counts, by hash. Rare terms fade to nothing, so the table never fills."""

    counts: np.ndarray
    totals: np.ndarray  # of unigrams and of bigrams


def new_frequencies() -> Frequencies:
    return Frequencies(np.zeros(2 * _CELLS, np.float32), np.zeros(2))


@inline
def _cell(code: int) -> int:
    return term_of(code) % _CELLS + is_bigram(code) * _CELLS


@inline
def times_seen(frequencies: Frequencies, code: int) -> float:
    return frequencies.counts[_cell(code)]


@subroutine
def meet(frequencies: Frequencies, terms: np.ndarray) -> float:
    """Note each term's share of the stream so far, count the tweet in, and return its surprise to the stream."""
    for term in terms:
        prefetch(frequencies.counts, _cell(term["code"]))
    for term in terms:
        total = frequencies.totals[is_bigram(term["code"])]
        term["share"] = (times_seen(frequencies, term["code"]) + _UNSEEN) / (total + _UNSEEN * _VOCABULARY)
    for term in terms:
        frequencies.counts[_cell(term["code"])] += count_of(term["code"])
        frequencies.totals[is_bigram(term["code"])] += count_of(term["code"])
    word_gains, words = plain_gains(terms, 0)
    pair_gains, pairs = plain_gains(terms, 1)
    return wows(divergence(word_gains, STRENGTH, words), divergence(pair_gains, STRENGTH, pairs))
