"""Each profile's observed retweets by topic. Most users have them in a topic or two, so only those are kept."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, inline, kernel, subroutine
from ..kernels.hashing import i64
from .containers.allocator import Arena, allocate, block_size, class_for, free, new_arena
from .containers.memory import record, reserve

COUNT = record(retweets=np.uint32, topic=np.uint32)
# A profile's counts are in order of topic, in the smallest block that holds them.
PLACE = record(start=np.uint32, topics=np.int32)
_MOST = 0xFFFFFFFF


class TopicCounts(NamedTuple):
    used: Array  # shared with the profiles
    places: Array  # by profile
    blocks: Arena


def new_topic_counts(used: Array, profiles: int, topics: int, share: float) -> TopicCounts:
    """A profile that grows leaves a block of each size behind, and those come to under 8 cells for each topic."""
    return TopicCounts(used, reserve(profiles, PLACE), new_arena(min(8 * profiles * topics, _MOST), COUNT, share))


@inline
def block_of(counts: TopicCounts, profile: int) -> slice:
    start = i64(counts.places[profile]["start"])
    return slice(start, start + counts.places[profile]["topics"])


@inline
def _release(counts: TopicCounts, profile: int) -> None:
    if counts.places[profile]["topics"]:
        free(counts.blocks, counts.places[profile]["start"], class_for(counts.places[profile]["topics"]))


@subroutine
def add(counts: TopicCounts, profile: int, topic: int, retweets: int) -> None:
    place, had = counts.places[profile], counts.blocks.cells[block_of(counts, profile)]
    at = 0
    while at < len(had) and had[at]["topic"] < topic:
        at += 1
    if at < len(had) and had[at]["topic"] == topic:
        had[at]["retweets"] = min(had[at]["retweets"] + retweets, _MOST)
        return
    moves = len(had) == 0 or len(had) == block_size(class_for(len(had)))
    start = allocate(counts.blocks, class_for(len(had) + 1)) if moves else i64(place["start"])
    for i in range(len(had) - 1, -1, -1):
        counts.blocks.cells[start + i + (i >= at)] = had[i]
    counts.blocks.cells[start + at]["topic"] = topic
    counts.blocks.cells[start + at]["retweets"] = min(retweets, _MOST)
    if moves:
        _release(counts, profile)
    place["start"], place["topics"] = start, len(had) + 1


@kernel
def forget(counts: TopicCounts, profiles: Array) -> None:
    for profile in profiles:
        _release(counts, profile)
        counts.places[profile]["start"] = counts.places[profile]["topics"] = 0


@kernel
def _look_up(counts: TopicCounts, profiles: Array, topics: Array, out: Array) -> None:
    for i in range(len(profiles)):
        for count in counts.blocks.cells[block_of(counts, profiles[i])]:
            for j in range(len(topics)):
                out[i, j] += count["retweets"] * (count["topic"] == topics[j])


def retweets_in(counts: TopicCounts, profiles: Array, topics: Array) -> np.ndarray:
    """By profile and topic."""
    out = np.zeros((len(profiles), len(topics)), np.int64)
    _look_up(counts, np.array(profiles, np.int32), np.array(topics, np.int64), out)
    return out
