"""The watchlists as a choice of what to take from a live feed that carries everything."""

import functools
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from ...models.search.query import All, AnyOf, Field, Not, Phrase, Query
from ...state.containers.memory import record
from ...streams.events import Event, to_batch
from ...streams.live.selection import Interest
from ..views import WatchlistStatus
from .matcher import Matcher
from .watchlist import EVERYTHING, Watchlist

_ROW = record(tweet=np.int64, kind=np.uint8, time=np.float64, clock=np.float64, topics=(np.uint8, 1))


def _without_topics(query: Query, wanted: bool = True) -> Query:
    """A tweet has no topic until it has been taken in, so it gets the benefit of the doubt."""
    match query:
        case Field("topic"):
            return EVERYTHING if wanted else AnyOf(())
        case Not(part):
            return Not(_without_topics(part, not wanted))
        case All(parts) | AnyOf(parts):
            return type(query)(tuple(_without_topics(part, wanted) for part in parts))
    return query


def _accounts(query: Query, wanted: bool = True) -> Iterator[tuple[str, bool]]:
    """Each account that it names, and whether its tweets are wanted or left out."""
    match query:
        case Field("from", name):
            yield name.lower(), wanted
        case Not(part):
            yield from _accounts(part, not wanted)
        case All(parts) | AnyOf(parts):
            for part in parts:
                yield from _accounts(part, wanted)


def _matches(matcher: Matcher, events: list[Event]) -> list[bool]:
    batch = to_batch(events)
    rows = np.zeros(len(events), _ROW)
    rows["tweet"], rows["kind"], rows["clock"] = np.arange(1, len(events) + 1), batch["kind"], batch["time"]
    rows["time"] = batch["ref_time"]
    masks, places = matcher.match(batch, rows)
    return masks[places, 0].astype(bool).tolist()


@functools.lru_cache(1)
def _interest(words: tuple[str, ...], watchlists: tuple[Watchlist, ...]) -> Interest:
    named = [each for watchlist in watchlists for each in _accounts(watchlist.selection())]
    accounts = frozenset(name for name, _ in named), frozenset(name for name, wanted in named if wanted)
    queries = [_without_topics(each.selection()) for each in watchlists if each.query.strip()]
    if not words and (not queries or len(queries) < len(watchlists)):
        return Interest(None, *accounts)
    return Interest(functools.partial(_matches, Matcher({0: AnyOf((*map(Phrase, words), *queries))})), *accounts)


def interest(words: Sequence[str], watchlists: Sequence[Watchlist | WatchlistStatus] = ()) -> Interest:
    """What any of the words or of the queries matches. With no words, a watchlist with no query takes everything."""
    fields = "name", "query", "without_accounts", "without_words"
    plain = [{name: getattr(each, name) for name in fields} for each in watchlists]
    return _interest(tuple(words), msgspec.convert(plain, tuple[Watchlist, ...]))
