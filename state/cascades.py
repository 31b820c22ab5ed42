"""The tweets that the monitor follows, each for an hour, and the few that it keeps afterwards for being notable."""

from typing import NamedTuple

import numpy as np

from ..models.compiled import Array, Row, formula, inner
from ..models.maths import ln
from ..models.timing import HOUR
from . import blocks, keys
from .memory import record, reserve
from .strings import STRING, Strings, drop, new_strings
from .timers import Timers, new_timers

REPORTED = 3  # the first so many of `timing.MARKS` give rows of forecasts.csv
WORDS = 4
KEPT = 40  # finished tweets, in each of the two halls
VIRAL, INTEREST, RISING = range(3)  # a tweet's ranks; the first two have halls
_SILENCED = 1 << 17

CASCADE = record(
    time=np.float64,
    start=np.float64,  # of its hour: `time`, or first sight if it was joined
    due=np.float64,  # of its timer; any other timer that names its slot is stale
    alerted_at=np.float64,  # these two are NaN until they happen
    viral_at=np.float64,
    id=STRING,
    user=STRING,
    handle=STRING,
    text=STRING,
    example=np.int64,  # the number of its last, or 0
    next_example=np.int32,  # the count at which to take one
    retweets=np.int32,
    seen=np.int32,  # fewer, if the stream is a sample
    uncounted=np.int32,  # retweets from before its hour
    by_mark=(np.int32, REPORTED),
    at_last_mark=np.int32,  # -1 if unknown
    viral=np.int32,  # the threshold, fixed when it alerts
    curve=np.int32,  # 1 + the start of its block, or 0
    followers=np.int32,
    audience=np.int32,
    # What `models.signs` sums over its retweets.
    elapsed=np.float32,
    lateness=np.float32,
    lateness_cubed=np.float32,
    reach=np.float32,
    fresh_reach=np.float32,
    habit=np.float32,
    strangers=np.float32,
    # Its outlook now, at arrival, and at five minutes.
    odds=np.float32,
    size=np.float32,
    spread=np.float32,
    forecast=np.float32,
    p_viral=np.float32,
    peak=np.float32,  # the highest p_viral before it was viral
    first_odds=np.float32,
    first_size=np.float32,
    first_forecast=np.float32,  # as log(1 + count), like `score`
    record_excess=np.float32,  # these three signs are kept from its arrival
    luck=np.float32,
    retweet_ratio=np.float32,
    checked=(np.float32, 3),  # forecast, low and high
    score=np.float32,  # what the track records hold for it
    usual=np.float32,
    surprise=np.float32,
    novelty=np.float32,
    lifts=(np.float32, 3),
    word_wows=(np.float32, WORDS),
    word_starts=(np.uint16, WORDS),
    word_ends=(np.uint16, WORDS),
    topic=np.uint8,
    reply=np.uint8,
    level=np.uint8,  # see `models.threshold`
    mark=np.uint8,  # the next, or 0 until its hour is set
    reported=np.uint8,  # a bit for each mark
    halls=np.uint8,  # that hold it
    arrived=np.bool_,  # as an event of its own
    joined=np.bool_,
    instructive=np.bool_,  # all of its hour is seen, so that it can be learned from
    credited=np.bool_,
    firing=np.bool_,
    deleted=np.bool_,
    finished=np.bool_,
)
LABELS = "id", "user", "handle", "text"
CURVE_POINT = record(age=np.float32, retweets=np.int32, forecast=np.float32)
CURVE_POINTS = 16
_CURVE_CLASS = 8  # of blocks with that many cells
PLACE = record(rank=np.float32, slot=np.int32)


class Table(NamedTuple):
    keys: keys.Keys
    rows: Array
    authors: Array  # these two are apart from the rows because they are scanned
    ranks: Array


class Litter(NamedTuple):
    """Strings to drop once the batch's outputs, which may quote them, have been read."""

    filled: Array
    strings: Array


class Cascades(NamedTuple):
    table: Table
    timers: Timers
    strings: Strings
    curves: blocks.Blocks
    halls: Array
    silenced: keys.Keys  # tweets not to follow again: they have had their alert, or were deleted
    scratch: Litter


