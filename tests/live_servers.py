"""Loopback servers that speak Jetstream and X's filtered stream, and misbehave to a script.

Each takes a list with one entry for each connection that it will get. After the last it behaves well.
"""

import asyncio
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from aiohttp import web
from wowcast.streams.events import Event, Kind

START = 1_783_175_000
TOKEN = "AAAA%2Fmade-up-token"
PATHS = {1: "/subscribe", 2: "/xrpc/network.bsky.jetstream.subscribeEvents"}
POST, REPOST, LIKE, FOLLOW = (f"app.bsky.{name}" for name in ("feed.post", "feed.repost", "feed.like", "graph.follow"))


@contextmanager
def serving(routes):
    """Gives HOST:PORT."""
    app, loop = web.Application(), asyncio.new_event_loop()
    app.add_routes(routes)
    runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def uri(user, rkey, collection=POST):
    return f"at://did:plc:{user}/{collection}/{rkey}"


def commit(user, collection, rkey, **record):
    """With no record, a delete. The client's clock is always absurd."""
    body = {"rev": "3k", "operation": "create" if record else "delete", "collection": collection, "rkey": str(rkey)}
    record = {"record": {"$type": collection, "createdAt": "2093-01-01T00:00:00Z", **record}} if record else {}
    return {"did": f"did:plc:{user}", "commit": body | record}


def post(user, rkey, text):
    return commit(user, POST, rkey, text=text)


def reaction(collection, user, author, rkey):
    return commit(user, collection, f"on{author}{rkey}", subject={"uri": uri(author, rkey), "cid": "baf"})


def closed_account(user):
    return {"did": f"did:plc:{user}", "account": {"active": False, "status": "deleted"}}


class Jetstream:
    """Entry n of `log` has the sequence number n + 1 and, unless it has an `at`, the time START + n * step.

    A script's entry is an HTTP status, or a pair: what to make of the frames that are due, and how to end.
    """

    def __init__(self, log, script=(), step=1.0, floor=0, clamps=True):
        self.log, self.script, self.step, self.floor, self.clamps = log, list(script), step, floor, clamps
        self.requests = []

    @contextmanager
    def running(self, version):
        with serving([web.get(path, self._subscribe) for path in PATHS.values()]) as address:
            yield f"ws://{address}{PATHS[version]}"

    def _micros(self, n):
        return round((START + n * self.step) * 1e6)

    def _frame(self, n, modern):
        entry = dict(self.log[n])
        micros = entry.pop("at") * 10**6 if "at" in entry else self._micros(n)
        kind = "commit" if "commit" in entry else "account"
        if not modern:
            return json.dumps({"time_us": micros, "kind": kind, **entry})
        head = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": n + 1, "time": iso(micros / 1e6)}
        return json.dumps({"$type": "message", "payload": head | entry.pop("commit", {}) | entry})

    async def _subscribe(self, request):
        self.requests.append(request.query)
        modern, cursor = request.path == PATHS[2], int(request.query.get("cursor", 0))
        act = self.script.pop(0) if self.script else (list, "stall")
        if isinstance(act, int):
            return web.json_response({"error": "No"}, status=act)
        if modern and "wantedCollections" in request.query:
            return web.json_response({"error": "InvalidRequest"}, status=400)
        by_seq = modern and cursor < 1e15
        first = cursor - 1 if by_seq else sum(self._micros(n) < cursor for n in range(len(self.log)))
        frames = []
        if cursor and first < self.floor and modern:
            if by_seq or not self.clamps:
                return web.json_response({"error": "CursorTooOld", "message": "below the floor"}, status=400)
            info = {"$type": "network.bsky.jetstream.subscribeEvents#info", "name": "OutdatedCursor"}
            frames.append(json.dumps({"$type": "message", "payload": info}))
        wanted = request.query.getall("collections" if modern else "wantedCollections", [])
        for n in range(max(first, self.floor), len(self.log)):
            if "commit" not in self.log[n] or self.log[n]["commit"]["collection"] in wanted:
                frames.append(self._frame(n, modern))
        socket = web.WebSocketResponse(protocols=["xrpc.v1.json"] if modern else [], compress=False)
        await socket.prepare(request)
        mangle, ending = act
        for frame in mangle(frames):
            await socket.send_str(frame)
        if ending == "too slow":
            await socket.send_json({"$type": "error", "error": "ConsumerTooSlow"})
        while ending == "stall":
            await socket.ping()
            await asyncio.sleep(0.05)
        if ending == "drop":
            request.transport.close()
        return socket


