"""The kernel that turns events into actions on items, and has the suspect ones looked at."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8, mix
from ...kernels.intrinsics import prefetch_row
from ...models.groups import copies
from ...models.groups.links import next_link
from ...models.text.terms import Trait
from ...state import groups as state
from ...state.containers import hash_table
from ...state.containers.hash_table import ABSENT
from ...state.groups import PARTNERS, RECENT, Flag, ItemKind, Memory, action_at
from ...streams.events import Kind
from . import marks, removals, rounds, search, texts
from .outbox import Outbox, begin_event

_LINKS = 2  # of a tweet's links, only so many are read
_COMMON = 4  # of an item's latest accounts, so many with one earlier item make it worth a closer look
_HALVING = 16  # actions
_CREDIT = 3
_AHEAD = 8


class Batch(NamedTuple):
    rows: np.ndarray
    terms: np.ndarray
    times: np.ndarray
    automated: np.ndarray
    ids: Utf8
    ref_ids: Utf8
    users: Utf8
    handles: Utf8
    texts: Utf8
    links: Utf8
    link_offsets: np.ndarray
    fingerprint: np.ndarray  # working space
    copy_of: np.ndarray  # filled in: see `Grouped`


@inline
def _account_slot(memory: Memory, batch: Batch, i: int) -> int:
    accounts, tally, key = memory.accounts, memory.tally[0], batch.rows[i]["user"]
    slot = hash_table.find(accounts.keys, key)
    if slot == ABSENT:
        if hash_table.is_full(accounts.keys):
            tally["account_hand"] = state.next_victim(accounts.rows, tally["account_hand"])
            state.remove_account(memory, tally["account_hand"])
        slot = hash_table.add(accounts.keys, key)
        account = accounts.rows[slot]
        account["born"] = tally["actions"] + 1
        account["id"] = state.keep_string(memory, batch.users, i)
        account["handle"] = state.keep_string(memory, batch.handles, i)
    else:
        accounts.rows[slot]["credit"] = max(accounts.rows[slot]["credit"], 1)
    return slot


@inline
def _item_slot(memory: Memory, key: int, kind: int) -> tuple[int, bool]:
    """Also whether the item is new."""
    items, tally = memory.items, memory.tally[0]
    slot = hash_table.find(items.keys, key)
    if slot != ABSENT:
        item = items.rows[slot]
        item["credit"] = max(item["credit"], min(1 + item["actions"] // 4, _CREDIT))
        return slot, False
    if hash_table.is_full(items.keys):
        tally["item_hand"] = state.next_victim(items.rows, tally["item_hand"])
        state.remove_item(memory, tally["item_hand"])
    slot = hash_table.add(items.keys, key)
    items.rows[slot]["born"], items.rows[slot]["kind"] = tally["actions"] + 1, kind
    return slot, True


@inline
def _count_partner(item: Row, tag: int) -> int:
    """Count an earlier item of the item's latest account. Returns how many of its latest accounts share that one."""
    partners, counts = item["partners"], item["partner_counts"]
    for i in range(PARTNERS):
        if partners[i] == tag:
            counts[i] += 1
            return counts[i] + 0
    for _ in range(PARTNERS):
        item["hand"] = (item["hand"] + 1) % PARTNERS
        if counts[item["hand"]] <= 1:
            break
    partners[item["hand"]], counts[item["hand"]] = tag, 1
    return 1


@inline
def _meet(account: Row, item: Row, slot: int) -> tuple[bool, bool]:
    """Whether the account has lately acted on this item, and if not, whether it shares another with its accounts."""
    recent = account["recent"]
    for i in range(RECENT):
        if recent[i] == slot + 1:
            return True, False
    if item["actions"] % _HALVING == _HALVING - 1:
        for i in range(PARTNERS):
            item["partner_counts"][i] >>= 1
    common = False
    for i in range(min(account["actions"], RECENT)):
        common |= _count_partner(item, recent[i] & 0xFFFF) >= _COMMON
    recent[account["actions"] % RECENT] = slot + 1
    return False, common


@inline
def _record(memory: Memory, account_slot: int, slot: int, tweet: int, time: float, flags: int) -> int:
    account, item, tally = memory.accounts.rows[account_slot], memory.items.rows[slot], memory.tally[0]
    number = tally["actions"] + 1
    tally["actions"] = number
    memory.actions.used[0] = min(number + 1, len(memory.actions.ring))
    action = action_at(memory, number)
    action["time"], action["flags"], action["kind"] = time, flags, item["kind"]
    action["item"], action["account"], action["tweet"], action["rank"] = slot, account_slot, tweet, item["actions"]
    action["back_on_item"] = (number - item["latest"]) * state.is_remembered(memory, item["latest"])
    action["back_by_account"] = (number - account["latest"]) * state.is_remembered(memory, account["latest"])
    item["latest"] = account["latest"] = number
    item["actions"] += 1
    account["actions"] += 1
    return number


