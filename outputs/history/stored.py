"""The history as it stands at one moment: what every kind of query is built from."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...models.search.terms import salted
from ...models.search.words import POSITION_BITS
from .engine import Engine
from .indexes import CHANGE_BITS, OpenIndexes
from .picking import Picker
from .postings import Index, below_zero, look_up
from .profiles import Profiles
from .removal import clean_retweets, clean_tweets
from .schema import TABLES, files_of, read_manifest

Numbers = np.ndarray | Sequence[int]
_UNSHOWN = "surprise", "surprised", "expected_retweets", "key", "detail"
_OF_TWEETS = [name for name in TABLES["tweets"].schema.names if name not in _UNSHOWN]


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int64), *parts], dtype=np.int64)


class Stored:
    """An array with a value for each tweet is indexed by its row: the tweet's number, less `base`."""

    def __init__(self, engine: Engine, picker: Picker, indexes: OpenIndexes) -> None:
        self.engine = engine
        self.profiles = Profiles(engine.folder)
        self._picker = picker
        self._files: dict[str, list[int]] = {}
        self.manifest = read_manifest(engine.folder)
        self._open_indexes = indexes
        indexes.drop_stale()  # after the manifest was read, so that no index is behind it
        self.base = self.manifest.dropped.get("tweets", 0)
        self.size = self.manifest.rows.get("tweets", 0) - self.base
        self.kept = f"tweet >= {self.base:d} AND tweet < {self.base + self.size:d}"  # files may be ahead or behind
        self.end = float(np.nextafter(self.manifest.last or 0.0, np.inf))

    def files(self, table: str, holding: np.ndarray | None = None) -> list[int]:
        """Each one's first row. With `holding`, only those that have rows of these numbers."""
        if table not in self._files:
            rows = range(self.manifest.dropped.get(table, 0), self.manifest.rows.get(table, 0))
            self._files[table] = [first for first in files_of(self.engine.folder, table) if first in rows]
            self._picker.forget(table, rows.start)
        files = self._files[table]
        if holding is None:
            return files
        return [files[place - 1] for place in np.unique(np.searchsorted(files, holding, "right")) if place]

    def _indexes(self, table: str, name: str, holding: np.ndarray | None = None) -> Iterator[tuple[int, Index]]:
        for first in self.files(table, holding):
            yield first, self._open_indexes.get(name, first)

    def _places(self, find: Callable[[Index], tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Places in the whole history, even beyond `size`, and the rest of what `find` gives for each file."""
        found = [(first, *find(index)) for first, index in self._indexes("tweets", "terms")]
        places = np.empty(sum(len(part) for _, part, _ in found), np.int64)
        done = 0
        for first, part, _ in found:
            np.add(part, (first - self.base) << POSITION_BITS, out=places[done : done + len(part)], dtype=np.int64)
            done += len(part)
        return places, [rest for _, _, rest in found]

    def places(self, term: int) -> np.ndarray:
        places = self._places(functools.partial(look_up, terms=np.array([term])))[0]
        return places[: places.searchsorted(self.size << POSITION_BITS)]

    def having(self, terms: Numbers) -> np.ndarray:
        places = self.places(terms[0]) if len(terms) == 1 else _joined([self.places(term) for term in terms])
        return np.right_shift(places, POSITION_BITS, out=places)

    def having_each(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and which of the terms each has."""
        places, counts = self._places(functools.partial(look_up, terms=terms))
        return self._rows(places, np.repeat(np.tile(np.arange(len(terms)), len(counts)), _joined(counts)))

    def having_links(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and the term of a link that each has."""
        places, terms = self._places(below_zero)
        return self._rows(places, _joined(terms))

    def _rows(self, places: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = places >> POSITION_BITS
        return rows[rows < self.size], values[rows < self.size]

    def column(self, name: str, dtype: type, rows: np.ndarray | None = None) -> np.ndarray:
        """One of the index's columns, for every tweet or for some."""
        values = np.zeros(self.size if rows is None else len(rows), dtype)
        for first, index in self._indexes("tweets", "tweets", None if rows is None else rows + self.base):
            start = first - self.base
            part = index[name][: self.size - start]
            if rows is None:
                values[start : start + len(part)] = part
            else:
                here = (rows >= start) & (rows < start + len(part))
                values[here] = part[rows[here] - start]
        return values

    @functools.cached_property
    def _times(self) -> np.ndarray:
        return self.column("time", np.float64)

    def times(self) -> np.ndarray:
        """When each tweet was posted or, if that is unknown, first seen."""
        return self._times

    def counts(self, name: str) -> np.ndarray:
        """Each tweet's "retweets", or those of its "first_hour"."""
        counts = np.zeros(self.size, np.int32)
        for _, index in self._indexes("retweets", "counts"):
            numbers = index["tweet"]
            kept = slice(*np.searchsorted(numbers, [self.base, self.base + self.size]))
            counts[numbers[kept] - self.base] += index[name][kept]
        return counts.clip(min=0, out=counts)

    @functools.cached_property
    def _totals(self) -> np.ndarray:
        return self.counts("retweets")

    def totals(self) -> np.ndarray:
        return self._totals

    def totals_of(self, rows: np.ndarray) -> np.ndarray:
        """The same for some tweets. If they are few, the rest are not read."""
        if "_totals" in vars(self) or len(rows) > 2000:
            return self._totals[rows]
        totals = np.zeros(len(rows), np.int32)
        for _, index in self._indexes("retweets", "counts") if len(rows) else ():
            numbers = index["tweet"]
            at = np.searchsorted(numbers, rows + self.base).clip(max=len(numbers) - 1)
            totals += index["retweets"][at] * (numbers[at] == rows + self.base)
        return totals.clip(min=0)

    def retweets_between(self, since: float, until: float) -> np.ndarray:
        if (since, until) == (-np.inf, np.inf):
            return self._totals
        counts = np.zeros(self.size, np.int32)
        sql = f"SELECT tweet, change::INT FROM {{retweets}} WHERE time >= $since AND time < $until AND {self.kept}"
        for numbers, changes in self.engine.scan(sql, since=since, until=until):
            np.add.at(counts, numbers - self.base, changes)
        return counts.clip(min=0, out=counts)

    def retweets_by(self, term: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and the changes of the retweets that have this term in the index of retweeters."""
        parts = [
            (first, look_up(index, np.array([term]))[0]) for first, index in self._indexes("retweets", "retweeters")
        ]
        numbers = _joined([(places >> CHANGE_BITS).astype(np.int64) + first for first, places in parts])
        changes = _joined([places % (1 << CHANGE_BITS) for _, places in parts]) - 1
        kept = numbers < self.manifest.rows.get("retweets", 0)
        return numbers[kept], changes[kept]

    @functools.cached_property
    def _merges(self) -> list[np.ndarray]:
        return self.engine.columns('SELECT story, "into" FROM {merges} ORDER BY story')

    def after_merges(self, stories: np.ndarray) -> np.ndarray:
        stories = stories.copy()
        if not (stories.any() and self.files("merges")):
            return stories
        merged, into = self._merges
        moving = np.flatnonzero(stories)
        for _ in range(len(merged)):
            places = np.searchsorted(merged, stories[moving]).clip(max=len(merged) - 1)
            found = merged[places] == stories[moving]
            if not len(moving := moving[found]):
                break
            stories[moving] = into[places[found]]
        return stories

    @functools.cached_property
    def stories(self) -> np.ndarray:
        """Each tweet's, or 0."""
        stories = np.zeros(self.size, np.int64)
        for numbers, part in self.engine.scan(f"SELECT tweet, story FROM {{stories}} WHERE {self.kept}"):
            stories[numbers - self.base] = part
        return self.after_merges(stories)

    def stories_of(self, rows: np.ndarray) -> dict[int, int]:
        """By tweet number, for those that have one."""
        members = self.about("stories", rows)
        latest = dict(
            zip(members["tweet"].to_pylist(), self.after_merges(members["story"].to_numpy()).tolist(), strict=True)
        )
        return {number: story for number, story in latest.items() if story}

    def in_story(self, story: int) -> np.ndarray:
        return np.flatnonzero(self.stories == (self.after_merges(np.array([story]))[0] or -1))

    @functools.cached_property
    def leaving(self) -> np.ndarray:
        """The rows that are deleted, but have yet to leave the files."""
        removed = self.manifest.removed
        rows = np.array([number - self.base for number in removed.tweets if number >= self.base], np.int64)
        if removed.users:
            keys = np.array(list(removed.users))
            theirs, which = self.having_each(np.append(salted("user_id", keys), salted("user", keys)))
            untils = np.array(list(removed.users.values()))[which % len(keys)]
            rows = np.append(rows, theirs[self.column("time", np.float64, theirs) <= untils])
        return rows

    def deleted(self) -> np.ndarray:
        return np.append(np.flatnonzero(self.column("deleted", bool)), self.leaving)

    def about(self, table: str, rows: Numbers, columns: list[str] | None = None) -> pa.RecordBatch:
        """A table's rows about these tweets. For names and text, use `tweets` and `retweets`."""
        numbers = np.asarray(rows, np.int64) + self.base
        files = self.files(table, numbers if table == "tweets" else None) if len(numbers) else []
        return self._picker.pick(table, files, columns, tweet=numbers)

    def tweets(self, rows: Numbers) -> pa.RecordBatch:
        """In order of number, and without what has been deleted or erased."""
        return self.profiles.named(clean_tweets(self.about("tweets", rows, _OF_TWEETS), self.manifest.removed))

    def retweets(self, numbers: np.ndarray, of: Numbers | None = None) -> pa.RecordBatch:
        """Those of these numbers, without erased people. It is quicker if the rows of their tweets are given."""
        tweets = {} if of is None else {"tweet": np.asarray(of, np.int64) + self.base}
        found = self._picker.pick("retweets", self.files("retweets", numbers), None, number=numbers, **tweets)
        return self.profiles.named(clean_retweets(found, self.manifest.removed))
