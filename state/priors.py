"""Each reader's prior: counts of the terms that they retweeted or liked, as a hash table of term codes.

It holds at most MAX_PRIOR_TERMS. When it is full, or a count would pass 255, every count is halved, which drops the
terms met only once.
"""

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.hashing import i64, u64
from ..kernels.intrinsics import LANES, LINE, lowest_bit, stops
from ..models.text.terms import count_of, is_bigram, term_of
from .containers.allocator import Arena, allocate, block_size, class_for, free, home

MAX_PRIOR_TERMS = 6000
_SMALLEST = 32


@inline
def filter_place(code: int) -> tuple[int, int]:
    """A term's word in a reader's filter, and its three bits there."""
    term = term_of(code)
    return term & (LANES - 1), 1 << (term >> 5 & 31) | 1 << (term >> 10 & 31) | 1 << (term >> 15 & 31)


@inline
def _class_with_room(terms: int) -> int:
    return class_for(max(4 * terms // 3, _SMALLEST))


@inline
def first_cell(reader: Row, code: int) -> int:
    return reader["prior"] + home(term_of(code), block_size(reader["prior_class"]))


@inline
def probe(cells: Array, reader: Row, code: int, at: int) -> int:
    """From `first_cell`, the cell that holds the term, or the empty one where it would go."""
    end = reader["prior"] + block_size(reader["prior_class"])
    while True:
        first = at & -LINE
        found = at + lowest_bit((stops(cells, first, term_of(code)) | 1 << LINE) >> (at - first))
        at = first + LINE
        if found < min(at, end):
            return found
        if at >= end:
            at = i64(reader["prior"])


@inline
def _add(cells: Array, reader: Row, past: Row, code: int, count: int) -> int:
    """Returns the term's new count."""
    at = probe(cells, reader, code, first_cell(reader, code))
    before = count_of(cells[at])
    after = min(before + count, 255)
    cells[at] = term_of(code) << 8 | after
    past["prior_terms"] += before == 0
    past["prior_squares"] += after * (after - 1) - before * (before - 1)
    reader["mass"][is_bigram(code)] += after - before
    word, bits = filter_place(code)
    reader["filter"][word] |= bits
    return after


@subroutine
def _rebuild(priors: Arena, reader: Row, past: Row, size_class: int, halvings: int) -> None:
    old, old_class = i64(reader["prior"]), reader["prior_class"]
    reader["prior"], reader["prior_class"] = allocate(priors, size_class), size_class
    reader["prior_tweets"] >>= halvings
    reader["mass"][0] = reader["mass"][1] = past["prior_terms"] = past["prior_squares"] = 0
    for word in range(LANES):
        reader["filter"][word] = 0
    if old_class:
        for code in priors.cells[old : old + block_size(old_class)]:
            if count_of(code) >> halvings:
                _add(priors.cells, reader, past, code, count_of(code) >> halvings)
        free(priors, old, old_class)


@subroutine
def _grow(priors: Arena, reader: Row, size_class: int) -> None:
    """As `_rebuild` with no halving, but the sums and the filter stay as they are, which is quicker."""
    old, old_class, cells = i64(reader["prior"]), reader["prior_class"], priors.cells
    start, size = allocate(priors, size_class), block_size(size_class)
    for code in cells[old : old + block_size(old_class) * (old_class > 0)]:
        at = home(term_of(code), size)
        while code and cells[u64(start + at)]:
            at = at + 1 if at + 1 < size else 0
        cells[u64(start + at)] |= code
    if old_class:
        free(priors, old, old_class)
    reader["prior"], reader["prior_class"] = start, size_class


@subroutine
def halve(priors: Arena, reader: Row, past: Row) -> None:
    """And move what is left to a block of its size."""
    _rebuild(priors, reader, past, reader["prior_class"], 1)
    _rebuild(priors, reader, past, _class_with_room(past["prior_terms"]), 0)


@subroutine
def absorb(priors: Arena, reader: Row, past: Row, terms: Array) -> None:
    """Count a tweet's terms into the prior."""
    while past["prior_terms"] + len(terms) > MAX_PRIOR_TERMS:
        _rebuild(priors, reader, past, reader["prior_class"], 1)
    needed = past["prior_terms"] + len(terms)
    if 8 * needed > 7 * block_size(reader["prior_class"]) or reader["prior_class"] == 0:
        _grow(priors, reader, _class_with_room(needed))
    highest = 0
    for term in terms:
        highest = max(highest, _add(priors.cells, reader, past, term["code"], count_of(term["code"])))
    reader["prior_tweets"] = min(reader["prior_tweets"] + 1, 65535)
    if highest == 255:
        _rebuild(priors, reader, past, reader["prior_class"], 1)


@subroutine
def release(priors: Arena, reader: Row, past: Row, terms: Array) -> None:
    """Take a tweet's terms out of a prior that is not empty, as far as it still has them."""
    for term in terms:
        at = probe(priors.cells, reader, term["code"], first_cell(reader, term["code"]))
        priors.cells[at] -= min(count_of(priors.cells[at]), count_of(term["code"]))
    reader["prior_tweets"] -= reader["prior_tweets"] > 0
    _rebuild(priors, reader, past, reader["prior_class"], 0)  # which counts the sums afresh, and drops the zeros
