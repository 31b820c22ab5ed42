"""Twitter's API v1.1: tweets from search or the stream, the stream's notices, and an account's own archive."""

from typing import Any

import msgspec

from ..events import Event, Kind
from .fields import (
    Count,
    Name,
    Unreadable,
    client_name,
    count,
    distinct_links,
    language,
    mentions_in,
    name,
    optional_name,
    reference,
    unescaped,
)
from .format import Context, Format, each
from .retweets import read_prefix
from .times import Time, optional_seconds, seconds

_AUTHORS = frozenset(("user", "user_id", "user_id_str", "screen_name", "user_screen_name", "username", "author"))


class User(msgspec.Struct, gc=False):
    id_str: Name = None
    id: Name = None
    screen_name: str | None = None
    followers_count: Count = None

    def key(self) -> str:
        key = self.id_str or self.id
        if type(key) is str and 1 < len(key) < 20 and key.isdecimal():
            return key
        return name(key if key and key not in ("-1", "0") else self.screen_name, "user")  # those two stand for no id


class Link(msgspec.Struct, gc=False):
    url: str | None = None
    expanded_url: str | None = None


class Entities(msgspec.Struct, gc=False):
    user_mentions: list[User] | None = None
    urls: list[Link] | None = None


class Body(msgspec.Struct, gc=False):
    text: str | None = None
    full_text: str | None = None
    entities: Entities | None = None
    extended_tweet: "Body | None" = None
    in_reply_to_status_id_str: Name = None
    in_reply_to_status_id: Name = None
    quoted_status_id_str: Name = None
    quoted_status_id: Name = None
    lang: str | None = None
    source: str | None = None

    def longest(self) -> str:
        body = self.extended_tweet or self
        text = body.full_text or body.text or self.text
        if text is None:
            raise Unreadable("the text is missing")
        return unescaped(text)

    def mentions(self) -> tuple[str, ...]:
        entities = (self.extended_tweet or self).entities
        if entities is None or entities.user_mentions is None:
            return mentions_in(self.longest())
        return tuple(map(User.key, entities.user_mentions))

    def add_details(self, event: Event) -> None:
        if answered := self.in_reply_to_status_id_str or self.in_reply_to_status_id:
            event.reply_to = reference(answered)
        if quoted := self.quoted_status_id_str or self.quoted_status_id:
            event.quote_of = reference(quoted)
        if (entities := (self.extended_tweet or self).entities) and entities.urls:
            event.links = distinct_links([link.expanded_url or link.url for link in entities.urls])
        event.lang = language(self.lang)


class Tweet(Body, kw_only=True, gc=False):
    user: User
    created_at: Time
    id_str: Name = None
    id: Name = None
    timestamp_ms: Time = None  # only the stream adds it
    retweet_count: Count = None
    retweeted_status: "Tweet | None" = None


def _event(tweet: Tweet) -> Event:
    user, time = tweet.user, seconds(tweet.timestamp_ms or tweet.created_at)
    event = Event(
        Kind.TWEET, time, name(tweet.id_str or tweet.id, "id"), user.key(), optional_name(user.screen_name, "handle")
    )
    event.followers, event.client = count(user.followers_count), client_name(tweet.source)
    (tweet.retweeted_status or tweet).add_details(event)
    if original := tweet.retweeted_status:
        event.kind, event.text, author = Kind.RETWEET, original.longest(), original.user
        event.ref_id, event.ref_time = (
            name(original.id_str or original.id, "original's id"),
            seconds(original.created_at),
        )
        event.ref_user, event.ref_handle = author.key(), optional_name(author.screen_name, "handle")
        event.ref_followers = count(author.followers_count)
        if tweet.timestamp_ms:
            event.ref_count = count(original.retweet_count)
    else:
        event.text, event.mentions = tweet.longest(), tweet.mentions()
        if tweet.entities is None and tweet.retweet_count is None:  # a script kept only a few of the fields
            read_prefix(event)
    return event


class Search(msgspec.Struct):
    statuses: list[Tweet]


