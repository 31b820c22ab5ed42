"""What is worked out at first sight of a tweet: the features of its first forecast, and its novelty."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import NO_KEY, Utf8
from ...kernels.maths import ln
from ...models.forecast import hurdle
from ...models.forecast.features import follower_scale
from ...models.text.terms import Trait, is_bigram, term_of
from ...state import activity
from ...state.cascades import WORDS, Table
from ...state.containers import hash_table
from .counting import best_total

_MOST_NOVEL = 4.0  # standard deviations


class CascadeInput(NamedTuple):
    """The columns of a batch of events. Ids, users, handles and texts are those of the tweet that an event is about."""

    rows: Array
    terms: Array
    mentions: Array
    audiences: Array  # the shards' sums for each tweet, then a row of zeros
    tweet_numbers: Array  # each event's row in those
    times: Array
    ref_followers: Array
    ref_counts: Array
    answered: Array  # the key of the tweet that it replies to, or NO_KEY
    quoted: Array
    ids: Utf8
    users: Utf8
    handles: Utf8
    texts: Utf8
    quote_of: Utf8
    reply_to: Utf8


@subroutine
def read_author(author: Row, stream: Row, cascade: Row, features: Row) -> None:
    reply = cascade["reply"]
    ordinary = (stream["scores"][reply] + 0.9) / (stream["tweets"][reply] + 3)
    tweets, scores = author["tweets"][reply], author["scores"][reply]
    own = (scores + ordinary) / (tweets + 1)
    cascade["usual"] = np.expm1(author["scores"][0] / author["tweets"][0]) if author["tweets"][0] else np.nan
    fame = follower_scale(cascade["followers"])
    features["constant"], features["followers"], features["fame"] = 1, fame, max(fame - 1, 0)
    features["reply"], features["reply_followers"] = reply, reply * fame
    features["record_ratio"], features["record_excess"] = ln((own + 0.1) / (ordinary + 0.1)), own - ordinary
    features["record_depth"], features["previous"] = ln(1 + tweets), ln(1 + author["last_retweets"])
    features["gap"] = ln(min(max(cascade["time"] - author["posted_at"], 0.0), 1e5) + 10) / 3 - 3
    features["posted_lately"] = ln(1 + author["posted_lately"])
    features["received"], features["received_lately"] = (
        ln(1 + author["received"]) / 2,
        ln(1 + author["received_lately"]),
    )


@inline
def _burst(stream: Row, counts: Array, short: int) -> float:
    """The log of a count over one span, relative to the rate over the next longer span."""
    usual = counts[short + 1] * stream["seconds"][short] / stream["seconds"][short + 1]
    return ln((counts[short] + 1) / (usual + 1))


@subroutine
def read_stream(stream: Row, audience: Row, features: Row) -> None:
    posted, retweeted = stream["posted"], stream["retweeted"]
    features["retweet_ratio"] = ln((retweeted[1] + 1) / (posted[1] + 1))
    features["retweet_burst"], features["retweet_tide"] = _burst(stream, retweeted, 0), _burst(stream, retweeted, 1)
    features["tweet_burst"], features["tweet_tide"] = _burst(stream, posted, 0), _burst(stream, posted, 1)
    features["luck"] = stream["luck"] / (stream["judged"] + 5)
    readers = audience["audience"]
    features["audience"], features["expected"] = ln(1 + readers) / 2, ln(1 + audience["expected_retweets"])
    features["appeal"] = np.sqrt(audience["p_retweet"] / (readers + 1))
    features["surprised"] = audience["surprised"] / (readers + 1)


@subroutine
def read_mentions(users: activity.Users, mentions: Array, features: Row) -> None:
    followers, retweeting = 0, 0.0
    for key in mentions:
        slot = hash_table.find(users.keys, key)
        if slot != hash_table.ABSENT:
            followers = max(followers, users.rows[slot]["followers"])
            retweeting += ln(1 + users.rows[slot]["retweeted"])
    features["named_followers"], features["named_activity"] = ln(1 + followers) / 7, ln(1 + retweeting)


@subroutine
def read_parent(table: Table, author: int, answered: int, quoted: int, features: Row) -> None:
    """The features of the tweet that this one replies to or, failing that, quotes."""
    parent = answered if answered != NO_KEY else quoted
    slot = hash_table.find(table.keys, parent) if parent != NO_KEY else hash_table.ABSENT
    known = slot != hash_table.ABSENT
    features["quote"] = quoted != NO_KEY
    features["thread"] = known and answered != NO_KEY and table.authors[slot] == author
    features["parent"] = ln(1 + best_total(table.rows[slot])) / 3 if known else 0.0


@subroutine
def list_cues(row: Row, cascade: Row, opening: int, example: Row) -> None:
    """All cues but the terms. `opening` is the text's first byte, which marks a quotation or a hashtag."""
    cues, example["cue_count"] = example["cues"], 4
    cues[0], cues[1] = hurdle.cue_of(hurdle.AUTHOR, row["author"]), hurdle.cue_of(hurdle.OPENING, opening)
    cues[2] = hurdle.cue_of(hurdle.TOPIC, row["topics"][0])
    cues[3] = hurdle.cue_of(hurdle.FAME, int(1.5 * ln(cascade["followers"] + 2)))


