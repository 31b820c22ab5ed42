"""A Faust table of bytes, in RocksDB with a changelog, that is written in the safe order.

An ordinary table writes locally first, and only warns if the changelog refuses. This one waits for the changelog, so
the local copy never holds anything that another worker could not recover.
"""

import asyncio
import contextlib
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import rocksdict
from faust.stores import rocksdb
from faust.types import TP

from . import faust_internals
from .wire import Record


class Overtaken(Exception):
    """Another worker has written to the changelog: one that does not know that it was replaced, or its successor."""


def is_from_rocksdb(error: BaseException) -> bool:
    """rocksdict raises a plain Exception, with RocksDB's status for its text."""
    return type(error) is Exception and str(error).startswith(("Corruption", "IO error"))


class _Options(rocksdb.RocksDBOptions):
    """It keeps each database open until it is discarded.

    Faust leaves closing to the garbage collector. A database that a stage still referred to could then not be opened
    when its partition came back, and on closing at last would write into the folder of its successor.
    """

    def __init__(self) -> None:
        super().__init__(block_cache_size=1 << 23, write_buffer_size=1 << 25, max_open_files=256)
        self.opened: dict[Path, Any] = {}

    def as_options(self) -> Any:
        options: Any = super().as_options()
        options.set_compression_type(rocksdict.DBCompressionType.none())  # pages come compressed
        options.set_keep_log_file_num(2)
        return options

    def open(self, path: Any, *, read_only: bool = False) -> Any:
        if path not in self.opened:
            db: Any = super().open(path, read_only=read_only)
            writing: Any = rocksdict.WriteOptions()
            writing.disable_wal = True  # the changelog is the log; RocksDB's would only keep deleted text
            db.set_write_options(writing)
            self.opened[path] = db
        return self.opened[path]


class PageTable(faust_internals.RocksDBTable):
    compacting = threading.Lock()  # meanwhile a database cannot be closed

    def rocksdb_options(self) -> _Options:
        return _Options()

    def discard(self, number: int) -> None:
        """Remove the local copy of a partition, which would otherwise keep text that is deleted later."""
        store: Any = self.data
        self.open_databases().pop(number, None)
        if (db := store.rocksdb_options.opened.pop(path := store.partition_path(number), None)) is not None:
            with self.compacting, contextlib.suppress(Exception):  # a damaged one may fail to flush
                db.close()
        shutil.rmtree(path, ignore_errors=True)


class TablePartition:
    """One partition of a table, for its one writer."""

    def __init__(self, table: PageTable, number: int) -> None:
        self._table: Any = table
        self._partition = TP(table.changelog_topic_name, number)
        self._db = self._table.database(number)
        self._next = self._recovered_to()

    def _recovered_to(self) -> int:
        last = self._table.persisted_offset(self._partition)
        return 0 if last is None else last + 1

    @property
    def offset(self) -> int:
        return self._next

    def untouched(self) -> bool:
        """Whether Faust's recovery, after a rebalance, found that nobody else had written."""
        return (
            self._table.open_databases().get(self._partition.partition) is self._db
            and self._recovered_to() == self._next
        )

    def get(self, key: str) -> bytes | None:
        return self._db.get(key.encode())

    def keys(self) -> Iterator[str]:
        return (key.decode() for key in self._table.keys_in(self._db))

    async def write(self, changes: Sequence[tuple[str, bytes | None]]) -> None:
        """None deletes a key."""
        records = [Record(key.encode(), value) for key, value in changes]
        for offsets in await self._table.app.producer.append(*self._partition, records):
            if offsets.start != self._next:
                raise Overtaken(f"another worker wrote to {self._partition.topic}")
            self._next = offsets.stop
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes:
            if value is None:
                batch.delete(key.encode())
            else:
                batch.put(key.encode(), value)
        batch.put(rocksdb.Store.offset_key, b"%d" % (self._next - 1))
        self._db.write(batch)

    async def compact(self) -> None:
        """Take deleted values off the disk."""
        await asyncio.to_thread(self._compact)

    def _compact(self) -> None:
        with self._table.compacting:
            self._db.compact_range(None, None)
