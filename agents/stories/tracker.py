"""The kernel: takes a batch's events in turn.

Time is counted in ticks, so that one set of constants suits a stream of hours and one of months. A tick lasts 94
texts, but at least two minutes and at most 45.
"""

import numpy as np

from ...kernels.compiler import Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY
from ...kernels.intrinsics import prefetch
from ...models.stories import centroids, clusters, keywords, nearest, words
from ...models.stories.clusters import NONE
from ...state import story_tweets
from ...state.containers import hash_table
from ...state.containers.hash_table import ABSENT
from ...state.story_tweets import ID, USER_ID, is_recent
from ...streams.events import Kind
from . import forecasting, lifecycle, places
from .memory import COPIES, Batch, Memory, span
from .outbox import OVER, Outbox, is_full, report
from .remembering import plainness, remember

_TICK_TEXTS = 94
_SHORTEST_TICK = 112.5  # seconds
_LONGEST_TICK = 2700.0
_LONGEST_SILENCE = 64  # ticks; a longer one counts as no more
_SUBSIDED = 0.25  # of its peak heat, at which a story's alert is resolved
_AHEAD = 6


@subroutine
def _tick(memory: Memory, outbox: Outbox, ticks: int) -> None:
    keywords.age(memory.vocabulary, ticks)
    decay = clusters.heat_decay(ticks)
    memory.tally[0]["heat"] *= decay
    for cluster in range(memory.clusters.pool[0]["slots"]):
        head = memory.clusters.heads[cluster]
        if clusters.cool(head, decay):
            lifecycle.close(memory, outbox, cluster)
        elif head["peak"] > 10 and head["heat"] < _SUBSIDED * head["peak"] and memory.waiting[cluster]["story"]:
            lifecycle.resolve(memory, outbox, memory.stories.rows[memory.waiting[cluster]["story"] - 1], OVER)


@subroutine
def _advance(memory: Memory, outbox: Outbox, clock: float) -> None:
    tally = memory.tally[0]
    if tally["clock"] == -np.inf:
        tally["tick_began"] = clock
    tally["clock"] = clock
    forecasting.advance(memory.forecasts, memory.stories, clock)
    seconds = clock - tally["tick_began"]
    if seconds >= _LONGEST_TICK or (seconds >= _SHORTEST_TICK and tally["tick_texts"] >= _TICK_TEXTS):
        tally["tick_began"] = clock
        tally["tick_texts"] = 0
        _tick(memory, outbox, int(min(max(seconds / _LONGEST_TICK, 1), _LONGEST_SILENCE)))


@inline
def _appearance(tweet: Row) -> float:
    """What one more retweet or copy adds to a text's weight, which is the square root of its appearances."""
    appearances = 1.0 + tweet["retweets"] + tweet["copies"]
    return np.sqrt(appearances + 1) - np.sqrt(appearances)


@subroutine
def _cluster_of(memory: Memory, tweet: Row) -> int:
    slot = lifecycle.story_of(memory, tweet)
    return (tweet["cluster"] if slot == ABSENT else memory.stories.rows[slot]["cluster"]) - 1


@subroutine
def _join(memory: Memory, outbox: Outbox, cluster: int, known: int, weight: float) -> None:
    tweet, slot = memory.known.rows[known], memory.waiting[cluster]["story"] - 1
    clusters.warm(memory.clusters, cluster, weight, weight)
    memory.tally[0]["heat"] += weight
    if slot == ABSENT:
        lifecycle.wait(memory, outbox, cluster, known, tweet["author"], weight)
    else:
        lifecycle.enrol(memory, outbox, slot, known)
        lifecycle.record(memory, outbox, slot, False, tweet["author"], weight)


