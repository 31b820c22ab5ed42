"""A shard's readers, and the authors that anyone in the stream has posted, retweeted, named or followed."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array
from ..kernels.intrinsics import LANES
from ..models.retweet.features import READER_FEATURES
from ..models.retweet.v2s import Profiles
from ..models.text.topics import TOPICS
from .containers.hash_table import HashTable, new_hash_table
from .containers.memory import record, reserve
from .containers.strings import STRING

# All that a delivery needs of its reader, in three cache lines.
READER = record(
    last_retweet=np.float64,  # stream times are 0 for never
    prior=np.uint32,  # the start of its block
    mass=(np.float32, 2),  # the prior's summed counts of unigrams and of bigrams
    delivered=np.uint32,
    named_in=np.uint32,  # the last post that mentioned the reader
    reads=np.float32,
    level=np.float32,  # these three are V2S's
    squares=np.float32,
    profile=np.int32,
    usual_surprise=np.float32,
    surprise_spread=np.float32,
    prior_tweets=np.uint16,
    unread=np.uint16,
    features=(np.int8, READER_FEATURES),
    prior_class=np.uint8,  # 0 while there is no prior
    head=np.uint8,  # where in the timeline the next delivery goes
    filter=(np.uint32, LANES),  # a Bloom filter of the prior's terms
)
READER_PAST = record(hits=np.float32, retweets=np.float32, prior_terms=np.int32, prior_squares=np.float32)

AUTHOR = record(
    reads=np.float32,
    hits=np.float32,
    level=np.float32,
    squares=np.float32,
    profile=np.int32,
    links=np.uint32,  # the start of its block
    linked=np.int32,  # cells of that block in use, which is 0 only if there is none
    audience=np.int32,
    last_tweet=np.float64,
    last_retweet=np.float64,
    last_retweeted=np.float64,
    tweets=np.float32,
    retweeted=np.float32,
    retweeted_lately=np.float32,
    last_post=np.uint32,
    usual_gap=np.int8,
    links_class=np.uint8,
)
IDENTITY = record(active=np.float64, id=STRING, handle=STRING)


class Users(NamedTuple):
    keys: HashTable
    rows: Array  # READER or AUTHOR
    identities: Array
    profiles: Profiles


def new_users(capacity: int, dtype: np.dtype) -> Users:
    by_topic = capacity + 1, TOPICS
    profiles = Profiles(
        np.array([1, 0]), reserve(by_topic, np.int16), reserve(by_topic, np.uint8), reserve(capacity + 1, np.int32)
    )
    return Users(new_hash_table(capacity), reserve(capacity, dtype), reserve(capacity, IDENTITY), profiles)
