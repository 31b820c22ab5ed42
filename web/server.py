"""The dashboard, the JSON API and /metrics, served from a thread beside the pipeline."""

import asyncio
import errno
import functools
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest

from ..agents.questions.asker import Asker
from ..agents.questions.consulting import Consult
from ..agents.views import Snapshot
from ..outputs import hiding
from ..outputs.history.labels import labels
from ..outputs.history.reader import History
from ..outputs.metrics import AlertSeries, Metrics
from ..outputs.notification_metrics import NotificationSeries
from ..streams.errors import UserError
from . import changes, connections, lookups, questions
from .access import Access, is_loopback
from .api import NOT_READY, TWEET_LISTS, document, feed_state
from .lookups import Lookup
from .page import page
from .report import report
from .showing import Showing

USUAL_ADDRESS = "127.0.0.1", 8000
_WATCH_SECONDS = 0.25
_MOST_QUESTIONS = 16  # that may wait for their turn
_LONGEST_ADDRESS = 1 << 16  # room for the longest query, percent-encoded
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",  # a deleted tweet must not live on in a cache
    "Content-Security-Policy": "frame-ancestors 'none'",  # the rest of the policy is in the page
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

# A client that sends nonsense gets a 400; it is no reason to put a traceback on the user's terminal.
_log = logging.getLogger(__name__)
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            reason = "another program is using that port"
        else:
            reason = os.strerror(error.errno) if error.errno and error.errno in errno.errorcode else "no such host"
        raise UserError(f"cannot listen on {host}:{port}: {reason}. Choose another address with --listen") from None


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


