"""Loopback servers that speak Jetstream, Bluesky's AppView and X's filtered stream, and misbehave to a script.

Each takes a list with one entry for each connection or request that it will get. After the last it behaves well.
"""

import asyncio
import functools
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from aiohttp import web
from backports import zstd
from wowcast.streams.events import Event, Kind

START = 1_783_175_000
TOKEN = "AAAA%2Fmade-up-token"
PATHS = {1: "/subscribe", 2: "/xrpc/network.bsky.jetstream.subscribeEvents"}
POST, REPOST, LIKE, FOLLOW = (f"app.bsky.{name}" for name in ("feed.post", "feed.repost", "feed.like", "graph.follow"))
DICTIONARY = "/xrpc/network.bsky.jetstream.getZstdDictionary"
PROFILE = "app.bsky.actor.profile"
HIDE = "!no-unauthenticated"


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


def post(user, rkey, text, **more):
    return commit(user, POST, rkey, text=text, **more)


def strong_ref(author, rkey, collection=POST):
    return {"uri": uri(author, rkey, collection), "cid": "baf"}


def reply(user, text, author, rkey):
    return post(user, f"re{author}{rkey}", text, reply=dict.fromkeys(("root", "parent"), strong_ref(author, rkey)))


def quote(user, text, author, rkey):
    embed = {"$type": "app.bsky.embed.record", "record": strong_ref(author, rkey)}
    return post(user, f"qt{author}{rkey}", text, embed=embed)


def card(title, description=""):
    external = {"uri": "https://news.example/1", "title": title, "description": description}
    return {"$type": "app.bsky.embed.external", "external": external}


def changed(entry, **fields):
    return entry | {"commit": entry["commit"] | fields}


def identity(user, handle):
    return {"did": f"did:plc:{user}", "identity": {"did": f"did:plc:{user}", "handle": handle}}


def resync(user, *entries):
    """Version 2 sends these again, with the resync's revision. Version 1 sends none of it."""
    sync = {"did": f"did:plc:{user}", "sync": {"did": f"did:plc:{user}", "rev": "3sync"}}
    return [entry | {"modern": True} for entry in (sync, *(changed(entry, rev="3sync") for entry in entries))]


def reaction(collection, user, author, rkey, **more):
    return commit(user, collection, f"on{author}{rkey}", subject=strong_ref(author, rkey), **more)


@functools.cache
def dictionary(number=0):
    samples = [json.dumps(reaction(LIKE, f"reader{n}", f"author{number}", n)).encode() for n in range(200)]
    return zstd.train_dict(samples, 1024)


def closed_account(user):
    return {"did": f"did:plc:{user}", "account": {"active": False, "status": "deleted"}}


class Jetstream:
    """Entry n of `log` has the sequence number n + 1 and, unless it has an `at`, the time `start` + n * step.

    A script's entry is an HTTP status, or a pair: what to make of the frames that are due, and how to end. While it
    stalls, it sends what is added to the log. Like the real one, it takes a time back to the start of a `segment`.
    """

    def __init__(self, log, script=(), step=1.0, floor=0, clamps=True, segment=1, start=START):
        self.log, self.script, self.step, self.floor, self.clamps = log, list(script), step, floor, clamps
        self.segment, self.start = segment, start
        self.dictionary = dictionary()  # None for a server that does not compress
        self.requests = []

    @contextmanager
    def running(self, version):
        routes = [web.get(path, self._subscribe) for path in PATHS.values()]
        with serving([*routes, web.get(DICTIONARY, self.give_dictionary)]) as address:
            yield f"ws://{address}{PATHS[version]}"

    async def give_dictionary(self, request):
        return web.Response(body=self.dictionary.dict_content) if self.dictionary else web.Response(status=404)

    def _micros(self, n):
        return round((self.start + n * self.step) * 1e6)

    def frame(self, n, modern):
        entry = dict(self.log[n])
        micros = round(entry.pop("at") * 10**6) if "at" in entry else self._micros(n)
        kind = next(kind for kind in ("commit", "account", "identity", "sync") if kind in entry)
        entry.pop("modern", None)
        if not modern:
            return json.dumps({"time_us": micros, "kind": kind, **entry})
        head = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": n + 1, "time": iso(micros / 1e6)}
        return json.dumps({"$type": "message", "payload": head | entry.pop("commit", {}) | entry})

    def _frames(self, places, modern, wanted):
        entries = ((n, self.log[n]) for n in places if modern or "modern" not in self.log[n])
        return [
            self.frame(n, modern)
            for n, entry in entries
            if "commit" not in entry or entry["commit"]["collection"] in wanted
        ]

    async def _subscribe(self, request):
        self.requests.append(request.query)
        modern, cursor = request.path == PATHS[2], int(request.query.get("cursor", 0))
        compressed = request.query.get("zstdDictionary")
        if compressed and int(compressed) != (self.dictionary and self.dictionary.dict_id):
            return web.json_response({"error": "UnknownZstdDictionary"}, status=400)
        act = self.script.pop(0) if self.script else (list, "stall")
        if isinstance(act, int):
            return web.json_response({"error": "No"}, status=act)
        if modern and "wantedCollections" in request.query:
            return web.json_response({"error": "InvalidRequest"}, status=400)
        by_seq = modern and cursor < 1e15
        first = cursor - 1 if by_seq else sum(self._micros(n) < cursor for n in range(len(self.log)))
        first -= 0 if by_seq else first % self.segment
        frames = []
        if cursor and first < self.floor and modern:
            if by_seq or not self.clamps:
                return web.json_response({"error": "CursorTooOld", "message": "below the floor"}, status=400)
            info = {"$type": "network.bsky.jetstream.subscribeEvents#info", "name": "OutdatedCursor"}
            frames.append(json.dumps({"$type": "message", "payload": info}))
        wanted, sent = request.query.getall("collections" if modern else "wantedCollections", []), len(self.log)
        frames += self._frames(range(max(first, self.floor), sent), modern, wanted)
        socket = web.WebSocketResponse(protocols=["xrpc.v1.json"] if modern else [], compress=not modern)
        await socket.prepare(request)

        async def send(frames):
            for frame in frames:
                if compressed:
                    await socket.send_bytes(zstd.compress(frame.encode(), zstd_dict=self.dictionary.as_digested_dict))
                else:
                    await socket.send_str(frame)

        mangle, ending = act
        await send(mangle(frames))
        if ending == "too slow":
            await send([json.dumps({"$type": "error", "error": "ConsumerTooSlow"})])
        while ending == "stall":
            await socket.ping()
            await asyncio.sleep(0.05)
            added, sent = range(sent, len(self.log)), len(self.log)
            await send(self._frames(added, modern, wanted))
        if ending == "drop":
            request.transport.close()
        return socket


