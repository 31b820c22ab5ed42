"""Retweets taken back, deleted tweets and erased people."""

from ...kernels.compiler import Row, subroutine
from ...kernels.hashing import NO_KEY
from ...state import groups as state
from ...state.containers.hash_table import ABSENT, find
from ...state.groups import Flag, ItemKind, Memory, action_at, is_remembered, step_back
from . import marks
from .outbox import Outbox

_LONGEST_WALK = 256  # of an account's actions, for the retweet that it takes back


@subroutine
def unretweet(memory: Memory, outbox: Outbox, row: Row) -> None:
    slot, account = find(memory.items.keys, row["tweet"]), find(memory.accounts.keys, row["user"])
    if slot == ABSENT:
        return
    tweet = memory.items.rows[slot]
    tweet["spread"] = max(tweet["spread"] - 1, 1)
    if marks.is_marked(tweet):
        marks.report_shares(memory.items, outbox, slot)
    number = memory.accounts.rows[account]["latest"] if account != ABSENT else 0
    for _ in range(_LONGEST_WALK):
        if not is_remembered(memory, number) or not state.has_item(memory, slot, number):
            return
        action = action_at(memory, number)
        if action["item"] == slot and not action["flags"] & Flag.VOID:
            action["flags"] |= Flag.VOID.value
            coordinated, automated = action["flags"] & Flag.MARKED != 0, action["flags"] & Flag.AUTOMATED != 0
            if coordinated or automated:
                marks.add_mark(memory, outbox, slot, row["user"], -int(coordinated), -int(automated))
            return
        number = step_back(number, action["back_by_account"])


@subroutine
def delete(memory: Memory, key: int) -> None:
    """A tweet's id and counts stay, and so does the fact that its author took part in a round."""
    slot = find(memory.items.keys, key)
    if slot != ABSENT:
        for i in range(4):
            memory.items.rows[slot]["signature"][i] = 0


@subroutine
def _erase_account(memory: Memory, slot: int, until: float) -> None:
    account = memory.accounts.rows[slot]
    for i in range(state.MEMBERSHIPS):
        if state.is_group(memory, account["groups"][i]) and not account["joined"][i] > until:
            state.group_at(memory, account["groups"][i])["accounts"] -= 1
            account["groups"][i] = 0
    number = account["latest"]
    while is_remembered(memory, number):
        action = action_at(memory, number)
        if not action["time"] > until:
            action["flags"] |= Flag.VOID.value
        number = step_back(number, action["back_by_account"])
    if not account["seen"] > until:
        state.remove_account(memory, slot)


@subroutine
def erase(memory: Memory, user: int, until: float) -> None:
    """Forget what a person did up to a time, or all of it if that is NaN."""
    if user == NO_KEY:
        return
    account = find(memory.accounts.keys, user)
    if account != ABSENT:
        _erase_account(memory, account, until)
    for slot in range(memory.items.keys.used[0]):
        if memory.items.authors[slot] == user:
            tweet = memory.items.rows[slot]
            if tweet["kind"] == ItemKind.RETWEETS and not tweet["time"] > until:
                state.remove_item(memory, slot)
