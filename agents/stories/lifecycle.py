"""A cluster waits until it has enough behind it, and is then a story, which may raise an alert, merge, and be over."""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import i64
from ...models.stories import centroids, clusters, nearest, salience
from ...models.stories.clusters import NONE
from ...state import stories
from ...state.containers import hash_table
from ...state.containers.hash_table import ABSENT
from ...state.stories import PLACES, STORIES
from ...state.story_tweets import ID, is_recent, recent_row, recent_span
from . import forecasting, places
from .memory import STORY_TWEETS, STORY_WEIGHT, WAITING_EVENTS, Memory
from .outbox import FIRED, MERGED, OVER, Outbox, add_record, add_string, report, tell

_SAMPLE = 16


@inline
def is_firing(story: Row) -> bool:
    return (not np.isnan(story["alerted_at"])) & np.isnan(story["resolved_at"])


@inline
def resolve(memory: Memory, outbox: Outbox, story: Row, outcome: int) -> None:
    if is_firing(story):
        story["resolved_at"] = memory.tally[0]["clock"]
        tell(outbox, story["id"], outcome)


@subroutine
def story_of(memory: Memory, tweet: Row) -> int:
    """The slot of a tweet's story, or ABSENT."""
    if tweet["story"] == 0:
        return ABSENT
    slot = hash_table.find(memory.stories.keys, stories.story_key(tweet["story"]))
    if slot == ABSENT:
        story = stories.follow_merges(memory.merges, tweet["story"], np.inf)
        slot = hash_table.find(memory.stories.keys, stories.story_key(story))
    return slot


@subroutine
def close(memory: Memory, outbox: Outbox, cluster: int) -> None:
    """Its story is over, or else its tweets are left with none."""
    waiting = memory.waiting[cluster]
    if waiting["story"]:
        story = memory.stories.rows[waiting["story"] - 1]
        resolve(memory, outbox, story, OVER)
        story["cluster"] = 0
    for event in waiting["log"][: waiting["events"]]:
        if event["tweet"] != NONE and memory.known.rows[event["tweet"]]["cluster"] == cluster + 1:
            memory.known.rows[event["tweet"]]["cluster"] = 0
    clusters.close(memory.clusters, cluster)


@subroutine
def start(memory: Memory, outbox: Outbox) -> int:
    if clusters.is_full(memory.clusters):
        close(memory, outbox, clusters.coldest(memory.clusters))
    cluster = clusters.start(memory.clusters)
    waiting = memory.waiting[cluster]
    waiting["story"] = waiting["events"] = waiting["tweets"] = waiting["weight"] = 0
    return cluster


@subroutine
def _make_room(memory: Memory, outbox: Outbox) -> None:
    """Of a sample, the lightest story that is over makes way, or else the coldest."""
    first = memory.tally[0]["stories"] * _SAMPLE % STORIES
    victim, least = first, np.inf
    for slot in range(first, first + _SAMPLE):
        story = memory.stories.rows[slot]
        worth = memory.clusters.heads[story["cluster"] - 1]["heat"] + 0.0 if story["cluster"] else -1 / story["weight"]
        victim = slot if worth < least else victim
        least = min(least, worth)
    story = memory.stories.rows[victim]
    if story["cluster"]:
        close(memory, outbox, story["cluster"] - 1)
    forecasting.settle(memory.forecasts, story, victim)
    if story["changed"]:
        report(memory, outbox, victim)
    for place in range(PLACES):
        places.vacate(memory, story, place)
    hash_table.remove(memory.stories.keys, victim)


@subroutine
def enrol(memory: Memory, outbox: Outbox, slot: int, known: int) -> None:
    """Give a tweet its story."""
    story, tweet = memory.stories.rows[slot], memory.known.rows[known]
    tweet["story"] = story["id"]
    tweet["cluster"] = 0
    tweet["given_at"] = memory.tally[0]["clock"]
    story["tweets"] += 1
    story["copies"] += tweet["is_copy"]
    story["retweets"] += tweet["retweets"]
    story["coordinated"] += tweet["coordinated"]
    story["automated"] += tweet["automated"]
    story["changed"] = True
    name = memory.recent.bytes.ring[recent_span(recent_row(memory.recent, tweet["recent"]), ID)]
    if is_recent(memory.recent, tweet) and len(name):
        add_record(outbox.members)["story"] = story["id"]
        add_string(outbox.members, name)
        if not tweet["deleted"]:
            places.offer(memory, slot, known, not tweet["is_copy"])
            places.count_link(memory, slot, known)


@subroutine
def _admit(memory: Memory, outbox: Outbox, cluster: int, slot: int) -> None:
    """Move all that waits in a cluster into a story."""
    waiting, story = memory.waiting[cluster], memory.stories.rows[slot]
    story["weight"] += waiting["weight"]
    for event in waiting["log"][: waiting["events"]]:
        stories.plot(story, event["time"], event["tweet"] == NONE)
        stories.add_account(memory.stories, slot, event["account"])
        if event["tweet"] != NONE and memory.known.rows[event["tweet"]]["cluster"] == cluster + 1:
            enrol(memory, outbox, slot, i64(event["tweet"]))
    waiting["events"] = 0


@subroutine
def _describe(memory: Memory, cluster: int, story: Row) -> None:
    """Copy into a story what ranks it, which it keeps after its cluster has closed."""
    story["focus"] = memory.clusters.centroids[cluster]["focus"]
    story["burst"] = memory.clusters.centroids[cluster]["top_burst"]
    story["changed"] = True
    centroids.write_profile(memory.clusters, memory.vocabulary, cluster, story)


