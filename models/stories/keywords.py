"""A tweet's keywords: the few of its words that say most about which story it belongs to.

A word weighs more if it is rare in the stream, if it is bursting, and if others have used it lately:

    weight = ln(N / n) ** 1.4  *  sqrt(burst)  *  f / (f + 1)        burst = log2(1 + f / (e + 0.5))

Of the N tweets in the long memory, n had the word. f had it in the short memory, where the long one expected e.

Words are cut to their first six letters, which stems most languages well enough, and lets the parts of a hashtag in
CamelCase meet the same words written out:

>>> def key(word):
...     return word_key(np.frombuffer(word.encode(), np.uint8), 0, len(word))
>>> key("Negotiations") == key("negotiate"), key("fees") == key("fee"), key("fees") == key("feet")
(True, True, False)
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import key_of, mix, u64
from ...kernels.intrinsics import float_bits, prefetch
from ...kernels.maths import LOG2_E, exp2, f32, i32, log2
from ...state.containers.memory import record, reserve
from ..text.languages import is_stop_word
from ..text.terms import is_bigram, term_of

KEYWORDS = 12  # of a tweet
POSTINGS = 5  # clusters that a word leads to
SHORT_TICKS = 32  # the short memory's half-life. The long one's is 16 times that
_CELLS = 1 << 17
_WORDS = 128  # of a tweet's words, only so many are read
_BLOCK = 32  # words. Loops run over whole blocks, which leaves the vectoriser no remainder
_PREFIX = 6  # letters
_SHORT_TAG = 8  # a hashtag or name of at most so many letters is taken for a word
_PART = 0.7  # the weight of a part of a hashtag
_NO_PAST = 10.0  # tweets like the present that the past is granted, so that nothing bursts as a stream begins
_OPENING = 8  # tweets that begin with so many of the same words are copies
_SHORTEST_COPY = 4  # words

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
        np.zeros(_WORDS, _WORD),
        np.zeros(_WORDS, np.float32),
        np.zeros(_WORDS, np.float32),
        np.zeros(_WORDS, np.float32),
        np.zeros(_WORDS, np.float32),
        np.zeros(_WORDS, np.int32),
        np.zeros(KEYWORDS, KEYWORD),
    )
    return Vocabulary(np.zeros(1, _TOTALS), reserve(_CELLS, CELL), reading)


@inline
def word_key(text: Array, start: int, end: int) -> int:
    """For a word that begins with six letters of ASCII, or has no others; otherwise 0."""
    letters = 0
    for at in range(start, min(end, start + _PREFIX)):
        byte = text[u64(at)]
        if byte == 39 or byte == 0xE2:  # an apostrophe, straight or curly
            break
        if byte >= 0x80:
            return 0
        letters = letters << 8 | byte | 32
    if letters & 255 == 115 and letters >> 24 and end - start <= _PREFIX:  # a plural
        letters >>= 8
    return mix(letters) if letters else 0


@subroutine
def _note(vocabulary: Vocabulary, count: int, key: int, term: Row, place: int, weight: float) -> int:
    if count == _WORDS:
        return count
    word = vocabulary.scratch.words[count]
    word["key"] = key
    word["place"] = place
    word["start"], word["end"] = term["start"], term["end"]
    vocabulary.scratch.weights[count] = weight
    prefetch(vocabulary.cells, key & (_CELLS - 1))
    return count + 1


@inline
def _kind(byte: int) -> int:
    """1 for a small letter, 2 for a capital, 3 for a digit, and otherwise 0."""
    return (97 <= byte <= 122) + 2 * (65 <= byte <= 90) + 3 * (48 <= byte <= 57)


@subroutine
def _note_parts(vocabulary: Vocabulary, count: int, text: Array, term: Row, place: int) -> int:
    """Split a hashtag where its case changes: #VPDebate2020 into VP, Debate and 2020."""
    start, end = term["start"] + 1, min(term["end"], len(text))
    for at in range(start + 1, end + 1):
        before = _kind(text[at - 1])
        here = _kind(text[at]) if at < end else -1
        if before == 2 and 1 <= here <= 2:
            boundary = here == 2 and at + 1 < end and _kind(text[at + 1]) == 1
        else:
            boundary = here != before
        if boundary:
            if at - start > 1 and before:
                count = _note(vocabulary, count, word_key(text, start, at), term, place, _PART)
            start = at
    return count


@inline
def _is_emoji(text: Array, at: int) -> bool:
    return at + 1 < len(text) and (text[at] == 0xE2 or (text[at] == 0xF0 and text[at + 1] == 0x9F))


@subroutine
def read(vocabulary: Vocabulary, terms: Array, text: Array, language: int) -> tuple[int, int]:
    """List a tweet's words. Returns how many there are, and a fingerprint that its copies share, or 0."""
    stop_words = vocabulary.scratch.stop_words
    count = plain = fingerprint = place = last_end = 0
    addressing = True  # the names that a reply begins with say who is talking, and not what about
    for term in terms:
        start, end = term["start"] + 0, min(term["end"] + 0, len(text))
        if is_bigram(term["code"]) or start >= end or _is_emoji(text, start):
            continue
        addressing &= text[start] == 64 and start <= last_end + 1
        place += 1 + (start > last_end + 1)
        last_end = end
        if addressing or is_stop_word(stop_words, term["code"], language):
            continue
        tagged = text[start] == 35 or text[start] == 64
        if tagged and end - start - 1 > _SHORT_TAG:
            key = key_of(text, start + 1, end, True)
        else:
            key = word_key(text, start + tagged, end) or mix(term_of(term["code"]))
        count = _note(vocabulary, count, key, term, place, 1.0)
        if text[start] == 35:
            count = _note_parts(vocabulary, count, text, term, place)
        elif not tagged and plain < _OPENING:
            fingerprint = mix(fingerprint + key)
            plain += 1
    return count, (fingerprint | 1) * (plain >= _SHORTEST_COPY)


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
def _cell_of(vocabulary: Vocabulary, key: int) -> int:
    cells, at, mark = vocabulary.cells, key & (_CELLS - 1), key >> 32 | 1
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
        burst = log2(f32(1) + short / (expected + f32(0.5)))
        rarity = max(log2(tweets / (long + f32(1))) / LOG2_E, f32(0.01))
        weight = exp2(f32(1.4) * log2(rarity)) * np.sqrt(burst) * short / (short + f32(1))
        reading.weights[i] = weight = weight * reading.weights[i] if i < words else f32(0)
        reading.ranks[i] = (float_bits(weight) | i32(_WORDS - 1)) - i32(i)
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
