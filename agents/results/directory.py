"""Handles, labels and texts that arrive after their tweets. They enter the results here, for every stage at once.

An alert takes only what was known before its own time, so that it does not depend on where batches are cut.
"""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from ...streams.events import Kind
from ..messages import Alert, Annotated, Notification
from ..stories.wording import title
from ..views import Profile, Snapshot
from ..watchlists.news import one_line
from .naming import names_in, parts_of, put_handles, tweet_of, with_lists

_ACCOUNTS = 50_000  # that are shown, and as many that are hidden
_TEXTS = 5000


class Account(msgspec.Struct, array_like=True):
    id: str
    handle: str = ""
    since: float = -math.inf  # when it got that handle
    earlier_handle: str = ""
    looked_up: bool = False


class Text(msgspec.Struct, array_like=True):
    text: str
    author: str
    since: float


class Known(msgspec.Struct):
    """Oldest first. Accounts are under their ids in lower case."""

    shown: dict[str, Account] = {}
    hidden: dict[str, Account] = {}  # apart, so that the many others do not displace them
    texts: dict[str, Text] = {}  # by tweet
    looks_up: bool = False  # whether any account has been looked up


def _keep(memory: dict, key: str, value: object, most: int) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > most:
        del memory[next(iter(memory))]


class Directory:
    def __init__(self, known: Known) -> None:
        self._known = known
        accounts = known.shown | known.hidden
        self._holders = {account.handle.lower(): key for key, account in accounts.items() if account.handle}

    def _is_empty(self) -> bool:
        return not (self._known.shown or self._known.hidden or self._known.texts)

    def _account(self, key: str) -> Account | None:
        return self._known.shown.get(key) or self._known.hidden.get(key)

    def take(self, annotated: Annotated) -> None:
        kinds = annotated.rows["kind"]
        wanted = kinds >= Kind.TEXT
        if self._is_empty() and not wanted.any():
            return
        rows = np.flatnonzero(wanted | (kinds == Kind.DELETE) | (kinds == Kind.ERASE))
        columns = "kind", "time", "user", "handle", "followers", "hidden", "ref_id", "ref_user", "text"
        events = annotated.events.select(columns).take(rows).to_pylist()
        for event, clock in zip(events, annotated.rows["clock"][rows].tolist(), strict=True):
            since = max(clock, event["time"])
            if event["kind"] == Kind.PROFILE:
                self._take_profile(event, since)
            elif event["kind"] == Kind.TEXT:
                _keep(self._known.texts, event["ref_id"], Text(event["text"], event["ref_user"], since), _TEXTS)
            elif event["kind"] == Kind.DELETE:
                self._known.texts.pop(event["ref_id"], None)
            else:
                self._erase(event["user"].lower())

    def _take_profile(self, event: dict[str, Any], since: float) -> None:
        known, key = self._known, event["user"].lower()
        hidden = key in known.hidden if event["hidden"] < 0 else event["hidden"]
        account = known.shown.pop(key, None) or known.hidden.pop(key, None) or Account(event["user"])
        if event["handle"] not in ("", account.handle):
            account.earlier_handle, account.handle, account.since = account.handle, event["handle"], since
            self._holders[account.handle.lower()] = key
        account.looked_up |= event["followers"] >= 0
        known.looks_up |= account.looked_up
        _keep(known.hidden if hidden else known.shown, key, account, _ACCOUNTS)
        if len(self._holders) > 3 * _ACCOUNTS:
            self._holders = {handle: key for handle, key in self._holders.items() if self._account(key)}

    def _erase(self, name: str) -> None:
        known, key = self._known, self._holders.pop(name, name)
        known.shown.pop(key, None)
        known.hidden.pop(key, None)
        known.texts = {tweet: text for tweet, text in known.texts.items() if text.author.lower() != key}

    def _name_at(self, user_id: str, time: float, otherwise: str) -> str:
        account = self._account(user_id.lower())
        return (account and (account.handle if account.since < time else account.earlier_handle)) or otherwise

    def _text_at(self, tweet_id: str, time: float) -> Text | None:
        return text if (text := self._known.texts.get(tweet_id)) and text.since < time else None

    def alerts(self, alerts: list[Alert]) -> list[Alert]:
        return alerts if self._is_empty() else [self._alert(alert) for alert in alerts]

    def _alert(self, alert: Alert) -> Alert:
        if text := self._text_at(alert.tweet_id, alert.time):
            alert = replace(alert, text=text.text, user_id=alert.user_id or text.author, user=alert.user or text.author)
        return replace(alert, user=self._name_at(alert.user_id, alert.time, alert.user))

    def notifications(self, notifications: list[Notification]) -> list[Notification]:
        return notifications if self._is_empty() else [self._notification(each) for each in notifications]

    def _notification(self, told: Notification) -> Notification:
        told = replace(told, users=list(told.users), user_ids=list(told.user_ids))
        for i, (tweet_id, user_id, user) in enumerate(zip(told.tweet_ids, told.user_ids, told.users, strict=False)):
            text = self._text_at(tweet_id, told.time)
            told.user_ids[i] = user_id = user_id or (text.author if text else "")
            told.users[i] = name = self._name_at(user_id, told.time, user or user_id)
            if user:
                told.title, told.body = (part.replace(f"@{user}:", f"@{name}:") for part in (told.title, told.body))
            if text and (line := one_line(text.text, 300))[:200] not in told.body:
                told.body += f"\nThe tweet by @{name} reads: {line}"
        return told

    def _profiles(self, names: set[str]) -> Iterator[Profile]:
        """A Bluesky account of which nothing is known has one too, so that it can be looked up."""
        for key, name in sorted({self._holders.get(name.lower(), name.lower()): name for name in names}.items()):
            if account := self._account(key):
                yield Profile(account.id, account.handle, key in self._known.hidden, account.looked_up)
            elif name.startswith("did:"):
                yield Profile(name)

    def _put_texts(self, parts: list[dict[str, Any]]) -> None:
        for part in parts:
            if (text := self._known.texts.get(tweet_of(part))) and "title" in part:
                part["title"] = title(text.text)
            elif text and text.text != part.get("text"):
                part |= {"text": text.text, "user": part.get("user") or text.author}
                part |= {"words": []} if "curve" in part else {}  # a tweet's own, and not a moment's

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        if self._is_empty() and b"did:" not in msgspec.json.encode(replace(snapshot, series=[])):
            return snapshot
        snapshot = replace(snapshot, notifications=self.notifications(snapshot.notifications))
        fields = msgspec.structs.asdict(snapshot).items()
        view = msgspec.to_builtins({name: each for name, each in fields if type(each) is list and name != "series"})
        self._put_texts(parts := parts_of(view))
        put_handles(parts, profiles := list(self._profiles(names_in(parts))))
        return replace(with_lists(snapshot, view, *view), profiles=profiles, looks_up=self._known.looks_up)
