"""Filling new stages from a checkpoint, by name.

A new field takes its declared default, a new weight starts at zero, and a new array or stage starts empty. Anything
else that differs needs a migration, and without one is refused.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from ...streams.errors import UserError
from ..containers.allocator import Arena
from ..containers.hash_table import HashTable, reindex
from ..containers.limits import address_limit, out_of_memory
from ..containers.memory import arrays, nodes
from .layout import Mismatch, copy_by_name
from .migrations import check_format, described, migrate
from .pages import FORMAT, Manifest, Stateful, named_axes
from .stored import StoredArray, StoredStage, open_stage


def restore(stages: Mapping[str, Stateful], manifests: Mapping[str, Manifest], read: Callable[[str], Any]) -> None:
    """The stages must be new, and made with the saved ones' settings. `read` takes "<stage>/<page's name>"."""

    def read_page(stage: str, page: str) -> Any:
        return read(f"{stage}/{page}")

    version = max((manifest.format for manifest in manifests.values()), default=FORMAT)
    check_format(version)
    stored = {
        name: open_stage(described(name, manifest), functools.partial(read_page, name))
        for name, manifest in manifests.items()
    }
    migrate(stored, version)
    try:
        for name, saved in stored.items():
            if name not in stages:
                raise Mismatch(f"its stage {name!r} is unknown")
            _restore_stage(name, stages[name], saved)
    except Mismatch as error:
        raise UserError(f"the state is from another version, as {error}: upgrade wowcast") from None


def _restore_stage(name: str, stage: Stateful, saved: StoredStage) -> None:
    live = {path: (array, rows) for path, array, rows in arrays(stage.state)}
    arenas = {f"{path}cells" for path, node in nodes(stage.state) if isinstance(node, Arena)}
    renamed = [axis for axis in named_axes(stage) if saved.names.get(axis.group) != list(axis.names)]
    for path, stored in saved.arrays.items():
        try:
            if path not in live:
                raise Mismatch("it is unknown")
            (array, rows), axes = live[path], [axis for axis in renamed if axis.path == path]
            by_name = array.ndim == 1 and any(not axis.field for axis in axes)  # its length is that of its names
            if not by_name:
                _check_length(stored, array, is_arena=path in arenas, is_counted=rows is not None)
            target = array if by_name else array[: stored.rows]
            if stored.dtype == array.dtype and stored.shape[1:] == array.shape[1:] and not axes:
                stored.fill(target)
            else:
                copy_by_name(stored.load(), target, axes, saved.names, has_free_rows=rows is not None)
        except Mismatch as error:
            raise Mismatch(f"{name}.{path} does not fit ({error})") from None
    for _, node in nodes(stage.state):
        if isinstance(node, HashTable):
            reindex(node)
    stage.notes = _notes(name, saved.notes, type(stage.notes))
    getattr(stage, "restored", lambda: None)()


def _check_length(stored: StoredArray, array: np.ndarray, is_arena: bool, is_counted: bool) -> None:
    """Once a ring or a table has been full, its length is part of its meaning. Until then it only needs room, as an
    arena always does. So state moves between runs with and without a limit on address space."""
    if is_counted and stored.rows > len(array) and address_limit()[0] < math.inf:
        raise MemoryError(out_of_memory())
    needs_only_room = is_arena or stored.shape[0] is None or (is_counted and stored.rows < stored.shape[0])
    if stored.rows > len(array) or not (needs_only_room or stored.shape[0] == len(array)):
        raise Mismatch(f"it has {stored.shape[0] or stored.rows} rows, not {len(array)}")


def _notes(name: str, saved: dict[str, Any], kind: Any) -> Any:
    if unknown := saved.keys() - set(kind.__struct_fields__):
        raise Mismatch(f"{name}.{min(unknown)} is unknown")
    try:
        return msgspec.convert(saved, kind)
    except msgspec.ValidationError as error:
        raise Mismatch(f"the notes of {name} do not fit ({error})") from None
