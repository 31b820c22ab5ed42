"""How a JSON format is described."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..events import Event
from .fields import Unreadable

T = TypeVar("T")


@dataclass
class Context:
    """What is remembered between the records of one file or connection."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the user's own names for a table's columns, by role
    is_file: bool = False  # only in a file may a table lack ids or authors, or have unknown names for its columns
    container: str = "JSON"  # what the records were saved as
    owner: tuple[str, str] = ("me", "")  # the user and handle of an account archive, whose tweets name neither
    formats: dict[str, None] = field(default_factory=dict)  # the names of those met, in order
    missed: int = 0  # tweets that rate-limit notices say were left out
    limit_total: int = 0  # the last such notice's running total
    gaps: int = 0  # disconnections
    notes: dict[str, None] = field(default_factory=dict)  # what had to be assumed, each to follow "In this file, "
    tables: dict[tuple[str, ...], "Format"] = field(default_factory=dict)  # for JSON rows, by their keys
    follows: OrderedDict[str, str] = field(default_factory=OrderedDict)  # whom each Bluesky follow record followed
    syncs: OrderedDict[str, str] = field(default_factory=OrderedDict)  # the revision of each Bluesky account's resync
    history: int = 0  # Bluesky records that were left out, as they were sent again or imported
    statuses: OrderedDict[str, str] = field(default_factory=OrderedDict)  # Mastodon's addresses, by the server's id


class Format(NamedTuple):
    name: str
    claims: Callable[[dict[str, Any]], bool]
    events: Callable[[Any, Context], list[Event]]
    # Makes the argument of `events`, which is otherwise a dict. The next record is given to it unclaimed,
    # so between them the two must refuse the records of every other format.
    decoder: msgspec.json.Decoder[Any] | None = None


def each(read: Callable[[T], list[Event]], page: Sequence[T]) -> list[Event]:
    """Read a page of tweets, so that a bad one does not cost the rest."""
    events, reasons = [], []
    for tweet in page:
        try:
            events += read(tweet)
        except Unreadable as error:
            events += error.salvaged
            reasons.append(error.reason)
    if reasons:
        raise Unreadable(
            f"in {len(reasons)} of the page's {len(page)}, {reasons[0]}" if events and len(page) > 1 else reasons[0],
            events,
        )
    return events
