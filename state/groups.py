"""What the groups stage remembers: who lately acted on what, and the groups found.

An *item* is a tweet, a text that has copies, or a link. An *action* is an account retweeting or posting one. Actions
lie in a ring, chained by item and by account. An item on which a group acted together is one of the group's *rounds*.

Items and accounts are evicted by the CLOCK algorithm: a hand goes round, takes one credit from each row, and stops at a
row that has none. A slot is reused, so an action refers to a row only if it is no older than the row's `born`.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline
from ..kernels.hashing import Utf8
from .containers import hash_table, strings
from .containers.hash_table import HashTable
from .containers.memory import record, reserve

GROUPS = 1024
RECENT = 8  # of an account's items, kept in its row
PARTNERS = 16
MEMBERSHIPS = 4  # of one account; the oldest lapses
LISTED_MEMBERS, LISTED_ROUNDS = 20, 10
LONGEST_STRING = 256  # bytes of an id or a name; a longer one is not kept
NONE = -1  # in place of a slot
_INDEX = 1 << 18
_STRING_BYTES = 128  # on average, for each account and tweet together


class ItemKind(IntEnum):
    RETWEETS = 0
    TEXT = 1
    LINKS = 2


class Flag(IntEnum):
    AUTOMATED = 1
    LINKED = 2  # the post has a link
    OWN_WORDS = 4  # see `copies.passes_as_own`
    MARKED = 8  # as done together with a group
    DISTINCTIVE = 16  # see `copies.is_distinctive`
    VOID = 32  # taken back, or erased


ACTION = record(
    time=np.float64,
    item=np.int32,
    account=np.int32,
    tweet=np.int32,  # the slot of the tweet that was posted or retweeted
    rank=np.int32,  # among the item's actions
    back_on_item=np.int32,  # how many actions ago the item's previous one was, or 0
    back_by_account=np.int32,
    kind=np.uint8,  # the item's
    flags=np.uint8,
)
ACCOUNT = record(
    born=np.int64,
    latest=np.int64,  # the number of an action; they count from 1
    seen=np.float64,
    id=strings.STRING,
    handle=strings.STRING,
    recent=(np.int32, RECENT),  # 1 + an item's slot
    groups=(np.int32, MEMBERSHIPS),
    joined=(np.float64, MEMBERSHIPS),  # the time of the action by which it joined each
    actions=np.int32,
    together=np.int32,  # of those, with a group
    credit=np.int32,
)
ITEM = record(
    born=np.int64,
    latest=np.int64,
    actions=np.int32,
    credit=np.int16,
    kind=np.uint8,
    flags=np.uint8,  # of a tweet's own posting
    # The earlier items that its latest accounts most often share, which say when a closer look may pay
    partners=(np.uint16, PARTNERS),
    partner_counts=(np.uint8, PARTNERS),
    hand=np.uint8,
    pasted=np.bool_,
    posted=np.bool_,  # a tweet that was seen itself, and not only inside retweets
    wait=np.int16,  # actions with a common partner, until the next closer look
    # As a round
    group=np.int32,  # a group's `reference`, or 0
    since=np.float64,
    until=np.float64,
    margin=np.float32,  # seconds before and after, in which an action is still part of the round
    # As a tweet or a text
    spread=np.int32,  # a tweet's posting and retweets; for a text, that of its most retweeted copy
    signature=(np.int64, 4),
    # As a text
    close=np.int32,  # copies that share something distinctive with it
    loose=np.int32,  # other copies, and tweets that only resemble it
    # As a tweet
    time=np.float64,
    id=strings.STRING,
    text=np.int64,  # the key of the text that it is a copy of
    coordinated=np.int32,  # of `spread`
    automated=np.int32,
)
GROUP = record(
    reference=np.int32,  # the slot, plus GROUPS for each time that it has been taken; 0 while it is free
    number=np.int32,
    kind=np.uint8,  # of its first round
    firing=np.bool_,
    due=np.bool_,  # it has not raised an alert since it began, or since it came back from a long silence
    alerts=np.int32,
    accounts=np.int32,
    joined=np.int32,  # accounts, with those erased since
    rounds=(np.int32, len(ItemKind)),
    actions=np.int32,
    automated=np.int32,
    weight=np.float32,  # of its actions, as reasons for an alert
    relayed=np.int32,  # links posted by automated clients
    seconds=np.float64,  # the summed lengths of its rounds of its own kind
    time=np.float64,
    end=np.float64,
    members=(np.int32, LISTED_MEMBERS),  # slots, which may have been reused
    tweets=(np.int64, LISTED_ROUNDS),  # the key of a tweet from each of its first rounds
)
_TALLY = record(
    actions=np.int64,
    groups=np.int64,
    account_hand=np.int64,
    item_hand=np.int64,
    next_quiet=np.float64,  # no alert resolves before this
)


class Accounts(NamedTuple):
    keys: HashTable
    rows: Array


class Items(NamedTuple):
    keys: HashTable
    rows: Array
    authors: np.ndarray  # of tweets. An erasure scans them


class Actions(NamedTuple):
    used: np.ndarray
    ring: Array


class Memory(NamedTuple):
    tally: Array
    accounts: Accounts
    items: Items
    actions: Actions
    texts: np.ndarray  # the index of `agents.groups.texts`
    groups: Array
    strings: strings.Strings


def new_memory(max_tweets: int) -> Memory:
    rows = max(max_tweets // 8, 4096)
    tally = np.zeros(1, _TALLY)
    tally["next_quiet"] = np.inf
    return Memory(
        tally,
        Accounts(hash_table.new_hash_table(rows), reserve(rows, ACCOUNT)),
        Items(hash_table.new_hash_table(rows), reserve(rows, ITEM), reserve(rows, np.int64)),
        Actions(np.zeros(1, np.int64), reserve(1 << (4 * rows - 1).bit_length(), ACTION)),
        reserve((min(_INDEX, 1 << (2 * rows).bit_length()), 2), np.int64),
        np.zeros(GROUPS, GROUP),
        strings.new_strings(2 + rows * _STRING_BYTES // 1_000_000),
    )


@inline
def action_at(memory: Memory, number: int) -> Row:
    return memory.actions.ring[number & (len(memory.actions.ring) - 1)]


@inline
def is_remembered(memory: Memory, number: int) -> bool:
    return number > max(memory.tally[0]["actions"] - len(memory.actions.ring), 0)


@inline
def step_back(number: int, back: int) -> int:
    return number - back if back else 0


@inline
def has_item(memory: Memory, slot: int, number: int) -> bool:
    """Whether the row in this slot is still the one that an action meant."""
    return 0 < memory.items.rows[slot]["born"] <= number


@inline
def stands(memory: Memory, number: int) -> bool:
    """Whether an action still counts, and its account is known."""
    action = action_at(memory, number)
    return not action["flags"] & Flag.VOID and 0 < memory.accounts.rows[action["account"]]["born"] <= number


@inline
def group_at(memory: Memory, reference: int) -> Row:
    return memory.groups[reference % GROUPS]


@inline
def is_group(memory: Memory, reference: int) -> bool:
    return reference != 0 and group_at(memory, reference)["reference"] == reference


@inline
def is_member(account: Row, reference: int) -> bool:
    found = False
    for i in range(MEMBERSHIPS):
        found |= account["groups"][i] == reference
    return found


@inline
def keep_string(memory: Memory, column: Utf8, i: int) -> int:
    """Like `strings.keep`, but what there is no room for is left empty."""
    blocks = memory.strings.blocks
    fits = column.offsets[i + 1] - column.offsets[i] <= LONGEST_STRING
    return (
        strings.keep(memory.strings, column, i) if fits and blocks.used[0] + LONGEST_STRING < len(blocks.cells) else 0
    )


@inline
def next_victim(rows: np.ndarray, hand: int) -> int:
    """The slot of the first row after the hand that has no credit left."""
    while True:
        hand = hand + 1 if hand + 1 < len(rows) else 0
        if rows[hand]["credit"] == 0:
            return hand
        rows[hand]["credit"] -= 1


@inline
def wipe(rows: np.ndarray, slot: int) -> None:
    words = rows[slot : slot + 1].view(np.int64)
    for i in range(len(words)):
        words[i] = 0


@inline
def remove_account(memory: Memory, slot: int) -> None:
    account = memory.accounts.rows[slot]
    strings.drop(memory.strings, account["id"])
    strings.drop(memory.strings, account["handle"])
    wipe(memory.accounts.rows, slot)
    hash_table.remove(memory.accounts.keys, slot)


@inline
def remove_item(memory: Memory, slot: int) -> None:
    strings.drop(memory.strings, memory.items.rows[slot]["id"])
    wipe(memory.items.rows, slot)
    memory.items.authors[slot] = 0
    hash_table.remove(memory.items.keys, slot)
