"""X's API v2: pages of results, stream lines, and tweets as twarc flattens them."""

import functools
import math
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
from .times import Time, id_time, optional_seconds, seconds


class Metrics(msgspec.Struct, gc=False):
    followers_count: Count = None
    retweet_count: Count = None
    repost_count: Count = None


class User(msgspec.Struct, gc=False):
    id: Name = None
    username: str = ""
    public_metrics: Metrics | None = None


class Link(msgspec.Struct, gc=False):
    url: str | None = None
    expanded_url: str | None = None


class Entities(msgspec.Struct, gc=False):
    mentions: list[User] | None = None
    urls: list[Link] | None = None


class Note(msgspec.Struct, gc=False):
    text: str | None = None
    entities: Entities | None = None


class Capture(msgspec.Struct, gc=False):
    url: str = ""


class Tweet(Note, gc=False):
    id: Name = None
    type: str = ""  # of a reference
    created_at: Time = None
    author_id: Name = None
    author: User | None = None
    username: str | None = None  # of its author
    note_tweet: Note | None = None
    note_post: Note | None = None
    public_metrics: Metrics | None = None
    referenced_tweets: "list[Tweet] | None" = None
    referenced_posts: "list[Tweet] | None" = None
    edit_history_tweet_ids: list[Name] | None = None
    edit_history_post_ids: list[Name] | None = None
    lang: str | None = None
    source: str | None = None
    tweet_count: int | None = None  # only in the answer to a request for counts

    def identity(self) -> str:
        """An edit has a new id, but is the same tweet."""
        history = self.edit_history_tweet_ids or self.edit_history_post_ids
        return name(history[0] if history else self.id, "id")

    def body(self) -> Note:
        return self.note_tweet or self.note_post or self

    def longest(self) -> str:
        return unescaped(self.body().text or self.text or "")

    def add_details(self, event: Event) -> None:
        for other in self.referenced_tweets or self.referenced_posts or ():
            if other.type == "replied_to":
                event.reply_to = reference(other.id)
            elif other.type == "quoted":
                event.quote_of = reference(other.id)
        if (entities := self.body().entities) and entities.urls:
            event.links = distinct_links([link.expanded_url or link.url for link in entities.urls])
        event.lang = language(self.lang)


class Includes(msgspec.Struct, gc=False):
    users: list[User] = []
    tweets: list[Tweet] = []
    posts: list[Tweet] = []


class Page(msgspec.Struct, gc=False):
    data: list[Tweet] | Tweet
    includes: Includes | None = None
    matching_rules: list[msgspec.Raw] | None = None
    capture: Capture | None = msgspec.field(default=None, name="__twarc")


class Flattened(Tweet, kw_only=True, gc=False):
    author_id: Name  # pyright: ignore[reportGeneralTypeIssues]
    matching_rules: list[msgspec.Raw] | None = None
    capture: Capture | None = msgspec.field(default=None, name="__twarc")


class _Reader:
    """Reads tweets with the help of what their page includes."""

    def __init__(self, record: Page | Flattened, includes: Includes | None) -> None:
        self.live = record.matching_rules is not None or bool(record.capture and "/stream" in record.capture.url)
        self.users, self.tweets = {}, {}
        if includes:
            for user in includes.users:
                self.users[user.id] = user
            for tweet in includes.tweets + includes.posts:
                self.tweets[tweet.id] = tweet

    @functools.cached_property
    def ids(self) -> dict[str, Name]:
        return {user.username.lower(): user.id for user in self.users.values()}

    def event(self, tweet: Tweet) -> Event:
        if tweet.tweet_count is not None:
            raise Unreadable("the record holds counts of tweets, not tweets")
        time = tweet.created_at
        if time is None and not math.isnan(built_in := id_time(name(tweet.id, "id"))):
            time = built_in
        user, handle, followers = self._author(tweet)
        event = Event(Kind.TWEET, seconds(time), tweet.identity(), user, handle, tweet.longest(), followers)
        event.client = client_name(tweet.source)
        for other in tweet.referenced_tweets or tweet.referenced_posts or ():
            if other.type in ("retweeted", "reposted"):
                return self._retweet(event, tweet, self.tweets.get(other.id, other))
        if tweet.text is None:
            raise Unreadable("the text is missing")
        event.mentions = self._mentions(tweet)
        tweet.add_details(event)
        if tweet.entities is None and not (tweet.referenced_tweets or tweet.referenced_posts):
            read_prefix(event)  # few fields were asked for, so only the text shows a retweet
        return event

    def _retweet(self, event: Event, tweet: Tweet, original: Tweet) -> Event:
        event.kind, event.ref_id = Kind.RETWEET, original.identity()
        event.ref_time = optional_seconds(original.created_at)
        if original.author_id or original.author or original.username:
            event.ref_user, event.ref_handle, event.ref_followers = self._author(original)
        elif event.text.startswith("RT @"):
            event.ref_user = next(iter(self._mentions(tweet)), "")
        read_prefix(event)
        event.text = original.longest() or event.text
        (tweet if original.text is None else original).add_details(event)
        if self.live and (metrics := original.public_metrics or tweet.public_metrics):
            event.ref_count = max(count(metrics.retweet_count), count(metrics.repost_count))
        return event

    def _author(self, tweet: Tweet) -> tuple[str, str, int]:
        user = tweet.author or self.users.get(tweet.author_id) or User()
        followers = count(user.public_metrics and user.public_metrics.followers_count)
        return (
            name(tweet.author_id or user.id or tweet.username, "author_id"),
            optional_name(user.username or tweet.username, "handle"),
            followers,
        )

    def _mentions(self, tweet: Tweet) -> tuple[str, ...]:
        if (entities := tweet.body().entities) and not entities.mentions:
            return ()
        users = (entities and entities.mentions) or [User(username=handle) for handle in mentions_in(tweet.longest())]
        return tuple([name(user.id or self.ids.get(user.username.lower(), user.username), "mention") for user in users])


