"""A file's bytes, in blocks."""

import codecs
import contextlib
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
from xopen import xopen

from .fields import MAX_RECORD, TOO_LONG
from .part import Bad, bad

FIRST_BLOCK, BLOCK = 64 << 10, 2 << 20
BOM = b"\xef\xbb\xbf"
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "cp949", "gb18030")
_EVIDENCE = 4096  # bytes, from the first that is not ASCII
_NOT_ASCII = re.compile(rb"[\0\x80-\xff]")
_NEVER_RECODED = re.compile(
    rb"(?s)\s*[\[{][^\0]|PAR1|PK\x03\x04|\xd0\xcf\x11\xe0|\x80|.{257}ustar"
)  # JSON, or not text


class Damaged(Exception):
    """The rest of a file cannot be had."""


def pieces(path: Path, notes: dict[str, None] | None = None) -> Iterator[bytes]:
    """The content, uncompressed, in UTF-8 and without a byte-order mark, cut anywhere."""
    content = _uncompressed(path)
    for number, piece in enumerate(content):
        if number == 0 and _NEVER_RECODED.match(piece):
            yield piece
            break
        if not piece.isascii() or (number == 0 and b"\0" in piece[:2]):
            yield from _as_utf8(piece, content, {} if notes is None else notes)
            break
        yield piece
    yield from content


def _as_utf8(first: bytes, rest: Iterator[bytes], notes: dict[str, None]) -> Iterator[bytes]:
    import chardet

    start = max(cast(re.Match[bytes], _NOT_ASCII.search(first)).start() - 64, 0)
    found = chardet.detect(first[start : start + _EVIDENCE], include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    encoding = found["encoding"] or "utf-8"
    if encoding.lower() == "utf-8":
        yield first
        return
    notes[f"the text was read as {encoding}"] = None
    # What does not fit the encoding stays invalid, and is refused with its own row.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass" if "16" in encoding else "surrogateescape")
    try:
        for piece in itertools.chain([first], rest):
            yield decoder.decode(piece).encode(errors="surrogatepass")
    except UnicodeError:
        raise Damaged(f"the text is not {encoding} from here on; save the file as UTF-8") from None


def _uncompressed(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as raw:
        is_gzip, done, damage = raw.peek(2).startswith(b"\x1f\x8b"), 0, None
        with xopen(raw, "rb", threads=0) as stream:
            while damage is None:
                piece, damage = _read(stream, BLOCK if done else FIRST_BLOCK)
                if damage and is_gzip:
                    piece += _last_of(path, done + len(piece))
                if not piece:
                    break
                yield piece if done else piece.removeprefix(BOM)
                done += len(piece)
    if damage:
        raise Damaged(f"the compressed file is cut off or damaged here ({damage})")


def _last_of(path: Path, start: int) -> bytes:
    """The quick decompressor drops its whole buffer where a capture was cut off. Python's does not."""
    with gzip.open(path) as stream, contextlib.suppress(EOFError, OSError, zlib.error):
        stream.seek(start)
        return _read(stream, BLOCK)[0]
    return b""


def _read(stream: Any, size: int) -> tuple[bytes, Exception | None]:
    """Unlike `stream.read`, this keeps what came before an error."""
    parts = []
    try:
        while size > 0 and (part := stream.read1(size)):
            parts.append(part)
            size -= len(part)
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, OSError) and error.errno:
            raise
        return b"".join(parts), error
    return b"".join(parts), None


def head(path: Path) -> bytes:
    return next(pieces(path), b"")


def blocks(path: Path, notes: dict[str, None] | None = None) -> Iterator[tuple[int, bytes, int] | Bad]:
    """Blocks of whole lines: the number of the first, the bytes, and how many lines they hold."""
    line, rest, skipping, damage = 1, b"", False, None
    try:
        for piece in pieces(path, notes):
            if not skipping and len(rest) + (piece.find(b"\n") + 1 or len(piece)) > MAX_RECORD:
                yield bad(line, TOO_LONG, rest)
                line, rest, skipping = line + 1, b"", True
            if skipping:
                _, newline, piece = piece.partition(b"\n")
                skipping = not newline
            if end := piece.rfind(b"\n") + 1:
                block, rest = b"".join((rest, memoryview(piece)[:end])), b""
                lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield line, block, lines
                line += lines
            rest += piece[end:]
    except Damaged as error:
        damage = bad(line, str(error), rest)
    if damage or rest:
        yield damage or (line, rest, 1)
