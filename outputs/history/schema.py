"""The history's tables, and the manifest that says how far they go. docs/search.md describes each column.

A tweet has one row, and its number is that row's place in the table. The other tables refer to it by that number, so
its id, author and text stand in one place only.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa

from ...models.search.words import MOST_ROWS
from ...streams.errors import UserError
from ...streams.files import HISTORY_MANIFEST, replacing

FORMAT = 1
FOLDER = "history"  # within --out
POSTED = 8  # the least `detail` of a tweet that was seen itself, and not only inside retweets
ERASED = 16  # the `detail` of an erased person's tweet: more than any event gives, so none restores it
_NUMBER = pa.int64()
_TIME = pa.float64()
_TEXT = pa.string()
_COUNT = pa.int64()
_SCORE = pa.float32()


class Layout(NamedTuple):
    schema: pa.Schema
    file_rows: int = 1 << 19
    group_rows: int = 1 << 14  # a row group is the least that a query reads
    searched: tuple[str, ...] = ("tweet",)  # columns whose statistics let a query pass over row groups
    repetitive: tuple[str, ...] = ()  # columns with few values
    by_tweet: bool = False  # a file is in order of `tweet`, and the column `number` has the order of arrival


SCORES = {
    "audience": _COUNT,
    "surprise": _SCORE,
    "stream_surprise": _SCORE,
    "surprised": _COUNT,
    "expected_retweets": _SCORE,
    "topic": _COUNT,
}
_TWEETS = {
    "tweet": _NUMBER,
    "tweet_id": _TEXT,
    "time": _TIME,
    "seen": _TIME,
    "posted": pa.bool_(),
    "deleted": pa.bool_(),
    "user": _TEXT,
    "user_id": _TEXT,
    "followers": _COUNT,
    "text": _TEXT,
    "links": pa.list_(_TEXT),
    "lang": _TEXT,
    "client": _TEXT,
    "reply_to": _TEXT,
    "quote_of": _TEXT,
    **SCORES,
    "key": _NUMBER,
    "detail": _COUNT,
}
_RETWEETS = {
    "number": _NUMBER,
    "tweet": _NUMBER,
    "time": _TIME,
    "age": _TIME,
    "change": _COUNT,
    "retweet_id": _TEXT,
    "user": _TEXT,
    "user_id": _TEXT,
    "followers": _COUNT,
    "client": _TEXT,
    "source_retweets": _COUNT,
    "user_key": _NUMBER,
    "handle_key": _NUMBER,
    "via_key": _NUMBER,
}
_FORECASTS = {
    "tweet": _NUMBER,
    "age": _COUNT,
    "retweets": _COUNT,
    **dict.fromkeys(("forecast", "low", "high", "p_viral"), _SCORE),
    "viral": _COUNT,
    **dict.fromkeys(("forecast_24h", "low_24h", "high_24h"), _SCORE),
}
_ALERTS = {
    "tweet": _NUMBER,
    "time": _TIME,
    **dict.fromkeys(("kind", "status", "alert", "details"), _TEXT),
    "words": pa.list_(_TEXT),
}

TABLES = {
    "tweets": Layout(pa.schema(_TWEETS), MOST_ROWS, 1 << 12, ("tweet", "time"), ("lang", "client", "topic", "detail")),
    "retweets": Layout(pa.schema(_RETWEETS), 1 << 18, 1 << 13, ("tweet", "time"), ("change", "client"), True),
    "forecasts": Layout(pa.schema(_FORECASTS), 1 << 19, 1 << 15, repetitive=("age", "retweets", "viral")),
    "alerts": Layout(pa.schema(_ALERTS), 1 << 16, repetitive=("kind", "status")),
    "stories": Layout(pa.schema({"tweet": _NUMBER, "story": _NUMBER})),
    "merges": Layout(pa.schema({"story": _NUMBER, "into": _NUMBER})),
    "shares": Layout(pa.schema({"tweet": _NUMBER, "coordinated": _COUNT, "automated": _COUNT})),
}


class Removed(msgspec.Struct):
    """What has yet to leave the files. Until it has, queries leave it out."""

    tweets: list[int] = []  # by number
    users: dict[int, float] = {}  # by key: the time up to which they are erased

    def __bool__(self) -> bool:
        return bool(self.tweets or self.users)


class Mark(msgspec.Struct):
    """A point at which every table began a new file, so that all before it can be dropped together."""

    now: float  # by the clock that retention goes by
    last: float | None  # stream time
    rows: dict[str, int]


class Manifest(msgspec.Struct):
    format: int = FORMAT
    first: float | None = None  # the stream times that are covered
    last: float | None = None
    retention: float | None = None  # seconds
    dropped: dict[str, int] = {}  # by table: the rows that retention has taken
    rows: dict[str, int] = {}  # and all that were ever written
    marks: list[Mark] = []
    removed: Removed = msgspec.field(default_factory=Removed)


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / HISTORY_MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{folder} holds no history: give the --out folder of a run") from None
    except msgspec.DecodeError as error:
        raise UserError(f"{folder / HISTORY_MANIFEST} is damaged: {error}") from None
    if manifest.format > FORMAT:
        raise UserError(f"a later version of wowcast wrote {folder}: upgrade wowcast")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / HISTORY_MANIFEST) as draft:
        draft.write_bytes(msgspec.json.encode(manifest) + b"\n")


def path_of(folder: Path, table: str, first: int) -> Path:
    """A file is named after the number of its first row."""
    return folder / table / f"{first:012}.parquet"


def files_of(folder: Path, table: str) -> list[int]:
    names = os.listdir(folder / table) if (folder / table).is_dir() else []
    return sorted(int(name[:12]) for name in names if re.fullmatch(r"[0-9]{12}\.parquet", name))
