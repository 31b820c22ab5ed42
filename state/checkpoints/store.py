"""Checkpoints in a folder, for a pipeline in one process.

Each era is a RocksDB column family that takes in one table file with all the pages. Dropping a family deletes its
files at once, so deleted text does not wait for a compaction.
"""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from rocksdict import (
    AccessType,
    DBCompressionType,
    IngestExternalFileOptions,
    Options,
    Rdict,
    SstFileWriter,
    WriteOptions,
)

from ...streams.errors import UserError
from ...streams.files import replacing
from .commit import Checkpoints, Contents
from .migrations import check_format
from .pages import Stateful

_HEAD, _CONTENTS = b"generation", "contents"


def _options() -> Options:
    options = Options(raw_mode=True)
    options.set_compression_type(DBCompressionType.none())
    options.set_disable_auto_compactions(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    return options


def exists(folder: Path) -> bool:
    return (folder / "rocksdb" / "CURRENT").exists()


class RocksBackend:
    """RocksDB takes a damaged manifest for one that a crash cut short, and deletes the files that it no longer lists.

    So the last committed era is also noted outside it, and the database is checked before it is opened for writing.
    """

    incremental = False

    def __init__(self, folder: Path) -> None:
        self._path, self._draft, self._witness = folder / "rocksdb", folder / "draft.sst", folder / "checkpoint"
        self._draft.unlink(missing_ok=True)  # first, as it may be what fills the disk
        self._family: Any = None
        self._check()
        self._db = self._open(AccessType.read_write())
        self._last_era = int(self._head())
        self.collect(self._head(), set())

    def _open(self, access: AccessType) -> Rdict:
        # Left to itself, rocksdict takes the families from a file that a crash can leave out of date.
        path = str(self._path)
        families = {name: _options() for name in Rdict.list_cf(path)} if exists(self._path.parent) else None
        return Rdict(path, _options(), families, access)

    def _check(self) -> None:
        least = int(self._witness.read_text()) if self._witness.exists() else int(any(self._path.glob("*.sst")))
        if not least:
            return
        if not exists(self._path.parent):
            raise ValueError(f"{self._path / 'CURRENT'} is missing")
        self._db = self._open(AccessType.read_only())
        try:
            if int(self._head()) < least:
                raise ValueError("RocksDB has lost its last checkpoint")
            self.read_contents()
        finally:
            self.close()

    def close(self) -> None:
        self._close_family()
        self._db.close()

    def _close_family(self) -> None:
        if self._family is not None:
            self._family.close()
            self._family = None

    def _head(self) -> str:
        return str(int(self._db.get(_HEAD) or 0))

    def read_contents(self) -> Contents | None:
        return None if self._head() == "0" else msgspec.msgpack.decode(self.read_page(_CONTENTS), type=Contents)

    def read_page(self, key: str) -> bytes:
        if self._family is None:
            self._family = self._db.get_column_family(self._head())
        if (page := self._family.get(key.encode())) is None:
            raise ValueError(f"the checkpoint lacks its page {key!r}")
        return page

    def new_era(self) -> str:
        self._last_era += 1
        return str(self._last_era)

    def write(self, era: str, pages: Mapping[str, np.ndarray], contents: bytes) -> None:
        self.collect(self._head(), set())  # a failed attempt's pages may hold the space that this one needs
        values = {key.encode(): value for key, value in {**pages, _CONTENTS: contents}.items()}
        try:
            writer = SstFileWriter(_options())
            writer.open(str(self._draft))
            for key in sorted(values):
                writer[key] = bytes(values[key])
            writer.finish()
            moving = IngestExternalFileOptions()
            moving.set_move_files(True)
            with closing(self._db.create_column_family(era, _options())) as family:
                family.ingest_external_file([str(self._draft)], moving)
        finally:
            writer = None  # it holds the file open, and so its space
            self._draft.unlink(missing_ok=True)

    def commit(self, era: str) -> None:
        synced = WriteOptions()
        synced.sync = True
        self._db.put(_HEAD, era.encode(), synced)

    def collect(self, era: str, needed: set[str]) -> None:
        self._close_family()
        if not self._witness.exists() or self._witness.read_text() != era:
            with replacing(self._witness) as draft:
                draft.write_text(era)
        for family in Rdict.list_cf(str(self._path)):
            if family not in ("default", era):
                self._db.drop_column_family(family)


class Store:
    """A context manager. While it is open, no other process can open the folder."""

    def __init__(self, folder: PathLike[str] | str) -> None:
        self._folder = Path(folder)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                fcntl.flock(stack.enter_context((self._folder / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"cannot open the state in {folder}: another wowcast is using it") from None
            with self._reading():
                self._backend = stack.enter_context(closing(RocksBackend(self._folder)))
            self._close = stack.pop_all().close
        self._checkpoints = Checkpoints(self._backend)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (UserError, MemoryError):
            raise
        except Exception as error:  # rocksdict has no class of its own
            if isinstance(error, OSError) or ("IO error" in str(error) and "No such file" not in str(error)):
                reason = "another wowcast is using it" if "lock" in str(error).lower() else error
                raise UserError(f"cannot open the state in {self._folder}: {reason}") from None
            remedy = "restore it from a backup, or start afresh with another --state"
            raise UserError(f"the state in {self._folder} is damaged ({error}): {remedy}") from None

    def note(self) -> bytes:
        """What was saved with the checkpoint; empty if there is none."""
        with self._reading():
            if (contents := self._backend.read_contents()) is None:
                return b""
        check_format(contents.format)
        return contents.note

    def load(self, stages: Mapping[str, Stateful]) -> None:
        with self._reading():
            self._checkpoints.load(stages)

    def save(self, stages: Mapping[str, Stateful], note: bytes) -> None:
        """After a failure it may be called again."""
        try:
            for _ in self._checkpoints.steps(self._checkpoints.draft(stages, note)):
                pass
        except Exception as error:
            raise UserError(f"cannot save the state in {self._folder}: {error}") from None
