"""A group's evidence as a sentence, which says what the accounts did and not who or what they are."""

import math

from ...state.groups import ItemKind

_WORTH_SAYING = 0.1
_UNITS = ("second", 1, 90), ("minute", 60, 90), ("hour", 3600, 48), ("day", 86_400, math.inf)
_ONCE = "retweeted the same tweet", "posted nearly the same text", "posted the same link"
_SEVERAL = "retweeted the same {:,} tweets", "posted near copies of the same {:,} texts", "posted the same {:,} links"


def _duration(seconds: float) -> str:
    name, size, _ = next(unit for unit in _UNITS if seconds <= unit[1] * unit[2])
    count = max(math.ceil(seconds / size), 1)
    return f"{count} {name}{'s' * (count > 1)}"


def describe(kind: ItemKind, accounts: int, items: int, seconds: float, automated: float) -> str:
    if items == 1:
        deed = f"{_ONCE[kind]} within {_duration(seconds)}"
    else:
        deed = f"{_SEVERAL[kind].format(items)}, each within about {_duration(seconds)}"
    clients = f", {automated:.0%} of the time from automated clients" if automated >= _WORTH_SAYING else ""
    return f"{accounts:,} account{'s' * (accounts != 1)} {deed}{clients}"


def describe_shares(coordinated: float | None, automated: float | None) -> list[str]:
    shares = (coordinated or 0.0, "a group acting together"), (automated or 0.0, "automated clients")
    return [f"{share:.0%} from {source}" for share, source in shares if share >= _WORTH_SAYING]
