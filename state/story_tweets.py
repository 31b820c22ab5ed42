"""The stories stage's tweets: a few numbers for many, the strings of the latest, and those that stories show."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.hashing import Utf8, u64
from ..models.stories.keywords import KEYWORDS
from .containers import hash_table, strings
from .containers.hash_table import ABSENT, HashTable
from .containers.memory import record, reserve

ID, USER_ID, HANDLE, LINK, TEXT = range(5)  # a tweet's strings, which are kept end to end
STRINGS = 5
LONGEST = 1000  # bytes of each. A text is cut, and any other string that is longer is left out
RECENT = 1 << 15  # tweets
_RECENT_BYTES = 1 << 23

TWEET = record(
    time=np.float64,
    author=np.int64,
    recent=np.int64,  # its number among the recent, from 1
    story=np.int32,  # as first given; 0 for none
    cluster=np.int32,  # 1 + the slot of the cluster in which it waits for a story
    given_at=np.float64,  # when it got its story
    retweets=np.int32,
    copies=np.int32,  # later tweets with the same text
    coordinated=np.int32,  # of the tweet and its retweets
    automated=np.int32,
    followers=np.int32,
    deleted=np.bool_,
    is_copy=np.bool_,
)
# A tweet's keywords, and where each of its strings ends.
_WORDING = {
    "cells": (np.int32, KEYWORDS),
    "starts": (np.uint16, KEYWORDS),
    "ends": (np.uint16, KEYWORDS),
    "string_ends": (np.uint16, STRINGS),
    "keywords": np.uint8,
    "plainness": np.float32,  # from 0 to 1: how well its text would do for a title
}
_RECENT = record(at=np.int64, **_WORDING)  # `at` counts all the bytes ever written before its own
SHOWN = record(
    strings=strings.STRING,
    time=np.float64,
    author=np.int64,
    story=np.int32,  # its slot
    uses=np.int32,  # how many of that story's places it fills
    retweets=np.int32,
    standing=np.float32,  # from its retweets, its copies and its author's followers
    values=(np.float32, KEYWORDS),  # of its keywords, in the story's centroid
    **_WORDING,
)


class Known(NamedTuple):
    keys: HashTable  # a ring
    rows: Array


class Bytes(NamedTuple):
    used: Array  # ever written
    ring: Array


class Recent(NamedTuple):
    used: Array  # how many tweets were ever written, and how many of them have gone
    rows: Array  # a ring
    bytes: Bytes


class Shown(NamedTuple):
    keys: HashTable
    rows: Array
    strings: strings.Strings
    scratch: Array


def new_known(capacity: int) -> Known:
    return Known(hash_table.new_hash_table(capacity), reserve(capacity, TWEET))


def new_recent() -> Recent:
    return Recent(
        np.zeros(2, np.int64), reserve(RECENT, _RECENT), Bytes(np.zeros(1, np.int64), reserve(_RECENT_BYTES, np.uint8))
    )


def new_shown(capacity: int) -> Shown:
    megabytes = capacity * LONGEST // 10**6 + 1
    return Shown(
        hash_table.new_hash_table(capacity),
        reserve(capacity, SHOWN),
        strings.new_strings(megabytes),
        np.zeros(2, np.int32),
    )


@inline
def recent_row(recent: Recent, number: int) -> Row:
    return recent.rows[(number - 1) & (RECENT - 1)]


@inline
def is_recent(recent: Recent, tweet: Row) -> bool:
    """Whether its strings are still held."""
    return tweet["recent"] > recent.used[1]


@inline
def _span(start: int, row: Row, which: int) -> slice:
    return slice(start + (row["string_ends"][which - 1] if which else 0), start + row["string_ends"][which])


@inline
def recent_span(row: Row, which: int) -> slice:
    """Where one of a recent tweet's strings is in the ring of bytes."""
    return _span(row["at"] & (_RECENT_BYTES - 1), row, which)


@inline
def shown_span(row: Row, which: int) -> slice:
    return _span(strings.start_of(row["strings"]), row, which)


