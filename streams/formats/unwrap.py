"""Undoing what Python, R, MongoDB and hand-written scripts put around records. Nothing is ever run as code."""

import codecs
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

_STRING = r"""(?:'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")"""
_STRINGS = re.compile(f"([ub]?)({_STRING})")
_PYTHON = re.compile(
    rf"""(?P<plain>'[^'"\\\x00-\x1f]*+'(?=[,:}}\]]))"""
    rf"|(?P<strings>(?:[ub]?{_STRING}\s*+)++)"  # pprint breaks a long string into several
    r"|(?P<number>-?[0-9][0-9.e+-]*+)L?"
    r"|(?P<name>[A-Za-z_][\w.]*+)(?P<arguments>\((?:[^()]++|\([^()]*+\))*+\))?"
    r"|<(?P<object>[^<>]*+)>"
    r"|(?P<bracket>\(|(?:,\s*+)?\))"
)
_CONSTANTS = {"True": "true", "False": "false", "true": "true", "false": "false"}
_ATTRIBUTE = re.compile(r"\b(\w+)='?(\w+)")
_R_ESCAPES = re.compile(r"(?:<U\+[0-9A-F]{4,8}>|<[89a-f][0-9a-f]>)+")
_R_ESCAPE = re.compile(r"<(?:U\+)?(\w+)>")
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN')
_JSON_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|\\)", re.IGNORECASE)
_PRINTED = re.compile(rb"""\s*(?:\[\s*)*(?:\{\s*u?'|b?'\{|<|(?<=\[)u?')""")
_ENCODED = re.compile(r"""\s*(?:\[\s*)?(?:\{\s*u?["']|<\w+ \w+=)""")
_MONGO = frozenset(("$numberLong", "$numberInt", "$numberDouble", "$date", "$oid"))
_LISTS_OF_STRINGS = frozenset(("mentions", "links", "outlinks", "langs", "edit_history_tweet_ids"))
_LISTS_OF_TWEETS = frozenset(("tweets", "posts", "statuses", "data", "results", "items", "records", "rows"))


def _whole_characters(text: str) -> str:
    """Join the two halves of each emoji, and replace a half that is alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _python_string(prefix: str, quoted: str) -> str:
    text = quoted[1:-1]
    if "\\" not in text:
        return text
    with warnings.catch_warnings(action="ignore"):  # of escapes that mean nothing, which stay as they are
        text = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    return text.encode("latin-1", "replace").decode(errors="replace") if prefix == "b" else _whole_characters(text)


def _r_characters(found: re.Match[str]) -> str:
    """R on Windows writes a character as its number, or as its bytes in UTF-8."""
    numbers = [int(number, 16) for number in _R_ESCAPE.findall(found[0])]
    try:
        if re.search("<[89a-f]", found[0]):
            return _whole_characters(bytes(numbers).decode(errors="surrogatepass"))
        return _whole_characters("".join(map(chr, numbers)))
    except (ValueError, OverflowError):
        return found[0]


def plain_text(cell: str) -> str:
    """A cell without Python's b'...' around it, or R's <U+1F35E> in it."""
    if cell[:2] in ("b'", 'b"', "u'", 'u"') and (found := _STRINGS.fullmatch(cell)):
        cell = _python_string(*found.groups())
    return _R_ESCAPES.sub(_r_characters, cell) if "<" in cell else cell


def _as_json(token: re.Match[str]) -> str:
    """One token of what Python prints. Objects that JSON has no form for become null."""
    match token.lastgroup:
        case "plain":
            return f'"{token[0][1:-1]}"'
        case "number":
            return token["number"]
        case "name":
            return _CONSTANTS.get(token[0], "null")
        case "bracket":
            return "[" if token[0] == "(" else "]"
        case "strings":
            value: Any = "".join([_python_string(*parts) for parts in _STRINGS.findall(token[0])])
        case "object":  # as tweepy prints <ReferencedTweet id=1 type='retweeted'>
            value = dict(_ATTRIBUTE.findall(token["object"])) or None
        case _ if token["name"].endswith("datetime"):
            parts = re.findall("[0-9]+", token["arguments"].partition("tzinfo")[0])
            value = "{:0>4}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}".format(*parts, *"000000")
        case _:  # such as ObjectId('5f'), Int64(7) or Timestamp('2020-09-13 12:26:40+0000', tz='UTC')
            first = re.match(r"\('?([\w :.+-]+)'?[,)]", token["arguments"])
            value = first and first[1]
    return msgspec.json.encode(value).decode()


def mended(data: bytes) -> bytes:
    """JSON from what is nearly JSON.

    That is what Python prints, or JSON with a byte-order mark, NaN, or the half emoji that Twitter left wherever it
    cut a text short.
    """
    data = data.removeprefix(b"\xef\xbb\xbf")
    if _PRINTED.match(data):
        return _PYTHON.sub(_as_json, data.decode()).encode()
    codecs.utf_8_decode(data, "strict", False)  # so that the error names the cause, where that is the encoding
    if b"NaN" in data:
        data = _STRING_OR_NAN.sub(lambda found: found[0] if found[0] != b"NaN" else b"null", data)
    return _JSON_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)


def is_encoded(value: Any) -> bool:
    """Whether this is a string that holds a dict, or a list of them."""
    return type(value) is str and _ENCODED.match(value) is not None


def decoded(text: str) -> Any:
    """The JSON or printed Python in a string. Raises `ValueError`."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return msgspec.json.decode(mended(text.encode()))


