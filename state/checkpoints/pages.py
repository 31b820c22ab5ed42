"""A stage's state as numbered pages of bytes, with a manifest that says what they hold."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from ..containers.memory import arrays
from .layout import NamedAxis, describe

FORMAT = 2  # raise it only with a migration: new fields, weights and stages need neither
PAGE_BYTES = 1 << 19  # well under Kafka's limit on a message


class Stateful(Protocol):
    """All that a stage remembers. Anything else in it is a cache, or follows from its settings.

    A stage may also have `named_axes`, which are `NamedAxis`es, and the methods `before_save` and `restored`.
    """

    state: Any  # a tree of named tuples of arrays, as `containers.memory` describes
    notes: Any  # a msgspec struct, for the little that is not arrays


class NoArrays(NamedTuple):
    """For a stage that is all notes."""


class NoNotes(msgspec.Struct):
    """For a stage that is all arrays."""


class Layout(msgspec.Struct):
    dtype: Any  # as `layout.describe` gives it
    shape: list[int | None]  # of the whole array. None is a length that is not known


class Manifest(msgspec.Struct):
    format: int
    sizes: dict[str, int]  # bytes in use, by array
    notes: bytes
    layouts: dict[str, Layout] = {}  # by array
    names: dict[str, list[str]] = {}  # of features and weights, by group


def named_axes(stage: Stateful) -> tuple[NamedAxis, ...]:
    return getattr(stage, "named_axes", ())


def page_names(path: str, size: int) -> Iterator[str]:
    return (f"{path}/{number}" for number in range(-(-size // PAGE_BYTES)))


def as_bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def split(stage: Stateful) -> tuple[Manifest, dict[str, np.ndarray]]:
    """The pages are views of live memory: store or copy them before the stage's next step."""
    getattr(stage, "before_save", lambda: None)()
    names = {axis.group: list(axis.names) for axis in named_axes(stage)}
    manifest, pages = Manifest(FORMAT, {}, msgspec.msgpack.encode(stage.notes), {}, names), {}
    for path, array, rows in arrays(stage.state):
        data = as_bytes(array[:rows])
        manifest.sizes[path] = len(data)
        manifest.layouts[path] = Layout(describe(array.dtype), list(array.shape))
        for number, name in enumerate(page_names(path, len(data))):
            pages[name] = data[number * PAGE_BYTES :][:PAGE_BYTES]
    return manifest, pages
