"""What archives, live feeds and the simulated match have in common."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec
import pyarrow as pa


class Reject(msgspec.Struct):
    """A record that could not be used."""

    file: str
    line: int
    reason: str
    record: str  # its beginning


class Chunk(NamedTuple):
    events: pa.RecordBatch  # of `events.SCHEMA`; it may be empty
    cursor: str  # reading from here gives what follows this chunk
    rejects: Sequence[Reject] = ()
    missed: int = 0  # tweets that the source says it left out
    gaps: int = 0  # reconnections and other holes
    problem: str = ""  # why a live source is not delivering just now
    past: bool = False  # a live source is giving history, about which nobody is to be notified


class Source(Protocol):
    name: str  # for people
    total: int | None  # events, once that is known

    @property
    def identity(self) -> Any:
        """A string that is the same only for the same input, so that a stored cursor is used only where it is valid."""

    def read(self, cursor: str = "") -> Iterator[Chunk]:
        """An archive gives the same chunks each time. A live source yields at least once a second, with a TICK."""
        ...
