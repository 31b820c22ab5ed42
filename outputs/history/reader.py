"""The one query layer behind the API, the page, the report, the commands and Python. docs/search.md describes it."""

import math
import numbers
import os
import threading
from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pyarrow as pa

from ...models.search.query import parse, parse_time
from ...streams.errors import UserError
from . import accounts, outcomes, search, spread
from .engine import Engine
from .indexes import OpenIndexes
from .listing import Json
from .network import retweet_network
from .picking import Picker
from .profiles import Profiles
from .schema import FOLDER, read_manifest
from .search import SORTS, Selection
from .stored import Stored

if TYPE_CHECKING:
    from networkx import DiGraph

T = TypeVar("T")
When = float | str | date | None
MOST_LISTED = 1000
MOST_STEPS = 2000
_ATTEMPTS = 3


class Unreadable(UserError):
    """The fault is in the files, and not in the request."""


def _time(name: str, value: When, default: float) -> float:
    if value is None or value == "":
        return default
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, numbers.Real) and not math.isnan(value):
        return float(value)
    try:
        return parse_time(str(value))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise UserError(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def selection(query: str = "", since: When = None, until: When = None, active: bool = False) -> Selection:
    return Selection(parse(query), _time("from", since, -math.inf), _time("to", until, math.inf), active)


def _valid(name: object) -> str:
    return str(name).encode(errors="replace").decode()


class History:
    """Queries over the `--out` folder of a finished or running command. Any thread may use it.

    `freshen` is called before each query, by a process that is also writing the history.
    """

    def __init__(self, folder: str | os.PathLike[str], freshen: Callable[[], None] | None = None) -> None:
        folder = Path(folder)
        self.folder = folder / FOLDER if (folder / FOLDER).is_dir() else folder
        read_manifest(self.folder)
        self.profiles = Profiles(self.folder)
        self._freshen = freshen
        self._engine = Engine(self.folder)
        self._picker = Picker(self.folder)
        self._indexes = OpenIndexes(self.folder)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._engine.close()
            self._indexes.close()

    def read(self, query: Callable[..., T], *arguments: Any, attempts: int = _ATTEMPTS) -> T:
        """Run a function of `Stored`. It is tried again if a file is replaced or dropped under it."""
        import duckdb

        if self._freshen:
            self._freshen()
        with self._lock:
            for attempts_left in reversed(range(attempts)):
                try:
                    return query(Stored(self._engine, self._picker, self._indexes), *arguments)
                except (duckdb.Error, pa.ArrowException, FileNotFoundError, KeyError) as error:
                    self._engine.close()
                    if not attempts_left:
                        raise Unreadable(f"cannot read {self.folder}: {str(error).splitlines()[0]}") from error
        raise AssertionError

    def span(self) -> Json:
        """The stream times that are covered, and the rows that are held."""
        if self._freshen:
            self._freshen()
        manifest = read_manifest(self.folder)
        held = {name: manifest.rows.get(name, 0) - manifest.dropped.get(name, 0) for name in ("tweets", "retweets")}
        return {"first": manifest.first, "last": manifest.last, **held, "retention": manifest.retention}

    def search(
        self,
        query: str = "",
        since: When = None,
        until: When = None,
        sort: str = "total",
        limit: int = 20,
        offset: int = 0,
        active: bool = False,
    ) -> Json:
        if sort not in SORTS:
            raise UserError(f"sort must be one of {', '.join(SORTS)}")
        page = _whole("limit", limit, 0, MOST_LISTED), _whole("offset", offset, 0, 10**9)
        return self.read(search.search, selection(query, since, until, active), sort, *page)

    def volume(self, query: str = "", since: When = None, until: When = None, steps: int = 200) -> Json:
        return self.read(search.volume, selection(query, since, until), _whole("steps", steps, 2, MOST_STEPS))

    def links(
        self, query: str = "", since: When = None, until: When = None, limit: int = 20, active: bool = False
    ) -> Json:
        return self.read(search.links, selection(query, since, until, active), _whole("limit", limit, 0, MOST_LISTED))

    def stories(
        self, query: str = "", since: When = None, until: When = None, limit: int = 20, active: bool = False
    ) -> Json:
        return self.read(search.stories, selection(query, since, until, active), _whole("limit", limit, 0, MOST_LISTED))

    def alerts(
        self, query: str = "", since: When = None, until: When = None, kind: str = "", limit: int = 20, offset: int = 0
    ) -> Json:
        page = _whole("limit", limit, 0, MOST_LISTED), _whole("offset", offset, 0, 10**9)
        return self.read(search.alerts, selection(query, since, until), _valid(kind or ""), *page)

    def table(self, query: str = "", since: When = None, until: When = None) -> pa.Table:
        """Every tweet that matches, with its outcome, in the order in which they were first seen."""
        chosen = selection(query, since, until)
        return self.read(lambda stored: pa.Table.from_batches(outcomes.selected(stored, chosen), outcomes.EXPORTED))

    def network(self, query: str = "", since: When = None, until: When = None) -> "DiGraph":
        """Who retweeted whom, among the tweets that match."""
        return self.read(retweet_network, selection(query, since, until))

    def tweet(self, tweet_id: str) -> Json | None:
        return self.read(spread.tweet, _valid(tweet_id))

    def cascade(self, tweet_id: str) -> Json | None:
        return self.read(spread.cascade, _valid(tweet_id))

    def account(self, name: str) -> Json | None:
        return self.read(accounts.account, _valid(name).removeprefix("@"))
