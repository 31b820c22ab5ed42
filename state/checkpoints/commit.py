"""The commit protocol, which the local store and Kafka's tables share.

1. The pages and the contents are written under a new era. Nothing is overwritten.
2. One atomic write makes that era the checkpoint.
3. All that the checkpoint does not need is deleted, and with it any text that was deleted from the state.

A failure before step 2 leaves the old checkpoint in force, and one after it the new. Either way the next attempt takes
a new era, and its step 3 clears up after the failed one.
"""

import itertools
import math
import mmap
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np
import xxhash

from ..containers.memory import arrays, reserve
from .migrations import check_format
from .pages import FORMAT, PAGE_BYTES, Manifest, Stateful, split
from .restore import restore

Done = TypeVar("Done", covariant=True)  # None, or for an asynchronous store something to await


class Page(msgspec.Struct, array_like=True):
    key: str
    digest: bytes


class Contents(msgspec.Struct):
    stages: dict[str, Manifest]
    note: bytes  # the caller's own, such as its place in the input
    pages: dict[str, Page] = {}  # by name. A page that is not listed is stored under its name
    format: int = 1  # which did not say


class Backend(Protocol[Done]):
    incremental: bool  # it keeps unchanged pages from era to era, and is written while the stages go on

    def read_contents(self) -> Contents | None: ...

    def read_page(self, key: str) -> bytes: ...

    def new_era(self) -> str: ...

    def write(self, era: str, pages: Mapping[str, np.ndarray], contents: bytes) -> Done: ...

    def commit(self, era: str) -> Done: ...

    def collect(self, era: str, needed: set[str]) -> Done:
        """Delete all but the era's contents and the pages with these keys."""
        ...


class Draft(NamedTuple):
    era: str
    contents: Contents
    pages: dict[str, np.ndarray]  # those to write, by key


class Checkpoints(Generic[Done]):
    def __init__(self, backend: Backend[Done]) -> None:
        self._backend = backend
        self._pages: dict[str, Page] = {}
        self._changing = 1.0  # the share of the pages that the last draft copied; none, if they were loaded

    def load(self, stages: Mapping[str, Stateful]) -> bytes | None:
        """Fill new stages from the checkpoint, and return its note. None if there is no checkpoint."""
        if (contents := self._backend.read_contents()) is None:
            return None
        check_format(contents.format)
        pages = contents.pages
        restore(stages, contents.stages, lambda name: self._backend.read_page(pages[name].key if pages else name))
        self._pages, self._changing = pages, 0.0
        return contents.note

    def room(self, stages: Mapping[str, Stateful]) -> np.ndarray:
        """Memory for about as many pages as the next draft will copy. The stages may go on meanwhile.

        New memory can take far longer to get than to fill, above all in a virtual machine.
        """
        sizes = (array[:rows].nbytes for stage in stages.values() for _, array, rows in arrays(stage.state))
        pages = sum(-(-size // PAGE_BYTES) for size in sizes)
        room = reserve((math.ceil(pages * self._changing), PAGE_BYTES), np.uint8)
        room[:, :: mmap.PAGESIZE] = 0
        return room

    def draft(self, stages: Mapping[str, Stateful], note: bytes, room: Collection[np.ndarray] = ()) -> Draft:
        """The stages must stand still for this and, unless the backend is incremental, until `steps` are done."""
        draft = Draft(self._backend.new_era(), Contents({}, note, {}, FORMAT), {})
        for stage_name, stage in stages.items():
            draft.contents.stages[stage_name], pages = split(stage)
            draft.pages.update({f"{stage_name}/{name}": page for name, page in pages.items()})
        return self._changes_only(draft, room) if self._backend.incremental else draft

    def _changes_only(self, draft: Draft, room: Collection[np.ndarray]) -> Draft:
        more = reserve((max(len(draft.pages) - len(room), 0), PAGE_BYTES), np.uint8)
        copies, space = {}, itertools.chain(room, more)
        for name, data in draft.pages.items():
            digest, page = xxhash.xxh3_128_digest(data.data), self._pages.get(name)
            if page is None or page.digest != digest:
                page = Page(f"{draft.era}/{name}", digest)
                copies[page.key] = next(space)[: len(data)]
                copies[page.key][:] = data
            draft.contents.pages[name] = page
        self._changing = len(copies) / max(len(draft.pages), 1)
        return draft._replace(pages=copies)

    def steps(self, draft: Draft) -> Iterator[Any]:
        """Yields the outcome of each step. An asynchronous caller awaits it before asking for the next."""
        yield self._backend.write(draft.era, draft.pages, msgspec.msgpack.encode(draft.contents))
        yield self._backend.commit(draft.era)
        self._pages = draft.contents.pages
        yield self._backend.collect(draft.era, {page.key for page in self._pages.values()})
