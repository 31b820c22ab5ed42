"""Picks from Bluesky's whole stream what concerns the matched posts, and says whom an unfollow is of.

A repost, like or delete has no text, and an unfollow no target, so both need a memory of earlier events. It is in
SQLite so that it can outlive the process: a post that matched last week may be deleted today.
"""

import sqlite3
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import xxhash

from ..errors import UserError
from ..events import REMOVALS, Event, Kind
from .keywords import matcher

MAX_KEYS = 10_000_000  # of posts and people; the oldest go first
MAX_FOLLOWS = 2_000_000
_EARLY = 5_000  # posts whose reposts, likes and deletes are held in case the post is still to come
_EARLY_EVENTS = 100  # of each
_SETUP = """
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS known (key INTEGER UNIQUE);
    CREATE TABLE IF NOT EXISTS follows (record INTEGER UNIQUE, reader INTEGER, author TEXT);
"""


def _key(role: str, name: str) -> int:
    return xxhash.xxh3_64_intdigest(f"{role} {name}".encode()) >> 1


class Selection:
    def __init__(self, match: Sequence[str] = (), path: Path | None = None) -> None:
        self._matches = matcher(match) if match else None
        self._path = path
        self._early: OrderedDict[str, list[Event]] = OrderedDict()

    @contextmanager
    def opened(self, resuming: bool = False) -> Iterator[Self]:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path or ":memory:", check_same_thread=False)) as self._memory:
                (version,) = self._memory.execute("PRAGMA user_version").fetchone()
                self._memory.executescript(_SETUP)
                # If anything was let through that is not remembered, every delete and erasure has to be.
                self._set_complete(self._matches is not None and (version == 1 or not (version or resuming)))
                yield self
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self._path} cannot be used: {error}") from None

    def _set_complete(self, complete: bool) -> None:
        self._complete = complete
        self._memory.execute(f"PRAGMA user_version = {1 if complete else 2}")

    def select(self, events: list[Event]) -> list[Event]:
        with self._memory:
            chosen = [passed for event in events for passed in self._sift(event)]
            if chosen:
                self._trim("follows", MAX_FOLLOWS)
                if self._trim("known", MAX_KEYS) and self._complete:
                    self._set_complete(False)
        return chosen

    def _trim(self, table: str, limit: int) -> int:
        oldest = f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?"
        return self._memory.execute(oldest, (limit,)).rowcount

    def _knows(self, role: str, name: str) -> bool:
        return self._memory.execute("SELECT 1 FROM known WHERE key = ?", (_key(role, name),)).fetchone() is not None

    def _learn(self, role: str, *names: str) -> None:
        self._memory.executemany("INSERT OR IGNORE INTO known VALUES (?)", [(_key(role, name),) for name in names])

    def _sift(self, event: Event) -> Iterator[Event]:
        if event.kind == Kind.UNFOLLOW:
            row = self._memory.execute("SELECT author FROM follows WHERE record = ?", (_key("follow", event.id),))
            for (event.ref_user,) in row.fetchall():
                yield event
        elif self._is_wanted(event):
            self._remember(event)
            yield event
            if event.kind == Kind.TWEET:
                for early in self._early.pop(event.id, ()):
                    yield from self._sift(early)
        elif event.ref_id:
            if len(held := self._early.setdefault(event.ref_id, [])) < _EARLY_EVENTS or event.kind == Kind.DELETE:
                held.append(event)
            if len(self._early) > _EARLY:
                self._early.popitem(last=False)

    def _is_wanted(self, event: Event) -> bool:
        if self._matches is None or (event.kind in REMOVALS and not self._complete):
            return True
        match event.kind:
            case Kind.TWEET:
                return self._matches(event.text)
            case Kind.FOLLOW:
                return self._knows("active", event.user) or self._knows("active", event.ref_user)
            case Kind.ERASE:
                return self._knows("active", event.user) or self._knows("named", event.user)
        return self._knows("post", event.ref_id)

    def _remember(self, event: Event) -> None:
        if event.kind == Kind.FOLLOW:
            row = _key("follow", event.id), _key("active", event.user), event.ref_user
            self._memory.execute("INSERT OR REPLACE INTO follows VALUES (?, ?, ?)", row)
        if event.kind == Kind.ERASE:
            _drop_follows(self._memory, event.user)
        elif self._matches and event.kind == Kind.FOLLOW:
            self._learn("named", event.user, event.ref_user)
        elif self._matches and event.kind <= Kind.LIKE:
            self._learn("active", event.user)
            if event.kind <= Kind.RETWEET:  # a repost is taken back by deleting it
                self._learn("post", event.id)
                self._learn("named", *event.mentions)


def _drop_follows(memory: sqlite3.Connection, user: str) -> None:
    memory.execute("DELETE FROM follows WHERE reader = ? OR author = ?", (_key("active", user), user))


def memory_in(state: Path | str) -> Path:
    return Path(state, "bluesky.sqlite")


def erase_follows(state: Path | str, user: str) -> None:
    """For `wowcast erase`: the follows are all that this memory holds by name."""
    if memory_in(state).exists():
        with closing(sqlite3.connect(memory_in(state))) as memory, memory:
            memory.executescript(_SETUP)
            _drop_follows(memory, user)
