"""What the cascades stage remembers of each user, and of the stream as a whole, to forecast their next tweet."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Row, inline, subroutine
from ..kernels.hashing import NO_KEY, mix
from ..kernels.maths import exp
from ..models.forecast.timing import HOUR
from ..models.text.topics import MOST_TOPICS, TWEET_TOPICS
from .containers import hash_table
from .containers.memory import record, reserve

_AUTHOR_MEMORY, _STREAM_MEMORY = 30, 5000  # tweets
_CANDIDATES = 8  # for eviction

# A track record is the number of tweets and their summed log(1 + first hour's retweets): others, then replies.
_TRACK_RECORD = {"tweets": (np.float32, 2), "scores": (np.float32, 2)}
USER = record(
    active_at=np.float64,
    posted_at=np.float64,  # 0 if never
    faded_at=np.float64,  # when the two counts `lately` were last brought up to date
    last_tweet=np.int64,
    last_retweets=np.float64,
    posted_lately=np.float32,
    received_lately=np.float32,
    received=np.float64,  # retweets of their tweets
    retweeted=np.float64,  # retweets by them
    followers=np.int64,  # plus 1, so that 0 is unknown
    **_TRACK_RECORD,
)

_BLANK = np.zeros(1, USER)

SPANS = np.array([600.0, HOUR, 24 * HOUR])
STREAM = record(
    began=np.float64,
    second=np.float64,  # up to which the counts have faded
    seconds=(np.float64, len(SPANS)),  # these three fade over each of the spans
    posted=(np.float64, len(SPANS)),
    retweeted=(np.float64, len(SPANS)),
    judged=np.float64,  # tweets, and the sum of their first forecasts' errors in log space; both fade over an hour
    luck=np.float64,
    surprise=np.float64,  # the running mean of surprise to the stream, and of its deviation
    surprise_deviation=np.float64,
    topic_tweets=(np.float64, MOST_TOPICS),
    topic_retweets=(np.float64, MOST_TOPICS),
    topic_trends=(np.float64, MOST_TOPICS),
    unfaded_tweets=np.float64,  # since the topics' counts last faded
    unfaded_seconds=np.float64,
    **_TRACK_RECORD,
)


class Users(NamedTuple):
    keys: hash_table.HashTable
    rows: np.ndarray


def new_users(capacity: int) -> Users:
    keys = hash_table.new_hash_table(capacity, USER.itemsize, share=0.03)
    return Users(keys, reserve(len(keys.key), USER))


@subroutine
def forget(users: Users, slot: int) -> None:
    users.rows[slot] = _BLANK[0]
    hash_table.remove(users.keys, slot)


@subroutine
def user_row(users: Users, key: int, clock: float, followers: int) -> Row:
    """The row of a user who has just done something, or been retweeted. Those with no name share one."""
    key = key if key != NO_KEY else 1
    slot = hash_table.find(users.keys, key)
    if slot == hash_table.ABSENT:
        if hash_table.is_full(users.keys):
            idlest = first = mix(key) % (len(users.rows) - _CANDIDATES + 1)
            for other in range(first, first + _CANDIDATES):
                if users.rows[other]["active_at"] < users.rows[idlest]["active_at"]:
                    idlest = other
            forget(users, idlest)
        slot = hash_table.add(users.keys, key)
    user = users.rows[slot]
    user["active_at"], user["followers"] = clock, 1 + followers if followers >= 0 else user["followers"]
    return user


@inline
def fade_user(user: Row, clock: float) -> None:
    kept = exp(min(user["faded_at"] - clock, 0.0) / HOUR)
    user["posted_lately"] *= kept
    user["received_lately"] *= kept
    user["faded_at"] = clock


@inline
def note_retweeter(users: Users, row: Row) -> float:
    """Returns how many retweets they had made before."""
    user = user_row(users, row["user"], row["clock"], row["followers"])
    user["retweeted"] += 1
    return user["retweeted"] - 1


@inline
def note_author(author: Row, row: Row, posted: bool) -> None:
    if posted:
        author["posted_at"], author["last_tweet"], author["last_retweets"] = row["clock"], row["tweet"], 0
        author["posted_lately"] += 1
    elif row["author"] != NO_KEY:
        author["received"] += 1
        author["received_lately"] += 1
        author["last_retweets"] += author["last_tweet"] == row["tweet"]


@subroutine
def note_unretweet(users: Users, row: Row) -> None:
    """Take a retweet off the counts of the account that made it, and of the tweet's author."""
    slot = hash_table.find(users.keys, row["user"])
    if slot != hash_table.ABSENT:
        users.rows[slot]["retweeted"] = max(users.rows[slot]["retweeted"] - 1, 0)
    slot = hash_table.find(users.keys, row["author"])
    if slot != hash_table.ABSENT:
        author = users.rows[slot]
        author["received"] = max(author["received"] - 1, 0)
        author["received_lately"] = max(author["received_lately"] - 1, 0)
        author["last_retweets"] = max(author["last_retweets"] - (author["last_tweet"] == row["tweet"]), 0)


