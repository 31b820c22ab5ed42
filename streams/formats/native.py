"""wowcast's own JSON Lines."""

import math
import re
from typing import Any

import msgspec

from ..events import Event, Kind
from .fields import (
    Count,
    Name,
    Unreadable,
    client_name,
    count,
    language,
    mentions_in,
    name,
    optional_name,
    reference,
    shown,
    unescaped,
)
from .format import Context, Format
from .times import Time, optional_seconds, seconds

OTHER_TYPES = ("follow", "unfollow", "like", "unlike", "unretweet", "delete", "erase", "tick")


class Details(msgspec.Struct, gc=False):
    reply_to: Any = None
    quote_of: Any = None
    links: Any = None
    lang: Any = None

    def add_to(self, event: Event) -> None:
        """Records may have other fields of any name, so a value of another type is taken for one of those."""
        if isinstance(self.reply_to, str | int):
            event.reply_to = reference(self.reply_to)
        if isinstance(self.quote_of, str | int):
            event.quote_of = reference(self.quote_of)
        if isinstance(self.links, list):
            event.links = tuple([link for link in self.links if isinstance(link, str)])
        if isinstance(self.lang, str):
            event.lang = language(self.lang)


class Original(Details, gc=False):
    id: Name = None
    user: Name = None
    handle: Name = None
    time: Time = None
    text: str | None = None
    followers: Count = None
    retweets: Count = None


class Record(Details, gc=False):
    type: str | None = None
    id: Name = None
    time: Time = None
    user: Name = None
    handle: Name = None
    text: str | None = None
    followers: Count = None
    mentions: list[Name] | None = None
    retweet_of: Original | None = None
    target: Name = None
    author: Name = None
    client: Any = None
    via: Any = None
    like_id: Any = None
    posted: Any = None
    hidden: Any = None


def _post(record: Record) -> Event:
    event = Event(Kind.TWEET, seconds(record.time), name(record.id, "id"), name(record.user, "user"))
    event.handle, event.followers = optional_name(record.handle, "handle"), count(record.followers)
    if original := record.retweet_of:
        event.kind, event.text = Kind.RETWEET, unescaped(original.text or "")
        event.ref_id, event.ref_user = name(original.id, "original's id"), optional_name(original.user, "user")
        event.ref_handle, event.ref_time = optional_name(original.handle, "handle"), optional_seconds(original.time)
        event.ref_followers, event.ref_count = count(original.followers), count(original.retweets)
        if isinstance(record.via, str | int):
            event.via = reference(record.via)
    elif record.text is None or record.type == "retweet":
        raise Unreadable("a tweet needs `text`, and a retweet `retweet_of`")
    else:
        event.text, given = unescaped(record.text), record.mentions
        event.mentions = mentions_in(event.text) if given is None else tuple([name(user, "mention") for user in given])
    details = original or record
    if details.lang or details.links or details.reply_to or details.quote_of:
        details.add_to(event)
    if type(record.client) is str:
        event.client = client_name(record.client)
    return event


def _reaction(record: Record, kind: Kind) -> Event:
    """An unlike may name its like in place of the tweet."""
    event = Event(kind, seconds(record.time), user=name(record.user, "user"))
    event.id = reference(record.like_id) if kind != Kind.UNRETWEET and isinstance(record.like_id, str | int) else ""
    event.ref_id = (optional_name if kind == Kind.UNLIKE and event.id else name)(record.id, "id")
    event.ref_user = optional_name(record.author, "author")
    return event


def _text(record: Record) -> Event:
    if record.text is None or not isinstance(record.posted, Time):
        raise Unreadable("it needs `text`, and `posted` must be a time")
    event = Event(Kind.TEXT, seconds(record.time), text=unescaped(record.text), ref_id=name(record.id, "id"))
    event.ref_user, event.ref_time = optional_name(record.author, "author"), optional_seconds(record.posted)
    record.add_to(event)
    return event


def _profile(record: Record) -> Event:
    if not isinstance(record.hidden, bool | None):
        raise Unreadable("`hidden` must be true or false")
    event = Event(Kind.PROFILE, seconds(record.time), user=name(record.user, "user"))
    event.handle, event.followers = optional_name(record.handle, "handle"), count(record.followers)
    event.hidden = -1 if record.hidden is None else int(record.hidden)
    return event


def _event(record: Record) -> Event:
    match record.type:
        case None | "tweet" | "retweet":
            return _post(record)
        case "follow" | "unfollow":
            kind = Kind[record.type.upper()]
            time = optional_seconds(record.time) if kind is Kind.FOLLOW else seconds(record.time)
            return Event(kind, time, user=name(record.user, "user"), ref_user=name(record.target, "target"))
        case "like" | "unlike" | "unretweet":
            return _reaction(record, Kind[record.type.upper()])
        case "text":
            return _text(record)
        case "profile":
            return _profile(record)
        case "delete":
            user = optional_name(record.user, "user")
            return Event(Kind.DELETE, optional_seconds(record.time), user=user, ref_id=name(record.id, "id"))
        case "erase":
            return Event(Kind.ERASE, seconds(record.time), user=name(record.user, "user"))
        case "tick":
            return Event(Kind.TICK, seconds(record.time))
    raise Unreadable(f"the type {shown(record.type)} is unknown")


def _events(record: Record, _: Context) -> list[Event]:
    return [_event(record)]


def _claims(record: dict[str, Any]) -> bool:
    if record.get("type") in ("text", "profile"):  # other programs have these types too
        return "time" in record and ("id" if record["type"] == "text" else "user") in record
    if record.get("type") in OTHER_TYPES or isinstance(record.get("retweet_of"), dict):
        return True
    return record.keys() >= {"id", "time", "user", "text"} and not isinstance(record["user"], dict)


NATIVE = Format("native", _claims, _events, msgspec.json.Decoder(Record))


def _known(**fields: Any) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if v not in ("", -1, ()) and not (isinstance(v, float) and math.isnan(v))}


def to_json(event: Event) -> bytes:
    """One line of the native format, without its newline, that reads back as this event."""
    text = re.sub("&(?=lt;|gt;|amp;)", "&amp;", event.text)
    record = _known(id=event.id, time=event.time, user=event.user, handle=event.handle, followers=event.followers)
    record |= _known(client=event.client)
    details = _known(reply_to=event.reply_to, quote_of=event.quote_of, links=event.links, lang=event.lang)
    if event.kind == Kind.TWEET:
        record |= {"text": text, "mentions": event.mentions} | details
    elif event.kind == Kind.RETWEET:
        original = _known(id=event.ref_id, user=event.ref_user, handle=event.ref_handle, time=event.ref_time, text=text)
        record["retweet_of"] = original | _known(followers=event.ref_followers, retweets=event.ref_count) | details
        record |= _known(via=event.via)
    else:
        record = _known(type=Kind(event.kind).name.lower(), time=event.time, user=event.user, id=event.ref_id)
        record |= _known(**{"author" if event.ref_id else "target": event.ref_user})
        if event.kind in (Kind.LIKE, Kind.UNLIKE):
            record |= _known(like_id=event.id)
        elif event.kind == Kind.TEXT:
            record |= _known(posted=event.ref_time) | {"text": text} | details
        elif event.kind == Kind.PROFILE:
            record |= _known(handle=event.handle, followers=event.followers)
            record |= {"hidden": bool(event.hidden)} if event.hidden >= 0 else {}
    return msgspec.json.encode(record)
