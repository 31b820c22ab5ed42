"""Reading and learning. When a reader retweets anything, their timeline counts as read, and each newly read tweet is
an observation. One that was a negative is corrected if the reader retweets it while it is still in the timeline.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline
from ...kernels.hashing import i64, mix, u64
from ...kernels.intrinsics import copy_bytes, prefetch, prefetch_row
from ...models.retweet import blend, cold_start, late_labels, ranking, v2s
from ...models.retweet.blend import BATCH
from ...models.retweet.features import READER_START, TWEET_START
from ...models.text.topics import TWEET_TOPICS
from ...state import links, timelines
from ...state.audience import (
    GONE,
    MOST,
    POST_NUMBERS,
    RETWEETED,
    Audience,
    newest_post,
    post_slot,
)
from ...state.containers.hash_table import pushed
from ...state.containers.memory import record
from ...state.timelines import TIMELINE
from ...state.users import note_retweets

OBSERVATION = record(
    tweet=np.int64,  # keys
    reader=np.int64,
    author=np.int64,
    delivered=np.float64,  # stream times
    time=np.float64,
    row=np.int32,  # in its batch, of the retweet that caused the read
    retweeted=np.bool_,
    correction=np.bool_,
)
READ = record(post=np.int32, entry=np.int16, first=np.bool_, retweeted=np.bool_)
_RATE_MEMORY = 1 - 1 / 2000  # of the stream's retweet rate, per step


class StepWorkspace(NamedTuple):
    """Working space."""

    reads: Array  # READ
    z: Array
    weights: Array
    gradients: Array


def new_step_workspace() -> StepWorkspace:
    z = np.zeros((3, TWEET_TOPICS, BATCH), np.float32)
    return StepWorkspace(np.zeros(TIMELINE, READ), z, np.zeros((TWEET_TOPICS + 1, BATCH), np.float32), np.zeros_like(z))


@inline
def overall_rate(tally: Row) -> float:
    return tally["hits"] / tally["reads"]


@inline
def list_reads(state: Audience, reads: Array, slot: int, retweeted: int) -> int:
    """List what a reader newly reads on retweeting the post with a number (or -1), oldest first."""
    reader, count = state.readers.rows[slot], 0
    newest = newest_post(state.posts)
    depth = reader["delivered"] if retweeted >= 0 else reader["unread"]
    for age in range(min(i64(depth), TIMELINE), 0, -1):
        at = reader["head"] - age + TIMELINE * (age > reader["head"])
        entry = timelines.entry(state.timelines, reader, slot, at)
        number, first = entry["post"], age <= reader["unread"]
        if first or number == retweeted:
            read = reads[u64(count)]
            read["post"], read["entry"] = post_slot(state.posts, newest, number % POST_NUMBERS), at
            read["first"], read["retweeted"] = first, number == retweeted
            entry["post"] |= RETWEETED * (number == retweeted)
            prefetch(state.posts.rows, read["post"])
            count += read["post"] != GONE
    reader["unread"], kept = 0, 0
    for i in range(count):
        author = state.posts.rows[u64(reads[i]["post"])]["author"]
        prefetch_row(state.authors.rows, author)
        reads[u64(kept)] = reads[i]
        kept += author != GONE
    return kept


@inline
def observe(state: Audience, slot: int, read: Row) -> None:
    """Count an observation in the rates at once, and queue it for the next step."""
    tally, post, reader = state.tally[0], state.posts.rows[u64(read["post"])], state.readers.rows[slot]
    author, batch, i = state.authors.rows[u64(post["author"])], state.blend.batch, u64(tally["pending"])
    first, hit = np.int8(read["first"]), np.int8(read["retweeted"])
    for j in range(TWEET_TOPICS):
        v2s.prefetch_offset(state.authors.profiles, author, post["topics"][j])
        v2s.prefetch_offset(state.readers.profiles, reader, post["topics"][j])
    example, entry = batch.features[i], timelines.entry(state.timelines, reader, slot, read["entry"])
    copy_bytes(example, entry["features"])
    copy_bytes(example[READER_START:], reader["features"])
    copy_bytes(example[TWEET_START:], post["features"])
    batch.reads[i], batch.labels[i] = first, hit
    state.pending[i]["post"], state.pending[i]["reader"] = read["post"], slot
    blend.remember(state.blend, i, mix(slot << 32 | post["number"]) & 0x7FFFFFFF)
    lateness = ((pushed(state.posts.keys) - post["number"]) & (POST_NUMBERS - 1)) / pushed(state.posts.keys)
    late_labels.count(state.blend.delays[0], first, hit, lateness)
    if first:
        cold_start.count_read(state.blend.evidence[0], post["reads"])
        post["reads"] += post["reads"] < MOST
    reader["reads"] += first
    author["reads"] += first
    tally["reads"] += first
    tally["observations"] += first
    tally["pending"] += 1
    if hit:
        state.histories.pasts[slot]["hits"] += 1
        author["hits"] += 1
        tally["hits"] += 1
        tally["positives"] += 1


@inline
def _note_update(state: Audience, i: int, gradient: Array, earlier: int) -> None:
    """Add pending observation i to what the other shards will be told. Its link had `earlier` hits."""
    unshared = state.unshared
    slot = state.pending[i]["post"]
    post, sketch = state.posts.rows[slot], state.posts.sketches[slot]
    update = unshared.updates[min(max(sketch["update"] - 1, 0), len(unshared.updates) - 1)]
    if not 0 < sketch["update"] <= unshared.used[0] or update["post"] != slot:
        if unshared.used[0] == len(unshared.updates):
            return
        update = unshared.updates[unshared.used[0]]
        unshared.used[0] = sketch["update"] = unshared.used[0] + 1
        update["author"], update["post"] = state.authors.keys.key[post["author"]], slot
    update["reads"] += state.blend.batch.reads[i]
    if state.blend.batch.labels[i]:
        update["hits"] += 1
        update["accounts"] += earlier == 0
        update["squares"] += 2 * earlier + 1
    for j in range(TWEET_TOPICS):
        update["gradient"][j] += gradient[j]
        update["topics"][j] = post["topics"][j]


@inline
def step(state: Audience, workspace: StepWorkspace, has_peers: bool) -> None:
    """One mini-batch gradient step, for V2S and for the blend, on the observations that are waiting."""
    tally, shared, batch = state.tally[0], state.factors, state.blend.batch
    readers, authors = state.readers, state.authors
    for i in range(BATCH):
        post = state.posts.rows[u64(state.pending[i]["post"])]
        reader = readers.rows[u64(max(state.pending[i]["reader"], 0))]
        author = authors.rows[u64(max(post["author"], 0))]
        for j in range(TWEET_TOPICS):
            k = post["topics"][j]
            workspace.z[v2s.AUTHOR, j, i] = v2s.user_z(shared, v2s.AUTHOR, authors.profiles, author, k)
            workspace.z[v2s.READER, j, i] = v2s.user_z(shared, v2s.READER, readers.profiles, reader, k)
            workspace.z[v2s.TOPIC, j, i], workspace.weights[j, i] = v2s.topic_z(shared, k), post["topic_weights"][j]
    v2s.gradients(workspace.z, workspace.weights, batch.reads, batch.labels, workspace.gradients)
    for i in range(BATCH):
        post = state.posts.rows[u64(state.pending[i]["post"])]
        reader = readers.rows[u64(max(state.pending[i]["reader"], 0))]
        if post["author"] == GONE or state.pending[i]["reader"] == GONE:
            continue
        author, topics = authors.rows[u64(post["author"])], post["topics"]
        earlier = 0
        if batch.labels[i]:
            earlier = links.count_hit(state.links, author, state.pending[i]["reader"])
            note_retweets(shared, v2s.AUTHOR, authors, author, topics[0], 1)
            note_retweets(shared, v2s.READER, readers, reader, topics[0], 1)
            ranking.count_retweet(authors.profiles.evidence[author["profile"]], earlier)
            ranking.count_retweet(readers.profiles.evidence[reader["profile"]], earlier)
        by_author = workspace.gradients[v2s.AUTHOR, :, i]
        v2s.step_user(authors.profiles, author, topics, by_author)
        v2s.step_user(readers.profiles, reader, topics, workspace.gradients[v2s.READER, :, i])
        for j in range(TWEET_TOPICS):
            shared.scratch[3, topics[j]] += workspace.gradients[v2s.TOPIC, j, i]
        if has_peers:
            _note_update(state, i, by_author, earlier)
    v2s.step_shared(shared, workspace.gradients, state.blend.counts[1])
    tally["loss"] += blend.learn(state.blend)
    tally["reads"], tally["hits"] = tally["reads"] * _RATE_MEMORY, max(tally["hits"] * _RATE_MEMORY, 0.1)
    tally["steps"] += 1
    tally["pending"] = 0
