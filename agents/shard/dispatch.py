"""What each kind of event does to an audience shard."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8, i64, key_of
from ...models.retweet import features, similarity
from ...models.retweet.blend import BATCH
from ...state import links, owners, priors
from ...state.audience import GONE, MOST, POST_NUMBERS, Audience
from ...state.containers import hash_table, strings
from ...state.containers.memory import record
from ...state.containers.strings import Strings
from ...state.eviction import WEIGH_EVERY
from ...state.timelines import TIMELINE
from ...state.users import Users
from ...streams.events import Kind
from .deliver import MAX_MENTIONS, Group, deliver
from .observe import StepWorkspace, list_reads, observe, overall_rate, step
from .prefetching import prefetch_ahead

CONTROL = record(
    number=np.int64,  # of this shard
    shards=np.int64,
    link_retweets=np.int64,
    link_mentions=np.int64,
    use_surprise=np.bool_,
    row=np.int64,  # the next event of the batch
    tweets=np.int64,  # rows written so far
    deliveries=np.int64,
    observations=np.int64,
    wanted=np.int64,  # room for deliveries that the next event needs
)


class Pause(IntEnum):
    """Why the kernel hands back to Python before an event."""

    DONE = 0
    ROOM = 1  # a buffer of deliveries or observations is full
    SWEEP = 2  # idle users are due to be evicted
    ERASE = 3
    WEIGH = 4  # priors and links are due to be counted against their allowance


class ShardInput(NamedTuple):
    control: Array
    rows: Array
    terms: Array
    mentions: Array
    user: Utf8
    handle: Utf8
    ref_user: Utf8
    ref_handle: Utf8
    mention_names: Utf8
    totals: Array  # AUDIENCE
    deliveries: Array  # empty unless they are wanted
    observations: Array  # likewise


@inline
def _owns(control: Row, user: int) -> bool:
    return user != NO_KEY and (user >> 32 & 0xFFFFFFFF) * control["shards"] >> 32 == control["number"]


@subroutine
def _user_slot(
    table: hash_table.HashTable, identities: Array, names: Strings, key: int, ids: Utf8, i: int, now: float
) -> int:
    """A user's slot, made if need be."""
    slot = hash_table.find(table, key)
    if slot == hash_table.ABSENT:
        slot = hash_table.add(table, key)
        identities[slot]["id"] = strings.keep(names, ids, i)
    identities[slot]["active"] = now
    return slot


@inline
def _named_user_slot(users: Users, names: Strings, key: int, ids: Utf8, handles: Utf8, i: int, now: float) -> int:
    """The same, for an event that may give the user's handle."""
    slot = _user_slot(users.keys, users.identities, names, key, ids, i, now)
    if handles.offsets[i + 1] > handles.offsets[i]:
        strings.drop(names, users.identities[slot]["handle"])
        users.identities[slot]["handle"] = strings.keep(names, handles, i)
    return slot


@inline
def _note_contact(state: Audience, control: Row, author: int, user: int) -> int:
    """An author names or retweets a user. Returns the user's slot as a reader, or ABSENT."""
    reader = hash_table.find(state.readers.keys, user)
    if reader != hash_table.ABSENT and _owns(control, user):
        cell = links.find_link(state.links, state.authors.rows[author], reader)
        if cell >= 0:
            links.count_contact(state.links.full.cells[cell])
    return reader


@inline
def _named_fame(authors: Users, mentions: Array) -> int:
    most = 0
    for named in mentions:
        slot = hash_table.find(authors.keys, named)
        if slot != hash_table.ABSENT:
            most = max(most, authors.rows[slot]["retweeted"])
    return most


