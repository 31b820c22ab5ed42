"""One JSON record of any known format, to events."""

import re
from typing import Any

import msgspec

from ..events import Event
from . import bluesky, flat, mastodon, native, snscrape, twitter_v1, twitter_v2
from .fields import MAX_RECORD, NOT_UTF8, TOO_LONG, Unreadable
from .format import Context, Format

FORMATS = (  # the first to claim a record reads it; if none does, it is taken for a row of a table
    bluesky.V1,
    bluesky.V2,
    twitter_v1.TWEETS,
    twitter_v1.SEARCHES,
    twitter_v1.NOTICES,
    twitter_v1.ACCOUNT_ARCHIVE,
    native.NATIVE,
    twitter_v2.PAGES,
    twitter_v2.FLATTENED,
    twitter_v2.NOTICES,
    mastodon.STATUSES,
    snscrape.TWEETS,
)
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN')
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|\\)", re.IGNORECASE)


def _mended(data: bytes) -> bytes:
    """Without a byte-order mark, Python's NaN, or the half emoji that Twitter left wherever it cut a text short."""
    if b"NaN" in data:
        data = _STRING_OR_NAN.sub(lambda found: found[0] if found[0] != b"NaN" else b"null", data)
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data.removeprefix(b"\xef\xbb\xbf"))


class Parser:
    """Reads the records of one file or connection. It is quicker than `parse_record`, and keeps a `Context`."""

    def __init__(self, context: Context | None = None) -> None:
        self.context = context or Context()
        self._last: Format | None = None  # the next record is most likely the same

    def parse(self, data: bytes) -> list[Event]:
        if len(data) > MAX_RECORD:
            raise Unreadable(TOO_LONG)
        if (last := self._last) and last.decoder:
            try:
                return last.events(last.decoder.decode(data), self.context)
            except (ValueError, RecursionError):
                pass
        try:
            return self._recognise(data)
        except msgspec.ValidationError as error:
            raise Unreadable(f"a field is wrong ({str(error)[:200]})") from None
        except msgspec.DecodeError as error:
            cut = "truncated" in str(error)
            raise Unreadable("the record is cut off" if cut else "the record is not valid JSON") from None
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None
        except RecursionError:
            raise Unreadable("the record is nested too deeply") from None

    def _recognise(self, data: bytes) -> list[Event]:
        try:
            record: Any = msgspec.json.decode(data)
        except msgspec.DecodeError:
            record = msgspec.json.decode(data := _mended(data))
        if not isinstance(record, dict):
            raise Unreadable("the record is not a JSON object")
        format = next((format for format in FORMATS if format.claims(record)), None)
        if format is None or flat.has_chosen_columns(record, self.context):
            format, record = flat.format_of(record, self.context)
        else:
            self.context.formats[format.name] = None
            record = format.decoder.decode(data) if format.decoder else record
        self._last = format
        return format.events(record, self.context)


def parse_record(data: bytes) -> list[Event]:
    """The events in one JSON message: none for a notice, many for a page. Raises `Unreadable`."""
    return Parser().parse(data)
