"""Taking deleted text and erased people out of the history. Rows and their numbers stay, so totals still add up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...kernels.hashing import NO_KEY, id_keys, user_keys
from .files import Change, TableFiles
from .schema import ERASED, Removed

pc: Any = pyarrow.compute
_CONTENT = "text", "links", "lang", "client", "reply_to", "quote_of"
_AUTHOR = "tweet_id", "user", "user_id", "followers"
_USER_KEYS = "user_key", "handle_key"
_RETWEETER = "retweet_id", "user", "user_id", "followers", "client", *_USER_KEYS
REFERENCES = "reply_to", "quote_of"


def blanked(rows: pa.RecordBatch, columns: tuple[str, ...], which: np.ndarray) -> pa.RecordBatch:
    for place, field in enumerate(rows.schema):
        if field.name in columns and which.any():
            blank = "" if field.type == pa.string() else [] if pa.types.is_list(field.type) else None
            blank = NO_KEY if field.name == "user_key" else blank
            rows = rows.set_column(place, field, pc.if_else(which, pa.scalar(blank, field.type), rows.column(place)))
    return rows


def _covered(keys: np.ndarray, times: pa.Array, erased: Mapping[int, float]) -> np.ndarray:
    """Which rows are of an erased person, and not dated after the erasure."""
    places = pc.index_in(keys, pa.array(list(erased), pa.int64())).fill_null(-1).to_numpy()
    untils = np.array([*erased.values(), np.nan])[places]
    return (places >= 0) & ~(times.to_numpy(zero_copy_only=False) > untils)


def _accounts_in(tweet_ids: pa.Array) -> np.ndarray:
    """A Bluesky post's id is at://AUTHOR/..., even if the post itself was never seen."""
    keys = np.full(len(tweet_ids), NO_KEY)
    named = pc.starts_with(tweet_ids, "at://").to_numpy(zero_copy_only=False)
    keys[named] = user_keys(pc.list_element(pc.split_pattern(tweet_ids.filter(named), "/", max_splits=3), 2))
    return keys


def _by_erased(tweets: pa.RecordBatch, removed: Removed) -> np.ndarray:
    names = user_keys(tweets["user_id"]), user_keys(tweets["user"]), _accounts_in(tweets["tweet_id"])
    return np.any([_covered(keys, tweets["time"], removed.users) for keys in names], axis=0)


def without_text(tweets: pa.RecordBatch, deleted: np.ndarray, erased: np.ndarray) -> pa.RecordBatch:
    tweets = blanked(blanked(tweets, _CONTENT, deleted | erased), _AUTHOR, erased)
    columns = dict(zip(tweets.schema.names, tweets.columns, strict=True))
    columns["deleted"] = pc.or_(tweets["deleted"], deleted | erased)
    if "detail" in columns:
        columns["detail"] = pc.if_else(erased, ERASED, tweets["detail"])
    return pa.record_batch(columns)


def clean_tweets(tweets: pa.RecordBatch, removed: Removed) -> pa.RecordBatch:
    if not removed:
        return tweets
    tweets = _clean_references(tweets, removed, np.zeros(0, np.int64))
    return without_text(tweets, np.isin(tweets["tweet"].to_numpy(), removed.tweets), _by_erased(tweets, removed))


def clean_retweets(retweets: pa.RecordBatch, removed: Removed) -> pa.RecordBatch:
    if not removed.users:
        return retweets
    by_id, by_handle = (
        _covered(retweets[name].fill_null(NO_KEY).to_numpy(), retweets["time"], removed.users) for name in _USER_KEYS
    )
    return blanked(retweets, _RETWEETER, by_id | by_handle)


def _clean_references(tweets: pa.RecordBatch, removed: Removed, erased_tweets: np.ndarray) -> pa.RecordBatch:
    """Other people's replies and quotes lose the ids of an erased person's tweets."""
    for name in set(REFERENCES) & set(tweets.schema.names):
        theirs = _covered(_accounts_in(tweets[name]), tweets["time"], removed.users)
        tweets = blanked(tweets, (name,), theirs | np.isin(id_keys(tweets[name]), erased_tweets))
    return tweets


def _clean_alerts(alerts: pa.RecordBatch, tweets: np.ndarray) -> pa.RecordBatch:
    return blanked(alerts, ("words",), np.isin(alerts["tweet"].fill_null(-1).to_numpy(), tweets))


def _change_where_needed(table: TableFiles, columns: list[str], change: Change) -> None:
    """`columns` are those that show whether `change` would alter a file."""
    for first in table.files():
        rows = table.read(first, columns)
        if not change(rows).equals(rows):
            table.change(first, change)


def _erase(tables: Mapping[str, TableFiles], removed: Removed) -> np.ndarray:
    """Cleans all but the people's own tweets, and returns the numbers of those."""
    tweets = tables["tweets"]
    new = []
    every = []  # after a crash, a tweet may have been erased before what refers to it was written again
    for first in tweets.files():
        rows = tweets.read(first, ["tweet", "tweet_id", "time", "user", "user_id", "key", "detail"])
        theirs = _by_erased(rows, removed)
        new.append(rows["tweet"].to_numpy()[theirs])
        every.append(rows.select(["tweet", "key"]).filter(theirs | (rows["detail"].to_numpy() == ERASED)))
    numbers, keys = (column.to_numpy() for column in pa.concat_batches(every).columns)
    _change_where_needed(tweets, ["time", *REFERENCES], lambda rows: _clean_references(rows, removed, keys))
    _change_where_needed(tables["retweets"], ["time", *_USER_KEYS], lambda rows: clean_retweets(rows, removed))
    _change_where_needed(tables["alerts"], ["tweet", "words"], lambda rows: _clean_alerts(rows, numbers))
    return np.concatenate(new)


def remove(tables: Mapping[str, TableFiles], removed: Removed) -> None:
    """Rewrites only the files that it must. If it is broken off, doing it again finishes the job."""
    tweets = tables["tweets"]
    deleted = np.array(removed.tweets, np.int64)
    _change_where_needed(tables["alerts"], ["tweet", "words"], lambda rows: _clean_alerts(rows, deleted))
    numbers = np.append(deleted, _erase(tables, removed)) if removed.users else deleted
    files = np.array(tweets.files())
    for first in np.unique(files[np.searchsorted(files, numbers[numbers >= files[0]], "right") - 1]).tolist():
        tweets.change(first, lambda rows: clean_tweets(rows, removed))