@inline
def _post(state: Audience, control: Row, row: Row, terms: Array, mentions: Array, slot: int) -> int:
    """Store a tweet with its features as of now, and count it in its author's record. Returns its slot."""
    posts, author = state.posts, state.authors.rows[slot]
    last = posts.rows[max(author["last_post"] - 1, 0)]
    previous = last["number"] if author["last_post"] and last["author"] == slot else 0
    at = hash_table.find(posts.keys, row["tweet"])
    if at == hash_table.ABSENT:
        at = hash_table.push(posts.keys, row["tweet"])
        posts.rows[at]["number"] = hash_table.pushed(posts.keys) % POST_NUMBERS
    post, posts.sketches[at]["previous"] = posts.rows[at], previous
    similarity.draw_sketch(posts.sketches[at]["bits"], terms)
    post["time"], post["author"] = row["clock"], slot
    post["retweets"] = post["reads"] = posts.sketches[at]["update"] = 0
    owners.note_post(state, at)
    for j in range(len(post["topics"])):
        post["topics"][j], post["topic_weights"][j] = row["topics"][j], row["topic_weights"][j]
    audience, fame = author["audience"] * control["shards"], _named_fame(state.authors, mentions)
    features.describe_tweet(post["features"], row, author, audience, fame, overall_rate(state.tally[0]))
    post["features"][features.TWEET.stream_surprise] *= control["use_surprise"]
    author["last_tweet"], author["last_post"] = row["clock"], at + 1
    author["tweets"] += 1
    post["serial"] = author["tweets"]
    author["retweeted_lately"] *= 0.7 * (author["retweeted_lately"] > 1e-3)
    return at


@inline
def _link_mentions(state: Audience, batch: ShardInput, row: Row, reader: int) -> None:
    authors, needed, first = state.authors, batch.control[0]["link_mentions"], i64(row["first_mention"])
    for m in range(first, first + min(row["mentions"], MAX_MENTIONS)):
        named, fresh = batch.mentions[m], True
        for earlier in range(first, m):
            fresh &= batch.mentions[earlier] != named
        if fresh and named != NO_KEY and named != row["user"]:
            slot = _user_slot(
                authors.keys, authors.identities, state.names, named, batch.mention_names, m, row["clock"]
            )
            link = owners.open_link(state, slot, reader)
            if links.count_mention(link) >= needed > 0:
                links.follow(authors.rows[slot], link)


@inline
def _tweet(state: Audience, batch: ShardInput, group: Group, row: Row, author: int, reader: int) -> None:
    control, terms = batch.control[0], batch.terms[row["first_term"] : row["first_term"] + row["terms"]]
    mentions = batch.mentions[row["first_mention"] : row["first_mention"] + min(row["mentions"], MAX_MENTIONS)]
    slot = _post(state, control, row, terms, mentions, author)
    group.named_count[0] = 0
    for user in mentions:
        named = _note_contact(state, control, author, user)
        group.named[group.named_count[0]] = named
        group.named_count[0] += named != hash_table.ABSENT
    if state.authors.rows[author]["audience"]:
        total, out = batch.totals[control["tweets"]], batch.deliveries[control["deliveries"] :]
        deliver(state, group, slot, terms, total, out, control["use_surprise"])
        for d in range(total["audience"] if len(out) else 0):
            out[d]["row"] = control["row"]
            control["deliveries"] += 1
    if reader != hash_table.ABSENT:
        _link_mentions(state, batch, row, reader)


@inline
def _read(state: Audience, batch: ShardInput, workspace: StepWorkspace, row: Row, reader: int, retweeted: int) -> None:
    control = batch.control[0]
    count = list_reads(state, workspace.reads, reader, retweeted)
    for read in workspace.reads[:count]:
        observe(state, reader, read)
        if len(batch.observations):
            out, post = batch.observations[control["observations"]], state.posts.rows[read["post"]]
            out["tweet"], out["author"] = state.posts.keys.key[read["post"]], state.authors.keys.key[post["author"]]
            out["reader"], out["delivered"], out["time"] = row["user"], post["time"], row["clock"]
            out["row"], out["retweeted"], out["correction"] = control["row"], read["retweeted"], not read["first"]
            control["observations"] += 1
        if state.tally[0]["pending"] == BATCH:
            step(state, workspace, control["shards"] > 1)


@inline
def _tweets_since(author: Row, post: Row) -> int:
    return (author["tweets"] - post["serial"]) & 0xFFFF


