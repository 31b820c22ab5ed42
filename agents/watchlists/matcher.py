"""Which watchlists each event's tweet matches, by the code that runs a search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...kernels.hashing import NO_KEY, utf8
from ...models.search.matching import matches
from ...models.search.query import Field, Phrase, Query
from ...models.search.terms import field_terms, links_of, phrase_terms, tweet_terms
from ...models.search.words import POSITION_BITS, split_words
from ...streams.events import Kind
from .watchlist import EVERYTHING, MOST_WATCHLISTS, leaves

pc: Any = pyarrow.compute
MASK_BYTES = MOST_WATCHLISTS // 8
_NONE = slice(0)
_FILTER = (1 << 18) - 1
_COLUMNS = "id user handle ref_id ref_user ref_handle text links client lang reply_to quote_of".split()  # noqa: SIM905


class _Tweets:
    """Some tweets, as `matches` wants them. Only the terms that a watchlist asks for can be looked up."""

    def __init__(self, terms: np.ndarray, places: np.ndarray, times: np.ndarray) -> None:
        order = np.argsort(terms)
        distinct, starts = np.unique(terms[order], return_index=True)
        ends = [*starts[1:].tolist(), len(terms)]
        self._spans = dict(zip(distinct.tolist(), map(slice, starts.tolist(), ends), strict=False))
        self._places = places[order].astype(np.int64)
        self._times = times
        self.size = len(times)

    def having(self, terms: Sequence[int]) -> np.ndarray:
        return np.concatenate([self._places[self._spans.get(term, _NONE)] for term in terms]) >> POSITION_BITS

    def places(self, term: int) -> np.ndarray:
        return np.sort(self._places[self._spans.get(term, _NONE)])

    def times(self) -> np.ndarray:
        return self._times

    def totals(self) -> np.ndarray:
        raise AssertionError("`check` refuses min_retweets:")

    def in_story(self, story: int) -> np.ndarray:
        raise AssertionError("`check` refuses story:")


def _with_text(events: pa.RecordBatch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The events that post a tweet, and the first retweet to quote each one. Also each event's place among them."""
    known = rows["tweet"] != NO_KEY
    own = np.flatnonzero(known & (rows["kind"] == Kind.TWEET))
    quoting = (rows["kind"] == Kind.RETWEET) | (rows["kind"] == Kind.LIKE) | (rows["kind"] == Kind.TEXT)
    quoting = np.flatnonzero(known & quoting & (np.diff(utf8(events["text"]).offsets) > 0))
    _, first, same = np.unique(rows["tweet"][quoting], return_index=True, return_inverse=True)
    places = np.full(len(rows), -1)
    places[own] = np.arange(len(own))
    places[quoting] = len(own) + same
    return np.append(own, quoting[first]), places


class Matcher:
    def __init__(self, queries: Mapping[int, Query]) -> None:
        """Each query is under the number of its bit."""
        self._narrow = {bit: query for bit, query in queries.items() if query != EVERYTHING}
        self.whole = np.packbits([queries.get(bit) == EVERYTHING for bit in range(MOST_WATCHLISTS)], bitorder="little")
        used = [leaf for query in self._narrow.values() for leaf in leaves(query)]
        self._fields = {leaf.name for leaf in used if isinstance(leaf, Field)}
        terms = [term for leaf in used if isinstance(leaf, Field) for term in field_terms(leaf)]
        terms += [term for leaf in used if isinstance(leaf, Phrase) for _, term in phrase_terms(leaf.text)]
        self._wanted = np.zeros(_FILTER + 1, bool)
        self._wanted[np.array(terms, np.int64) & _FILTER] = True

    def match(self, events: pa.RecordBatch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks, with a bit for each watchlist that has a query, and each event's place among them. The last is 0."""
        if not self._narrow:
            return np.zeros((1, MASK_BYTES), np.uint8), np.zeros(len(rows), np.int64)
        chosen, places = _with_text(events, rows)
        terms, at = self._terms(events, rows, chosen)
        wanted = np.flatnonzero(self._wanted[terms & _FILTER])
        posted = rows["time"][chosen]
        tweets = _Tweets(terms[wanted], at[wanted], np.where(np.isnan(posted), rows["clock"][chosen], posted))
        masks = np.zeros((MASK_BYTES, len(chosen) + 1), np.uint8)
        for bit, query in self._narrow.items():
            masks[bit >> 3, :-1] |= matches(query, tweets).view(np.uint8) * np.uint8(1 << (bit & 7))
        return np.ascontiguousarray(masks.T), places % (len(chosen) + 1)

    def _terms(self, events: pa.RecordBatch, rows: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        if not self._fields:
            return split_words(events["text"].take(chosen))
        events = events.select(_COLUMNS).take(chosen)
        own = rows["kind"][chosen] == Kind.TWEET
        tweet_id, user_id, handle = (pc.if_else(own, events[n], events[f"ref_{n}"]) for n in ("id", "user", "handle"))
        columns = {
            "tweet_id": tweet_id,
            "user_id": user_id,
            "user": pc.if_else(pc.equal(handle, ""), user_id, handle),
            "topic": pa.array(rows["topics"][chosen, 0], mask=~own),
            "links": links_of(events) if self._fields & {"link", "domain"} else events["links"],
            **{name: events[name] for name in ("text", "lang", "reply_to", "quote_of")},
        }
        return tweet_terms(pa.record_batch(columns))
