"""What every format needs: limits, and the checks that turn raw values into an event's fields."""

import functools
import html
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
UNNAMED = "(unknown)"  # the author of every row of a table that names none
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"
ESCAPES = (("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"))  # all that Twitter escapes, in the order to undo them

Name = str | int | float | None  # a float is let in to be refused with its cause
Count = int | float | str | None
THOUSANDS = "[,. '’\xa0\u202f]"
MISSING = frozenset(("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "<NA>", "\\N", "-"))

_PADDING = " \t\r\n\xa0"
_AROUND = _PADDING + "'"
_ROUNDED = r"[0-9]+[.,]?[0-9]*[eE]\+[0-9]+|[0-9][.,][0-9]+[eE][0-9]+"
_GROUPED = f"[0-9]{{1,3}}(?:{THOUSANDS}[0-9]{{3}})+"
_DRESSED = f"[0-9]+[.,]0+|{_GROUPED}"
_ODD = f"^[{_PADDING}@'=]|[{_PADDING}']$|^({_ROUNDED}|{_DRESSED})$"
_TAG = re.compile(r"<[^<>]*>")
_LETTER = "0-9A-Za-z_À-ɏ"
_LABEL = "[A-Za-z0-9][A-Za-z0-9-]{0,62}+"
_DOMAIN = rf"(?:{_LABEL}\.){{1,8}}[a-z]{{2,24}}(?![\w-]|[\w.]{{0,64}}/)"
# `@ana.See you` names ana, so off Bluesky a handle with one dot must have a common ending.
_SURE_DOMAIN = rf"(?={_LABEL}\.(?:{_LABEL}\.[a-z]|(?:com|org|net|social|app|dev|io|edu|gov)\b)){_DOMAIN}"
_MENTIONS = [
    re.compile(f"@(?<![{_LETTER}/]@)({domain}|[{_LETTER}]{{1,64}}(?:@{_DOMAIN})?)")
    for domain in (_SURE_DOMAIN, _DOMAIN)
]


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
    if type(value) is str:
        if len(value) <= MAX_NAME and (value.isalnum() or (value[:1].isalpha() and value[-1] not in _AROUND)):
            return value
    elif type(value) is int and 0 <= value < 1 << 64:
        return str(value)
    text = "" if value is None else str(value)
    if len(text) > MAX_NAME:
        raise Unreadable(f"the {what} is longer than {MAX_NAME} characters")
    if not text.isalnum():
        text = _undress(text, what)
    if not text:
        raise Unreadable(f"the {what} is missing")
    return text


def optional_name(value: Name, what: str) -> str:
    if type(value) is str and value.isidentifier() and len(value) <= MAX_NAME:
        return value
    return "" if value is None or value == "" else name(value, what)


def reference(value: Name) -> str:
    """The id of a tweet that is answered or quoted. One that was rounded names no tweet, but does not cost this one."""
    if type(value) is str and value.isdecimal() and len(value) <= MAX_NAME:
        return value
    try:
        return name(value, "id") if value else ""
    except Unreadable:
        return ""


def found_at(value: Any, path: Sequence[str]) -> Any:
    """What decoded JSON has at a path of keys, or None. The path goes through every item of a list."""
    for depth, key in enumerate(path):
        if type(value) is list:
            return [found for item in value if (found := found_at(item, path[depth:])) is not None]
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def without_html(text: str) -> str:
    return html.unescape(_TAG.sub("", text))


@functools.lru_cache(1 << 10)
def client_name(source: str | None) -> str:
    """Twitter gives the app as an HTML link."""
    return without_html(source or "").strip()[:MAX_NAME]


@functools.lru_cache(1 << 10)
def language(code: str | None) -> str:
    """A code like `en` or `pt-BR`. Twitter's `und` means that it is unknown."""
    main, dash, region = (code or "")[:MAX_NAME].strip().partition("-")
    return "" if main == "und" else main.lower() + dash + region


def distinct_links(addresses: Sequence[str | None]) -> tuple[str, ...]:
    if len(addresses) == 1 and addresses[0]:
        return (addresses[0],)
    return tuple(dict.fromkeys(filter(None, addresses)))


def _undress(text: str, what: str) -> str:
    bare = text.strip(_PADDING).lstrip("@").strip("'")
    if bare.startswith('="'):
        bare = bare[1:].strip('"')
    if not bare[:1].isdigit():
        return bare
    if re.fullmatch(_GROUPED, bare):
        return re.sub(THOUSANDS, "", bare)
    if re.fullmatch(r"[0-9]{1,15}[.,]0+", bare):
        return bare.rstrip("0")[:-1]
    if re.fullmatch(f"{_ROUNDED}|{_DRESSED}", bare):
        raise rounded(bare, what)
    return bare


def given(cell: str) -> str:
    return "" if (cell := cell.strip()) in MISSING else cell


def is_rounded(id: str) -> bool:
    return (
        id[:1].isdecimal() and not id.isalnum() and bool(re.fullmatch(rf"{_ROUNDED}|[0-9]{{16,}}[.,]0+", id.rstrip()))
    )


def rounded(value: str, what: str) -> Unreadable:
    cure = "export ids as text" + ", or remove them so that new ones are made" * (what == "id")
    return Unreadable(f"the {what} {shown(value)} was rounded, as spreadsheets and JavaScript do; {cure}")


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
    return text if len(text) <= MAX_TEXT else within_limit(text)


def _number(text: str) -> float | None:
    if text in MISSING:
        return None
    if found := re.fullmatch(f"({_GROUPED})(?:[.,]0{{1,2}})?", text):
        return float(re.sub(THOUSANDS, "", found[1]))
    if found := re.fullmatch(r"(-?[0-9]+(?:[.,][0-9]+)?(?:E[+-]?[0-9]+)?) ?([KM]?)", text.upper()):
        return round(float(found[1].replace(",", ".")) * {"": 1, "K": 1e3, "M": 1e6}[found[2]], 3)
    raise Unreadable(f"the count {shown(text)} is not a number")


def count(value: Count) -> int:
    """A number of followers or retweets; -1 where it is unknown."""
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else -1
    if isinstance(value, str):
        value = float(value) if value.isdecimal() else _number(value.strip())
    return int(value) if value is not None and 0 <= value <= MAX_COUNT else -1


def mentions_in(text: str, handles_are_domains: bool = False) -> tuple[str, ...]:
    return tuple(_MENTIONS[handles_are_domains].findall(text)) if "@" in text else ()