class Server:
    """A context manager. `latest` is called from the server's thread, and must only hand over a finished snapshot."""

    def __init__(
        self, address: tuple[str, int], latest: Callable[[], Snapshot | None], history: History | None = None
    ) -> None:
        self._address = address
        self._latest = latest
        self.history = history  # it may be set later
        self._queries = ThreadPoolExecutor(1, "queries")
        self.apply: changes.Apply | None = None  # set it if there is a pipeline to change
        self._changing = ThreadPoolExecutor(1, "changes")
        self.consult: Consult | None = None  # set it if there is a pipeline to ask
        self.turn: AbstractContextManager[Any] | None = None  # see `Asker`
        self._asking, self._questions_waiting = ThreadPoolExecutor(1, "questions"), 0
        self._page = page().encode()
        self.showing = Showing()
        self._alerts = AlertSeries()
        self._notifications = NotificationSeries()
        self._snapshot: Snapshot | None = None
        self._document: dict[str, Any] = {}
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        listener = _listen(*self._address)
        host, port = map(str, listener.getsockname()[:2])
        self._private = is_loopback(host)
        try:
            self._access = Access(self._private)
        except UserError:
            listener.close()
            raise
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.directions = self._access.directions(self.url)  # to be printed
        self._watch()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)], name="server", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()
        self._queries.shutdown(cancel_futures=True)
        self._changing.shutdown(cancel_futures=True)
        self._asking.shutdown(wait=False, cancel_futures=True)  # on Kafka, one may await a loop that has stopped

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[self._guard], handler_args={"max_line_size": _LONGEST_ADDRESS})
        app.router.add_get("/", self._dashboard)
        app.router.add_get("/report.html", self._report)
        app.router.add_get("/api/snapshot", self._whole)
        app.router.add_get("/api/tweets/{id:(?s:.+)}", self._tweet)
        for path, lookup in lookups.ROUTES.items():
            app.router.add_get(path, functools.partial(self._from_history, lookup))
        for method, path, read in changes.ROUTES:
            app.router.add_route(method, path, functools.partial(self._change, read))
        for method, path, question in questions.ROUTES:
            app.router.add_route(method, path, functools.partial(self._ask, question))
        app.router.add_get("/api/access", self._rights)
        app.router.add_get("/api/{part}", self._part)
        app.router.add_get("/healthz", self._alive)
        app.router.add_get("/readyz", self._ready)
        app.router.add_get("/metrics", self._metrics)
        runner = web.AppRunner(app, access_log=None, logger=_log, shutdown_timeout=1, handler_cancellation=True)
        await runner.setup()
        assert runner.server
        accepting = await connections.serve(runner.server, listener)
        try:
            while not self._stop.is_set():
                await asyncio.sleep(_WATCH_SECONDS)
                self._watch()
        finally:
            accepting.close()
            await runner.cleanup()

    def _watch(self) -> Snapshot | None:
        """Alerts are noted as they come, whether or not anybody is asking."""
        if (snapshot := self._latest()) is not None:
            snapshot = self.showing.for_metrics(snapshot)
            self._alerts.update(snapshot, time.monotonic())
            self._notifications.update(snapshot, time.monotonic())
        return snapshot

    def _current(self) -> dict[str, Any]:
        snapshot = self._latest()
        if snapshot is None:
            raise web.HTTPServiceUnavailable(reason="Starting")
        state = feed_state(snapshot, time.time())
        if snapshot is not self._snapshot or state != self._document["state"]:
            self._snapshot, self._document = snapshot, document(snapshot, state)
        return self._document

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            response = await self._access.handle(request, handler)
            patient = request.path != "/api/snapshot"  # which the page asks for again and again
            await self.showing.prepare(response, self._latest(), self.history, self._access.signs_in, patient)
        except web.HTTPException as error:
            response = _json({"error": error.reason}, error.status)
        except UserError as error:
            response = _json(*lookups.failure(error))
        response.headers.update(_HEADERS)
        if response.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if not self._private:
            response.enable_compression()
        return response

    async def _dashboard(self, request: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def _report(self, request: web.Request) -> web.Response:
        """The run so far, as one file to save."""
        if (snapshot := self._latest()) is None:
            raise web.HTTPServiceUnavailable(reason="Starting")
        text = await asyncio.get_running_loop().run_in_executor(self._queries, report, snapshot, self.history)
        return web.Response(text=text, content_type="text/html", charset="utf-8")

    async def _whole(self, request: web.Request) -> web.Response:
        return _json(self._current())

    async def _part(self, request: web.Request) -> web.Response:
        parts, name = self._current(), request.match_info["part"]
        if name not in parts:
            raise web.HTTPNotFound(reason=f"No such part. There are: snapshot, {', '.join(parts)}")
        return _json(parts[name])

    async def _look_up(self, request: web.Request, lookup: Lookup) -> Any:
        """Queries take turns in a thread of their own, so that the snapshot and the metrics never wait for one."""
        if (history := self.history) is None:
            raise web.HTTPServiceUnavailable(reason="There is no history yet")
        parameters = dict(request.query) | dict(request.match_info)
        return await asyncio.get_running_loop().run_in_executor(self._queries, lookup, history, parameters)

    async def _from_history(self, lookup: Lookup, request: web.Request) -> web.Response:
        if (found := await self._look_up(request, lookup)) is None:
            raise web.HTTPNotFound(reason="The history has nothing of that name")
        return _json(found)

    async def _tweet(self, request: web.Request) -> web.Response:
        """What the history knows and, while the tweet is in one of the snapshot's lists, what that does."""
        found = await self._look_up(request, lookups.tweet) if self.history else None
        parts = self._current()
        listed = (tweet for name in TWEET_LISTS for tweet in parts[name] if tweet["id"] == request.match_info["id"])
        live = next(listed, None)
        if found is None and live is None:
            raise web.HTTPNotFound(reason="The history has no such tweet")
        if found is None or live is None or found["deleted"]:
            return _json(live if found is None else found)
        return _json(
            found | live | {name: value for name, value in found.items() if value is not None} | {"live": True}
        )

    async def _rights(self, request: web.Request) -> web.Response:
        may_change = self.apply is not None and self._access.may_change(request)
        return _json({"may_change": may_change, "may_ask": self.consult is not None})

    async def _ask(self, question: questions.Question, request: web.Request) -> web.Response:
        """Questions take turns, since each holds up a stage for a moment."""
        if self.consult is None:
            if self.apply:
                raise web.HTTPServiceUnavailable(reason="Starting")
            raise web.HTTPConflict(reason="This server only shows results. Ask the run that makes them")
        body, given = await request.read(), dict(request.query) | dict(request.match_info)
        if self._questions_waiting >= _MOST_QUESTIONS:
            raise web.HTTPServiceUnavailable(reason="Too many questions are waiting. Ask again in a moment")
        asker = Asker(self.consult, functools.partial(self.history.read, labels) if self.history else None, self.turn)
        self._questions_waiting += 1
        try:
            answer = await asyncio.get_running_loop().run_in_executor(self._asking, question, asker, given, body)
        finally:
            self._questions_waiting -= 1
        if answer is None:
            raise web.HTTPNotFound(reason="The model knows nothing of that name")
        # The history, by which every answer is checked, may have lost a label that the state still knows.
        self.showing.ask_about(asker.profiles)
        looking_up = hiding.looks_up(self._latest(), None)
        return _json(hiding.shown(msgspec.to_builtins(answer), asker.profiles, looking_up, self._access.signs_in))

    async def _change(self, read: changes.Reader, request: web.Request) -> web.Response:
        """Changes take turns, so each is checked against a snapshot that has the one before."""
        if (apply := self.apply) is None:
            raise web.HTTPConflict(reason="This server only shows results. Send changes to the run that makes them")
        body = await request.read()

        def change() -> bool:
            if (snapshot := self._latest()) is None:
                raise web.HTTPServiceUnavailable(reason="Starting")
            return apply(changes.checked(read, request.match_info.get("name", ""), body, snapshot))

        applied = await asyncio.get_running_loop().run_in_executor(self._changing, change)
        return _json({"applied": applied}, 200 if applied else 202)

    async def _alive(self, request: web.Request) -> web.Response:
        return _json({"alive": True})

    async def _ready(self, request: web.Request) -> web.Response:
        snapshot = self._latest()
        state = feed_state(snapshot, time.time())
        ready = state not in NOT_READY
        problem = snapshot.health.problem if snapshot else ""
        return _json({"ready": ready, "state": state, "problem": problem}, 200 if ready else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        snapshot = self._watch()
        metrics = Metrics(
            snapshot, feed_state(snapshot, time.time()), self._alerts.labels(), self._notifications.metric()
        )
        return web.Response(body=generate_latest(metrics), headers={"Content-Type": _METRICS_TYPE})


def serving(stack: ExitStack, address: tuple[str, int] | None, latest: Callable[[], Snapshot | None]) -> Server:
    """A server at the address given, or else at the usual one or, if that is taken, at a free port."""
    try:
        return stack.enter_context(Server(address or USUAL_ADDRESS, latest))
    except UserError:
        if address:
            raise
        return stack.enter_context(Server((USUAL_ADDRESS[0], 0), latest))
