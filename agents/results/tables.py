"""The columns of every output table. The files, Kafka's public topics and the Python API all follow these.

To add a column to the tweets, add a line to TWEETS, and its name to docs/outputs.md. Add it last, as users' programs
may count columns.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.hashing import utf8
from ..messages import Ranked, choose
from ..provenance import printable

TEXT, TIME, COUNT, SCORE = pa.string(), pa.float64(), pa.int64(), pa.float32()


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str
    compute: Callable[[Any], Any] | None = None  # from what is passed to `Table.computed`


class Table:
    def __init__(self, name: str, *columns: Column) -> None:
        self.name = name
        self.columns = columns
        self.schema = pa.schema([(column.name, column.type) for column in columns])

    def empty(self) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist([], self.schema)

    def computed(self, source: Any) -> pa.RecordBatch:
        cells = {column.name: column.compute(source) for column in self.columns if column.compute}
        return self.conformed(pa.record_batch(cells))

    def conformed(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """With this table's order and types. A column that the rows lack, as an older version's may, is left empty."""
        if rows.schema == self.schema:
            return rows
        given = dict(zip(rows.schema.names, rows.columns, strict=True))
        if unknown := given.keys() - self.schema.names:
            raise ValueError(f"the table {self.name} does not declare {', '.join(sorted(unknown))}")
        cells = [given[field.name] if field.name in given else pa.nulls(len(rows), field.type) for field in self.schema]
        return pa.record_batch(cells, schema=self.schema)


class NewTweets(NamedTuple):
    """What a tweet's columns are computed from. Each has a row for every tweet of a batch."""

    events: pa.RecordBatch
    annotations: np.ndarray  # ANNOTATION
    audiences: np.ndarray  # AUDIENCE, summed over the shards


def _handle_or_id(tweets: NewTweets) -> pa.Array:
    handles = tweets.events["handle"]
    return choose(np.diff(utf8(handles).offsets) > 0, tweets.events["user"], handles)


def _mean_surprise(tweets: NewTweets) -> np.ndarray:
    """A tweet that nobody is known to read surprises as it would a reader with no past."""
    readers = tweets.audiences["audience"]
    to_stream = tweets.annotations["surprise"].copy()
    return np.divide(tweets.audiences["surprise"], readers, out=to_stream, where=readers > 0)