class AppView:
    """It knows every account did:plc:NAME, as NAME.example, but for those that are `gone`.

    A script's entry is an HTTP status, "stall" or "nonsense". `posts` are entries of a Jetstream log.
    """

    def __init__(self, script=(), posts=(), hidden=(), followers=None, gone=()):
        self.script, self.hidden, self.followers, self.gone = list(script), hidden, followers or {}, gone
        self.posts = {uri(each["did"][8:], each["commit"]["rkey"]): each for each in posts}
        self.requests = []  # the time, the method and the names

    @contextmanager
    def running(self):
        with serving([web.get("/xrpc/app.bsky.{group}.{method}", self._answer)]) as address:
            yield f"http://{address}"

    def asked(self, method):
        return [name for _, asked, names in self.requests if asked == method for name in names]

    def _profile(self, user, detailed=False):
        did = f"did:plc:{user}"
        labels = [{"src": did, "uri": uri(user, "self", PROFILE), "val": HIDE, "cts": iso(START)}]
        view = {"did": did, "handle": f"{user}.example", "labels": labels * (user in self.hidden)}
        return view | ({"followersCount": len(self.followers.get(user, ())) or 1000 + len(user)} if detailed else {})

    def _post(self, address):
        entry = self.posts[address]
        record = entry["commit"]["record"]
        author = self._profile(entry["did"][8:])
        return {"uri": address, "cid": "baf", "author": author, "record": record, "indexedAt": iso(START - 600)}

    async def _answer(self, request):
        method, query = request.match_info["method"], request.query
        names = query.getall({"getProfiles": "actors", "getPosts": "uris", "getFollowers": "actor"}[method])
        self.requests.append((time.monotonic(), method, names))
        act = self.script.pop(0) if self.script else None
        if isinstance(act, int):
            return web.json_response({"error": "No"}, status=act, headers={"Retry-After": "1"} if act == 429 else {})
        if act:
            await asyncio.sleep(3600 * (act == "stall"))
            return web.Response(text="<html>")
        limit = int(query.get("limit", 50))
        if len(names) > 25 or limit > 100 or not all("." in name or name.startswith("did:") for name in names):
            return web.json_response({"error": "InvalidRequest"}, status=400)
        users = [name.removeprefix("did:plc:").removesuffix(".example") for name in names]
        if method == "getProfiles":
            return web.json_response(
                {"profiles": [self._profile(user, True) for user in users if user not in self.gone]}
            )
        if method == "getPosts":
            return web.json_response({"posts": [self._post(name) for name in names if name in self.posts]})
        first, followers = int(query.get("cursor", 0)), self.followers.get(users[0], [])
        page = {
            "subject": self._profile(users[0]),
            "followers": [*map(self._profile, followers[first : first + limit])],
        }
        return web.json_response(page | ({"cursor": str(first + limit)} if first + limit < len(followers) else {}))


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

    def __init__(self, script, rules=({"id": "1", "value": "goal"},), headers=None, title="Refused"):
        self.script, self.rules, self.headers = list(script), list(rules), headers
        self.title = title
        self.requests, self.hung_up = [], threading.Event()

    @contextmanager
    def running(self):
        path = "/2/tweets/search/stream"
        with serving([web.get(path, self._stream), web.route("*", path + "/rules", self._rules)]) as address:
            yield f"http://{address}{path}"

    def _refusal(self, request, status):
        """Like some gateways, it quotes the request."""
        body = {"title": self.title, "detail": request.headers.get("Authorization")}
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
