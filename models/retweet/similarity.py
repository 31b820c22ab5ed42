"""What an author's last tweets say of a new one, by how far they resemble it.

A tweet's sketch is a set of bits, one for each of its words. Two tweets are as alike as the square of their sketches'
Jaccard index, less what chance gives; a tenth of that if they are of different kinds, as a reply and a thread's second
tweet are. A link remembers which of the author's last RECALLED tweets the reader retweeted, and the reader's `taste`
is those tweets' share of all the similarity. `kind_yield` is how the author's tweets of this kind fare, against all.
`repetition` is how near the new tweet comes to any one of them, and `extra_length` how much longer it is than they are.

>>> def sketch(word_bits):
...     return np.array([word_bits, 0, 0], np.uint64)
>>> [round(similarity(sketch(0x00FF), sketch(other)), 2) for other in (0x00FF, 0x0FF0, 0xFF00)]
[0.73, 0.08, 0.0]
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import inline, subroutine
from ...kernels.hashing import u64
from ...kernels.intrinsics import count_bits
from ...kernels.maths import f32, ln
from ..text.terms import is_bigram, term_of

RECALLED = 16
MISSING = f32(1e30)
SKETCH_WORDS = 3  # of 64 bits
_BITS = 64 * SKETCH_WORDS
_DOUBT = f32(0.02)  # the similarity that counts as no retweet, so that unlike tweets say little
_OTHER_KIND = f32(0.1)
_RIPENING = f32(600)  # seconds; a younger tweet's retweets are mostly still to come
_KIND_ODDS = np.array([0, -1, -2.5], np.float32)  # the log of each kind's yield, until the author shows their own


class Earlier(NamedTuple):
    """An author's last tweets, newest first. One that is missing has no similarity, and an age of MISSING."""

    similarities: np.ndarray
    ages: np.ndarray
    retweets: np.ndarray
    lengths: np.ndarray
    kindred: np.ndarray  # 1 if of the new tweet's kind


def new_earlier() -> Earlier:
    return Earlier(*np.zeros((len(Earlier._fields), RECALLED), np.float32))


@subroutine
def draw_sketch(sketch: np.ndarray, terms: np.ndarray) -> None:
    for word in range(SKETCH_WORDS):
        sketch[word] = 0
    for term in terms:
        bit = term_of(term["code"]) % _BITS
        sketch[bit >> 6] |= u64(1 - is_bigram(term["code"])) << u64(bit & 63)


@inline
def similarity(one: np.ndarray, other: np.ndarray) -> float:
    ones = others = both = 0
    for word in range(SKETCH_WORDS):
        ones, others = ones + count_bits(one[word]), others + count_bits(other[word])
        both += count_bits(one[word] & other[word])
    shared = max(f32(both) - f32(ones * others) * f32(1 / _BITS), f32(0))
    return (shared / f32(ones + others - both + 1)) ** 2


@inline
def repetition(earlier: Earlier) -> float:
    most = f32(0)
    for age in range(RECALLED):
        most = max(most, earlier.similarities[age])
    return np.sqrt(most)


@inline
def extra_length(earlier: Earlier, length: float) -> float:
    extra = tweets = f32(0)
    for age in range(RECALLED):
        there = f32(earlier.ages[age] < MISSING)
        extra, tweets = extra + there * (length - earlier.lengths[age]), tweets + there
    return extra / max(tweets, f32(1))


@inline
def posted_within(earlier: Earlier, seconds: float) -> int:
    count, most = f32(0), f32(seconds)
    for age in range(RECALLED):
        count += f32(earlier.ages[age] < most)
    return int(count)


@subroutine
def tabulate(earlier: Earlier, table: np.ndarray) -> None:
    """Work out the taste for each value of each four bits of a link's history, so that `taste` takes four look-ups."""
    similarities = earlier.similarities
    total = _DOUBT
    for age in range(RECALLED):
        similarities[age] *= max(earlier.kindred[age], _OTHER_KIND)
        total += similarities[age]
    for age in range(RECALLED):
        row, bit = table[age >> 2], 1 << (age & 3)
        for lower in range(bit):
            row[bit + lower] = row[lower] + similarities[age] / total


@inline
def taste(table: np.ndarray, history: int) -> float:
    return table[0, history & 15] + table[1, history >> 4 & 15] + table[2, history >> 8 & 15] + table[3, history >> 12]


@subroutine
def kind_yield(earlier: Earlier, kind: int) -> float:
    """The mean of log(1 + retweets) over tweets of a kind, less that over all."""
    tweets, logs, kindred, kindred_logs = f32(0.5), f32(0.25), f32(0), f32(0)
    for age in range(RECALLED):
        weight = f32(earlier.ages[age] < MISSING) * earlier.ages[age] / (earlier.ages[age] + _RIPENING)
        log = weight * ln(f32(1) + earlier.retweets[age])
        tweets, logs = tweets + weight, logs + log
        kindred, kindred_logs = kindred + earlier.kindred[age] * weight, kindred_logs + earlier.kindred[age] * log
    usual = logs / tweets
    return (kindred_logs + f32(0.2) * max(usual + _KIND_ODDS[kind], f32(0))) / (kindred + f32(0.2)) - usual
