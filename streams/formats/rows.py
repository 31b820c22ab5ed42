"""A table's row to an event, whether the table is CSV, Parquet or flat JSON."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import xxhash

from ..events import Event, Kind
from .fields import (
    MAX_NAME,
    MISSING,
    UNNAMED,
    Unreadable,
    client_name,
    count,
    distinct_links,
    given,
    is_rounded,
    language,
    mentions_in,
    name,
    reference,
    unescaped,
)
from .format import Context
from .inference import PERMALINK
from .layout import Layout
from .native import OTHER_TYPES
from .retweets import read_prefix, stand_in
from .row_times import RowTimes
from .times import id_time
from .unwrap import plain_text

_YES = frozenset(("true", "t", "yes", "y", "1", "1.0", "retweet", "retweeted", "repost", "rt", "wahr", "vrai"))
_NO = frozenset(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"))
_QUOTE, _REPLY = frozenset(("quote", "quoted")), frozenset(("reply", "replied_to"))
_LINKED = re.compile(r"/status(?:es)?/([0-9]{1,20})")
_EXPANDED = re.compile(r"""expanded_url['"]: ?u?['"](http[^'"]+)""")
_MEDIA = re.compile(r"/status/[0-9]+/(?:photo|video)/")
_ADDRESS = re.compile(r"""https?://(?:[^\s|'"\],;]++|[,;](?!http|\s|$))++""")
_CODE = re.compile(r"[A-Za-z]{2,}(?:-\w+)*")
_LISTED = re.compile(r"(?<![\w.:-])(?![cu][('])[\w.:-]+(?:@[\w.-]+)?")  # R writes c("a", "b")
_REMEMBERED_ROWS = 1 << 18

DERIVED_IDS = "rows have no id, so each got one made from its time, author and text"
NO_AUTHORS = f"rows name no author, so all were given to one account, {UNNAMED}, which has no readers to surprise"
GARBLED = "texts had been opened in the wrong encoding and saved again, and were repaired"
ROUNDED_REFERENCES = "the ids of retweeted, answered or quoted tweets were rounded, and so were not used"


def _links(cell: str) -> tuple[str, ...]:
    """From a list of addresses, however it is separated, or from Twitter's entities."""
    if "{" in cell:
        links = [link.replace("\\/", "/") for link in _EXPANDED.findall(cell)]
        return distinct_links([link for link in links if not _MEDIA.search(link)])
    return distinct_links(_ADDRESS.findall(cell))


@functools.lru_cache(1 << 10)
def _labels(client: str, lang: str) -> tuple[str, str]:
    """Of a list of languages, the first."""
    found = _CODE.search(given(lang))
    return client_name(given(plain_text(client))), language(found and found[0])


