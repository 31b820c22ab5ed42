"""Bluesky's public AppView, as a service whose messages are the answers to what it has been asked."""

import asyncio
import contextlib
import itertools
import math
import re
import threading
import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from ..events import Event, Kind
from ..formats.bluesky import PostView, Profile, asks_to_hide
from .service import Dropped, Heard, Refused, whole_body

T = TypeVar("T")
ADDRESS = "https://public.api.bsky.app"
ACCOUNT = "did:web:api.bsky.app"
MOST_FOLLOWERS = 10_000  # of each watched account
_MOST_FOLLOWERS_IN_ALL = 500_000
_BATCH, _PAGE = 25, 100  # the lexicons' limits
_REQUESTS_A_SECOND = 5
_PAGE_SECONDS = 0.3  # between pages of followers, which leaves room for what is urgent
_WAITING = 2000  # of each kind; past that, the least urgent is forgotten
_STALL_SECONDS = 5.0
_LONGEST_WAIT = 60.0
# One malformed name would have the whole batch refused.
_DID = r"did:[a-z]{1,20}:[\w.:%-]{0,200}[\w.-]"
_ACTOR = re.compile(rf"{_DID}|(?=.{{1,253}}$)([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?", re.ASCII)
_POST = re.compile(rf"at://{_DID}/app\.bsky\.feed\.post/[\w.:~-]{{1,100}}", re.ASCII)


class _Answer(msgspec.Struct):
    profiles: list[msgspec.Raw] = []
    posts: list[msgspec.Raw] = []
    followers: list[msgspec.Raw] = []
    cursor: str | None = None


class _Queue:
    """Names to ask for, the latest first. Any thread may add to it."""

    def __init__(self, valid: re.Pattern[str]) -> None:
        self._valid = valid
        self._names: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, name: str, urgent: bool = True) -> bool:
        """False if the AppView could not have such a name."""
        if not self._valid.fullmatch(name):
            return False
        with self._lock:
            if urgent or name not in self._names:
                self._names[name] = None
                self._names.move_to_end(name, last=not urgent)
            if len(self._names) > _WAITING:
                self._names.popitem()
        return True

    def first(self) -> list[str]:
        with self._lock:
            return list(itertools.islice(self._names, _BATCH))

    def remove(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in names:
                self._names.pop(name, None)


def _readable(items: list[msgspec.Raw], kind: type[T], read: Callable[[T], list[Event]]) -> list[Event]:
    """One bad item does not cost the rest."""
    events = []
    for item in items:
        with contextlib.suppress(ValueError, RecursionError):
            events += read(msgspec.json.decode(item, type=kind))
    return events


def _profile(view: Profile) -> list[Event]:
    user, handle, followers = view.described()
    return [Event(Kind.PROFILE, user=user, handle=handle, followers=followers, hidden=int(asks_to_hide(view.labels)))]


def _post(view: PostView) -> list[Event]:
    post = view.event()
    named = {"id": "", "user": "", "handle": "", "followers": -1, "mentions": ()}
    original = {"ref_id": post.id, "ref_user": post.user, "ref_time": post.time}
    text = msgspec.structs.replace(post, kind=Kind.TEXT, time=math.nan, **named, **original)
    return [*(_profile(view.author) if view.author else ()), text]


class AppView:
    """Its events have no time. A name stays in its queue until it has been answered."""

    name = "Bluesky's AppView"
    finished = False

    def __init__(self, address: str = ADDRESS, most_followers: int = MOST_FOLLOWERS) -> None:
        self._address, self._most_followers = URL(address), most_followers
        self.profiles, self.posts = _Queue(_ACTOR), _Queue(_POST)
        self._audiences: deque[tuple[str, str, int]] = deque()  # an account, its next page, and how many are left
        self._followers_left = _MOST_FOLLOWERS_IN_ALL
        self._turns = deque([self._ask_profiles, self._ask_posts, self._ask_followers])
        self._asked_at = deque([-math.inf], maxlen=_REQUESTS_A_SECOND)
        self._failures = 0

    def want_followers(self, account: str) -> None:
        if self._most_followers:
            self._audiences.append((account, "", self._most_followers))

    async def listen(self, session: aiohttp.ClientSession) -> AsyncIterator[Heard]:
        while True:
            for _ in range(len(self._turns)):
                self._turns.rotate(-1)  # first, so that a request which keeps failing holds up no other kind
                if heard := await self._turns[-1](session):
                    self._failures = 0
                    yield heard
            await asyncio.sleep(0.04)

    async def _get(self, session: aiohttp.ClientSession, method: str, query: list[tuple[str, str]]) -> _Answer:
        if len(self._asked_at) == _REQUESTS_A_SECOND:
            await asyncio.sleep(self._asked_at[0] + 1 - time.monotonic())
        self._asked_at.append(time.monotonic())
        request = session.get(self._address / "xrpc" / f"app.bsky.{method}", params=query, allow_redirects=False)
        try:
            async with asyncio.timeout(_STALL_SECONDS), request as response:
                return msgspec.json.decode(await whole_body(response), type=_Answer)
        except Refused as refusal:
            if refusal.status != 400:  # which is the answer for an account that is gone
                raise
            return _Answer()
        except (ValueError, RecursionError):
            raise Dropped("its answer is unreadable") from None

    async def _ask_profiles(self, session: aiohttp.ClientSession) -> Heard | None:
        if not (names := self.profiles.first()):
            return None
        answer = await self._get(session, "actor.getProfiles", [("actors", name) for name in names])
        self.profiles.remove(names)
        events = _readable(answer.profiles, Profile, _profile)
        found = {name for event in events for name in (event.user, event.handle.lower())}
        return Heard([*events, *(Event(Kind.PROFILE, handle=name) for name in names if name not in found)])

    async def _ask_posts(self, session: aiohttp.ClientSession) -> Heard | None:
        if not (uris := self.posts.first()):
            return None
        answer = await self._get(session, "feed.getPosts", [("uris", uri) for uri in uris])
        self.posts.remove(uris)
        return Heard(_readable(answer.posts, PostView, _post))

    async def _ask_followers(self, session: aiohttp.ClientSession) -> Heard | None:
        """A page for each account in turn."""
        if not (self._audiences and self._followers_left > 0) or time.monotonic() < self._asked_at[-1] + _PAGE_SECONDS:
            return None
        account, cursor, left = self._audiences[0]
        size = min(left, _PAGE)
        query = [("actor", account), ("limit", str(size)), *([("cursor", cursor)] if cursor else ())]
        answer = await self._get(session, "graph.getFollowers", query)
        self._audiences.popleft()
        self._followers_left -= len(answer.followers)
        if answer.cursor and left > size:  # a page may be short, or even empty, and yet not be the last
            self._audiences.append((account, answer.cursor, left - size))

        def follow(view: Profile) -> list[Event]:
            return [Event(Kind.FOLLOW, user=view.described()[0], ref_user=account)]

        return Heard(_readable(answer.followers[:size], Profile, follow))

    def wait_after(self, error: Exception) -> float:
        self._failures += 1
        wait = min(2.0 ** min(self._failures - 1, 10), _LONGEST_WAIT)
        if not isinstance(error, Refused):
            return wait
        return max(wait, error.retry_after, min(error.until_reset("RateLimit-Reset"), 3600))
