"""The pool of open clusters of tweets, and their heat.

A cluster's weight is the sum over its texts of the square root of their appearances. Its heat is the same sum, decayed,
and a cluster that has cooled is closed. `centroids` keeps its words, and `nearest` finds the one that a tweet joins.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.maths import exp2, f32
from ...state.containers.memory import record, reserve
from .keywords import POSTINGS

CLUSTERS = 1 << 13  # open at once; after that the coldest make way
NONE = -1
WORDS = 32  # of a centroid
_HEAT_TICKS = 10  # the half-life of heat
_COLD = 0.05  # a cluster is closed at this heat,
_FADED = 0.04  # or at this share of its peak
_SAMPLE = 8

_POOL = record(
    slots=np.int64,  # ever used
    free=np.int64,  # how many of them are free
    started=np.int64,
    usual_norm=np.float64,  # of a tweet's keywords
    norms=np.int64,
)
# What is read of every candidate, apart from the rest so that it stays in the processor's cache.
_HEAD = record(
    name=np.int32,  # in postings: the slot, under a count of its uses. 0 while the slot is free
    heat=np.float32,
    peak=np.float32,
    scale=np.float32,  # 1 / the centroid's norm
)
_CENTROID = record(
    cells=(np.int32, WORDS),
    counts=(np.float32, WORDS),
    values=(np.float32, WORDS),
    words=np.int32,
    tweets=np.float32,
    weight=np.float32,
    review_at=np.float32,  # a size
    focus=np.float32,  # bits by which its tweets resemble each other, beyond one word or phrase
    burst=np.float32,  # of the words that tweets joined it by
    top_burst=np.float32,  # the most that has been, since its trial
)


class Search(NamedTuple):
    dots: Array  # by slot; zeros between searches
    candidates: Array


class Clusters(NamedTuple):
    pool: Array
    heads: Array
    centroids: Array
    free: Array  # a stack of slots
    scratch: Search


def new_clusters() -> Clusters:
    return Clusters(
        np.zeros(1, _POOL),
        np.zeros(CLUSTERS, _HEAD),
        reserve(CLUSTERS, _CENTROID),
        np.zeros(CLUSTERS, np.int32),
        Search(np.zeros(CLUSTERS, np.float32), np.zeros(WORDS * POSTINGS + 1, np.int32)),
    )


@inline
def is_full(clusters: Clusters) -> bool:
    return clusters.pool[0]["slots"] == CLUSTERS and clusters.pool[0]["free"] == 0


@inline
def coldest(clusters: Clusters) -> int:
    """Of a sample that moves round the slots."""
    first = clusters.pool[0]["started"] * _SAMPLE & (CLUSTERS - 1)
    best = first
    for slot in range(first, first + _SAMPLE):
        best = slot if clusters.heads[slot]["heat"] < clusters.heads[best]["heat"] else best
    return best


@subroutine
def start(clusters: Clusters) -> int:
    """An empty cluster's slot. The pool must not be full."""
    pool = clusters.pool[0]
    if pool["free"]:
        pool["free"] -= 1
        slot = clusters.free[pool["free"]] + 0
    else:
        slot = pool["slots"]
        pool["slots"] += 1
    pool["started"] += 1
    clusters.heads[slot]["name"] = (pool["started"] % 262_139 + 1) * CLUSTERS + slot
    centroid = clusters.centroids[slot]
    centroid["words"] = centroid["tweets"] = centroid["focus"] = centroid["burst"] = centroid["top_burst"] = 0
    centroid["weight"] = 0
    centroid["review_at"] = 2
    for i in range(WORDS):
        centroid["cells"][i] = NONE
        centroid["values"][i] = 0
    return slot


@inline
def close(clusters: Clusters, slot: int) -> None:
    """Its postings are left to be overwritten: they no longer match its name."""
    head = clusters.heads[slot]
    head["name"] = head["heat"] = head["peak"] = head["scale"] = 0
    clusters.free[clusters.pool[0]["free"]] = slot
    clusters.pool[0]["free"] += 1


@inline
def warm(clusters: Clusters, slot: int, weight: float, heat: float) -> None:
    head = clusters.heads[slot]
    head["heat"] += heat
    head["peak"] = max(head["peak"], head["heat"])
    clusters.centroids[slot]["weight"] += weight


@inline
def heat_decay(ticks: int) -> float:
    return exp2(-ticks / _HEAT_TICKS)


@inline
def cool(head: Row, decay: float) -> bool:
    """Returns whether the cluster should now be closed."""
    head["heat"] *= decay
    return (head["name"] != 0) & (head["heat"] < max(f32(_COLD), f32(_FADED) * head["peak"]))
