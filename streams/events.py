"""The event: what every source produces and the pipeline takes, as Arrow columns."""

import functools
import math
import operator
from collections.abc import Iterable
from enum import IntEnum

import msgspec
import pyarrow as pa


class Kind(IntEnum):
    TWEET = 0
    RETWEET = 1
    LIKE = 2
    FOLLOW = 3
    UNFOLLOW = 4
    DELETE = 5
    ERASE = 6  # forget `user` altogether
    TICK = 7  # nothing happened, but stream time has reached `time`
    UNRETWEET = 8  # `user` takes back their retweet of `ref_id`
    RETWEET_AGAIN = 9  # from annotate: a new record by an account that already retweets the tweet. It is only volume
    UNLIKE = 10  # `user` takes back the like whose own id is `id`, or their like of `ref_id`
    TEXT = 11  # what the tweet `ref_id` now says: it has been edited, or is older than the stream and was looked up
    PROFILE = 12  # what has been learned of `user`: any of `handle`, `followers` and `hidden`


REMOVALS = Kind.DELETE, Kind.ERASE  # these may be dated years later, and do not move the stream's clock


class Event(msgspec.Struct, gc=False):
    """One row of a batch. A field that is unknown, or does not apply, keeps its default: there are no nulls."""

    kind: int
    time: float = math.nan  # Unix seconds; NaN, as in a follows file, leaves the stream's clock alone
    id: str = ""  # a tweet's, retweet's or like's own id
    user: str = ""  # who acted: the account id where there is one. ASCII case is ignored
    handle: str = ""  # the name to show, where it differs from `user`
    text: str = ""  # a tweet's text, or the original's in a retweet
    followers: int = -1
    mentions: tuple[str, ...] = ()  # the users that a tweet names, spelled like `user`
    ref_id: str = ""  # the tweet that is retweeted, un-retweeted, liked or deleted
    ref_user: str = ""  # its author, or the target of a follow
    ref_handle: str = ""
    ref_time: float = math.nan
    ref_followers: int = -1
    ref_count: int = -1  # the original's retweets at `time`; only a live capture knows this
    # In a retweet, `client` is the retweeter's, and the other four describe the original, as `text` does.
    reply_to: str = ""  # the id of the tweet that this one answers
    quote_of: str = ""  # the id of the tweet that this one quotes
    links: tuple[str, ...] = ()  # full addresses; empty where the source does not list them
    client: str = ""  # the name of the app that posted it
    lang: str = ""  # the source's language code
    via: str = ""  # the id of the retweet through which a retweeter met the tweet
    hidden: int = -1  # in a profile: 1 if the account asks not to be shown to people who are not signed in, 0 if not


_TYPES = {float: pa.float64(), int: pa.int32(), str: pa.string(), tuple[str, ...]: pa.list_(pa.string())}
SCHEMA = pa.schema([(field.name, _TYPES[field.type]) for field in msgspec.structs.fields(Event)])


_DEFAULTS = [field.default for field in msgspec.structs.fields(Event)]


def _column(values: list, default: object, kind: pa.DataType) -> pa.Array:
    """Most sources leave most fields alone, and such a column is quicker repeated than converted."""
    if len(values) > 64 and values[0] is default and values[-1] is default and values.count(default) == len(values):
        return pa.repeat(pa.scalar(default, kind), len(values))
    return pa.array(values, kind)


def to_batch(events: Iterable[Event]) -> pa.RecordBatch:
    # One flat list, so that no object is kept for each row, and the garbage collector has nothing to do.
    values = functools.reduce(operator.iadd, map(msgspec.structs.astuple, events), [])
    columns = [_column(values[n :: len(SCHEMA)], _DEFAULTS[n], kind) for n, kind in enumerate(SCHEMA.types)]
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)
