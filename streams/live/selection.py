"""Picks from Bluesky's whole stream what concerns the matched posts, and says whom an unfollow is of.

A repost, like or delete has no text, and an unfollow no target, so both need a memory of earlier events. It is in
SQLite so that it can outlive the process: a post that matched last week may be deleted today.
"""

import math
import sqlite3
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import xxhash

from ..errors import UserError
from ..events import REMOVALS, Event, Kind

MAX_KEYS = 10_000_000  # of posts and people; the oldest go first
MAX_FOLLOWS = 2_000_000
_EARLY = 50_000  # events that are held in case the post that they are about is still to come, or to be looked up
_PURGE_SECONDS = 60  # between scans for the follows of erased people
_COMMIT_SECONDS = 5  # while everything is taken, when a crash can cost only some unfollows
_OF_FOLLOWS = frozenset((Kind.FOLLOW, Kind.UNFOLLOW, Kind.ERASE))
_SETUP = """
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS known (key INTEGER UNIQUE);
    CREATE TABLE IF NOT EXISTS follows (record INTEGER UNIQUE, reader INTEGER, author TEXT);
    CREATE TABLE IF NOT EXISTS erased (reader INTEGER, author TEXT);
"""


class Interest(NamedTuple):
    matches: Callable[[list[Event]], Sequence[bool]] | None = None  # for posts and their texts. None takes all
    accounts: frozenset[str] = frozenset()  # the handles and ids that this depends on
    followed: frozenset[str] = frozenset()  # those of them whose posts are wanted


def _key(role: str, name: str) -> int:
    return xxhash.xxh3_64_intdigest(f"{role} {name}".encode()) >> 1


class _Early:
    """The latest events that were not selected, by the post that they are about."""

    def __init__(self) -> None:
        self._order: deque[tuple[str, Event]] = deque()
        self._about: dict[str, list[Event]] = {}
        self._erased: OrderedDict[str, float] = OrderedDict()

    def hold(self, post: str, event: Event) -> None:
        self._order.append((post, event))
        self._about.setdefault(post, []).append(event)
        if len(self._order) > _EARLY:
            post, event = self._order.popleft()
            if (held := self._about.get(post)) and held[0] is event:
                del held[0]
                if not held:
                    del self._about[post]

    def erase(self, erasure: Event) -> None:
        self._erased[erasure.user] = erasure.time
        if len(self._erased) > _EARLY:
            self._erased.popitem(last=False)

    def release(self, post: str) -> list[Event]:
        return [event for event in self._about.pop(post, ()) if not event.time <= self._erased.get(event.user, -1)]


