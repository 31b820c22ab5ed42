"""snscrape's JSON Lines, and twscrape's, which copies it."""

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
from .format import Context, Format
from .times import Time, seconds


class User(msgspec.Struct, gc=False, rename="camel"):
    username: str
    id: Name = None
    followers_count: Count = None

    def described(self) -> tuple[str, str, int]:
        return (
            name(self.id or self.username, "user"),
            optional_name(self.username, "handle"),
            count(self.followers_count),
        )


class Link(msgspec.Struct, gc=False):
    url: str | None = None


class Quoted(msgspec.Struct, gc=False):
    id: Name = None


class Tweet(msgspec.Struct, gc=False, rename="camel"):
    id: Name
    date: Time
    user: User
    content: str | None = None
    raw_content: str | None = None
    mentioned_users: list[User] | None = None
    retweeted_tweet: "Tweet | None" = None
    in_reply_to_tweet_id: Name = None
    quoted_tweet: Quoted | None = None
    links: list[Link | str] | None = None
    outlinks: list[str] | str | None = None  # in older versions
    lang: str | None = None
    source_label: str | None = None
    source: str | None = None

    def text(self) -> str:
        if self.raw_content is None and self.content is None:
            raise Unreadable("the text is missing")
        return unescaped(self.raw_content or self.content or "")

    def add_details(self, event: Event) -> None:
        event.lang = language(self.lang)
        if self.in_reply_to_tweet_id:
            event.reply_to = reference(self.in_reply_to_tweet_id)
        if self.quoted_tweet:
            event.quote_of = reference(self.quoted_tweet.id)
        if links := self.links or self.outlinks:
            links = links.split() if isinstance(links, str) else links
            event.links = distinct_links([link if isinstance(link, str) else link.url for link in links])


def _tweet(tweet: Tweet, _: Context) -> list[Event]:
    user, handle, followers = tweet.user.described()
    event = Event(Kind.TWEET, seconds(tweet.date), name(tweet.id, "id"), user, handle, "", followers)
    event.client = client_name(tweet.source_label or tweet.source)
    (tweet.retweeted_tweet or tweet).add_details(event)
    if original := tweet.retweeted_tweet:
        event.kind, event.text = Kind.RETWEET, original.text()
        event.ref_id, event.ref_time = name(original.id, "original's id"), seconds(original.date)
        event.ref_user, event.ref_handle, event.ref_followers = original.user.described()
    else:
        event.text = tweet.text()
        if users := tweet.mentioned_users:
            event.mentions = tuple([name(user.id or user.username, "user") for user in users])
        else:
            event.mentions = mentions_in(event.text)
    return [event]


def _is_tweet(record: dict[str, Any]) -> bool:
    has_text = "content" in record or "rawContent" in record
    return (
        "date" in record
        and "id" in record
        and has_text
        and isinstance(record.get("user"), dict)
        and "username" in record["user"]
    )


TWEETS = Format(
    "snscrape",
    _is_tweet,
    _tweet,
    msgspec.json.Decoder(Tweet),
)