@subroutine
def _examine(memory: Memory, work: search.Workspace, outbox: Outbox, slot: int, common: bool) -> None:
    item = memory.items.rows[slot]
    action = action_at(memory, item["latest"])
    if state.is_group(memory, item["group"]) and rounds.in_round(item, action["time"]):
        rounds.consider(memory, outbox, item["latest"])
    else:
        latest_round = item["until"]
        if action["flags"] & Flag.OWN_WORDS and item["actions"] >= search.FEWEST_PASTING:
            search.look_for_pasting(memory, work, outbox, slot)
        if common and item["until"] == latest_round:
            item["wait"] -= 1
            if item["wait"] < 0:
                search.look_for_repeats(memory, work, outbox, slot)
    if action["flags"] & Flag.MARKED and rounds.deserves_alert(state.group_at(memory, item["group"])):
        outbox.cursor[0]["alert"] = item["group"]


@inline
def _act(
    memory: Memory, work: search.Workspace, outbox: Outbox, slots: tuple[int, int, int], time: float, flags: int
) -> None:
    """`slots` are those of the account, the item and the tweet."""
    account, slot, tweet = slots
    item = memory.items.rows[slot]
    again, common = _meet(memory.accounts.rows[account], item, slot)
    if again and item["kind"] != ItemKind.RETWEETS and item["group"] == 0:
        return
    _record(memory, account, slot, tweet, time, flags)
    if common or item["group"] or (flags & Flag.OWN_WORDS and item["actions"] >= search.FEWEST_PASTING):
        _examine(memory, work, outbox, slot, common)


@subroutine
def _text_slot(memory: Memory, copy: int) -> int:
    """The text that an earlier copy has. A tweet's gets a row of its own only now that there is a second."""
    items = memory.items
    first = items.rows[copy]
    first["credit"] = max(first["credit"], _CREDIT)
    if first["kind"] == ItemKind.TEXT:
        return copy
    first["text"] = mix(items.keys.key[copy]) | 1
    slot, new = _item_slot(memory, first["text"], ItemKind.TEXT.value)
    if new and slot != copy:
        text = items.rows[slot]
        for i in range(4):
            text["signature"][i] = first["signature"][i]
        account = hash_table.find(memory.accounts.keys, items.authors[copy]) if first["posted"] else ABSENT
        if account != ABSENT:
            _meet(memory.accounts.rows[account], text, slot)
            _record(memory, account, slot, copy, first["time"], first["flags"] & ~Flag.MARKED.value)
    return slot


@inline
def _read_text(memory: Memory, batch: Batch, i: int, tweet: int) -> int:
    """File a tweet's text. Returns the slot of the text that it is a copy of, or NONE."""
    row, fingerprint = batch.rows[i], batch.fingerprint[0]
    text = batch.texts.data[batch.texts.offsets[i] : batch.texts.offsets[i + 1]]
    if not copies.take_fingerprint(
        text, batch.terms[row["first_term"] : row["first_term"] + row["terms"]], fingerprint
    ):
        return state.NONE
    own = memory.items.rows[tweet]
    own["flags"] |= Flag.OWN_WORDS.value * copies.passes_as_own(fingerprint, own["flags"] & Flag.LINKED != 0)
    slot, similarity, spread = texts.find_copy(memory, fingerprint, tweet)
    own["flags"] |= Flag.DISTINCTIVE.value * copies.is_distinctive(
        fingerprint, 1.0 if slot == state.NONE else similarity
    )
    if slot == state.NONE:
        for j in range(4):
            own["signature"][j] = fingerprint["signature"][j]
    else:
        slot = _text_slot(memory, slot)
        copied, close = memory.items.rows[slot], own["flags"] & Flag.DISTINCTIVE != 0
        copied["spread"] = spread
        copied["close"] += close
        copied["loose"] += not close
        own["text"] = batch.copy_of[i] = memory.items.keys.key[slot]
    texts.file(memory, fingerprint, tweet if slot == state.NONE else slot)
    return slot


