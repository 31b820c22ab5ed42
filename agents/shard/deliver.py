"""Delivering a tweet: each follower's surprise, V2S and p_retweet, and the entry in their timeline.

Followers are taken a group at a time, in passes. Each pass prefetches what the next will read, and the arithmetic
runs down columns, where it vectorises. Prefetches go in short bursts: one that has to look up its page holds up the
instructions after it, so only those that are close together overlap, and too many at once are dropped.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import i64, u64
from ...kernels.intrinsics import BLOCK, add_products, aligned, copy_bytes, prefetch_row
from ...kernels.maths import f32, sigmoid
from ...models.retweet import blend, features, similarity, v2s
from ...models.retweet.features import DELIVERY_FEATURES, READER_FEATURES, TWEET_START
from ...models.text import surprise
from ...models.text.topics import TWEET_TOPICS
from ...state import links, timelines
from ...state.audience import GONE, MOST, Audience, Posts, newest_post, post_slot
from ...state.containers.memory import record
from ...state.containers.strings import STRING
from ...state.timelines import TIMELINE
from . import matching
from .matching import Matching

GROUP = 64
MAX_MENTIONS = 100  # of one tweet, that count
_BURST = 8  # followers whose prefetches go together
_THRESHOLD = f32(2)  # a reader is surprised this many mean deviations above their usual surprise,
_SETTLED = 5  # once they have had this many deliveries

# The rows of `Group.values`, each with a column for every follower. Pairs are for unigrams, then bigrams.
_GAINS, _MASS, _AFFINITY, _TYPICALITY, _SIGNATURE, _SURPRISE, _V2S, _P, _CHANCE, _LIFT, _Z = 0, 2, *range(4, 13)

DELIVERY = record(
    reader=STRING, row=np.int32, surprise=np.float32, v2s=np.float32, p_retweet=np.float32, surprised=np.bool_
)
_DESCRIBED = record(delivery=(np.int8, DELIVERY_FEATURES), reader=(np.int8, READER_FEATURES))


class Group(NamedTuple):
    """Working space."""

    cells: Array  # of the followers' links, in the author's block of full ones, or -1 for a plain one
    readers: Array
    next_cells: Array  # the same for the group after
    next_readers: Array
    plain: Array  # a link that stands for the plain ones
    values: Array
    surprised: Array
    matching: Matching
    inputs: Array  # the features of each delivery and its reader
    floats: Array  # the same, widened
    described: Array  # the same bytes as _DESCRIBED, whose fields have sizes that the compiler knows
    units: Array  # the blend's, for each follower, then as the tweet's own features leave them, then zeros
    tweet: Array  # its plain gains, its lengths, and for each topic its weight times the two viralities
    earlier: similarity.Earlier
    tastes: Array
    named: Array  # the slots of the readers whom the tweet names
    named_count: Array


def new_group() -> Group:
    def floats(*shape: int) -> Array:
        return aligned(np.zeros(shape))

    inputs = np.zeros((GROUP, TWEET_START), np.int8)
    return Group(
        cells=np.zeros(GROUP + 1, np.int64),
        readers=np.zeros(GROUP + 1, np.uint64),
        values=floats(_Z + TWEET_TOPICS, GROUP),
        surprised=np.zeros(GROUP, np.bool_),
        next_cells=np.zeros(GROUP + 1, np.int64),
        next_readers=np.zeros(GROUP + 1, np.uint64),
        plain=np.zeros(1, links.LINK),
        matching=matching.new_matching(GROUP),
        inputs=inputs,
        floats=floats(GROUP, TWEET_START),
        described=inputs.view(_DESCRIBED).ravel(),
        units=floats(GROUP + 2, blend.UNITS),
        tweet=floats(3, TWEET_TOPICS),
        earlier=similarity.new_earlier(),
        tastes=floats(similarity.RECALLED // 4, 16),
        named=np.zeros(MAX_MENTIONS, np.int64),
        named_count=np.zeros(1, np.int64),
    )


@inline
def _compare(posts: Posts, group: Group, slot: int) -> None:
    """With the author's last tweets, which form a chain."""
    post, sketch, earlier = posts.rows[slot], posts.sketches[slot], group.earlier
    newest, previous, kind = newest_post(posts), sketch["previous"], features.kind(post["features"])
    for age in range(similarity.RECALLED):
        at = post_slot(posts, newest, previous) if previous else GONE
        earlier.similarities[age], earlier.ages[age] = 0, similarity.MISSING
        if at != GONE:
            other, previous = posts.rows[at], posts.sketches[at]["previous"]
            earlier.similarities[age] = similarity.similarity(sketch["bits"], posts.sketches[at]["bits"])
            earlier.ages[age] = post["time"] - other["time"] if other["author"] != GONE else similarity.MISSING
            earlier.lengths[age] = other["features"][features.TWEET.length]
            earlier.retweets[age], earlier.kindred[age] = other["retweets"], features.kind(other["features"]) == kind
    out = post["features"]
    extra_length = similarity.extra_length(earlier, f32(out[features.TWEET.length]))
    features.describe_likeness(out, similarity.kind_yield(earlier, kind), similarity.repetition(earlier), extra_length)
    similarity.tabulate(earlier, group.tastes)


