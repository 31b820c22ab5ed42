"""What the stages say to each other. `stages.py` says which reads which.

A stage's output does not depend on where batches are cut: all that it does is triggered by an event.
"""

from typing import Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ..models.text.topics import TWEET_TOPICS
from ..state.containers.memory import record
from ..streams.events import Kind

MOST_COUNTED = 10**9  # followers or retweets; more could overflow the sums that they go into

ANNOTATION = record(
    clock=np.float64,  # stream time: the latest event time that is believed. -inf before the first
    time=np.float64,  # when the tweet meant by `tweet` was posted, a follow made, or an erasure dated; NaN if unknown
    tweet=np.int64,  # key of the tweet that the event posts, retweets, likes or deletes
    user=np.int64,  # key of who acted
    author=np.int64,  # key of that tweet's author (NO_KEY if unknown), or of a follow's target
    first_term=np.int32,  # the tweet's terms are terms[first_term:first_term + terms]
    first_mention=np.int32,  # likewise in mentions; tweets only
    followers=np.int32,  # the user's, or -1
    surprise=np.float32,  # wows against the whole stream, at first sight
    topic_weights=(np.float32, TWEET_TOPICS),  # they sum to 1
    topic_focus=np.float32,  # the three topics' share of the whole mix, before they were made to sum to 1
    terms=np.int16,
    mentions=np.int16,
    length=np.int16,  # bytes of text
    topics=(np.uint8, TWEET_TOPICS),
    kind=np.uint8,
    traits=np.uint8,  # bits of `Trait`
    first_sight=np.bool_,  # the first event to carry this tweet's text, so its terms' spans point into `text`
    ahead=np.bool_,  # the event is dated after `clock`, which awaits more evidence
    adjusted_surprise=np.float32,  # in standard deviations, allowing for length and language
    language=np.uint8,  # at first sight: 0 for the stream's own, or a number from `models.text.languages`
)


class Annotated(NamedTuple):
    events: pa.RecordBatch  # without repeats, and without the text of deleted tweets
    rows: np.ndarray  # an ANNOTATION for each event
    terms: np.ndarray  # models.terms.TERM
    mentions: np.ndarray  # user keys
    duplicates: int
    withheld: int = 0  # events that were left out because an erasure covers them
    restarted: bool = False  # the stream's first date proved wrong, so the clock has gone back
    follows_left_out: int = 0

    def for_monitor(self) -> "Annotated":
        """Of a batch from a follows file, the monitor needs only the count. One row stands for the rest."""
        rows = self.rows
        if len(rows) < 2 or rows["clock"][-1] > -np.inf or (rows["kind"] != Kind.FOLLOW).any():
            return self
        return self._replace(events=self.events.take([0]), rows=rows[:1], follows_left_out=len(rows) - 1)


# Sums over one shard's deliveries of a tweet, so that shards add up.
AUDIENCE = record(
    audience=np.int32,
    surprised=np.int32,  # readers for whom it passed their own threshold
    surprise=np.float32,
    v2s=np.float32,
    p_retweet=np.float32,  # each given that the tweet is read
    expected_retweets=np.float32,  # p_retweet times the chance that the reader reads it
    # V2S's three factors, each weighted by the tweet's topics and divided by its usual value, so that 1 is ordinary
    author_lift=np.float32,
    topic_lift=np.float32,
    audience_lift=np.float32,
)


class Delivered(NamedTuple):
    """Some of a batch's deliveries, with the reads of these or of earlier ones that came meanwhile."""

    rows: pa.RecordBatch
    reads: np.ndarray  # `delivery_keys`, plus 1 where the reader retweeted the tweet


def delivery_keys(tweets: np.ndarray, readers: np.ndarray) -> np.ndarray:
    """An even key for each pair of a tweet's key and a reader's, which are odd."""
    return tweets * 0x2545F4914F6CDD1D + readers


class Scored(NamedTuple):
    tweets: np.ndarray  # an AUDIENCE for each event of kind TWEET, in order
    deliveries: pa.RecordBatch | None  # tweet_id, reader, surprise, surprised, v2s, p_retweet, if asked for
    observations: int
    positives: int
    steps: int  # of gradient descent
    loss: float  # p_retweet's summed log loss on these observations
    reads: np.ndarray | None = None  # as in `Delivered`


def total_audiences(scored: list[Scored]) -> np.ndarray:
    """Each tweet's AUDIENCE summed over the shards, then one row of zeros."""
    total = np.zeros(len(scored[0].tweets) + 1, AUDIENCE)
    for shard in scored:
        for name in AUDIENCE.names or ():
            total[name][:-1] += shard.tweets[name]
    return total


def choose(choices: np.ndarray, unchosen: pa.Array, chosen: pa.Array) -> pa.Array:
    """Row by row, one column or the other."""
    return pa.concat_arrays([unchosen, chosen]).take(choices * len(choices) + np.arange(len(choices)))


