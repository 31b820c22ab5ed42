"""Telling from its first bytes how a file holds its records."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from .blocks import Damaged, head
from .fields import TOO_LONG, Unreadable, name, optional_name
from .format import Context
from .lines import read_lines
from .mastodon import EVENT_STREAM, server_sent_events
from .parser import Parser
from .part import Part, gather
from .tables import read_csv, read_parquet
from .whole_json import read_whole

_REFUSED = {
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html|\?xml)": "it is a web page or XML",
    rb"\s*window\.YTD\.(?!tweets?\.)": "it is a part of an account archive, but not its tweets.js",
    rb"\x80[\x02-\x05]": "it is a Python pickle, which is not safe to open; save it as CSV or Parquet",
    rb"\s*\Z": "the file is empty",
}
_WHOLE_LINE = re.compile(rb'^ ?\{ *"[^"][^\r\n]*\}[ \t\r]*$', re.MULTILINE)  # CSV would double the quote
_WRAPPED_LINE = re.compile(
    rb"""\s*("\{\\"|b?'\{"|\{u?'[^\r\n]*(\}[ \t]*[\r\n]+(\{|\Z)|\Z))"""
)  # in a string, or printed
_OPENS_DOCUMENT = re.compile(
    rb"(//|```).*\n\s*\{\s*\n|((//|```).*\n)?\s*(\[\s*[\[\]{]|window\.YTD\.|[\w. ]+=\s*\[\s*\{)"
)
_ONLY_WHOLE = re.compile(
    rb"""\s*(\[\s*"\{|"\[\{\\"|[\[\s]*\{\s*u?')"""
)  # JSON in a string or a list of them, or what Python printed


def checked_head(path: Path) -> bytes:
    """The beginning of a file, unless that shows it to be of a kind that is not read."""
    try:
        start = head(path)
    except Damaged as error:
        raise Unreadable(str(error)) from None
    for pattern, reason in _REFUSED.items():
        if re.match(pattern, start):
            raise Unreadable(reason)
    return start


def _owner(path: Path) -> tuple[str, str] | None:
    """An account archive says whose it is in a file beside the tweets."""
    account = path.with_name("account.js")
    text = head(account).decode(errors="replace") if account.is_file() else ""
    user, handle = (re.search(rf'"{key}"\s*:\s*"(\w+)"', text) for key in ("accountId", "username"))
    return (name(user[1], "account id"), optional_name(handle and handle[1], "handle")) if user else None


def _whole_if_one_record(parts: Iterator[Part], path: Path, context: Context) -> Iterator[Part]:
    """A first record that is too long to stream is a wrapper around the whole file, such as {"tweets": [...]}."""
    first = list(itertools.islice(parts, 1))
    if first and not len(first[0].events) and [reject.reason for reject in first[0].rejects] == [TOO_LONG]:
        return read_whole(path, context)
    return itertools.chain(first, parts)


def read_file(path: Path, context: Context) -> Iterator[Part]:
    """Raises `Unreadable` where the fault is the whole file's."""
    start = checked_head(path)
    if start.startswith(b"PAR1"):
        return read_parquet(path, context)
    if EVENT_STREAM.match(start):
        return gather(server_sent_events(path), Parser(context).read)
    if _WRAPPED_LINE.match(start):
        return _whole_if_one_record(read_lines(path, context), path, context)
    if _ONLY_WHOLE.match(start):
        return read_whole(path, context)
    is_document = _OPENS_DOCUMENT.match(start)
    if not is_document and (_WHOLE_LINE.search(start) or re.fullmatch(rb"\s*\{[^\r\n]*", start)):
        return _whole_if_one_record(read_lines(path, context), path, context)
    if is_document or start.lstrip().startswith(b"{"):
        from .documents import read_document  # it needs numba, which is slow to import

        context.owner = _owner(path) or context.owner
        return _whole_if_one_record(read_document(path, context), path, context)
    if b"\0" in start[:16]:
        raise Unreadable("it is not JSON, CSV, Parquet or a workbook")
    return read_csv(path, context)
