"""Pile-ons: tweets that many accounts quote or reply to, and few retweet.

An *answer* is an account's first quote of a tweet, or first reply to it. A tweet has a pile-on once it has had many
answers lately, few of the stream's answered tweets have had as many, and more accounts have answered than retweeted.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import NO_KEY, Utf8, key_of, mix
from ...models.forecast.timing import HOUR
from ...state import cascades
from ...state.containers import hash_table
from ...state.containers.memory import record, reserve
from ...state.containers.strings import keep
from . import outbox

LEVELS = 25 * 1.25 ** np.arange(40)  # of recent answers, a count that falls by a factor of e in an hour
_RARE = 0.005  # the share of answered tweets that may reach a level, for that level to alert
_ALLOWANCE = 10  # and so many more, as a stream that follows a few accounts has few answered tweets
_MEMORY = 100_000  # answered tweets, after which those counts are half forgotten
_TWEETS = 1 << 18
_ANSWERS = 1 << 20
_MOST_FIRING = 1 << 10

ANSWERED = record(
    began=np.float64,  # the first answer since `recent` was last under 1
    answered_at=np.float64,
    recent=np.float32,
    quotes=np.int32,  # since `began`
    replies=np.int32,
    accounts=np.int32,  # ever
    levels=np.uint8,  # how many it has reached
    alerted=np.bool_,
)
FIRING = record(tweet=np.int64, due=np.float64, number=np.int32)
TALLY = record(tweets=np.float64, reached=(np.float64, len(LEVELS)), fired=np.int64, ended=np.int64)


class Answered(NamedTuple):
    keys: hash_table.HashTable
    rows: Array


class PileOns(NamedTuple):
    answered: Answered
    answers: hash_table.HashTable  # a key for each pair of a tweet and an account
    firing: Array  # a ring, from `ended` to `fired`. One that resolved early has no tweet
    tally: Array


def new_pile_ons() -> PileOns:
    answered = Answered(hash_table.new_hash_table(_TWEETS), reserve(_TWEETS, ANSWERED))
    return PileOns(answered, hash_table.new_hash_table(_ANSWERS), np.zeros(_MOST_FIRING, FIRING), np.zeros(1, TALLY))


@inline
def _row_of(pile_ons: PileOns, key: int, clock: float) -> Row:
    slot = hash_table.find(pile_ons.answered.keys, key)
    if slot != hash_table.ABSENT:
        return pile_ons.answered.rows[slot]
    tweet, tally = pile_ons.answered.rows[hash_table.push(pile_ons.answered.keys, key)], pile_ons.tally[0]
    tweet["answered_at"] = clock
    tweet["recent"] = 0
    tweet["accounts"] = 0
    tweet["levels"] = 0
    tweet["alerted"] = False
    tally["tweets"] += 1
    if tally["tweets"] >= 2 * _MEMORY:
        tally["tweets"] /= 2
        for level in range(len(LEVELS)):
            tally["reached"][level] /= 2
    return tweet


@inline
def _count(tweet: Row, tally: Row, quote: bool, clock: float) -> bool:
    """Returns whether the tweet is at a level that is rare in this stream."""
    tweet["recent"] *= np.exp((tweet["answered_at"] - clock) / HOUR)
    if tweet["recent"] < 0.5:
        tweet["began"] = clock
        tweet["quotes"] = 0
        tweet["replies"] = 0
    tweet["answered_at"] = clock
    tweet["recent"] += 1
    tweet["accounts"] += 1
    tweet["quotes"] += quote
    tweet["replies"] += not quote
    if tweet["levels"] < len(LEVELS) and tweet["recent"] >= LEVELS[tweet["levels"]]:
        tally["reached"][tweet["levels"]] += 1
        tweet["levels"] += 1
    level = max(tweet["levels"] - 1, 0)
    return tweet["recent"] >= LEVELS[level] and tally["reached"][level] <= _ALLOWANCE + _RARE * tally["tweets"]


@subroutine
def _notify(
    pile_ons: PileOns, store: cascades.Cascades, out: outbox.Outbox, firing: Row, time: float, news: int
) -> Row:
    slot = hash_table.find(store.table.keys, firing["tweet"])
    cascade = store.table.rows[slot] if slot != hash_table.ABSENT else cascades.BLANK[0]
    outbox.notify(out, cascade, store.table.authors[slot] if slot != hash_table.ABSENT else NO_KEY, time, news)
    notice = out.notices[out.counts[1] - 1]
    notice["pile_on"] = firing["number"]
    slot = hash_table.find(pile_ons.answered.keys, firing["tweet"])
    tweet = pile_ons.answered.rows[max(slot, 0)]
    notice["quotes"] = tweet["quotes"] if slot != hash_table.ABSENT else -1
    notice["replies"] = tweet["replies"]
    notice["answered_in"] = tweet["answered_at"] - tweet["began"]
    return notice


@inline
def next_due(pile_ons: PileOns) -> float:
    tally = pile_ons.tally[0]
    return pile_ons.firing[tally["ended"] % _MOST_FIRING]["due"] if tally["ended"] < tally["fired"] else np.inf


@subroutine
def end_oldest(pile_ons: PileOns, store: cascades.Cascades, out: outbox.Outbox, clock: float) -> None:
    firing = pile_ons.firing[pile_ons.tally[0]["ended"] % _MOST_FIRING]
    pile_ons.tally[0]["ended"] += 1
    if firing["tweet"] != NO_KEY:
        _notify(pile_ons, store, out, firing, min(firing["due"], clock), outbox.OVER)
        firing["tweet"] = NO_KEY


@subroutine
def remove(pile_ons: PileOns, store: cascades.Cascades, out: outbox.Outbox, key: int, clock: float, news: int) -> None:
    """For a tweet that is deleted or erased, once it has lost its text."""
    for number in range(pile_ons.tally[0]["ended"], pile_ons.tally[0]["fired"]):
        firing = pile_ons.firing[number % _MOST_FIRING]
        if firing["tweet"] == key:
            _notify(pile_ons, store, out, firing, clock, news)
            firing["tweet"] = NO_KEY


@subroutine
def answer(
    pile_ons: PileOns, store: cascades.Cascades, out: outbox.Outbox, row: Row, ids: Utf8, i: int, quote: bool
) -> None:
    """Event `i` posts a quote of the tweet `ids[i]`, or a reply to it. An author's own thread is no pile-on."""
    key, clock, tally = key_of(ids.data, ids.offsets[i], ids.offsets[i + 1], False), row["clock"], pile_ons.tally[0]
    slot = hash_table.find(store.table.keys, key)
    known = slot != hash_table.ABSENT
    cascade = store.table.rows[slot] if known else cascades.BLANK[0]
    gone = cascade["deleted"] if known else hash_table.find(store.silenced, key) != hash_table.ABSENT
    pair = mix(mix(key) + row["user"]) | 1
    repeated = hash_table.find(pile_ons.answers, pair) != hash_table.ABSENT
    if gone or repeated or (known and store.table.authors[slot] == row["user"]):
        return
    hash_table.push(pile_ons.answers, pair)
    tweet = _row_of(pile_ons, key, clock)
    rare = _count(tweet, tally, quote, clock)
    if not rare or tweet["alerted"] or tweet["accounts"] <= max(cascade["total"], cascade["source_total"]):
        return
    if tally["fired"] - tally["ended"] == _MOST_FIRING:
        end_oldest(pile_ons, store, out, clock)
    tweet["alerted"] = True
    firing = pile_ons.firing[tally["fired"] % _MOST_FIRING]
    tally["fired"] += 1
    firing["tweet"] = key
    firing["due"] = clock + HOUR
    firing["number"] = tally["fired"]
    notice = _notify(pile_ons, store, out, firing, clock, outbox.FIRED)
    if not known:
        notice["id"] = keep(store.strings, ids, i)
        cascades.discard(store.scratch, notice["id"])