@inline
def _prepare(state: Audience, group: Group, post: Row, terms: Array, total: Row) -> None:
    """Work out all that is the same for every follower."""
    for kind in range(2):
        group.tweet[0, kind], group.tweet[1, kind] = surprise.plain_gains(terms, kind)
    shared, author = state.factors, state.authors.rows[post["author"]]
    audience = author["audience"]
    for j in range(TWEET_TOPICS):
        weight, k = post["topic_weights"][j], post["topics"][j]
        by_author = v2s.squash(v2s.user_z(shared, v2s.AUTHOR, state.authors.profiles, author, k))
        by_topic = v2s.squash(v2s.topic_z(shared, k))
        group.tweet[2, j] = v2s.part(weight, by_author, by_topic, f32(1))
        total["author_lift"] += audience * weight * by_author / v2s.squash(shared.z[v2s.BASES + v2s.AUTHOR])
        total["topic_lift"] += audience * weight * by_topic / v2s.squash(shared.z[v2s.BASES + v2s.TOPIC])
    weights = state.blend.weights[blend.SCORING, TWEET_START:]
    add_products(group.units[GROUP], group.units[GROUP + 1], post["features"], weights)


@inline
def _next_group(full: Array, plain: Array, group: Group, at: int) -> tuple[int, int]:
    """Returns the group's size, and the cell to go on from, counting through the one block and then the other."""
    size = 0
    while at < len(full) and size < GROUP:
        link = full[u64(at)]
        group.next_cells[u64(size)], group.next_readers[u64(size)] = at, link["reader"] - 1
        size += link["contact"] & links.FOLLOWS
        at += 1
    while at < len(full) + len(plain) and size < GROUP:
        reader = plain[u64(at - len(full))]["reader"]
        group.next_cells[u64(size)], group.next_readers[u64(size)] = -1, reader - 1
        size += reader != 0
        at += 1
    return size, at


@inline
def _prefetch_factors(state: Audience, group: Group, size: int, post: Row) -> None:
    for i in range(size):
        reader = state.readers.rows[group.readers[i]]
        for j in range(TWEET_TOPICS):
            v2s.prefetch_offset(state.readers.profiles, reader, post["topics"][j])


@inline
def _prefetch_readers(state: Audience, slots: Array, start: int, end: int) -> None:
    for i in range(start, end):
        prefetch_row(state.readers.rows, slots[u64(i)])


@inline
def _ready_entries(state: Audience, slots: Array, start: int, end: int) -> None:
    for i in range(start, end):
        slot = slots[u64(i)]
        reader = state.readers.rows[slot]
        timelines.make_room(state.timelines, reader)
        timelines.prefetch_entry(state.timelines, reader, slot, reader["head"])


