"""The accounts in any view, such as a snapshot or an answer from the history, once it is plain lists and dicts.

Every view calls an account `user` or `user_id`, several `users` or `user_ids`, and a tweet `tweet_id` or `id`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from ..views import Profile, Snapshot

# An account's id on Bluesky, alone or as a part of a post's id or address.
BLUESKY_ID = re.compile(r"(?:at://|https://bsky\.app/profile/)?(did:[a-z]+:[\w.:%-]+)(?:/[\w./:~-]*)?")
_TYPES = {field.name: field.type for field in msgspec.structs.fields(Snapshot)}
NAMELESS = frozenset(("curve", "series", "spread", "words"))  # long lists that there is no need to walk


def tweet_of(part: Mapping[str, Any]) -> str:
    return found if isinstance(found := part.get("tweet_id", part.get("id")), str) else ""


def by_name(profiles: Iterable[Profile]) -> dict[str, Profile]:
    """Under their ids and their handles."""
    return {name: each for each in profiles for name in (each.handle, each.user) if name}


def parts_of(view: Any) -> list[dict[str, Any]]:
    """Every dict in it."""
    parts, waiting = [], [view]
    while waiting:
        if type(part := waiting.pop()) is dict:
            parts.append(part)
            waiting += [each for key, each in part.items() if type(each) in (dict, list) and key not in NAMELESS]
        elif type(part) is list:
            waiting += part
    return parts


def _strings(part: dict[str, Any], *keys: str) -> Iterator[str]:
    for key in keys:
        if values := part.get(key):
            yield from (each for each in (values if type(values) is list else [values]) if each and type(each) is str)


def names_in(parts: Iterable[dict[str, Any]]) -> set[str]:
    """
    >>> view = {"user": "ana", "top": [{"id": "at://did:plc:bo/app.bsky.feed.post/1", "text": "did:plc:cy"}]}
    >>> sorted(names_in(parts_of(view)))
    ['ana', 'did:plc:bo']
    """
    names, ids = set[str](), list[str]()
    for part in parts:
        names.update(_strings(part, "user", "user_id", "users", "user_ids"))
        ids += _strings(part, "id", "tweet_id", "tweet_ids", "reply_to", "quote_of")
    return names.union(BLUESKY_ID.findall(" ".join(ids)))


def put_handles(parts: Iterable[dict[str, Any]], profiles: Iterable[Profile]) -> None:
    """In the place of the ids that stood in for them."""
    handles = {each.user: each.handle for each in profiles if each.handle}
    for part in parts:
        if type(user := part.get("user")) is str:
            part["user"] = handles.get(user, user)
        if type(users := part.get("users")) is list:
            part["users"] = [handles.get(each, each) if type(each) is str else each for each in users]


def with_lists(snapshot: Snapshot, view: dict[str, Any], *names: str) -> Snapshot:
    """With these of its lists taken from a view."""
    return msgspec.structs.replace(snapshot, **{name: msgspec.convert(view[name], _TYPES[name]) for name in names})