@subroutine
def _meet(memory: Memory, outbox: Outbox, batch: Batch, i: int) -> int:
    """Place a tweet at first sight. Returns its slot among the known, or ABSENT if it has no words."""
    row, text = batch.rows[i], batch.texts.data[span(batch.texts, i)]
    terms = batch.terms[row["first_term"] : row["first_term"] + row["terms"]]
    count, fingerprint = words.read(memory.vocabulary, terms, text, row["language"])
    if count == 0:
        return ABSENT
    known = story_tweets.add_known(memory.known, memory.recent, row["tweet"])
    tweet, copy = memory.known.rows[known], memory.copies[fingerprint >> 1 & (COPIES - 1)]
    tweet["time"] = memory.tally[0]["clock"] if np.isnan(row["time"]) else row["time"]
    tweet["author"] = row["author"]
    tweet["followers"] = min(batch.followers[i], 10**9)
    original = ABSENT
    if fingerprint and copy["fingerprint"] == fingerprint:
        original = hash_table.find(memory.known.keys, copy["tweet"])
    cluster = NONE if original == ABSENT else _cluster_of(memory, memory.known.rows[original])
    tweet["is_copy"] = cluster != NONE
    if tweet["is_copy"]:
        remember(memory, batch, i, tweet, memory.vocabulary.scratch.keywords[:0])
        weight = _appearance(memory.known.rows[original])
        memory.known.rows[original]["copies"] += 1
        _join(memory, outbox, cluster, known, weight)
        return known
    copy["fingerprint"] = fingerprint
    copy["tweet"] = row["tweet"]
    memory.tally[0]["tick_texts"] += 1
    chosen = memory.vocabulary.scratch.keywords[: keywords.choose(memory.vocabulary, count)]
    remember(memory, batch, i, tweet, chosen)
    story_tweets.recent_row(memory.recent, tweet["recent"])["plainness"] = plainness(row, terms, text)
    cluster = nearest.to_tweet(memory.clusters, memory.vocabulary.cells, chosen)
    if cluster == NONE:
        cluster = lifecycle.start(memory, outbox)
    centroids.learn(memory.clusters, memory.vocabulary.cells, cluster, chosen)
    _join(memory, outbox, cluster, known, 1.0)
    if nearest.is_due_for_review(memory.clusters, cluster):
        lifecycle.review(memory, outbox, cluster)
    return known


@subroutine
def _retweet(memory: Memory, outbox: Outbox, batch: Batch, i: int, known: int) -> None:
    tweet, user = memory.known.rows[known], batch.rows[i]["user"]
    weight, slot = _appearance(tweet), lifecycle.story_of(memory, tweet)
    nothing = memory.vocabulary.scratch.keywords[:0]
    memory.tally[0]["heat"] += weight
    if tweet["story"] == 0 and not tweet["deleted"]:
        if not is_recent(memory.recent, tweet):
            remember(memory, batch, i, tweet, nothing)
        if tweet["cluster"] == 0:  # its cluster had cooled, but it may yet be a story by itself
            _join(memory, outbox, lifecycle.start(memory, outbox), known, np.sqrt(1.0 + tweet["retweets"]))
            slot = lifecycle.story_of(memory, tweet)
    cluster = _cluster_of(memory, tweet)
    tweet["retweets"] += 1
    if cluster != NONE:
        clusters.warm(memory.clusters, cluster, weight, weight)
    if slot != ABSENT:
        memory.stories.rows[slot]["retweets"] += 1
        leads = places.recount(memory, slot, known)
        doubled = tweet["retweets"] & (tweet["retweets"] + 1) == 0
        if (
            leads
            and not tweet["deleted"]
            and not is_recent(memory.recent, tweet)
            and len(batch.texts.data[span(batch.texts, i)])
        ):
            remember(memory, batch, i, tweet, nothing)
        if (leads or doubled) and not tweet["deleted"] and is_recent(memory.recent, tweet):
            places.offer(memory, slot, known, doubled)
        lifecycle.record(memory, outbox, slot, True, user, weight)
    elif cluster != NONE:
        lifecycle.wait(memory, outbox, cluster, NONE, user, weight)
    if cluster != NONE and nearest.is_due_for_review(memory.clusters, cluster):
        lifecycle.review(memory, outbox, cluster)