@inline
def _retweet(state: Audience, batch: ShardInput, workspace: StepWorkspace, row: Row, author: int, reader: int) -> None:
    now, number, age = row["clock"], -1, similarity.RECALLED
    post = hash_table.find(state.posts.keys, row["tweet"])
    if post != hash_table.ABSENT:
        state.posts.rows[post]["retweets"] += state.posts.rows[post]["retweets"] < MOST
        number = i64(state.posts.rows[post]["number"])
    if row["terms"]:
        state.factors.retweets[row["topics"][0]] += 1
    as_author = hash_table.find(state.authors.keys, row["user"])
    if as_author != hash_table.ABSENT:
        _note_contact(state, batch.control[0], as_author, row["author"])
    if author != hash_table.ABSENT:
        if post != hash_table.ABSENT:
            age = _tweets_since(state.authors.rows[author], state.posts.rows[post])
        state.authors.rows[author]["self_retweets"] += row["author"] == row["user"]
        state.authors.rows[author]["retweeted"] += 1
        state.authors.rows[author]["retweeted_lately"] += 1
    if reader == hash_table.ABSENT:
        return
    _read(state, batch, workspace, row, reader, number)
    state.readers.rows[reader]["last_retweet"] = now
    state.histories.pasts[reader]["retweets"] += 1
    if author != hash_table.ABSENT and row["author"] != row["user"]:
        link = owners.open_link(state, author, reader)
        links.count_retweet(link, now, age)
        if link["retweets"] >= batch.control[0]["link_retweets"] > 0:
            links.follow(state.authors.rows[author], link)


@inline
def _unretweet(state: Audience, row: Row) -> None:
    """Take a retweet off the counts. What it taught stays: the reader did read the tweet, and did retweet it."""
    post = hash_table.find(state.posts.keys, row["tweet"])
    author = hash_table.find(state.authors.keys, row["author"])
    reader = hash_table.find(state.readers.keys, row["user"])
    if post != hash_table.ABSENT:
        state.posts.rows[post]["retweets"] -= state.posts.rows[post]["retweets"] > 0
    if reader != hash_table.ABSENT:
        state.histories.pasts[reader]["retweets"] -= state.histories.pasts[reader]["retweets"] > 0
    if author == hash_table.ABSENT:
        return
    counts = state.authors.rows[author]
    counts["retweeted"] -= counts["retweeted"] > 0
    counts["self_retweets"] -= counts["self_retweets"] > 0 and row["author"] == row["user"]
    counts["retweeted_lately"] = max(counts["retweeted_lately"] - 1, 0)
    cell = links.find_link(state.links, counts, reader) if reader != hash_table.ABSENT else -1
    if cell >= 0:
        age = _tweets_since(counts, state.posts.rows[post]) if post != hash_table.ABSENT else similarity.RECALLED
        links.take_back_retweet(state.links.full.cells[cell], age)


@inline
def _unlike(state: Audience, row: Row, terms: Array) -> None:
    reader = hash_table.find(state.readers.keys, row["user"])
    if reader != hash_table.ABSENT and len(terms) and state.readers.rows[reader]["prior_class"]:
        priors.release(state.priors, state.readers.rows[reader], state.histories.pasts[reader], terms)


@inline
def _end_link_by_handle(state: Audience, handles: Utf8, i: int, row: Row) -> None:
    """A follows file has named this follower before, when only their handle was known. End that earlier link."""
    by_handle = key_of(handles.data, handles.offsets[i], handles.offsets[i + 1], True)
    reader, author = hash_table.find(state.readers.keys, by_handle), hash_table.find(state.authors.keys, row["author"])
    if by_handle != row["user"] and reader != hash_table.ABSENT and author != hash_table.ABSENT:
        cell = links.find_link(state.links, state.authors.rows[author], reader)
        if cell >= 0:
            links.unfollow(state.authors.rows[author], state.links.full.cells[cell])


