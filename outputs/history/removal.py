"""Taking deleted text and erased people out of the history. Rows and their numbers stay, so totals still add up."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...kernels.hashing import NO_KEY, id_keys, user_keys
from .files import Change, TableFiles
from .schema import Removed

pc: Any = pyarrow.compute
_CONTENT = "text", "links", "lang", "client", "reply_to", "quote_of"
_AUTHOR = "tweet_id", "user", "user_id", "followers"
_RETWEETER = "retweet_id", "user", "user_id", "followers", "client", "user_key", "handle_key"
_REFERENCES = "reply_to", "quote_of"


def _blanked(rows: pa.RecordBatch, columns: tuple[str, ...], which: np.ndarray) -> pa.RecordBatch:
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
    authors = user_keys(tweets["user_id"])
    authors = np.where(authors == NO_KEY, _accounts_in(tweets["tweet_id"]), authors)
    return _covered(authors, tweets["time"], removed.users)


def without_text(tweets: pa.RecordBatch, deleted: np.ndarray, erased: np.ndarray) -> pa.RecordBatch:
    tweets = _blanked(_blanked(tweets, _CONTENT, deleted | erased), _AUTHOR, erased)
    place = tweets.schema.get_field_index("deleted")
    return tweets.set_column(place, "deleted", pc.or_(tweets["deleted"], deleted | erased))


def clean_tweets(tweets: pa.RecordBatch, removed: Removed) -> pa.RecordBatch:
    return without_text(tweets, np.isin(tweets["tweet"].to_numpy(), removed.tweets), _by_erased(tweets, removed))


def clean_retweets(retweets: pa.RecordBatch, removed: Removed) -> pa.RecordBatch:
    return _blanked(retweets, _RETWEETER, _covered(retweets["user_key"].to_numpy(), retweets["time"], removed.users))


def _clean_references(tweets: pa.RecordBatch, removed: Removed, erased_tweets: np.ndarray) -> pa.RecordBatch:
    """Other people's replies and quotes lose the ids of an erased person's tweets."""
    for name in _REFERENCES:
        theirs = _covered(_accounts_in(tweets[name]), tweets["time"], removed.users)
        tweets = _blanked(tweets, (name,), theirs | np.isin(id_keys(tweets[name]), erased_tweets))
    return tweets


def clean_alerts(alerts: pa.RecordBatch, tweets: np.ndarray) -> pa.RecordBatch:
    return _blanked(alerts, ("words",), np.isin(alerts["tweet"].fill_null(-1).to_numpy(), tweets))


def _change_where_needed(table: TableFiles, columns: list[str], change: Change) -> None:
    """`columns` are those that show whether `change` would alter a file."""
    for first in table.files():
        rows = table.read(first, columns)
        if not change(rows).equals(rows):
            table.change(first, change)


def _erase(tweets: TableFiles, retweets: TableFiles, removed: Removed) -> np.ndarray:
    """Cleans all but the people's own tweets, and returns the numbers of those."""
    found = []
    for first in tweets.files():
        rows = tweets.read(first, ["tweet", "tweet_id", "time", "user_id", "key"])
        found.append(rows.select(["tweet", "key"]).filter(_by_erased(rows, removed)))
    theirs = pa.concat_batches(found)
    references = functools.partial(_clean_references, removed=removed, erased_tweets=theirs["key"].to_numpy())
    _change_where_needed(tweets, ["time", *_REFERENCES], references)
    _change_where_needed(retweets, ["time", "user_key"], functools.partial(clean_retweets, removed=removed))
    return theirs["tweet"].to_numpy()


def remove(tables: Mapping[str, TableFiles], removed: Removed) -> None:
    """Rewrites only the files that it must. If it is broken off, doing it again finishes the job."""
    tweets = tables["tweets"]
    numbers = np.array(removed.tweets, np.int64)
    if removed.users:
        numbers = np.append(numbers, _erase(tweets, tables["retweets"], removed))
    _change_where_needed(tables["alerts"], ["tweet", "words"], functools.partial(clean_alerts, tweets=numbers))
    files = np.array(tweets.files())
    for first in np.unique(files[np.searchsorted(files, numbers[numbers >= files[0]], "right") - 1]).tolist():
        tweets.change(first, functools.partial(clean_tweets, removed=removed))