@inline
def _gather(state: Audience, group: Group, size: int, kept: int, post: Row) -> None:
    values, matches, known = group.values, group.matching.matches, group.matching.known
    for i in range(size):
        reader = state.readers.rows[group.readers[i]]
        for kind in range(2):
            values[_GAINS + kind, i], values[_MASS + kind, i] = group.tweet[0, kind], reader["mass"][kind]
        values[_AFFINITY, i] = values[_TYPICALITY, i] = values[_SIGNATURE, i] = 0
        values[_CHANCE, i] = min((f32(reader["reads"]) + f32(1)) / (f32(reader["delivered"]) + f32(3)), f32(1))
        for j in range(TWEET_TOPICS):
            values[_Z + j, i] = v2s.user_z(state.factors, v2s.READER, state.readers.profiles, reader, post["topics"][j])
    for m in range(kept):
        i = u64(matches[m]["follower"])
        values[u64(_GAINS + matches[m]["term"]), i] += known[matching.GAIN, m]
        values[_AFFINITY, i] = max(values[_AFFINITY, i], known[matching.AFFINITY, m] * f32(1 - matches[m]["term"]))
        values[_TYPICALITY, i] += known[matching.TYPICALITY, m]
        values[_SIGNATURE, i] = max(values[_SIGNATURE, i], known[matching.SIGNATURE, m])


@subroutine
def _score(values: Array, size: int, tweet: Array, weights: Array) -> None:
    words, pairs = tweet[1, 0], tweet[1, 1]
    for i in range(size):
        values[_SURPRISE, i] = surprise.wows(
            surprise.divergence(values[_GAINS, i], surprise.STRENGTH + values[_MASS, i], words),
            surprise.divergence(values[_GAINS + 1, i], surprise.STRENGTH + values[_MASS + 1, i], pairs),
        )
        values[_V2S, i] = values[_LIFT, i] = 0
    for j in range(TWEET_TOPICS):
        z, pull, weight = values[_Z + j], tweet[2, j], weights[j]
        for i in range(size):
            susceptibility = v2s.squash(z[i])
            values[_V2S, i] += pull * susceptibility
            values[_LIFT, i] += weight * susceptibility


@inline
def _passes_threshold(reader: Row, wows: float) -> bool:
    """Then move the reader's threshold: a running mean and mean deviation of their deliveries' surprise."""
    excess = wows - reader["usual_surprise"]
    passes = (reader["delivered"] >= _SETTLED) & (excess > _THRESHOLD * reader["surprise_spread"])
    rate = f32(1) / f32(min(reader["delivered"] + 1, 32))
    reader["usual_surprise"] += rate * excess
    reader["surprise_spread"] += rate * (abs(excess) * f32(reader["delivered"] > 0) - reader["surprise_spread"])
    return passes


@inline
def _describe(state: Audience, group: Group, full: Array, size: int, post: Row, use_surprise: bool) -> None:
    """Work out the features that the blend scores now, and learns from later."""
    values = group.values
    for i in range(size):
        if i % _BURST == 0:
            _ready_entries(state, group.readers, i, min(i + _BURST, size))
        reader, cell = state.readers.rows[group.readers[i]], group.cells[i]
        link = full[u64(cell)] if cell >= 0 else group.plain[0]
        wows = values[_SURPRISE, i]
        evidence = values[_AFFINITY, i], values[_TYPICALITY, i], values[_SIGNATURE, i]
        unread = min(similarity.posted_within(group.earlier, post["time"] - reader["last_retweet"]), link["deliveries"])
        pair = similarity.taste(group.tastes, link["history"]), unread, links.since_retweet(link, post["time"])
        scores = (wows if use_surprise else f32(1), values[_V2S, i], *evidence, *pair)
        named = False
        for m in range(group.named_count[0]):
            named |= group.named[m] == i64(group.readers[i])
        features.describe_delivery(group.described[i]["delivery"], post["time"], reader, link, named, scores)
        copy_bytes(group.described[i]["reader"], reader["features"])
        group.surprised[i] = _passes_threshold(reader, wows)
        if cell >= 0:
            links.count_delivery(link)


