"""Tables: the names that columns go by. A new kind of table needs only its names added here."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from .fields import shown

# The usual names for each role, the most trusted first. Case, spaces and punctuation are ignored.
NAMES = {
    "id": "id_str status_id tweet_id tweet_id_str post_id uri post_uri id",
    "time": "timestamp_ms timestamp_utc created_at tweet_created_at created datetime tweet_time timestamp time"
    " date_created posted_at published date tweet_date post_date creation_date created_time record.created_at"
    " indexed_at",
    "text": "extended_tweet.full_text full_text text tweet_text raw_content content tweet body message tweet_content"
    " post_text record.text",
    "user": "user_id_str author_id from_user_id_str user_id from_user_id account_id uid author_did user_did did user",
    "handle": "screen_name user_screen_name author.username author.screen_name from_user from_user_name handle"
    " author_handle user_handle username user.username user.handle author user account",
    "followers": "followers_count user_followers_count author.public_metrics.followers_count user_followers"
    " from_user_followercount follower_count author_followers author_followers_count followers",
    "mentions": "mentions_user_id mentioned_ids mentioned_user_dids entities.mentions mentions",
    "is_retweet": "is_retweet is_rt is_repost tweet_type sourcetweet_type referenced_tweet_type referenced_tweets_type"
    " type",
    "retweet_id": "referenced_tweets.retweeted.id retweeted_status.id_str retweet_status_id retweeted_status_id"
    " retweeted_id retweet_of.id retweet_of retweet_tweetid retweeted_tweet_id retweet_id reweet_id original_id",
    "retweet_user": "retweeted_status.user.id_str retweeted_status.user.id retweeted_user_id retweet_user_id"
    " retweet_of.user retweet_user retweet_or_quote_user_id sourcetweet_author_id retweeted_tweet.author.id"
    " retweeted_tweet.user.id",
    "retweet_handle": "retweeted_status.user.screen_name retweeted_username retweet_screen_name retweeted_user"
    " retweet_of.handle retweet_or_quote_screen_name retweeted_tweet.author.username retweeted_tweet.user.username"
    " retweeted_status_screen_name original_author",
    "retweet_time": "retweeted_status.created_at retweet_created_at retweeted_timestamp_utc retweet_of.time"
    " retweet_time retweeted_status_timestamp retweeted_tweet.created_at",
    "retweet_text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text retweeted_status.text"
    " retweet_of.text retweet_text sourcetweet_text retweeted_tweet.text",
    "retweet_followers": "retweeted_status.user.followers_count retweet_followers_count retweet_of.followers",
    "reply_to": "in_reply_to_status_id_str in_reply_to_status_id referenced_tweets.replied_to.id reply_to_status_id"
    " in_reply_to_tweet_id to_tweetid to_post_uri reply_to_sid reply_to_id in_reply_to_id reply_parent in_reply_to"
    " reply_to",
    "quote_of": "quoted_status_id_str quoted_status_id referenced_tweets.quoted.id quoted_tweet_id quoted_tweet_tweetid"
    " quoted_id quoted_uri quote_id quote_of",
    "links": "urls_expanded_url expanded_urls entities.urls links outlinks urls entities_str entities",
    "client": "client source_name source_label tweet_client_name status_source source",
    "lang": "lang tweet_language language langs",
    "zone": "timezone tz",
    "permalink": "link",
    # These stand by for when the time is only a clock, and the text is empty.
    "date": "date tweet_date",
    "short_text": "full_text text",
}
# These hold the other tweet's id for quotes and replies too.
ANY_REFERENCE = "retweet_or_quote_id sourcetweet_id referenced_tweet_id referenced_tweets_id"
NAMES["retweet_id"] += f" {ANY_REFERENCE}"
ROLES = tuple(NAMES)[:-2]


class Dialect(NamedTuple):
    name: str
    marks: str  # columns that give it away


TWARC = Dialect("twarc-csv", "referenced_tweets.retweeted.id author_id")
RTWEET = Dialect("rtweet", "status_id screen_name")
DIALECTS = (
    TWARC,
    RTWEET,
    Dialect("twarc 1", "retweet_or_quote_id tweet_type"),
    Dialect("TAGS", "id_str from_user"),
    Dialect("gazouilloire", "timestamp_utc user_screen_name"),
    Dialect("Tweets of Congress", "screen_name user_id time link"),
    Dialect("World Cup 2014", "uid created is_rt"),
    Dialect("table", ""),
)


@functools.lru_cache(1 << 12)
def plain(column: str) -> str:
    return re.sub(r"[\W_]+", "", column).lower()


PLAIN_NAMES = {role: dict.fromkeys(map(plain, names.split())) for role, names in NAMES.items()}


def has_role(column: str, role: str) -> bool:
    return plain(column) in PLAIN_NAMES[role]


def dialect_of(header: Sequence[str]) -> Dialect:
    present = set(map(plain, header))
    return next(dialect for dialect in DIALECTS if present.issuperset(map(plain, dialect.marks.split())))


def listed(header: Sequence[str]) -> str:
    return ", ".join(map(shown, header[:8])) + ("..." if len(header) > 8 else "") or "none"
