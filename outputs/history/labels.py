"""Tweets' ids and texts by their keys, which is all that a reader's timeline knows of them."""

import numpy as np

from .stored import Stored


def labels(stored: Stored, keys: list[int]) -> dict[int, tuple[str, str] | None]:
    """For each tweet that the history has: its id and text, or None if it is deleted."""
    every = stored.column("key", np.int64)
    rows = np.flatnonzero(np.isin(every, keys))
    tweets = stored.tweets(rows).select(["tweet", "tweet_id", "text", "deleted"]).to_pylist()
    return {
        int(every[each["tweet"] - stored.base]): None if each["deleted"] else (each["tweet_id"], each["text"])
        for each in tweets
    }
