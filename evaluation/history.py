"""What a run of the pipeline saw and said, as tables that refer to each other by row number."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..models.text.topics import TOPICS, TWEET_TOPICS
from ..state.containers.memory import record

compute: Any = pyarrow.compute  # its functions are made at run time

# A `position` counts events from the start of the stream. It orders those that share a time.
END = 2**31 - 1  # a position after every event

TWEET = record(
    key=np.int64,
    author=np.int64,
    time=np.float64,
    first_term=np.int64,
    position=np.int32,
    followers=np.int32,  # -1 if unknown
    audience=np.int32,  # its deliveries
    topic_weights=(np.float32, TWEET_TOPICS),
    topic_focus=np.float32,
    terms=np.int16,
    length=np.int16,
    mentions=np.int16,
    traits=np.uint8,
    topics=(np.uint8, TWEET_TOPICS),
    arrived=np.bool_,  # false for a tweet known only from inside a retweet or like
)
RETWEET = record(tweet=np.int64, reader=np.int64, time=np.float64, position=np.int32, followers=np.int32)
OBSERVATION = record(
    tweet=np.int64,
    reader=np.int64,
    position=np.int32,  # of the read
    retweeted=np.bool_,  # then or at any later time
)
FORECAST = record(
    tweet=np.int64,
    age=np.int32,
    viral=np.int32,
    forecast=np.float64,
    low=np.float64,
    high=np.float64,
    p_viral=np.float64,
    forecast_24h=np.float64,
    low_24h=np.float64,
    high_24h=np.float64,
)
MENTION = record(tweet=np.int64, reader=np.int64)  # of someone who has posted or been retweeted
ALERT = record(tweet=np.int64, time=np.float64)


class History(NamedTuple):
    """`tweet` is a row of `tweets`; `author` and `reader` are rows of `users`."""

    users: np.ndarray  # keys, sorted
    names: pa.Array  # to show, by user
    tweets: np.ndarray
    retweets: np.ndarray  # in stream order
    observations: np.ndarray  # one for each delivery that was read, in the order of delivery
    scores: dict[str, np.ndarray]  # by model, for each observation, as of its delivery
    terms: np.ndarray  # models.terms.TERM, if they were kept
    forecasts: np.ndarray
    alerts: np.ndarray  # the viral ones, as they fired
    end: float  # the time of the last tweet or retweet
    reader_sample: int = 1  # observations were kept for one reader in this many
    topics: int = TOPICS  # how many the topic model has
    mentions: np.ndarray = np.zeros(0, MENTION)  # kept with the terms


def table_of(dtype: np.dtype, source: np.ndarray | None = None, **columns: np.ndarray) -> np.ndarray:
    """From the columns given, then those of the same name in `source`, then zeros."""
    if source is not None:
        columns = {name: source[name] for name in source.dtype.names or () if name in (dtype.names or ())} | columns
    table = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        table[name] = column
    return table


def rows_of(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each wanted key first stands in `keys`, or -1."""
    found = compute.index_in(pa.array(wanted), value_set=pa.array(keys))
    return found.fill_null(-1).to_numpy().astype(np.int64)


def pairs(table: np.ndarray) -> np.ndarray:
    """One number for each row's tweet and reader."""
    return table["tweet"] << 32 | table["reader"]


def terms_of(tweets: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tweets' terms, one tweet after another, and where each tweet's begin."""
    sizes = tweets["terms"].astype(np.int64)
    starts = sizes.cumsum() - sizes
    return terms[np.arange(sizes.sum()) + np.repeat(tweets["first_term"] - starts, sizes)], starts


def shares_by(wanted: np.ndarray, owners: np.ndarray, tweets: np.ndarray, topics: int) -> np.ndarray:
    """A row for each wanted owner, with the mean topic mix of their tweets: the V2S paper's popularities."""
    rows = rows_of(owners, wanted)
    rows, tweets = rows[rows >= 0], tweets[rows >= 0]
    cells = rows[:, None] * topics + tweets["topics"]
    sums = np.bincount(cells.ravel(), tweets["topic_weights"].ravel(), len(wanted) * topics).reshape(-1, topics)
    return sums / np.maximum(np.bincount(rows, minlength=len(wanted)), 1)[:, None]
