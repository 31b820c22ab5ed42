"""Taking users out of a shard: those who are idle, the idlest when it is full, and those who are erased."""

import numpy as np

from ..kernels.compiler import Array, kernel
from . import links
from .audience import GONE, Audience
from .containers import hash_table, strings
from .containers.allocator import Arena, block_size, class_for, free
from .containers.strings import Strings
from .users import Users

DAY = 86_400
SWEEP_EVERY = 7 * DAY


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
def _unlink(blocks: Arena, authors: Array, gone: Array) -> None:
    """`gone` is indexed as links number their readers."""
    for author in authors:
        if author["linked"]:
            lost = 0
            for link in blocks.cells[author["links"] : author["links"] + block_size(author["links_class"])]:
                if gone[link["reader"]]:
                    link["reader"] = 0
                    lost += 1
            if lost:
                links.rebuild(blocks, author, class_for(2 * (author["linked"] - lost)))


def _blank(users: Users, names: Strings, slots: Array) -> None:
    _remove(users.keys, users.identities, names, slots)
    profiles, owned = users.profiles, users.rows["profile"][slots]
    owned = owned[owned > 0]
    profiles.offsets[owned] = profiles.retweets[owned] = 0
    profiles.spare[profiles.used[1] :][: len(owned)] = owned
    profiles.used[1] += len(owned)
    users.rows[slots] = users.identities[slots] = 0


def _marks(users: Users, slots: Array) -> Array:
    """For each 1 + slot, whether it is among the slots."""
    marks = np.zeros(users.keys.used[0] + 1, np.bool_)
    marks[slots + 1] = True
    return marks


def forget(state: Audience, readers: Array, authors: Array) -> None:
    """Take the users in these slots out, with all that refers to them."""
    if len(authors):
        linked = state.authors.rows[authors][state.authors.rows["linked"][authors] > 0]
        _free(state.links, linked["links"].copy(), linked["links_class"].copy())
        updates = state.unshared.updates[: state.unshared.used[0]]
        updates["author"][np.isin(updates["author"], state.authors.keys.key[authors])] = 0
        posts = state.posts.rows["author"][: state.posts.keys.used[0]]
        theirs = np.flatnonzero(_marks(state.authors, authors)[posts + 1])
        posts[theirs], state.posts.sketches[theirs] = GONE, 0
        _blank(state.authors, state.names, authors)
    if len(readers):
        with_prior = state.readers.rows[readers][state.readers.rows["prior_class"][readers] > 0]
        _free(state.priors, with_prior["prior"].copy(), with_prior["prior_class"].copy())
        gone = _marks(state.readers, readers)
        _unlink(state.links, state.authors.rows[: state.authors.keys.used[0]], gone)
        state.pending["reader"][gone[state.pending["reader"] + 1]] = GONE
        state.histories.pasts[readers] = state.histories.timelines[readers] = 0
        _blank(state.readers, state.names, readers)


def erase(state: Audience, key: int) -> None:
    forget(state, *(np.flatnonzero(u.keys.key[: u.keys.used[0]] == key) for u in (state.readers, state.authors)))


def _idlest(users: Users, now: float, idle_days: int, headroom: int) -> Array:
    slots, active = hash_table.live_slots(users.keys), users.identities["active"]
    active[slots[active[slots] == -np.inf]] = now  # known only from a follows file, before the clock began
    count = np.count_nonzero(active[slots] < now - idle_days * DAY)
    if len(slots) + headroom > len(users.rows):
        count = max(count, len(users.rows) // 8)
    return slots[np.argsort(active[slots], kind="stable")[:count]] if count else slots[:0]


def sweep(state: Audience, now: float, idle_days: int, headroom: int) -> None:
    """Forget the idle, and an eighth of the readers or authors if there is no room for `headroom` more."""
    forget(state, *(_idlest(users, now, idle_days, headroom) for users in (state.readers, state.authors)))
    state.tally["next_sweep"] = now + SWEEP_EVERY