def is_typed(value: dict[str, Any]) -> bool:
    """Whether this is a single value as MongoDB exports it, like {"$numberLong": "7"}."""
    return len(value) == 1 and not _MONGO.isdisjoint(value)


def simplified(value: Any, key: str = "") -> Any:
    """Without MongoDB's typed values, R's {} for what is absent, and R's lists around single values."""
    if type(value) is dict:
        if is_typed(value):
            return simplified(*value.values())
        return {
            name: simplified(part, name) if type(part) in (dict, list) else part
            for name, part in value.items()
            if part is not None and part != {}
        }
    if type(value) is list:
        if len(value) == 1 and type(value[0]) not in (dict, list) and key not in _LISTS_OF_STRINGS:
            return value[0]
        return [simplified(part) for part in value if part != {}]
    return value


def _is_split(record: dict[str, Any]) -> bool:
    """Into column names and rows."""
    rows = record.get("data")
    return type(record.get("columns")) is list and type(rows) is list and all(type(row) is list for row in rows)


def is_data_frame(record: dict[str, Any]) -> bool:
    """Whether this is a table that pandas or R saved by column."""
    first = next(iter(record.values()), None)
    if type(first) not in (dict, list) or not first or len(record) < 2:
        return False
    if _is_split(record):
        return True
    if not all(type(column) is type(first) and len(column) == len(first) for column in record.values()):
        return False
    if type(first) is list:
        return any(type(column[0]) is str for column in record.values())
    return all(map(str.isdecimal, first)) and all(column.keys() == first.keys() for column in record.values())


def _rows_of(frame: dict[str, Any]) -> list[dict[str, Any]]:
    first = next(iter(frame.values()))
    if _is_split(frame):
        return [dict(zip(map(str, frame["columns"]), row, strict=False)) for row in frame["data"]]
    labels = first if type(first) is dict else range(len(first))
    return [{name: column[label] for name, column in frame.items()} for label in labels]


def nested(cells: dict[str, Any]) -> dict[str, Any]:
    """Undo flattening: the cell `user.name` becomes the `name` of a dict `user`."""
    record = {}
    for name, cell in cells.items():
        *parents, key = name.split(".")
        place = record
        for parent in parents:
            if type(place.get(parent)) is not dict:
                place[parent] = {}
            place = place[parent]
        place[key] = cell
    return record


def _search(value: Any, is_record: Callable[[dict[str, Any]], bool]) -> Iterator[dict[str, Any]]:
    if type(value) is dict:
        if is_record(value):
            yield value
            return
        value = _rows_of(value) if is_data_frame(value) else value.values()
    elif is_encoded(value):
        try:
            value = [decoded(value)]
        except ValueError:
            return
    elif type(value) is not list:
        return
    for part in value:
        if type(part) in (dict, list, str):
            yield from _search(part, is_record)


def records_in(value: Any, is_record: Callable[[dict[str, Any]], bool]) -> list[Any]:
    """The records in a wrapper such as a list, a string, a data frame or an API's response.

    It is searched for those that `is_record` knows. Failing that, its shape decides; a plain dict is its own record.
    """
    if is_encoded(value):
        value = decoded(value)
    if type(value) is list:
        return [record for part in value for record in records_in(part, is_record)]
    if type(value) is not dict:
        return [value]
    if is_data_frame(value):
        return records_in(_rows_of(value), is_record)
    if is_record(value):
        return [value]
    for key, part in value.items():
        if type(part) is list and part and type(part[0]) is dict and (len(value) == 1 or key in _LISTS_OF_TWEETS):
            return records_in(part, is_record)
    if value and all(key.isdecimal() and type(part) is dict for key, part in value.items()):
        return records_in(list(value.values()), is_record)
    return list(_search(value, is_record)) or [value]
