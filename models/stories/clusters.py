"""Online clustering of tweets by their keywords.

A cluster's centroid gives each of its 24 best words the value (tweets that had it) * (its latest weight). A tweet
joins the cluster with the highest

    cosine(tweet, centroid) * (heat / (heat + 3)) ** 0.4

if that passes JOIN, and otherwise starts a cluster. Heat is a decayed count of tweets, so busy clusters are favoured,
and one that has cooled is closed. A growing cluster is compared with the others now and then, and may merge with one.
Only clusters that a word's postings lead to are looked at, so the work for a tweet does not grow with their number.

>>> from ..text.languages import new_stop_words
>>> from .keywords import KEYWORD, new_vocabulary
>>> cells, clusters = new_vocabulary(new_stop_words("en")).cells, new_clusters()
>>> def tweet(*words):
...     return np.array([(word, 5, 0.01, 1, 0, 0, 0) for word in words], KEYWORD)
>>> slot = start(clusters)
>>> learn(clusters, cells, slot, tweet(1, 2, 3))
>>> warm(clusters, slot, 1.0)
>>> nearest(clusters, cells, tweet(1, 2, 4)) == slot, nearest(clusters, cells, tweet(7, 8, 9)) == NONE
(True, True)
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.intrinsics import float_bits, prefetch
from ...kernels.maths import exp2, f32, i32, log2
from ...state.containers.memory import record, reserve
from .keywords import POSTINGS

CLUSTERS = 1 << 13  # open at once; after that the coldest make way
NONE = -1
JOIN = 0.22
MERGE = 0.27
_SIZE_POWER = 0.14  # the cosine of two clusters is multiplied by this power of the smaller one's tweets
_WELL_KNOWN = 100  # tweets; more count as no more
HEAT_TICKS = 8  # the half-life of heat
_WORDS = 24
_COLD = 0.05  # a cluster is closed at this heat,
_FADED = 0.04  # or at this share of its peak
_REVIEW_GROWTH = 1.1
_TRIAL = 6  # tweets, after which a cluster needs
_LEAST_FOCUS = 2.5  # this focus
_NEWS = 2.5  # or to have had this burst
_SAMPLE = 8
_MEMORY = 30  # tweets, over which `focus` and `burst` are averaged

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
    cells=(np.int32, _WORDS),
    counts=(np.float32, _WORDS),
    values=(np.float32, _WORDS),
    words=np.int32,
    tweets=np.float32,
    review_at=np.float32,  # tweets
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
        Search(np.zeros(CLUSTERS, np.float32), np.zeros(_WORDS * POSTINGS + 1, np.int32)),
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
    centroid["review_at"] = 2
    for i in range(_WORDS):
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
def warm(clusters: Clusters, slot: int, heat: float) -> None:
    head = clusters.heads[slot]
    head["heat"] += heat
    head["peak"] = max(head["peak"], head["heat"])


@inline
def heat_decay(ticks: int) -> float:
    return exp2(-ticks / HEAT_TICKS)


@inline
def cool(head: Row, decay: float) -> bool:
    """Returns whether the cluster should now be closed."""
    head["heat"] *= decay
    return (head["name"] != 0) & (head["heat"] < max(f32(_COLD), f32(_FADED) * head["peak"]))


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
def _tweet_norm(pool: Row, squares: float) -> float:
    """Pulled towards the usual, so that a long tweet's other words count less against it, and a short one's more."""
    norm = np.sqrt(squares + 58)
    pool["norms"] += 1
    pool["usual_norm"] += (norm - pool["usual_norm"]) / min(pool["norms"], 2000)
    return pool["usual_norm"] * exp2(0.35 * log2(norm / pool["usual_norm"]))


@subroutine
def nearest(clusters: Clusters, cells: Array, keywords: Array) -> int:
    """The cluster that a tweet should join, or NONE."""
    found, squares = 0, f32(0)
    for keyword in keywords:
        found = _gather(clusters, cells[keyword["cell"]], keyword["weight"], found)
        squares += keyword["weight"] * keyword["weight"]
    scale = f32(1 / _tweet_norm(clusters.pool[0], squares))
    best, bar = NONE, f32(JOIN)
    for slot in clusters.scratch.candidates[:found]:
        cosine = _take_cosine(clusters, slot, scale)
        if cosine > bar:
            heat = clusters.heads[slot]["heat"]
            score = cosine * exp2(f32(0.4) * log2(heat / (heat + f32(3))))
            if score > bar:
                best, bar = slot, score
    return best


@subroutine
def twin(clusters: Clusters, cells: Array, slot: int) -> int:
    """The cluster that this one should merge with, or NONE. Large ones need a little less, being better known."""
    centroid, found = clusters.centroids[slot], 0
    centroid["review_at"] = centroid["tweets"] * _REVIEW_GROWTH
    for i in range(centroid["words"]):
        prefetch(cells, centroid["cells"][i])
    for i in range(centroid["words"]):
        found = _gather(clusters, cells[centroid["cells"][i]], centroid["values"][i], found)
    best, bar = NONE, f32(MERGE)
    for other in clusters.scratch.candidates[:found]:
        cosine = _take_cosine(clusters, other, clusters.heads[slot]["scale"])
        if other != slot and 2 * cosine > bar:
            score = cosine * exp2(
                f32(_SIZE_POWER) * log2(min(centroid["tweets"], clusters.centroids[other]["tweets"], f32(_WELL_KNOWN)))
            )
            if score > bar:
                best, bar = other, score
    return best


@inline
def is_due_for_review(clusters: Clusters, slot: int) -> bool:
    return clusters.centroids[slot]["tweets"] >= clusters.centroids[slot]["review_at"]


@inline
def is_filler(clusters: Clusters, slot: int) -> bool:
    """Held together by one word or phrase, which is no news. Left open, it would take tweets from real stories."""
    centroid = clusters.centroids[slot]
    return centroid["tweets"] >= _TRIAL and centroid["focus"] < _LEAST_FOCUS and centroid["top_burst"] < _NEWS


@inline
def _index(centroid: Row, cell: int) -> int:
    """Where the centroid has a word, or NONE."""
    after = i32(0)
    for i in range(_WORDS):
        after = i32(after | (i32(i + 1) if centroid["cells"][i] == i32(cell) else i32(0)))
    return after - 1


@inline
def value_of(clusters: Clusters, slot: int, cell: int) -> float:
    """A word's value in the unit centroid. It is 0 if few of the cluster's tweets had the word."""
    centroid = clusters.centroids[slot]
    at = _index(centroid, cell)
    if at == NONE or centroid["counts"][at] < min(centroid["tweets"] / 2, 3):
        return f32(0)
    return centroid["values"][at] * clusters.heads[slot]["scale"]


@inline
def _post(clusters: Clusters, cell: Row, name: int, value: float) -> None:
    """In place of its earlier posting, or else of the one that matters least."""
    at, least = 0, f32(np.inf)
    for i in range(POSTINGS):
        other = cell["clusters"][i]
        head = clusters.heads[other & (CLUSTERS - 1)]
        pull = (
            f32(-1) if other == name else head["heat"] * head["scale"] * cell["values"][i] * f32(head["name"] == other)
        )
        at = i if pull < least else at
        least = min(least, pull)
    cell["clusters"][at] = name
    cell["values"][at] = value


@subroutine
def _add_word(clusters: Clusters, cells: Array, slot: int, cell: int, count: float, weight: float) -> None:
    centroid, name = clusters.centroids[slot], clusters.heads[slot]["name"]
    at = _index(centroid, cell)
    if at != NONE:
        count += centroid["counts"][at]
    elif centroid["words"] < _WORDS:
        at = centroid["words"]
        centroid["words"] += 1
    else:
        least = i32(0x7FFFFFFF)  # positive floats are in the order of their bits, the last five of which give the place
        for i in range(_WORDS):
            least = min(least, i32(float_bits(centroid["values"][i]) & -32 | i))
        at = least & 31
        if centroid["values"][at] >= count * weight:
            return
        names = cells[centroid["cells"][at]]["clusters"]
        for i in range(POSTINGS):
            names[i] *= names[i] != name
    centroid["cells"][at] = cell
    centroid["counts"][at] = count
    centroid["values"][at] = count * weight
    _post(clusters, cells[cell], name, count * weight)


@inline
def _normalise(clusters: Clusters, slot: int) -> None:
    squares = f32(1e-9)
    for value in clusters.centroids[slot]["values"]:
        squares += value * value
    clusters.heads[slot]["scale"] = 1 / np.sqrt(squares)


@inline
def _judge_match(centroid: Row, keywords: Array) -> None:
    """Tweets that share only a swear word or a name make a cluster, but no story. `focus` tells the two apart."""
    bits = phrase = longest = burst = values = f32(0)
    last_place = -2
    for keyword in keywords:
        at = _index(centroid, keyword["cell"])
        if at != NONE:
            lift = max(log2(centroid["counts"][at] / (centroid["tweets"] * keyword["share"])), f32(0))
            phrase = lift + phrase * f32(keyword["place"] - last_place <= 1)
            longest = max(longest, phrase)
            last_place = keyword["place"]
            bits += lift
            burst += keyword["burst"] * centroid["values"][at]
            values += centroid["values"][at]
    rate = 1 / min(centroid["tweets"], _MEMORY)
    centroid["focus"] += rate * (bits - longest - centroid["focus"])
    centroid["burst"] += rate * (burst / max(values, f32(1e-9)) - centroid["burst"])
    if centroid["tweets"] + 1 >= _TRIAL:
        centroid["top_burst"] = max(centroid["top_burst"], centroid["burst"])


@subroutine
def learn(clusters: Clusters, cells: Array, slot: int, keywords: Array) -> None:
    centroid = clusters.centroids[slot]
    if centroid["tweets"]:
        _judge_match(centroid, keywords)
    centroid["tweets"] += 1
    for keyword in keywords:
        _add_word(clusters, cells, slot, keyword["cell"], f32(1), keyword["weight"])
    _normalise(clusters, slot)


@subroutine
def merge(clusters: Clusters, cells: Array, slot: int, into: int) -> None:
    """The cluster in `slot` is closed."""
    theirs, ours = clusters.centroids[slot], clusters.centroids[into]
    warm(clusters, into, clusters.heads[slot]["heat"])
    close(clusters, slot)
    share = (theirs["tweets"] - 1) / max(theirs["tweets"] + ours["tweets"] - 2, 1)
    ours["focus"] += share * (theirs["focus"] - ours["focus"])
    ours["burst"] += share * (theirs["burst"] - ours["burst"])
    ours["top_burst"] = max(ours["top_burst"], ours["burst"])
    ours["tweets"] += theirs["tweets"]
    for i in range(theirs["words"]):
        _add_word(
            clusters, cells, into, theirs["cells"][i], theirs["counts"][i], theirs["values"][i] / theirs["counts"][i]
        )
    _normalise(clusters, into)
