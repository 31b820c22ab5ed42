"""A tweet's keywords: the few of its words that say most about which story it belongs to.

A word weighs more if it is rare in the stream, if it is bursting, and if others have used it lately:

    weight = ln(N / n) ** 1.2  *  burst ** 0.7  *  f / (f + 0.25)        burst = log2(1 + f / (e + 0.7))

Of the N tweets in the long memory, n had the word. f had it in the short memory, where the long one expected e.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from ...kernels.hashing import u64
from ...kernels.intrinsics import float_bits
from ...kernels.maths import LOG2_E, exp2, f32, i32, log2
from ...state.containers.memory import record, reserve

KEYWORDS = 14  # of a tweet
POSTINGS = 5  # clusters that a word leads to
SHORT_TICKS = 24  # the short memory's half-life. The long one's is 16 times that
CELLS = 1 << 17
MOST_WORDS = 128  # of a tweet's words, only so many are read
_BLOCK = 32  # words. Loops run over whole blocks, which leaves the vectoriser no remainder
_NO_PAST = 25.0  # tweets like the present that the past is granted, so that nothing bursts as a stream begins

# A word's counts, as of `tick`, and its postings: clusters that have it, each with the word's value there.
CELL = record(
    key=np.int32,
    tick=np.int32,
    tweet=np.int32,  # the last that had it
    short=np.float32,
    long=np.float32,
    clusters=(np.int32, POSTINGS),
    values=(np.float32, POSTINGS),
    padding=np.int32,  # to a cache line
)
KEYWORD = record(
    cell=np.int32,
    weight=np.float32,
    share=np.float32,  # of the tweets in the long memory, those that had it
    burst=np.float32,
    place=np.int16,  # neighbouring words have neighbouring places
    start=np.uint16,  # in the text, in bytes
    end=np.uint16,
)
_TOTALS = record(tick=np.int64, tweets=np.int64, short=np.float64, long=np.float64)
_WORD = record(key=np.int64, cell=np.int32, place=np.int16, start=np.uint16, end=np.uint16)


class Reading(NamedTuple):
    """Working space for one tweet. Each number of a word has an array to itself, so that loops vectorise."""

    stop_words: Array
    words: Array
    weights: Array
    shorts: Array
    longs: Array
    bursts: Array
    ranks: Array  # the weights as integers, with ties broken by place
    keywords: Array


class Vocabulary(NamedTuple):
    totals: Array
    cells: Array  # by a hash of the word. Two cells are tried, and a new word takes the less used
    scratch: Reading


def new_vocabulary(stop_words: np.ndarray) -> Vocabulary:
    reading = Reading(
        stop_words,
        np.zeros(MOST_WORDS, _WORD),
        np.zeros(MOST_WORDS, np.float32),
        np.zeros(MOST_WORDS, np.float32),
        np.zeros(MOST_WORDS, np.float32),
        np.zeros(MOST_WORDS, np.float32),
        np.zeros(MOST_WORDS, np.int32),
        np.zeros(KEYWORDS, KEYWORD),
    )
    return Vocabulary(np.zeros(1, _TOTALS), reserve(CELLS, CELL), reading)


@inline
def _long_decay(ticks: int) -> float:
    return exp2(f32(ticks) * f32(-1 / (16 * SHORT_TICKS)))


@inline
def _short_decay(long_decay: float) -> float:
    fourth = long_decay * long_decay * long_decay * long_decay
    return fourth * fourth * fourth * fourth if long_decay > 0.1 else f32(0)


@inline
def age(vocabulary: Vocabulary, ticks: int) -> None:
    totals = vocabulary.totals[0]
    totals["tick"] += ticks
    totals["long"] *= _long_decay(ticks)
    totals["short"] *= _short_decay(_long_decay(ticks))


@inline
def share_of(vocabulary: Vocabulary, at: int) -> float:
    """Of the tweets in the long memory, those that had the word in a cell."""
    totals, cell = vocabulary.totals[0], vocabulary.cells[at]
    return f32(cell["long"] * _long_decay(totals["tick"] - cell["tick"]) / (totals["long"] + _NO_PAST))


@inline
def _cell_of(vocabulary: Vocabulary, key: int) -> int:
    cells, at, mark = vocabulary.cells, key & (CELLS - 1), key >> 32 | 1
    if cells[at]["key"] == mark:
        return at
    if cells[at]["key"]:
        if cells[at ^ 1]["key"] == mark:
            return at ^ 1
        if cells[at ^ 1]["long"] < cells[at]["long"] * _long_decay(max(cells[at ^ 1]["tick"] - cells[at]["tick"], 0)):
            at ^= 1
    cell = cells[at]
    cell["key"] = mark
    cell["tweet"] = cell["short"] = cell["long"] = 0
    for i in range(POSTINGS):
        cell["clusters"][i] = 0
    return at


@inline
def _count(vocabulary: Vocabulary, words: int) -> int:
    """Count the words in, and drop repeats. Returns how many are left."""
    totals, reading = vocabulary.totals[0], vocabulary.scratch
    totals["tweets"] += 1
    totals["short"] += 1
    totals["long"] += 1
    tweet, distinct = totals["tweets"] & 0x7FFFFFFF, 0
    for i in range(words):
        at = _cell_of(vocabulary, reading.words[i]["key"])
        cell = vocabulary.cells[at]
        if cell["tweet"] != tweet:
            if cell["tick"] != totals["tick"]:
                decay = _long_decay(totals["tick"] - cell["tick"])
                cell["long"] *= decay
                cell["short"] *= _short_decay(decay)
                cell["tick"] = totals["tick"]
            cell["tweet"] = tweet
            cell["long"] += f32(1)
            cell["short"] += f32(1)
            reading.words[distinct] = reading.words[i]
            reading.words[distinct]["cell"] = at
            reading.weights[distinct] = reading.weights[i]
            reading.shorts[distinct] = cell["short"]
            reading.longs[distinct] = cell["long"]
            distinct += 1
    return distinct


@inline
def _weigh(vocabulary: Vocabulary, words: int) -> None:
    totals, reading = vocabulary.totals[0], vocabulary.scratch
    past = totals["long"] - totals["short"] + _NO_PAST
    scale, present = f32(totals["short"] / past), f32(_NO_PAST / past)
    tweets = f32(totals["long"] + 100)
    for i in range(-(-words // _BLOCK) * _BLOCK):
        short, long = reading.shorts[i], reading.longs[i]
        expected = max(long - short, f32(0)) * scale + short * present
        burst = log2(f32(1) + short / (expected + f32(0.7)))
        rarity = max(log2(tweets / (long + f32(1))) / LOG2_E, f32(0.01))
        weight = exp2(f32(1.2) * log2(rarity) + f32(0.7) * log2(burst)) * short / (short + f32(0.25))
        reading.weights[i] = weight = weight * reading.weights[i] if i < words else f32(0)
        reading.ranks[i] = (float_bits(weight) | i32(MOST_WORDS - 1)) - i32(i)
        reading.bursts[i] = burst


@inline
def _heavier(ranks: Array, words: int, rank: int) -> int:
    count = i32(0)
    for first in range(0, words, _BLOCK):
        for i in range(_BLOCK):
            count = i32(count + i32(ranks[u64(first + i)] > rank))
    return count


@subroutine
def choose(vocabulary: Vocabulary, words: int) -> int:
    """Count in the tweet that was last read, and list its keywords in the order of its text. Returns how many."""
    reading = vocabulary.scratch
    words = _count(vocabulary, words)
    _weigh(vocabulary, words)
    chosen = 0
    for i in range(words):
        if words <= KEYWORDS or _heavier(reading.ranks, words, reading.ranks[i]) < KEYWORDS:
            word, keyword = reading.words[i], reading.keywords[chosen]
            keyword["cell"] = word["cell"]
            keyword["weight"] = reading.weights[i]
            keyword["share"] = reading.longs[i] / vocabulary.totals[0]["long"]
            keyword["burst"] = reading.bursts[i]
            keyword["place"] = word["place"]
            keyword["start"], keyword["end"] = word["start"], word["end"]
            chosen += 1
    return chosen