@inline
def _enter(state: Audience, group: Group, size: int, post: Row) -> None:
    for i in range(size):
        reader = state.readers.rows[group.readers[i]]
        entry = timelines.entry(state.timelines, reader, group.readers[i], reader["head"])
        entry["post"] = post["number"]
        copy_bytes(entry["features"], group.described[i]["delivery"])
        reader["delivered"] += 1
        if reader["delivered"] == MOST:
            reader["delivered"] >>= 1
            reader["reads"] >>= 1
            state.histories.pasts[group.readers[i]]["hits"] >>= 1
        reader["unread"] += reader["unread"] < 65535
        reader["head"] = reader["head"] + 1 if reader["head"] < TIMELINE - 1 else 0


@inline
def _blend(state: Audience, group: Group, size: int, coming: int) -> None:
    weights, floors = state.blend.weights[blend.SCORING], state.blend.floors
    blend.widen(group.inputs, size, group.floats)
    for i in range(0, size, BLOCK):
        if i % _BURST == 0:
            _prefetch_readers(state, group.next_readers, i, min(i + _BURST, coming))
        add_products(group.units[i:GROUP], group.units[GROUP], group.floats[i:], weights)
    for i in range(size):
        group.values[_P, i] = blend.logit(weights, floors, group.units[i])


@subroutine
def _add_up(values: Array, surprised: Array, size: int, total: Row, usual: float) -> None:
    wows = by_v2s = by_blend = expected = lift = passed = f32(0)
    for i in range(size):
        values[_P, i] = sigmoid(values[_P, i])
        wows, by_v2s, by_blend = wows + values[_SURPRISE, i], by_v2s + values[_V2S, i], by_blend + values[_P, i]
        expected += values[_P, i] * values[_CHANCE, i]
        lift, passed = lift + values[_LIFT, i], passed + f32(surprised[i])
    total["audience"] += size
    total["surprised"] += int(passed)
    total["surprise"] += wows
    total["v2s"] += by_v2s
    total["p_retweet"] += by_blend
    total["expected_retweets"] += expected
    total["audience_lift"] += lift / usual


@inline
def deliver(state: Audience, group: Group, slot: int, terms: Array, total: Row, out: Array, use_surprise: bool) -> None:
    """Sum the scores into `total`, an AUDIENCE. Unless `out` is empty, it gets a DELIVERY for each follower."""
    post = state.posts.rows[slot]
    author, usual = state.authors.rows[post["author"]], v2s.squash(state.factors.z[v2s.BASES + v2s.READER])
    full, plain = state.links.full.cells[links.full_block(author)], state.links.plain.cells[links.plain_block(author)]
    links.as_plain(group.plain[0], author)
    coming, at = _next_group(full, plain, group, 0)
    _prefetch_readers(state, group.next_readers, 0, coming)
    _compare(state.posts, group, slot)
    _prepare(state, group, post, terms, total)
    depth = matching.lay_out(group.matching.layers, terms)
    while coming:
        size = coming
        for i in range(size):
            group.cells[i], group.readers[i] = group.next_cells[i], group.next_readers[i]
        matches = matching.filter_terms(state, group.matching, group.readers, size, depth)
        _prefetch_factors(state, group, size, post)
        coming, at = _next_group(full, plain, group, at)
        kept = matching.look_up(state, group.matching, group.readers, matches, terms)
        _gather(state, group, size, kept, post)
        _score(group.values, size, group.tweet, post["topic_weights"])
        _describe(state, group, full, size, post, use_surprise)
        _blend(state, group, size, coming)
        _enter(state, group, size, post)
        first = total["audience"]
        _add_up(group.values, group.surprised, size, total, usual)
        for i in range(size if len(out) else 0):
            row = out[first + i]
            row["reader"], row["surprised"] = state.readers.identities[group.readers[i]]["id"], group.surprised[i]
            row["surprise"], row["v2s"] = group.values[_SURPRISE, i], group.values[_V2S, i]
            row["p_retweet"] = group.values[_P, i]
    if len(plain):
        links.count_delivery(group.plain[0])
        author["plain_deliveries"] = group.plain[0]["deliveries"]