@subroutine
def read_text(forecaster: hurdle.Forecaster, row: Row, terms: Array, example: Row, features: Row) -> None:
    """The features of the text. Its terms are added to the example's cues."""
    count, pairs, echoes = example["cue_count"], 0, 0
    for term in terms[: hurdle.MAX_CUES - count]:
        cue = hurdle.cue_of(hurdle.PAIR if is_bigram(term["code"]) else hurdle.WORD, term_of(term["code"]))
        hurdle.prefetch_cue(forecaster, cue)
        example["cues"][count] = cue
        count += 1
    for i in range(count):
        cue = example["cues"][i]
        pairs += cue & 7 == hurdle.PAIR
        echoes += (cue & 7 == hurdle.PAIR) & (hurdle.effect_of(forecaster, cue)["cue"] == cue)
    example["cue_count"], features["echo"] = count, echoes / max(pairs, 1)
    features["link"] = row["traits"] & Trait.LINK.value != 0
    features["length"] = ln((row["length"] + 10) / 130) if row["length"] else 0.0
    features["stream_surprise"] = ln(row["surprise"] + 0.1) if row["length"] else 0.0


@inline
def _note_word(cascade: Row, term: Row, rarity: float) -> None:
    commonest = 0
    for i in range(1, WORDS):
        if cascade["word_wows"][i] < cascade["word_wows"][commonest]:
            commonest = i
    if rarity > cascade["word_wows"][commonest]:
        cascade["word_wows"][commonest] = rarity
        cascade["word_starts"][commonest], cascade["word_ends"][commonest] = term["start"], term["end"]


@subroutine
def describe(cascade: Row, row: Row, terms: Array) -> None:
    """Note the rarest words, each with its part of the tweet's surprise, and the tweet's novelty."""
    cascade["surprise"], cascade["topic"] = row["surprise"], row["topics"][0]
    cascade["novelty"] = min(max(row["adjusted_surprise"], 0.0), _MOST_NOVEL)
    total = 0.0
    for term in terms:
        if not is_bigram(term["code"]):
            rarity = -ln(term["share"])
            total += rarity
            _note_word(cascade, term, rarity)
    for i in range(WORDS):
        cascade["word_wows"][i] *= row["surprise"] / max(total, 1e-6)


@inline
def interest(cascade: Row) -> float:
    """The rank among the most surprising tweets: novelty, weighted a little by retweets."""
    return cascade["novelty"] * np.sqrt(ln(1.2 + max(cascade["retweets"], cascade["total"])))
