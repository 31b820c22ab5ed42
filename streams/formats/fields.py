"""What every format needs: limits, and the checks that turn raw values into an event's fields."""

import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..events import Event

MAX_RECORD = 16 << 20  # bytes; a full page of X's API is about 2 MB
MAX_TEXT = 30_000  # characters; X's longest posts have 25,000
MAX_NAME = 512  # characters in an id, a user or a handle
MAX_COUNT = 2**31 - 1
TOO_LONG = f"the record is longer than {MAX_RECORD >> 20} MB"
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"
ESCAPES = (("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"))  # all that Twitter escapes, in the order to undo them

Name = str | int | float | None  # a float is let in to be refused with its cause

_PADDING = " \t\r\n\xa0"
_ROUNDED = r"[0-9]+[.,]?[0-9]*[eE]\+[0-9]+|[0-9][.,][0-9]+[eE][0-9]+"
_DRESSED = r"[0-9]+[.,]0+|[0-9]{1,3}(,[0-9]{3})+"
_ODD = f"^[{_PADDING}@'=]|[{_PADDING}]$|^({_ROUNDED}|{_DRESSED})$"
_LETTER = "0-9A-Za-z_À-ɏ"
_MENTION = re.compile(f"@(?<![{_LETTER}/]@)([{_LETTER}]{{1,64}})")
_is_odd = re.compile(_ODD).search


class Unreadable(ValueError):
    """A record that cannot be used. Of a page of tweets, those that could be read are `salvaged`."""

    def __init__(self, reason: str, salvaged: Sequence[Event] = ()) -> None:
        super().__init__(reason)
        self.reason, self.salvaged = reason, salvaged


def shown(value: object) -> str:
    """A user's value, made short and harmless enough for a message."""
    return repr(str(value)[:40])


def name(value: Name, what: str) -> str:
    """An id or a user, less what people and spreadsheets put around one."""
    text = value if type(value) is str else "" if value is None else str(value)
    if len(text) > MAX_NAME:
        raise Unreadable(f"the {what} is longer than {MAX_NAME} characters")
    if not text.isalnum() and _is_odd(text):
        text = _undress(text, what)
    if not text:
        raise Unreadable(f"the {what} is missing")
    return text


def optional_name(value: Name, what: str) -> str:
    return "" if value is None or value == "" else name(value, what)


def _undress(text: str, what: str) -> str:
    bare = text.strip(_PADDING).lstrip("@'")
    if bare.startswith('="'):
        bare = bare[1:].strip('"')
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", bare):
        return bare.replace(",", "")
    if re.fullmatch(r"[0-9]{1,15}[.,]0+", bare):
        return bare.rstrip("0")[:-1]
    if re.fullmatch(f"{_ROUNDED}|{_DRESSED}", bare):
        raise rounded(bare, what)
    return bare


def rounded(value: str, what: str) -> Unreadable:
    return Unreadable(f"the {what} {shown(value)} was rounded, as spreadsheets and JavaScript do; export ids as text")


def _offsets(column: pa.Array) -> np.ndarray:
    return np.frombuffer(column.buffers()[1] or bytes(4), np.int32)[column.offset : column.offset + len(column) + 1]


def string_lengths(column: pa.Array) -> np.ndarray:
    return np.diff(_offsets(column))


def string_bytes(column: pa.Array) -> np.ndarray:
    """Signed, so that what is not ASCII is below zero."""
    offsets = _offsets(column)
    return np.frombuffer(column.buffers()[2] or b"", np.int8)[offsets[0] : offsets[-1]]


def are_plain(column: pa.Array) -> bool:
    """Whether `optional_name` would leave every one of these as it is."""
    letters = string_bytes(column)
    if string_lengths(column).max(initial=0) > MAX_NAME:
        return False
    if letters.min(initial=127) >= ord("0") and not ((letters == ord("@")) | (letters == ord("="))).any():
        return True
    return not cast(Any, pyarrow.compute).match_substring_regex(column, _ODD).true_count


def within_limit(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise Unreadable(f"the text is longer than {MAX_TEXT:,} characters")
    return text


def unescaped(text: str) -> str:
    if "&" in text:
        for escape, character in ESCAPES:
            text = text.replace(escape, character)
    return within_limit(text)


def count(value: float | None) -> int:
    """A number of followers or retweets; -1 where it is unknown."""
    return int(value) if value is not None and 0 <= value <= MAX_COUNT else -1


def mentions_in(text: str) -> tuple[str, ...]:
    return tuple(_MENTION.findall(text)) if "@" in text else ()
