"""A role's checkpoints, in a table where nothing is ever overwritten. The commit order is in `Checkpoints.write`.

    <era>/<name>    a page of the stage's arrays, or of the contents: the manifest, the ledger and each page's key
    head/<era>      the keys of the contents. It is written last, and the greatest era is the checkpoint
    owner           written on taking the stage over, so that a worker that still thinks it has it is overtaken

An era is the changelog's offset at that takeover, then a count.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from ...state.memory import reserve
from ...state.pages import PAGE_BYTES, Manifest, restore, split
from .role import Role
from .tables import Shelf
from .wire import compress, expand

_HEAD = "head/"
_OWNER = "owner", b""
_DELETIONS = 2000  # fit in one atomic batch


class Damaged(Exception):
    """The local table, or a log, lacks something that a checkpoint needs."""


class Stored(msgspec.Struct, array_like=True):
    key: str
    digest: bytes


class Contents(msgspec.Struct):
    manifest: Manifest | None
    ledger: bytes
    pages: dict[str, Stored]


class Copy(NamedTuple):
    era: str
    contents: Contents
    changed: dict[str, np.ndarray]  # by key


class Checkpoints:
    def __init__(self, shelf: Shelf, role: Role) -> None:
        self._shelf, self._role = shelf, role
        self._takeover, self._count = shelf.offset, 0
        self._keys: set[str] = set()
        self._pages: dict[str, Stored] = {}

    async def take_over(self) -> None:
        """Fill the role from the newest checkpoint, if there is one."""
        await self._shelf.write([_OWNER])
        await asyncio.to_thread(self._load)

    def _read(self, key: str) -> bytes:
        if (value := self._shelf.get(key)) is None:
            raise Damaged(f"the checkpoint lacks its page {key}")
        return expand(value)

    def _load(self) -> None:
        role, self._keys = self._role, set(self._shelf.keys()) - {_OWNER[0]}
        if head := max((key for key in self._keys if key.startswith(_HEAD)), default=None):
            parts = map(self._read, self._read(head).decode().split())
            contents = msgspec.msgpack.decode(b"".join(parts), type=Contents)
            if role.stage and contents.manifest:
                restore(role.stage, contents.manifest, lambda name: self._read(contents.pages[name].key))
            role.ledger = msgspec.msgpack.decode(contents.ledger, type=type(role.ledger))
            self._pages = contents.pages

    def copy(self) -> Copy:
        """The only part for which the role must stand still. All that it has sent must have been acknowledged."""
        role, self._count = self._role, self._count + 1
        role.ledger.checkpoints += 1
        era = f"{self._takeover:012}.{self._count:08}"
        manifest, pages = split(role.stage) if role.stage else (None, {})
        copy = Copy(era, Contents(manifest, msgspec.msgpack.encode(role.ledger), {}), {})
        space = iter(reserve((len(pages), PAGE_BYTES), np.uint8))
        for name, page in pages.items():
            digest, stored = xxhash.xxh3_128_digest(page.data), self._pages.get(name)
            if stored is None or stored.digest != digest:
                stored = Stored(f"{era}/{name}", digest)
                copy.changed[stored.key] = next(space)[: len(page)]
                copy.changed[stored.key][:] = page
            copy.contents.pages[name] = stored
        return copy

    async def write(self, copy: Copy, turn: Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]) -> None:
        """`turn` runs each write when it sees fit. A crash between any two leaves a whole checkpoint."""

        async def put(key: str, value: np.ndarray | bytes) -> None:
            async def write() -> None:
                await self._shelf.write([(key, await asyncio.to_thread(compress, value))])

            self._keys.add(key)
            await turn(write)

        # 1. New pages go beside the old ones.
        contents = msgspec.msgpack.encode(copy.contents)
        parts = {f"{copy.era}/contents/{i}": contents[i : i + PAGE_BYTES] for i in range(0, len(contents), PAGE_BYTES)}
        for key, value in (*copy.changed.items(), *parts.items()):
            await put(key, value)
        # 2. The head commits them.
        await put(_HEAD + copy.era, " ".join(parts).encode())
        self._pages = copy.contents.pages
        # 3. All else goes. The owner's record comes after the deletions, since Faust's recovery would wait for ever
        # for a last record that compaction had removed.
        needed = {_HEAD + copy.era, *parts, *(stored.key for stored in self._pages.values())}
        garbage = [(key, None) for key in sorted(self._keys - needed)]
        for i in range(0, len(garbage), _DELETIONS):
            await turn(lambda i=i: self._shelf.write([*garbage[i : i + _DELETIONS], _OWNER]))
        self._keys = needed
        await self._shelf.compact()
