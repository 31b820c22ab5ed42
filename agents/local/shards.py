"""Several audience shards in one process, each on a thread of its own.

They exchange what they have learned after every so many tweets and retweets, wherever those fall in a batch, so the
same input always gives the same results.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pyarrow as pa

from ...state.checkpoints.pages import NoArrays
from ...streams.events import Kind
from ..messages import Annotated, Scored
from ..shard.stage import Shard

EXCHANGE_POSTS = 1000


class Notes(msgspec.Struct):
    unshared: int = 0  # tweets and retweets


def _part(annotated: Annotated, first: int, end: int) -> Annotated:
    offsets = annotated.events["mentions"].offsets.to_numpy()
    rows, skipped = annotated.rows[first:end].copy(), offsets[first] - offsets[0]
    rows["first_mention"] -= skipped
    return annotated._replace(events=annotated.events[first:end], rows=rows, mentions=annotated.mentions[skipped:])


def _joined(parts: tuple[Scored, ...]) -> Scored:
    tweets, deliveries, observations, positives, steps, losses, reads = zip(*parts, strict=True)
    counts = sum(observations), sum(positives), sum(steps), sum(losses)
    if deliveries[0] is None:
        return Scored(np.concatenate(tweets), None, *counts)
    return Scored(np.concatenate(tweets), pa.concat_batches(deliveries), *counts, np.concatenate(reads))


class ShardSet:
    """It is saved as a stage, beside each of its shards."""

    def __init__(self, shards: list[Shard], in_turn: bool) -> None:
        """Shards run `in_turn` for deliveries to come in one order."""
        self.state, self.notes = NoArrays(), Notes()
        self._shards = shards
        self._threads = ThreadPoolExecutor(1 if in_turn else len(shards), "shard")

    def step(self, annotated: Annotated) -> list[Scored]:
        posts = np.flatnonzero(annotated.rows["kind"] <= Kind.RETWEET)
        exchanges = (posts[EXCHANGE_POSTS - 1 - self.notes.unshared :: EXCHANGE_POSTS] + 1).tolist()
        self.notes.unshared = (self.notes.unshared + len(posts)) % EXCHANGE_POSTS
        parts = []
        for number, (first, end) in enumerate(itertools.pairwise([0, *exchanges, len(annotated.rows)])):
            if number:
                self.exchange()
            part = _part(annotated, first, end)
            parts.append(list(self._threads.map(Shard.step, self._shards, itertools.repeat(part))))
        return [_joined(own) for own in zip(*parts, strict=True)]

    def exchange(self) -> None:
        updates = [shard.share() for shard in self._shards]

        def absorb(number: int) -> None:
            for update in updates[:number] + updates[number + 1 :]:
                self._shards[number].absorb(update)

        list(self._threads.map(absorb, range(len(updates))))
