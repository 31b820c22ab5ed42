"""What the blend knows of a delivery, all as of its arrival.

A feature is one signed byte: a count, rate or delay on a logarithmic scale, centred on an ordinary value. They come in
three groups, by what they describe, so that a timeline need keep only the first.
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.intrinsics import float_bits
from ...kernels.maths import f32, log2
from ..text.terms import Trait

OF_DELIVERY = (
    *("surprise", "v2s", "familiarity", "typicality", "signature", "idle"),
    *("unread", "pair_retweets", "pair_rate", "taste", "pair_gap", "contact"),
)
OF_READER = "reader_rate", "reader_reads", "reader_retweets", "from_timeline", "reader_yield", "reader_focus"
OF_TWEET = (
    *("audience", "followers", "gap", "usual_gap", "author_tweets", "author_yield", "author_lately", "kind_yield"),
    *("author_rate", "author_reads", "since_retweeted", "since_retweeting", "stream_rate", "length", "mentions"),
    *("stream_surprise", "reply", "link", "hashtag", "question", "thread", "constant"),
)
NAMES = OF_DELIVERY + OF_READER + OF_TWEET
DELIVERY_FEATURES, READER_FEATURES, TWEET_FEATURES, FEATURES = map(len, (OF_DELIVERY, OF_READER, OF_TWEET, NAMES))
SURPRISE, STREAM_SURPRISE = NAMES.index("surprise"), OF_TWEET.index("stream_surprise")
KIND_YIELD, _REPLY, _THREAD = map(OF_TWEET.index, ("kind_yield", "reply", "thread"))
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

    Familiarity is how far the reader lifts that weight. Typicality is high if most of their tweets have the term.
    Signature needs both, and more than one meeting: the hashtag that a bot always retweets.
    """
    often = count / (tweets + f32(2))
    signature = (count - f32(1)) / (tweets + f32(2)) * log2(f32(1) + f32(4) * often / weight)
    return log2(f32(1) + count / weight), often * often, signature


@inline
def describe_delivery(out: np.ndarray, now: float, reader: Row, link: Row, named: bool, scores: tuple) -> None:
    surprise, v2s, familiarity, typicality, signature, taste, pair_gap = scores
    out[0] = scaled(surprise + f32(0.05), 0, 28)
    out[1] = scaled(v2s, -5, 16)
    out[2] = scaled(familiarity + f32(0.25), 0, 32)
    out[3] = scaled(typicality + f32(0.125), -1, 28)
    out[4] = scaled(signature + f32(0.5), 0, 48)
    out[5] = delay(now, reader["last_retweet"])
    out[6] = scaled(reader["unread"] + 1, 2, 16)
    out[7] = scaled(link["retweets"] + 1, 1, 32)
    out[8] = scaled((f32(link["retweets"]) + f32(0.3)) / f32(link["deliveries"] + 2), -3, 20)
    out[9] = int(taste * f32(2 * ONE))
    out[10] = delay(pair_gap, 0.0)
    out[11] = 127 if named else scaled((link["contact"] >> 1 & 15) + (link["contact"] >> 5) + 1, 0, 12)


@subroutine
def describe_reader(reader: Row, past: Row, overall: float) -> None:
    """These change only when the reader retweets, so they are the same at a tweet's delivery and when it is read."""
    out = reader["features"]
    out[0] = scaled(_rate(past["hits"], reader["reads"], overall), 0, 32)
    out[1] = scaled(reader["reads"] + 1, 4, 12)
    out[2] = scaled(past["retweets"] + 1, 3, 16)
    out[3] = scaled((past["hits"] + 0.3) / (past["retweets"] + 1), -2, 28)
    out[4] = scaled((past["hits"] + 0.1) / (reader["delivered"] + 5), -5, 16)
    out[5] = scaled(past["prior_squares"] / (reader["prior_tweets"] + 2) ** 2 + 0.125, -1, 28)


@subroutine
def describe_tweet(out: np.ndarray, row: Row, author: Row, audience: int, overall: float) -> None:
    """All but KIND_YIELD, which is worked out only if there is someone to deliver to."""
    now = row["clock"]
    out[0] = scaled(audience + 1, 4, 16)
    out[1] = scaled(row["followers"] + 8, 11, 10) if row["followers"] >= 0 else 0
    out[2] = delay(now, author["last_tweet"])
    out[3] = author["usual_gap"]
    out[4] = scaled(author["tweets"] + 1, 4, 16)
    out[5] = scaled((author["retweeted"] + 0.3) / (author["tweets"] + 1), 0, 14)
    out[6] = scaled(author["retweeted_lately"] + 0.3, 1, 14)
    out[8] = scaled(_rate(author["hits"], author["reads"], overall), 0, 32)
    out[9] = scaled(author["reads"] + 1, 5, 12)
    out[10] = delay(now, author["last_retweeted"])
    out[11] = delay(now, author["last_retweet"])
    out[12] = scaled(overall, -4, 16)
    out[13] = scaled(row["length"] + 16, 7, 40)
    out[14] = scaled(row["mentions"] + 1, 0, 32)
    out[15] = scaled(row["surprise"] + 0.25, 1, 32)
    out[16] = 2 * ONE * (row["traits"] & Trait.REPLY.value != 0)
    out[17] = ONE * (row["traits"] & Trait.LINK.value != 0)
    out[18] = ONE * (row["traits"] & Trait.HASHTAG.value != 0)
    out[19] = ONE * (row["traits"] & Trait.QUESTION.value != 0)
    out[20] = 2 * ONE * (now - author["last_tweet"] < _THREAD_SECONDS)
    out[21] = CONSTANT


@inline
def kind(tweet: np.ndarray) -> int:
    """From a tweet's features: 0 if it stands alone, 1 if it goes on with a thread, 2 if it is a reply."""
    return 2 if tweet[_REPLY] else int(tweet[_THREAD] != 0)
