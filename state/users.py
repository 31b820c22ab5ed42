"""A shard's readers, and the authors that anyone in the stream has posted, retweeted, named or followed."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array
from ..kernels.intrinsics import LANES
from ..models.retweet.features import READER_FEATURES
from ..models.retweet.ranking import EVIDENCE
from ..models.retweet.v2s import Profiles
from .containers.hash_table import HashTable, new_hash_table
from .containers.memory import record, reserve
from .containers.strings import STRING

# All that a delivery needs of its reader, in three cache lines.
READER = record(
    last_retweet=np.float64,  # stream times are 0 for never
    prior=np.uint32,  # the start of its block
    mass=(np.float32, 2),  # the prior's summed counts of unigrams and of bigrams
    delivered=np.uint32,  # before this could overflow it is halved, with `reads` and the past's `hits`
    ring=np.uint32,  # see `timelines`
    reads=np.uint32,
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
READER_PAST = record(
    hits=np.int64,  # retweets of tweets in the timeline
    retweets=np.int64,
    prior_terms=np.int32,
    prior_squares=np.int32,  # the sum of count * (count - 1) over the prior's terms
)

AUTHOR = record(
    reads=np.int64,
    hits=np.int64,
    level=np.float32,
    squares=np.float32,
    profile=np.int32,
    links=np.uint32,  # the start of its block
    linked=np.int32,  # cells of that block in use, which is 0 only if there is none
    audience=np.int32,
    last_tweet=np.float64,
    tweets=np.int64,
    retweeted=np.int64,
    retweeted_lately=np.float32,  # fades with each tweet. Its feature is at its highest long before 2 ** 24
    last_post=np.uint32,  # 1 + its slot
    self_retweets=np.uint32,
    links_class=np.uint8,
)
IDENTITY = record(active=np.float64, id=STRING, handle=STRING)


class Users(NamedTuple):
    keys: HashTable
    rows: Array  # READER or AUTHOR
    identities: Array
    profiles: Profiles


def new_users(capacity: int, topics: int, dtype: np.dtype, share: float, other_bytes: int = 0) -> Users:
    """`share` is of a limited address space, and must also cover each user's `other_bytes` in other arrays."""
    profile_bytes = (2 + 4) * topics + EVIDENCE.itemsize + 4
    user_bytes = dtype.itemsize + IDENTITY.itemsize + profile_bytes + other_bytes
    keys = new_hash_table(capacity, user_bytes, share)
    slots = len(keys.key)
    profiles = Profiles(
        used=np.array([1, 0]),
        offsets=reserve((slots + 1, topics), np.int16),
        retweets=reserve((slots + 1, topics), np.uint32),
        evidence=reserve(slots + 1, EVIDENCE),
        spare=reserve(slots + 1, np.int32),
    )
    return Users(keys, reserve(slots, dtype), reserve(slots, IDENTITY), profiles)
