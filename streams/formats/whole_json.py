"""Files whose records cannot be found without loading all of them, such as a data frame saved by column."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from .blocks import Damaged, pieces
from .fields import Unreadable
from .format import Context
from .parser import Parser, explained
from .part import Part, gather
from .unwrap import mended

MAX_WHOLE = 256 << 20  # bytes


def _content(path: Path) -> bytes:
    content = bytearray()
    try:
        for piece in pieces(path):
            content += piece
            if len(content) > MAX_WHOLE:
                raise Unreadable(f"it is one JSON value of over {MAX_WHOLE >> 20} MB; save it with one tweet to a line")
    except Damaged as error:
        raise Unreadable(str(error)) from None
    return bytes(content)


def read_whole(path: Path, context: Context) -> Iterator[Part]:
    """A reject's line is the number of its record."""
    parser = Parser(context)
    with explained():
        records = parser.unwrapped(msgspec.json.Decoder().decode_lines(mended(_content(path))))
    return gather(enumerate(records, 1), parser.read)
