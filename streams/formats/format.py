"""How a JSON format is described."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from ..events import Event


@dataclass
class Context:
    """What is remembered between the records of one file or connection."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the user's own names for a table's columns
    owner: tuple[str, str] = ("me", "")  # the user and handle of an account archive, whose tweets name neither
    missed: int = 0  # tweets that rate-limit notices say were left out
    limit_total: int = 0  # the last such notice's running total
    gaps: int = 0  # disconnections
    notices: int = 0  # records that were understood and hold no event
    follows: dict[str, str] = field(default_factory=dict)  # whom each Bluesky follow record followed


class Format(NamedTuple):
    name: str
    marks: tuple[str, ...]  # a record is of this format if it has all the keys listed in any one of these
    decoder: msgspec.json.Decoder[Any]
    events: Callable[[Any, Context], list[Event]]
