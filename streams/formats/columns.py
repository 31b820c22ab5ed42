"""Tables: which column holds what. A new kind of table needs only its names added here."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .fields import Unreadable, shown

# The usual names for each role, the most trusted first. Case, spaces and punctuation are ignored.
NAMES = {
    "id": "id_str status_id tweet_id post_id id uri",
    "time": "timestamp_ms timestamp_utc created_at tweet_created_at created datetime tweet_time timestamp time"
    " date_created posted_at published date",
    "text": "extended_tweet.full_text full_text text tweet_text raw_content content tweet body message",
    "user": "user_id_str author_id from_user_id_str user_id from_user_id account_id uid user",
    "handle": "screen_name user_screen_name author.username from_user from_user_name handle author_handle username"
    " user.username author user account",
    "followers": "followers_count user_followers_count author.public_metrics.followers_count user_followers"
    " from_user_followercount follower_count author_followers followers",
    "mentions": "mentions_user_id mentioned_ids entities.mentions mentions",
    "is_retweet": "is_retweet is_rt is_repost tweet_type type",
    "retweet_id": "referenced_tweets.retweeted.id retweeted_status.id_str retweet_status_id retweeted_status_id"
    " retweeted_id retweet_of.id retweet_of retweet_tweetid retweeted_tweet_id retweet_id original_id",
    "retweet_user": "retweeted_status.user.id_str retweeted_status.user.id retweeted_user_id retweet_user_id"
    " retweet_of.user retweet_user",
    "retweet_handle": "retweeted_status.user.screen_name retweeted_username retweet_screen_name retweeted_user"
    " retweet_of.handle",
    "retweet_time": "retweeted_status.created_at retweet_created_at retweeted_timestamp_utc retweet_of.time"
    " retweet_time",
    "retweet_text": "retweeted_status.extended_tweet.full_text retweeted_status.full_text retweeted_status.text"
    " retweet_of.text retweet_text",
    "retweet_followers": "retweeted_status.user.followers_count retweet_followers_count retweet_of.followers",
    "reply_to": "in_reply_to_status_id_str in_reply_to_status_id referenced_tweets.replied_to.id reply_to_status_id"
    " in_reply_to_tweet_id in_reply_to_tweetid to_tweetid reply_to_id in_reply_to_id reply_parent in_reply_to reply_to",
    "quote_of": "quoted_status_id_str quoted_status_id referenced_tweets.quoted.id quoted_tweet_id quoted_tweet_tweetid"
    " quoted_id quote_id quote_of",
    "links": "urls_expanded_url expanded_urls entities.urls links outlinks urls entities_str",
    "client": "client source_name source_label tweet_client_name source",
    "lang": "lang tweet_language language langs",
    # These stand by for when the time is only a clock, the text is empty, and the original's id is only in a link.
    "date": "date",
    "short_text": "full_text text",
    "link": "link",
}
ROLES = tuple(NAMES)[:-3]
NEEDED = ("id", "time", "user", "text")


class Dialect(NamedTuple):
    name: str
    marks: str  # columns that give it away
    id_prefix: str = ""  # put before ids to keep spreadsheets from rounding them
    newline: str = ""  # written in place of one


DIALECTS = (
    Dialect("twarc-csv", "referenced_tweets.retweeted.id author_id", newline="\\n"),
    Dialect("rtweet", "status_id screen_name", id_prefix="x"),
    Dialect("TAGS", "id_str from_user"),
    Dialect("gazouilloire", "timestamp_utc user_screen_name"),
    Dialect("Tweets of Congress", "screen_name user_id time link"),
    Dialect("World Cup 2014", "uid created is_rt"),
    Dialect("table", ""),
)


def plain(column: str) -> str:
    return re.sub(r"[\W_]+", "", column).lower()


_PLAIN_NAMES = {role: [plain(name) for name in names.split()] for role, names in NAMES.items()}


def dialect_of(header: Sequence[str]) -> Dialect:
    present = set(map(plain, header))
    return next(dialect for dialect in DIALECTS if present.issuperset(map(plain, dialect.marks.split())))


def find_roles(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """The column of each role that the table has."""
    names, roles = [plain(column) for column in header], {}
    for role, column in chosen.items():
        if plain(column) not in names:
            raise Unreadable(f"there is no column {shown(column)} among {listed(header)}")
        roles[role] = header.index(column) if column in header else names.index(plain(column))
    for role, usual in _PLAIN_NAMES.items():
        found = (names.index(name) for name in usual if name in names)
        if role not in roles and (column := next((n for n in found if n not in roles.values()), None)) is not None:
            roles[role] = column
    if missing := [role for role in NEEDED if role not in roles and not (role == "user" and "handle" in roles)]:
        raise Unreadable(
            f"there is no column for the {' or '.join(missing)} among {listed(header)};"
            f" name one with --column {missing[0]}=NAME"
        )
    if twice := [header[column] for column in roles.values() if header.count(header[column]) > 1]:
        raise Unreadable(f"two columns are named {shown(twice[0])}; rename one")
    return roles


def listed(header: Sequence[str]) -> str:
    return ", ".join(map(shown, header[:8])) + ("..." if len(header) > 8 else "") or "none"
