"""Retweets that a file marks only by their text: `RT @name: text`."""

import re

import xxhash

from ..events import Event, Kind

UNKNOWN = "rt:"  # begins the stand-in for an original's id
_PREFIX = re.compile(r"RT @(\w{1,64}(?:[.-][\w.-]{1,200}(?=:))?)(?: ?:)?(?:\s|$)")
_OPENING = 100  # characters that survive when `RT @name: ` and the text are cut to 140


def opening(text: str) -> str:
    """The part of a text that is the same in a tweet and in its retweets."""
    return " ".join(text.split())[:_OPENING]


def stand_in(author: str, text: str) -> str:
    """An id for an original that has none, shared by retweets of the same author and text."""
    return UNKNOWN + xxhash.xxh3_64_hexdigest(f"{author.lower()} {opening(text)}".encode())


def read_prefix(event: Event) -> bool:
    """If the text begins `RT @name`, make the event a retweet, and fill in what is not known of its original."""
    if not (found := _PREFIX.match(event.text)):
        return False
    event.kind, event.text, event.mentions = Kind.RETWEET, event.text[found.end() :], ()
    if event.ref_user:
        event.ref_handle = event.ref_handle or found[1]
    else:
        event.ref_user = found[1]
    if not event.ref_id:
        event.ref_id = stand_in(found[1], event.text)
    return True
