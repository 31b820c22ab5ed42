"""What the blend knows of a delivery, all as of its arrival.

A feature is one signed byte: a count, rate or delay on a logarithmic scale, centred on an ordinary value. They come in
three groups, by what they describe, so that a timeline need keep only the first.

To add a feature, give it a line in its group's table, and set it in that group's `describe_` function. Its slot, its
place in checkpoints and its weights follow from the table. In state saved before it existed, its weights start at zero.

>>> scaled(16, 4, 12), scaled(32, 4, 12), scaled(1e30, 4, 12)
(0, 12, 127)
>>> OF_TWEET["reply"], NAMES[TWEET_START + TWEET.reply]
(-0.25, 'reply')
"""

from collections import namedtuple
from typing import Any

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.intrinsics import WIDEST_BLOCK, float_bits
from ...kernels.maths import f32, log2
from ..text.terms import Trait

# Each feature, with its weight in the cold-start model: log odds for each ONE of it. `benchmarks/cold_start.py` fits
# the weights. Surprise has none, so that its sign is always learned from the stream.
OF_DELIVERY = {
    "surprise": 0.0,  # to this reader
    "v2s": 0.68,
    "affinity": 0.27,  # these three sum up `term_evidence` over the tweet's terms
    "typicality": 0.17,
    "signature": 0.09,
    "idle": -0.01,  # time since the reader last retweeted
    "pair_unread": -0.3,  # the author's last tweets that have come since then
    "pair_retweets": 0.35,  # of this author by this reader
    "pair_rate": 0.36,  # those retweets for each delivery
    "taste": 0.3,  # see `similarity`
    "pair_gap": 0.11,  # time since the last of those retweets
    "contact": 0.48,  # how often either has named the other; highest if this tweet names the reader
}
OF_READER = {
    "reader_rate": 0.06,  # retweets for each tweet read, against the stream's rate
    "reader_reads": -0.01,
    "reader_retweets": 0.14,
    "from_timeline": 0.12,  # the share of those retweets that were of delivered tweets
    "reader_yield": 0.07,  # retweets for each delivery
    "reader_focus": -0.2,  # how much the tweets in the reader's prior repeat each other's terms
}
OF_TWEET = {
    "audience": -0.13,  # readers known to follow the author
    "followers": 0.26,  # as the source reports them
    "gap": 0.01,  # time since the author's last tweet
    "author_tweets": -0.13,
    "author_yield": 0.07,  # retweets for each tweet
    "author_lately": 0.09,  # retweets during the author's last few tweets
    "kind_yield": 0.18,  # for these three, see `similarity`
    "repetition": -0.03,
    "extra_length": 0.27,
    "author_rate": 0.02,  # retweets for each read, against the stream's rate
    "self_retweets": 0.13,  # for each tweet
    "stream_rate": 0.12,
    "length": -0.03,
    "mentions": -0.14,
    "named_fame": 0.03,  # the retweets of the most retweeted account that it names
    "stream_surprise": 0.0,
    "reply": -0.25,
    "link": -0.08,
    "hashtag": -0.01,
    "question": 0.01,
    "thread": -0.04,
    "constant": -1.51,
}


def _slots(name: str, group: dict[str, float]) -> Any:
    """Each feature's place within its group, in a form that kernels can read: `out[TWEET.reply]`."""
    return namedtuple(name, list(group))(*range(len(group)))


DELIVERY = _slots("DeliverySlots", OF_DELIVERY)
READER = _slots("ReaderSlots", OF_READER)
TWEET = _slots("TweetSlots", OF_TWEET)
DELIVERY_FEATURES = len(OF_DELIVERY)
READER_FEATURES = len(OF_READER)
TWEET_FEATURES = len(OF_TWEET)

# The blend's input is the three groups in a row. Its gradient is worked out a block of features at a time, so the row
# is padded to whole blocks with features that are named "" and are always zero.
READER_START = DELIVERY_FEATURES
TWEET_START = READER_START + READER_FEATURES
_PADDING = -(TWEET_START + TWEET_FEATURES) % WIDEST_BLOCK
NAMES = (*OF_DELIVERY, *OF_READER, *OF_TWEET, *[""] * _PADDING)
FEATURES = len(NAMES)
COLD_START_WEIGHTS = np.array([(OF_DELIVERY | OF_READER | OF_TWEET).get(name, 0) for name in NAMES], np.float32)

_THREAD_SECONDS = 10  # a tweet so soon after the author's last goes on from it
ONE = 32  # the byte that the blend reads as 1
CONSTANT = 2 * ONE
NEVER = 2.0**23  # seconds; the delay since something that has not happened


@inline
def scaled(value: float, centre: int, steps: int) -> int:
    """`steps` for each doubling of a positive value past 2 ** centre. A float's bits are nearly its logarithm."""
    return min(max(((float_bits(f32(value)) - ((127 + centre) << 23)) * steps) >> 23, -127), 127)


@inline
def delay(now: float, then: float) -> int:
    return scaled(min(max(now - then, 0.0), NEVER) + 8, 13, 8)


@inline
def _rate(hits: float, reads: float, overall: float) -> float:
    """A retweet rate, shrunk to the stream's and divided by it."""
    return (hits / overall + 10) / (reads + 10)


