"""The last step of every JSON answer: handles go in and, unless the viewer is signed in, hidden accounts go out."""

import asyncio
import functools
import time
from collections.abc import Callable

import msgspec
from aiohttp import web

from ..agents.views import Profile, Snapshot
from ..outputs import hiding
from ..outputs.history.reader import History

_LOOK_UP_SECONDS = 3.0  # that an answer may wait for its accounts' labels


class Showing:
    def __init__(self) -> None:
        self.on_screen: Callable[[list[Profile]], object] | None = None  # set it to have them looked up
        self._for_metrics: tuple[Snapshot, Snapshot] | None = None

    def for_metrics(self, snapshot: Snapshot) -> Snapshot:
        if self._for_metrics is None or self._for_metrics[0] is not snapshot:
            self._for_metrics = snapshot, hiding.for_metrics(snapshot)
        return self._for_metrics[1]

    def ask_about(self, profiles: list[Profile]) -> None:
        if self.on_screen:
            self.on_screen(profiles)

    async def prepare(
        self,
        response: web.StreamResponse,
        snapshot: Snapshot | None,
        history: History | None,
        signed_in: bool,
        patient: bool,
    ) -> None:
        if not (isinstance(response, web.Response) and response.content_type == "application/json"):
            return
        if not (isinstance(body := response.body, bytes) and hiding.has_profiles(snapshot, history)):
            return

        view, looking_up = await asyncio.to_thread(
            lambda: (msgspec.json.decode(body), hiding.looks_up(snapshot, history))
        )
        find = functools.partial(hiding.profiles_in, view, snapshot.profiles if snapshot else (), history)
        self.ask_about(profiles := await asyncio.to_thread(find))
        if patient and looking_up and self.on_screen and history and not signed_in:
            deadline = time.monotonic() + _LOOK_UP_SECONDS
            while hiding.unchecked(profiles) and time.monotonic() < deadline:
                await asyncio.sleep(0.2)
                profiles = await asyncio.to_thread(find)
        response.body = await asyncio.to_thread(
            lambda: msgspec.json.encode(hiding.shown(view, profiles, looking_up, signed_in))
        )
