"""Groups' rounds and members: who took part, and when a group is worth an alert."""

from ...kernels.compiler import Row, inline, subroutine
from ...models.groups.overlap import rounds_to_join
from ...state import groups as state
from ...state.groups import GROUPS, Flag, ItemKind, Memory, action_at, group_at, is_remembered, step_back
from .marks import add_mark
from .outbox import Outbox, has_room, write_join

HISTORY = 16  # of an account's actions, only so many are looked at
QUIET = 3600.0  # seconds without an action, after which a group's alert resolves
_COMEBACK = 86_400.0  # after a silence this long, a group's next round may raise another alert
_LONGEST_WALK = 8192  # actions on a round, when it is found
_EXAMPLES = 4
_MEMBER_CREDIT, _ROUND_CREDIT = 64, 16
_ALERT_ACCOUNTS = 10
_ALERT_WEIGHT = 20.0  # so many pastes, or twice as many actions on items that are shared in other ways
_REPEAT_WEIGHT, _DOUBTFUL_WEIGHT, _STOCK_WEIGHT = 0.5, 0.375, 0.3
_CLOSE_PER_LOOSE = 2.5
_MOST_RELAYED = 0.25  # a group that posts more links than this from automated clients is a set of news feeds


@inline
def in_round(item: Row, time: float) -> bool:
    return item["since"] - item["margin"] <= time <= item["until"] + item["margin"]


@inline
def _all_rounds(group: Row) -> int:
    return group["rounds"][0] + group["rounds"][1] + group["rounds"][2]


