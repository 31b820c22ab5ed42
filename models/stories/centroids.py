"""A cluster's centroid: its 32 best words, each with the value (tweets that had it) * (its latest weight).

Each of those words has a posting that leads back to the cluster, unless five hotter clusters have the word too.
"""

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.intrinsics import float_bits
from ...kernels.maths import f32, i32, log2
from .clusters import CLUSTERS, NONE, WORDS, Clusters, close, warm
from .keywords import POSTINGS, Vocabulary, share_of

_TRIAL = 6  # tweets, after which a cluster needs
_LEAST_FOCUS = 3.0  # this focus
_NEWS = 1.8  # or to have had this burst
_MEMORY = 30  # tweets, over which `focus` and `burst` are averaged


@inline
def is_filler(clusters: Clusters, slot: int) -> bool:
    """Held together by one word or phrase, which is no news. Left open, it would take tweets from real stories."""
    centroid = clusters.centroids[slot]
    return centroid["tweets"] >= _TRIAL and centroid["focus"] < _LEAST_FOCUS and centroid["top_burst"] < _NEWS


@inline
def _index(centroid: Row, cell: int) -> int:
    """Where the centroid has a word, or NONE."""
    after = i32(0)
    for i in range(WORDS):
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
    """The word with the least count * value makes way, so a common word stays if most of the tweets have it."""
    centroid, name = clusters.centroids[slot], clusters.heads[slot]["name"]
    at = _index(centroid, cell)
    if at != NONE:
        count += centroid["counts"][at]
    elif centroid["words"] < WORDS:
        at = centroid["words"]
        centroid["words"] += 1
    else:
        least = i32(0x7FFFFFFF)  # positive floats are in the order of their bits, the last five of which give the place
        for i in range(WORDS):
            least = min(least, i32(float_bits(centroid["counts"][i] * centroid["values"][i]) & -32 | i))
        at = least & 31
        if centroid["counts"][at] * centroid["values"][at] >= count * count * weight:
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
    warm(clusters, into, theirs["weight"], clusters.heads[slot]["heat"])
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


@subroutine
def write_profile(clusters: Clusters, vocabulary: Vocabulary, slot: int, profile: Row) -> None:
    """How many more of the cluster's tweets had each word than the stream's would.

    Beside the centroid this favours the common words, such as names, that the angles of one story have in common.
    """
    centroid = clusters.centroids[slot]
    for i in range(centroid["words"]):
        share = share_of(vocabulary, centroid["cells"][i])
        profile["cells"][i] = centroid["cells"][i]
        profile["excess"][i] = max(centroid["counts"][i] - centroid["tweets"] * share, f32(0))
