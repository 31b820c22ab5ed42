"""A stage's state as numbered pages of bytes and a manifest, for any store to keep."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import msgspec
import numpy as np

from ..streams.errors import UserError
from .keys import Keys, reindex
from .memory import arrays, nodes

FORMAT = 1
PAGE_BYTES = 1 << 19  # well under Kafka's limit on a message


class Stateful(Protocol):
    """All that a stage remembers. Anything else in it is a cache, or follows from its settings."""

    state: Any  # a tree of named tuples of arrays, as `memory` describes
    notes: Any  # a msgspec struct, for the little that is not arrays


class NoNotes(msgspec.Struct):
    """For a stage that is all arrays."""


class Manifest(msgspec.Struct):
    format: int
    sizes: dict[str, int]  # bytes in use, by array
    notes: bytes

    def page_names(self) -> Iterator[str]:
        for path, size in self.sizes.items():
            for number in range(-(-size // PAGE_BYTES)):
                yield f"{path}/{number}"


def _page(flat: dict[str, np.ndarray], name: str) -> np.ndarray:
    path, _, number = name.rpartition("/")
    return flat[path][int(number) * PAGE_BYTES :][:PAGE_BYTES]


def split(stage: Stateful) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The pages are views of live memory: store or copy them before the stage's next step."""
    flat = dict(arrays(stage.state))
    manifest = Manifest(FORMAT, {path: len(part) for path, part in flat.items()}, msgspec.msgpack.encode(stage.notes))
    return manifest, {name: _page(flat, name) for name in manifest.page_names()}


def check_format(manifest: Manifest) -> None:
    if manifest.format != FORMAT:
        raise UserError(f"the state has format {manifest.format}, and this wowcast reads {FORMAT}: upgrade wowcast")


def restore(stage: Stateful, manifest: Manifest, read: Callable[[str], bytes]) -> None:
    """Fill a new stage, made with the same settings as the saved one."""
    check_format(manifest)
    flat = dict(arrays(stage.state, whole=True))
    for name in manifest.page_names():
        page = np.frombuffer(read(name), np.uint8)
        _page(flat, name)[: len(page)] = page
    for _, node in nodes(stage.state):
        if isinstance(node, Keys):
            reindex(node)
    stage.notes = msgspec.msgpack.decode(manifest.notes, type=type(stage.notes))
