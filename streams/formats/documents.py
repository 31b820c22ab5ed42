"""JSON that is not a record to a line: arrays, indented records and `tweets.js`, read without loading them whole."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...kernels.compiler import kernel
from .blocks import Damaged, pieces
from .fields import MAX_RECORD, TOO_LONG
from .format import Context
from .parser import Parser
from .part import KEPT, Bad, Part, bad, gather

_QUOTE, _BACKSLASH, _OPEN, _CLOSE, _NEWLINE = b'"\\{}\n'
_IS_PLAIN = ~np.isin(np.arange(256), [_QUOTE, _BACKSLASH, _OPEN, _CLOSE, _NEWLINE])
_ASSIGNMENT = re.compile(rb"[\w. ]+=[\s\[\]]*")  # as account archives begin
_BETWEEN = b" \t\r\n,[];\x1e"


@kernel
def _find_ends(data: np.ndarray, state: np.ndarray, ends: np.ndarray, lines: np.ndarray) -> int:
    """Find where each outermost object ends, and on which line. `state` carries the scan from piece to piece."""
    depth, quoted, escaped, line, found = state[0], state[1], state[2], state[3], 0
    for i in range(len(data)):
        byte, ended = data[i], False
        if _IS_PLAIN[byte] and not escaped:
            continue
        if byte == _NEWLINE:
            # JSON has no newline in a string, so that record was cut off. The next may be whole.
            line, ended, depth, quoted, escaped = line + 1, quoted == 1, depth * (1 - quoted), 0, 0
        elif escaped:
            escaped = 0
        elif quoted:
            escaped, quoted = int(byte == _BACKSLASH), int(byte != _QUOTE)
        elif byte == _OPEN:
            depth += 1
        elif depth and byte == _CLOSE:
            depth, ended = depth - 1, depth == 1
        elif depth and byte == _QUOTE:
            quoted = 1
        if ended:
            ends[found], lines[found], found = i + 1, line, found + 1
    state[0], state[1], state[2], state[3] = depth, quoted, escaped, line
    return found


def _split(text: bytes, last_line: int) -> Iterator[tuple[int, bytes] | Bad]:
    """A record, and anything but punctuation that stood before it."""
    text = text.lstrip(_BETWEEN)
    start = text.find(b"{") if b"{" in text else len(text)
    if start and not _ASSIGNMENT.fullmatch(text, 0, start):
        yield bad(last_line - text.count(b"\n"), "the record is not a JSON object", text[:start])
    if record := text[start:]:
        yield last_line - record.count(b"\n"), record


def _records(path: Path) -> Iterator[tuple[int, bytes] | Bad]:
    state, rest, skipping = np.array([0, 0, 0, 1]), b"", False
    previous = 1  # the line on which the last record ended
    try:
        for piece in pieces(path):
            ends, lines = np.empty((2, len(piece) // 2 + 1), np.int64)
            found, start = _find_ends(np.frombuffer(piece, np.uint8), state, ends, lines), 0
            for end, line in zip(ends[:found].tolist(), lines[:found].tolist(), strict=True):
                record = (rest + piece[start:end]).lstrip(_BETWEEN)
                if record[:1] == b"{" and not skipping:
                    yield (line if line == previous else line - record.count(b"\n")), record
                elif not skipping:
                    yield from _split(record, line)
                start, rest, skipping, previous = end, b"", False, line
            rest += b"" if skipping else piece[start:]
            if len(rest) > MAX_RECORD:
                yield bad(int(state[3]) - rest.count(b"\n"), TOO_LONG, rest.lstrip(_BETWEEN)[:KEPT])
                rest, skipping = b"", True
    except Damaged as error:
        yield bad(int(state[3]), str(error), rest.lstrip(_BETWEEN))
    else:
        yield from _split(rest, int(state[3]))


def read_document(path: Path, context: Context) -> Iterator[Part]:
    return gather(_records(path), Parser(context).parse)
