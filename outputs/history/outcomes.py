"""A row for each tweet with what became of it: outcomes.csv, and what `wowcast export` writes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...agents.results.tables import OUTCOMES
from ...kernels.hashing import id_keys
from ...models.forecast.timing import HOUR
from .listing import DAY, RESPONSES
from .removal import clean_tweets
from .schema import TABLES
from .search import Selection, select
from .stored import Stored

pc: Any = pyarrow.compute
_EXTRA = "links", "lang", "client", "reply_to", "quote_of", "followers", "seen", "posted"
EXPORTED = pa.schema([*OUTCOMES.schema, *map(TABLES["tweets"].schema.field, _EXTRA)])


def _retweets_within(stored: Stored, *ages: float) -> list[np.ndarray]:
    """Each tweet's count at each of these ages."""
    times = stored.times()
    counts = [np.zeros(stored.size, np.int32) for _ in ages]
    for numbers, when, changes in stored.engine.scan(
        f"SELECT tweet, time, change::INT FROM {{retweets}} WHERE {stored.kept}"
    ):
        rows = numbers - stored.base
        age = when - times[rows]
        for limit, count in zip(ages, counts, strict=True):
            np.add.at(count, rows, changes * (age <= limit))
    return [count.clip(min=0, out=count) for count in counts]


def _responded_to(stored: Stored, field: str) -> np.ndarray:
    """For each quote, or each reply, the key of the tweet that it is about. They are sorted."""
    keys = [np.zeros(0, np.int64)]
    leaving = stored.leaving
    for batch in stored.engine.batches(f"SELECT tweet, {field} FROM {{tweets}} WHERE {field} != '' AND {stored.kept}"):
        staying = ~np.isin(batch["tweet"].to_numpy() - stored.base, leaving)
        keys.append(id_keys(batch[field])[staying])
    return np.sort(np.concatenate(keys))


def _rows(stored: Stored, schema: pa.Schema, chosen: np.ndarray | None) -> Iterator[pa.RecordBatch]:
    totals, first_hour, first_day = _retweets_within(stored, np.inf, HOUR, DAY)
    responses = {name: _responded_to(stored, field) for name, field in RESPONSES.items()}
    stories = stored.stories
    stored_columns = [name for name in schema.names if name in TABLES["tweets"].schema.names]
    sql = f"SELECT tweet, key, deleted, {', '.join(stored_columns)} FROM {{tweets}} WHERE {stored.kept}"
    for tweets in stored.engine.batches(sql):
        tweets = tweets if chosen is None else tweets.filter(chosen[tweets["tweet"].to_numpy() - stored.base])
        tweets = stored.profiles.named(clean_tweets(tweets, stored.manifest.removed))
        rows = tweets["tweet"].to_numpy() - stored.base
        keys = tweets["key"].to_numpy()
        undated = tweets["time"].is_null().to_numpy(zero_copy_only=False)
        columns = {
            **{name: tweets[name] for name in stored_columns},
            "retweets": pa.array(totals[rows]),
            "retweets_1h": pa.array(first_hour[rows], mask=undated),
            "retweets_24h": pa.array(first_day[rows], mask=undated),
            **{
                name: pa.array(of.searchsorted(keys, "right") - of.searchsorted(keys)) for name, of in responses.items()
            },
            "story": pa.array(stories[rows], mask=stories[rows] == 0),
        }
        yield pa.record_batch([columns[field.name].cast(field.type) for field in schema], schema=schema)


def every(stored: Stored) -> Iterator[pa.RecordBatch]:
    """A deleted tweet keeps its row, without its text."""
    return _rows(stored, OUTCOMES.schema, None)


def selected(stored: Stored, selection: Selection) -> Iterator[pa.RecordBatch]:
    return _rows(stored, EXPORTED, select(stored, selection)[0])
