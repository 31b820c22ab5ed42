"""Finds the cluster that a tweet joins, and the one that a growing cluster merges with.

A tweet joins the cluster with the highest

    (tweet . unit centroid) / (a tweet's usual norm) * (heat / (heat + 4)) ** 0.4

if that passes JOIN, and otherwise starts a cluster. With the usual norm in place of its own, a tweet's other words do
not count against it. Only clusters that a word's postings lead to are looked at, so the work for a tweet does not
grow with their number.

>>> from ..text.languages import new_stop_words
>>> from .centroids import learn
>>> from .clusters import new_clusters, start, warm
>>> from .keywords import KEYWORD, new_vocabulary
>>> cells, clusters = new_vocabulary(new_stop_words("en")).cells, new_clusters()
>>> def tweet(*words):
...     return np.array([(word, 5, 0.01, 1, 0, 0, 0) for word in words], KEYWORD)
>>> slot = start(clusters)
>>> learn(clusters, cells, slot, tweet(1, 2, 3))
>>> warm(clusters, slot, 1.0, 1.0)
>>> to_tweet(clusters, cells, tweet(1, 2, 4)) == slot, to_tweet(clusters, cells, tweet(7, 8, 9)) == NONE
(True, True)
"""

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.intrinsics import prefetch
from ...kernels.maths import exp2, f32, log2
from .clusters import CLUSTERS, NONE, Clusters
from .keywords import POSTINGS

JOIN = 0.2
MERGE = 0.38
_SIZE_POWER = 0.1  # the cosine of two clusters is multiplied by this power of the smaller one's size
_WELL_KNOWN = 64  # a greater size counts as no more
_PASSED_ON = 0.7  # of the weight that retweets and copies add, the share that counts in a size
_REVIEW_GROWTH = 1.1


@inline
def _gather(clusters: Clusters, cell: Row, value: float, found: int) -> int:
    """Add a word's part to the dot product with each cluster that it leads to."""
    search = clusters.scratch
    for i in range(POSTINGS):
        name = cell["clusters"][i]
        slot = name & (CLUSTERS - 1)
        live = (name != 0) & (clusters.heads[slot]["name"] == name)
        search.candidates[found] = slot
        found += live & (search.dots[slot] == 0)
        search.dots[slot] += value * cell["values"][i] * f32(live)
    return found


@inline
def _take_cosine(clusters: Clusters, slot: int, scale: float) -> float:
    dot = clusters.scratch.dots[slot]
    clusters.scratch.dots[slot] = 0
    return dot * scale * clusters.heads[slot]["scale"]


@inline
def _usual_norm(pool: Row, squares: float) -> float:
    """Of the latest tweets, counting in one with this sum of squares."""
    pool["norms"] += 1
    pool["usual_norm"] += (np.sqrt(squares + 58) - pool["usual_norm"]) / min(pool["norms"], 2000)
    return pool["usual_norm"]


@subroutine
def to_tweet(clusters: Clusters, cells: Array, keywords: Array) -> int:
    """The cluster that a tweet should join, or NONE."""
    found, squares = 0, f32(0)
    for keyword in keywords:
        found = _gather(clusters, cells[keyword["cell"]], keyword["weight"], found)
        squares += keyword["weight"] * keyword["weight"]
    scale = f32(1 / _usual_norm(clusters.pool[0], squares))
    best, bar = NONE, f32(JOIN)
    for slot in clusters.scratch.candidates[:found]:
        cosine = _take_cosine(clusters, slot, scale)
        if cosine > bar:
            heat = clusters.heads[slot]["heat"]
            score = cosine * exp2(f32(0.4) * log2(heat / (heat + f32(4))))
            if score > bar:
                best, bar = slot, score
    return best


@inline
def _size(centroid: Row) -> float:
    return centroid["tweets"] + f32(_PASSED_ON) * max(centroid["weight"] - centroid["tweets"], f32(0))


@inline
def is_due_for_review(clusters: Clusters, slot: int) -> bool:
    centroid = clusters.centroids[slot]
    return (centroid["tweets"] > 0) & (_size(centroid) >= centroid["review_at"])


@subroutine
def to_cluster(clusters: Clusters, cells: Array, slot: int) -> int:
    """The cluster that this one should merge with, or NONE. Large ones need a little less, being better known."""
    centroid, found = clusters.centroids[slot], 0
    centroid["review_at"] = _size(centroid) * _REVIEW_GROWTH
    for i in range(centroid["words"]):
        prefetch(cells, centroid["cells"][i])
    for i in range(centroid["words"]):
        found = _gather(clusters, cells[centroid["cells"][i]], centroid["values"][i], found)
    best, bar = NONE, f32(MERGE)
    for other in clusters.scratch.candidates[:found]:
        cosine = _take_cosine(clusters, other, clusters.heads[slot]["scale"])
        if other != slot and 2 * cosine > bar:
            size = min(_size(centroid), _size(clusters.centroids[other]), f32(_WELL_KNOWN))
            score = cosine * exp2(f32(_SIZE_POWER) * log2(size))
            if score > bar:
                best, bar = other, score
    return best
