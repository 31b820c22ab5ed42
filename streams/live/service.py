"""What a live service does for `LiveSource`: one connection's messages, and its rules for trying again."""

import math
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import aiohttp

from ..events import Event
from ..formats import Parser, Unreadable
from ..formats.fields import MAX_RECORD


class Heard(NamedTuple):
    """One message, or a sign of life."""

    events: Sequence[Event] = ()
    time: float = math.nan  # the service's own time for it
    cursor: str | None = None  # where to go on from after it, if that has changed
    unreadable: str = ""  # why some or all of it could not be used
    gaps: int = 0


class Dropped(Exception):
    """The service ended the connection."""


class Refused(Exception):
    """The service answered with an HTTP error."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str]) -> None:
        super().__init__(f"HTTP {status} {' '.join(body.split())[:200]}".strip())
        self.status, self.body, self.headers = status, body, headers

    @property
    def temporary(self) -> bool:
        return self.status in (408, 429) or self.status >= 500

    @property
    def retry_after(self) -> float:
        seconds = self.headers.get("Retry-After", "")
        return min(float(seconds), 3600) if seconds.isdecimal() else 0

    def until_reset(self, header: str) -> float:
        """Seconds until the Unix time that a header gives."""
        reset = self.headers.get(header, "")
        return math.ceil(float(reset[:12]) - time.time()) if reset.isdecimal() else 0


class Connectable(Protocol):
    name: str

    @property
    def finished(self) -> bool: ...

    def listen(self, session: aiohttp.ClientSession) -> AsyncIterator[Heard]:
        """One connection. It ends by raising, unless the service is `finished`."""
        ...

    def wait_after(self, error: Exception) -> float:
        """Seconds until the next connection. Raises `UserError` if there is no point in one."""
        ...


class Service(Connectable, Protocol):
    identity: str
    quiet_delay: float | None  # stream time runs on between messages, this far behind; None if only messages move it
    warming_until: float  # the time before which events were asked for only to warm up

    def notes(self) -> list[str]:
        """What to tell the user at the end."""
        ...

    def resume(self, cursor: str) -> None: ...


def read_message(parser: Parser, message: bytes) -> tuple[list[Event], str]:
    try:
        return parser.parse(message), ""
    except Unreadable as error:
        return list(error.salvaged), error.reason


def hidden(answer: str, authorization: str) -> str:
    """A server's words without our token, which an error may quote."""
    return answer.replace(authorization.split()[-1], "[token]") if authorization else answer


async def whole_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        if len(body) > MAX_RECORD:
            raise Dropped("its answer is too long")
    return bytes(body)


async def refuse_errors(response: aiohttp.ClientResponse) -> None:
    """A session's `raise_for_status`. Unlike aiohttp's own it keeps the body, also of a refused WebSocket."""
    if response.status >= 300:
        try:
            body = await response.content.read(4096)
        finally:
            response.close()
        secret = response.request_info.headers.get("Authorization", "")
        raise Refused(response.status, hidden(body.decode(errors="replace"), secret), response.headers)
