"""Finding the originals of retweets that give only their text, or only their id."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from .columns import with_column
from .events import Kind
from .formats.fields import UNNAMED, string_lengths
from .formats.retweets import UNKNOWN, opening

pc: Any = pyarrow.compute
_ANYONE = "*"
_TIME = attrgetter("ref_time")


class Original(NamedTuple):
    ref_id: str
    ref_user: str
    ref_handle: str
    ref_time: float
    text: str
    reply_to: str
    quote_of: str
    links: list[str]
    lang: str

    def name(self) -> str:
        """What `RT @name` would say; nothing, where a file has only account ids, or no authors."""
        is_handle = not self.ref_user.isdecimal() and self.ref_user != UNNAMED
        return (self.ref_handle or self.ref_user * is_handle).lower()


_OF_A_TWEET = ("id", "user", "handle", "time", *Original._fields[4:])


def incomplete(batch: pa.RecordBatch) -> np.ndarray:
    """Which events are retweets that lack their original's id or author."""
    lacking = np.asarray(pc.starts_with(batch["ref_id"], UNKNOWN)) | (string_lengths(batch["ref_user"]) == 0)
    return lacking & (batch["kind"].to_numpy() == Kind.RETWEET)


def _originals(batch: pa.RecordBatch, columns: Iterable[str]) -> Iterator[Original]:
    return map(Original, *(batch[column].to_pylist() for column in columns))


def _values(batch: pa.RecordBatch, *columns: str) -> Iterator[Any]:
    return zip(*(batch[column].to_pylist() for column in columns), strict=True)


def _agreement(text: str, other: str) -> int:
    """For how many words two texts are the same."""
    return len(list(itertools.takewhile(bool, map(str.__eq__, text.split(), other.split()))))


class Originals:
    """Holds only the tweets that some incomplete retweet may mean."""

    def __init__(self, batches: Callable[[], Iterable[pa.RecordBatch]]) -> None:
        self.sought = self.matched = 0  # retweets with no original's id
        openings, ids = set[int](), set[str]()
        for batch in batches():
            for id, text in _values(batch.select(["ref_id", "text"]).filter(incomplete(batch)), "ref_id", "text"):
                if not id.startswith(UNKNOWN):
                    ids.add(id)
                elif id not in ids:  # a stand-in is made from the opening
                    ids.add(id)
                    openings.add(hash(opening(text)))
        self._by_id: dict[str, Original] = {}
        self._by_text: dict[tuple[str, int], list[Original]] = defaultdict(list)
        for batch in batches():
            kinds = batch["kind"].to_numpy()
            embedded = (kinds == Kind.RETWEET) & ~incomplete(batch) & (batch["ref_time"].to_numpy() >= 0)
            for rows, columns in (kinds == Kind.TWEET, _OF_A_TWEET), (embedded, Original._fields):
                found = batch.select(columns).filter(rows)
                wanted = [
                    id in ids or hash(opening(text)) in openings for id, text in _values(found, columns[0], "text")
                ]
                for original in _originals(found.filter(pa.array(wanted, pa.bool_())), columns):
                    self._remember(original)
        for candidates in self._by_text.values():
            candidates.sort(key=_TIME)

    def _remember(self, original: Original) -> None:
        if original.ref_id not in self._by_id:
            self._by_id[original.ref_id], key = original, hash(opening(original.text))
            for author in {original.name(), original.ref_user.lower(), _ANYONE}:
                self._by_text[author, key].append(original)

    def _by_author_and_text(self, named: str, text: str, time: float) -> Original | None:
        """The latest such tweet before the retweet."""
        key = hash(opening(text))
        for author in (named, "") if named else (_ANYONE,):
            if not (candidates := self._by_text.get((author, key))):
                continue
            end = bisect.bisect_right(candidates, time, key=_TIME)
            earlier = candidates[max(end - 50, 0) : end][::-1]
            if len(earlier) == 1:
                return earlier[0]
            # Where the file does not name authors, a text that several people wrote could be anyone's.
            if earlier and (author == named or len({original.ref_user for original in earlier}) == 1):
                return max(earlier, key=lambda original: _agreement(text, original.text))
        return None

    def completed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        rows, found = np.flatnonzero(incomplete(batch)), dict[int, Original]()
        columns = "ref_id", "ref_user", "ref_handle", "text", "time"
        retweets = _values(batch.select(columns).take(rows), *columns)
        for row, (id, user, handle, text, time) in zip(rows.tolist(), retweets, strict=True):
            if id.startswith(UNKNOWN):
                original = self._by_author_and_text((handle or user).lower(), text, time)
                self.sought += 1
                self.matched += original is not None
            else:
                original = self._by_id.get(id)
            if original:
                found[row] = original
        places = np.arange(len(batch))
        places[list(found)] = len(batch) + np.arange(len(found))
        for column, values in zip(Original._fields, zip(*found.values(), strict=True), strict=False):
            filled = pa.concat_arrays([batch[column], pa.array(values, batch[column].type)]).take(places)
            batch = with_column(batch, column, filled)
        return batch
