"""Running a query's syntax tree over a set of tweets, such as the history. No part of a query ever becomes SQL."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .query import All, AnyOf, Field, InStory, MinRetweets, Not, Phrase, Posted, Query
from .terms import field_terms, phrase_terms
from .words import LAST_POSITION

_ROW = 2 * (LAST_POSITION + 1)  # a place is row * _ROW + position


class Searchable(Protocol):
    """Tweets in rows from 0 to `size`. Each array has a value for every row."""

    size: int

    def having(self, terms: Sequence[int]) -> np.ndarray:
        """The rows that have any of the terms, perhaps more than once."""
        ...

    def places(self, term: int) -> tuple[np.ndarray, np.ndarray]:
        """The row and the position of each use of a term."""
        ...

    def times(self) -> np.ndarray: ...

    def totals(self) -> np.ndarray: ...

    def in_story(self, story: int) -> np.ndarray:
        """The rows of a story's tweets."""
        ...


def _phrase_rows(text: str, tweets: Searchable) -> np.ndarray:
    terms = phrase_terms(text)
    if len(terms) == 1:
        return tweets.having([terms[0][1]])
    starts = None
    for offset, term in terms:
        rows, positions = tweets.places(term)
        found = np.sort(rows * _ROW + positions - offset)
        if starts is not None and len(found):
            found = starts[found[np.searchsorted(found, starts).clip(max=len(found) - 1)] == starts]
        if not len(starts := found):
            break
    assert starts is not None
    return starts // _ROW


def _only(rows: np.ndarray, size: int) -> np.ndarray:
    chosen = np.zeros(size, bool)
    chosen[rows] = True
    return chosen


def matches(query: Query, tweets: Searchable) -> np.ndarray:
    """For each row, whether it matches."""
    match query:
        case Phrase(text):
            return _only(_phrase_rows(text, tweets), tweets.size)
        case Field():
            return _only(tweets.having(field_terms(query)), tweets.size)
        case InStory(story):
            return _only(tweets.in_story(story), tweets.size)
        case Posted(since, until):
            return (tweets.times() >= since) & (tweets.times() < until)
        case MinRetweets(count):
            return tweets.totals() >= count
        case Not(part):
            return ~matches(part, tweets)
        case All(parts):
            chosen = np.ones(tweets.size, bool)
            for part in parts:
                chosen &= matches(part, tweets)
            return chosen
        case AnyOf(parts):
            chosen = np.zeros(tweets.size, bool)
            for part in parts:
                chosen |= matches(part, tweets)
            return chosen
