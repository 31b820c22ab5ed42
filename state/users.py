"""A shard's readers, and the authors that anyone in the stream has posted, retweeted, named or followed."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, subroutine
from ..kernels.intrinsics import LANES
from ..models.retweet import v2s
from ..models.retweet.features import READER_FEATURES
from ..models.retweet.ranking import EVIDENCE
from . import topic_counts
from .containers.hash_table import HashTable, new_hash_table
from .containers.memory import record, reserve
from .containers.strings import STRING
from .topic_counts import TopicCounts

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
    links=(np.uint32, 2),  # the starts of its blocks, of full links and of plain ones
    linked=(np.int32, 2),  # cells of each block in use, which is 0 only if there is none
    audience=np.int32,
    last_tweet=np.float64,
    tweets=np.int64,
    retweeted=np.int64,
    retweeted_lately=np.float32,  # fades with each tweet. Its feature is at its highest long before 2 ** 24
    last_post=np.uint32,  # 1 + its slot
    self_retweets=np.uint32,
    links_class=(np.uint8, 2),
    plain_deliveries=np.uint8,  # as a link counts them
)
IDENTITY = record(active=np.float64, id=STRING, handle=STRING)


class Users(NamedTuple):
    keys: HashTable
    rows: Array  # READER or AUTHOR
    identities: Array
    profiles: v2s.Profiles
    retweets: TopicCounts


def new_users(capacity: int, topics: int, dtype: np.dtype, share: float, other_bytes: int = 0) -> Users:
    """`share` is of a limited address space, and must also cover each user's `other_bytes` in other arrays."""
    profile_bytes = 2 * topics + EVIDENCE.itemsize + topic_counts.PLACE.itemsize + 4
    user_bytes = dtype.itemsize + IDENTITY.itemsize + profile_bytes + other_bytes
    keys = new_hash_table(capacity, user_bytes, 0.9 * share)
    slots = len(keys.key)
    profiles = v2s.Profiles(
        used=np.array([1, 0]),
        offsets=reserve((slots + 1, topics), np.int16),
        evidence=reserve(slots + 1, EVIDENCE),
        spare=reserve(slots + 1, np.int32),
    )
    retweets = topic_counts.new_topic_counts(profiles.used, slots + 1, topics, 0.1 * share)
    return Users(keys, reserve(slots, dtype), reserve(slots, IDENTITY), profiles, retweets)


@subroutine
def note_retweets(shared: v2s.Shared, side: int, users: Users, user: Row, topic: int, count: int) -> None:
    """Count observed retweets towards the user's retweet popularity."""
    v2s.open_profile(users.profiles, user)
    topic_counts.add(users.retweets, user["profile"], topic, count)
    counts = users.retweets.blocks.cells[topic_counts.block_of(users.retweets, user["profile"])]
    v2s.step_popularity(shared, side, users.profiles, user, counts)
