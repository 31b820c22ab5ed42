"""Saved Mastodon statuses. Their ids mean nothing on another server, so tweets and users are keyed by address."""

import html
import re

import msgspec

from ..events import Event, Kind
from .fields import Count, Name, count, name, within_limit
from .format import Context, Format
from .times import Time, seconds

_BREAK = re.compile(r"<br\s*/?>|</p>\s*(?=<)")
_TAG = re.compile(r"<[^<>]*>")
_HOST = re.compile(r"https?://([^/]+)")


class Account(msgspec.Struct, gc=False):
    acct: str
    url: str | None = None
    followers_count: Count = None

    def address(self) -> str:
        host = None if "@" in self.acct else _HOST.match(self.url or "")
        return name(f"{self.acct}@{host[1]}" if host else self.acct, "account")


class Status(msgspec.Struct, gc=False):
    account: Account
    created_at: Time
    content: str | None
    id: Name = None
    uri: str | None = None
    visibility: str | None = None
    mentions: list[Account] = []
    reblog: "Status | None" = None

    def text(self) -> str:
        return within_limit(html.unescape(_TAG.sub("", _BREAK.sub("\n", self.content or ""))))


def _status(status: Status, _: Context) -> list[Event]:
    if (status.reblog or status).visibility in ("direct", "private"):
        return []  # results are made to be passed around
    event = Event(Kind.TWEET, seconds(status.created_at), name(status.uri or status.id, "id"), status.account.address())
    event.followers = count(status.account.followers_count)
    if original := status.reblog:
        event.kind, event.text, event.ref_time = Kind.RETWEET, original.text(), seconds(original.created_at)
        event.ref_id, event.ref_user = name(original.uri or original.id, "original's id"), original.account.address()
        event.ref_followers = count(original.account.followers_count)
    else:
        event.text, event.mentions = status.text(), tuple([account.address() for account in status.mentions])
    return [event]


STATUSES = Format(
    "Mastodon",
    lambda record: "content" in record and isinstance(record.get("account"), dict),
    _status,
    msgspec.json.Decoder(Status),
)
