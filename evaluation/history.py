"""What a run of the pipeline saw and said, as tables that refer to each other by row number."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..models.topics import TOPICS, TWEET_TOPICS
from ..state.memory import record

# A `position` counts events from the start of the stream. It orders those that share a time.
END = 2**31 - 1  # a position after every event

TWEET = record(
    key=np.int64,
    author=np.int64,
    time=np.float64,
    first_term=np.int64,
    position=np.int32,
    followers=np.int32,  # -1 if unknown
    topic_weights=(np.float32, TWEET_TOPICS),
    topic_focus=np.float32,
    terms=np.int16,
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
)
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


def rows_of(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each wanted key first stands in `keys`, or -1."""
    found = pa.compute.index_in(pa.array(wanted), value_set=pa.array(keys))  # pyright: ignore
    return found.fill_null(-1).to_numpy().astype(np.int64)


def pairs(table: np.ndarray) -> np.ndarray:
    """One number for each row's tweet and reader."""
    return table["tweet"] << 32 | table["reader"]


def topic_shares(tweets: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """The mean topic mix of each owner's tweets, a row per owner: the V2S paper's popularities (3.1 to 3.6)."""
    cells = owners[:, None] * TOPICS + tweets["topics"]
    sums = np.bincount(cells.ravel(), tweets["topic_weights"].ravel(), count * TOPICS).reshape(count, TOPICS)
    return sums / np.maximum(np.bincount(owners, minlength=count), 1)[:, None]