def x_post(n, text="goal", author="7", retweet_of=None, at=None, spelling="tweets"):
    data = {"id": str(n), "text": text, "author_id": author, "created_at": iso(at or START + n)}
    users = [{"id": author, "username": f"user{author}", "public_metrics": {"followers_count": 120}}]
    line = {"data": data | {"edit_history_tweet_ids": [str(n)]}, "includes": {"users": users}, "matching_rules": []}
    if retweet_of:
        metrics = {"retweet_count" if spelling == "tweets" else "repost_count": 9}
        line["data"][f"referenced_{spelling}"] = [{"type": "retweeted", "id": retweet_of["data"]["id"]}]
        line["includes"][spelling] = [retweet_of["data"] | {"public_metrics": metrics}]
        users += retweet_of["includes"]["users"]
    return line


class X:
    """A script's entry is an HTTP status, or a list of posts and bytes that may end in "stall", "drop" or "idle"."""

    def __init__(self, script, rules=({"id": "1", "value": "goal"},), headers=None):
        self.script, self.rules, self.headers = list(script), list(rules), headers
        self.requests, self.hung_up = [], threading.Event()

    @contextmanager
    def running(self):
        path = "/2/tweets/search/stream"
        with serving([web.get(path, self._stream), web.route("*", path + "/rules", self._rules)]) as address:
            yield f"http://{address}{path}"

    def _refusal(self, request, status):
        """Like some gateways, it quotes the request."""
        body = {"title": "Refused", "detail": request.headers.get("Authorization")}
        return web.json_response(body, status=status, headers=self.headers)

    async def _rules(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._refusal(request, 401)
        change = await request.json() if request.method == "POST" else {}
        if bad := [rule["value"] for rule in change.get("add", ()) if "nonsense:" in rule["value"]]:
            return web.json_response({"errors": [{"title": "UnprocessableEntity", "value": bad[0]}]})
        self.rules = [rule for rule in self.rules if rule["id"] not in change.get("delete", {}).get("ids", ())]
        self.rules += [rule | {"id": "id of " + rule["value"]} for rule in change.get("add", ())]
        return web.json_response({"meta": {}} | ({"data": self.rules} if self.rules else {}))

    async def _stream(self, request):
        self.requests.append(request.query)
        act = self.script.pop(0) if self.script else ["idle"]
        if isinstance(act, int) or request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._refusal(request, act if isinstance(act, int) else 401)
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            for step in act:
                if step == "drop":
                    await asyncio.sleep(0.05)
                    request.transport.close()
                elif step in ("stall", "idle"):
                    while True:
                        await response.write(b"\r\n" if step == "idle" else b"")
                        await asyncio.sleep(0.05)
                else:
                    await response.write(step if isinstance(step, bytes) else json.dumps(step).encode() + b"\r\n")
        finally:
            self.hung_up.set()
        return response


class Waits(list):
    """In place of `asyncio.sleep`: it notes how long a connector meant to wait."""

    async def __call__(self, seconds):
        self.append(seconds)
        await asyncio.sleep(0)


class Listened:
    """All that a source gave until `enough(self)`, or until it ended."""

    def __init__(self, source, enough=lambda heard: False, cursor=""):
        self.chunks, self.events, self.ticks = [], [], []
        reading, deadline = source.read(cursor), time.monotonic() + 60
        for chunk in reading:
            *events, tick = (Event(**row) for row in chunk.events.to_pylist())
            assert tick.kind == Kind.TICK
            self.chunks.append(chunk)
            self.events += events
            self.ticks.append(tick.time)
            if enough(self):
                break
            assert time.monotonic() < deadline, self.problems
        reading.close()

    @property
    def texts(self):
        return [event.text for event in self.events if event.kind == Kind.TWEET]

    @property
    def gaps(self):
        return sum(chunk.gaps for chunk in self.chunks)

    @property
    def problems(self):
        return [chunk.problem for chunk in self.chunks if chunk.problem]

    @property
    def reasons(self):
        return [reject.reason for chunk in self.chunks for reject in chunk.rejects]


def until(text):
    return lambda heard: text in heard.texts
