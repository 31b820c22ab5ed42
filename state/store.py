"""Checkpoints in RocksDB, for a pipeline in one process.

The order of a commit is what makes it atomic:

1. The stages' pages and manifests, and the caller's note, go to a table file, which a new column family takes in whole.
2. One synced write names that family as the checkpoint.
3. Every other family is dropped. That deletes its files, and with them any text that was deleted since.

A crash before step 2 leaves the old checkpoint in force, and one after it the new. Opening repeats step 3.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import msgspec
from rocksdict import DBCompressionType, IngestExternalFileOptions, Options, Rdict, SstFileWriter, WriteOptions

from ..streams.errors import UserError
from .pages import Manifest, Stateful, check_format, restore, split

_GENERATION = b"generation"


class _Contents(msgspec.Struct):
    stages: dict[str, Manifest]
    note: bytes


def _options() -> Options:
    options = Options(raw_mode=True)
    options.set_compression_type(DBCompressionType.none())
    options.set_disable_auto_compactions(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    return options


def exists(folder: Path) -> bool:
    return (folder / "rocksdb" / "CURRENT").exists()


class Store:
    """A context manager. While it is open, no other process can open the folder."""

    def __init__(self, folder: PathLike[str] | str) -> None:
        self._folder = Path(folder)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = str(self._folder / "rocksdb")
        try:
            # Left to itself, rocksdict takes the families from a file that a crash can leave out of date.
            families = {name: _options() for name in Rdict.list_cf(path)} if exists(self._folder) else None
            self._db = Rdict(path, _options(), families)
        except Exception as error:  # rocksdict has no class of its own
            reason = "another wowcast is using it" if "lock" in str(error).lower() else str(error)
            raise UserError(f"cannot open the state in {folder}: {reason}") from None
        self._generation = int(self._db.get(_GENERATION) or 0)
        self._tidy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def _reading(self) -> Iterator[tuple[Any, _Contents]]:
        try:
            with closing(self._db.get_column_family(str(self._generation))) as family:
                yield family, msgspec.msgpack.decode(cast(bytes, family[b"contents"]), type=_Contents)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"the state in {self._folder} is damaged: {error}") from None

    def note(self) -> bytes:
        """What was saved with the checkpoint; empty if there is none."""
        if not self._generation:
            return b""
        with self._reading() as (_, contents):
            for manifest in contents.stages.values():
                check_format(manifest)
            return contents.note

    def load(self, stages: Mapping[str, Stateful]) -> None:
        if self._generation:
            with self._reading() as (pages, contents):
                for name, stage in stages.items():
                    restore(stage, contents.stages[name], lambda page, name=name: pages[f"{name}/{page}".encode()])

    def save(self, stages: Mapping[str, Stateful], note: bytes) -> None:
        contents, pages = _Contents({}, note), {}
        for name, stage in stages.items():
            contents.stages[name], own = split(stage)
            pages |= {f"{name}/{page}".encode(): data for page, data in own.items()}
        try:
            self._ingest(self._generation + 1, pages | {b"contents": msgspec.msgpack.encode(contents)})
            self._commit(self._generation + 1)
        except Exception as error:
            raise UserError(f"cannot save the state in {self._folder}: {error}") from None
        self._tidy()

    def _ingest(self, generation: int, pages: dict[bytes, Any]) -> None:
        draft = str(self._folder / "draft.sst")
        writer = SstFileWriter(_options())
        writer.open(draft)
        for key in sorted(pages):
            writer[key] = bytes(pages[key])
        writer.finish()
        moving = IngestExternalFileOptions()
        moving.set_move_files(True)
        with closing(self._db.create_column_family(str(generation), _options())) as family:
            family.ingest_external_file([draft], moving)

    def _commit(self, generation: int) -> None:
        synced = WriteOptions()
        synced.sync = True
        self._db.put(_GENERATION, str(generation).encode(), synced)
        self._generation = generation

    def _tidy(self) -> None:
        (self._folder / "draft.sst").unlink(missing_ok=True)
        for family in Rdict.list_cf(self._db.path()):
            if family not in ("default", str(self._generation)):
                self._db.drop_column_family(family)
