"""The authors who are most viral on a topic or a story, and the readers who are most susceptible to it.

V2S has factors for topics only, so a story stands for the main topics of its tweets.
"""

import heapq
from collections.abc import Iterable

import msgspec
import numpy as np

from ...kernels.compiler import Array, kernel
from ...models.retweet import v2s
from ...state.audience import Audience, users_of
from ...state.containers import hash_table
from ...state.stories import Merges, follow_merges
from ...state.story_tweets import Known
from ...state.topic_counts import retweets_in
from ...streams.errors import UserError
from ..stages import ANNOTATE, MONITOR, SHARD
from .answers import Leader, Leaders, TopicShare
from .consulting import Consult, Held, run_by
from .factors import rate
from .slots import known_slots, names_of, slots_of
from .timelines import topic_words

_MIXED_TWEETS = 1000  # a story's most retweeted, whose topics are its own
_MIXED_TOPICS = 5
_LEAST_SHARE = 0.3  # of the main topic's weight, for another topic to count

Mix = dict[int, float]  # topics' weights, which sum to 1


class StoryAuthor(msgspec.Struct):
    key: int
    tweets: int
    retweets: int


class Members(msgspec.Struct):
    """Of a story."""

    tweets: np.ndarray  # keys
    retweets: np.ndarray
    authors: list[StoryAuthor]  # the most retweeted first


@kernel
def _mark_members(known: Known, merges: Merges, story: int, out: Array) -> None:
    story = follow_merges(merges, story, np.inf)
    for slot in range(len(out)):
        tweet = known.rows[slot]
        given = tweet["story"] != 0 and not tweet["deleted"] and hash_table.holds(known.keys, slot)
        out[slot] = given and follow_merges(merges, tweet["story"], np.inf) == story


@run_by(MONITOR)
def story_members(held: Held, story: int, limit: int) -> Members:
    memory = held.stages["stories"].state
    inside = np.zeros(memory.known.keys.used[0], bool)
    _mark_members(memory.known, memory.merges, story, inside)
    slots = np.flatnonzero(inside)
    retweets = memory.known.rows["retweets"][slots]
    keys, author_of, tweets = np.unique(memory.known.rows["author"][slots], return_inverse=True, return_counts=True)
    drawn = np.bincount(author_of, retweets, len(keys))
    # Twice as many as are listed, since some may be unknown or erased.
    authors = [
        StoryAuthor(int(keys[i]), int(tweets[i]), int(drawn[i])) for i in np.lexsort((-tweets, -drawn))[: 2 * limit]
    ]
    leading = np.argsort(-retweets, kind="stable")[:_MIXED_TWEETS]
    return Members(memory.known.keys.key[slots[leading]], retweets[leading], authors)


@run_by(ANNOTATE)
def topic_mix(held: Held, keys: np.ndarray, retweets: np.ndarray) -> Mix:
    """A tweet counts for more the more it was retweeted, but not so much that one tweet decides."""
    tweets = held.stages["annotate"].state.tweets
    slots = slots_of(tweets.keys, keys)
    rows = tweets.rows[slots]
    counts = np.sqrt(1 + retweets.clip(min=0)) * (slots != hash_table.ABSENT) * (rows["codes_end"] > 0)
    weights = np.bincount(rows["topics"].ravel(), (rows["topic_weights"] * counts[:, None]).ravel())
    leading = np.argsort(-weights, kind="stable")[:_MIXED_TOPICS]
    main = leading[weights[leading] > _LEAST_SHARE * weights.max()]
    return {int(topic): float(weights[topic] / weights[main].sum()) for topic in main}


def _rated(state: Audience, side: int, slots: np.ndarray, mix: Mix, limit: int | None) -> list[Leader]:
    """The best so many of these users or, with no limit, all of them in the order given."""
    users, weights = users_of(state, side), np.array(list(mix.values()))[:, None]
    scores, bounds, retweets = (column[:, 0] for column in rate(state, side, slots, np.array(list(mix), int), weights))
    chosen = np.arange(len(slots)) if limit is None else np.argsort(-bounds, kind="stable")[:limit]
    accounts = users.profiles.evidence["accounts"][users.rows["profile"][slots[chosen]]].tolist()
    return [
        Leader(
            **names,
            score=float(scores[i]) if retweets[i] else None,
            lower_bound=float(bounds[i]) if retweets[i] else None,
            retweets=int(retweets[i]),
            accounts=distinct,
        )
        for i, names, distinct in zip(chosen, names_of(state, users, slots[chosen]), accounts, strict=True)
    ]


@run_by(SHARD)
def count_topics(held: Held) -> int:
    return len(held.stages["shard"].state.factors.retweets)


@run_by(SHARD)
def best_users(held: Held, side: int, mix: Mix, limit: int) -> list[Leader]:
    """Of those with an observed retweet in any of the topics."""
    state: Audience = held.stages["shard"].state
    users = users_of(state, side)
    observed = retweets_in(users.retweets, np.arange(users.profiles.used[0]), list(mix)).sum(axis=1)
    return _rated(state, side, np.flatnonzero(observed[users.rows["profile"][: users.keys.used[0]]]), mix, limit)


@run_by(SHARD)
def rate_authors(held: Held, authors: list[StoryAuthor], mix: Mix) -> list[Leader]:
    state: Audience = held.stages["shard"].state
    by_key = {author.key: author for author in authors}
    slots = known_slots(state.authors.keys, np.array(list(by_key), np.int64))
    leaders = _rated(state, v2s.AUTHOR, slots, mix, None)
    for leader, key in zip(leaders, state.authors.keys.key[slots].tolist(), strict=True):
        leader.story_tweets, leader.story_retweets = by_key[key].tweets, by_key[key].retweets
    return leaders


def _rank(leader: Leader) -> tuple[int, float, int]:
    return leader.story_retweets or 0, leader.lower_bound or 0.0, leader.story_tweets or 0


def _merged(by_shard: Iterable[list[Leader]], limit: int) -> list[Leader]:
    """Every shard rates the same authors. As in the snapshot, the best of those ratings stands."""
    best: dict[str, Leader] = {}
    for leader in heapq.merge(*(sorted(each, key=_rank, reverse=True) for each in by_shard), key=_rank, reverse=True):
        best.setdefault(leader.user_id.lower(), leader)
    return list(best.values())[:limit]


def _leaders(consult: Consult, mix: Mix, authors: list[list[Leader]], limit: int) -> Leaders:
    [words] = consult(topic_words)
    topics = [TopicShare(topic, words[topic], round(weight, 3)) for topic, weight in mix.items()]
    return Leaders(topics, _merged(authors, limit), _merged(consult(best_users, v2s.READER, mix, limit), limit))


def of_topic(consult: Consult, topic: int, limit: int) -> Leaders:
    if topic >= (count := consult(count_topics)[0]):
        raise UserError(f"a topic must be a whole number from 0 to {count - 1}")
    mix = {topic: 1.0}
    return _leaders(consult, mix, consult(best_users, v2s.AUTHOR, mix, limit), limit)


def of_story(consult: Consult, story: int, limit: int) -> Leaders | None:
    [members] = consult(story_members, story, limit)
    if not len(members.tweets):
        return None
    [mix] = consult(topic_mix, members.tweets, members.retweets)
    return _leaders(consult, mix, consult(rate_authors, members.authors, mix), limit)
