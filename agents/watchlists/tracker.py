"""The kernel: counts each watchlist's tweets and retweets, and stops at a tweet that stands out among them.

A tweet's recent retweets are a count that fades. As that grows, the tweet passes levels. Each watchlist counts its
tweets that have passed each level, which gives a tweet's rank among those of the last hour.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8
from ...models.forecast.timing import HOUR
from ...state.containers import hash_table
from ...state.containers.memory import record, reserve
from ...state.containers.strings import STRING, Strings, drop, keep, new_strings
from ...streams.events import Kind
from .matcher import MASK_BYTES
from .watchlist import MOST_WATCHLISTS

FADING = 1800.0  # seconds in which recent retweets fall by a factor of e
LEVELS = 2.4 * 1.25 ** np.arange(56)  # of recent retweets
LEAST_LEVEL = 3  # five retweets, for a watchlist that has its own idea of viral
VIRAL_SHARE = 0.02  # of such a watchlist's tweets
_TWEETS = 1 << 18
_STORIES = 1 << 12
_MEMORY = 20_000  # tweets, after which a watchlist's idea of viral is half forgotten
_SECOND_CHANCES = 8

TWEET = record(
    mask=(np.uint8, MASK_BYTES),  # the watchlists with a query that it matches
    recent=np.float64,
    retweeted_at=np.float64,
    time=np.float64,
    retweets=np.int32,
    levels=np.int16,  # how many it has passed
    removed=np.bool_,
    strings=(STRING, 4),  # id, handle, account and text; only if it has a mask
)
TALLY = record(
    tweets=np.int64,
    retweets=np.int64,
    most_rank=np.float64,  # the worst that is worth stopping for
    rank=np.float64,  # of the tweet at which the kernel stopped, or 0
    faded_at=np.float64,
    lately=(np.float64, len(LEVELS)),  # tweets that passed each level, fading in an hour
    passed=(np.float64, len(LEVELS)),  # the same, out of the last `out_of`
    out_of=np.float64,
)
STORY = record(story=np.int64, size=np.int64)


class Tweets(NamedTuple):
    keys: hash_table.HashTable
    rows: np.ndarray
    authors: np.ndarray


class State(NamedTuple):
    tweets: Tweets
    strings: Strings
    tallies: np.ndarray  # by watchlist's bit
    stories: np.ndarray  # by the low bits of a story's number: its tweets and retweets


class Batch(NamedTuple):
    rows: np.ndarray
    times: np.ndarray
    stories: np.ndarray
    masks: np.ndarray
    places: np.ndarray  # each event's in `masks`
    whole: np.ndarray  # the mask of the watchlists that take everything
    mask_bytes: int  # in use
    posted: tuple[Utf8, ...]  # the four strings of an event's own tweet
    quoted: tuple[Utf8, ...]  # and of one that it refers to


def new_state() -> State:
    tweets = Tweets(hash_table.new_hash_table(_TWEETS), reserve(_TWEETS, TWEET), reserve(_TWEETS, np.int64))
    return State(tweets, new_strings(4000, 0.01), np.zeros(MOST_WATCHLISTS, TALLY), np.zeros(_STORIES, STORY))


@subroutine
def _wipe(strings: Strings, tweet: Row) -> None:
    for j in range(4):
        tweet["strings"][j] = drop(strings, tweet["strings"][j])


@subroutine
def _add(tweets: Tweets, strings: Strings, key: int, clock: float) -> int:
    """In place of the oldest tweet that is not still being retweeted."""
    for _ in range(_SECOND_CHANCES):
        slot = hash_table.pushed(tweets.keys) % _TWEETS
        if tweets.rows[slot]["retweets"] < 2 or tweets.rows[slot]["retweeted_at"] < clock - HOUR:
            break
        hash_table.push(tweets.keys, tweets.keys.key[slot])
    slot = hash_table.push(tweets.keys, key)
    tweet = tweets.rows[slot]
    _wipe(strings, tweet)
    tweet["mask"][:] = 0
    tweet["recent"] = 0
    tweet["retweets"] = 0
    tweet["levels"] = 0
    tweet["removed"] = False
    tweets.authors[slot] = NO_KEY
    return slot


@subroutine
def _remove(tweets: Tweets, strings: Strings, slot: int) -> None:
    _wipe(strings, tweets.rows[slot])
    tweets.rows[slot]["removed"] = True
    tweets.authors[slot] = NO_KEY


@subroutine
def _count(tally: Row, new: bool, retweet: bool) -> None:
    tally["tweets"] += new
    tally["retweets"] += retweet
    tally["out_of"] += new
    if tally["out_of"] >= 2 * _MEMORY:
        tally["out_of"] /= 2
        for level in range(len(LEVELS)):
            tally["passed"][level] /= 2


@subroutine
def _pass_level(tally: Row, level: int, clock: float, whole: bool) -> bool:
    """Returns whether the tweet stands out. For the whole stream, alerts say what is viral."""
    if clock > tally["faded_at"]:
        kept = np.exp((tally["faded_at"] - clock) / HOUR)
        for each in range(len(LEVELS)):
            tally["lately"][each] *= kept
    tally["faded_at"] = clock
    tally["lately"][level] += 1
    tally["passed"][level] += 1
    viral = whole or (level >= LEAST_LEVEL and tally["passed"][level] <= 1 + VIRAL_SHARE * tally["out_of"])
    tally["rank"] = tally["lately"][level] * (viral and tally["lately"][level] <= tally["most_rank"])
    return tally["rank"] > 0


@kernel
def follow(state: State, batch: Batch, first: int) -> tuple[int, int]:
    """Returns how many events are done and, if the last of them made its tweet stand out, the tweet's slot."""
    tweets, strings, tallies, stories = state.tweets, state.strings, state.tallies, state.stories
    for i in range(first, len(batch.rows)):
        row = batch.rows[i]
        kind = row["kind"]
        if kind == Kind.ERASE:
            for slot in range(tweets.keys.used[0] * (row["user"] != NO_KEY)):
                if tweets.authors[slot] == row["user"] and not tweets.rows[slot]["time"] > row["time"]:
                    _remove(tweets, strings, slot)
        if row["tweet"] == NO_KEY:
            continue
        if batch.stories[i]:
            story = stories[batch.stories[i] % _STORIES]
            story["size"] = story["size"] * (story["story"] == batch.stories[i]) + 1
            story["story"] = batch.stories[i]
        place = batch.places[i]
        matched = False
        whole = False
        for j in range(batch.mask_bytes):
            matched |= batch.masks[place, j] != 0
            whole |= batch.whole[j] != 0
        retweet = kind == Kind.RETWEET
        slot = hash_table.find(tweets.keys, row["tweet"]) if matched or kind != Kind.TWEET else hash_table.ABSENT
        if slot == hash_table.ABSENT and (matched or (whole and retweet)):
            slot = _add(tweets, strings, row["tweet"], row["clock"])
        found = slot != hash_table.ABSENT
        tweet = tweets.rows[max(slot, 0)]
        if found and kind == Kind.DELETE:
            _remove(tweets, strings, slot)
        if found and kind == Kind.UNRETWEET:
            tweet["retweets"] = max(tweet["retweets"] - 1, 0)
        if matched and not tweet["removed"]:
            for j in range(batch.mask_bytes):
                tweet["mask"][j] |= batch.masks[place, j]
            if not tweet["strings"][0]:
                for j in range(4):
                    tweet["strings"][j] = keep(strings, batch.posted[j] if kind == Kind.TWEET else batch.quoted[j], i)
            if row["author"] != NO_KEY:
                tweets.authors[slot] = row["author"]
            tweet["time"] = row["time"]
        level = -1
        if found and retweet:
            tweet["retweets"] += 1
            if not tweet["removed"] and row["clock"] > -np.inf and not batch.times[i] < row["clock"] - HOUR:
                faded = np.exp(min(tweet["retweeted_at"] - row["clock"], 0.0) / FADING)
                tweet["recent"] = tweet["recent"] * faded + 1
                tweet["retweeted_at"] = row["clock"]
                if tweet["levels"] < len(LEVELS) and tweet["recent"] >= LEVELS[tweet["levels"]]:
                    level = tweet["levels"]
                    tweet["levels"] += 1
        stands_out = False
        for j in range(batch.mask_bytes):
            bits = batch.whole[j] | (tweet["mask"][j] if found else 0)
            for k in range(8 if bits else 0):
                if bits >> k & 1:
                    _count(tallies[8 * j + k], row["first_sight"], retweet or kind == Kind.RETWEET_AGAIN)
                    if level >= 0:
                        stands_out |= _pass_level(tallies[8 * j + k], level, row["clock"], batch.whole[j] >> k & 1 == 1)
        if stands_out:
            return i + 1, slot
    return len(batch.rows), hash_table.ABSENT


@kernel
def slot_of(tweets: Tweets, key: int) -> int:
    return hash_table.find(tweets.keys, key)


def own_viral(tally: Row) -> int:
    """The recent retweets that are viral among a watchlist's tweets."""
    common = np.count_nonzero(tally["passed"] > VIRAL_SHARE * tally["out_of"])
    return int(np.ceil(LEVELS[np.clip(common, LEAST_LEVEL, len(LEVELS) - 1)]))
