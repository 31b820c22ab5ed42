"""Which events have been seen before, and which accounts now retweet which tweets.

A retweet count is a count of accounts. So an event goes on as a RETWEET only if its account does not already retweet
that tweet, and as an UNRETWEET only if it does. Later stages can then simply add and subtract.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import NO_KEY, mix
from ...state.containers import hash_table
from ...state.containers.hash_table import ABSENT, HashTable, new_hash_table
from ...state.containers.memory import record, reserve
from ...streams.events import Kind

RETWEET = record(tweet=np.int64, user=np.int64, changed_at=np.float64, standing=np.bool_)
_UNLIKED = 2  # in `Seen.pairs`. Keys are odd


class Seen(NamedTuple):
    """A ring of events' identities."""

    keys: HashTable
    pairs: Array  # for a retweet, its key among the `Retweets`; for a like that was taken back, _UNLIKED


class Retweets(NamedTuple):
    """A ring of pairs of an account and a tweet."""

    keys: HashTable
    rows: Array


class Likes(NamedTuple):
    """A ring of likes' own ids, which are all that Bluesky tells of an unlike."""

    keys: HashTable
    tweets: Array  # NO_KEY once the like has been taken back


class Repeats(NamedTuple):
    seen: Seen
    retweets: Retweets
    likes: Likes


def new_repeats(events: int, likes: int) -> Repeats:
    return Repeats(
        Seen(new_hash_table(events), reserve(events, np.int64)),
        Retweets(new_hash_table(events), reserve(events, RETWEET)),
        Likes(new_hash_table(likes), reserve(likes, np.int64)),
    )


@inline
def _pair(kind: int, tweet: int, user: int) -> int:
    return mix(mix(tweet + kind) ^ user) | 1


@inline
def identity(row: Row, own_id: int) -> int:
    """What makes a tweet, retweet or like a repeat. Other events have none: applying them twice does no harm."""
    if row["kind"] > Kind.LIKE:
        return NO_KEY
    return _pair(row["kind"], row["tweet"], row["user"]) if row["kind"] == Kind.LIKE or own_id == NO_KEY else own_id


@inline
def retweet_key(row: Row, unnamed: int) -> int:
    """NO_KEY unless the event is a retweet or an un-retweet whose account and tweet are known."""
    known = row["user"] != NO_KEY and row["user"] != unnamed and row["tweet"] != NO_KEY
    wanted = row["kind"] == Kind.RETWEET or row["kind"] == Kind.UNRETWEET
    return _pair(Kind.RETWEET.value, row["tweet"], row["user"]) if known and wanted else NO_KEY


@inline
def prefetch(repeats: Repeats, event: int, pair: int) -> None:
    hash_table.prefetch_key(repeats.seen.keys, event)
    hash_table.prefetch_key(repeats.retweets.keys, pair)


@inline
def is_repeat(repeats: Repeats, event: int, pair: int, time: float) -> bool:
    """Of a tweet or retweet. A retweet with no id of its own is new only if it follows an un-retweet."""
    slot = hash_table.find(repeats.retweets.keys, pair) if event == pair else ABSENT
    if slot == ABSENT:
        return hash_table.find(repeats.seen.keys, event) != ABSENT
    return repeats.retweets.rows[slot]["standing"] or not time > repeats.retweets.rows[slot]["changed_at"]


@inline
def adds_nobody(retweets: Retweets, pair: int, time: float) -> bool:
    """Whether a retweet's account is already counted, or has since taken it back."""
    slot = hash_table.find(retweets.keys, pair) if pair != NO_KEY else ABSENT
    return slot != ABSENT and (retweets.rows[slot]["standing"] or time < retweets.rows[slot]["changed_at"])


@inline
def _record(retweets: Retweets, pair: int, row: Row, time: float, standing: bool) -> None:
    slot = hash_table.find(retweets.keys, pair)
    entry = retweets.rows[slot if slot != ABSENT else hash_table.push(retweets.keys, pair)]
    entry["tweet"], entry["user"] = row["tweet"], row["user"]
    entry["changed_at"], entry["standing"] = time, standing


@inline
def remember(repeats: Repeats, event: int, pair: int, row: Row, time: float) -> None:
    """Of a tweet or retweet that was not a repeat."""
    if event != pair or hash_table.find(repeats.seen.keys, event) == ABSENT:
        repeats.seen.pairs[hash_table.push(repeats.seen.keys, event)] = pair
    if pair != NO_KEY and row["kind"] == Kind.RETWEET:
        _record(repeats.retweets, pair, row, time, True)


@subroutine
def is_repeated_like(repeats: Repeats, event: int, own_id: int) -> bool:
    """A like is new again after an unlike, unless its own id shows it to be the old one."""
    slot = hash_table.find(repeats.seen.keys, event)
    if slot != ABSENT and repeats.seen.pairs[slot] != _UNLIKED:
        return True
    return own_id != NO_KEY and hash_table.find(repeats.likes.keys, own_id) != ABSENT


@subroutine
def remember_like(repeats: Repeats, event: int, own_id: int, tweet: int) -> None:
    slot = hash_table.find(repeats.seen.keys, event)
    repeats.seen.pairs[slot if slot != ABSENT else hash_table.push(repeats.seen.keys, event)] = NO_KEY
    if own_id != NO_KEY:
        repeats.likes.tweets[hash_table.push(repeats.likes.keys, own_id)] = tweet


@subroutine
def take_back_like(repeats: Repeats, row: Row, own_id: int) -> bool:
    """Whether an unlike ends a like that stands. If it names only the like, its row gets the tweet."""
    like = hash_table.find(repeats.likes.keys, own_id) if own_id != NO_KEY else ABSENT
    if like != ABSENT:
        row["tweet"] = repeats.likes.tweets[like]
        repeats.likes.tweets[like] = NO_KEY
    slot = hash_table.find(repeats.seen.keys, _pair(Kind.LIKE.value, row["tweet"], row["user"]))
    if row["tweet"] == NO_KEY or slot == ABSENT or repeats.seen.pairs[slot] == _UNLIKED:
        return False
    repeats.seen.pairs[slot] = _UNLIKED
    return True


@inline
def take_back(retweets: Retweets, pair: int, row: Row, time: float) -> bool:
    """Whether an un-retweet ends a retweet that stands. One that comes before its retweet keeps that from counting."""
    if pair == NO_KEY:
        return False
    slot = hash_table.find(retweets.keys, pair)
    if slot != ABSENT and time < retweets.rows[slot]["changed_at"]:
        return False
    stood = slot != ABSENT and retweets.rows[slot]["standing"]
    _record(retweets, pair, row, time, False)
    return stood


@inline
def as_unretweet(repeats: Repeats, row: Row) -> None:
    """Twitter and Bluesky tell of an un-retweet by deleting the retweet's own id. Turn such a delete into one."""
    event = hash_table.find(repeats.seen.keys, row["tweet"])
    if event != ABSENT and repeats.seen.pairs[event] != NO_KEY:
        slot = hash_table.find(repeats.retweets.keys, repeats.seen.pairs[event])
        if slot != ABSENT:
            entry = repeats.retweets.rows[slot]
            row["kind"], row["tweet"], row["user"] = Kind.UNRETWEET.value, entry["tweet"], entry["user"]
