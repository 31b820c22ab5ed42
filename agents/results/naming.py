"""The accounts in any view, such as a snapshot or an answer from the history, once it is plain lists and dicts.

Every view calls an account `user` or `user_id`, several `users` or `user_ids`, and a tweet `tweet_id` or `id`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..views import Profile

# An account's id on Bluesky, alone or as a part of a post's id or address.
BLUESKY_ID = re.compile(r"(?:at://|https://bsky\.app/profile/)?(did:[a-z]+:[\w.:%-]+)(?:/[\w./:~-]*)?")
_IDS = "id", "tweet_id", "tweet_ids", "reply_to", "quote_of"
_NAMES = "user", "user_id", "users", "user_ids"


def tweet_of(part: Mapping[str, Any]) -> str:
    return found if isinstance(found := part.get("tweet_id", part.get("id")), str) else ""


def by_name(profiles: Iterable[Profile]) -> dict[str, Profile]:
    """Under their ids and their handles."""
    return {name: each for each in profiles for name in (each.handle, each.user) if name}


def names_in(part: Any, key: str = "") -> set[str]:
    """
    >>> sorted(names_in({"user": "ana", "top": [{"id": "at://did:plc:bo/app.bsky.feed.post/1", "text": "did:plc:cy"}]}))
    ['ana', 'did:plc:bo']
    """
    if isinstance(part, str):
        return {part} - {""} if key in _NAMES else set(BLUESKY_ID.findall(part)) if key in _IDS else set()
    if not isinstance(part, list | dict):
        return set()
    children = part.items() if isinstance(part, dict) else [(key, each) for each in part]
    return set().union(*(names_in(each, name) for name, each in children if isinstance(each, str | list | dict)))


def named(part: Any, profiles: Mapping[str, Profile], key: str = "") -> Any:
    """With handles in the place of the ids that stood in for them."""
    if isinstance(part, dict):
        return {name: named(value, profiles, name) for name, value in part.items()}
    if isinstance(part, list):
        return [named(each, profiles, key) for each in part]
    return (profiles[part].handle or part) if key in ("user", "users") and part in profiles else part