@subroutine
def publish(memory: Memory, outbox: Outbox, cluster: int) -> None:
    if hash_table.is_full(memory.stories.keys):
        _make_room(memory, outbox)
    tally, waiting = memory.tally[0], memory.waiting[cluster]
    tally["stories"] += 1
    slot = stories.add_story(memory.stories, tally["stories"], waiting["log"][0]["time"])
    story = memory.stories.rows[slot]
    story["cluster"] = cluster + 1
    _describe(memory, cluster, story)
    story["last_tick"] = memory.vocabulary.totals[0]["tick"]
    waiting["story"] = slot + 1
    _admit(memory, outbox, cluster, slot)
    forecasting.begin(memory.forecasts, slot)
    forecasting.keep_up(memory.forecasts, story, slot, tally["clock"])


@inline
def _is_ready(events: int, tweets: int, weight: float) -> bool:
    return events >= WAITING_EVENTS or tweets >= STORY_TWEETS or weight >= STORY_WEIGHT


@subroutine
def wait(memory: Memory, outbox: Outbox, cluster: int, known: int, user: int, weight: float) -> None:
    """Log a tweet, or a retweet if `known` is NONE, in a cluster that is not yet a story."""
    waiting = memory.waiting[cluster]
    event = waiting["log"][waiting["events"]]
    event["time"] = memory.tally[0]["clock"]
    event["account"] = stories.account_hash(user)
    event["tweet"] = known
    waiting["events"] += 1
    waiting["weight"] += weight
    if known != NONE:
        waiting["tweets"] += 1
        memory.known.rows[known]["cluster"] = cluster + 1
    if _is_ready(waiting["events"], waiting["tweets"], waiting["weight"]):
        publish(memory, outbox, cluster)


@subroutine
def record(memory: Memory, outbox: Outbox, slot: int, retweet: bool, user: int, weight: float) -> None:
    """Count a tweet or retweet into a story's curve and accounts, and see whether the story is taking off."""
    tally, story = memory.tally[0], memory.stories.rows[slot]
    stories.plot(story, tally["clock"], retweet)
    stories.add_account(memory.stories, slot, stories.account_hash(user))
    story["weight"] += weight
    story["changed"] = True
    story["last_tick"] = memory.vocabulary.totals[0]["tick"]
    forecasting.keep_up(memory.forecasts, story, slot, tally["clock"])
    if story["cluster"] and not story["muted"]:
        heat = memory.clusters.heads[story["cluster"] - 1]["heat"]
        if salience.is_taking_off(story, heat, tally["heat"], memory.vocabulary.totals[0]["tick"]):
            story["muted"] = True
            story["alerted_at"] = tally["clock"]
            tell(outbox, story["id"], FIRED)


@subroutine
def _merge_stories(memory: Memory, outbox: Outbox, slot: int, into: int) -> None:
    theirs, ours = memory.stories.rows[slot], memory.stories.rows[into]
    stories.add_counts(memory.stories, slot, into)
    places.review(memory, ours)
    places.hand_over(memory, slot, into)
    ours["muted"] |= theirs["muted"]
    resolve(memory, outbox, theirs, MERGED)
    stories.note_merge(memory.merges, theirs["id"], ours["id"], memory.tally[0]["clock"])
    merge = add_record(outbox.merges)
    merge["story"] = theirs["id"]
    merge["into"] = ours["id"]
    memory.tally[0]["merged"] += 1
    theirs["changed"] = False
    forecasting.abandon(memory.forecasts, slot)
    hash_table.remove(memory.stories.keys, slot)


@inline
def _seniority(memory: Memory, cluster: int) -> float:
    """In a merge, a story with an alert out keeps its id, and otherwise the heavier does."""
    waiting = memory.waiting[cluster]
    if waiting["story"] == 0:
        return waiting["weight"] - 1e9
    story = memory.stories.rows[waiting["story"] - 1]
    return story["weight"] + 1e9 * is_firing(story)


@subroutine
def _merge(memory: Memory, outbox: Outbox, cluster: int, into: int) -> None:
    theirs, ours = memory.waiting[cluster], memory.waiting[into]
    centroids.merge(memory.clusters, memory.vocabulary.cells, cluster, into)
    events, tweets = theirs["events"] + ours["events"], theirs["tweets"] + ours["tweets"]
    if ours["story"] == 0 and _is_ready(events, tweets, theirs["weight"] + ours["weight"]):
        publish(memory, outbox, into)
    if theirs["story"]:
        _merge_stories(memory, outbox, theirs["story"] - 1, ours["story"] - 1)
    elif ours["story"]:
        _admit(memory, outbox, cluster, ours["story"] - 1)
    else:
        for event in theirs["log"][: theirs["events"]]:
            ours["log"][ours["events"]] = event
            ours["events"] += 1
            if event["tweet"] != NONE and memory.known.rows[event["tweet"]]["cluster"] == cluster + 1:
                memory.known.rows[event["tweet"]]["cluster"] = into + 1
        ours["tweets"] = tweets
        ours["weight"] += theirs["weight"]


@subroutine
def review(memory: Memory, outbox: Outbox, cluster: int) -> None:
    """Merge a cluster that has grown with those that are now like it."""
    for _ in range(_SAMPLE):
        other = nearest.to_cluster(memory.clusters, memory.vocabulary.cells, cluster)
        if other == NONE:
            break
        if _seniority(memory, other) > _seniority(memory, cluster):
            cluster, other = other, cluster
        _merge(memory, outbox, other, cluster)
    slot = memory.waiting[cluster]["story"] - 1
    if slot != ABSENT:
        story = memory.stories.rows[slot]
        forecasting.keep_up(memory.forecasts, story, slot, memory.tally[0]["clock"])
        _describe(memory, cluster, story)
        places.review(memory, story)
    if centroids.is_filler(memory.clusters, cluster):
        close(memory, outbox, cluster)