class Selection:
    """It remembers by role: a post that "matched", any "post", repost or like that was let through, the people who
    were "active" in those, and those who were only "named"."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._early = _Early()
        self._everything = False
        self._committed_at = self._purged_at = -math.inf

    @contextmanager
    def opened(self, resuming: bool = False) -> Iterator[Self]:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path or ":memory:", check_same_thread=False)) as self._memory:
                (version,) = self._memory.execute("PRAGMA user_version").fetchone()
                self._memory.executescript(_SETUP)
                # If anything was let through that is not remembered, every delete and erasure has to be.
                self._set_complete(version == 1 or not (version or resuming))
                try:
                    yield self
                finally:
                    _purge(self._memory)
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self._path} cannot be used: {error}") from None

    def _set_complete(self, complete: bool) -> None:
        self._complete = complete
        self._memory.execute(f"PRAGMA user_version = {1 if complete else 2}")

    def has_post(self, post: str) -> bool:
        return self._everything or self._knows("post", post)

    def select(self, events: list[Event], interest: Interest, asked_for: bool = False) -> list[Event]:
        """Profiles and follows that were `asked_for` are let through whoever they are of."""
        self._everything = interest.matches is None
        chosen: list[Event] = []
        if interest.matches is None:
            chosen = [event for event in events if event.kind not in _OF_FOLLOWS or self._keep_follows(event)]
        else:
            posts = [event for event in events if event.kind == Kind.TWEET or event.kind == Kind.TEXT]
            found = zip(posts, interest.matches(posts) if posts else (), strict=True)
            matched = {id(post) for post, matches in found if matches}
            for event in events:
                given = asked_for and event.kind in (Kind.PROFILE, Kind.FOLLOW)
                self._sift(event, given or id(event) in matched, chosen)
        self._save(bool(chosen))
        return chosen

    def _save(self, added: bool) -> None:
        now, was_complete = time.monotonic(), self._complete
        if added:
            self._trim("follows", MAX_FOLLOWS)
            if (self._trim("known", MAX_KEYS) or self._everything) and self._complete:
                self._set_complete(False)
        if now > self._purged_at + _PURGE_SECONDS:
            self._purged_at = now
            _purge(self._memory)
        if was_complete or not self._everything or now > self._committed_at + _COMMIT_SECONDS:
            self._committed_at = now
            self._memory.commit()

    def _trim(self, table: str, limit: int) -> int:
        oldest = f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?"
        return self._memory.execute(oldest, (limit,)).rowcount

    def _knows(self, role: str, name: str) -> bool:
        return self._memory.execute("SELECT 1 FROM known WHERE key = ?", (_key(role, name),)).fetchone() is not None

    def _learn(self, role: str, *names: str) -> None:
        self._memory.executemany("INSERT OR IGNORE INTO known VALUES (?)", [(_key(role, name),) for name in names])

    def _keep_follows(self, event: Event) -> bool:
        """False for an unfollow of we know not whom."""
        if event.kind == Kind.FOLLOW and event.id:
            row = _key("follow", event.id), _key("active", event.user), event.ref_user
            self._memory.execute("INSERT OR REPLACE INTO follows VALUES (?, ?, ?)", row)
        elif event.kind == Kind.UNFOLLOW:
            found = self._memory.execute("SELECT author FROM follows WHERE record = ?", (_key("follow", event.id),))
            (event.ref_user,) = found.fetchone() or ("",)
            return bool(event.ref_user)
        elif event.kind == Kind.ERASE:
            _note_erased(self._memory, event.user)
        return True

    def _sift(self, event: Event, matched: bool, chosen: list[Event]) -> None:
        if event.kind == Kind.ERASE:
            self._early.erase(event)
        if not (matched or self._is_wanted(event)):
            for post in filter(None, (event.quote_of, event.reply_to) if event.kind == Kind.TWEET else (event.ref_id,)):
                self._early.hold(post, event)
        elif self._keep_follows(event):
            self._remember(event, matched)
            chosen.append(event)
            if event.kind == Kind.TEXT or event.kind <= Kind.RETWEET:  # a repost may have been taken back already
                for early in self._early.release(event.ref_id if event.kind == Kind.TEXT else event.id):
                    self._sift(early, False, chosen)

    def _is_wanted(self, event: Event) -> bool:
        match event.kind:
            case Kind.LIKE | Kind.RETWEET | Kind.TEXT:
                return self._knows("post", event.ref_id)
            case Kind.TWEET:
                return any(post and self._knows("matched", post) for post in (event.quote_of, event.reply_to))
            case Kind.FOLLOW:
                return self._knows("active", event.user) or self._knows("active", event.ref_user)
            case Kind.UNLIKE:
                return self._knows("post", event.id)
            case kind if kind == Kind.UNFOLLOW or (kind in REMOVALS and not self._complete):
                return True
            case Kind.DELETE:
                return self._knows("post", event.ref_id)
        return self._knows("active", event.user) or self._knows("named", event.user)

    def _remember(self, event: Event, matched: bool) -> None:
        if event.kind <= Kind.LIKE or event.kind == Kind.TEXT:
            post, user = (event.ref_id, event.ref_user) if event.kind == Kind.TEXT else (event.id, event.user)
            self._learn("active", user)
            self._learn("post", post)  # a repost or a like is taken back by deleting it
            self._learn("named", *event.mentions)
            if matched:
                self._learn("matched", post)
        elif event.kind == Kind.FOLLOW:
            self._learn("named", event.user)
            self._learn("active" if matched else "named", event.ref_user)
        elif event.kind == Kind.PROFILE:
            self._learn("named", event.user)


def _note_erased(memory: sqlite3.Connection, user: str) -> None:
    memory.execute("INSERT INTO erased VALUES (?, ?)", (_key("active", user), user))


def _purge(memory: sqlite3.Connection) -> None:
    if memory.execute("SELECT 1 FROM erased").fetchone():
        theirs = "reader IN (SELECT reader FROM erased) OR author IN (SELECT author FROM erased)"
        memory.execute(f"DELETE FROM follows WHERE {theirs}")
        memory.execute("DELETE FROM erased")
    memory.commit()


def memory_in(state: Path | str) -> Path:
    return Path(state, "bluesky.sqlite")


def erase_follows(state: Path | str, user: str) -> None:
    """For `wowcast erase`: the follows are all that this memory holds by name."""
    if memory_in(state).exists():
        with closing(sqlite3.connect(memory_in(state))) as memory, memory:
            memory.executescript(_SETUP)
            _note_erased(memory, user)
            _purge(memory)
