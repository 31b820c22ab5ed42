"""Finding which of a tweet's terms each of a group of readers has in their prior, and what that says.

Most have few. So a filter rules terms out, a prefetch asks for the rest, and only a later pass looks them up.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from ...kernels.hashing import u64
from ...kernels.intrinsics import LANES, aligned, covered, lowest_bit, prefetch
from ...models.retweet import features
from ...models.text import surprise
from ...models.text.terms import MAX_TERMS, count_of, is_bigram
from ...state import priors
from ...state.audience import Audience
from ...state.containers.memory import record

# The rows of `Matching.known`, which has a column for each match: before it is weighed, and after.
_COUNT, _WEIGHT, _TIMES, _TWEETS = GAIN, AFFINITY, TYPICALITY, SIGNATURE = range(4)

# A tweet's terms are laid out like a reader's filter, at most one to a word, so a whole layer is tested at once.
_LAYER = record(masks=(np.uint32, LANES), codes=(np.uint32, LANES), terms=(np.uint16, LANES), lanes=np.int64)
_PASSED = record(lanes=np.int64, follower=np.uint32, layer=np.uint32)
_MATCH = record(cell=np.int64, follower=np.int32, term=np.int32)


class Matching(NamedTuple):
    """Working space."""

    layers: Array  # _LAYER
    passed: Array  # _PASSED
    matches: Array  # _MATCH
    known: Array


def new_matching(readers: int) -> Matching:
    most = readers * MAX_TERMS
    return Matching(
        np.zeros(MAX_TERMS + 1, _LAYER),
        np.zeros(most + 1, _PASSED),
        np.zeros(most, _MATCH),
        aligned(np.zeros((4, most + 8))),
    )


@inline
def lay_out(layers: Array, terms: Array) -> int:
    """Returns how many layers the terms need."""
    depth = 0
    for t in range(len(terms)):
        word, bits = priors.filter_place(terms[t]["code"])
        at = 0
        while at < depth and layers[at]["lanes"] >> word & 1:
            at += 1
        layer = layers[at]
        layer["lanes"] = layer["lanes"] * (at < depth) | 1 << word
        layer["masks"][word], layer["codes"][word], layer["terms"][word] = bits, terms[t]["code"], t
        depth = max(depth, at + 1)
    return depth


@inline
def filter_terms(state: Audience, space: Matching, readers: Array, size: int, depth: int) -> int:
    """List the terms that each follower's prior may hold. No branch here depends on the outcome, which is random."""
    found = matches = done = 0
    for i in range(size):
        words = state.readers.rows[readers[i]]["filter"]
        for at in range(depth):
            passed = space.passed[u64(found)]
            passed["lanes"] = lanes = covered(words, space.layers[at]["masks"]) & space.layers[at]["lanes"]
            passed["follower"], passed["layer"] = i, at
            found += lanes != 0
    while done < found:
        passed, match = space.passed[u64(done)], space.matches[u64(matches)]
        lanes, layer = passed["lanes"], space.layers[passed["layer"]]
        word, reader = u64(lowest_bit(lanes)), state.readers.rows[readers[passed["follower"]]]
        match["cell"] = priors.first_cell(reader, layer["codes"][word])
        match["follower"], match["term"] = passed["follower"], layer["terms"][word]
        prefetch(state.priors.cells, match["cell"])
        passed["lanes"] = lanes & (lanes - 1)
        done += lanes & (lanes - 1) == 0
        matches += 1
    return matches


@inline
def look_up(state: Audience, space: Matching, readers: Array, matches: int, terms: Array) -> int:
    """Keep the matches that are real, and fill their columns of `known`. A match's `term` becomes 1 for a bigram."""
    kept, known = 0, space.known
    for m in range(matches):
        match = space.matches[m]
        reader, term = state.readers.rows[readers[u64(match["follower"])]], terms[u64(match["term"])]
        count = count_of(state.priors.cells[u64(priors.probe(state.priors.cells, reader, term["code"], match["cell"]))])
        at = u64(kept)
        known[_COUNT, at], known[_WEIGHT, at] = count, surprise.STRENGTH * term["share"]
        known[_TIMES, at], known[_TWEETS, at] = count_of(term["code"]), reader["prior_tweets"]
        space.matches[at]["follower"], space.matches[at]["term"] = match["follower"], is_bigram(term["code"])
        kept += count > 0
    _weigh(known, kept)
    return kept


@subroutine
def _weigh(known: Array, kept: int) -> None:
    """In place: the change in each term's gain, and its affinity, typicality and signature."""
    for m in range(kept):
        count, weight, times = known[_COUNT, m], known[_WEIGHT, m], known[_TIMES, m]
        known[_COUNT, m] = surprise.gain(weight + count, times) - surprise.gain(weight, times)
        known[_WEIGHT, m], known[_TIMES, m], known[_TWEETS, m] = features.term_evidence(
            count, weight, known[_TWEETS, m]
        )
