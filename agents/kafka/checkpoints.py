"""A task's checkpoints in its table, by the protocol of `state.checkpoints.commit`.

    <era>/<name>    a page of a stage's arrays, or a part of the contents
    head/<era>      the keys of the contents' parts. Writing it commits, and the greatest era is the checkpoint
    owner           written on taking the task over, so that a worker that still thinks it has it is overtaken
    quarantine      the batches in which a stage has crashed

An era is the changelog's offset at that takeover, then a count.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

import msgspec
import numpy as np

from ...state.checkpoints.commit import Contents
from ...state.checkpoints.pages import PAGE_BYTES
from .migrations import contents_from_1
from .tables import TablePartition
from .wire import compress, expand

_HEAD = "head/"
_OWNER = "owner", b""
QUARANTINE = "quarantine"
_DELETIONS = 2000  # fit in one atomic batch


class Damaged(Exception):
    """The local table, or a log, lacks something that a checkpoint needs."""


class TableBackend:
    """`turn` is held during each write, which lets the task choose when writes happen."""

    incremental = True

    def __init__(self, table: TablePartition, agent: str, turn: Callable[[], AbstractAsyncContextManager]) -> None:
        self._table, self._agent, self._turn = table, agent, turn
        self._takeover, self._count = table.offset, 0
        self._keys: set[str] = set()  # all that may be in the table
        self._parts: list[str] = []  # of the contents that were written last

    async def take_over(self) -> None:
        await self._table.write([_OWNER])
        self._keys = await asyncio.to_thread(lambda: set(self._table.keys()) - {_OWNER[0], QUARANTINE})

    def read_page(self, key: str) -> bytes:
        if (value := self._table.get(key)) is None:
            raise Damaged(f"the checkpoint lacks its page {key}")
        return expand(value)

    def read_contents(self) -> Contents | None:
        if not (head := max((key for key in self._keys if key.startswith(_HEAD)), default=None)):
            return None
        contents = msgspec.msgpack.decode(b"".join(map(self.read_page, self.read_page(head).decode().split())))
        return msgspec.convert(contents if "format" in contents else contents_from_1(contents, self._agent), Contents)

    def new_era(self) -> str:
        self._count += 1
        return f"{self._takeover:012}.{self._count:08}"

    async def _put(self, key: str, value: np.ndarray | bytes) -> None:
        self._keys.add(key)
        async with self._turn():
            await self._table.write([(key, await asyncio.to_thread(compress, value))])

    async def write(self, era: str, pages: Mapping[str, np.ndarray], contents: bytes) -> None:
        parts = {f"{era}/contents/{i}": contents[i : i + PAGE_BYTES] for i in range(0, len(contents), PAGE_BYTES)}
        self._parts = list(parts)
        for key, value in (*pages.items(), *parts.items()):
            await self._put(key, value)

    async def commit(self, era: str) -> None:
        await self._put(_HEAD + era, " ".join(self._parts).encode())

    async def collect(self, era: str, needed: set[str]) -> None:
        needed = {*needed, _HEAD + era, *self._parts}
        garbage = [(key, None) for key in sorted(self._keys - needed)]
        for i in range(0, len(garbage), _DELETIONS):
            # The owner's record comes last, since Faust's recovery would wait for ever for a last record that
            # compaction had removed.
            async with self._turn():
                await self._table.write([*garbage[i : i + _DELETIONS], _OWNER])
        self._keys = needed
        await self._table.compact()
