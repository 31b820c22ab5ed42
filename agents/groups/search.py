"""Looks closely at an item's latest accounts: have they pasted its text, or acted together on earlier items too?"""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.groups import overlap
from ...state import groups as state
from ...state.containers.memory import record, reserve
from ...state.groups import Flag, ItemKind, Memory, action_at, is_remembered, step_back
from . import rounds
from .outbox import Outbox

WINDOW = 6 * 3600.0  # seconds, within which accounts may be said to act together
FEWEST_PASTING = 10
_FEWEST_SHARED = 4
_CROWD = 1024  # actions
_PASTE_CROWD = 128
_CANDIDATES = 8
_SAMPLE = 32
_LEAST_MARGIN = 60.0  # seconds
_RETWEETS_PER_COPY = 2  # a tweet with this many is popular, and people copy what is popular
_EXPOSURE = 50_000  # actions before an account's first, over which its activity is also taken
_QUIET_ACTIONS = 1000  # granted to every stream, so that a group is not most of a quiet one's activity

_PAIR = record(item=np.int64, earlier=np.int64, later=np.int64)  # one account's actions on two items
_PARTNER = record(item=np.int64, time=np.float64, seconds=np.float64, shared=np.int64)


class Workspace(NamedTuple):
    crowd: Array  # actions, latest first, one for each account
    in_crowd: np.ndarray  # by account
    pairs: Array
    shared: np.ndarray  # by item, how many of the pairs have it
    chosen: Array  # the pairs of one item
    sample: Array
    partners: Array
    votes: np.ndarray  # by group


def new_workspace(memory: Memory) -> Workspace:
    return Workspace(
        crowd=np.zeros(_CROWD, np.int64),
        in_crowd=reserve(len(memory.accounts.rows), np.bool_),
        pairs=np.zeros(_CROWD * rounds.HISTORY, _PAIR),
        shared=reserve(len(memory.items.rows), np.int16),
        chosen=np.zeros(_CROWD * rounds.HISTORY, np.int64),
        sample=np.zeros(_SAMPLE, np.int64),
        partners=np.zeros(_CANDIDATES, _PARTNER),
        votes=np.zeros(state.GROUPS, np.int64),
    )


@subroutine
def _collect_crowd(memory: Memory, work: Workspace, item: Row, most: int, flags: int) -> int:
    """The item's latest actions that have these flags. Returns how many."""
    number, size = item["latest"], 0
    since = action_at(memory, number)["time"] - WINDOW
    for _ in range(most):
        if not is_remembered(memory, number) or action_at(memory, number)["time"] < since:
            break
        action = action_at(memory, number)
        if action["flags"] & flags == flags and state.stands(memory, number) and not work.in_crowd[action["account"]]:
            work.in_crowd[action["account"]] = True
            work.crowd[size] = number
            size += 1
        number = step_back(number, action["back_on_item"])
    for number in work.crowd[:size]:
        work.in_crowd[action_at(memory, number)["account"]] = False
    return size


@subroutine
def _collect_pairs(memory: Memory, work: Workspace, size: int, kind: int) -> int:
    """What else of this kind the crowd has lately done."""
    count = 0
    for later in work.crowd[:size]:
        own = action_at(memory, later)
        number = memory.accounts.rows[own["account"]]["latest"]
        for _ in range(rounds.HISTORY):
            if not is_remembered(memory, number):
                break
            action = action_at(memory, number)
            other = action["item"] != own["item"] and action["tweet"] != own["tweet"]
            if other and action["kind"] == kind and not action["flags"] & Flag.VOID:
                pair = work.pairs[count]
                pair["item"], pair["earlier"], pair["later"] = action["item"], number, later
                work.shared[action["item"]] += 1
                count += 1
            number = step_back(number, action["back_by_account"])
    return count


@inline
def _sort(values: np.ndarray) -> None:
    for i in range(1, len(values)):
        value, at = values[i], i
        while at and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


