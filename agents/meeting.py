"""Finding a user's row in a shard, or making one."""

from ..models.compiled import Array, formula, inner
from ..models.hashing import Utf8, key_of
from ..state import keys, strings
from ..state.audience import Audience
from ..state.strings import Strings
from ..state.users import Users

_ZERO, _NINE = b"09"


@inner
def meet(table: keys.Keys, identities: Array, names: Strings, key: int, ids: Utf8, i: int, now: float) -> int:
    """A user's slot, made if need be."""
    slot = keys.find(table, key)
    if slot == keys.ABSENT:
        slot = keys.add(table, key)
    identity = identities[slot]
    identity["id"], identity["active"] = identity["id"] or strings.keep(names, ids, i), now
    return slot


@formula
def _inherit(state: Audience, users: Users, key: int, handles: Utf8, i: int) -> None:
    """A new account takes over the row that a follows file or a mention made under its handle.

    Not if the handle is all digits, as it could be another's id; nor if tweets have appeared under it, since the other
    stages know those by the old name, and would not find them to erase.
    """
    start, end, digits = handles.offsets[i], handles.offsets[i + 1], True
    for at in range(start, end):
        digits &= _ZERO <= handles.data[at] <= _NINE
    by_handle = key_of(handles.data, start, end, True)
    slot = keys.find(users.keys, by_handle)
    if digits or slot == keys.ABSENT or users.identities[slot]["handle"]:
        return
    author = keys.find(state.authors.keys, by_handle)
    if author == keys.ABSENT or not state.authors.rows[author]["tweets"] + state.authors.rows[author]["retweeted"]:
        keys.rename(users.keys, slot, key)
        users.identities[slot]["id"] = strings.drop(state.names, users.identities[slot]["id"])


@formula
def meet_by_handle(state: Audience, users: Users, key: int, ids: Utf8, handles: Utf8, i: int, now: float) -> int:
    has_handle = handles.offsets[i + 1] > handles.offsets[i]
    if has_handle and keys.find(users.keys, key) == keys.ABSENT:
        _inherit(state, users, key, handles, i)
    slot = meet(users.keys, users.identities, state.names, key, ids, i, now)
    if has_handle:
        strings.drop(state.names, users.identities[slot]["handle"])
        users.identities[slot]["handle"] = strings.keep(state.names, handles, i)
    return slot
