"""Who has been erased, and up to what date, so that old input cannot bring them back.

An erasure covers what is dated up to it, and what is undated. It may name an account by its id or by its handle, and
input may too, so the two are kept together.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8, user_keys, utf8
from ...state import tweets
from ...state.containers import hash_table, strings
from ...state.containers.hash_table import ABSENT, HashTable, new_hash_table
from ...state.containers.memory import record, reserve
from ...state.containers.strings import STRING, Strings
from ...streams.handles import Accounts

ACCOUNT = record(handle_key=np.int64, id=STRING, handle=STRING)
_NAME_BYTES = 64  # allowed for each account's id and handle, on average


class Table(NamedTuple):
    """A ring."""

    keys: HashTable
    rows: Array


class People(NamedTuple):
    erased: Table  # by the key of an id or a handle: the erasure's date
    accounts: Table  # ACCOUNT, by the key of its id. Only those that have a handle
    handles: Table  # the key of the account that had each most lately
    names: Strings
    unwiped: Array  # whether an erasure has come since `wipe_tweets`


def _new_table(capacity: int, dtype: np.dtype) -> Table:
    keys = new_hash_table(capacity, dtype.itemsize, share=0.01)
    return Table(keys, reserve(len(keys.key), dtype))


def new_people(capacity: int) -> People:
    erased, accounts, handles = (_new_table(capacity, np.dtype(dtype)) for dtype in (np.float64, ACCOUNT, np.int64))
    names = strings.new_strings(4 + capacity * _NAME_BYTES // 1_000_000)
    return People(erased, accounts, handles, names, np.zeros(1, np.bool_))


@inline
def _slot(table: Table, key: int) -> int:
    slot = hash_table.find(table.keys, key)
    return slot if slot != ABSENT else hash_table.push(table.keys, key)


@inline
def _is_number(column: Utf8, i: int) -> bool:
    digits = True
    for at in range(column.offsets[i], column.offsets[i + 1]):
        digits &= 48 <= column.data[at] <= 57
    return digits


@inline
def _drop_names(names: Strings, account: Row) -> None:
    account["handle_key"] = NO_KEY
    account["id"] = strings.drop(names, account["id"])
    account["handle"] = strings.drop(names, account["handle"])


@subroutine
def note_handle(people: People, user: int, handle: int, ids: Utf8, handles: Utf8, i: int) -> None:
    """A handle of digits alone is left out, as it could not be told from an id."""
    slot = hash_table.find(people.accounts.keys, user)
    known = slot != ABSENT and people.accounts.rows[slot]["handle_key"] == handle
    if known or user in (NO_KEY, handle) or _is_number(handles, i):
        return
    account = people.accounts.rows[_slot(people.accounts, user)]
    _drop_names(people.names, account)
    account["handle_key"] = handle
    people.handles.rows[_slot(people.handles, handle)] = user
    if ids.offsets[i + 1] - ids.offsets[i] + handles.offsets[i + 1] - handles.offsets[i] <= 4 * _NAME_BYTES:
        account["id"] = strings.keep(people.names, ids, i)
        account["handle"] = strings.keep(people.names, handles, i)


@inline
def has_erasures(people: People) -> bool:
    return hash_table.held(people.erased.keys) > 0


@subroutine
def covers(erased: Table, user: int, time: float) -> bool:
    slot = hash_table.find(erased.keys, user) if user != NO_KEY else ABSENT
    return slot != ABSENT and not time > erased.rows[slot]


@inline
def _mark(erased: Table, key: int, until: float) -> bool:
    """Returns whether this covers anything that was not covered before."""
    if key == NO_KEY or covers(erased, key, until):
        return False
    erased.rows[_slot(erased, key)] = until
    return True


@kernel
def _mark_account(people: People, name: int, until: float, found: Array) -> bool:
    """`found` gets the id and the handle of the account that has the name, if one is known."""
    user = name
    if hash_table.find(people.accounts.keys, name) == ABSENT:
        slot = hash_table.find(people.handles.keys, name)
        user = people.handles.rows[slot] if slot != ABSENT else name
    news = _mark(people.erased, name, until) | _mark(people.erased, user, until)
    slot = hash_table.find(people.accounts.keys, user)
    if news and slot != ABSENT:
        account = people.accounts.rows[slot]
        found[0] = account
        account["handle_key"] = account["id"] = account["handle"] = 0
        holder = hash_table.find(people.handles.keys, found[0]["handle_key"])
        if holder != ABSENT and people.handles.rows[holder] == user:
            _mark(people.erased, found[0]["handle_key"], until)
        else:  # the handle is someone else's now
            found[0]["handle"] = strings.drop(people.names, found[0]["handle"])
    people.unwiped[0] |= news
    return news


@kernel
def _release(names: Strings, found: Array) -> None:
    _drop_names(names, found[0])


def erase(people: People, name: str, key: int, until: float) -> list[str]:
    """Returns every name that the person has in later stages and in the outputs, or none if this is a repeat."""
    found = np.zeros(1, ACCOUNT)
    if not _mark_account(people, key, until, found):
        return []
    known = strings.to_arrow(people.names, np.r_[found["id"], found["handle"]]).to_pylist()
    _release(people.names, found)
    return list({each.lower(): each for each in (*known, name) if each}.values())


@kernel
def wipe_tweets(people: People, recent: tweets.Tweets) -> None:
    """Remove erased people's terms. No event can reach those, so this scan can wait until the state is saved."""
    for slot in range(recent.keys.used[0] * people.unwiped[0]):
        if covers(people.erased, recent.rows[slot]["author"], recent.rows[slot]["time"]):
            tweets.delete(recent, slot)
    people.unwiped[0] = False


@kernel
def _note_handles(people: People, users: Array, keys: Array, ids: Utf8, handles: Utf8) -> None:
    for i in range(len(users) - 1, -1, -1):
        note_handle(people, users[i], keys[i], ids, handles, i)


def learn_handles(people: People, accounts: Accounts) -> None:
    """The most lately active come first."""
    ids, handles = accounts
    _note_handles(people, user_keys(ids), user_keys(handles), utf8(ids), utf8(handles))
