"""The annotate stage's memory of recent tweets, so that a retweet need not carry, or repeat the work of, its text."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Row, inline, subroutine
from ..kernels.hashing import NO_KEY
from ..kernels.intrinsics import LINE, prefetch
from ..models.text.topics import TWEET_TOPICS
from .containers.hash_table import ABSENT, HashTable, find, new_hash_table, push
from .containers.memory import record, reserve

_TERMS_PER_TWEET = 24

TWEET = record(
    time=np.float64,
    author=np.int64,
    codes_end=np.int64,  # its terms are the last `terms` written before this count; 0 until its text is met
    surprise=np.float32,
    adjusted_surprise=np.float32,
    topic_weights=(np.float32, TWEET_TOPICS),
    topic_focus=np.float32,
    terms=np.int16,
    length=np.int16,
    topics=(np.uint8, TWEET_TOPICS),
    traits=np.uint8,
    deleted=np.bool_,
)


class Codes(NamedTuple):
    """A ring of term codes."""

    used: np.ndarray  # how many were ever written, from 1
    ring: np.ndarray


class Tweets(NamedTuple):
    keys: HashTable
    rows: np.ndarray
    codes: Codes


def new_tweets(capacity: int) -> Tweets:
    ring = reserve(1 << max(capacity * _TERMS_PER_TWEET - 1, 1023).bit_length(), np.uint32)
    return Tweets(new_hash_table(capacity), reserve(capacity, TWEET), Codes(np.ones(1, np.int64), ring))


@subroutine
def tweet_slot(tweets: Tweets, key: int) -> int:
    slot = find(tweets.keys, key)
    if slot == ABSENT:
        slot = push(tweets.keys, key)
        tweet = tweets.rows[slot]
        tweet["time"], tweet["author"], tweet["codes_end"], tweet["deleted"] = np.nan, NO_KEY, 0, False
    return slot


@inline
def has_terms(tweets: Tweets, tweet: Row) -> bool:
    written = tweets.codes.used[0]
    return tweet["codes_end"] > 0 and written - tweet["codes_end"] + tweet["terms"] <= len(tweets.codes.ring)


@inline
def _place(tweets: Tweets, tweet: Row, i: int) -> int:
    return (tweet["codes_end"] - tweet["terms"] + i) & (len(tweets.codes.ring) - 1)


@inline
def prefetch_terms(tweets: Tweets, tweet: Row) -> None:
    for i in range(0, tweet["terms"] + LINE - 1, LINE):
        prefetch(tweets.codes.ring, _place(tweets, tweet, i))


@inline
def store_terms(tweets: Tweets, tweet: Row, terms: np.ndarray) -> None:
    tweets.codes.used[0] += len(terms)
    tweet["codes_end"], tweet["terms"] = tweets.codes.used[0], len(terms)
    for i in range(len(terms)):
        tweets.codes.ring[_place(tweets, tweet, i)] = terms[i]["code"]


@inline
def load_terms(tweets: Tweets, tweet: Row, terms: np.ndarray) -> None:
    for i in range(tweet["terms"]):
        terms[i]["code"] = tweets.codes.ring[_place(tweets, tweet, i)]


@subroutine
def delete(tweets: Tweets, slot: int) -> None:
    """The row stays, so that a late copy is known for what it is."""
    tweet = tweets.rows[slot]
    if has_terms(tweets, tweet):
        for i in range(tweet["terms"]):
            tweets.codes.ring[_place(tweets, tweet, i)] = 0
    tweet["codes_end"], tweet["deleted"] = 0, True
