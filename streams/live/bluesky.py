"""Bluesky's Jetstream, versions 1 and 2."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import aiohttp
import msgspec
from backports import zstd
from yarl import URL

from ..errors import UserError
from ..events import Event, Kind
from ..formats import Parser
from ..formats.bluesky import FOLLOW
from ..formats.fields import MAX_RECORD
from ..formats.jetstream import COLLECTIONS, Frame, Message, read_v1, read_v2
from ..formats.times import Time, optional_seconds
from .clock import Clock
from .service import Dropped, Heard, Refused, read_message, whole_body

_V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"
_DICTIONARY = "network.bsky.jetstream.getZstdDictionary"
SERVERS = (
    *(f"wss://jetstream.us-{side}.bsky.network{_V2}" for side in ("east", "west")),
    *(f"wss://jetstream{n}.us-{side}.bsky.network/subscribe" for n in (1, 2) for side in ("east", "west")),
)
STALL_SECONDS = 60.0  # pings do not count: a server can go on sending them when its own feed has died
_HOLE = 60.0  # seconds between frames which mean that the server no longer had what we asked for
_OVERLAP = 2.0  # seconds asked for again, in case a late frame was lost with the connection
_MARK_SECONDS = 0.1  # between the places that are kept for that
_LONGEST_WAIT = 60.0
_BURST, _BURST_SECONDS, _GATHER_SECONDS = 2000, 0.001, 0.08
_DATA = aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY


_FRAMES, _MESSAGES = msgspec.json.Decoder(Frame), msgspec.json.Decoder(Message)


class _Error(msgspec.Struct):
    error: str = ""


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

    def __init__(self, servers: Sequence[str] = SERVERS, stall: float = STALL_SECONDS, since: float = 0) -> None:
        """With no cursor to resume from, it starts `since` seconds ago."""
        self._servers, self._stall, self._since = deque(map(URL, servers)), stall, since
        self.warming_until = -math.inf
        self._parser = Parser()
        self._dictionaries: dict[URL, zstd.ZstdDict | None] = {}
        self._marks: deque[_Mark] = deque()  # some of the last `_OVERLAP` seconds, and one before them
        self._latest: _Mark | None = None
        self._floor = -math.inf  # a server starts well before the time that it is asked for
        self._clock = Clock()
        self._failures = self._refusals = 0  # since a connection last brought something new
        self._fresh = self._repeats = 0  # frames of the last connection
        self._holes = 0

    def notes(self) -> list[str]:
        count = self._parser.context.history
        return [f"{count:,} old records, which were sent again or imported, were left out."] if count else []

    def resume(self, cursor: str) -> None:
        if cursor:
            at, seq, server = cursor.split(" ", 2)
            self._marks.append(_Mark(float(at), int(seq), server))
        elif self._since:
            self.warming_until = time.time()
            self._marks.append(_Mark(self.warming_until - self._since, 0, ""))
        self._latest = self._marks[0] if self._marks else None

    def _cursor(self, server: URL) -> int | None:
        self._floor = -math.inf
        if not self._latest:
            return None
        # Without the overlap if it is all that the last connection brought, or we might never get past it.
        mark = self._latest if self._repeats and not self._fresh else self._marks[0]
        if mark.seq and mark.server == str(server.origin()):
            return mark.seq
        self._floor = mark.time - 1e-6
        return round(mark.time * 1e6)

    async def _dictionary(self, session: aiohttp.ClientSession, server: URL) -> zstd.ZstdDict | None:
        """Version 2 compresses with a dictionary, which it hands out. A server that has none sends plain text."""
        if server not in self._dictionaries:
            address = server.with_scheme(server.scheme.replace("ws", "http")).with_name(_DICTIONARY)
            try:
                async with session.get(address.with_query(server.query), allow_redirects=False) as response:
                    self._dictionaries[server] = zstd.ZstdDict(await whole_body(response))
            except (Refused, ValueError):
                return None
        return self._dictionaries[server]

    async def listen(self, session: aiohttp.ClientSession) -> AsyncIterator[Heard]:
        server = self._servers[0]
        modern, origin = "/xrpc/" in server.path, str(server.origin())
        query = [("collections" if modern else "wantedCollections", name) for name in COLLECTIONS]
        if (cursor := self._cursor(server)) is not None:
            query.append(("cursor", str(cursor)))
        self._fresh = self._repeats = 0
        async with asyncio.timeout(self._stall):
            if (dictionary := await self._dictionary(session, server) if modern else None) is not None:
                query.append(("zstdDictionary", str(dictionary.dict_id)))
            socket = await session.ws_connect(
                server.extend_query(query),
                protocols=["xrpc.v1.json"] if modern else [],
                compress=0 if modern else 15,  # version 1 has WebSocket's own
                timeout=aiohttp.ClientWSTimeout(ws_close=1),  # pyright: ignore[reportCallIssue]
            )
        async with socket:
            while True:
                burst = await _burst(socket, self._stall)
                for frame in _frames(burst, dictionary):
                    yield self._hear(frame, modern, origin)
                if (message := burst[-1]).type not in _DATA:
                    break
                if len(burst) < _BURST // 4:
                    time.sleep(_GATHER_SECONDS)  # the loop too, which is ours alone, or it would wake for each frame
        if isinstance(message.data, aiohttp.WebSocketError) and self._failures and not self._fresh:
            self._start_from_now()  # a frame that cannot be received would come again from the same cursor, for ever
            yield Heard(unreadable=f"a frame could not be received, so the feed skips to now ({message.data})")
        raise Dropped(f"it hung up: {message.extra}" if message.extra else "it hung up")

    def _start_from_now(self) -> None:
        self._marks.clear()
        self._latest = None
        self._holes = 1

    def _hear(self, message: bytes, modern: bool, server: str) -> Heard:
        try:
            frame = (_MESSAGES if modern else _FRAMES).decode(message)
            if isinstance(frame, Message):
                did, commit, seq = frame.payload.did, frame.payload, frame.payload.seq
                at = commit.time = _seconds(commit.time)
            else:
                did, commit, seq, at = frame.did, frame.commit, 0, optional_seconds(frame.time_us)
        except (ValueError, RecursionError):
            return self._hear_other(message)
        if isinstance(frame, Message) and frame.payload.name == "OutdatedCursor":
            self._holes = 1
            return Heard()
        if at < self._floor and not (isinstance(frame, Message) and frame.payload.sync):
            return Heard()
        context, unreadable = self._parser.context, ""
        try:
            events = read_v2(frame, context) if isinstance(frame, Message) else read_v1(frame, context)
        except (ValueError, RecursionError):
            events, unreadable = read_message(self._parser, message)  # which mends it, or says what is wrong
        if commit and commit.collection == FOLLOW:
            # `Selection` remembers follows on disk, by their record's id, so the parser need not.
            context.follows.clear()
            events = [Event(Kind.UNFOLLOW, at, user=did)] if commit.operation == "delete" else events
            for event in events:
                event.id = f"at://{did}/{FOLLOW}/{commit.rkey}"
        if at < self._floor:
            return Heard()
        cursor = self._advance(_Mark(at, seq, server))
        holes, self._holes = self._holes, 0
        return Heard(events, at, cursor, unreadable, holes)

    def _hear_other(self, message: bytes) -> Heard:
        with contextlib.suppress(ValueError, RecursionError):
            if error := msgspec.json.decode(message, type=_Error).error:
                raise Dropped(error[:200])
        events, unreadable = read_message(self._parser, message)
        return Heard(events, events[0].time if events else math.nan, unreadable=unreadable)

    def _advance(self, mark: _Mark) -> str | None:
        marks, latest = self._marks, self._latest
        if math.isnan(mark.time) or self._clock.believe(mark.time, time.monotonic()) != mark.time:
            return None
        if latest and mark[:2] <= latest[:2]:
            self._repeats += 1
            return None
        if latest and mark.time - latest.time > _HOLE:
            self._holes = 1
        self._latest = mark
        self._fresh += 1
        self._failures = self._refusals = 0
        if marks and mark.time < marks[-1].time + _MARK_SECONDS:
            return None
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
        server = self._servers[0]
        if "UnknownZstdDictionary" in refusal.body and self._dictionaries.get(server) is not None:
            del self._dictionaries[server]  # it has been retired
            if self._refusals:  # and so has the one that was fetched in its place
                self._dictionaries[server] = None
            self._refusals += 1
        elif "CursorTooOld" not in refusal.body or not self._latest:
            self._refusals += 1
            if self._refusals >= len(self._servers):
                raise UserError(f"Bluesky's server {server.host} refused the connection: {refusal}")
            self._servers.rotate(-1)
        elif self._latest.seq or any(mark.seq for mark in self._marks):
            self._marks = deque(mark._replace(seq=0) for mark in self._marks)
            self._latest = self._latest._replace(seq=0)
        else:
            self._start_from_now()


def _seconds(value: Time) -> float:
    """A short cut for the one spelling that the server uses."""
    if type(value) is str and value.endswith("Z"):
        value = datetime.fromisoformat(value).timestamp()
    return optional_seconds(value)


async def _burst(socket: aiohttp.ClientWebSocketResponse, stall: float) -> list[aiohttp.WSMessage]:
    """The next message, and those that come just after it. Taking them one at a time costs more than reading them."""
    async with asyncio.timeout(stall):
        messages = [await socket.receive()]
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_BURST_SECONDS):
            while len(messages) < _BURST and messages[-1].type in _DATA:
                messages.append(await socket.receive())
    return messages


def _frames(messages: list[aiohttp.WSMessage], dictionary: zstd.ZstdDict | None) -> Iterator[bytes]:
    """A compressed one that is damaged or too long is left to be rejected as JSON."""
    for message in messages:
        if message.type is aiohttp.WSMsgType.TEXT:
            yield message.data.encode()
        elif message.type is aiohttp.WSMsgType.BINARY:
            try:
                yield zstd.ZstdDecompressor(dictionary).decompress(message.data, MAX_RECORD)
            except zstd.ZstdError:
                yield message.data
