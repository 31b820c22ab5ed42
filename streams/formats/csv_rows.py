"""A CSV file's header and rows, including those of scripts that got the quoting wrong."""

import contextlib
import csv
import functools
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .blocks import blocks, head
from .fields import MAX_RECORD, NOT_UTF8, TOO_LONG
from .inference import is_time
from .part import Bad, bad

Rows = Iterator[tuple[int, Sequence[str]] | Bad]

HEADER_LINES = 30  # a title, or notes, may stand above the header
_DELIMITERS = ",;\t|"
_RETRIED_LINES = 1000
# pandas does not quote a cell for a carriage return in it, and a CSV reader would end the row there.
_LONE_RETURN = re.compile(rb"\r(?!\r{0,3}(?:\n|\Z))")
_UNDECODED = re.compile("[\udc80-\udcff]")
_RETURN = "\udcff\udcfe"  # takes its place while a row is split; these bytes are never in UTF-8
_LOOSE_LINES = 100  # that one row may span, if its quotes are not doubled


class Header(NamedTuple):
    line: int  # the last before the rows
    text: str
    delimiter: str
    names: list[str]
    ends_in_returns: bool = False  # whether lines do, as on old Macs
    escape: str | None = None
    needed: int | None = None  # cells; a row may leave out those after them


def _lines_of(data: bytes, ends_in_returns: bool) -> tuple[list[str], bool]:
    """Also whether they are valid UTF-8. A byte that is not survives, to be refused with its own row."""
    if not ends_in_returns and b"\r" in data:
        data = _LONE_RETURN.sub(_RETURN.encode(errors="surrogateescape"), data)
    lines = data.splitlines(keepends=True) if ends_in_returns else io.BytesIO(data).readlines()
    try:
        return list(map(bytes.decode, lines)), True
    except UnicodeError:
        return [line.decode(errors="surrogateescape") for line in lines], False


def _is_utf8(text: str) -> bool:
    return not _UNDECODED.search(text)


def _cells(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = []
    with contextlib.suppress(csv.Error):
        for row in itertools.islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 2 * HEADER_LINES):
            rows.append([cell.strip() for cell in row])
    return rows


def _candidates(lines: list[str], delimiters: str) -> Iterator[Header]:
    for line, text in enumerate(lines[:HEADER_LINES], 1):
        for delimiter in delimiters:
            yield Header(line, text, delimiter, next(iter(_cells([text], delimiter)), None) or [""])