class OwnTweet(Body, kw_only=True, gc=False):
    id_str: str
    created_at: Time
    user: None = None  # or it would be a tweet from the API


class Archived(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    tweet: OwnTweet


def _own_tweet(tweet: OwnTweet, context: Context) -> list[Event]:
    event = Event(Kind.TWEET, seconds(tweet.created_at), name(tweet.id_str, "id"), *context.owner, tweet.longest())
    event.mentions, event.client = tweet.mentions(), client_name(tweet.source)
    tweet.add_details(event)
    author = event.mentions[0] if event.mentions else ""
    if read_prefix(event) and author:
        event.ref_user, event.ref_handle = author, event.ref_user
    return [event]


def _is_own_tweet(tweet: Any) -> bool:
    return (
        isinstance(tweet, dict) and tweet.keys() >= {"id_str", "full_text", "entities"} and _AUTHORS.isdisjoint(tweet)
    )


def _is_tweet(record: dict[str, Any]) -> bool:
    user = record.get("user")
    if "created_at" not in record or not isinstance(user, dict) or "_json" in record:
        return False
    has_text = "text" in record or "full_text" in record
    return has_text and ("id_str" in record or "id" in record) and ("screen_name" in user or "id_str" in user)


class Status(msgspec.Struct):
    id_str: str | None = None
    id: Name = None
    user_id_str: str | None = None


class Deletion(msgspec.Struct):
    status: Status
    timestamp_ms: Time = None


class Limit(msgspec.Struct):
    track: int


class Notice(msgspec.Struct):
    delete: Deletion | None = None
    limit: Limit | None = None
    disconnect: dict[str, msgspec.Raw] | None = None
    scrub_geo: dict[str, msgspec.Raw] | None = None
    warning: dict[str, msgspec.Raw] | None = None
    status_withheld: dict[str, msgspec.Raw] | None = None
    user_withheld: dict[str, msgspec.Raw] | None = None


_NOTICES = frozenset(Notice.__struct_fields__)


def _notice(notice: Notice, context: Context) -> list[Event]:
    if notice.delete:
        status, time = notice.delete.status, optional_seconds(notice.delete.timestamp_ms)
        user = optional_name(status.user_id_str, "user")
        return [Event(Kind.DELETE, time, user=user, ref_id=name(status.id_str or status.id, "id"))]
    if notice.limit:
        # The total runs from the start of a connection. A small fall is disorder; a large one is a new connection.
        total = max(count(notice.limit.track), 0)
        if total < context.limit_total / 2:
            context.limit_total = 0
        context.missed += max(total - context.limit_total, 0)
        context.limit_total = max(total, context.limit_total)
    elif notice.disconnect:
        context.gaps, context.limit_total = context.gaps + 1, 0
    elif notice == Notice():
        raise Unreadable("the notice is empty")
    return []


TWEETS = Format(
    "Twitter v1.1",
    _is_tweet,
    lambda tweet, _: [_event(tweet)],
    msgspec.json.Decoder(Tweet),
)
SEARCHES = Format(
    TWEETS.name,
    lambda record: isinstance(record.get("statuses"), list),
    lambda search, _: each(lambda tweet: [_event(tweet)], search.statuses),
    msgspec.json.Decoder(Search),
)
NOTICES = Format(
    TWEETS.name,
    lambda record: any(isinstance(record[kind], dict) for kind in _NOTICES & record.keys()),
    _notice,
    msgspec.json.Decoder(Notice),
)
ACCOUNT_ARCHIVE = Format(
    "account archive",
    lambda record: len(record) == 1 and _is_own_tweet(record.get("tweet")),
    lambda archived, context: _own_tweet(archived.tweet, context),
    msgspec.json.Decoder(Archived),
)
BARE_ACCOUNT_ARCHIVE = Format(  # as it was until 2019
    ACCOUNT_ARCHIVE.name, _is_own_tweet, lambda record, context: _own_tweet(msgspec.convert(record, OwnTweet), context)
)
