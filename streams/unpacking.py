"""Zip files, tar files and workbooks, as the files inside them."""

import mimetypes
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import xxhash
from xopen import xopen

from .formats import workbooks
from .formats.fields import Unreadable

MAX_BYTES = 16 << 30  # unpacked from one file, with all that is inside it
MAX_FILES = 100_000
MAX_DEPTH = 3  # a workbook in a zip file in a tar file

_ZIP, _OLD_WORKBOOK, _TAR = rb"PK\x03\x04", rb"\xd0\xcf\x11\xe0", rb"(?s).{257}ustar[ \0]"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_Member = tuple[str, int, Callable[[], Any]]  # its name, its size, and how to open it


def is_packed(start: bytes) -> bool:
    return any(re.match(pattern, start) for pattern in (_ZIP, _OLD_WORKBOOK, _TAR))


def _is_wanted(name: str) -> bool:
    """An account archive is mostly pictures and films."""
    is_hidden = any(part.startswith((".", "__MACOSX")) and part != ".." for part in PurePosixPath(name).parts)
    return not is_hidden and not (mimetypes.guess_type(name)[0] or "").startswith(("image", "video", "audio", "font"))


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as packed:
        for member in packed.infolist():
            if not member.is_dir():
                yield member.filename, member.file_size, lambda member=member: packed.open(member)


def _tar_members(path: Path) -> Iterator[_Member]:
    with path.open("rb") as raw, xopen(raw, "rb", threads=0) as stream, tarfile.open(None, "r|", stream) as packed:
        for member in packed:
            if member.isfile():
                yield member.name, member.size, lambda member=member: packed.extractfile(member)


class Unpacked:
    """A temporary folder, which lasts as long as this object. No name from inside a file is used as a path."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="wowcast-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._bytes = self._files = 0

    def members(self, path: Path, start: bytes, depth: int) -> list[tuple[str, Path]]:
        """The name and place of each file in `path`, which begins with `start`. Raises `Unreadable`."""
        if depth >= MAX_DEPTH:
            raise Unreadable(f"it is packed more than {MAX_DEPTH} levels deep; unpack it")
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            if re.match(_TAR, start):
                return self._copied(_tar_members(path), folder)
            if re.match(_ZIP, start):
                sizes = {name: size for name, size, _ in _zip_members(path)}
                self._check(sum(size for name, size in sizes.items() if _is_wanted(name)), 0)
                if _WORKBOOK_PARTS.isdisjoint(sizes):
                    return self._copied(_zip_members(path), folder)
            return self._sheets(path, folder)
        except Unreadable:
            raise
        except Exception as error:  # each decompressor has errors of its own
            raise Unreadable(f"it cannot be unpacked ({str(error)[:200]!r})") from None

    def _check(self, size: int, files: int) -> None:
        if self._bytes + size > MAX_BYTES or self._files + files > MAX_FILES:
            raise Unreadable(
                f"it holds over {MAX_BYTES >> 30} GB or {MAX_FILES:,} files; unpack it and name the folder"
            )

    def _count(self, size: int) -> None:
        self._check(size, 1)
        self._bytes += size
        self._files += 1

    def _copied(self, members: Iterator[_Member], folder: Path) -> list[tuple[str, Path]]:
        found = []
        for name, size, opened in members:
            if _is_wanted(name):
                self._count(size)
                # Files that were together stay together, since an account archive's tweets need its account.js.
                inner = PurePosixPath(name)
                place = folder / xxhash.xxh3_64_hexdigest(ascii(inner.parent).encode())
                place.mkdir(exist_ok=True)
                place /= "account.js" if inner.name == "account.js" else str(self._files)
                with opened() as source, place.open("wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 20)
                found.append((name, place))
        return sorted(found)

    def _sheets(self, path: Path, folder: Path) -> list[tuple[str, Path]]:
        done = subprocess.run([sys.executable, "-P", workbooks.__file__, path, folder], capture_output=True)
        if done.returncode:
            raise Unreadable(
                f"the workbook is damaged, has a password, or needs over {workbooks.MAX_MEMORY >> 30} GB of memory;"
                " save it as CSV"
            )
        sheets = sorted(folder.iterdir())
        for sheet in sheets:
            self._count(sheet.stat().st_size)
        return [(sheet.name, sheet) for sheet in sheets if sheet.stat().st_size]
