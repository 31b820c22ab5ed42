"""Finding users and tweets in the stages' tables, from Python."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...kernels.hashing import user_keys
from ...state.audience import Audience
from ...state.containers import hash_table, strings
from ...state.containers.hash_table import ABSENT, HashTable
from ...state.users import Users
from ..annotate.erasures import People


@kernel
def _find_all(table: HashTable, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] = hash_table.find(table, keys[i])


def slots_of(table: HashTable, keys: np.ndarray) -> np.ndarray:
    """Each key's slot, or ABSENT."""
    slots = np.array(keys, np.int64)
    _find_all(table, slots)
    return slots


def known_slots(table: HashTable, keys: np.ndarray) -> np.ndarray:
    slots = slots_of(table, keys)
    return slots[slots != ABSENT]


def keys_of(users: list[str]) -> np.ndarray:
    return user_keys(pa.array(users, pa.string()))


def accounts_called(people: People, names: list[str]) -> list[tuple[str, str]]:
    """For each name, the name to show and the id of the account that has it as its id, or else had that handle last."""
    keys = keys_of(names)
    holders = slots_of(people.handles.keys, keys)
    by_handle = slots_of(people.accounts.keys, np.where(holders == ABSENT, keys, people.handles.rows[holders]))
    by_id = slots_of(people.accounts.keys, keys)
    slots = np.where(by_id == ABSENT, by_handle, by_id)
    found = (people.accounts.rows[field][slots] * (slots != ABSENT) for field in ("handle", "id"))
    handles, ids = (strings.to_arrow(people.names, each).to_pylist() for each in found)
    return [(handle or name, user_id or name) for name, handle, user_id in zip(names, handles, ids, strict=True)]


def names_of(state: Audience, users: Users, slots: np.ndarray) -> list[dict[str, Any]]:
    """Each one's `user` and `user_id`."""
    identities = users.identities[slots]
    handles, ids = (strings.to_arrow(state.names, identities[field]).to_pylist() for field in ("handle", "id"))
    return [{"user": handle or user_id, "user_id": user_id} for handle, user_id in zip(handles, ids, strict=True)]
