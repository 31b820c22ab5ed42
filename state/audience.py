"""All that an audience shard remembers."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, inline
from ..models.retweet import blend, features, v2s
from ..models.retweet.features import TWEET_FEATURES
from ..models.retweet.similarity import SKETCH_WORDS
from ..models.text.topics import TWEET_TOPICS
from .checkpoints.layout import NamedAxis
from .containers.allocator import Arena, new_arena
from .containers.hash_table import HashTable, new_hash_table, pushed
from .containers.memory import record, reserve
from .containers.multimap import NODE, Multimap, new_multimap
from .containers.strings import Strings, new_strings
from .links import Links, new_links
from .timelines import ENTRY, TIMELINE, Timelines, new_timelines
from .users import AUTHOR, READER, READER_PAST, Users, new_users

POST_NUMBERS = 1 << 31  # posts are numbered from 1, modulo this
RETWEETED = POST_NUMBERS  # this bit of an entry's `post` is set once the reader has retweeted it
GONE = -1
MOST = 0xFFFFFFFF
MAX_UNSHARED = 1 << 22

# A post is a tweet as a shard keeps it, for its deliveries to refer to.
POST = record(
    time=np.float64,
    author=np.int32,  # slot, or GONE once the tweet is deleted or its author forgotten
    number=np.uint32,
    retweets=np.uint32,  # these two stop at MOST
    reads=np.uint32,
    topic_weights=(np.float32, TWEET_TOPICS),
    topics=(np.uint8, TWEET_TOPICS),
    features=(np.int8, TWEET_FEATURES),
    serial=np.uint16,  # how many tweets its author had posted, modulo 2 ** 16
)
# The rest of a post, which is apart so that a POST is one cache line.
SKETCH = record(
    bits=(np.uint64, SKETCH_WORDS),
    previous=np.uint32,  # the number of the author's last post, or 0
    update=np.int32,  # 1 + its place among the unshared updates, if it has one
)
# What this shard has learned of a post's author and not yet told the others.
AUTHOR_UPDATE = record(
    author=np.int64,
    post=np.int32,
    reads=np.int32,
    hits=np.int32,
    gradient=(np.float32, TWEET_TOPICS),
    topics=(np.uint8, TWEET_TOPICS),
    accounts=np.int32,  # these two add to the author's `ranking.EVIDENCE`
    squares=np.float64,
)
PENDING = record(post=np.int32, reader=np.int32)
TALLY = record(
    reads=np.float64,  # these two fade, and give the stream's retweet rate
    hits=np.float64,
    next_sweep=np.float64,
    unweighed=np.int64,  # events since the priors and links were last counted
    pending=np.int64,  # observations that await the next step
    observations=np.int64,  # these four count the current batch
    positives=np.int64,
    steps=np.int64,
    loss=np.float64,
)


class Posts(NamedTuple):
    keys: HashTable
    rows: Array
    sketches: Array


class UnsharedUpdates(NamedTuple):
    used: Array
    updates: Array


class Histories(NamedTuple):
    """By reader's slot."""

    used: Array  # shared with the readers' keys
    pasts: Array


class Owners(NamedTuple):
    """Slots by slot; see `owners`."""

    has_links: Array  # whether `authors_by_reader` has been filled
    authors_by_reader: Multimap
    posts_by_author: Multimap


class Audience(NamedTuple):
    tally: Array
    readers: Users
    histories: Histories
    timelines: Timelines
    priors: Arena
    authors: Users
    links: Links
    names: Strings
    posts: Posts
    factors: v2s.Shared
    blend: blend.Blend
    pending: Array  # the observations in `blend.batch`, which await the next step
    unshared: UnsharedUpdates
    scratch: Owners


# Where the blend's features and their weights are kept, so that a checkpoint restores them by name.
NAMED_AXES = (
    NamedAxis("blend-weights", blend.WEIGHT_NAMES, "blend.weights", axis=-2),
    NamedAxis("blend-weights", blend.WEIGHT_NAMES, "blend.moments", axis=-2),
    NamedAxis("blend", features.NAMES, "blend.cold_start_weights"),
    NamedAxis("blend", features.NAMES, "blend.batch.features"),
    NamedAxis("blend", features.NAMES, "blend.memory.features"),
    NamedAxis("delivery", features.DELIVERY._fields, "timelines.beginnings.entries", "features"),
    NamedAxis("delivery", features.DELIVERY._fields, "timelines.rings.entries", "features"),
    NamedAxis("reader", features.READER._fields, "readers.rows", "features"),
    NamedAxis("tweet", features.TWEET._fields, "posts.rows", "features"),
)


def _new_posts(capacity: int, share: float) -> Posts:
    post_bytes = POST.itemsize + SKETCH.itemsize + AUTHOR_UPDATE.itemsize + 2 * NODE.itemsize
    keys = new_hash_table(capacity, post_bytes, share)
    return Posts(keys, reserve(len(keys.key), POST), reserve(len(keys.key), SKETCH))


def new_audience(max_users: int, max_posts: int, topics: int, shards: int = 1) -> Audience:
    """The fractions are shares of a limited address space. The shards split them, as one worker may run all."""
    other_bytes = READER_PAST.itemsize + TIMELINE * ENTRY.itemsize + 4
    readers = new_users(max_users, topics, READER, 0.2 / shards, other_bytes)
    authors = new_users(max_users, topics, AUTHOR, 0.065 / shards)
    posts = _new_posts(max_posts, 0.09 / shards)
    links = new_links(0.09 / shards)  # and their index takes 0.07
    slots = len(readers.rows)
    # A shortened ring never comes round, so each of its slots has at most one update.
    updates = MAX_UNSHARED if len(posts.rows) == max_posts else min(len(posts.rows), MAX_UNSHARED)
    tally = np.zeros(1, TALLY)
    tally["reads"], tally["hits"], tally["next_sweep"] = 20, 1, -np.inf
    return Audience(
        tally=tally,
        readers=readers,
        histories=Histories(readers.keys.used, reserve(slots, READER_PAST)),
        timelines=new_timelines(readers.keys.used, slots),
        priors=new_arena(2**32 - 2, np.uint32, 0.16 / shards),
        authors=authors,
        links=links,
        names=new_strings(share=0.01 / shards),
        posts=posts,
        factors=v2s.new_shared(topics),
        blend=blend.new_blend(),
        pending=np.zeros(blend.BATCH, PENDING),
        unshared=UnsharedUpdates(np.zeros(1, np.int64), reserve(updates, AUTHOR_UPDATE)),
        scratch=Owners(
            np.zeros(1, np.bool_),
            new_multimap(slots, min(len(links.full.cells) + len(links.plain.cells), 2**31)),
            new_multimap(len(authors.rows), 2 * len(posts.rows)),
        ),
    )


def users_of(state: Audience, side: int) -> Users:
    return state.authors if side == v2s.AUTHOR else state.readers


@inline
def post_slot(posts: Posts, newest: int, number: int) -> int:
    """The slot of the post with a number, given the newest post's slot; or GONE if it has left the ring."""
    age = (pushed(posts.keys) - number) & (POST_NUMBERS - 1)
    return GONE if age >= len(posts.rows) else newest - age + len(posts.rows) * (age > newest)


@inline
def newest_post(posts: Posts) -> int:
    return (pushed(posts.keys) - 1) % len(posts.rows)
