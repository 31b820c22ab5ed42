"""The table of tweets and their retweets.

A tweet's *hour* is the hour that is forecast: its first, the one from first sight if it was already old, or one in
which it took off later. Outside that hour the tweet is *finished*, and is only counted. A finished tweet leaves the
table when it has been idle for long, or room is needed, unless it is among the best on a leaderboard.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline, kernel, subroutine
from ..kernels.hashing import NO_KEY
from ..kernels.maths import ln
from ..models.forecast.features import SUMS
from ..models.forecast.surge import BUCKETS
from ..models.forecast.timing import HOUR, MARKS
from . import author_index
from .containers import allocator, hash_table
from .containers.memory import Default, record, reserve
from .containers.strings import STRING, Strings, drop, new_strings, to_arrow
from .containers.timers import Timers, new_timers

REPORTED = 3  # the first so many of `timing.MARKS` give rows of forecasts.csv, as the last may
WORDS = 4
KEPT = 40  # tweets on each leaderboard
RANKS = VIRAL, INTEREST, TOTAL, RISING = range(4)
LEADERBOARDS = 3  # the first so many ranks have one
CHANCES = np.arange(1, 10) / 10  # the values of --alert-probability whose alerts are worked out beside the real ones
_SILENCED = 1 << 17
_FINISHED_SHARE = 8  # `max_tweets` over this many finished tweets are kept
_MARK_BLOCKS = 1 << 17

CASCADE = record(
    time=np.float64,  # when it was posted or, unless `dated`, first seen
    start=np.float64,  # of its hour
    due=np.float64,  # of its timer, or NaN if only leaderboards hold it. Any other timer that names its slot is stale
    alerted_at=np.float64,  # these two are NaN until they happen in its hour
    viral_at=np.float64,
    id=STRING,
    user=STRING,
    handle=STRING,
    text=STRING,
    # Its whole life.
    first_seen=np.float64,  # NaN if it has been watched since it was posted
    active_at=np.float64,  # the time of its latest retweet, or else of first sight
    total=np.int32,  # accounts seen to retweet it
    source_total=np.int32,  # the highest count that the source has reported, or 0
    before_first_seen=np.int32,  # retweets by then, according to the source
    day_example=np.int64,  # the number of its last example for the forecast of its day, until that is learned from
    # Its hour.
    example=np.int64,  # the number of its last training example, or 0
    next_example=np.int32,  # the count at which to take one
    uncounted=np.int32,  # retweets from before its hour
    at_last_mark=np.int32,  # the count then, or -1 if unknown
    viral=np.int32,  # its own threshold, or 0 until the stream has one
    curve=np.int32,  # 1 + the start of its block of `curves`, or 0
    mark_sums=np.int32,  # likewise in `mark_sums`
    followers=np.int32,
    audience=np.int32,
    **SUMS,
    # Its forecast now, at arrival, and at five minutes.
    odds=np.float32,
    size=np.float32,
    spread=np.float32,
    forecast=np.float32,
    p_viral=np.float32,
    peak=np.float32,  # the highest p_viral in its hour, while it could alert and was not yet viral
    earlier_peak=np.float32,  # the same, of its earlier hours
    first_odds=np.float32,
    first_size=np.float32,
    first_forecast=np.float32,  # as log(1 + count), like `score`
    record_excess=np.float32,  # these three features are kept from its arrival
    luck=np.float32,
    retweet_ratio=np.float32,
    checked=(np.float32, 3),  # forecast, low and high at five minutes, if it had a retweet by then
    score=np.float32,  # what its author's and the stream's track records hold for it
    usual=np.float32,
    surprise=np.float32,
    novelty=np.float32,
    lifts=(np.float32, 3),
    word_wows=(np.float32, WORDS),
    word_starts=(np.uint16, WORDS),
    word_ends=(np.uint16, WORDS),
    topic=np.uint8,
    reply=np.uint8,
    level=np.uint8,  # see `models.forecast.threshold`
    mark=np.uint8,  # the next, or 0 until its hour is set
    day_mark=np.uint8,  # the next of `day.MARKS`, while it has a `day_example`
    reported=np.uint8,  # a bit for each mark whose row has been written, or cannot be known
    overtaken=np.uint8,  # a bit for each mark whose sums are in `mark_sums`
    leaderboards=np.uint8,  # how many hold it
    alerts=np.uint8,  # how many it has had
    arrived=np.bool_,  # as an event of its own
    dated=np.bool_,
    joined=np.bool_,  # its hour is not its first
    surged=np.bool_,  # its hour began because it took off later
    instructive=np.bool_,  # all of its hour is seen, so that it can be learned from
    credited=np.bool_,  # to the track records
    firing=np.bool_,
    deleted=np.bool_,
    finished=np.bool_,
    chance_ages=Default((np.float32, len(CHANCES)), np.nan),  # when `peak` reached each of CHANCES, from `start`
    recent=(np.float32, BUCKETS),  # see `models.forecast.surge`
)
LABELS = "id", "user", "handle", "text"
CURVE_POINT = record(age=np.float32, retweets=np.int32, forecast=np.float32)
CURVE_POINTS = 16
_CURVE_CLASS = 8  # of blocks with that many cells
MARK_SUMS = record(**SUMS)
MARK_SUMS_CLASS = 0  # of blocks with a cell for each mark but the last
PLACE = record(rank=np.float32, slot=np.int32)


class Table(NamedTuple):
    keys: hash_table.HashTable
    rows: Array
    authors: Array  # a key for each row, which a deleted tweet keeps so that an erasure can still find it
    author_links: Array
    ranks: Array  # apart from the rows, because they are scanned


class PendingFrees(NamedTuple):
    """Strings to drop once the batch's outputs, which may quote them, have been read."""

    filled: Array
    strings: Array


