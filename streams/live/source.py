"""A live service as a `Source`."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..events import Event, Kind, to_batch
from ..source import Chunk, Reject
from .clock import Clock
from .connection import Connection, Ended, Sleep, Trouble
from .curation import Curation
from .recording import Recording
from .service import Heard, Service

_NOTHING = to_batch([])
_CHUNK_SECONDS = 0.25
_CHUNK_MESSAGES = 8192
_POLL_SECONDS = 0.05


class _Gathered(NamedTuple):
    events: list[Event]
    reached: float  # stream time
    chunk: Chunk  # with all but the events


@dataclass
class _Reading:
    """Turns what the connection reports into chunks."""

    service: Service
    cursor: str
    clock: Clock = field(default_factory=Clock)
    events: list[Event] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    messages: int = 0
    gaps: int = 0
    problem: str = ""
    connected: bool = False
    ended: Ended | None = None

    def gather(self, connection: Connection) -> float:
        """Returns the moment up to which everything that was heard has been taken."""
        deadline, heard_at = time.monotonic() + _CHUNK_SECONDS, 0.0
        for _ in range(_CHUNK_MESSAGES):
            while not connection.inbox:
                if (now := time.monotonic()) >= deadline:
                    return now
                time.sleep(min(deadline - now, _POLL_SECONDS))
            heard_at, item = connection.inbox.popleft()
            if isinstance(item, Ended):
                self.ended = item
                break
            if isinstance(item, Trouble):
                self.gaps += self.connected
                self.connected, self.problem = False, item.problem
            else:
                self._take(item, heard_at)
        return heard_at

    def _take(self, heard: Heard, heard_at: float) -> None:
        self.connected, self.problem = True, ""
        self.messages += bool(heard.events or heard.unreadable or not math.isnan(heard.time))
        self.gaps += heard.gaps
        self.cursor = self.cursor if heard.cursor is None else heard.cursor
        if heard.unreadable:
            # The message itself is not kept: we could not tell if its author later deleted it.
            self.rejects.append(Reject(self.service.name, self.messages, heard.unreadable, ""))
        believed = self.clock.latest if math.isnan(heard.time) else self.clock.believe(heard.time, heard_at)
        for event in heard.events:
            if event.time > believed:
                event.time = believed if math.isfinite(believed) else math.nan
        self.events += heard.events

    def cut(self, events: list[Event], now: float) -> _Gathered:
        reached = self.clock.reached(now, self.service.quiet_delay)
        past = reached < self.service.warming_until
        chunk = Chunk(_NOTHING, self.cursor, self.rejects, gaps=self.gaps, problem=self.problem, past=past)
        self.events, self.rejects, self.gaps = [], [], 0
        return _Gathered(events, reached, chunk)


class LiveSource:
    total: int | None = None

    def __init__(
        self,
        service: Service,
        curation: Curation | None = None,
        record: Path | None = None,
        sleep: Sleep = asyncio.sleep,
    ) -> None:
        self.name, self.identity = service.name, service.identity
        self._service, self.curation, self._record, self._sleep = service, curation, record, sleep
        self._open = contextlib.ExitStack()
        if record:
            Recording.check(record)

    @property
    def notes(self) -> list[str]:
        return self._service.notes()

    def read(self, cursor: str = "") -> Generator[Chunk, None, None]:
        self._service.resume(cursor)
        reading = _Reading(self._service, cursor)
        with self._open:
            recording = self._record and self._open.enter_context(Recording(self._record))
            if curation := self.curation:
                self._open.enter_context(curation.opened(resuming=bool(cursor)))
            connection = self._open.enter_context(Connection(self._service, self._sleep))
            # Look-ups get a start of one chunk on the scoring, whether or not they are answered in that time.
            held, lead = deque[_Gathered](), bool(curation and curation.looks_up)
            while not reading.ended:
                now = reading.gather(connection)
                held.append(reading.cut(curation.select(reading.events) if curation else reading.events, now))
                while len(held) > (lead and not reading.ended):
                    events, reached, chunk = held.popleft()
                    events = curation.complete(events, reached) if curation else events
                    if recording:
                        recording.add(events)
                    yield chunk._replace(events=to_batch([*events, Event(Kind.TICK, reached)]))
        if reading.ended.error:
            raise reading.ended.error

    def close(self) -> None:
        """Hang up, and take the last deleted posts out of the recording. Closing what `read` returned does too."""
        self._open.close()
