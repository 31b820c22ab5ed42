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


def incomplete(batch: pa.RecordBatch) -> np.ndarray:
    """Which events are retweets that lack their original's id or author."""
    lacking = np.asarray(pc.starts_with(batch["ref_id"], UNKNOWN)) | (string_lengths(batch["ref_user"]) == 0)
    return lacking & (batch["kind"].to_numpy() == Kind.RETWEET)


def _originals(batch: pa.RecordBatch, columns: Iterable[str] = Original._fields) -> Iterator[Original]:
    return map(Original, *(batch[column].to_pylist() for column in columns))


def _agreement(text: str, other: str) -> int:
    """For how many words two texts are the same."""
    return len(list(itertools.takewhile(bool, map(str.__eq__, text.split(), other.split()))))


class Originals:
    """Holds only the tweets that some incomplete retweet may mean."""

    def __init__(self, batches: Callable[[], Iterable[pa.RecordBatch]]) -> None:
        self.sought = self.matched = 0  # retweets with no original's id
        openings, ids = set[int](), set[str]()
        for batch in batches():
            for wanted in _originals(batch.filter(incomplete(batch))):
                if wanted.ref_id.startswith(UNKNOWN):
                    openings.add(hash(opening(wanted.text)))
                else:
                    ids.add(wanted.ref_id)
        self._by_id: dict[str, Original] = {}
        self._by_text: dict[tuple[str, int], list[Original]] = defaultdict(list)
        for batch in batches():
            kinds = batch["kind"].to_numpy()
            tweets = _originals(
                batch.filter(kinds == Kind.TWEET), ("id", "user", "handle", "time", *Original._fields[4:])
            )
            embedded = batch.filter((kinds == Kind.RETWEET) & ~incomplete(batch) & (batch["ref_time"].to_numpy() >= 0))
            for original in itertools.chain(tweets, _originals(embedded)):
                key = hash(opening(original.text))
                if original.ref_id not in self._by_id and (key in openings or original.ref_id in ids):
                    self._by_id[original.ref_id] = original
                    for author in {original.name(), original.ref_user.lower(), _ANYONE}:
                        self._by_text[author, key].append(original)
        for candidates in self._by_text.values():
            candidates.sort(key=_TIME)

    def _find(self, wanted: Original, time: float) -> Original | None:
        """The latest tweet before the retweet with that author and text."""
        if not wanted.ref_id.startswith(UNKNOWN):
            return self._by_id.get(wanted.ref_id)
        key = hash(opening(wanted.text))
        named = (wanted.ref_handle or wanted.ref_user).lower()
        for author in (named, "") if named else (_ANYONE,):
            candidates = self._by_text.get((author, key), [])
            end = bisect.bisect_right(candidates, time, key=_TIME)
            earlier = candidates[max(end - 50, 0) : end][::-1]
            # Where the file does not name authors, a text that several people wrote could be anyone's.
            if earlier and (author == named or len({original.ref_user for original in earlier}) == 1):
                return max(earlier, key=lambda original: _agreement(wanted.text, original.text))
        return None

    def completed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not (rows := incomplete(batch)).any():
            return batch
        retweets, found = batch.filter(rows), []
        for wanted, time in zip(_originals(retweets), retweets["time"].to_pylist(), strict=True):
            found.append(original := self._find(wanted, time) or wanted)
            self.sought += wanted.ref_id.startswith(UNKNOWN)
            self.matched += original.ref_id != wanted.ref_id
        places = np.where(rows, len(batch) + np.cumsum(rows) - 1, np.arange(len(batch)))
        for column, values in zip(Original._fields, zip(*found, strict=True), strict=True):
            field = batch.schema.get_field_index(column)
            filled = pa.concat_arrays([batch[column], pa.array(values, batch[column].type)]).take(places)
            batch = batch.set_column(field, column, filled)
        return batch
