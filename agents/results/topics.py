"""The topics of a snapshot, from the stream's shares, the annotator's words and the shards' factors."""

import heapq
from itertools import chain
from operator import attrgetter

import numpy as np

from ...kernels.compiler import Row
from ...models.retweet import ranking
from ..messages import Factors, Ranked, TopicEvidence
from ..views import Topic

_BY_BOUND = attrgetter("lower_bound")


def _best_users(rankings: list[list[Ranked]]) -> list[Ranked]:
    """Every shard ranks the same authors, so a name may come more than once."""
    if len(rankings) == 1:
        return rankings[0]
    best = {ranked.user: ranked for ranked in sorted(chain(*rankings), key=_BY_BOUND)}
    return heapq.nlargest(max(map(len, rankings), default=0), best.values(), key=_BY_BOUND)


def _evidence(number: int, factors: list[Factors]) -> tuple[float, int]:
    """The effective number of a topic's authors or of its readers, whichever is less; and its distinct readers."""
    if not (known := [shard for shard in factors if shard.from_readers]):
        return 0.0, 0
    authors = max(shard.from_authors[number] for shard in known)  # each shard hears of all, but the others' come late
    readers = TopicEvidence(*np.sum([shard.from_readers[number] for shard in known], axis=0))
    effective = min(float(ranking.effective_accounts(side.retweets, side.squares)) for side in (authors, readers))
    return effective, int(readers.accounts)


def topics(stream: Row, words: list[list[str]], factors: list[Factors]) -> list[Topic]:
    """Those with any tweets or retweets, the most popular first."""
    tweets, retweets = (stream[name] / max(stream[name].sum(), 1e-9) for name in ("topic_tweets", "topic_retweets"))

    def topic(number: int) -> Topic:
        virality = sum(shard.virality[number] for shard in factors) / max(len(factors), 1)
        effective, accounts = _evidence(number, factors)
        return Topic(
            number=number,
            words=words[number] if words else [],  # on Kafka they come from another worker, a little later
            popularity=float(tweets[number]),
            retweet_popularity=float(retweets[number]),
            virality=virality,
            trend=round(float(stream["topic_trends"][number]), 2),
            authors=_best_users([shard.authors[number] for shard in factors]),
            readers=_best_users([shard.readers[number] for shard in factors]),
            lower_bound=float(ranking.lower_bound(virality, effective)),
            accounts=accounts,
        )

    order = np.argsort(-tweets, kind="stable").tolist()
    return [topic(number) for number in order if tweets[number] or retweets[number]]
