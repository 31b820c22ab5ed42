"""Bluesky's Jetstream, v1 and v2, and the posts, feeds and threads of its AppView."""

from typing import Any

import msgspec
import xxhash

from ..events import Event, Kind
from .fields import (
    Count,
    Unreadable,
    count,
    distinct_links,
    found_at,
    language,
    name,
    optional_name,
    reference,
    within_limit,
)
from .format import Context, Format, each
from .times import Time, seconds, seconds_or_nan

POST, REPOST, LIKE, FOLLOW = (f"app.bsky.{kind}" for kind in ("feed.post", "feed.repost", "feed.like", "graph.follow"))
REMEMBERED_FOLLOWS = 500_000
_IMPORTED = 86_400  # seconds before it was indexed, past which a post's own date is believed


class Feature(msgspec.Struct, gc=False):
    did: str | None = None  # only a mention has one
    uri: str | None = None  # only a link has one


class Facet(msgspec.Struct, gc=False):
    features: list[Feature] = []


class Subject(msgspec.Struct, gc=False):
    uri: str


def _string_at(value: Any, *path: str) -> str:
    return found if type(found := found_at(value, path)) is str else ""


class Record(msgspec.Struct, gc=False):
    text: str = ""
    facets: list[Facet] | None = None
    subject: Subject | str | None = None
    # Apps put their own shapes in these, which must not cost the post.
    reply: Any = None
    embed: Any = None
    langs: Any = None

    def add_post(self, event: Event) -> None:
        event.text, links = within_limit(self.text), []
        if self.facets:
            features = [feature for facet in self.facets for feature in facet.features]
            event.mentions = tuple([name(feature.did, "mention") for feature in features if feature.did])
            links = [feature.uri for feature in features]
        if self.reply:
            event.reply_to = reference(_string_at(self.reply, "parent", "uri"))
        if embed := self.embed:
            # A quote with media nests both one level deeper. Lists and feeds are embedded in the same way as posts.
            links += [_string_at(embed, "external", "uri"), _string_at(embed, "media", "external", "uri")]
            quoted = _string_at(embed, "record", "uri") or _string_at(embed, "record", "record", "uri")
            event.quote_of = reference(quoted) if f"/{POST}/" in quoted else ""
        if links:
            event.links = distinct_links(links)
        if self.langs and type(self.langs) is list:
            event.lang = language(_string_at(self.langs[0]))


class Commit(msgspec.Struct, gc=False):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: msgspec.Raw = msgspec.Raw(b"null")  # other collections use the same keys for other things


class Account(msgspec.Struct, gc=False):
    active: bool | None = None
    status: str | None = None


class Frame(msgspec.Struct, gc=False):
    did: str
    time_us: float
    commit: Commit | None = None
    account: Account | None = None


class Payload(Commit, gc=False):
    type: str = msgspec.field(default="", name="$type")
    did: str = ""
    time: Time = None
    active: bool | None = None
    status: str | None = None
    account: Account | None = None


class Message(msgspec.Struct, gc=False):
    payload: Payload


_RECORD = msgspec.json.Decoder(Record)


def _author_of(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]


def _created(event: Event, uri: str, commit: Commit, context: Context) -> Event:
    record = _RECORD.decode(commit.record)
    if commit.collection == POST:
        event.id = uri
        record.add_post(event)
    elif commit.collection == FOLLOW and isinstance(record.subject, str):
        event.kind, event.ref_user = Kind.FOLLOW, name(record.subject, "subject")
        context.follows[uri] = event.ref_user
        if len(context.follows) > REMEMBERED_FOLLOWS:
            context.follows.popitem(last=False)
    elif commit.collection != FOLLOW and isinstance(record.subject, Subject):
        event.kind, event.id = (Kind.RETWEET, uri) if commit.collection == REPOST else (Kind.LIKE, "")
        event.ref_id = name(record.subject.uri, "subject")
        event.ref_user = name(_author_of(event.ref_id), "subject")
    else:
        raise Unreadable("the subject is missing")
    return event


def _commit(did: str, time: Time, commit: Commit, context: Context) -> list[Event]:
    if commit.collection not in (POST, REPOST, LIKE, FOLLOW):
        return []
    event = Event(Kind.TWEET, seconds(time), user=name(did, "did"))
    uri = name(f"at://{did}/{commit.collection}/{name(commit.rkey, 'rkey')}", "id")
    if commit.operation == "create":
        return [_created(event, uri, commit, context)]
    if commit.operation == "delete" and commit.collection in (POST, REPOST):
        return [Event(Kind.DELETE, event.time, user=event.user, ref_id=uri)]
    if commit.operation == "delete" and (target := context.follows.pop(uri, "")):
        return [Event(Kind.UNFOLLOW, event.time, user=event.user, ref_user=target)]
    return []


