"""Nested formats that need no code of their own: a map says where each field of the native format is."""

import re
from typing import Any

import msgspec

from ..events import Event
from . import native
from .fields import distinct_links, found_at
from .format import Context, Format

# Each field's paths, of which the first that is present counts.
X_GRAPHQL = {
    "id": "edit_control.edit.initial_tweet_id edit_control.initial_tweet_id rest_id legacy.id_str",
    "time": "legacy.created_at",
    "user": "legacy.user_id_str core.user_results.result.rest_id",
    "handle": "core.user_results.result.core.screen_name core.user_results.result.legacy.screen_name",
    "followers": "core.user_results.result.legacy.followers_count"
    " core.user_results.result.relationship_counts.followers",
    "text": "note_tweet.note_tweet_results.result.text legacy.full_text",
    "mentions": "note_tweet.note_tweet_results.result.entity_set.user_mentions.id_str"
    " legacy.entities.user_mentions.id_str",
    "links": "note_tweet.note_tweet_results.result.entity_set.urls.expanded_url legacy.entities.urls.expanded_url",
    "reply_to": "legacy.in_reply_to_status_id_str",
    "quote_of": "legacy.quoted_status_id_str",
    "client": "source legacy.source",
    "lang": "legacy.lang",
    "retweet_of": "legacy.retweeted_status_result.result.tweet legacy.retweeted_status_result.result",
}
GNIP = {
    "id": "id",
    "time": "postedTime",
    "user": "actor.id",
    "handle": "actor.preferredUsername",
    "followers": "actor.followersCount",
    "text": "long_object.body body",
    "mentions": "long_object.twitter_entities.user_mentions.id_str twitter_entities.user_mentions.id_str",
    "links": "long_object.twitter_entities.urls.expanded_url twitter_entities.urls.expanded_url",
    "reply_to": "inReplyTo.link",
    "quote_of": "twitter_quoted_status.id",
    "client": "generator.displayName",
    "lang": "twitter_lang",
    "retweet_of": "object",
}
_IDS = ("id", "user", "reply_to", "quote_of")
_BEFORE_ID = re.compile(r".*[:/]")  # GNIP has `id:twitter.com:12`, or a link


class _FieldMap:
    def __init__(self, fields: dict[str, str], marker: str) -> None:
        self._paths = {field: [path.split(".") for path in paths.split()] for field, paths in fields.items()}
        self._marker = marker  # a key that tells an embedded original from other things in its place

    def _fields(self, record: dict[str, Any]) -> dict[str, Any]:
        fields = {}
        for field, paths in self._paths.items():
            for path in paths:
                if (value := found_at(record, path)) is not None:
                    fields[field] = _BEFORE_ID.sub("", value) if field in _IDS and type(value) is str else value
                    break
        return fields

    def events(self, record: dict[str, Any], context: Context) -> list[Event]:
        fields = self._fields(record)
        original = fields.pop("retweet_of", None)
        if type(original) is dict and self._marker in original:
            fields["retweet_of"] = self._fields(original)
        events = native.NATIVE.events(msgspec.convert(fields, native.Record), context)
        for event in events:
            event.links = distinct_links(event.links)
        return events


_GNIP_POSTS = _FieldMap(GNIP, "actor")


def _gnip(record: dict[str, Any], context: Context) -> list[Event]:
    if record["verb"] in ("post", "share"):
        return _GNIP_POSTS.events(record, context)
    if record["verb"] == "delete":
        deleted = _BEFORE_ID.sub("", str(found_at(record, ["object", "id"]) or ""))
        return native.NATIVE.events(native.Record(type="delete", id=deleted), context)
    return []


GRAPHQL_TWEETS = Format(
    "X GraphQL",
    lambda record: type(legacy := record.get("legacy")) is dict and "full_text" in legacy,
    _FieldMap(X_GRAPHQL, "legacy").events,
)
GNIP_ACTIVITIES = Format("GNIP", lambda record: "verb" in record and type(record.get("actor")) is dict, _gnip)
