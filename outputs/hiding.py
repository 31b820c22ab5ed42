"""Bluesky accounts that ask not to be shown to people who are not signed in. They keep their place and their numbers.

Whatever such people may see passes through here: the report, the metrics, and every answer of a server with no tokens.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import xxhash

from ..agents.results.naming import BLUESKY_ID, NAMELESS, by_name, names_in, parts_of, put_handles, tweet_of, with_lists
from ..agents.stories.wording import title
from ..agents.views import Profile, Snapshot
from .history.reader import History

NOT_SHOWN = "(Shown only to people who are signed in.)"
_BLANK = {
    **dict.fromkeys(("user", "user_id", "handle"), ""),
    **dict.fromkeys(("followers", "url")),
    **dict.fromkeys(("links", "hashtags", "topics", "timeline", "readers"), ()),
    "text": NOT_SHOWN,
}


def has_profiles(snapshot: Snapshot | None, history: History | None) -> bool:
    """If not, there is nothing to do here."""
    return bool(snapshot and (snapshot.profiles or snapshot.looks_up)) or bool(history and history.profiles.exist())


def looks_up(snapshot: Snapshot | None, history: History | None) -> bool:
    return bool(snapshot and snapshot.looks_up) or bool(history and history.profiles.any_looked_up())


def unchecked(profiles: list[Profile]) -> list[Profile]:
    """The Bluesky accounts that may have the label without our knowing."""
    return [each for each in profiles if not each.looked_up and each.user.startswith("did:")]


def profiles_in(view: Any, known: Iterable[Profile], history: History | None) -> list[Profile]:
    """Of the accounts that a view names, from those `known` and the history. If either says hidden, it is."""
    names, listed = names_in(parts_of(view)), by_name(known)
    found = {name: Profile(name) for name in names if name.startswith("did:")}
    for each in *(history.profiles.find(names) if history else ()), *(listed[name] for name in names & listed.keys()):
        had = found.get(each.user, each)
        flags = each.hidden or had.hidden, each.looked_up or had.looked_up
        found[each.user] = Profile(each.user, each.handle or had.handle, *flags)
    return list(found.values())


def shown(view: Any, profiles: list[Profile], looking_up: bool, signed_in: bool = False) -> Any:
    """Where look-ups are made, an account is also hidden until it has had one."""
    hidden = [each for each in profiles if each.hidden] + (unchecked(profiles) if looking_up else [])
    put_handles(parts_of(view), profiles)
    return _without(view, set(by_name(hidden))) if hidden and not signed_in else view


def for_metrics(snapshot: Snapshot) -> Snapshot:
    if not snapshot.profiles:
        return snapshot
    lists = msgspec.to_builtins({name: getattr(snapshot, name) for name in ("firing", "alerts", "notifications")})
    return with_lists(snapshot, shown(lists, snapshot.profiles, snapshot.looks_up), *lists)


def _masked(text: str, hidden: set[str]) -> str:
    """Ids stay distinct, as the page and Prometheus tell things apart by them."""
    if "did:" not in text:
        return text
    return BLUESKY_ID.sub(
        lambda found: "hidden:" + xxhash.xxh3_64_hexdigest(found[0].encode()) if found[1] in hidden else found[0], text
    )


def _is_theirs(part: dict[str, Any], hidden: set[str]) -> bool:
    return not hidden.isdisjoint((part.get("user"), part.get("user_id"), *BLUESKY_ID.findall(tweet_of(part))))


def _story(story: dict[str, Any], hidden: set[str]) -> dict[str, Any]:
    """Its title is a hidden tweet, so another must stand for it."""
    others = [each for each in (*story["leading"], story["first"]) if each and not _is_theirs(each, hidden)]
    if others:
        return story | {"title": title(others[0]["text"]), "tweet_id": others[0]["id"]}
    return story | {"title": NOT_SHOWN, "words": [], "links": []}


def _without(part: Any, hidden: set[str]) -> Any:
    if isinstance(part, str):
        return _masked(part, hidden)
    if isinstance(part, list):
        return [_without(each, hidden) for each in part]
    if not isinstance(part, dict):
        return part
    if "body" in part:  # a notification
        if not hidden.isdisjoint(names_in([part])):
            unnamed = {name: [""] * len(part["tweet_ids"]) for name in ("users", "user_ids")}
            part = part | unnamed | {"title": NOT_SHOWN, "body": ""}
    elif _is_theirs(part, hidden) and "leading" in part:
        part = _story(part, hidden)
    elif _is_theirs(part, hidden):
        part = part | {name: blank for name, blank in _BLANK.items() if name in part}
        if "words" in part and not str(part.get("id")).startswith("moment:"):  # a moment's are many people's
            part["words"] = []
    if "users" in part and "body" not in part:
        part = part | {"users": [name for name in part["users"] if name not in hidden]}
    return {
        _masked(name, hidden): value if name in NAMELESS else _without(value, hidden) for name, value in part.items()
    }