@subroutine
def _amend(memory: Memory, known: int, retweets: int, coordinated: int, automated: int) -> None:
    tweet = memory.known.rows[known]
    retweets = max(retweets, -tweet["retweets"])
    tweet["retweets"] += retweets
    tweet["coordinated"] += coordinated
    tweet["automated"] += automated
    slot = lifecycle.story_of(memory, tweet)
    if slot != ABSENT:
        story = memory.stories.rows[slot]
        story["retweets"] += retweets
        story["coordinated"] += coordinated
        story["automated"] += automated
        story["changed"] = True
        places.recount(memory, slot, known)


@subroutine
def _delete(memory: Memory, key: int) -> None:
    known, shown = hash_table.find(memory.known.keys, key), hash_table.find(memory.shown.keys, key)
    if known != ABSENT:
        memory.known.rows[known]["deleted"] = True
        story_tweets.wipe_recent(memory.recent, memory.known.rows[known]["recent"], USER_ID)
    if shown != ABSENT:
        places.withdraw(memory, shown)


@subroutine
def _erase(memory: Memory, user: int, until: float) -> None:
    for known in range(memory.known.keys.used[0]):
        tweet = memory.known.rows[known]
        if tweet["author"] == user and not tweet["time"] > until:
            tweet["author"] = NO_KEY
            tweet["deleted"] = True
            story_tweets.wipe_recent(memory.recent, tweet["recent"], ID)
    for shown in range(memory.shown.keys.used[0]):
        row = memory.shown.rows[shown]
        if row["author"] == user and not row["time"] > until:
            places.withdraw(memory, shown)


@subroutine
def _apply(memory: Memory, outbox: Outbox, batch: Batch, i: int) -> None:
    row = batch.rows[i]
    if row["kind"] == Kind.ERASE and row["user"] != NO_KEY:
        _erase(memory, row["user"], row["time"])
    elif row["kind"] == Kind.DELETE and row["tweet"] != NO_KEY:
        _delete(memory, row["tweet"])
    elif row["tweet"] != NO_KEY and row["clock"] > -np.inf:
        known = hash_table.find(memory.known.keys, row["tweet"])
        if known == ABSENT and row["first_sight"]:
            known = _meet(memory, outbox, batch, i)
        if known != ABSENT and row["kind"] == Kind.RETWEET:
            _retweet(memory, outbox, batch, i, known)
        elif known != ABSENT and row["kind"] == Kind.UNRETWEET:
            _amend(memory, known, -1, 0, 0)


@kernel
def follow_stories(memory: Memory, outbox: Outbox, batch: Batch, first: int, mark: int) -> int:
    """Returns where it stopped: at the end, when the outbox is full, or as soon as there is news of an alert."""
    rows, marks = batch.rows, batch.marks
    for i in range(first, len(rows)):
        if rows[i]["clock"] > memory.tally[0]["clock"]:
            _advance(memory, outbox, rows[i]["clock"])
        if outbox.news.counts[0] or is_full(outbox):
            return i
        hash_table.prefetch_key(memory.known.keys, rows[min(i + _AHEAD, len(rows) - 1)]["tweet"])
        prefetch(
            memory.known.rows, hash_table.prefetch_slot(memory.known.keys, rows[min(i + 2, len(rows) - 1)]["tweet"])
        )
        _apply(memory, outbox, batch, i)
        while mark < len(marks) and marks[mark]["row"] <= i:
            known = hash_table.find(memory.known.keys, marks[mark]["tweet"])
            if known != ABSENT:
                _amend(memory, known, 0, marks[mark]["coordinated"], marks[mark]["automated"])
            mark += 1
        if outbox.news.counts[0]:
            return i + 1
    return len(rows)


@kernel
def report_changes(memory: Memory, outbox: Outbox) -> bool:
    """Write the rows of the stories that have changed. Returns False if the outbox filled first."""
    for slot in range(memory.stories.keys.used[0]):
        if memory.stories.rows[slot]["changed"]:
            if is_full(outbox):
                return False
            report(memory, outbox, slot)
    return True
