"""All that the stories stage remembers, and a batch as its kernels see it."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, inline
from ...kernels.hashing import Utf8
from ...models.stories import clusters, keywords
from ...models.text.languages import new_stop_words
from ...state import stories, story_tweets
from ...state.containers.memory import record, reserve
from ...state.stories import Merges
from ..settings import Settings
from .forecasting import Forecasts, new_forecasts

STORY_WEIGHT = 4.0  # makes a cluster a story: four tweets, or two with three retweets each, or one with fifteen
STORY_TWEETS = 4  # so do these, even if they are copies
WAITING_EVENTS = 16  # and these tweets and retweets
COPIES = 1 << 15
_MOST_TWEETS = 1 << 20

_TALLY = record(
    clock=np.float64,
    tick_began=np.float64,
    tick_texts=np.int64,
    heat=np.float64,  # of the whole stream
    stories=np.int64,  # ever made, and so the latest id
    merged=np.int64,
)
# What has happened in a cluster that is not yet a story.
_WAITING = record(
    story=np.int32,  # 1 + its story's slot, once it is one
    events=np.int32,
    tweets=np.int32,
    weight=np.float32,
    log=(record(time=np.float64, account=np.uint32, tweet=np.int32), WAITING_EVENTS),  # tweet: a slot, or -1
)
_COPY = record(fingerprint=np.int64, tweet=np.int64)


class Memory(NamedTuple):
    tally: Array
    vocabulary: keywords.Vocabulary
    clusters: clusters.Clusters
    waiting: Array  # by cluster
    copies: Array  # the latest tweet with each opening, by a hash of it
    known: story_tweets.Known
    recent: story_tweets.Recent
    shown: story_tweets.Shown
    stories: stories.Stories
    merges: Merges
    forecasts: Forecasts


class Names(NamedTuple):
    ids: Utf8
    user_ids: Utf8
    handles: Utf8


class Batch(NamedTuple):
    rows: Array
    terms: Array
    marks: Array  # as in `Grouped`
    followers: Array  # of the author of each row's tweet
    own: Names  # of a tweet
    referred: Names  # of the tweet that any other event is about
    links: Utf8  # the first that the source lists
    texts: Utf8


def new_memory(settings: Settings) -> Memory:
    tally = np.zeros(1, _TALLY)
    tally["clock"] = -np.inf
    return Memory(
        tally,
        keywords.new_vocabulary(new_stop_words(settings.language)),
        clusters.new_clusters(),
        reserve(clusters.CLUSTERS, _WAITING),
        np.zeros(COPIES, _COPY),
        story_tweets.new_known(min(settings.max_tweets, _MOST_TWEETS)),
        story_tweets.new_recent(),
        story_tweets.new_shown(stories.STORIES * stories.PLACES + 1),
        stories.new_stories(),
        stories.new_merges(),
        new_forecasts(),
    )


@inline
def span(column: Utf8, i: int) -> slice:
    return slice(column.offsets[i] + 0, column.offsets[i + 1] + 0)