@subroutine
def _stretch(memory: Memory, sample: Array, shared: int) -> tuple[float, float, float]:
    """From a sample of so many actions on one item: their share of the actions around them, their length in seconds,
    and their median time. The outer eighths are left out, as a few will be there by chance."""
    _sort(sample)
    skipped = len(sample) // 8
    first, last = action_at(memory, sample[skipped]), action_at(memory, sample[-1 - skipped])
    part = (len(sample) - 1 - 2 * skipped) / (len(sample) - 1)
    density = min(part * (shared - 1) / max(last["rank"] - first["rank"], 1), 1.0)
    return density, abs(last["time"] - first["time"]) / part, action_at(memory, sample[len(sample) // 2])["time"]


@inline
def _activity(memory: Memory, slot: int) -> float:
    """An account's share of the stream's actions, without those that it took with a group or that are being judged."""
    account = memory.accounts.rows[slot]
    exposure = memory.tally[0]["actions"] - max(account["born"] - _EXPOSURE, 0)
    return max(account["actions"] - account["together"] - 2, 0) / (exposure + _QUIET_ACTIONS)


@subroutine
def _judge(memory: Memory, work: Workspace, shared: int) -> tuple[float, float, float]:
    """The evidence in the first so many chosen pairs, the longer of their two stretches, and when the earlier was."""
    sample = work.sample[: min(shared, _SAMPLE)]
    for i in range(len(sample)):
        sample[i] = work.pairs[work.chosen[i * (shared - 1) // (len(sample) - 1)]]["later"]
    density, seconds, _ = _stretch(memory, sample, shared)
    for i in range(len(sample)):
        sample[i] = work.pairs[work.chosen[i * (shared - 1) // (len(sample) - 1)]]["earlier"]
    earlier_density, earlier_seconds, time = _stretch(memory, sample, shared)
    chance, quick = 0.0, 0
    for i in work.chosen[:shared]:
        earlier, later = action_at(memory, work.pairs[i]["earlier"]), action_at(memory, work.pairs[i]["later"])
        chance += overlap.chance_of_acting(_activity(memory, later["account"]), shared / earlier_density)
        quick += later["kind"] == ItemKind.RETWEETS and abs(later["time"] - earlier["time"]) < overlap.SITTING
    seconds = max(seconds, earlier_seconds)
    fans = overlap.fans_share(seconds, 2 * quick > shared)
    evidence = overlap.evidence(shared, math.sqrt(density * earlier_density), fans, chance / shared)
    return evidence * (seconds <= WINDOW), seconds, time


@subroutine
def _weigh(memory: Memory, work: Workspace, count: int, partner: Row) -> float:
    """The evidence that an earlier item gives. A group may be only the latest of the accounts that the two share."""
    shared, previous = 0, 0
    for i in range(count):
        pair = work.pairs[i]
        if pair["item"] == partner["item"] and pair["later"] != previous:
            if state.has_item(memory, pair["item"], pair["earlier"]):
                work.chosen[shared] = i
                shared += 1
            previous = pair["later"]
    best = 0.0
    while shared >= _FEWEST_SHARED:
        evidence, seconds, time = _judge(memory, work, shared)
        if evidence > best:
            best = evidence
            partner["time"], partner["seconds"], partner["shared"] = time, seconds, shared
        shared //= 2
    return best


@inline
def _most_shared(work: Workspace, count: int) -> int:
    best = work.pairs[0]["item"]
    for pair in work.pairs[:count]:
        if work.shared[pair["item"]] > work.shared[best]:
            best = pair["item"]
    return best


@subroutine
def _known_group(memory: Memory, work: Workspace, size: int, needed: int) -> int:
    """The group that most of the crowd belong to, if at least so many do, or 0."""
    best, most = 0, needed - 1
    for slot in range(state.GROUPS):
        work.votes[slot] = 0
    for number in work.crowd[:size]:
        account = memory.accounts.rows[action_at(memory, number)["account"]]
        for i in range(state.MEMBERSHIPS):
            reference = account["groups"][i]
            if state.is_group(memory, reference):
                work.votes[reference % state.GROUPS] += 1
                if work.votes[reference % state.GROUPS] > most:
                    best, most = reference, most + 1
    return best


@subroutine
def _find_partners(memory: Memory, work: Workspace, item: Row, size: int) -> int:
    """Fill `work.partners` with the earlier items that give evidence. Returns how many, or 0 if it is not enough."""
    count = _collect_pairs(memory, work, size, item["kind"])
    found, total, most = 0, 0.0, 0
    for _ in range(_CANDIDATES if count else 0):
        slot = _most_shared(work, count)
        if work.shared[slot] < _FEWEST_SHARED:
            break
        most = max(most, work.shared[slot])
        work.shared[slot] = 0
        work.partners[found]["item"] = slot
        evidence = _weigh(memory, work, count, work.partners[found])
        total += evidence
        found += evidence > 0
    for pair in work.pairs[:count]:
        work.shared[pair["item"]] = 0
    item["wait"] = max(most // 4, size // 64)
    return found if total >= overlap.ENOUGH else 0


@subroutine
def look_for_repeats(memory: Memory, work: Workspace, outbox: Outbox, slot: int) -> None:
    item = memory.items.rows[slot]
    size = _collect_crowd(memory, work, item, _CROWD, 0)
    partners = work.partners[: _find_partners(memory, work, item, size)]
    if len(partners) == 0:
        return
    time = action_at(memory, item["latest"])["time"]
    reference = _known_group(memory, work, size, partners[0]["shared"] // 2 + 1)
    reference = reference or rounds.new_group(memory, item["kind"], time)
    if reference == 0:
        return
    opened = 0
    for partner in partners:
        if not state.is_group(memory, memory.items.rows[partner["item"]]["group"]):
            margin = max(partner["seconds"], _LEAST_MARGIN)
            rounds.open_round(memory, outbox, partner["item"], reference, partner["time"], margin)
            work.chosen[opened] = partner["item"]
            opened += 1
    rounds.open_round(memory, outbox, slot, reference, time, max(partners[0]["seconds"], _LEAST_MARGIN))
    for other in work.chosen[:opened]:
        rounds.gather(memory, outbox, other)
    rounds.gather(memory, outbox, slot)


@subroutine
def look_for_pasting(memory: Memory, work: Workspace, outbox: Outbox, slot: int) -> None:
    item = memory.items.rows[slot]
    popular = item["spread"] > _RETWEETS_PER_COPY * item["actions"]
    common_phrase = item["loose"] > item["close"]  # people who write their own words give more near misses than copies
    if popular or common_phrase:
        return
    size = _collect_crowd(memory, work, item, _PASTE_CROWD, Flag.OWN_WORDS.value | Flag.DISTINCTIVE.value)
    if size < FEWEST_PASTING:
        return
    time = action_at(memory, item["latest"])["time"]
    reference = _known_group(memory, work, size, size // 2 + 1) or rounds.new_group(memory, item["kind"], time)
    if reference:
        item["pasted"] = True
        rounds.open_round(memory, outbox, slot, reference, time, WINDOW)
        rounds.gather(memory, outbox, slot)