def _account(did: str, time: Time, account: Account | Payload | None) -> list[Event]:
    """What a deactivated, suspended or taken-down account posted may no more be shown than a deleted one's."""
    gone = account is not None and (account.active is False or account.status == "deleted")
    return [Event(Kind.ERASE, seconds(time), user=name(did, "did"))] if gone else []


def _frame(frame: Frame, context: Context) -> list[Event]:
    if frame.commit:
        return _commit(frame.did, frame.time_us, frame.commit, context)
    return _account(frame.did, frame.time_us, frame.account)


def _message(message: Message, context: Context) -> list[Event]:
    payload = message.payload
    if payload.type.endswith("#commit"):
        return _commit(payload.did, payload.time, payload, context)
    if payload.type.endswith("#account"):
        return _account(payload.did, payload.time, payload.account or payload)
    if not payload.type.endswith(("#identity", "#sync", "#info")):
        raise Unreadable("the payload's type is unknown")
    return []


# The Python SDK saves the same fields in snake case.
class Profile(msgspec.Struct, gc=False):
    did: str
    handle: str = ""
    followersCount: Count = None

    def described(self) -> tuple[str, str, int]:
        return name(self.did, "did"), optional_name(self.handle, "handle"), count(self.followersCount)


class DatedRecord(Record, gc=False):
    createdAt: Time = None
    created_at: Time = None


class PostView(msgspec.Struct, gc=False):
    uri: str
    author: Profile | None = None
    record: DatedRecord | None = None
    value: DatedRecord | None = None  # in a list of one account's records
    indexedAt: Time = None
    indexed_at: Time = None

    def event(self) -> Event:
        if not (record := self.record or self.value):
            raise Unreadable("the post's record is missing")
        indexed, created = self.indexedAt or self.indexed_at, record.createdAt or record.created_at
        event = Event(Kind.TWEET, seconds(indexed or created), name(self.uri, "id"))
        if indexed and (claimed := seconds_or_nan(str(created), None)) < event.time - _IMPORTED:
            event.time = claimed
        event.user, event.handle, event.followers = (self.author or Profile(_author_of(self.uri))).described()
        record.add_post(event)
        return event


class Reason(msgspec.Struct, gc=False):
    by: Profile | None = None  # only a repost has one
    uri: str | None = None
    indexedAt: Time = None
    indexed_at: Time = None


class FeedItem(msgspec.Struct, gc=False):
    """An item of a feed, or a post of a thread with those around it."""

    post: PostView | None = None  # a post that is blocked or gone has none
    reason: Reason | None = None
    parent: "FeedItem | None" = None
    replies: "list[FeedItem] | None" = None

    def with_thread(self) -> "list[FeedItem]":
        others = [self.parent, *(self.replies or ())]
        return [self, *(item for other in others if other for item in other.with_thread())]

    def events(self) -> list[Event]:
        if not self.post:
            return []
        post, reason = self.post.event(), self.reason
        if not (reason and reason.by):
            return [post]
        user, handle, followers = reason.by.described()
        uri = reason.uri or f"at://{user}/{REPOST}/{xxhash.xxh3_64_hexdigest(post.id.encode())}"
        own = {"time": seconds(reason.indexedAt or reason.indexed_at), "id": name(uri, "id"), "followers": followers}
        original = {f"ref_{field}": getattr(post, field) for field in ("id", "user", "handle", "time", "followers")}
        return [
            msgspec.structs.replace(post, kind=Kind.RETWEET, user=user, handle=handle, mentions=(), **own, **original)
        ]


def _is_post(record: Any) -> bool:
    if not isinstance(record, dict) or f"/{POST}/" not in str(record.get("uri")):
        return False
    return isinstance(record.get("record") or record.get("value"), dict)


POSTS = Format("Bluesky AppView", _is_post, lambda post, _: [post.event()], msgspec.json.Decoder(PostView))
FEED_ITEMS = Format(
    POSTS.name,
    lambda record: _is_post(record.get("post")),
    lambda record, _: each(FeedItem.events, msgspec.convert(record, FeedItem).with_thread()),
)
V1 = Format("Bluesky Jetstream v1", lambda record: "time_us" in record, _frame, msgspec.json.Decoder(Frame))
V2 = Format(
    "Bluesky Jetstream v2",
    lambda record: record.keys() >= {"$type", "payload"},
    _message,
    msgspec.json.Decoder(Message),
)