class RowReader:
    """Reads the rows of one table, and notes in the context what it had to assume."""

    def __init__(self, layout: Layout, container: str, context: Context) -> None:
        self._layout, self._roles, self._context = layout, layout.roles, context
        self._label = f"{layout.dialect.name} ({container})"
        self._times = RowTimes(layout.day_first, context)
        self._has_authors = "user" in layout.roles or "handle" in layout.roles
        self._unnamed_retweets = Counter[bytes]()

    def read(self, picked: Sequence[str]) -> list[Event]:
        cells = self._layout.cells(picked)
        event = self._tweet(cells)
        if not self._read_retweet(event, cells):
            event.mentions = self._mentions(cells.mentions, event)
        if not event.id:
            event.id = self._derived_id(event)
        if self._label not in self._context.formats:
            self._context.formats[self._label] = None
            self._context.notes.update(dict.fromkeys(self._layout.notes))
        return [event]

    def _tweet(self, cells: Any) -> Event:
        id = cells.id
        if not (id.isdecimal() and len(id) < 20) and "id" in self._roles:
            id = name(self._id(id), "id")
        user, handle = self._user(cells.user, cells.handle)
        if not (user and id.isdecimal()) and (link := PERMALINK.fullmatch(id) or PERMALINK.fullmatch(cells.permalink)):
            id = name(link["id"] or link[0], "id") if id in ("", link[0]) else id
            user = user or name(link["handle"] or link["did"] or link["profile"] or UNNAMED, "user")
        if not user:
            if self._has_authors:
                raise Unreadable("the user is missing")
            user, self._context.notes[NO_AUTHORS] = UNNAMED, None
        time, text = self._times.own(cells.time, cells.zone, id), self._text(cells.text or cells.short_text)
        event = Event(Kind.TWEET, time, id, user, handle, text, count(cells.followers) if cells.followers else -1)
        if cells.client or cells.lang:
            event.client, event.lang = _labels(cells.client, cells.lang)
        if cells.reply_to not in MISSING:
            event.reply_to = self._reference(cells.reply_to, id)
        if cells.quote_of not in MISSING:
            event.quote_of = self._reference(cells.quote_of, id)
        if cells.links and "http" in cells.links:
            event.links = _links(cells.links)
        return event

    def _read_retweet(self, event: Event, cells: Any) -> bool:
        flag, original = cells.is_retweet.strip().lower(), cells.retweet_id and self._id(cells.retweet_id)
        if flag in OTHER_TYPES:
            raise Unreadable(f"a table can hold only tweets and retweets; write a {flag} in the native format")
        if original in ("", "0", "-1"):
            # Where a table marks its retweets, an unmarked `RT @name` is one that somebody typed.
            if flag not in _YES and (flag in _NO or "retweet_id" in self._roles or not event.text.startswith("RT @")):
                return False
            linked = _LINKED.search(cells.permalink)
            original, is_marked = linked[1] if linked and linked[1] != event.id else "", flag in _YES
        elif flag in _QUOTE or flag in _REPLY:  # one column has the other tweet's id, whichever kind it is
            setattr(event, "quote_of" if flag in _QUOTE else "reply_to", self._reference(original, event.id))
            return False
        elif self._layout.mixes_references and flag not in _YES and not event.text.startswith("RT @"):
            return False
        else:
            is_marked = True
        try:
            return self._read_original(event, cells, original, is_marked)
        except Unreadable as error:
            raise Unreadable(f"in a retweet, {error.reason}") from None

    def _read_original(self, event: Event, cells: Any, original: str, is_marked: bool) -> bool:
        if not original.isdecimal() and is_rounded(original):
            original, self._context.notes[ROUNDED_REFERENCES] = "", None
        event.ref_id = original and name(original, "original's id")
        user = "" if not cells.retweet_user.isdecimal() and is_rounded(cells.retweet_user) else cells.retweet_user
        event.ref_user, event.ref_handle = self._user(user, given(cells.retweet_handle))
        if not read_prefix(event) and not is_marked and not event.ref_id:
            event.ref_user = event.ref_handle = ""
            return False
        event.kind = Kind.RETWEET
        if cells.retweet_text and given(cells.retweet_text):
            event.text = self._text(cells.retweet_text)
        if not event.ref_id:
            if not event.text:
                raise Unreadable("the original has neither an id nor a text")
            event.ref_id = stand_in(event.ref_handle or event.ref_user, event.text)
        if "id" not in self._roles and (link := PERMALINK.fullmatch(cells.permalink)) and link["id"]:
            author = (link["handle"] or "").lower()
            if (
                author != (event.handle or event.user).lower()
                and author == (event.ref_handle or event.ref_user).lower()
            ):
                event.id, event.ref_id = "", link["id"]  # the link is the original's
        if cells.retweet_time:
            event.ref_time = self._times.original(cells.retweet_time)
        event.ref_followers = count(cells.retweet_followers) if cells.retweet_followers else -1
        if (
            math.isnan(event.ref_time)
            and self._times.is_confirmed
            and (built_in := id_time(event.ref_id)) <= event.time + 1
        ):
            event.ref_time = built_in // 1
        return True

    def _derived_id(self, event: Event) -> str:
        """The same in every file that has the row."""
        self._context.notes[DERIVED_IDS] = None
        text = unicodedata.normalize("NFC", " ".join(event.text.split()))
        key = f"{event.time:.3f} {event.user.lower()} {event.ref_id} {text}".encode()
        if event.kind == Kind.RETWEET and event.user == UNNAMED:  # two people may well retweet in the same second
            if len(self._unnamed_retweets) > _REMEMBERED_ROWS:
                self._unnamed_retweets.clear()
            self._unnamed_retweets[key := xxhash.xxh3_128_digest(key)] += 1
            key += b"%d" % self._unnamed_retweets[key]
        return "row:" + xxhash.xxh3_64_hexdigest(key)

    def _id(self, cell: str) -> str:
        if self._layout.has_prefixed_ids and cell[:1] == "x" and (digits := cell.lstrip("x")).isdecimal():
            return digits
        if cell.isdecimal() or not (cell := given(cell)):
            return cell
        return plain_text(cell)

    def _reference(self, cell: str, own_id: str) -> str:
        """Some tools put users in a column of this name, so the id must look like the row's own."""
        if not (cell := cell if cell.isdecimal() else self._id(cell)) or cell == "0":
            return ""
        if cell.isdecimal() and own_id.isdecimal() and len(cell) <= MAX_NAME:
            return cell
        if is_rounded(cell):
            self._context.notes[ROUNDED_REFERENCES] = None
        other = reference(cell)
        return other if other.isdecimal() == (own_id.isdecimal() or not own_id) and other[:1] not in "[{" else ""

    def _user(self, user: str, handle: str) -> tuple[str, str]:
        user = user if user.isdecimal() else user and self._id(user)
        if user.isdecimal() and handle.isidentifier() and len(user) + len(handle) <= MAX_NAME:
            return user, handle
        if not user and not handle:
            return "", ""
        handle = handle.strip()
        if "{" in (user[:1], handle[:1]):
            raise Unreadable("the user is a dict that cannot be read")
        handle = handle and name(handle if handle.isalnum() else plain_text(handle), "handle")
        return (name(user, "user"), handle) if user and not (handle and is_rounded(user)) else (handle, "")

    def _mentions(self, cell: str, event: Event) -> tuple[str, ...]:
        users = cell not in MISSING and "{" not in cell and _LISTED.findall(given(cell))
        if users and "".join(users).isalnum() and len(cell) <= MAX_NAME and not self._layout.has_prefixed_ids:
            return tuple(users)
        if users and not any(map(is_rounded, users)):
            return tuple([name(self._id(user), "mention") for user in users])
        return mentions_in(event.text, "." in (event.handle or event.user) or event.id.startswith("at:"))

    def _text(self, cell: str) -> str:
        if "<" in cell or cell[-1:] in "'\"":
            cell = plain_text(cell)
        if self._layout.is_garbled and not cell.isascii():
            import ftfy

            cell, self._context.notes[GARBLED] = ftfy.fix_encoding(cell), None
        if self._layout.has_escaped_newlines:
            cell = cell.replace("\\n", "\n")
        return unescaped(cell.replace("\r\n", "\n") if "\r" in cell else cell)
