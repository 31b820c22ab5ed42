"""The follows file: CSV with the columns follower and followee."""

import csv
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .events import Kind, to_batch
from .formats.blocks import BOM, blocks
from .formats.columns import listed, plain
from .formats.containers import checked_head
from .formats.csv_rows import find_header
from .formats.defaults import filled
from .formats.fields import NOT_UTF8, Unreadable, are_plain, name, string_lengths
from .formats.part import Bad, Part, bad
from .inputs import Input, Unusable

_NAMES = ("follower source from user", "followee followed following friend target to")
_ENDINGS = ("id", "", "name", "handle", "screenname", "username")


def _columns(header: Sequence[str]) -> list[int]:
    names = [plain(column) for column in header]
    usual = ([name + ending for name in side.split() for ending in _ENDINGS] for side in _NAMES)
    return [next((names.index(name) for name in side if name in names), -1) for side in usual]


def _links(followers: pa.Array, followees: pa.Array) -> pa.RecordBatch:
    return filled(kind=np.full(len(followers), Kind.FOLLOW, np.int32), user=followers, ref_user=followees)


class Follows:
    def __init__(self, file: Input) -> None:
        self.file, *others = file.contents()
        if others:
            raise Unusable(file.name, "it holds several files or sheets, and a follows file must be one table")
        try:
            checked_head(self.file.path)
        except Unreadable as error:
            raise Unusable(file.name, error.reason) from None
        self._header = find_header(self.file.path, lambda names: min(_columns(names)) >= 0)
        self._columns = _columns(self._header.names)
        if min(self._columns) < 0:
            needed = "a follows file needs a header with the columns follower and followee"
            raise Unusable(file.name, f"{needed}, not {listed(self._header.names)}")
        self._header_bytes = self._header.text.strip().encode(errors="surrogateescape")  # joined files repeat it
        first = None
        for part in self.parts():
            if len(part.events):
                return
            first = first or next(iter(part.rejects), None)
        raise Unusable(file.name, "it holds no links" + (f". Line {first.line}: {first.reason}" if first else ""))

    def parts(self) -> Iterator[Part]:
        for block in blocks(self.file.path):
            if isinstance(block, Bad):
                yield Part(to_batch([]), (), [block])
                continue
            line, data, lines = block
            if line == 1:
                line, data = self._header.line + 1, b"".join(data.splitlines(True)[self._header.line :])
                lines -= self._header.line
            yield self._at_once(data, lines) or self._line_by_line(line, data)

    def _at_once(self, data: bytes, lines: int) -> Part | None:
        """The links in a block, if none of them needs tidying."""
        names = [str(number) for number in range(len(self._header.names))]
        wanted = [names[column] for column in self._columns]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self._header.delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
            )
        except pa.ArrowException:
            return None
        if len(table) != lines or self._header_bytes in data:
            return None
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if not all(are_plain(column) and string_lengths(column).all() for column in columns):
            return None
        return Part(_links(*columns), ())

    def _line_by_line(self, first: int, data: bytes) -> Part:
        links, rejects = ([], []), []
        for line, text in enumerate(data.splitlines(), first):
            try:
                for column, user in zip(links, self._link(text), strict=False):
                    column.append(user)
            except Unreadable as error:
                rejects.append(bad(line, error.reason, text))
        return Part(_links(*(pa.array(column, pa.string()) for column in links)), (), rejects)

    def _link(self, line: bytes) -> Sequence[str]:
        header = self._header
        try:
            row = next(csv.reader([line.decode()], delimiter=header.delimiter, skipinitialspace=True), [])
        except UnicodeError:
            raise Unreadable(NOT_UTF8) from None
        except csv.Error as error:
            raise Unreadable(str(error)) from None
        if not any(map(str.strip, row)) or line.strip().removeprefix(BOM) == self._header_bytes:
            return ()
        if len(row) <= max(self._columns) or any(row[len(header.names) :]):
            raise Unreadable(f"the row has {len(row)} cells, and the header {len(header.names)}")
        return name(row[self._columns[0]], "follower"), name(row[self._columns[1]], "followee")
