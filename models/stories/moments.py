"""How surprised the stream is as a whole: the latest tweets' n-grams against the recent past's.

Time is counted in beats, so that one set of constants suits any rate. A beat lasts two seconds or four tweets,
whichever is longer, and the window is the last ten. If c people used a term in the window, and the past would not be
surprised by e, the term's evidence is the divergence between those two Poisson rates, in bits, less a toll for having
searched all terms:

    evidence = c log2(c / e) - (c - e) log2(exp(1)) - TOLL

Each of the c tweets earns an equal part of the evidence. A tweet counts only for its best term, and for half a wow at
most, so one very rare name does not weigh much. The parts are summed over tweets, and multiplied by the surge: how much
busier the window is than it lately was.

The past has a long memory and a short one. The stream's *level* takes e from the long one, and stays high while people
talk about some news. Its *surprise* takes e from whichever knows the term better, and is high only while news
is rising.

Twenty people using a word that one would have used is news, and three is not:

>>> round(evidence(20.0, 1.0)), evidence(3.0, 1.0)
(54, 0.0)
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import mix
from ...kernels.maths import LOG2_E, log2
from ...state.containers.memory import record
from ..text.terms import Trait, is_bigram, term_of

BEAT_SECONDS, BEAT_TWEETS = 2.0, 4
WINDOW = 10  # beats
SAMPLE = 64  # of a beat's tweets, only so many are read
SLOTS = SAMPLE * WINDOW
TERMS = 64  # of a tweet's terms, only so many are read
TOLL = 5.0
MOST = 0.5  # wows from one tweet
_LEEWAY = 1.5  # a term may be this many times as common as usual, and be no news
_FEWEST = 3  # people, for a term to count
_ALIKE_BY_CHANCE = 4  # people do write the very same text, if it has at most this many words and no link
_REPEAT_BEATS = 300
_UNSEEN = 1.0  # the uses that the long memory grants every term
_GROWTH = 2 ** (1 / 300), 2 ** (1 / 10)  # by half-life in beats. New uses weigh ever more, so old ones need no visit
_RATE_DECAY = 0.93  # by beat
_SURGE_LIMITS = 0.5, 4.0
_RESCALE = 512  # beats
_CELLS, _VOICES = 1 << 17, 1 << 16

_USE = np.dtype([("term", np.int32), ("part", np.float32), ("start", np.uint16), ("end", np.uint16)])
_BEAT = np.dtype([("tweets", np.float64), ("seconds", np.float64)])
_CELL = np.dtype([("now", np.int32), ("long", np.float32), ("short", np.float32)])
_VOICE = np.dtype([("mark", np.int32), ("beat", np.int32)])
_HEARD = record(tweet=np.int64, author=np.int64, beat=np.int64, followers=np.int32, terms=np.int32, time=np.float64)
_TALLY = np.dtype(
    [
        ("beat", np.int64),
        ("oldest", np.int64),  # the window holds the tweets numbered from `oldest` up to `next`
        ("next", np.int64),
        ("long_weight", np.float64),
        ("short_weight", np.float64),
        ("long", np.float64),  # tweets in each memory, weighted
        ("short", np.float64),
        ("rates", np.float64),  # a decayed sum of the logarithm of tweets per second
        ("rates_weight", np.float64),
    ]
)


class Window(NamedTuple):
    tally: np.ndarray
    heard: np.ndarray  # a ring of tweets
    uses: np.ndarray  # their terms, by slot, each with the tweet's part of its evidence for the level
    beats: np.ndarray  # a ring
    cells: np.ndarray  # uses, by a hash of the term
    voices: np.ndarray  # when someone last used a term, by a hash of both, or anyone a whole text


def new_window() -> Window:
    tally = np.zeros(1, _TALLY)
    tally["long_weight"] = tally["short_weight"] = 1
    return Window(
        tally,
        heard=np.zeros(SLOTS, _HEARD),
        uses=np.zeros((SLOTS, TERMS), _USE),
        beats=np.zeros(WINDOW, _BEAT),
        cells=np.zeros(_CELLS, _CELL),
        voices=np.zeros(_VOICES, _VOICE),
    )


@inline
def evidence(count: float, expected: float) -> float:
    if count <= expected:
        return 0.0
    return max(count * log2(count / expected) - (count - expected) * LOG2_E - TOLL, 0.0)


@inline
def _cell(window: Window, use: Row) -> Row:
    return window.cells[use["term"] & (_CELLS - 1)]


@inline
def _holds_name(text: np.ndarray, term: Row) -> bool:
    found = False
    for at in range(term["start"], min(term["end"], len(text))):
        found |= text[at] == 64
    return found


@inline
def is_repeat(window: Window, row: Row, terms: np.ndarray) -> bool:
    """Whether a tweet has just the words of a recent one, in any order, as a headline or a string of hashtags does."""
    mark = words = 0
    for term in terms:
        if not is_bigram(term["code"]):
            mark += mix(term_of(term["code"]))
            words += 1
    if words <= _ALIKE_BY_CHANCE and not row["traits"] & Trait.LINK:
        return False
    voice, beat = window.voices[mark & (_VOICES - 1)], window.tally[0]["beat"]
    seen = voice["mark"] == mark >> 32 and beat - voice["beat"] < _REPEAT_BEATS
    voice["mark"], voice["beat"] = mark >> 32, beat
    return seen


@subroutine
def hear(window: Window, row: Row, terms: np.ndarray, text: np.ndarray) -> None:
    """Add a tweet. Names are left out, and so are terms that its author has already used in the window."""
    tally = window.tally[0]
    slot, kept = tally["next"] % SLOTS, 0
    for i in range(min(len(terms), TERMS)):
        term = terms[i]
        mark = mix(row["user"] + term_of(term["code"]))
        voice = window.voices[mark & (_VOICES - 1)]
        if (voice["mark"] != mark >> 32 or tally["beat"] - voice["beat"] >= WINDOW) and not _holds_name(text, term):
            voice["mark"], voice["beat"] = mark >> 32, tally["beat"]
            use = window.uses[slot, kept]
            use["term"], use["start"], use["end"] = term_of(term["code"]), term["start"], term["end"]
            _cell(window, use)["now"] += 1
            kept += 1
    heard = window.heard[slot]
    heard["tweet"], heard["author"], heard["followers"] = row["tweet"], row["user"], row["followers"]
    heard["beat"], heard["terms"], heard["time"] = tally["beat"], kept, row["time"]
    tally["next"] += 1


@subroutine
def release(window: Window, slot: int, remember: bool) -> None:
    """Take a tweet out of the window, and move its terms to the past or forget them."""
    tally, heard = window.tally[0], window.heard[slot]
    long, short = remember * tally["long_weight"], remember * tally["short_weight"]
    for i in range(heard["terms"]):
        use = window.uses[slot, i]
        cell = _cell(window, use)
        cell["now"] -= 1
        cell["long"] += long
        cell["short"] += short
        use["term"] = use["part"] = 0
    tally["long"] += long
    tally["short"] += short
    heard["tweet"] = heard["author"] = heard["followers"] = heard["terms"] = heard["time"] = 0


@inline
def _rescale(window: Window) -> None:
    tally = window.tally[0]
    long, short = 1 / tally["long_weight"], 1 / tally["short_weight"]
    for i in range(_CELLS):
        cell = window.cells[i]
        cell["long"] *= long * (cell["long"] > 1e-3)
        cell["short"] *= short * (cell["short"] > 1)
    tally["long"] *= long
    tally["short"] *= short
    tally["long_weight"] = tally["short_weight"] = 1


@inline
def _next_beat(window: Window) -> None:
    tally = window.tally[0]
    tally["beat"] += 1
    tally["long_weight"] *= _GROWTH[0]
    tally["short_weight"] *= _GROWTH[1]
    while tally["oldest"] < tally["next"] and window.heard[tally["oldest"] % SLOTS]["beat"] <= tally["beat"] - WINDOW:
        release(window, tally["oldest"] % SLOTS, True)
        tally["oldest"] += 1
    if tally["beat"] % _RESCALE == 0:
        _rescale(window)


@inline
def seconds(window: Window) -> float:
    total = 0.0
    for i in range(WINDOW):
        total += window.beats[i]["seconds"]
    return total


@inline
def _surge(window: Window) -> float:
    tally, tweets = window.tally[0], 0.0
    for i in range(WINDOW):
        tweets += window.beats[i]["tweets"]
    rate = np.log(tweets / seconds(window))
    tally["rates"] = _RATE_DECAY * tally["rates"] + rate
    tally["rates_weight"] = _RATE_DECAY * tally["rates_weight"] + 1
    return min(max(np.exp(rate - tally["rates"] / tally["rates_weight"]), _SURGE_LIMITS[0]), _SURGE_LIMITS[1])


@inline
def _weigh(window: Window) -> tuple[float, float, float]:
    tally = window.tally[0]
    size = _LEEWAY * (tally["next"] - tally["oldest"])
    long, short, unseen = size / tally["long"], size / tally["short"], _UNSEEN * tally["long_weight"]
    surprise = level = leading = 0.0
    for number in range(tally["oldest"], tally["next"]):
        slot, best, best_rising = number % SLOTS, 0.0, 0.0
        for i in range(window.heard[slot]["terms"]):
            use = window.uses[slot, i]
            cell, part = _cell(window, use), 0.0
            if cell["now"] >= _FEWEST:
                expected = (cell["long"] + unseen) * long
                part = evidence(cell["now"], expected) / cell["now"]
                if part > 0:
                    rising = evidence(cell["now"], max(expected, cell["short"] * short))
                    best_rising, leading = max(best_rising, rising / cell["now"]), max(leading, rising)
            use["part"], best = part, max(best, part)
        surprise += min(best_rising, MOST)
        level += min(best, MOST)
    return surprise, level, leading


@subroutine
def end_beat(window: Window, tweets: int, length: float) -> tuple[float, float, float]:
    """Returns the stream's surprise and level in wows, and the evidence of the term that surprises most, each times the
    surge. It leaves each use in the window marked with its part."""
    tally = window.tally[0]
    beat = window.beats[tally["beat"] % WINDOW]
    beat["tweets"], beat["seconds"] = tweets, length
    surprise = level = leading = surge = 0.0
    if tally["short"] > 0:
        surprise, level, leading = _weigh(window)
        surge = _surge(window)
    _next_beat(window)
    return surprise * surge, level * surge, leading * surge
