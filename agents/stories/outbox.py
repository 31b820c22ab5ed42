"""What the kernels write for Python to pick up: members, merges, rows of stories.csv, and news of alerts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.stories.summaries import SUMMARY
from ...state.containers.hash_table import ABSENT
from ...state.containers.memory import record, reserve
from ...state.stories import STORIES, count_accounts, shares
from ...state.story_tweets import ID, LONGEST, TEXT, USER_ID, copy_bytes, shown_span
from .forecasting import outlook
from .memory import Memory
from .places import titular
from .summarising import summarise

FIRED, OVER, MERGED = range(3)
_ROOM = 1 << 14  # rows of each kind
_SPARE = 1 << 9  # more rows than one event writes, apart from news
_BYTES = 1 << 22

MEMBER = record(story=np.int64)
MERGE = record(story=np.int64, into=np.int64)
NEWS = record(story=np.int64, what=np.int64)
ROW = record(
    story=np.int64,
    first_time=np.float64,
    peak_time=np.float64,
    last_time=np.float64,
    tweets=np.int64,
    retweets=np.int64,
    accounts=np.int64,
    coordinated=np.float64,
    automated=np.float64,
    forecast_24h=np.float64,
    low_24h=np.float64,
    high_24h=np.float64,
    summary=SUMMARY,
)


class Rows(NamedTuple):
    """Records, each with the same number of strings."""

    counts: Array  # of records and of strings
    records: Array
    offsets: Array
    data: Array


class Outbox(NamedTuple):
    members: Rows  # with the tweet's id
    merges: Rows
    rows: Rows  # with the id, author and text of the title's tweet
    news: Rows


def _new_rows(dtype: np.dtype, strings: int) -> Rows:
    offsets = np.zeros(_ROOM * strings + 1, np.int32)
    return Rows(np.zeros(2, np.int64), reserve(_ROOM, dtype), offsets, reserve(_BYTES if strings else 0, np.uint8))


def new_outbox() -> Outbox:
    assert _ROOM > 2 * STORIES  # every story's alert may end at once
    return Outbox(_new_rows(MEMBER, 1), _new_rows(MERGE, 0), _new_rows(ROW, 3), _new_rows(NEWS, 0))


def take(rows: Rows) -> tuple[np.ndarray, pa.Array]:
    """Copies of the records and strings, which are then gone."""
    records, strings = rows.counts.tolist()
    offsets = rows.offsets[: strings + 1].copy()
    data = rows.data[: offsets[-1]].copy()
    rows.counts[:] = rows.data[: offsets[-1]] = 0
    column = pa.StringArray.from_buffers(strings, pa.py_buffer(offsets), pa.py_buffer(data))
    return rows.records[:records].copy(), column


@inline
def _is_full(rows: Rows) -> bool:
    return (rows.counts[0] > _ROOM - _SPARE) | (rows.offsets[rows.counts[1]] > _BYTES - _SPARE * LONGEST)


@inline
def is_full(outbox: Outbox) -> bool:
    return _is_full(outbox.members) | _is_full(outbox.merges) | _is_full(outbox.rows)


@inline
def add_record(rows: Rows) -> Row:
    rows.counts[0] += 1
    return rows.records[rows.counts[0] - 1]


@subroutine
def add_string(rows: Rows, string: Array) -> None:
    at = rows.offsets[rows.counts[1]]
    copy_bytes(rows.data, at, string)
    rows.counts[1] += 1
    rows.offsets[rows.counts[1]] = at + len(string)


@inline
def tell(outbox: Outbox, story: int, what: int) -> None:
    news = add_record(outbox.news)
    news["story"] = story
    news["what"] = what


@subroutine
def report(memory: Memory, outbox: Outbox, slot: int) -> None:
    """Write a story's row."""
    story, row = memory.stories.rows[slot], add_record(outbox.rows)
    story["changed"] = False
    row["story"] = story["id"]
    row["first_time"] = story["first_time"]
    row["peak_time"] = story["peak_time"]
    row["last_time"] = story["last_time"]
    row["tweets"] = story["tweets"]
    row["retweets"] = story["retweets"]
    row["accounts"] = count_accounts(memory.stories, slot)
    row["coordinated"], row["automated"] = shares(story)
    row["forecast_24h"], row["low_24h"], row["high_24h"] = outlook(story)
    shown = titular(memory, story)
    summarise(memory, slot, shown, row["summary"])
    for which in ID, USER_ID, TEXT:
        string = memory.shown.strings.scratch[shown_span(memory.shown.rows[max(shown, 0)], which)]
        add_string(outbox.rows, string[: len(string) * (shown != ABSENT)])