@inline
def term_evidence(count: float, weight: float, tweets: float) -> tuple[float, float, float]:
    """What one term of a reader's prior of so many tweets says, given the weight that the stream alone gives it.

    Affinity is how much more often they meet the term than the stream does. Typicality is high if most of their tweets
    have it. Signature needs both, and more than one meeting: the hashtag that a bot always retweets.
    """
    often = count / (tweets + f32(2))
    affinity = log2(f32(1) + f32(4) * often / weight)
    return affinity, often * often, (count - f32(1)) / (tweets + f32(2)) * affinity


@inline
def describe_delivery(out: np.ndarray, now: float, reader: Row, link: Row, named: bool, scores: tuple) -> None:
    surprise, v2s, affinity, typicality, signature, taste, pair_unread, pair_gap = scores
    out[DELIVERY.surprise] = scaled(surprise + f32(0.05), 0, 28)
    out[DELIVERY.v2s] = scaled(v2s, -5, 16)
    out[DELIVERY.affinity] = min(int(affinity * f32(11)) - ONE, 127)
    out[DELIVERY.typicality] = scaled(typicality + f32(0.125), -1, 28)
    out[DELIVERY.signature] = scaled(signature + f32(0.5), 0, 48)
    out[DELIVERY.idle] = delay(now, reader["last_retweet"])
    out[DELIVERY.pair_unread] = scaled(pair_unread + 1, 0, 22)
    out[DELIVERY.pair_retweets] = scaled(link["retweets"] + 1, 1, 32)
    out[DELIVERY.pair_rate] = scaled((f32(link["retweets"]) + f32(0.3)) / f32(link["deliveries"] + 2), -3, 20)
    out[DELIVERY.taste] = int(taste * f32(2 * ONE))
    out[DELIVERY.pair_gap] = delay(pair_gap, 0.0)
    out[DELIVERY.contact] = 127 if named else scaled((link["contact"] >> 1 & 15) + (link["contact"] >> 5) + 1, 0, 12)


@subroutine
def describe_reader(reader: Row, past: Row, overall: float) -> None:
    """These change only when the reader retweets, so they are the same at a tweet's delivery and when it is read."""
    out = reader["features"]
    out[READER.reader_rate] = scaled(_rate(past["hits"], reader["reads"], overall), 0, 32)
    out[READER.reader_reads] = scaled(reader["reads"] + 1, 4, 12)
    out[READER.reader_retweets] = scaled(past["retweets"] + 1, 3, 16)
    out[READER.from_timeline] = scaled((past["hits"] + 0.3) / (past["retweets"] + 1), -2, 28)
    out[READER.reader_yield] = scaled((past["hits"] + 0.1) / (reader["delivered"] + 5), -5, 16)
    out[READER.reader_focus] = scaled(past["prior_squares"] / (reader["prior_tweets"] + 2) ** 2 + 0.125, -1, 28)


@subroutine
def describe_tweet(out: np.ndarray, row: Row, author: Row, audience: int, named_fame: int, overall: float) -> None:
    """All but those of `describe_likeness`, which are worked out only if there is someone to deliver to."""
    now = row["clock"]
    out[TWEET.audience] = scaled(audience + 1, 4, 16)
    out[TWEET.followers] = scaled(row["followers"] + 8, 11, 10) if row["followers"] >= 0 else 0
    out[TWEET.gap] = delay(now, author["last_tweet"])
    out[TWEET.author_tweets] = scaled(author["tweets"] + 1, 4, 16)
    out[TWEET.author_yield] = scaled((author["retweeted"] + 0.3) / (author["tweets"] + 1), 0, 14)
    out[TWEET.author_lately] = scaled(author["retweeted_lately"] + 0.3, 1, 14)
    out[TWEET.author_rate] = scaled(_rate(author["hits"], author["reads"], overall), 0, 32)
    out[TWEET.self_retweets] = scaled((author["self_retweets"] + 0.1) / (author["tweets"] + 2), -5, 11)
    out[TWEET.stream_rate] = scaled(overall, -4, 16)
    out[TWEET.length] = scaled(row["length"] + 16, 7, 40)
    out[TWEET.mentions] = scaled(row["mentions"] + 1, 0, 32)
    out[TWEET.named_fame] = scaled(named_fame + 1, 0, 7)
    out[TWEET.stream_surprise] = scaled(row["surprise"] + 0.25, 1, 32)
    out[TWEET.reply] = 2 * ONE * (row["traits"] & Trait.REPLY.value != 0)
    out[TWEET.link] = ONE * (row["traits"] & Trait.LINK.value != 0)
    out[TWEET.hashtag] = ONE * (row["traits"] & Trait.HASHTAG.value != 0)
    out[TWEET.question] = ONE * (row["traits"] & Trait.QUESTION.value != 0)
    out[TWEET.thread] = 2 * ONE * (now - author["last_tweet"] < _THREAD_SECONDS)
    out[TWEET.constant] = CONSTANT


@inline
def describe_likeness(out: np.ndarray, kind_yield: float, repetition: float, extra_length: float) -> None:
    out[TWEET.kind_yield] = min(max(ONE * kind_yield, -127), 127)
    out[TWEET.repetition] = 3 * ONE * repetition
    out[TWEET.extra_length] = min(max(extra_length, -127), 127)


@inline
def kind(tweet: np.ndarray) -> int:
    """From a tweet's features: 0 if it stands alone, 1 if it goes on with a thread, 2 if it is a reply."""
    return 2 if tweet[TWEET.reply] else int(tweet[TWEET.thread] != 0)
