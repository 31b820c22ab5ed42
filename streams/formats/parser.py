"""One JSON record of any known format, to events."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from ..events import Event
from . import bluesky, field_maps, flat, jetstream, mastodon, native, snscrape, twitter_v1, twitter_v2
from .fields import MAX_RECORD, NOT_UTF8, TOO_LONG, Unreadable
from .format import Context, Format, each
from .unwrap import is_data_frame, mended, records_in, simplified

FORMATS = (  # the first to claim a record reads it; if none does, it is a wrapper or a row of a table
    jetstream.V1,
    jetstream.V2,
    twitter_v1.TWEETS,
    twitter_v1.SEARCHES,
    twitter_v1.NOTICES,
    twitter_v1.ACCOUNT_ARCHIVE,
    twitter_v1.BARE_ACCOUNT_ARCHIVE,
    native.NATIVE,
    twitter_v2.COMPLIANCE,
    twitter_v2.PAGES,
    twitter_v2.FLATTENED,
    twitter_v2.NOTICES,
    mastodon.STATUSES,
    mastodon.STREAMED,
    snscrape.TWEETS,
    bluesky.POSTS,
    bluesky.FEED_ITEMS,
    field_maps.GRAPHQL_TWEETS,
    field_maps.GNIP_ACTIVITIES,
)
_BETWEEN_TWEETS = twitter_v1.NOTICES, twitter_v2.NOTICES  # the record after one of these is most likely a tweet again


@contextmanager
def explained() -> Iterator[None]:
    """Turn a decoder's errors into `Unreadable`."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise Unreadable(f"a field is wrong ({str(error)[:200]})") from None
    except msgspec.DecodeError as error:
        cut = "truncated" in str(error)
        raise Unreadable("the record is cut off" if cut else "the record is not valid JSON") from None
    except UnicodeError:
        raise Unreadable(NOT_UTF8) from None
    except RecursionError:
        raise Unreadable("the record is nested too deeply") from None


def _claimant(record: dict[str, Any]) -> Format | None:
    for format in FORMATS:
        if format.claims(record):
            return format
    return None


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
        with explained():
            try:
                value = msgspec.json.decode(data)
            except msgspec.DecodeError:
                if (better := mended(data)) == data:
                    raise
                value, data = msgspec.json.decode(better), b""
            if data and type(value) is dict and (format := _claimant(value)) and not is_data_frame(value):
                with suppress(msgspec.ValidationError):
                    return self._read(value, format, data)
            return each(self.read, self.unwrapped(value))

    def unwrapped(self, value: Any) -> list[Any]:
        """The records in a decoded value."""
        return records_in(value, self.is_record)

    def read(self, record: Any) -> list[Event]:
        """The events of one decoded record."""
        if type(record) is not dict:
            raise Unreadable("the record is not a JSON object")
        with explained():
            try:
                return self._read(record, _claimant(record))
            except msgspec.ValidationError:
                record = simplified(record)
                return self._read(record, _claimant(record))

    def is_record(self, record: dict[str, Any]) -> bool:
        """Whether this is a tweet, a page or a notice, and not a wrapper around some."""
        return bool(_claimant(record)) or flat.is_row(record, self.context)

    def _read(self, record: Any, format: Format | None, data: bytes = b"") -> list[Event]:
        """`data` is the record as JSON, if that is at hand."""
        if format is None or flat.has_chosen_columns(record, self.context):
            format, record = flat.format_of(record, self.context)
        else:
            self.context.formats[format.name] = None
            record = format.decoder.decode(data or msgspec.json.encode(record)) if format.decoder else record
        if format not in _BETWEEN_TWEETS:
            self._last = format
        return format.events(record, self.context)


def parse_record(data: bytes) -> list[Event]:
    """The events in one JSON message: none for a notice, many for a page. Raises `Unreadable`."""
    return Parser().parse(data)