def _page(page: Page, _: Context) -> list[Event]:
    reader = _Reader(page, page.includes)
    if isinstance(page.data, list):
        return each(lambda tweet: [reader.event(tweet)], page.data)
    return [reader.event(page.data)]


def _flattened(tweet: Flattened, _: Context) -> list[Event]:
    return [_Reader(tweet, None).event(tweet)]


def _is_page(record: dict[str, Any]) -> bool:
    """Other programs also keep their tweets under `data`."""
    data = record.get("data")
    first = next(iter(data), {}) if isinstance(data, list) else data
    if not isinstance(first, dict) or "text" in record:
        return False
    return (
        "tweet_count" in first or "includes" in record or "matching_rules" in record or _is_flattened(first) or not data
    )


def _is_flattened(record: dict[str, Any]) -> bool:
    of_tables = "time", "timestamp", "author.username", "referenced_tweets.retweeted.id"
    return record.keys() >= {"id", "text", "author_id"} and record.keys().isdisjoint(of_tables)


def _notice(record: dict[str, Any], context: Context) -> list[Event]:
    context.gaps += "disconnect" in str(record.get("errors")).lower()
    return []


class Compliance(msgspec.Struct, gc=False):
    event_at: Time = None
    tweet: Tweet | None = None
    user: User | None = None


def _is_compliance(record: dict[str, Any]) -> bool:
    """A line of a compliance stream, or of the results of a batch job for tweets."""
    data = record.get("data")
    if isinstance(data, dict) and len(data) == 1:
        return all(isinstance(notice, dict) and "event_at" in notice for notice in data.values())
    return record.get("action") == "delete" and record.keys() >= {"id", "reason"}


def _compliance(record: dict[str, Any], _: Context) -> list[Event]:
    if "data" not in record:
        time, tweet = msgspec.convert([record.get("redacted_at"), record["id"]], tuple[Time, Name])
        return [Event(Kind.DELETE, optional_seconds(time), ref_id=name(tweet, "id"))]
    ((action, notice),) = msgspec.convert(record["data"], dict[str, Compliance]).items()
    if action in ("delete", "drop"):
        return [Event(Kind.DELETE, seconds(notice.event_at), ref_id=name(notice.tweet and notice.tweet.id, "id"))]
    if action in ("user_delete", "user_protect", "user_suspend"):
        return [Event(Kind.ERASE, seconds(notice.event_at), user=name(notice.user and notice.user.id, "user"))]
    return []


COMPLIANCE = Format("X compliance", _is_compliance, _compliance)
PAGES = Format(
    "X API v2",
    _is_page,
    _page,
    msgspec.json.Decoder(Page),
)
FLATTENED = Format(
    "X API v2, flattened",
    _is_flattened,
    _flattened,
    msgspec.json.Decoder(Flattened),
)
NOTICES = Format(PAGES.name, lambda record: bool(record) and record.keys() <= {"errors", "meta", "__twarc"}, _notice)
