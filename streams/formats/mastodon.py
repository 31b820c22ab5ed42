"""Mastodon's saved statuses and streams. Ids mean nothing on another server, so tweets and users go by address."""

import html
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ..events import Event, Kind
from .blocks import blocks
from .fields import (
    Count,
    Name,
    client_name,
    count,
    distinct_links,
    language,
    name,
    reference,
    within_limit,
    without_html,
)
from .format import Context, Format
from .part import Bad
from .times import Time, seconds

EVENT_STREAM = re.compile(rb"\s*(:[^\n]*\s+)*event: ?[a-z_.]+\r?\ndata:")  # how a capture over HTTP begins
_REMEMBERED = 1_000_000  # statuses of a stream, whose deletes give only the server's id
_BREAK = re.compile(r"<br\s*/?>|</p>\s*(?=<)")
_LINK = re.compile(r'<a (?![^<>]*class="[^"<>]*(?:mention|hashtag))(?![^<>]*rel="tag)[^<>]*?href="(http[^"<>]+)"')


class Account(msgspec.Struct, gc=False):
    acct: str
    id: Name = None
    url: str | None = None
    followers_count: Count = None

    def address(self) -> str:
        host = "" if "@" in self.acct else (self.url or "").partition("://")[2].partition("/")[0]
        return name(f"{self.acct}@{host}" if host else self.acct, "account")


class Application(msgspec.Struct, gc=False):
    name: str | None = None


class Quote(msgspec.Struct, gc=False):
    uri: str | None = None
    quoted_status: "Quote | None" = None


class Status(msgspec.Struct, gc=False):
    account: Account
    created_at: Time
    content: str | None
    id: Name = None
    uri: str | None = None
    edited_at: Time = None
    spoiler_text: str | None = None
    visibility: str | None = None
    mentions: list[Account] = []
    reblog: "Status | None" = None
    in_reply_to_id: Name = None
    in_reply_to_account_id: Name = None
    quote: Quote | None = None
    language: str | None = None
    application: Application | None = None

    def text(self) -> str:
        """A content warning comes first, as its author meant it to be seen."""
        warning = f"CW: {self.spoiler_text}\n" if self.spoiler_text else ""
        return within_limit(warning + without_html(_BREAK.sub("\n", self.content or "")))

    def answered(self) -> str:
        """The address of the status that this one answers, if it is on the same server; otherwise that server's id."""
        server, _, path = (self.uri or "").partition("/users/")
        if path == f"{self.account.acct}/statuses/{self.id}":
            for account in self.account, *self.mentions:
                if account.id == self.in_reply_to_account_id and "@" not in account.acct:
                    return reference(f"{server}/users/{account.acct}/statuses/{self.in_reply_to_id}")
        return reference(self.in_reply_to_id)

    def add_details(self, event: Event) -> None:
        if self.in_reply_to_id:
            event.reply_to = self.answered()
        if self.quote:
            event.quote_of = reference((self.quote.quoted_status or self.quote).uri)
        if self.content and "href" in self.content:
            event.links = distinct_links([html.unescape(link) for link in _LINK.findall(self.content)])
        event.lang = language(self.language)


def _status(status: Status, _: Context) -> list[Event]:
    if (status.reblog or status).visibility in ("direct", "private"):
        return []  # results are made to be passed around
    event = Event(Kind.TWEET, seconds(status.created_at), name(status.uri or status.id, "id"), status.account.address())
    event.followers = count(status.account.followers_count)
    event.client = client_name(status.application and status.application.name)
    (status.reblog or status).add_details(event)
    if original := status.reblog:
        event.kind, event.text, event.ref_time = Kind.RETWEET, original.text(), seconds(original.created_at)
        event.ref_id, event.ref_user = name(original.uri or original.id, "original's id"), original.account.address()
        event.ref_followers = count(original.account.followers_count)
    else:
        event.text, event.mentions = status.text(), tuple([account.address() for account in status.mentions])
    return [event]


def _streamed(message: dict[str, Any], context: Context) -> list[Event]:
    """Notifications and conversations are the listener's own, and are left out."""
    payload = message["payload"]
    if message["event"] == "delete":
        own_id = name(msgspec.convert(payload, Name), "id")
        return [Event(Kind.DELETE, math.nan, ref_id=context.statuses.get(own_id, own_id))]
    if message["event"] not in ("update", "status.update"):
        return []
    status = msgspec.json.decode(payload, type=Status) if type(payload) is str else msgspec.convert(payload, Status)
    if not (events := _status(status, context)):
        return []
    context.statuses[str(status.id)] = events[0].id
    if len(context.statuses) > _REMEMBERED:
        context.statuses.popitem(last=False)
    if message["event"] == "update":
        return events
    original = status.reblog or status
    edit = Event(Kind.TEXT, seconds(original.edited_at or status.created_at), text=original.text())
    edit.ref_id, edit.ref_user = name(original.uri or original.id, "id"), original.account.address()
    edit.ref_time = seconds(original.created_at)
    original.add_details(edit)
    return [edit]


def server_sent_events(path: Path) -> Iterator[tuple[int, dict[str, str]] | Bad]:
    """A capture of the stream over HTTP, as the messages that a WebSocket would have given."""
    event = ""
    for block in blocks(path):
        if isinstance(block, Bad):
            yield block
            continue
        for number, line in enumerate(block[1].decode(errors="replace").split("\n"), block[0]):
            field, _, value = line.partition(":")
            if field == "event":
                event = value.strip()
            elif field == "data":
                yield number, {"event": event, "payload": value.strip()}


STATUSES = Format(
    "Mastodon",
    lambda record: "content" in record and isinstance(record.get("account"), dict) and "acct" in record["account"],
    _status,
    msgspec.json.Decoder(Status),
)
STREAMED = Format(
    "Mastodon stream",
    lambda record: record.keys() - {"stream"} == {"event", "payload"} and type(record["event"]) is str,
    _streamed,
)
