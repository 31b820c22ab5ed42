"""The latest handle and label of each account that has had a profile event.

They are in SQLite, beside the Parquet files, since they change and are read a few at a time. A stream with no such
events has no such file.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from ...agents.views import Profile
from ...kernels.hashing import user_keys
from ...models.search.query import All, AnyOf, Field, Not, Query
from ...streams.columns import with_column
from ...streams.errors import UserError
from ...streams.events import Kind

_FILE = "profiles.sqlite"
_SETUP = """
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS profiles (
        key INTEGER PRIMARY KEY, handle_key INTEGER, time REAL, user_id TEXT, handle TEXT, followers INT, hidden INT
    );
    CREATE INDEX IF NOT EXISTS handles ON profiles (handle_key);
"""
_ADD = """
    INSERT INTO profiles VALUES (?, nullif(?, 0), ?, ?, nullif(?, ''), nullif(?, -1), nullif(?, -1))
    ON CONFLICT (key) DO UPDATE SET time = excluded.time,
        handle_key = coalesce(excluded.handle_key, handle_key), handle = coalesce(excluded.handle, handle),
        followers = coalesce(excluded.followers, followers), hidden = coalesce(excluded.hidden, hidden)
"""
_FIND = """
    WITH wanted AS (SELECT value FROM json_each(?))
    SELECT user_id, coalesce(handle, ''), hidden IS 1, followers IS NOT NULL FROM profiles
    WHERE key IN wanted OR handle_key IN wanted ORDER BY time
"""


class Profiles:
    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE

    def exist(self) -> bool:
        return self._path.exists()

    @contextmanager
    def _opened(self, writing: bool) -> Iterator[sqlite3.Connection]:
        address = self._path.absolute().as_uri() + ("" if writing else "?mode=ro")
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                yield database.executescript(_SETUP).connection if writing else database
        except sqlite3.DatabaseError as error:
            if writing or "no such table" not in str(error):  # if so, it is being made just now
                raise UserError(f"{self._path} cannot be used: {error}") from None

    def add(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Of the events that the history is given."""
        found = [each.filter(rows) for each in batches if (rows := each["kind"].to_numpy() == Kind.PROFILE).any()]
        if not found:
            return
        events = pa.concat_batches(found)
        keys = events["user_key"].to_pylist(), user_keys(events["handle"]).tolist()
        values = (events[name].to_pylist() for name in ("time", "user", "handle", "followers", "hidden"))
        with self._opened(writing=True) as database:
            database.executemany(_ADD, zip(*keys, *values, strict=True))

    def erase(self, users: Mapping[int, float]) -> None:
        """By the key of an id or a handle, with the time up to which each is erased."""
        if users and self.exist():
            with self._opened(writing=True) as database:
                covered = "DELETE FROM profiles WHERE (key = :key OR handle_key = :key) AND coalesce(time, 0) <= :until"
                database.executemany(covered, [{"key": key, "until": until} for key, until in users.items()])

    def drop(self, before: float) -> None:
        if self.exist():
            with self._opened(writing=True) as database:
                database.execute("DELETE FROM profiles WHERE time < ?", (before,))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def any_looked_up(self) -> bool:
        found = None
        if self.exist():
            with self._opened(writing=False) as database:
                found = database.execute("SELECT 1 FROM profiles WHERE followers IS NOT NULL LIMIT 1").fetchone()
        return found is not None

    def find(self, names: Iterable[str]) -> list[Profile]:
        """By id or handle. Of two that have had one handle, the later comes last."""
        rows = []
        if self.exist():
            keys = msgspec.json.encode(user_keys(pa.array(list(names), pa.string())).tolist()).decode()
            with self._opened(writing=False) as database:
                rows = database.execute(_FIND, (keys,)).fetchall()
        return [Profile(user, handle, bool(hidden), bool(looked_up)) for user, handle, hidden, looked_up in rows]

    def named(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """With a handle in `user` where the account's id stood in for it."""
        if not self.exist():
            return rows
        users = np.array(rows["user"].to_pylist(), object)
        handles = {each.user: each.handle for each in self.find(set(users[users == rows["user_id"].to_pylist()]))}
        column = pa.array([handles.get(user) or user for user in users], pa.string())
        return with_column(rows, "user", column)

    def with_ids(self, query: Query) -> Query:
        """So that from:HANDLE also finds the tweets that came before the handle was known."""
        match query:
            case Field("from", name) if found := self.find([name]):
                return AnyOf((query, Field("from", found[-1].user)))
            case Not(part):
                return Not(self.with_ids(part))
            case All(parts) | AnyOf(parts):
                return type(query)(tuple(map(self.with_ids, parts)))
        return query
