"""A simulated football match, as a stream of tweets. Its clubs, players and accounts are made up.

What happened (`incidents`) and why people retweet (`crowd`) are known, so detectors and learners can be checked.
"""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from ..events import Event, Kind, to_batch
from ..source import Chunk
from .campaign import plant
from .crowd import THEMES, Crowd, gather, spread
from .story import END, START, Incident, tell
from .talk import Post, Talk

__all__ = ["THEMES", "WATCHLISTS", "Crowd", "Incident", "Match"]

WATCHLISTS = Path(__file__).with_name("watchlists.toml")
_CHUNK = 4096


def _follows(crowd: Crowd) -> list[Event]:
    return [
        Event(Kind.FOLLOW, START, user=crowd.names[follower], ref_user=name)
        for name, followers in zip(crowd.names, crowd.followers, strict=True)
        for follower in followers.tolist()
    ]


def _tweets(rng: np.random.Generator, crowd: Crowd, posts: list[Post]) -> list[Event]:
    """The posts, and then their retweets."""
    names, fame = crowd.names, crowd.fame.tolist()
    events = [
        Event(
            Kind.TWEET,
            round(post.time, 3),
            f"sim-{number}",
            names[post.author],
            text=post.text,
            followers=fame[post.author],
            mentions=(post.mention,) if post.mention else (),
        )
        for number, post in enumerate(posts)
    ]
    times, authors, themes, _, pull, _ = map(np.array, zip(*posts, strict=True))
    retweets = spread(rng, crowd, times, authors, themes, pull)
    for tweet, user, time in zip(*(column[retweets.time < END].tolist() for column in retweets), strict=True):
        original = events[tweet]
        events.append(
            Event(
                Kind.RETWEET,
                round(time, 3),
                f"sim-{len(events)}",
                names[user],
                text=original.text,
                followers=fame[user],
                ref_id=original.id,
                ref_user=original.user,
                ref_time=original.time,
            )
        )
    return events


class Match:
    """A source of about `size` tweets over 133 minutes, with their retweets. The follow graph comes first.

    The seed alone decides the incidents.
    """

    name = "Simulated match: Harbourne v Veldmoor"

    def __init__(self, seed: int = 0, size: int = 15_000, with_campaign: bool = False) -> None:
        words, numbers = random.Random(seed), np.random.default_rng(seed)
        self.incidents = tell(words)
        self.crowd = gather(numbers, max(size // 5, 60))
        posts = Talk(words, self.crowd, self.incidents).posts(size)
        tweets = _tweets(numbers, self.crowd, posts)
        self.themes = {tweet.id: post.theme for tweet, post in zip(tweets, posts, strict=False)}
        tweets += plant(words) if with_campaign else []
        self.events: pa.RecordBatch = to_batch(_follows(self.crowd) + sorted(tweets, key=lambda event: event.time))
        self.total: int | None = len(self.events)
        self.identity = f"match:{xxhash.xxh3_64_hexdigest(self.events.serialize())}"

    def read(self, cursor: str = "") -> Iterator[Chunk]:
        for first in range(int(cursor or 0), len(self.events), _CHUNK):
            events = self.events.slice(first, _CHUNK)
            yield Chunk(events, str(first + len(events)))