TWEETS = Table(
    "tweets",
    Column("tweet_id", TEXT, "the tweet", lambda t: t.events["id"]),
    Column("time", TIME, "when it was posted", lambda t: t.events["time"]),
    Column("user", TEXT, "its author's handle", _handle_or_id),
    Column("text", TEXT, "what it says", lambda t: t.events["text"]),
    Column("audience", COUNT, "readers known to follow the author", lambda t: t.audiences["audience"]),
    Column("surprise", SCORE, "the mean over those readers, in wows", _mean_surprise),
    Column("expected_retweets", SCORE, "from those readers alone", lambda t: t.audiences["expected_retweets"]),
    Column("stream_surprise", SCORE, "against the whole stream, in wows", lambda t: t.annotations["surprise"]),
    Column("surprised", COUNT, "readers for whom it passed their own threshold", lambda t: t.audiences["surprised"]),
    Column("topic", COUNT, "its main topic's number", lambda t: t.annotations["topics"][:, 0]),
    Column("user_id", TEXT, "its author's account id", lambda t: t.events["user"]),
    Column(
        "adjusted_surprise",
        SCORE,
        "against the whole stream, allowing for length and language, in standard deviations",
        lambda t: t.annotations["adjusted_surprise"],
    ),
)
FORECASTS = Table(
    "forecasts",
    Column("tweet_id", TEXT, "the tweet"),
    Column("age", COUNT, "its age in seconds"),
    Column("retweets", COUNT, "the count at that age"),
    Column("forecast", SCORE, "the count expected at one hour"),
    Column("p_viral", SCORE, "the chance of reaching `viral` retweets within the hour"),
    Column("low", SCORE, "the bottom of the forecast's 80% range"),
    Column("high", SCORE, "the top of that range"),
    Column("viral", COUNT, "the count that made a tweet viral at that time"),
    Column("forecast_24h", SCORE, "the count expected at 24 hours"),
    Column("low_24h", SCORE, "the bottom of that forecast's 80% range"),
    Column("high_24h", SCORE, "the top of that range"),
)
DELIVERIES = Table(
    "deliveries",
    Column("tweet_id", TEXT, "the tweet"),
    Column("reader", TEXT, "who it was delivered to"),
    Column("surprise", SCORE, "to that reader, in wows"),
    Column("surprised", pa.bool_(), "whether that passed the reader's own threshold"),
    Column("v2s", SCORE, "the product of V2S's three factors"),
    Column("p_retweet", SCORE, "the chance of a retweet if it is read"),
    Column("read", pa.bool_(), "whether the reader went on to read it"),
    Column("retweeted", pa.bool_(), "whether they retweeted it while it was in their timeline"),
)
GROUPS = Table(
    "groups",
    Column("group", TEXT, "the group, which is also the id of its alert"),
    Column("kind", TEXT, "what it was first seen to share: retweets, text or links"),
    Column("user", TEXT, "a member's handle"),
    Column("user_id", TEXT, "their account id"),
    Column("time", TIME, "of the action by which they joined"),
)
STORIES = Table(
    "stories",
    Column("story", COUNT, "its id"),
    Column("title", TEXT, "one of its tweets, tidied"),
    Column("first_time", TIME, "when it was first seen"),
    Column("peak_time", TIME, "when it was busiest"),
    Column("tweets", COUNT, "with those seen only inside retweets"),
    Column("retweets", COUNT, "of those tweets"),
    Column("accounts", COUNT, "that tweeted or retweeted; an estimate above 1,024"),
    Column("last_time", TIME, "of its last tweet or retweet"),
    Column("coordinated", SCORE, "the share of its tweets and retweets from groups acting together"),
    Column("automated", SCORE, "and from automated clients"),
    Column("tweet_id", TEXT, "the title's tweet"),
    Column("user_id", TEXT, "that tweet's author"),
    Column("forecast_24h", SCORE, "its tweets and retweets expected at the age of 24 hours; empty after that"),
    Column("low_24h", SCORE, "the bottom of that forecast's 80% range"),
    Column("high_24h", SCORE, "the top of that range"),
)
OTHER_STORIES = Table(
    "other_stories",
    *STORIES.columns,
    Column("angle_of", COUNT, "the story in stories.csv that is about the same thing"),
    Column("filler", TEXT, "or else why it is not listed there: bait, copies, caption, vague, chatter or small"),
)
USERS = Table(
    "users",
    Column("user", TEXT, "the handle"),
    Column("user_id", TEXT, "the account id"),
    Column("role", TEXT, "author or reader"),
    Column("topic", COUNT, "the topic's number"),
    Column("retweets", COUNT, "observed ones, received or made in that topic"),
    Column("virality", SCORE, "an author's factor"),
    Column("susceptibility", SCORE, "a reader's factor"),
    Column("lower_bound", SCORE, "on that factor, by which the rows are ranked"),
    Column("accounts", COUNT, "distinct accounts at the other end of the user's observed retweets, in any topic"),
    Column("all_retweets", COUNT, "received or made in any topic, observed or not"),
    Column("all_accounts", COUNT, "distinct accounts at the other end of those"),
)
OUTCOMES = Table(
    "outcomes",
    Column("tweet_id", TEXT, "the tweet"),
    Column("time", TIME, "when it was posted"),
    Column("user", TEXT, "its author's handle"),
    Column("user_id", TEXT, "its author's account id"),
    Column("text", TEXT, "what it says"),
    Column("retweets", COUNT, "the accounts seen retweeting it"),
    Column("retweets_1h", COUNT, "the same, by the end of its first hour"),
    Column("retweets_24h", COUNT, "and of its first day"),
    Column("quotes", COUNT, "the tweets that quote it"),
    Column("replies", COUNT, "the tweets that answer it"),
    Column("story", COUNT, "its story, after any merges"),
)
# Computed from a list of `views.Topic`.
TOPICS = Table(
    "topics",
    Column("topic", COUNT, "its number", lambda ts: [t.number for t in ts]),
    Column("words", TEXT, "its leading words", lambda ts: [" ".join(t.words) for t in ts]),
    Column("popularity", SCORE, "its share of tweets", lambda ts: [t.popularity for t in ts]),
    Column("retweet_popularity", SCORE, "its share of retweets", lambda ts: [t.retweet_popularity for t in ts]),
    Column("virality", SCORE, "its factor", lambda ts: [t.virality for t in ts]),
    Column("viral_authors", TEXT, "its leading authors", lambda ts: [_names(t.authors) for t in ts]),
    Column("susceptible_readers", TEXT, "its leading readers", lambda ts: [_names(t.readers) for t in ts]),
    Column("lower_bound", SCORE, "on its factor, by which topics are ranked", lambda ts: [t.lower_bound for t in ts]),
    Column("accounts", COUNT, "distinct readers behind its factor", lambda ts: [t.accounts for t in ts]),
)
# Computed from a list of `Reject`.
REJECTED = Table(
    "rejected",
    Column("file", TEXT, "the input", lambda rs: [printable(r.file) for r in rs]),
    Column("line", COUNT, "the line in it", lambda rs: [r.line for r in rs]),
    Column("reason", TEXT, "why the record could not be used", lambda rs: [printable(r.reason) for r in rs]),
    Column("record", TEXT, "its beginning", lambda rs: [printable(r.record) for r in rs]),
)
TABLES = [TWEETS, FORECASTS, REJECTED, TOPICS, USERS, GROUPS, DELIVERIES]


def _names(ranking: list[Ranked]) -> str:
    return " ".join(ranked.user for ranked in ranking)