@inline
def _credit(row: Row, reply: int, tweets: int, score: float, memory: int) -> None:
    kept = 1 - tweets * (row["tweets"][reply] >= memory) / memory
    row["tweets"][reply] = row["tweets"][reply] * kept + tweets
    row["scores"][reply] = max(row["scores"][reply] * kept + score, 0.0)


@subroutine
def credit(users: Users, stream: Row, author: int, cascade: Row, score: float) -> None:
    """Enter a tweet's likely or final score in the track records, in place of what was entered before."""
    first, change = int(not cascade["credited"]), score - cascade["score"]
    cascade["credited"], cascade["score"] = True, score
    slot = hash_table.find(users.keys, author)
    if slot != hash_table.ABSENT and (first or users.rows[slot]["tweets"][cascade["reply"]]):
        _credit(users.rows[slot], cascade["reply"], first, change, _AUTHOR_MEMORY)
    if cascade["arrived"]:
        _credit(stream, cascade["reply"], first, change, _STREAM_MEMORY)
        stream["judged"] += first
        stream["luck"] += change - first * cascade["first_forecast"]


@subroutine
def fade_stream(stream: Row, clock: float) -> None:
    """Bring the counts up to the clock's whole second."""
    if stream["second"] == -np.inf:
        stream["began"], stream["second"] = clock, np.floor(clock) - 1
    passed, stream["second"] = np.floor(clock) - stream["second"], np.floor(clock)
    for i in range(len(SPANS)):
        kept = np.exp(-passed / SPANS[i])
        stream["seconds"][i] = stream["seconds"][i] * kept + SPANS[i] * (1 - kept)
        stream["posted"][i] *= kept
        stream["retweeted"][i] *= kept
    stream["judged"] *= np.exp(-passed / HOUR)
    stream["luck"] *= np.exp(-passed / HOUR)
    stream["unfaded_seconds"] += passed
    if stream["unfaded_tweets"] >= 10:
        # Both time and tweets must pass for topics to fade, so that neither a lull nor a flood wipes them.
        tweets, seconds = stream["unfaded_tweets"], stream["unfaded_seconds"]
        slow, quick = np.exp(-min(tweets / 100_000, seconds / SPANS[2])), np.exp(-min(tweets / 200, seconds / SPANS[0]))
        for topic in range(MOST_TOPICS):
            stream["topic_tweets"][topic] *= slow
            stream["topic_retweets"][topic] *= slow
            stream["topic_trends"][topic] *= quick
        stream["unfaded_tweets"] = stream["unfaded_seconds"] = 0


@subroutine
def count_tweet(stream: Row, row: Row, audience: Row) -> None:
    """With no known audience, a tweet that surprises the stream more than most counts as one surprised reader."""
    for i in range(len(SPANS)):
        stream["posted"][i] += 1
    stream["unfaded_tweets"] += 1
    if row["terms"]:
        excess, pull = row["surprise"] - stream["surprise"], max(1 / stream["posted"][2], 0.005)
        surprised = audience["surprised"] if audience["audience"] else int(excess > stream["surprise_deviation"])
        stream["surprise"] += pull * excess
        stream["surprise_deviation"] += pull * (abs(excess) - stream["surprise_deviation"])
        for i in range(TWEET_TOPICS):
            stream["topic_tweets"][row["topics"][i]] += row["topic_weights"][i]
            stream["topic_trends"][row["topics"][i]] += row["topic_weights"][i] * surprised


@subroutine
def count_retweet(stream: Row, row: Row) -> None:
    for i in range(len(SPANS)):
        stream["retweeted"][i] += 1
    if row["terms"]:
        for i in range(TWEET_TOPICS):
            stream["topic_retweets"][row["topics"][i]] += row["topic_weights"][i]