class Cascades(NamedTuple):
    table: Table
    author_heads: Array  # see `author_index`
    timers: Timers  # one for each tweet within its hour, due at its next mark
    expiries: Timers  # one for each finished tweet
    strings: Strings
    curves: allocator.Arena
    mark_sums: allocator.Arena  # the sums as of a mark, kept when a retweet dated after it comes before it has passed
    leaderboards: Array
    released: Array  # for each leaderboard, how many ranked tweets have left the table
    silenced: hash_table.HashTable  # tweets not to take in again: they have had an alert, or were deleted
    scratch: PendingFrees


def new_cascades(capacity: int, pending: int) -> Cascades:
    """With room for `capacity` tweets within their hour."""
    finished = max(capacity // _FINISHED_SHARE, 64)
    slots = capacity + finished + LEADERBOARDS * KEPT
    keys = hash_table.new_hash_table(slots, CASCADE.itemsize + 8 + author_index.LINK.itemsize + 4 * len(RANKS), 0.09)
    slots = len(keys.key)  # fewer, under a limit on address space
    table = Table(
        keys=keys,
        rows=reserve(slots, CASCADE),
        authors=reserve(slots, np.int64),
        author_links=reserve(slots, author_index.LINK),
        ranks=reserve((slots, len(RANKS)), np.float32),
    )
    return Cascades(
        table=table,
        author_heads=author_index.new_heads(),
        timers=new_timers(capacity),
        expiries=new_timers(finished),
        strings=new_strings(share=0.05),
        curves=allocator.new_arena(slots * CURVE_POINTS, CURVE_POINT),
        mark_sums=allocator.new_arena(_MARK_BLOCKS * (len(MARKS) - 1), MARK_SUMS),
        leaderboards=np.zeros((LEADERBOARDS, KEPT), PLACE),
        released=np.zeros(LEADERBOARDS, np.int64),
        silenced=hash_table.new_hash_table(_SILENCED),
        scratch=PendingFrees(np.zeros(1, np.int64), np.zeros(pending, STRING)),
    )


def as_dicts(store: Cascades, rows: np.ndarray) -> list[dict[str, Any]]:
    """Records that have the fields LABELS, as Python values with those strings read."""
    names = rows.dtype.names or ()
    dicts = [dict(zip(names, row, strict=True)) for row in rows.tolist()]
    for name in LABELS if dicts else ():
        for row, label in zip(dicts, to_arrow(store.strings, rows[name]).to_pylist(), strict=True):
            row[name] = label
    return dicts


BLANK = np.zeros(1, CASCADE)


@inline
def discard(pending: PendingFrees, string: int) -> int:
    """Returns the empty string, for the field that held it."""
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


@inline
def set_author(store: Cascades, slot: int, author: int) -> None:
    store.table.authors[slot] = author
    author_index.add(store.author_heads, store.table.author_links, author, slot)


@kernel
def index_authors(table: Table, heads: Array) -> None:
    """Fill an empty index."""
    for slot in range(table.keys.used[0]):
        if table.authors[slot] != NO_KEY:
            author_index.add(heads, table.author_links, table.authors[slot], slot)


@subroutine
def add_curve_point(curves: allocator.Arena, cascade: Row, age: float) -> None:
    """Keep the latest point in each of the curve's spans of age, which grow by a third each."""
    if not cascade["curve"]:
        cascade["curve"] = 1 + allocator.allocate(curves, _CURVE_CLASS)
    age = min(max(age, 0.0), HOUR)
    span = min(int((CURVE_POINTS - 1) * ln(1 + age / 45) / ln(1 + HOUR / 45) + 0.5), CURVE_POINTS - 1)
    point = curves.cells[cascade["curve"] - 1 + span]
    point["age"] = age
    point["retweets"] = cascade["retweets"]
    point["forecast"] = cascade["forecast"]


@subroutine
def shift_curve(curves: allocator.Arena, cascade: Row, seconds: float) -> None:
    """Make its points so much older, when its hour turns out to have begun earlier."""
    for span in range(CURVE_POINTS if cascade["curve"] else 0):
        curves.cells[cascade["curve"] - 1 + span]["age"] += seconds


@subroutine
def drop_curve(curves: allocator.Arena, cascade: Row) -> None:
    if cascade["curve"]:
        allocator.free(curves, cascade["curve"] - 1, _CURVE_CLASS)
        cascade["curve"] = 0


@inline
def unrank(ranks: Array, slot: int) -> None:
    for rank in range(ranks.shape[1]):
        ranks[slot, rank] = 0


@subroutine
def release(store: Cascades, slot: int) -> None:
    """Free the slot of a finished tweet that no leaderboard holds."""
    table = store.table
    cascade = table.rows[slot]
    discard(store.scratch, cascade["id"])
    discard(store.scratch, cascade["user"])
    discard(store.scratch, cascade["handle"])
    discard(store.scratch, cascade["text"])
    drop_curve(store.curves, cascade)
    table.rows[slot] = BLANK[0]
    if table.authors[slot] != NO_KEY:
        author_index.remove(store.author_heads, table.author_links, table.authors[slot], slot)
        table.authors[slot] = NO_KEY
    for board in range(LEADERBOARDS):
        store.released[board] += table.ranks[slot, board] > 0
    unrank(table.ranks, slot)
    hash_table.remove(table.keys, slot)


@subroutine
def withdraw(leaderboards: Array, cascade: Row, slot: int) -> None:
    """Take a tweet off the leaderboards."""
    for board in range(LEADERBOARDS if cascade["leaderboards"] else 0):
        for place in leaderboards[board]:
            if place["slot"] == slot:
                place["rank"] = 0
    cascade["leaderboards"] = 0


@subroutine
def retire(store: Cascades, slot: int) -> None:
    """Put a tweet that has lost its expiry timer on the leaderboards where it outranks another, or else release it."""
    rows, ranks = store.table.rows, store.table.ranks
    rows[slot]["due"] = np.nan
    for board in range(LEADERBOARDS):
        lowest = store.leaderboards[board, 0]
        for place in store.leaderboards[board]:
            if place["rank"] < lowest["rank"]:
                lowest = place
        if ranks[slot, board] > lowest["rank"]:
            if lowest["rank"]:
                rows[lowest["slot"]]["leaderboards"] -= 1
                if not rows[lowest["slot"]]["leaderboards"]:
                    release(store, lowest["slot"])
            lowest["rank"] = ranks[slot, board]
            lowest["slot"] = slot
            rows[slot]["leaderboards"] += 1
    if not rows[slot]["leaderboards"]:
        release(store, slot)