@subroutine
def wipe_recent(recent: Recent, number: int, first: int) -> None:
    """Take out a tweet's keywords, and its strings from `first` on."""
    if number > recent.used[1]:
        row = recent_row(recent, number)
        kept = row["string_ends"][first - 1] if first else 0
        at = row["at"] & (_RECENT_BYTES - 1)
        for i in range(u64(at + kept), u64(at + row["string_ends"][TEXT])):
            recent.bytes.ring[i] = 0
        for which in range(first, STRINGS):
            row["string_ends"][which] = kept
        row["keywords"] = 0
        for i in range(KEYWORDS):
            row["cells"][i] = 0


@subroutine
def begin_recent(recent: Recent, tweet: Row) -> Row:
    """Start a row, to which `append` then adds each string in turn. A row's bytes never wrap round."""
    written, room = recent.bytes.used, STRINGS * LONGEST
    left = -written[0] & (_RECENT_BYTES - 1)
    written[0] += left * (left < room)
    while recent.used[0] - recent.used[1] == RECENT or (
        recent.used[0] > recent.used[1]
        and written[0] + room - recent_row(recent, recent.used[1] + 1)["at"] > _RECENT_BYTES
    ):
        wipe_recent(recent, recent.used[1] + 1, ID)
        recent.used[1] += 1
    recent.used[0] += 1
    tweet["recent"] = recent.used[0]
    row = recent_row(recent, tweet["recent"])
    row["at"] = written[0]
    return row


@subroutine
def add_known(known: Known, recent: Recent, key: int) -> int:
    slot = hash_table.push(known.keys, key)
    tweet = known.rows[slot]
    wipe_recent(recent, tweet["recent"], ID)  # the tweet that made way could no longer be deleted
    tweet["recent"] = tweet["story"] = tweet["cluster"] = tweet["given_at"] = tweet["deleted"] = 0
    tweet["retweets"] = tweet["copies"] = tweet["coordinated"] = tweet["automated"] = 0
    return slot


@inline
def copy_bytes(target: Array, at: int, source: Array) -> None:
    for i in range(len(source)):
        target[u64(at + i)] = source[u64(i)]


@subroutine
def append(recent: Recent, row: Row, which: int, string: Array) -> None:
    length = len(string)
    if length > LONGEST:
        length = LONGEST * (which == TEXT)
        while length and string[length] & 0xC0 == 0x80:  # not within a character
            length -= 1
    copy_bytes(recent.bytes.ring, recent.bytes.used[0] & (_RECENT_BYTES - 1), string[:length])
    recent.bytes.used[0] += length
    row["string_ends"][which] = recent.bytes.used[0] - row["at"]


@subroutine
def show(shown: Shown, recent: Recent, key: int, tweet: Row, story: int) -> int:
    """The slot of a tweet that is to fill one more place in its story. It must be recent, or shown already."""
    slot = hash_table.find(shown.keys, key)
    if slot == ABSENT:
        slot = hash_table.add(shown.keys, key)
        row, source = shown.rows[slot], recent_row(recent, tweet["recent"])
        shown.scratch[0] = source["at"] & (_RECENT_BYTES - 1)
        shown.scratch[1] = shown.scratch[0] + source["string_ends"][TEXT]
        row["strings"] = strings.keep(shown.strings, Utf8(shown.scratch, recent.bytes.ring), 0)
        row["time"] = tweet["time"]
        row["author"] = tweet["author"]
        row["story"] = story
        row["retweets"] = tweet["retweets"]
        row["keywords"] = source["keywords"]
        row["plainness"] = source["plainness"]
        for i in range(KEYWORDS):
            row["cells"][i] = source["cells"][i]
            row["starts"][i], row["ends"][i] = source["starts"][i], source["ends"][i]
            row["values"][i] = 0
        for i in range(STRINGS):
            row["string_ends"][i] = source["string_ends"][i]
    shown.rows[slot]["uses"] += 1
    return slot


@subroutine
def release(shown: Shown, slot: int) -> None:
    """Undo one `show`."""
    row = shown.rows[slot]
    row["uses"] -= 1
    if row["uses"] == 0:
        row["strings"] = strings.drop(shown.strings, row["strings"])
        row["author"] = row["keywords"] = 0
        for i in range(KEYWORDS):
            row["cells"][i] = 0
        hash_table.remove(shown.keys, slot)
