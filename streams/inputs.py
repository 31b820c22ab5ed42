"""The files that an archive is made of."""

import functools
import hashlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

import xxhash

from .errors import UserError
from .files import is_output
from .formats.containers import checked_head, read_file
from .formats.fields import Unreadable
from .formats.format import Context
from .formats.part import Part
from .losses import Losses
from .unpacking import Unpacked, is_packed

PathLike = str | os.PathLike[str]


class Unusable(UserError):
    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file}: {reason}")
        self.reason = reason


class Input:
    """A file that can be read more than once. Standard input and pipes are copied to one."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.name = Path(path), os.fsencode(path).decode(errors="replace")
        self.context = Context()
        self._unpacked: Unpacked | None = None  # the temporary folder that this file, or what is inside it, is in
        self._depth = 0
        if self.name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise UserError("nothing is piped to standard input")
            self.name = "standard input"
            self._copy(sys.stdin.buffer)
        elif not self.path.exists():
            raise Unusable(self.name, "there is no such file")
        elif self.path.is_dir():
            raise Unusable(self.name, "it is a folder")
        elif not self.path.is_file():
            with open(path, "rb") as pipe:
                self._copy(pipe)

    def _copy(self, stream: IO[bytes]) -> None:
        with tempfile.NamedTemporaryFile(prefix="wowcast-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(stream, copy, 1 << 20)

    @functools.cached_property
    def digest(self) -> bytes:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).digest()

    def contents(self) -> list["Input"]:
        """The files in a zip or tar file, or the sheets of a workbook. Any other file is its own content."""
        try:
            start = checked_head(self.path)
        except Unreadable:
            return [self]  # `parts` will say why
        if not is_packed(start):
            return [self]
        unpacked, files = self._unpacked or Unpacked(), list[Input]()
        try:
            members = unpacked.members(self.path, start, self._depth)
        except Unreadable as error:
            raise Unusable(self.name, error.reason) from None
        for name, path in members:
            file = Input(path)
            file.name = self.name if len(members) == 1 else f"{self.name}/{name.encode(errors='replace').decode()}"
            file._unpacked, file._depth = unpacked, self._depth + 1
            files += file.contents()
        if not files:
            raise Unusable(self.name, "there is nothing in it")
        return files

    def parts(self, columns: Mapping[str, str]) -> Iterator[Part]:
        """Read it from the start, with a fresh `context`. Raises `Unusable` if too much of it is rejected."""
        self.context, losses = Context(columns, is_file=True), Losses()
        try:
            for part in read_file(self.path, self.context):
                losses.add(part)
                if losses.is_hopeless():
                    break
                yield part
        except Unreadable as error:
            raise Unusable(self.name, error.reason) from None
        if verdict := losses.verdict():
            raise Unusable(self.name, verdict)
        if not losses.events:
            raise Unusable(self.name, "it holds no tweets" + (", only notices" if self.context.formats else ""))


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones and wowcast's own results, in one order on every system."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and not is_output(path))
    return [folder / path for path in sorted(found) if not any(part.startswith(".") for part in path.parts)]
