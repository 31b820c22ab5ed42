"""Running a query's syntax tree over a set of tweets, such as the history. No part of a query ever becomes SQL."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .query import All, AnyOf, Field, InStory, MinRetweets, Not, Phrase, Posted, Query
from .terms import field_terms, phrase_terms
from .words import POSITION_BITS


class Searchable(Protocol):
    """Tweets in rows from 0 to `size`. Each array has a value for every row."""

    size: int

    def having(self, terms: Sequence[int]) -> np.ndarray:
        """The rows that have any of the terms, perhaps more than once."""
        ...

    def places(self, term: int) -> np.ndarray:
        """Each use of a term, in order, as in `words.Words`."""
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
    starts = tweets.places(terms[0][1])
    for offset, term in terms[1:]:
        if not (len(starts) and len(found := tweets.places(term))):
            return starts[:0]
        found = found - offset
        few, many = sorted((starts, found), key=len)
        starts = few[many.take(many.searchsorted(few), mode="clip") == few]
    return starts >> POSITION_BITS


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
