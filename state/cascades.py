"""The tweets that the monitor follows, each for an hour, and the few that it keeps afterwards for being notable."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.maths import ln
from ..models.forecast.timing import HOUR
from .containers import allocator, hash_table
from .containers.memory import record, reserve
from .containers.strings import STRING, Strings, drop, new_strings
from .containers.timers import Timers, new_timers

REPORTED = 3  # the first so many of `timing.MARKS` give rows of forecasts.csv
WORDS = 4
KEPT = 40  # finished tweets, in each of the two leaderboards
VIRAL, INTEREST, RISING = range(3)  # a tweet's ranks; the first two have leaderboards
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
    leaderboards=np.uint8,  # that hold it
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
    keys: hash_table.HashTable
    rows: Array
    authors: Array  # these two are apart from the rows because they are scanned
    ranks: Array


class PendingFrees(NamedTuple):
    """Strings to drop once the batch's outputs, which may quote them, have been read."""

    filled: Array
    strings: Array


class Cascades(NamedTuple):
    table: Table
    timers: Timers
    strings: Strings
    curves: allocator.Arena
    leaderboards: Array
    silenced: hash_table.HashTable  # tweets not to follow again: they have had their alert, or were deleted
    scratch: PendingFrees


def new_cascades(capacity: int, pending: int) -> Cascades:
    slots = capacity + 2 * KEPT
    return Cascades(
        Table(
            hash_table.new_hash_table(slots),
            reserve(slots, CASCADE),
            reserve(slots, np.int64),
            reserve((slots, 3), np.float32),
        ),
        new_timers(capacity),
        new_strings(),
        allocator.new_arena(slots * CURVE_POINTS, CURVE_POINT),
        np.zeros((2, KEPT), PLACE),
        hash_table.new_hash_table(_SILENCED),
        PendingFrees(np.zeros(1, np.int64), np.zeros(pending, STRING)),
    )


_BLANK = np.zeros(1, CASCADE)


@inline
def discard(pending: PendingFrees, string: int) -> int:
    pending.strings[pending.filled[0]] = string
    pending.filled[0] += 1
    return 0


@inline
def sweep(pending: PendingFrees, strings: Strings) -> None:
    for i in range(pending.filled[0]):
        drop(strings, pending.strings[i])
    pending.filled[0] = 0


@subroutine
def silence(silenced: hash_table.HashTable, key: int) -> None:
    if hash_table.find(silenced, key) == hash_table.ABSENT:
        hash_table.push(silenced, key)


@subroutine
def plot(curves: allocator.Arena, cascade: Row, age: float) -> None:
    """Keep the latest point in each of the curve's spans of age, which grow by a third each."""
    if not cascade["curve"]:
        cascade["curve"] = 1 + allocator.allocate(curves, _CURVE_CLASS)
    span = min(int((CURVE_POINTS - 1) * ln(1 + age / 45) / ln(1 + HOUR / 45) + 0.5), CURVE_POINTS - 1)
    point = curves.cells[cascade["curve"] - 1 + span]
    point["age"], point["retweets"], point["forecast"] = age, cascade["retweets"], cascade["forecast"]


@subroutine
def counted_by(curves: allocator.Arena, cascade: Row, age: float) -> int:
    """The count at the curve's last point up to an age. It may lack some retweets of that age's own span."""
    count = 0
    for span in range(CURVE_POINTS if cascade["curve"] else 0):
        point = curves.cells[cascade["curve"] - 1 + span]
        count = max(count, point["retweets"] * (point["age"] <= age))
    return count


@subroutine
def release(table: Table, curves: allocator.Arena, pending: PendingFrees, slot: int) -> None:
    """Free a slot that no board holds."""
    cascade = table.rows[slot]
    discard(pending, cascade["id"])
    discard(pending, cascade["user"])
    discard(pending, cascade["handle"])
    discard(pending, cascade["text"])
    if cascade["curve"]:
        allocator.free(curves, cascade["curve"] - 1, _CURVE_CLASS)
    table.rows[slot] = _BLANK[0]
    table.authors[slot] = 0
    for rank in range(3):
        table.ranks[slot, rank] = 0
    hash_table.remove(table.keys, slot)


@subroutine
def withdraw(leaderboards: Array, cascade: Row, slot: int) -> None:
    for board in range(2):
        for place in leaderboards[board]:
            if place["slot"] == slot:
                place["rank"] = 0
    cascade["leaderboards"] = 0


@subroutine
def retire(table: Table, curves: allocator.Arena, pending: PendingFrees, leaderboards: Array, slot: int) -> None:
    """Put a finished tweet in the leaderboards where it outranks another, or else release it."""
    table.ranks[slot, RISING] = 0
    for board in range(2):
        lowest = leaderboards[board, 0]
        for place in leaderboards[board]:
            if place["rank"] < lowest["rank"]:
                lowest = place
        if table.ranks[slot, board] > lowest["rank"]:
            if lowest["rank"]:
                table.rows[lowest["slot"]]["leaderboards"] -= 1
                if not table.rows[lowest["slot"]]["leaderboards"]:
                    release(table, curves, pending, lowest["slot"])
            lowest["rank"], lowest["slot"] = table.ranks[slot, board], slot
            table.rows[slot]["leaderboards"] += 1
    if not table.rows[slot]["leaderboards"]:
        release(table, curves, pending, slot)
