"""Bluesky's post records, and the posts, feeds and threads of its AppView."""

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
from .format import Format, each
from .times import Time, seconds, seconds_or_nan

POST, REPOST, LIKE, FOLLOW = (f"app.bsky.{kind}" for kind in ("feed.post", "feed.repost", "feed.like", "graph.follow"))
PROFILE = "app.bsky.actor.profile"
IMPORTED = 86_400  # seconds before it was indexed, past which a post's own date is believed
_HIDE = "!no-unauthenticated"
_NO_HANDLE = "handle.invalid"
_MOST_TAGS = 100
_CARD_CHARACTERS = 300  # of its title, and of its description


class Feature(msgspec.Struct, gc=False):
    did: str | None = None  # only a mention has one
    uri: str | None = None  # only a link has one
    tag: Any = None


class Facet(msgspec.Struct, gc=False):
    features: list[Feature] = []


class Subject(msgspec.Struct, gc=False):
    uri: str


def string_at(value: Any, *path: str) -> str:
    return found if type(found := found_at(value, path)) is str else ""


def _extended(text: str, additions: list[str]) -> str:
    """With a line for each addition that it does not already hold as whole words."""
    for addition in filter(None, additions):
        _, found, rest = text.partition(addition)
        if not found or rest[:1].isalnum():
            text = f"{text}\n{addition}" if text else addition
    return text


class Record(msgspec.Struct, gc=False):
    text: str = ""
    facets: list[Facet] | None = None
    subject: Subject | str | None = None
    createdAt: Any = None
    # Apps put their own shapes in these, which must not cost the post.
    reply: Any = None
    embed: Any = None
    langs: Any = None
    tags: Any = None
    via: Any = None
    labels: Any = None

    def add_post(self, event: Event) -> None:
        """A link card and tags are read as part of the text, so that they are matched, scored and shown."""
        links, card, tags = [], [], list(self.tags) if type(self.tags) is list else []
        if self.facets:
            features = [feature for facet in self.facets for feature in facet.features]
            event.mentions = tuple([name(feature.did, "mention") for feature in features if feature.did])
            links = [feature.uri for feature in features]
            tags += [feature.tag for feature in features]
        if self.reply:
            event.reply_to = reference(string_at(self.reply, "parent", "uri"))
        if embed := self.embed:
            # A quote with media nests both one level deeper. Lists and feeds are embedded in the same way as posts.
            if external := found_at(embed, ("external",)) or found_at(embed, ("media", "external")):
                links.append(string_at(external, "uri"))
                card = [string_at(external, part).strip()[:_CARD_CHARACTERS] for part in ("title", "description")]
            quoted = string_at(embed, "record", "uri") or string_at(embed, "record", "record", "uri")
            event.quote_of = reference(quoted) if f"/{POST}/" in quoted else ""
        if links:
            event.links = distinct_links(links)
        if self.langs and type(self.langs) is list:
            event.lang = language(string_at(self.langs[0]))
        hashtags = ["#" + tag.removeprefix("#") for tag in tags[:_MOST_TAGS] if tag and type(tag) is str]
        event.text = within_limit(_extended(self.text, card + hashtags))


def author_of(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]


def handle_in(value: str | None) -> str:
    return "" if value == _NO_HANDLE else optional_name(value, "handle")


def asks_to_hide(labels: Any) -> bool:
    """Of a list of labels. One may negate another."""
    found = [label for label in labels if type(label) is dict] if type(labels) is list else []
    return any(label.get("val") == _HIDE and not label.get("neg") for label in found)


# The Python SDK saves the same fields in snake case.
class Profile(msgspec.Struct, gc=False):
    did: str
    handle: str = ""
    followersCount: Count = None
    labels: Any = None

    def described(self) -> tuple[str, str, int]:
        return name(self.did, "did"), handle_in(self.handle), count(self.followersCount)


class DatedRecord(Record, gc=False):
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
        created = created if isinstance(created, str | int | float) else None
        event = Event(Kind.TWEET, seconds(indexed or created), name(self.uri, "id"))
        if indexed and (claimed := seconds_or_nan(str(created), None)) < event.time - IMPORTED:
            event.time = claimed
        event.user, event.handle, event.followers = (self.author or Profile(author_of(self.uri))).described()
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