def _by_shape(lines: list[str]) -> Header:
    """The first line that is as wide as most others. If it holds a time it is a row, and columns get numbers."""
    shapes = Counter((each, len(row)) for each in _DELIMITERS for row in _cells(lines, each) if len(row) > 1)
    delimiter, width = max(shapes, key=lambda shape: (shapes[shape], shape[1]), default=(",", 1))
    for header in _candidates(lines, delimiter):
        if len(header.names) >= width - 1 and sum(map(bool, header.names)) >= min(width, max(2, width // 3)):
            if any(map(is_time, next(iter(_cells(lines[header.line - 1 :], delimiter)), []))):
                return Header(0, "", delimiter, [str(number + 1) for number in range(width)])
            return header
    return next(_candidates(lines or [""], delimiter))


def _faults(lines: Sequence[str], header: Header, escape: str | None) -> int:
    reader, faults = csv.reader(lines, delimiter=header.delimiter, escapechar=escape, strict=True), 0
    for _ in lines:
        try:
            faults += len(next(reader, header.names)) not in (0, len(header.names))
        except csv.Error:
            faults += 1
    return faults


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> Header:
    """The first line that `is_header` knows when split at some delimiter; failing that, the one that looks it."""
    start = head(path)
    ends_in_returns = bool(_LONE_RETURN.search(start.partition(b"\n")[0] + b"\n"))
    lines, _ = _lines_of(start, ends_in_returns)
    header = next((each for each in _candidates(lines, _DELIMITERS) if is_header(each.names)), None) or _by_shape(lines)
    # Spark and R's write.table put a backslash before a quote, where others double it.
    is_escaped = b'\\"' in start and 2 * _faults(lines, header, "\\") < _faults(lines, header, None)
    return header._replace(ends_in_returns=ends_in_returns, escape="\\" if is_escaped else None)


class _Lines:
    """Feeds a CSV reader, and can take back the lines that a stray quote made it swallow."""

    def __init__(self, blocks: Iterator[tuple[int, bytes, int] | Bad], ends_in_returns: bool) -> None:
        self.number, self.taken, self.bad = 0, list[str](), list[Bad]()
        self._blocks, self._ends_in_returns, self._size = blocks, ends_in_returns, 0
        self._waiting, self._at = list[str](), 0
        self._is_clean = False  # whether the waiting lines are valid UTF-8, with no stand-in for a return

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        while self._at == len(self._waiting):
            if isinstance(block := next(self._blocks), Bad):
                self.bad.append(block)
                self.number += 1
            else:
                # The lines of the row being read stay, in case they are taken back.
                lines, is_clean = _lines_of(block[1], self._ends_in_returns)
                self._waiting, self._at = self.taken + lines, len(self.taken)
                self._is_clean = is_clean and _is_utf8("".join(self.taken))
        text = self._waiting[self._at]
        self.number += 1
        self._at += 1
        self.taken.append(text)
        self._size = len(text) + self._size * (len(self.taken) > 1)
        if self._size > MAX_RECORD:
            raise csv.Error(TOO_LONG)
        return text

    def take_back(self) -> None:
        """All but the first."""
        if len(self.taken) <= _RETRIED_LINES:
            self._at -= len(self.taken) - 1
            self.number -= len(self.taken) - 1
            del self.taken[1:]

    def sound_rows(
        self, new_reader: Callable[[Iterator[str]], Any], names: list[str]
    ) -> Iterator[tuple[int, list[str]]]:
        """A short cut through the waiting lines. It stops before the first row that needs a closer look."""
        if not self._is_clean:
            return
        reader = new_reader(map(self._waiting.__getitem__, range(self._at, len(self._waiting))))
        width, last_name, first, done = len(names), names[-1], self.number + 1, 0
        with contextlib.suppress(csv.Error):
            for row in reader:
                if len(row) != width or row[-1].strip() == last_name or not any(map(str.strip, row)):
                    break
                yield first + done, row
                done = reader.line_num
        self._at += done
        self.number += done


def _fault(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {csv.field_size_limit():,} characters"
    return TOO_LONG if str(error) == TOO_LONG else "a quote is out of place or never closed"


@functools.cache
def _loose_cell(delimiter: str) -> re.Pattern[str]:
    end = f"(?:{re.escape(delimiter)}|\\Z)"
    return re.compile(rf'(?s)"((?:\\"|.)*?)"{end}|(?!")([^{re.escape(delimiter)}]*){end}')


def _loose_cells(text: str, delimiter: str, width: int) -> list[str]:
    """A row in which only a quote before a delimiter ends a cell. It is empty if a quote is never closed."""
    found, start, text = list[re.Match[str]](), 0, text.rstrip("\r\n") + delimiter
    while start < len(text):
        if not (cell := _loose_cell(delimiter).match(text, start)):
            return []
        found.append(cell)
        start = cell.end()
    cells = [cell[2] if cell[1] is None else cell[1] for cell in found]
    # A quotation followed by a delimiter splits its cell. The surplus belongs to the first cell with a quote inside.
    first = next((number for number, cell in enumerate(found[:width]) if '"' in (cell[1] or "")), None)
    if first is not None and len(cells) > width:
        last = first + len(cells) - width
        whole = text[found[first].start() : found[last].end() - 1]
        if whole.endswith('"'):
            cells[first : last + 1] = [whole[1:-1]]
    return [cell.replace('\\"', '"') for cell in cells]


def _loose_row(lines: _Lines, delimiter: str, width: int) -> list[str] | None:
    """The row that begins with the first line taken, if it was written with no quoting or without doubling quotes."""
    lines.take_back()
    if '"' not in (first := lines.taken[0]):
        return None
    unquoted = first.rstrip("\r\n").split(delimiter)
    is_whole = delimiter == "\t" or (first.count('"') % 2 == 0 and len(_loose_cells(first, delimiter, width)) != width)
    if len(unquoted) == width and is_whole:
        return unquoted
    with contextlib.suppress(csv.Error, StopIteration):
        while len(lines.taken) <= _LOOSE_LINES and sum(map(len, lines.taken)) <= csv.field_size_limit():
            if len(row := _loose_cells("".join(lines.taken), delimiter, width)) >= width:
                return row if len(row) == width else None
            if next(lines).count(delimiter) >= width - 1:  # a row of its own, it seems
                break
    return None


def _is_enough(row: list[str], last_line: str, header: Header) -> bool:
    """Whether a short row only leaves out cells that are not needed, and was not cut in the middle of one that is."""
    if header.needed is None or not last_line.endswith("\n"):
        return False
    return len(row) > header.needed or (len(row) == header.needed and last_line.rstrip().endswith('"'))


def _checked(row: list[str], lines: _Lines, header: Header) -> tuple[list[str], str]:
    """The row with as many cells as the header, and what is wrong with it, if anything."""
    width = len(header.names)
    named = width if header.names[-1] else max((n for n, name in enumerate(header.names, 1) if name), default=0)
    if (len(row) < named and not _is_enough(row, lines.taken[-1], header)) or any(row[width:]):
        return row, f"the row has {len(row)} cells, and the header {width}"
    if any(row[named:]) and any(cell[:1] == " " for cell in row[:named]):
        return row, "a cell with a comma in it is not quoted, and runs into the next columns"
    return row + [""] * (width - len(row)), ""


def csv_rows(path: Path, header: Header, notes: dict[str, None]) -> Rows:
    """Each has at least as many cells as the header."""
    lines, delimiter = _Lines(blocks(path, notes), header.ends_in_returns), header.delimiter
    deque(itertools.islice(lines, header.line), 0)
    is_spaced = f"{delimiter} " in header.text
    new_reader = functools.partial(
        csv.reader, delimiter=delimiter, escapechar=header.escape, skipinitialspace=is_spaced, strict=True
    )
    reader = new_reader(lines)
    while True:
        if header.names[-1]:
            yield from lines.sound_rows(new_reader, header.names)
        lines.taken, fault = [], ""
        try:
            row = next(reader, None)
        except csv.Error as error:
            row, fault = [], _fault(error)
        while lines.bad:
            yield lines.bad.pop(0)
        if row is None:
            return
        line = lines.number - len(lines.taken) + 1
        if not fault:
            if not any(map(str.strip, row)) or lines.taken[0].lstrip("\ufeff") == header.text:
                continue
            row, fault = _checked(row, lines, header)
        if fault and "longer" not in fault and (loose := _loose_row(lines, delimiter, len(header.names))):
            row, fault = loose, ""
        if fault:
            yield bad(line, fault, lines.taken[:1])
            lines.take_back()
            continue
        if not _is_utf8("".join(lines.taken)):
            row = [cell.replace(_RETURN, "\r") for cell in row]
            if not _is_utf8("".join(row)):
                yield bad(line, NOT_UTF8, row)
                continue
        yield line, row
