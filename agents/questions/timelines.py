"""A reader's timeline, and the topics that they are susceptible to.

A shard knows a timeline's tweets only by key. Their ids and texts come from the stores that deletes already reach.
"""

from collections.abc import Callable
from itertools import pairwise

import msgspec
import numpy as np

from ...models.retweet import v2s
from ...models.retweet.features import DELIVERY
from ...state import story_tweets
from ...state.audience import GONE, POST_NUMBERS, RETWEETED, Audience, newest_post, post_slot
from ...state.cascades import as_dicts
from ...state.timelines import TIMELINE, recent
from ...state.topic_counts import retweets_in
from ..stages import ANNOTATE, MONITOR, SHARD
from ..stories.memory import Memory
from . import reasons
from .answers import Reader, Susceptibility, TimelineTweet
from .consulting import Consult, Held, run_by
from .factors import rate
from .profiles import directory_of
from .slots import accounts_called, keys_of, known_slots, names_of

Labels = dict[int, tuple[str, str] | None]  # by key: a tweet's id and text, or None if it has been deleted


def _surprise_of(feature: np.ndarray) -> np.ndarray:
    """A timeline keeps surprise only as the blend's byte. This is the middle of the values that give that byte."""
    doublings, part = np.divmod((feature + 0.5) / 28, 1)
    return np.maximum(2**doublings * (1 + part) - 0.05, 0)


def _timeline(state: Audience, slot: int) -> tuple[list[TimelineTweet], list[int]]:
    """With the tweets' keys. Those that are deleted, or older than the shard's ring, are left out."""
    reader, newest = state.readers.rows[slot], newest_post(state.posts)
    ages = np.arange(min(reader["delivered"], TIMELINE))
    entries = recent(state.timelines, state.readers.rows, slot, ages)
    slots = np.array([post_slot(state.posts, newest, each % POST_NUMBERS) for each in entries["post"].tolist()], int)
    kept = (slots != GONE) & (state.posts.rows["author"][slots] != GONE)
    entries, slots, posts = entries[kept], slots[kept], state.posts.rows[slots[kept]]
    columns = {
        "time": posts["time"],
        "topic": posts["topics"][:, 0],
        "surprise": _surprise_of(entries["features"][:, DELIVERY.surprise]).round(3),
        "p_retweet": reasons.chances(state, reasons.inputs_of(state, np.full(len(slots), slot), entries, slots)),
        "read": ages[kept] >= reader["unread"],
        "retweeted": entries["post"] & RETWEETED > 0,
    }
    authors = names_of(state, state.authors, posts["author"])
    tweets = [
        TimelineTweet(**author, **{name: column[i].item() for name, column in columns.items()})
        for i, author in enumerate(authors)
    ]
    return tweets, state.posts.keys.key[slots].tolist()


def _susceptibilities(state: Audience, slot: int, limit: int) -> list[Susceptibility]:
    profile, every_topic = state.readers.rows["profile"][[slot]], np.arange(len(state.factors.retweets))
    topics = np.flatnonzero(retweets_in(state.readers.retweets, profile, every_topic))
    scores, bounds, retweets = (
        row.tolist() for [row] in rate(state, v2s.READER, np.array([slot]), topics, np.eye(len(topics)))
    )
    return [
        Susceptibility(topic=int(topics[i]), score=scores[i], lower_bound=bounds[i], retweets=retweets[i])
        for i in np.argsort(np.negative(bounds), kind="stable")[:limit]
    ]


@run_by(ANNOTATE)
def find_account(held: Held, name: str) -> str:
    return accounts_called(held.stages["annotate"].state.people, [name])[0][1]


@run_by(ANNOTATE)
def topic_words(held: Held) -> list[list[str]]:
    return held.stages["annotate"].topic_words()


@run_by(SHARD)
def find_reader(held: Held, user_id: str, limit: int) -> tuple[Reader, list[int]] | None:
    """Without the tweets' ids and texts, but with their keys."""
    state: Audience = held.stages["shard"].state
    if not len(slots := known_slots(state.readers.keys, keys_of([user_id]))):
        return None
    timeline, keys = _timeline(state, slots[0])
    [names] = names_of(state, state.readers, slots)
    return Reader(**names, timeline=timeline, topics=_susceptibilities(state, slots[0], limit)), keys


def _labels_of_stories(memory: Memory, keys: np.ndarray) -> Labels:
    """The stories stage keeps the latest tweets however idle they are, but cuts a long text."""
    labels: Labels = {}
    for slot in known_slots(memory.known.keys, keys):
        key, tweet = int(memory.known.keys.key[slot]), memory.known.rows[slot]
        if tweet["deleted"]:
            labels[key] = None
        elif story_tweets.is_recent(memory.recent, tweet):
            row = memory.recent.rows[(tweet["recent"] - 1) % len(memory.recent.rows)]
            data = memory.recent.bytes.ring[row["at"] % len(memory.recent.bytes.ring) :]
            parts = [data[start:end].tobytes().decode() for start, end in pairwise([0, *row["string_ends"]])]
            labels[key] = parts[story_tweets.ID], parts[story_tweets.TEXT]
    return labels


@run_by(MONITOR)
def label_tweets(held: Held, keys: list[int]) -> Labels:
    """Of those that the monitor still holds."""
    store, wanted = held.stages["cascades"].state.cascades, np.array(keys, np.int64)
    slots = known_slots(store.table.keys, wanted)
    followed = zip(store.table.keys.key[slots].tolist(), as_dicts(store, store.table.rows[slots]), strict=True)
    labels: Labels = {key: None if row["deleted"] else (row["id"], row["text"]) for key, row in followed}
    labels = _labels_of_stories(held.stages["stories"].state, wanted) | labels
    edits = directory_of(held).texts
    return labels | {key: (was[0], edits[was[0]].text) for key, was in labels.items() if was and was[0] in edits}


class Found(msgspec.Struct):
    """A reader whose timeline has no ids or texts yet."""

    reader: Reader
    keys: list[int]  # of its tweets
    labels: Labels


def find(consult: Consult, name: str, limit: int) -> Found | None:
    [user_id] = consult(find_account, name)
    if not (found := next(filter(None, consult(find_reader, user_id, limit)), None)):
        return None
    reader, keys = found
    if reader.topics:
        [words] = consult(topic_words)
        for each in reader.topics:
            each.words = words[each.topic]
    return Found(reader, keys, consult(label_tweets, keys)[0])


def labelled(found: Found, history: Callable[[list[int]], Labels] | None) -> Reader:
    """The `history` keeps more tweets than the monitor, and more edits. A delete that either knows of stands."""
    reader, keys = found.reader, found.keys
    sources = found.labels, history(keys) if history and keys else {}
    labels = sources[0] | sources[1]
    deleted = {key for source in sources for key in source if source[key] is None}
    for tweet, key in zip(reader.timeline, keys, strict=True):
        tweet.id, tweet.text = labels.get(key) or (None, None)
    reader.timeline = [tweet for tweet, key in zip(reader.timeline, keys, strict=True) if key not in deleted]
    return reader
