"""A table's row to an event, whether the table is CSV, Parquet or flat JSON."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from ..events import Event, Kind
from .columns import NAMES, dialect_of, find_roles
from .fields import (
    MISSING,
    NOT_UTF8,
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
from .format import Context
from .native import OTHER_TYPES
from .retweets import read_prefix
from .times import id_time, lacks_zone, optional_seconds, seconds

Cells: Any = msgspec.defstruct("Cells", list(NAMES), gc=False)

_YES = frozenset(("true", "t", "yes", "y", "1", "1.0", "retweet", "retweeted", "repost", "rt", "wahr", "vrai"))
_NO = frozenset(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"))
_LINKED = re.compile(r"/status(?:es)?/([0-9]{1,20})")
_CLOCK_ALONE = re.compile(r"\d\d?:\d\d")
_EXPANDED = re.compile(r"""expanded_url['"]: ?u?['"](http[^'"]+)""")
_ADDRESS = re.compile(r"""https?://(?:(?![,;]http)[^\s|'"\]])+""")
_CODE = re.compile(r"[A-Za-z]{2,}(?:-\w+)*")
_LISTED = re.compile(r"[\w.:-]+(?:@[\w.-]+)?")


def _given(cell: str) -> str:
    return "" if (cell := cell.strip()) in MISSING else cell


def _links(cell: str) -> tuple[str, ...]:
    """From a list of addresses, however it is separated, or from Twitter's entities."""
    if "{" in cell:
        return distinct_links(_EXPANDED.findall(cell.replace("\\/", "/").split('"media"')[0]))
    return distinct_links(_ADDRESS.findall(cell))


@functools.lru_cache(1 << 10)
def _language(cell: str) -> str:
    """The first, where the cell has a list."""
    found = _CODE.search(_given(cell))
    return language(found and found[0])


class Layout:
    """How to read the rows under one header."""

    def __init__(self, header: Sequence[str], chosen: Mapping[str, str]) -> None:
        self.roles, self.dialect = find_roles(header, chosen), dialect_of(header)
        self.day_first: bool | None = None
        self.columns = list(self.roles.values())
        self.pick = itemgetter(*self.columns)  # from a whole row, the cells that `event` takes
        order = list(self.roles)
        self._arranged = itemgetter(*(order.index(role) if role in order else -1 for role in NAMES))

    def cells(self, picked: Sequence[str]) -> Any:
        cells = Cells(*self._arranged((*picked, "")))
        if cells.date and _CLOCK_ALONE.match(cells.time):
            cells.time = f"{cells.date} {cells.time}"
        return cells

    def event(self, picked: Sequence[str]) -> Event:
        try:
            "".join(picked).encode()
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None
        cells = self.cells(picked)
        event = Event(Kind.TWEET, seconds(cells.time, self.day_first), name(self._id(cells.id), "id"))
        event.user, event.handle = self._user(cells.user, cells.handle)
        if not event.user:
            raise Unreadable("the user is missing")
        event.text, event.followers = self._text(cells.text or cells.short_text), count(cells.followers)
        event.client, event.lang = client_name(_given(cells.client)), _language(cells.lang)
        if cells.reply_to:
            event.reply_to = self._reference(cells.reply_to, event.id)
        if cells.quote_of:
            event.quote_of = self._reference(cells.quote_of, event.id)
        if "http" in cells.links:
            event.links = _links(cells.links)
        if not self._read_retweet(event, cells):
            if "mentions" in self.roles and "{" not in cells.mentions:
                event.mentions = tuple([name(self._id(m), "mention") for m in _LISTED.findall(_given(cells.mentions))])
            else:
                event.mentions = mentions_in(event.text)
        return event

    def _read_retweet(self, event: Event, cells: Any) -> bool:
        flag, original = cells.is_retweet.strip().lower(), self._id(cells.retweet_id)
        if flag in OTHER_TYPES:
            raise Unreadable(f"a table can hold only tweets and retweets; write a {flag} in the native format")
        if original in ("", "0", "-1"):
            # Where a table marks its retweets, an unmarked `RT @name` is one that somebody typed.
            if flag not in _YES and (flag in _NO or "retweet_id" in self.roles or not event.text.startswith("RT @")):
                return False
            linked = _LINKED.search(cells.link)
            original = linked[1] if linked and linked[1] != event.id else ""
        event.ref_id = optional_name(original, "original's id")
        event.ref_user, event.ref_handle = self._user(cells.retweet_user, _given(cells.retweet_handle))
        if not read_prefix(event) and not event.ref_id:
            if flag in _YES:
                raise Unreadable("the retweet has neither its original's id nor `RT @name` in its text")
            event.ref_user = event.ref_handle = ""
            return False
        event.kind, event.text = (
            Kind.RETWEET,
            self._text(_given(cells.retweet_text) and cells.retweet_text) or event.text,
        )
        event.ref_time = optional_seconds(_given(cells.retweet_time), self.day_first)
        event.ref_followers = count(cells.retweet_followers)
        if (
            math.isnan(event.ref_time)
            and abs(id_time(event.id) - event.time) < 2
            and id_time(event.ref_id) <= event.time + 1
        ):
            event.ref_time = id_time(event.ref_id) // 1
        return True

    def _id(self, cell: str) -> str:
        if cell.isdecimal() or not (cell := _given(cell)):
            return cell
        return cell[1:] if cell[:1] == self.dialect.id_prefix and cell[1:].isdecimal() else cell

    def _reference(self, cell: str, own_id: str) -> str:
        """Some tools put users in a column of this name, so the id must look like the row's own."""
        other = reference(self._id(cell))
        return other if other.isdecimal() == own_id.isdecimal() and other[:1] not in "[{" and other != "0" else ""

    def _user(self, user: str, handle: str) -> tuple[str, str]:
        user, handle = self._id(user), handle.strip()
        handle = handle and name(handle, "handle")
        return (name(user, "user"), handle) if user else (handle, "")

    def _text(self, cell: str) -> str:
        if self.dialect.newline:
            cell = cell.replace(self.dialect.newline, "\n")
        return unescaped(cell.replace("\r\n", "\n"))

    def describe(self, picked: Sequence[str], container: str, context: Context) -> None:
        """Note what the first good row shows."""
        if (label := f"{self.dialect.name} ({container})") not in context.formats:
            context.formats[label] = None
            context.zoneless |= lacks_zone(self.cells(picked).time)


def as_cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else str(value)
