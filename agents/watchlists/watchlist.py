"""A watchlist: a saved search, and how much its reader wants to hear of it."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ...models.search.query import All, AnyOf, Field, InStory, MinRetweets, Not, Phrase, Query, parse
from ...models.search.terms import phrase_terms
from ...streams.errors import UserError

MOST_WATCHLISTS = 256
_MOST_BYTES = 400_000  # of them all as JSON, which must fit in one Kafka message
AlertKind = Literal["moment", "story", "pile_on", "coordination", "viral"]
_LeftOut = Annotated[tuple[Annotated[str, Meta(min_length=1, max_length=200)], ...], Meta(max_length=1000)]


class Watchlist(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It has no destinations: they hold secrets, and this is saved with the state, sent to Kafka and shown."""

    name: Annotated[str, Meta(min_length=1, max_length=80)]
    query: str = ""
    kinds: tuple[AlertKind, ...] = ("moment", "story", "pile_on", "coordination", "viral")
    per_hour: Annotated[int, Meta(ge=1, le=600)] = 12
    muted: bool = False
    without_accounts: _LeftOut = ()
    without_words: _LeftOut = ()

    def selection(self) -> Query:
        """Its query, less what is left out."""
        accounts = [Field("from", account.removeprefix("@")) for account in self.without_accounts]
        left_out = (*accounts, *map(Phrase, self.without_words))
        wanted = parse(self.query) if self.query.strip() else EVERYTHING
        return All((wanted, Not(AnyOf(left_out)))) if left_out else wanted


EVERYTHING = All(())
WHOLE_STREAM = Watchlist(name="all")


def leaves(query: Query) -> Iterator[Query]:
    match query:
        case Not(part):
            yield from leaves(part)
        case All(parts) | AnyOf(parts):
            for part in parts:
                yield from leaves(part)
        case _:
            yield query


def check_one(watchlist: Watchlist) -> None:
    if not watchlist.name.isprintable():
        raise UserError("its name must be printable text on one line")
    for leaf in leaves(watchlist.selection()):
        if isinstance(leaf, InStory | MinRetweets):
            raise UserError("a tweet is matched when it arrives, so the query cannot use story: or min_retweets:")
        if isinstance(leaf, Phrase) and not phrase_terms(leaf.text):
            raise UserError(f"{leaf.text!r} has no word to leave out")


def check(watchlists: Sequence[Watchlist]) -> None:
    """Raises UserError unless the stage can follow all of these."""
    if len(watchlists) > MOST_WATCHLISTS:
        raise UserError(f"there may be {MOST_WATCHLISTS} watchlists, not {len(watchlists):,}")
    if len(msgspec.json.encode(watchlists)) > _MOST_BYTES:
        raise UserError(f"the watchlists may take {_MOST_BYTES:,} bytes in all")
    names = [watchlist.name for watchlist in watchlists]
    for watchlist in watchlists:
        if names.count(watchlist.name) > 1:
            raise UserError(f"two watchlists are named {watchlist.name!r}")
        try:
            check_one(watchlist)
        except UserError as error:
            raise UserError(f"watchlist {watchlist.name!r}: {error}") from None


def from_plain(values: object) -> list[Watchlist]:
    """From JSON's lists and dicts."""
    try:
        watchlists = msgspec.convert(values, list[Watchlist])
    except msgspec.ValidationError as error:
        raise UserError(f"watchlists: {error}") from None
    check(watchlists)
    return watchlists
