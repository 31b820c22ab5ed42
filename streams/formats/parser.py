"""One JSON record of any known format, to events."""

import re

import msgspec

from ..events import Event
from . import native, twitter_v1
from .fields import MAX_RECORD, NOT_UTF8, TOO_LONG, Unreadable, shown
from .format import Context, Format

FORMATS = (twitter_v1.TWEETS, native.NATIVE, twitter_v1.NOTICES)
_MARKS = [(frozenset(mark.split()), format) for format in FORMATS for mark in format.marks]
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE)


def _mended(data: bytes) -> bytes:
    """Without a byte-order mark, or the half emoji that Twitter left wherever it cut a text short."""
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data.removeprefix(b"\xef\xbb\xbf"))


class Parser:
    """Reads the records of one file or connection. It is quicker than `parse_record`, and keeps a `Context`."""

    def __init__(self, context: Context | None = None) -> None:
        self.context = context or Context()
        self.format: Format | None = None  # of the last record, and so most likely of the next
        self.seen: dict[str, None] = {}  # the names of the formats met

    def parse(self, data: bytes) -> list[Event]:
        if len(data) > MAX_RECORD:
            raise Unreadable(TOO_LONG)
        if format := self.format:
            try:
                return format.events(format.decoder.decode(data), self.context)
            except (ValueError, RecursionError):
                pass
        try:
            return self._recognise(data)
        except msgspec.ValidationError as error:
            raise Unreadable(f"a field is wrong: {str(error)[:200]}") from None
        except msgspec.DecodeError as error:
            cut = "truncated" in str(error)
            raise Unreadable("the record is cut off" if cut else f"the record is not JSON ({error})") from None
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None
        except RecursionError:
            raise Unreadable("the record is nested too deeply") from None

    def _recognise(self, data: bytes) -> list[Event]:
        try:
            keys = _KEYS.decode(data).keys()
        except msgspec.ValidationError:
            raise Unreadable("the record is not a JSON object") from None
        except msgspec.DecodeError:
            keys = _KEYS.decode(data := _mended(data)).keys()
        failures = []
        for format in dict.fromkeys(format for mark, format in _MARKS if mark <= keys):
            try:
                events = format.events(format.decoder.decode(data), self.context)
            except msgspec.ValidationError as error:
                failures.append(error)
                continue
            self.format, self.seen[format.name] = format, None
            return events
        raise (
            failures[0]
            if failures
            else Unreadable(f"the record is of no known format; its keys are {shown(', '.join(keys))}")
        )


def parse_record(data: bytes) -> list[Event]:
    """The events in one JSON message: none for a notice, many for a page. Raises `Unreadable`."""
    return Parser().parse(data)