class Alert(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Sent once when it fires, and once more, with the same id, when it resolves."""

    id: str  # "viral:<tweet id>", with ":2" for its second; "moment:<whole second>"; or a word and a number
    kind: Literal["viral", "moment", "coordination", "story", "pile_on"]
    status: Literal["firing", "resolved"]
    time: float  # stream time of this message
    tweet_id: str
    user: str = ""  # the name to show
    user_id: str = ""
    text: str = ""
    words: list[str] = []  # a moment's telling words
    surprise: float | None = None
    retweets: int | None = None
    forecast: float | None = None
    p_viral: float | None = None
    viral: int | None = None  # the count that made a tweet viral at that time
    outcome: str | None = None  # on resolving: "viral", "fizzled", "deleted" or, for other kinds, "over" or "merged"
    lead: float | None = None  # seconds from firing to going viral
    number: int | None = None  # of a viral alert, counting from 1; its resolution has the same
    posted: float | None = None  # the tweet's time, if known
    joined_at: float | None = None  # these four are as in `views.Tweet`
    total: int | None = None
    reported: int | None = None
    first_seen: float | None = None
    evidence: str = ""  # what a group did, or the size of a pile-on, as a sentence
    accounts: int | None = None
    coordinated: float | None = None  # the share of its spread that came from groups acting together
    automated: float | None = None  # and from automated clients
    story: int | None = None  # the story that it is about, or that its tweet belongs to
    tweets: int | None = None  # a story's, so far
    quotes: int | None = None  # the accounts in a pile-on, by what each did first
    replies: int | None = None


class Notification(msgspec.Struct, kw_only=True):
    """What a watchlist's reader is told. Its title and body are plain text, with strangers' words in them."""

    id: str  # the same whenever this input is scored again
    time: float
    watchlist: str
    title: str
    body: str
    tweet_ids: list[str]  # at most three
    alert_ids: list[str]
    kind: str = "viral"  # of the news that it leads with, as in `Alert`
    user_ids: list[str] = []  # the author of each of `tweet_ids`
    story: int | None = None
    users: list[str] = []  # the names shown for `user_ids`


class StoryChanges(NamedTuple):
    members: pa.RecordBatch  # tweet_id, story: once for each tweet that gets a story, maybe a while after it came
    merges: pa.RecordBatch  # story, into: from now on, the one is part of the other
    rows: pa.RecordBatch  # of stories.csv, with a whole tweet for a title, and a summary: each story that changed


class Results(NamedTuple):
    tweets: pa.RecordBatch  # the rows of tweets.csv
    forecasts: pa.RecordBatch  # the rows of forecasts.csv
    deliveries: pa.RecordBatch | None
    alerts: list[Alert]
    deleted: list[str]  # ids of the tweets whose text must leave the outputs
    erased: list[str]  # likewise users
    counts: "Counts"
    events: pa.RecordBatch | None = None  # for the history: see results/events.py
    erased_until: list[float] = []  # for each of `erased`, the date up to which their erasure reaches  # noqa: RUF012
    groups: pa.RecordBatch | None = None  # the rows of groups.csv
    shares: pa.RecordBatch | None = None  # tweet_id, and its coordinated and automated counts whenever they change
    reads: np.ndarray | None = None  # with `deliveries`: see `Delivered`
    stories: StoryChanges | None = None
    notifications: list[Notification] = []  # noqa: RUF012


class Counts(msgspec.Struct):
    tweets: int = 0
    retweets: int = 0
    likes: int = 0
    follows: int = 0  # and unfollows
    deletes: int = 0  # and erasures
    duplicates: int = 0
    late: int = 0  # tweets and retweets that came over an hour behind the stream's clock
    deliveries: int = 0
    observations: int = 0
    positives: int = 0
    steps: int = 0
    loss: float = 0.0
    viral_alerts: int = 0
    moments: int = 0
    unretweets: int = 0
    ahead: int = 0  # events that were dated too far ahead to move the stream's clock when they came
    withheld: int = 0  # events that were left out because an erasure covers them
    coordination_alerts: int = 0
    story_alerts: int = 0
    unlikes: int = 0
    pile_on_alerts: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)))


class Ranked(msgspec.Struct):
    user: str
    score: float  # the V2S factor
    lower_bound: float = 0.0  # on it, by which users are ranked
    accounts: int = 0  # distinct, behind the user's factors


class TopicEvidence(NamedTuple):
    """A topic's observed retweets, and how they are spread over authors or over readers."""

    retweets: float
    accounts: int
    squares: float  # the sum of the square of each one's count


class Factors(msgspec.Struct):
    """A shard's view of V2S, by topic."""

    virality: list[float]
    authors: list[list[Ranked]]  # the most viral, best first
    readers: list[list[Ranked]]  # the most susceptible of this shard's readers
    from_authors: list[TopicEvidence] = []
    from_readers: list[TopicEvidence] = []