@subroutine
def new_group(memory: Memory, kind: int, time: float) -> int:
    """Take the slot of the group that is least worth keeping. Returns a reference, or 0 if all are firing."""
    chosen, least = state.NONE, 0.0
    for slot in range(GROUPS):
        group = memory.groups[slot]
        worth = group["accounts"] / (QUIET + max(time - group["end"], 0.0))
        if not group["firing"] and (chosen == state.NONE or worth < least):
            chosen, least = slot, worth
    if chosen == state.NONE:
        return 0
    group, tally = memory.groups[chosen], memory.tally[0]
    reference = (group["reference"] // GROUPS % (1 << 20) + 1) * GROUPS + chosen
    state.wipe(memory.groups, chosen)
    tally["groups"] += 1
    group["reference"], group["number"], group["kind"] = reference, tally["groups"], kind
    group["time"] = group["end"] = time
    group["due"] = True
    return reference


@subroutine
def open_round(memory: Memory, outbox: Outbox, slot: int, reference: int, time: float, margin: float) -> None:
    """Make an item a round, around a time at which the group acted on it. `gather` then finds who took part."""
    item, group = memory.items.rows[slot], group_at(memory, reference)
    if item["group"] != reference:
        rounds, latest = _all_rounds(group), action_at(memory, item["latest"])
        if rounds < state.LISTED_ROUNDS:
            group["tweets"][rounds] = memory.items.keys.key[latest["tweet"]]
        if rounds < _EXAMPLES:
            outbox.cursor[0]["news"] = reference
        group["rounds"][item["kind"]] += 1
    group["due"] |= time - group["end"] > _COMEBACK
    item["group"], item["margin"], item["credit"] = reference, margin, _ROUND_CREDIT
    item["since"] = item["until"] = time


@inline
def _takes_part(memory: Memory, number: int, reference: int) -> bool:
    action = action_at(memory, number)
    item = memory.items.rows[action["item"]]
    known = state.has_item(memory, action["item"], number) and not action["flags"] & Flag.VOID
    return known and item["group"] == reference and in_round(item, action["time"])


@inline
def _weight(item: Row, flags: int) -> float:
    """A paste with a link, or from an automated client, may be news passed on. A text that many others nearly
    wrote may be a stock phrase."""
    if not item["pasted"]:
        return _REPEAT_WEIGHT
    stock = _CLOSE_PER_LOOSE * item["loose"] > item["close"]
    doubtful = flags & (Flag.AUTOMATED.value | Flag.LINKED.value) != 0
    if not flags & Flag.DISTINCTIVE:
        return 0.0
    return (_DOUBTFUL_WEIGHT if doubtful else 1.0) * (_STOCK_WEIGHT if stock else 1.0)


@subroutine
def _mark(memory: Memory, outbox: Outbox, number: int) -> None:
    """Count a member's action on a round."""
    action = action_at(memory, number)
    if action["flags"] & Flag.MARKED or not has_room(outbox):
        return
    action["flags"] |= Flag.MARKED.value
    memory.accounts.rows[action["account"]]["together"] += 1
    item, time = memory.items.rows[action["item"]], action["time"]
    group = group_at(memory, item["group"])
    since, until = min(item["since"], time), max(item["until"], time)
    group["seconds"] += (item["kind"] == group["kind"]) * (until - since - (item["until"] - item["since"]))
    item["since"], item["until"] = since, until
    group["time"], group["end"] = min(group["time"], time), max(group["end"], time)
    automated = action["flags"] & Flag.AUTOMATED != 0
    group["actions"] += 1
    group["automated"] += automated
    group["weight"] += _weight(item, action["flags"])
    group["relayed"] += automated and action["flags"] & Flag.LINKED != 0
    if state.has_item(memory, action["tweet"], number):
        if item["kind"] != ItemKind.RETWEETS:  # one posting may be an action on a text and on links
            tweet = memory.items.rows[action["tweet"]]
            if tweet["flags"] & Flag.MARKED:
                return
            tweet["flags"] |= Flag.MARKED.value
        add_mark(memory, outbox, action["tweet"], int(memory.accounts.keys.key[action["account"]]), 1, 0)


@subroutine
def _rounds_taken(memory: Memory, account: Row, reference: int) -> int:
    number, count, counted = account["latest"], 0, state.NONE
    for _ in range(HISTORY):
        if not is_remembered(memory, number):
            break
        action = action_at(memory, number)
        if action["tweet"] != counted and _takes_part(memory, number, reference):
            count += 1
            counted = action["tweet"]
        number = step_back(number, action["back_by_account"])
    return count


@subroutine
def _join(memory: Memory, outbox: Outbox, action: Row, reference: int) -> None:
    account, group = memory.accounts.rows[action["account"]], group_at(memory, reference)
    for i in range(state.MEMBERSHIPS - 1, 0, -1):
        account["groups"][i], account["joined"][i] = account["groups"][i - 1], account["joined"][i - 1]
    account["groups"][0], account["joined"][0] = reference, action["time"]
    account["credit"] = _MEMBER_CREDIT
    if group["joined"] < state.LISTED_MEMBERS:
        group["members"][group["joined"]] = action["account"]
    group["joined"] += 1
    group["accounts"] += 1
    write_join(outbox, memory, group, account, action["time"])
    number = account["latest"]
    for _ in range(HISTORY):
        if not is_remembered(memory, number):
            break
        if _takes_part(memory, number, reference):
            _mark(memory, outbox, number)
        number = step_back(number, action_at(memory, number)["back_by_account"])


@subroutine
def consider(memory: Memory, outbox: Outbox, number: int) -> None:
    """For an action within a round: mark it if its account is a member, or now becomes one."""
    action = action_at(memory, number)
    item, account = memory.items.rows[action["item"]], memory.accounts.rows[action["account"]]
    reference = item["group"]
    if not state.is_member(account, reference):
        pasted = item["pasted"] and action["flags"] & Flag.OWN_WORDS != 0
        needed = rounds_to_join(_all_rounds(group_at(memory, reference)))
        if not has_room(outbox) or not (pasted or _rounds_taken(memory, account, reference) >= needed):
            return
        _join(memory, outbox, action, reference)
    _mark(memory, outbox, number)


@subroutine
def gather(memory: Memory, outbox: Outbox, slot: int) -> None:
    """Consider the actions so far on a new round."""
    item = memory.items.rows[slot]
    number = item["latest"]
    for _ in range(_LONGEST_WALK):
        if not is_remembered(memory, number):
            break
        action = action_at(memory, number)
        if in_round(item, action["time"]) and state.stands(memory, number):
            consider(memory, outbox, number)
        number = step_back(number, action["back_on_item"])


@inline
def deserves_alert(group: Row) -> bool:
    large = group["accounts"] >= _ALERT_ACCOUNTS and group["weight"] >= _ALERT_WEIGHT
    return group["due"] and not group["firing"] and large and group["relayed"] < _MOST_RELAYED * group["actions"]
