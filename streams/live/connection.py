"""Keeps a service connected, on a thread of its own, so that it is answered while the pipeline is busy."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import NamedTuple, Self

import aiohttp

from .service import Connectable, Dropped, Heard, Refused, refuse_errors

Sleep = Callable[[float], Awaitable[object]]
_WAITING_MESSAGES = 50_000  # beyond these we stop reading, and the service holds the rest or drops us
_CONNECT_SECONDS = 15


class Trouble(NamedTuple):
    problem: str


class Ended(NamedTuple):
    error: Exception | None


class Connection:
    def __init__(self, service: Connectable, sleep: Sleep) -> None:
        # With monotonic times. It is polled, since waking the reader for each message costs more than the message.
        self.inbox: deque[tuple[float, Heard | Trouble | Ended]] = deque()
        self._service, self._sleep = service, sleep

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._work, name="wowcast-live", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(RuntimeError):  # it has ended by itself
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(5)

    def _work(self) -> None:
        with contextlib.closing(self._loop), contextlib.suppress(asyncio.CancelledError):
            try:
                self._loop.run_until_complete(self._task)
            finally:
                self._loop.run_until_complete(self._loop.shutdown_asyncgens())

    def _put(self, item: Heard | Trouble | Ended) -> None:
        self.inbox.append((time.monotonic(), item))

    async def _run(self) -> None:
        try:
            async with aiohttp.ClientSession(
                headers={"User-Agent": f"wowcast/{version('wowcast')}"},
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                raise_for_status=refuse_errors,
                trust_env=True,
            ) as session:
                while not self._service.finished:
                    await self._attempt(session)
        except Exception as error:
            self._put(Ended(error))
        else:
            self._put(Ended(None))

    async def _attempt(self, session: aiohttp.ClientSession) -> None:
        try:
            async for heard in self._service.listen(session):
                self._put(heard)
                while len(self.inbox) > _WAITING_MESSAGES:
                    await asyncio.sleep(0.1)
        except (aiohttp.ClientError, OSError, Dropped, Refused) as error:
            wait = self._service.wait_after(error)
            self._put(Trouble(f"no feed from {self._service.name} ({_cause(error)}); retrying in {wait:g} s"))
            await self._sleep(wait)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it went silent"
    # aiohttp's other messages quote the request or the bytes received, where a token could be.
    return str(error) if isinstance(error, Dropped | Refused | OSError) else "the connection broke"
