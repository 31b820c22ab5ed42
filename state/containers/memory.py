"""State is a tree of named tuples of arrays. This module makes such arrays and lists what is in use.

Arrays are reserved at their capacity and take memory only as they are touched, so nothing ever grows or moves.
`limits` says what happens where the address space is limited.
Two field names tell how much of a tuple matters:

- `used`: only the first `used[0]` rows of the tuple's other arrays. A tuple with `keys` takes the count from there.
- `scratch`: working space, which is never saved. Neither is the `lookup` of `HashTable`, which is rebuilt.
"""

import contextlib
import mmap
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .limits import out_of_memory

_NORESERVE = 0x4000 if sys.platform == "linux" else 0  # named in `mmap` only from Python 3.13
_SMALL_START = 1 << 20  # bytes of each array that have no huge pages, as a short run would leave those nearly empty


def reserve(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that cost nothing until they are written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    try:
        region = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NORESERVE)
    except OSError as error:
        raise MemoryError(out_of_memory()) from error
    if sys.platform == "linux" and size > _SMALL_START:
        with contextlib.suppress(OSError):  # a kernel built without huge pages
            region.madvise(mmap.MADV_HUGEPAGE, _SMALL_START)
    return np.ndarray(shape, dtype, region)


class Default(NamedTuple):
    """A field's type, with the value that it takes in rows restored from before it existed."""

    dtype: Any
    value: Any


def record(**fields: Any) -> np.dtype:
    """A structured type, aligned as in C. A field is a NumPy type, or a `Default`."""
    types = [(name, field.dtype if isinstance(field, Default) else field) for name, field in fields.items()]
    defaults = {name: field.value for name, field in fields.items() if isinstance(field, Default)}
    return np.dtype(types, align=True, metadata={"defaults": defaults}) if defaults else np.dtype(types, align=True)


def nodes(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every named tuple in a tree, parents first."""
    yield path, tree
    for name, child in zip(tree._fields, tree, strict=True):
        if name != "scratch" and hasattr(child, "_fields"):
            yield from nodes(child, f"{path}{name}.")


def arrays(tree: Any) -> Iterator[tuple[str, np.ndarray, int | None]]:
    """The arrays to save: each one's path, the array, and how many of its rows are in use, or None for all."""
    for path, node in nodes(tree):
        used = getattr(getattr(node, "keys", node), "used", None)
        for name, child in zip(node._fields, node, strict=True):
            if isinstance(child, np.ndarray) and name not in ("scratch", "lookup"):
                yield path + name, child, None if used is None or child is used else int(used[0])
