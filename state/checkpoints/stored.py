"""A checkpoint that has been opened, in the form that migrations change and `restore` reads."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np

from .layout import build
from .pages import Manifest, as_bytes, page_names


@dataclass
class StoredArray:
    dtype: np.dtype
    shape: tuple[Any, ...]  # of the whole array. Its length may be None
    size: int  # bytes in use
    pages: Callable[[], Iterator[Any]]  # they are read only when asked for

    @property
    def rows(self) -> int:
        return self.size // (self.dtype.itemsize * int(np.prod(self.shape[1:], dtype=int)))

    def fill(self, array: np.ndarray) -> np.ndarray:
        """Copy the pages into an array of the same layout."""
        data, done = as_bytes(array), 0
        for page in self.pages():
            data[done : done + len(page)] = np.frombuffer(page, np.uint8)
            done += len(page)
        if done != self.size:
            raise ValueError(f"an array has {done} bytes of its {self.size}")
        return array

    def load(self) -> np.ndarray:
        """The rows that are in use."""
        return self.fill(np.empty((self.rows, *self.shape[1:]), self.dtype))

    def holding(self, rows: np.ndarray) -> Self:
        """The same array with other contents, which may be of another type."""
        shape = self.shape[0], *rows.shape[1:]
        return replace(self, dtype=rows.dtype, shape=shape, size=rows.nbytes, pages=lambda: iter([as_bytes(rows)]))


@dataclass
class StoredStage:
    arrays: dict[str, StoredArray] = field(default_factory=dict)  # by path
    names: dict[str, list[str]] = field(default_factory=dict)  # of features and weights, by group
    notes: dict[str, Any] = field(default_factory=dict)

    def rename(self, old: str, new: str) -> None:
        """Move an array, or all the arrays below a path."""
        for path in [path for path in self.arrays if f"{path}.".startswith(f"{old}.")]:
            self.arrays[new + path[len(old) :]] = self.arrays.pop(path)

    def detach(self, prefix: str) -> dict[str, StoredArray]:
        """Take out the arrays below a path, and return them by their paths from there."""
        below = [path for path in self.arrays if path.startswith(f"{prefix}.")]
        return {path.removeprefix(f"{prefix}."): self.arrays.pop(path) for path in below}

    def rename_field(self, path: str, old: str, new: str | None) -> None:
        """A `new` of None drops the field."""
        dtype: Any = self.arrays[path].dtype
        kept = {new if name == old else name: place for name, place in dtype.fields.items()}
        kept.pop(None, None)
        formats, offsets = zip(*kept.values(), strict=True)
        layout: Any = {"names": list(kept), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
        self.arrays[path].dtype = np.dtype(layout)

    def retype_fields(self, path: str, **types: Any) -> None:
        """Give fields other types, keeping their values."""
        rows = self.arrays[path].load()
        dtype = np.dtype([(name, types.get(name, rows.dtype[name])) for name in rows.dtype.names or ()])
        self.arrays[path] = self.arrays[path].holding(rows.astype(dtype))


def open_stage(manifest: Manifest, read: Callable[[str], Any]) -> StoredStage:
    """`read` gives a page by its name."""
    stage = StoredStage(names=dict(manifest.names), notes=msgspec.msgpack.decode(manifest.notes))
    for path, size in manifest.sizes.items():
        layout, pages = manifest.layouts[path], functools.partial(map, read, list(page_names(path, size)))
        stage.arrays[path] = StoredArray(build(layout.dtype), tuple(layout.shape), size, pages)
    return stage
