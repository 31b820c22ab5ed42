"""Counts how much of a tweet's spread, its posting and its retweets, came from groups and from automated clients."""

from ...kernels.compiler import Row, inline, subroutine
from ...state.groups import Items, Memory
from .outbox import Outbox, write_string

_MARKED_CREDIT = 16


@inline
def is_marked(tweet: Row) -> bool:
    return tweet["coordinated"] != 0 or tweet["automated"] != 0


@inline
def report_shares(items: Items, outbox: Outbox, slot: int) -> None:
    """Call it when a marked tweet's counts have changed."""
    tweet, cursor = items.rows[slot], outbox.cursor[0]
    change = outbox.changes[cursor["changes"]]
    change["tweet"], change["clock"] = items.keys.key[slot], cursor["clock"]
    change["coordinated"] = min(tweet["coordinated"] / tweet["spread"], 1.0)
    change["automated"] = min(tweet["automated"] / tweet["spread"], 1.0)
    cursor["changes"] += 1


@subroutine
def add_mark(memory: Memory, outbox: Outbox, slot: int, user: int, coordinated: int, automated: int) -> None:
    """Count one posting or retweet of the tweet in a slot, or with -1 take it back."""
    tweet, cursor = memory.items.rows[slot], outbox.cursor[0]
    tweet["coordinated"] += coordinated
    tweet["automated"] += automated
    if tweet["spread"] > 1:
        tweet["credit"] = _MARKED_CREDIT
    mark = outbox.marks[cursor["marks"]]
    mark["row"], mark["tweet"], mark["user"] = cursor["row"], memory.items.keys.key[slot], user
    mark["coordinated"], mark["automated"] = coordinated, automated
    mark["coordinated_count"], mark["automated_count"] = tweet["coordinated"], tweet["automated"]
    mark["id"] = write_string(outbox, memory.strings, tweet["id"])
    cursor["marks"] += 1
    report_shares(memory.items, outbox, slot)
