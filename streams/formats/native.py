"""wowcast's own JSON Lines."""

import math
import re
from typing import Any

import msgspec

from ..events import Event, Kind
from .fields import Count, Name, Unreadable, count, mentions_in, name, optional_name, shown, unescaped
from .format import Context, Format
from .times import Time, optional_seconds, seconds

OTHER_TYPES = ("follow", "unfollow", "like", "delete", "erase", "tick")


class Original(msgspec.Struct, gc=False):
    id: Name = None
    user: Name = None
    handle: Name = None
    time: Time = None
    text: str | None = None
    followers: Count = None
    retweets: Count = None


class Record(msgspec.Struct, gc=False):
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


def _post(record: Record) -> Event:
    event = Event(Kind.TWEET, seconds(record.time), name(record.id, "id"), name(record.user, "user"))
    event.handle, event.followers = optional_name(record.handle, "handle"), count(record.followers)
    if original := record.retweet_of:
        event.kind, event.text = Kind.RETWEET, unescaped(original.text or "")
        event.ref_id, event.ref_user = name(original.id, "original's id"), optional_name(original.user, "user")
        event.ref_handle, event.ref_time = optional_name(original.handle, "handle"), optional_seconds(original.time)
        event.ref_followers, event.ref_count = count(original.followers), count(original.retweets)
    elif record.text is None or record.type == "retweet":
        raise Unreadable("a tweet needs `text`, and a retweet `retweet_of`")
    else:
        event.text, given = unescaped(record.text), record.mentions
        event.mentions = mentions_in(event.text) if given is None else tuple([name(user, "mention") for user in given])
    return event


def _event(record: Record) -> Event:
    match record.type:
        case None | "tweet" | "retweet":
            return _post(record)
        case "follow" | "unfollow":
            kind = Kind[record.type.upper()]
            time = optional_seconds(record.time) if kind is Kind.FOLLOW else seconds(record.time)
            return Event(kind, time, user=name(record.user, "user"), ref_user=name(record.target, "target"))
        case "like":
            user, tweet, author = (
                name(record.user, "user"),
                name(record.id, "id"),
                optional_name(record.author, "author"),
            )
            return Event(Kind.LIKE, seconds(record.time), user=user, ref_id=tweet, ref_user=author)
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
    if record.get("type") in OTHER_TYPES or isinstance(record.get("retweet_of"), dict):
        return True
    return record.keys() >= {"id", "time", "user", "text"} and not isinstance(record["user"], dict)


NATIVE = Format("native", _claims, _events, msgspec.json.Decoder(Record))


def _known(**fields: Any) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if v not in ("", -1) and not (isinstance(v, float) and math.isnan(v))}


def to_json(event: Event) -> bytes:
    """One line of the native format, without its newline, that reads back as this event."""
    text = re.sub("&(?=lt;|gt;|amp;)", "&amp;", event.text)
    record = _known(id=event.id, time=event.time, user=event.user, handle=event.handle, followers=event.followers)
    if event.kind == Kind.TWEET:
        record |= {"text": text, "mentions": event.mentions}
    elif event.kind == Kind.RETWEET:
        original = _known(id=event.ref_id, user=event.ref_user, handle=event.ref_handle, time=event.ref_time, text=text)
        record["retweet_of"] = original | _known(followers=event.ref_followers, retweets=event.ref_count)
    else:
        other = {"author" if event.kind == Kind.LIKE else "target": event.ref_user}
        record = _known(type=Kind(event.kind).name.lower(), time=event.time, user=event.user, id=event.ref_id, **other)
    return msgspec.json.encode(record)
