"""Whether a reader retweeted those of an author's last tweets that resemble the new one.

A tweet's sketch is a set of bits, one for each of its words. Two tweets are as alike as the square of their sketches'
Jaccard index, less what chance gives. A link remembers which of the author's last RECALLED tweets the reader retweeted,
and the reader's `taste` is those tweets' share of all the likeness.
"""

import numpy as np

from .compiled import formula, inner
from .hashing import u64
from .instructions import count_bits
from .maths import f32
from .terms import is_bigram, term_of

RECALLED = 16
SKETCH_WORDS = 3  # of 64 bits
_BITS = 64 * SKETCH_WORDS
_DOUBT = f32(0.02)  # the likeness that counts as no retweet, so that unlike tweets say little


@inner
def draw_sketch(sketch: np.ndarray, terms: np.ndarray) -> None:
    for word in range(SKETCH_WORDS):
        sketch[word] = 0
    for term in terms:
        bit = term_of(term["code"]) % _BITS
        sketch[bit >> 6] |= u64(1 - is_bigram(term["code"])) << u64(bit & 63)


@formula
def likeness(one: np.ndarray, other: np.ndarray) -> float:
    ones = others = both = 0
    for word in range(SKETCH_WORDS):
        ones, others = ones + count_bits(one[word]), others + count_bits(other[word])
        both += count_bits(one[word] & other[word])
    shared = max(f32(both) - f32(ones * others) * f32(1 / _BITS), f32(0))
    return (shared / f32(ones + others - both + 1)) ** 2


@inner
def tabulate(likenesses: np.ndarray, table: np.ndarray) -> None:
    """From the likeness of each earlier tweet, newest first, to the taste that each four bits of a history show."""
    total = _DOUBT
    for age in range(RECALLED):
        total += likenesses[age]
    for age in range(RECALLED):
        row, bit = table[age >> 2], 1 << (age & 3)
        for lower in range(bit):
            row[bit + lower] = row[lower] + likenesses[age] / total


@formula
def taste(table: np.ndarray, history: int) -> float:
    return table[0, history & 15] + table[1, history >> 4 & 15] + table[2, history >> 8 & 15] + table[3, history >> 12]
