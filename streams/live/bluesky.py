"""Bluesky's Jetstream, versions 1 and 2."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import aiohttp
import msgspec
from yarl import URL

from ..errors import UserError
from ..events import Event, Kind
from ..formats import Parser
from ..formats.bluesky import FOLLOW, LIKE, POST, REPOST
from ..formats.times import Time, optional_seconds
from .clock import Clock
from .service import Dropped, Heard, Refused, read_message

_V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"
SERVERS = (
    *(f"wss://jetstream.us-{side}.bsky.network{_V2}" for side in ("east", "west")),
    *(f"wss://jetstream{n}.us-{side}.bsky.network/subscribe" for n in (1, 2) for side in ("east", "west")),
)
STALL_SECONDS = 60.0  # pings do not count: a server can go on sending them when its own feed has died
_HOLE = 60.0  # seconds between frames which mean that the server no longer had what we asked for
_OVERLAP = 2.0  # seconds asked for again, in case a late frame was lost with the connection
_LONGEST_WAIT = 60.0


class _Body(msgspec.Struct, gc=False):
    """What the connector itself needs of a frame. Version 1 nests `commit`, and version 2 `payload`."""

    did: str = ""
    seq: int = 0
    time: Time = None
    time_us: float | None = None
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    name: str = ""
    error: str = ""
    commit: "_Body | None" = None
    payload: "_Body | None" = None


class _Mark(NamedTuple):
    """A place in the stream. A sequence number means something only to the server that gave it."""

    time: float
    seq: int
    server: str

    def __str__(self) -> str:
        return f"{self.time:.6f} {self.seq} {self.server}"


class Jetstream:
    name = "Bluesky"
    identity = "bluesky"
    quiet_delay: float | None = None  # what an outage holds back comes later, so time must wait for it
    finished = False

    def __init__(self, servers: Sequence[str] = SERVERS, stall: float = STALL_SECONDS) -> None:
        self._servers, self._stall = deque(map(URL, servers)), stall
        self._parser, self._frames = Parser(), msgspec.json.Decoder(_Body)
        self._marks: deque[_Mark] = deque()  # the last `_OVERLAP` seconds, and one before them
        self._clock = Clock()
        self._failures = self._refusals = 0  # since a connection last brought something new
        self._fresh = self._repeats = 0  # frames of the last connection
        self._holes = 0

    def notes(self) -> list[str]:
        return []

    def resume(self, cursor: str) -> None:
        if cursor:
            at, seq, server = cursor.split(" ", 2)
            self._marks.append(_Mark(float(at), int(seq), server))

    def _cursor(self, server: URL) -> int | None:
        if not self._marks:
            return None
        # Without the overlap if it is all that the last connection brought, or we might never get past it.
        mark = self._marks[-1 if self._repeats and not self._fresh else 0]
        return mark.seq if mark.seq and mark.server == str(server.origin()) else round(mark.time * 1e6)

    async def listen(self, session: aiohttp.ClientSession) -> AsyncIterator[Heard]:
        server = self._servers[0]
        modern, origin = "/xrpc/" in server.path, str(server.origin())
        query = [("collections" if modern else "wantedCollections", name) for name in (POST, REPOST, LIKE, FOLLOW)]
        if (cursor := self._cursor(server)) is not None:
            query.append(("cursor", str(cursor)))
        self._fresh = self._repeats = 0
        async with asyncio.timeout(self._stall):
            socket = await session.ws_connect(
                server.extend_query(query),
                protocols=["xrpc.v1.json"] if modern else [],
                timeout=aiohttp.ClientWSTimeout(ws_close=1),  # pyright: ignore[reportCallIssue]
            )
        async with socket:
            while True:
                async with asyncio.timeout(self._stall):
                    message = await socket.receive()
                if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    break
                yield self._hear(message.data.encode() if isinstance(message.data, str) else message.data, origin)
        if isinstance(message.data, aiohttp.WebSocketError) and self._failures and not self._fresh:
            self._start_from_now()  # a frame that cannot be received would come again from the same cursor, for ever
            yield Heard(unreadable=f"a frame could not be received, so the feed skips to now ({message.data})")
        raise Dropped(f"it hung up: {message.extra}" if message.extra else "it hung up")

    def _start_from_now(self) -> None:
        self._marks.clear()
        self._holes = 1

    def _hear(self, message: bytes, server: str) -> Heard:
        try:
            frame = self._frames.decode(message)
            body = frame.payload or frame
            at = optional_seconds(body.time_us or body.time)
        except (ValueError, RecursionError):
            events, unreadable = read_message(self._parser, message)
            return Heard(events, events[0].time if events else math.nan, unreadable=unreadable)
        if body.error:
            raise Dropped(body.error[:200])
        if body.name == "OutdatedCursor":
            self._holes = 1
            return Heard()
        events, unreadable = read_message(self._parser, message)
        commit = body.commit or body
        if commit.collection == FOLLOW:
            # `Selection` remembers follows on disk, by their record's id, so the parser need not.
            self._parser.context.follows.clear()
            events = [Event(Kind.UNFOLLOW, at, user=body.did)] if commit.operation == "delete" else events
            for event in events:
                event.id = f"at://{body.did}/{FOLLOW}/{commit.rkey}"
        cursor = self._advance(_Mark(at, body.seq, server))
        holes, self._holes = self._holes, 0
        return Heard(events, at, cursor, unreadable, holes)

    def _advance(self, mark: _Mark) -> str | None:
        marks = self._marks
        if math.isnan(mark.time) or self._clock.believe(mark.time, time.monotonic()) != mark.time:
            return None
        if marks and mark[:2] <= marks[-1][:2]:
            self._repeats += 1
            return None
        if marks and mark.time - marks[-1].time > _HOLE:
            self._holes = 1
        self._fresh += 1
        self._failures = self._refusals = 0
        marks.append(mark)
        while len(marks) > 1 and marks[1].time <= mark.time - _OVERLAP:
            marks.popleft()
        return str(marks[0])

    def wait_after(self, error: Exception) -> float:
        if isinstance(error, Refused) and not error.temporary:
            self._give_way(error)
            return 0
        self._failures += 1
        self._refusals = 0
        if self._failures > 1:
            self._servers.rotate(-1)
        wait = min(2.0 ** min(self._failures - 2, 10), _LONGEST_WAIT)
        if isinstance(error, Refused):
            return max(wait, error.retry_after, _LONGEST_WAIT / 2 if error.status == 429 else 0)
        return wait

    def _give_way(self, refusal: Refused) -> None:
        """Ask for less: by time instead of sequence number, then from now. Or ask another server."""
        if "CursorTooOld" not in refusal.body or not self._marks:
            self._refusals += 1
            if self._refusals >= len(self._servers):
                raise UserError(f"Bluesky's server {self._servers[0].host} refused the connection: {refusal}")
            self._servers.rotate(-1)
        elif any(mark.seq for mark in self._marks):
            self._marks = deque(mark._replace(seq=0) for mark in self._marks)
        else:
            self._start_from_now()
