"""Taking users out of a shard: those who are idle, the idlest when it is full, and those who are erased.

Taking a user out costs in proportion to their own links and posts, once the indexes of `owners` are there.
"""

import numpy as np

from ..kernels.compiler import Array, kernel
from . import links, owners, priors, timelines, topic_counts
from .audience import GONE, Audience
from .containers import hash_table, multimap, strings
from .containers.allocator import Arena, free
from .containers.strings import Strings
from .users import Users

DAY = 86_400
SWEEP_EVERY = 7 * DAY
WEIGH_EVERY = 1 << 19  # events
# A shard's allowance for each of --max-users. An audience may be small and busy, so it is never for fewer than these.
TERMS_PER_USER, LINKS_PER_USER, FEWEST_USERS = 128, 64, 100_000


@kernel
def _remove(table: hash_table.HashTable, identities: Array, names: Strings, slots: Array) -> None:
    for slot in slots:
        strings.drop(names, identities[slot]["id"])
        strings.drop(names, identities[slot]["handle"])
        hash_table.remove(table, slot)


@kernel
def _free(blocks: Arena, starts: Array, classes: Array) -> None:
    for i in range(len(starts)):
        free(blocks, starts[i], classes[i])


@kernel
def _unlink(blocks: links.Links, rows: Array, readers: Array, authors: Array) -> None:
    for i in range(len(readers)):
        links.remove_link(blocks, rows[authors[i]], readers[i])


@kernel
def _blank_keys(ring: hash_table.HashTable, slots: Array) -> None:
    for slot in slots:
        hash_table.blank(ring, slot)


@kernel
def _halve(blocks: Arena, readers: Array, pasts: Array, slots: Array) -> None:
    for slot in slots:
        priors.halve(blocks, readers[slot], pasts[slot])


def _forget_users(users: Users, names: Strings, slots: Array) -> None:
    _remove(users.keys, users.identities, names, slots)
    profiles = users.profiles
    owned = users.rows["profile"][slots]
    owned = owned[owned > 0]
    profiles.offsets[owned] = profiles.evidence[owned] = 0
    topic_counts.forget(users.retweets, owned)
    profiles.spare[profiles.used[1] :][: len(owned)] = owned
    profiles.used[1] += len(owned)
    users.rows[slots] = users.identities[slots] = 0


def _forget_authors(state: Audience, slots: Array) -> None:
    for kind, arena in enumerate(state.links):
        linked = state.authors.rows[slots[state.authors.rows["linked"][slots, kind] > 0]]
        _free(arena, linked["links"][:, kind].copy(), linked["links_class"][:, kind].copy())
    updates = state.unshared.updates[: state.unshared.used[0]]
    updates["author"][np.isin(updates["author"], state.authors.keys.key[slots])] = 0
    authors, posts = multimap.pop(state.scratch.posts_by_author, slots)
    posts = posts[state.posts.rows["author"][posts] == authors]
    state.posts.rows["author"][posts] = GONE
    state.posts.sketches[posts] = 0
    _blank_keys(state.posts.keys, posts)
    _forget_users(state.authors, state.names, slots)


def _forget_readers(state: Audience, slots: Array) -> None:
    with_prior = state.readers.rows[slots[state.readers.rows["prior_class"][slots] > 0]]
    _free(state.priors, with_prior["prior"].copy(), with_prior["prior_class"].copy())
    _unlink(state.links, state.authors.rows, *owners.pop_links(state, slots))
    state.pending["reader"][np.isin(state.pending["reader"], slots)] = GONE
    state.histories.pasts[slots] = 0
    timelines.forget(state.timelines, state.readers.rows, slots)
    _forget_users(state.readers, state.names, slots)


def erase(state: Audience, key: int) -> None:
    """Take a user out, with all that refers to them."""
    for users, forget in (state.authors, _forget_authors), (state.readers, _forget_readers):
        if (slot := hash_table.find(users.keys, key)) != hash_table.ABSENT:
            forget(state, np.array([slot]))


def _skip_hole(state: Audience, now: float, idle_days: int) -> None:
    """Nobody is idle while the whole stream is silent. So a long hole in it, or a leap of its clock, ages nobody."""
    sides = [users.identities["active"][: users.keys.used[0]] for users in (state.readers, state.authors)]
    last_event = max(active.max(initial=0) for active in sides)
    if last_event and now - last_event > min(SWEEP_EVERY, idle_days * DAY):
        for users in state.readers, state.authors:
            users.identities["active"][hash_table.live_slots(users.keys)] += now - last_event


def _idlest(users: Users, now: float, idle_days: int, headroom: int) -> Array:
    slots = hash_table.live_slots(users.keys)
    active = users.identities["active"]
    active[slots[active[slots] == -np.inf]] = now  # known only from a follows file, before the clock began
    count = np.count_nonzero(active[slots] < now - idle_days * DAY)
    if len(slots) + headroom > len(users.rows):
        count = max(count, len(users.rows) // 8)
    return slots[np.argsort(active[slots], kind="stable")[:count]] if count else slots[:0]


def _linked(state: Audience) -> int:
    return int(state.authors.rows["linked"][: state.authors.keys.used[0]].sum())


def _tidy_index(state: Audience) -> None:
    if state.scratch.authors_by_reader.used[0] > 1.1 * _linked(state):  # it still lists links that have gone
        owners.index_links(state)


def sweep(state: Audience, now: float, idle_days: int, headroom: int) -> None:
    """Forget the idle, and an eighth of the readers or authors if there is no room for `headroom` more."""
    _skip_hole(state, now, idle_days)
    for users, forget in (state.authors, _forget_authors), (state.readers, _forget_readers):
        if len(slots := _idlest(users, now, idle_days, headroom)):
            forget(state, slots)
    _tidy_index(state)
    state.tally["next_sweep"] = now + SWEEP_EVERY


def weigh(state: Audience, max_users: int) -> None:
    """Keep within the allowance: halve the largest priors, and forget the idlest readers with their links."""
    users, readers = max(max_users, FEWEST_USERS), state.readers
    terms = state.histories.pasts["prior_terms"][: readers.keys.used[0]]
    while (excess := int(terms.sum()) - TERMS_PER_USER * users) > 0:
        order = np.argsort(-terms, kind="stable")
        largest = order[: np.searchsorted(np.cumsum(terms[order]), excess) + 1]
        _halve(state.priors, readers.rows, state.histories.pasts, largest)
    while _linked(state) > LINKS_PER_USER * users:
        slots = hash_table.live_slots(readers.keys)
        order = np.argsort(readers.identities["active"][slots], kind="stable")
        _forget_readers(state, slots[order[: len(slots) // 16 + 1]])
    _tidy_index(state)
    state.tally["unweighed"] = 0
