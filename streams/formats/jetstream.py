"""Frames of Bluesky's Jetstream, versions 1 and 2."""

import functools
import math
from collections import OrderedDict
from time import time as now

import msgspec

from ..events import Event, Kind
from .bluesky import (
    FOLLOW,
    IMPORTED,
    LIKE,
    POST,
    PROFILE,
    REPOST,
    Record,
    Subject,
    asks_to_hide,
    author_of,
    handle_in,
    string_at,
)
from .fields import Unreadable, found_at, name, reference
from .format import Context, Format
from .times import FIRST_TWEET, Time, seconds, seconds_or_nan

COLLECTIONS = POST, REPOST, LIKE, FOLLOW, PROFILE
REMEMBERED_FOLLOWS = 500_000
_REMEMBERED_SYNCS = 50_000
_LEFT_OUT = "records that were sent again after a resync, or imported with an old date, were left out"


class Commit(msgspec.Struct, gc=False):
    rev: str = ""
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: msgspec.Raw = msgspec.Raw(b"null")  # other collections use the same keys for other things


class Account(msgspec.Struct, gc=False):
    active: bool | None = None
    status: str | None = None


class Identity(msgspec.Struct, gc=False):
    handle: str | None = None


class Frame(msgspec.Struct, gc=False):
    did: str
    time_us: float
    commit: Commit | None = None
    account: Account | None = None
    identity: Identity | None = None


class Payload(Commit, gc=False):
    type: str = msgspec.field(default="", name="$type")
    did: str = ""
    seq: int = 0
    time: Time = None
    name: str = ""  # of an #info
    active: bool | None = None
    status: str | None = None
    account: Account | None = None
    identity: Identity | None = None
    sync: Commit | None = None


class Message(msgspec.Struct, gc=False):
    payload: Payload


_RECORD = msgspec.json.Decoder(Record)


def _remember(memory: OrderedDict[str, str], key: str, value: str, most: int) -> None:
    memory[key] = value
    if len(memory) > most:
        memory.popitem(last=False)


@functools.lru_cache(1 << 10)
def _end_of(hour: str) -> float:
    """Of an hour like 2026-07-04T14. A date before any tweet is a wrong clock, and so is not known."""
    time = seconds_or_nan(f"{hour}:59:59Z", None)
    return time if time > FIRST_TWEET else math.nan


def _is_history(did: str, time: float, commit: Commit, record: Record, context: Context) -> bool:
    """After a resync, every record of the account comes again as if it were new, with the resync's revision."""
    created = _end_of(record.createdAt[:13]) if type(record.createdAt) is str else math.nan
    imported = created < time - IMPORTED and created < now() - IMPORTED  # the server's time may be the wrong one
    if not imported and context.syncs.get(did) != commit.rev:
        return False
    context.history += 1
    context.notes[_LEFT_OUT] = None
    return True


def _created(did: str, time: float, uri: str, collection: str, record: Record, context: Context) -> Event:
    if collection == POST:
        event = Event(Kind.TWEET, time, uri, did)
        record.add_post(event)
    elif collection == FOLLOW and isinstance(record.subject, str):
        event = Event(Kind.FOLLOW, time, user=did, ref_user=name(record.subject, "subject"))
        _remember(context.follows, uri, event.ref_user, REMEMBERED_FOLLOWS)
    elif collection != FOLLOW and isinstance(record.subject, Subject):
        event = Event(Kind.RETWEET if collection == REPOST else Kind.LIKE, time, uri, did)
        event.ref_id = name(record.subject.uri, "subject")
        event.ref_user = name(author_of(event.ref_id), "subject")
        if record.via and collection == REPOST:
            event.via = reference(string_at(record.via, "uri"))
    else:
        raise Unreadable("the subject is missing")
    return event


def _deleted(did: str, time: float, uri: str, collection: str, context: Context) -> list[Event]:
    if collection in (POST, REPOST):
        return [Event(Kind.DELETE, time, user=did, ref_id=uri)]
    if collection == LIKE:
        return [Event(Kind.UNLIKE, time, uri, did)]
    target = context.follows.pop(uri, "")
    return [Event(Kind.UNFOLLOW, time, user=did, ref_user=target)] if target else []


def _commit(did: str, time: float, commit: Commit, context: Context) -> list[Event]:
    collection, did = commit.collection, name(did, "did")
    uri = name(f"at://{did}/{collection}/{name(commit.rkey, 'rkey')}", "id")
    if commit.operation == "delete":
        return _deleted(did, time, uri, collection, context)
    record = _RECORD.decode(commit.record)
    if collection == PROFILE:
        return [Event(Kind.PROFILE, time, user=did, hidden=int(asks_to_hide(found_at(record.labels, ("values",)))))]
    if commit.operation == "update" and collection == POST:
        record.add_post(edit := Event(Kind.TEXT, time, ref_id=uri, ref_user=did))
        edit.mentions = ()
        return [edit]
    if commit.operation != "create" or _is_history(did, time, commit, record, context):
        return []
    return [_created(did, time, uri, collection, record, context)]


def _account(did: str, time: Time, account: Account | Payload | None) -> list[Event]:
    """What a deactivated, suspended or taken-down account posted may no more be shown than a deleted one's."""
    gone = account is not None and (account.active is False or account.status == "deleted")
    return [Event(Kind.ERASE, seconds(time), user=name(did, "did"))] if gone else []


def _identity(did: str, time: Time, identity: Identity | None) -> list[Event]:
    handle = handle_in(identity and identity.handle)
    return [Event(Kind.PROFILE, seconds(time), user=name(did, "did"), handle=handle)] if handle else []


def read_v1(frame: Frame, context: Context) -> list[Event]:
    if commit := frame.commit:
        return _commit(frame.did, seconds(frame.time_us), commit, context) if commit.collection in COLLECTIONS else []
    return _account(frame.did, frame.time_us, frame.account) or _identity(frame.did, frame.time_us, frame.identity)


def read_v2(message: Message, context: Context) -> list[Event]:
    payload = message.payload
    match payload.type.rpartition("#")[2]:
        case "commit" if payload.collection in COLLECTIONS:
            return _commit(payload.did, seconds(payload.time), payload, context)
        case "account":
            return _account(payload.did, payload.time, payload.account or payload)
        case "identity":
            return _identity(payload.did, payload.time, payload.identity)
        case "sync" if revision := (payload.sync or payload).rev:
            _remember(context.syncs, payload.did, revision, _REMEMBERED_SYNCS)
        case "commit" | "sync" | "info":
            pass
        case _:
            raise Unreadable("the payload's type is unknown")
    return []


V1 = Format("Bluesky Jetstream v1", lambda record: "time_us" in record, read_v1, msgspec.json.Decoder(Frame))
V2 = Format(
    "Bluesky Jetstream v2",
    lambda record: record.keys() >= {"$type", "payload"},
    read_v2,
    msgspec.json.Decoder(Message),
)
