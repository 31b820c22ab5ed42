"""What profile events have said of the accounts in an answer. The shards, which name them, do not hear of those."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..results.directory import Known
from ..stages import MONITOR
from ..views import Profile
from .consulting import Consult, Held, run_by


def directory_of(held: Held) -> Known:
    return held.stages["results"].notes.known


@run_by(MONITOR)
def find_profiles(held: Held, user_ids: list[str]) -> list[Profile]:
    known = directory_of(held)
    return [
        Profile(user_id, account.handle, accounts is known.hidden, account.looked_up)
        for user_id in user_ids
        for accounts in (known.shown, known.hidden)
        if (account := accounts.get(user_id.lower()))
    ]


def _about_accounts(part: Any) -> Iterator[Any]:
    """Each struct in an answer that has a `user` and a `user_id`."""
    if hasattr(part, "user_id"):
        yield part
    if isinstance(part, list | msgspec.Struct):
        for each in part if isinstance(part, list) else msgspec.structs.astuple(part):
            yield from _about_accounts(each)


def name_accounts(consult: Consult, answer: Any) -> list[Profile]:
    """Give the accounts in an answer their latest handles. Returns their profiles."""
    parts = list(_about_accounts(answer))
    profiles = consult(find_profiles, sorted({part.user_id for part in parts}))[0] if parts else []
    handles = {profile.user: profile.handle for profile in profiles}
    for part in parts:
        part.user = handles.get(part.user_id) or part.user
    return profiles
