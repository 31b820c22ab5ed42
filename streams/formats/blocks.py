"""A file's bytes, in blocks."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from .fields import MAX_RECORD, TOO_LONG
from .part import Bad, bad

FIRST_BLOCK, BLOCK = 64 << 10, 2 << 20
BOM = b"\xef\xbb\xbf"


class Damaged(Exception):
    """The rest of a compressed file cannot be had."""


def pieces(path: Path) -> Iterator[bytes]:
    """The content, uncompressed and without a byte-order mark, cut anywhere."""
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


def blocks(path: Path) -> Iterator[tuple[int, bytes, int] | Bad]:
    """Blocks of whole lines: the number of the first, the bytes, and how many lines they hold."""
    line, rest, skipping, damage = 1, b"", False, None
    try:
        for piece in pieces(path):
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