@subroutine
def _post_links(
    memory: Memory, work: search.Workspace, outbox: Outbox, batch: Batch, i: int, slots: tuple[int, int], time: float
) -> None:
    """Those that the source lists, or else those in the text."""
    account, tweet = slots
    listed, end = batch.link_offsets[i], batch.link_offsets[i + 1]
    text, at = batch.texts.data[batch.texts.offsets[i] : batch.texts.offsets[i + 1]], 0
    flags = memory.items.rows[tweet]["flags"] & (Flag.AUTOMATED.value | Flag.LINKED.value)
    for n in range(min(end - listed, _LINKS) or _LINKS):
        if listed < end:
            text, at = batch.links.data[batch.links.offsets[listed + n] : batch.links.offsets[listed + n + 1]], 0
        key, at = next_link(text, at)
        if key != NO_KEY:
            slot = _item_slot(memory, mix(key) | 1, ItemKind.LINKS.value)[0]
            _act(memory, work, outbox, (account, slot, tweet), time, flags)


@inline
def _spread(memory: Memory, work: search.Workspace, outbox: Outbox, batch: Batch, i: int) -> None:
    """Take in a tweet or a retweet."""
    row, automated = batch.rows[i], batch.automated[i]
    posted = row["kind"] == Kind.TWEET
    time = batch.times[i] if batch.times[i] < row["clock"] else row["clock"]
    account = _account_slot(memory, batch, i)
    memory.accounts.rows[account]["seen"] = max(memory.accounts.rows[account]["seen"], time)
    slot, new = _item_slot(memory, row["tweet"], ItemKind.RETWEETS.value)
    tweet = memory.items.rows[slot]
    if new:
        tweet["id"] = state.keep_string(memory, batch.ids if posted else batch.ref_ids, i)
        tweet["time"], tweet["spread"] = row["time"] if row["time"] < time else time, 1
    if new or posted:
        memory.items.authors[slot] = row["author"]
    if posted:
        linked = row["traits"] & Trait.LINK != 0 or batch.link_offsets[i + 1] > batch.link_offsets[i]
        tweet["flags"] |= Flag.AUTOMATED.value * automated | Flag.LINKED.value * linked
        tweet["posted"] = True
    else:
        tweet["spread"] += 1
    if automated:
        marks.add_mark(memory, outbox, slot, row["user"], 0, 1)
    elif marks.is_marked(tweet):
        marks.report_shares(memory.items, outbox, slot)
    text = _read_text(memory, batch, i, slot) if row["first_sight"] else state.NONE
    if not posted:
        text = hash_table.find(memory.items.keys, tweet["text"]) if tweet["text"] else ABSENT
        if text != ABSENT:
            memory.items.rows[text]["spread"] = max(memory.items.rows[text]["spread"], tweet["spread"])
    if not posted or text != state.NONE:
        flags = tweet["flags"] & ~Flag.MARKED.value if posted else Flag.AUTOMATED.value * automated
        _act(memory, work, outbox, (account, text if posted else slot, slot), time, flags)
    if posted and tweet["flags"] & Flag.LINKED and row["length"]:
        _post_links(memory, work, outbox, batch, i, (account, slot), time)


@inline
def _prefetch(memory: Memory, rows: np.ndarray, i: int) -> None:
    far, near = rows[min(i + 2 * _AHEAD, len(rows) - 1)], rows[min(i + _AHEAD, len(rows) - 1)]
    hash_table.prefetch_key(memory.accounts.keys, far["user"])
    hash_table.prefetch_key(memory.items.keys, far["tweet"])
    prefetch_row(memory.accounts.rows, hash_table.prefetch_slot(memory.accounts.keys, near["user"]))
    prefetch_row(memory.items.rows, hash_table.prefetch_slot(memory.items.keys, near["tweet"]))


@kernel
def follow_actions(memory: Memory, work: search.Workspace, outbox: Outbox, batch: Batch, first: int) -> int:
    """Returns where it stopped: at the end, with a full outbox, before an alert may resolve, or after some news."""
    cursor = outbox.cursor[0]
    for i in range(first, len(batch.rows)):
        row = batch.rows[i]
        if row["clock"] >= memory.tally[0]["next_quiet"] or not begin_event(outbox, i, row["clock"]):
            return i
        _prefetch(memory, batch.rows, i)
        if row["kind"] <= Kind.RETWEET:
            if row["tweet"] != NO_KEY and row["user"] != NO_KEY and row["clock"] > -np.inf:
                _spread(memory, work, outbox, batch, i)
        elif row["kind"] == Kind.UNRETWEET:
            removals.unretweet(memory, outbox, row)
        elif row["kind"] == Kind.DELETE:
            removals.delete(memory, row["tweet"])
        elif row["kind"] == Kind.ERASE:
            removals.erase(memory, row["user"], row["time"])
        if cursor["news"] or cursor["alert"]:
            return i + 1
    return len(batch.rows)
