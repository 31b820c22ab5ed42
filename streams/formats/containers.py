"""Telling from its first bytes how a file holds its records."""

import re
from collections.abc import Iterator
from pathlib import Path

from .blocks import Damaged, head
from .fields import Unreadable, name, optional_name
from .format import Context
from .lines import read_lines
from .part import Part
from .tables import read_csv, read_parquet

_REFUSED = {
    rb"\xff\xfe|\xfe\xff|[^\0]\0[^\0]\0": "the text is UTF-16; save the file as UTF-8",
    rb"PK\x03\x04": "it is a zip file or a workbook; unpack it, or save it as CSV",
    rb"\xd0\xcf\x11\xe0": "it is a workbook; save it as CSV",
    rb"(?s).{257}ustar": "it is a tar file; unpack it and name the folder",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html|\?xml)": "it is a web page or XML",
    rb"\s*window\.YTD\.(?!tweets?\.)": "it is a part of an account archive, but not its tweets.js",
    rb"\s*\Z": "the file is empty",
}
_WHOLE_LINE = re.compile(rb'^ ?\{ *"[^"][^\r\n]*\}[ \t\r]*$', re.MULTILINE)  # CSV would double the quote
_OPENS_DOCUMENT = re.compile(rb"((//|```).*\n)?\s*(\[\s*[\[\]{]|window\.YTD\.)")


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


def read_file(path: Path, context: Context) -> Iterator[Part]:
    """Raises `Unreadable` where the fault is the whole file's."""
    start = checked_head(path)
    if start.startswith(b"PAR1"):
        return read_parquet(path, context)
    is_document = _OPENS_DOCUMENT.match(start)
    if not is_document and (_WHOLE_LINE.search(start) or re.fullmatch(rb"\s*\{[^\r\n]*", start)):
        return read_lines(path, context)
    if is_document or start.lstrip().startswith(b"{"):
        from .documents import read_document  # it needs numba, which is slow to import

        context.owner = _owner(path) or context.owner
        return read_document(path, context)
    if b"\0" in start[:16]:
        raise Unreadable("it is not JSON, CSV or Parquet")
    return read_csv(path, context)
