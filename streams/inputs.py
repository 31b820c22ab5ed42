"""The files that an archive is made of."""

import hashlib
import os
import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

import xxhash

from .errors import UserError
from .files import is_output
from .formats.containers import read_file
from .formats.fields import TOO_LONG, Unreadable
from .formats.format import Context
from .formats.part import Part

PathLike = str | os.PathLike[str]
PATIENCE = 10_000  # rejects, with nothing usable before them, after which a file is given up


class Unusable(UserError):
    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file}: {reason}")
        self.reason = reason


class Input:
    """A file that can be read more than once. Standard input and pipes are copied to one."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.name = Path(path), os.fsencode(path).decode(errors="replace")
        self.context = Context()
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

    def digest(self) -> bytes:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).digest()

    def parts(self, columns: Mapping[str, str]) -> Iterator[Part]:
        """Read it from the start, with a fresh `context`. Raises `Unusable` unless an event turns up."""
        self.context, reasons, first_lines, usable = Context(columns), Counter[str](), {}, False
        try:
            for part in read_file(self.path, self.context):
                usable = usable or len(part.events) > 0
                if not usable:
                    for line, reason, _ in part.rejects:
                        reasons[reason] += 1
                        first_lines.setdefault(reason, line)
                    if reasons.total() >= PATIENCE or first_lines.get(TOO_LONG) == 1:
                        break
                yield part
        except Unreadable as error:
            raise Unusable(self.name, error.reason) from None
        if reasons and not usable:
            reason = reasons.most_common(1)[0][0]
            raise Unusable(self.name, f"nothing in it can be used. Line {first_lines[reason]}: {reason}")
        if not usable:
            raise Unusable(self.name, "it holds no tweets" + (", only notices" if self.context.formats else ""))


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones and wowcast's own results, in one order on every system."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and not is_output(path))
    return [folder / path for path in sorted(found) if not any(part.startswith(".") for part in path.parts)]
