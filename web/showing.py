"""The last step of every JSON answer: handles go in and, unless the viewer is signed in, hidden accounts go out."""

import asyncio
from collections.abc import Callable

import msgspec
from aiohttp import web

from ..agents.views import Profile, Snapshot
from ..outputs import hiding
from ..outputs.history.reader import History


class Showing:
    def __init__(self) -> None:
        self.on_screen: Callable[[list[Profile]], object] = lambda _: None  # set it to have them looked up
        self._for_metrics: tuple[Snapshot, Snapshot] | None = None

    def for_metrics(self, snapshot: Snapshot) -> Snapshot:
        if self._for_metrics is None or self._for_metrics[0] is not snapshot:
            self._for_metrics = snapshot, hiding.for_metrics(snapshot)
        return self._for_metrics[1]

    async def prepare(
        self, response: web.StreamResponse, snapshot: Snapshot | None, history: History | None, signed_in: bool
    ) -> None:
        if not (isinstance(response, web.Response) and response.content_type == "application/json"):
            return
        if not (isinstance(body := response.body, bytes) and hiding.has_profiles(snapshot, history)):
            return

        def prepared() -> bytes:
            view = msgspec.json.decode(body)
            profiles = hiding.profiles_in(view, snapshot.profiles if snapshot else (), history)
            self.on_screen(profiles)
            return msgspec.json.encode(hiding.shown(view, profiles, signed_in))

        response.body = await asyncio.to_thread(prepared)
