"""A file's bytes, in blocks."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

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
    with open(path, "rb") as raw, xopen(raw, "rb", threads=0) as stream:
        size, damage = FIRST_BLOCK, None
        while damage is None:
            piece, damage = _read(stream, size)
            if not piece:
                break
            yield piece.removeprefix(BOM) if size == FIRST_BLOCK else piece
            size = BLOCK
    if damage:
        raise Damaged(f"the compressed file is cut off or damaged here ({damage})")


def _read(stream: IO[bytes], size: int) -> tuple[bytes, Exception | None]:
    """Unlike `stream.read`, this keeps what came before an error."""
    parts = []
    try:
        while size > 0 and (part := cast(Any, stream).read1(size)):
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