def new_cascades(capacity: int, litter: int) -> Cascades:
    slots = capacity + 2 * KEPT
    return Cascades(
        Table(keys.new_keys(slots), reserve(slots, CASCADE), reserve(slots, np.int64), reserve((slots, 3), np.float32)),
        new_timers(capacity),
        new_strings(),
        blocks.new_blocks(slots * CURVE_POINTS, CURVE_POINT),
        np.zeros((2, KEPT), PLACE),
        keys.new_keys(_SILENCED),
        Litter(np.zeros(1, np.int64), np.zeros(litter, STRING)),
    )


_BLANK = np.zeros(1, CASCADE)


@formula
def discard(litter: Litter, string: int) -> int:
    litter.strings[litter.filled[0]] = string
    litter.filled[0] += 1
    return 0


@formula
def sweep(litter: Litter, strings: Strings) -> None:
    for i in range(litter.filled[0]):
        drop(strings, litter.strings[i])
    litter.filled[0] = 0


@inner
def silence(silenced: keys.Keys, key: int) -> None:
    if keys.find(silenced, key) == keys.ABSENT:
        keys.push(silenced, key)


@inner
def plot(curves: blocks.Blocks, cascade: Row, age: float) -> None:
    """Keep the latest point in each of the curve's spans of age, which grow by a third each."""
    if not cascade["curve"]:
        cascade["curve"] = 1 + blocks.take(curves, _CURVE_CLASS)
    span = min(int((CURVE_POINTS - 1) * ln(1 + age / 45) / ln(1 + HOUR / 45) + 0.5), CURVE_POINTS - 1)
    point = curves.cells[cascade["curve"] - 1 + span]
    point["age"], point["retweets"], point["forecast"] = age, cascade["retweets"], cascade["forecast"]


@inner
def counted_by(curves: blocks.Blocks, cascade: Row, age: float) -> int:
    """The count at the curve's last point up to an age. It may lack some retweets of that age's own span."""
    count = 0
    for span in range(CURVE_POINTS if cascade["curve"] else 0):
        point = curves.cells[cascade["curve"] - 1 + span]
        count = max(count, point["retweets"] * (point["age"] <= age))
    return count


@inner
def release(table: Table, curves: blocks.Blocks, litter: Litter, slot: int) -> None:
    """Free a slot that no hall holds."""
    cascade = table.rows[slot]
    discard(litter, cascade["id"])
    discard(litter, cascade["user"])
    discard(litter, cascade["handle"])
    discard(litter, cascade["text"])
    if cascade["curve"]:
        blocks.give_back(curves, cascade["curve"] - 1, _CURVE_CLASS)
    table.rows[slot] = _BLANK[0]
    table.authors[slot] = 0
    for rank in range(3):
        table.ranks[slot, rank] = 0
    keys.remove(table.keys, slot)


@inner
def withdraw(halls: Array, cascade: Row, slot: int) -> None:
    for hall in range(2):
        for place in halls[hall]:
            if place["slot"] == slot:
                place["rank"] = 0
    cascade["halls"] = 0


@inner
def retire(table: Table, curves: blocks.Blocks, litter: Litter, halls: Array, slot: int) -> None:
    """Put a finished tweet in the halls where it outranks another, or else release it."""
    table.ranks[slot, RISING] = 0
    for hall in range(2):
        lowest = halls[hall, 0]
        for place in halls[hall]:
            if place["rank"] < lowest["rank"]:
                lowest = place
        if table.ranks[slot, hall] > lowest["rank"]:
            if lowest["rank"]:
                table.rows[lowest["slot"]]["halls"] -= 1
                if not table.rows[lowest["slot"]]["halls"]:
                    release(table, curves, litter, lowest["slot"])
            lowest["rank"], lowest["slot"] = table.ranks[slot, hall], slot
            table.rows[slot]["halls"] += 1
    if not table.rows[slot]["halls"]:
        release(table, curves, litter, slot)