@inline
def _apply(state: Audience, batch: ShardInput, group: Group, workspace: StepWorkspace, i: int) -> None:
    row, reader, author = batch.rows[i], hash_table.ABSENT, hash_table.ABSENT
    kind, now, owned = row["kind"], row["clock"], _owns(batch.control[0], row["user"])
    known = hash_table.held(state.readers.keys)
    if kind == Kind.FOLLOW and np.isnan(row["time"]) and batch.handle.offsets[i + 1] > batch.handle.offsets[i]:
        _end_link_by_handle(state, batch.handle, i, row)
    if owned:
        reader = _named_user_slot(state.readers, state.names, row["user"], batch.user, batch.handle, i, now)
    if row["author"] != NO_KEY and (kind <= Kind.RETWEET or (owned and kind != Kind.LIKE)):
        ids, handles = (batch.user, batch.handle) if kind == Kind.TWEET else (batch.ref_user, batch.ref_handle)
        author = _named_user_slot(state.authors, state.names, row["author"], ids, handles, i, now)
    if kind == Kind.TWEET and author != hash_table.ABSENT and row["tweet"] != NO_KEY:
        _tweet(state, batch, group, row, author, reader)
    elif kind == Kind.RETWEET:
        _retweet(state, batch, workspace, row, author, reader)
    elif kind >= Kind.FOLLOW and author != hash_table.ABSENT and row["author"] != row["user"]:
        if kind == Kind.UNFOLLOW:
            links.unfollow(state.authors.rows[author], owners.open_link(state, author, reader))
        else:
            owners.add_follower(state, author, reader, not np.isnan(row["time"]))
    if owned and kind != Kind.TWEET and row["terms"]:
        terms = batch.terms[row["first_term"] : row["first_term"] + row["terms"]]
        priors.absorb(state.priors, state.readers.rows[reader], state.histories.pasts[reader], terms)
    is_new = hash_table.held(state.readers.keys) > known
    if is_new or (owned and kind == Kind.RETWEET):
        overall = overall_rate(state.tally[0])
        features.describe_reader(state.readers.rows[reader], state.histories.pasts[reader], overall)


@inline
def _pause(state: Audience, batch: ShardInput, row: Row) -> int:
    control, most = batch.control[0], len(state.readers.rows) - MAX_MENTIONS - 1
    if (
        row["clock"] > state.tally[0]["next_sweep"]
        or max(hash_table.held(state.readers.keys), hash_table.held(state.authors.keys)) > most
    ):
        return Pause.SWEEP.value
    if state.tally[0]["unweighed"] >= WEIGH_EVERY:
        return Pause.WEIGH.value
    if len(batch.observations) and control["observations"] + TIMELINE > len(batch.observations):
        return Pause.ROOM.value
    if len(batch.deliveries) and row["kind"] == Kind.TWEET:
        author = hash_table.find(state.authors.keys, row["author"])
        control["wanted"] = state.authors.rows[author]["audience"] if author != hash_table.ABSENT else 0
        if control["deliveries"] + control["wanted"] > len(batch.deliveries):
            return Pause.ROOM.value
    return Pause.ERASE.value if row["kind"] == Kind.ERASE else Pause.DONE.value


@kernel
def apply_events(state: Audience, batch: ShardInput, group: Group, workspace: StepWorkspace) -> int:
    """Apply the batch from `control.row` on, until it is done or must pause."""
    control = batch.control[0]
    for i in range(control["row"], len(batch.rows)):
        row = batch.rows[i]
        pause = _pause(state, batch, row)
        if pause:
            return pause
        prefetch_ahead(state, batch.rows, i)
        if row["kind"] <= Kind.UNFOLLOW:
            _apply(state, batch, group, workspace, i)
        elif row["kind"] == Kind.UNRETWEET:
            _unretweet(state, row)
        elif row["kind"] == Kind.UNLIKE:
            _unlike(state, row, batch.terms[row["first_term"] : row["first_term"] + row["terms"]])
        elif row["kind"] == Kind.DELETE:
            post = hash_table.find(state.posts.keys, row["tweet"])
            if post != hash_table.ABSENT:
                state.posts.rows[post]["author"] = GONE
                similarity.draw_sketch(state.posts.sketches[post]["bits"], batch.terms[:0])
        control["tweets"] += row["kind"] == Kind.TWEET
        state.tally[0]["unweighed"] += row["kind"] <= Kind.FOLLOW
        control["row"] += 1
    return Pause.DONE.value
