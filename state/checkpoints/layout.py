"""Descriptions of arrays, and copying an array into one of a later layout by the names of its fields and weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Mismatch(Exception):
    """Stored data differs from this version's layout in a way that names do not settle."""


class NamedAxis(NamedTuple):
    """An axis whose positions are features, or their weights. A name of "" is padding."""

    group: str  # under which a checkpoint lists the names
    names: tuple[str, ...]
    path: str  # of the array in its stage's state
    field: str = ""  # if the array holds records
    axis: int = -1
    rows: Callable[[np.ndarray], np.ndarray] | None = None  # picks the rows that these names are for
    keep_start: bool = False  # a new name keeps its starting value, as a variance must, and does not start at zero
    square: bool = False  # the last axis is a flattened matrix, with these names both ways


def describe(dtype: np.dtype) -> Any:
    """As plain values. NumPy's own descriptions lose the alignment flag, without which kernels compile again."""
    if dtype.fields:
        fields = [[name, describe(field[0]), field[1]] for name, field in dtype.fields.items()]
        return {"fields": fields, "itemsize": dtype.itemsize, "aligned": dtype.isalignedstruct}
    return [describe(dtype.base), list(dtype.shape)] if dtype.shape else dtype.str


def build(description: Any) -> np.dtype:
    """The reverse of `describe`."""
    if isinstance(description, dict):
        names, formats, offsets = zip(*description["fields"], strict=True)
        layout: Any = {"names": names, "formats": list(map(build, formats)), "offsets": offsets}
        return np.dtype(layout | {"itemsize": description["itemsize"], "aligned": description["aligned"]})
    return np.dtype(description if isinstance(description, str) else (build(description[0]), tuple(description[1])))


def copy_by_name(
    source: np.ndarray,
    target: np.ndarray,
    axes: Sequence[NamedAxis] = (),
    stored_names: Mapping[str, Sequence[str]] | None = None,
    has_free_rows: bool = False,
) -> None:
    """`axes` are those of this array whose names differ from `stored_names`.

    A new field takes the default that its record declares, or else keeps what `target` has. With `has_free_rows`, a
    row of zeros is not in use, and stays zero.
    """
    if bool(source.dtype.names) != bool(target.dtype.names):
        raise Mismatch(f"it holds {source.dtype}, not {target.dtype}")
    if lost := set(source.dtype.names or ()) - set(target.dtype.names or ()):
        raise Mismatch(f"its field {min(lost)!r} is unknown")
    for field in source.dtype.names or [""]:
        old, new = (array[field] if field else array for array in (source, target))
        named = [axis for axis in axes if axis.field == field]
        if old.dtype != new.dtype or (old.shape != new.shape and not named):
            what = f"its field {field!r}" if field else "it"
            raise Mismatch(f"{what} holds {old.dtype} {old.shape}, not {new.dtype} {new.shape}")
        untouched = np.ones(len(source), bool)
        for axis in named:
            rows = axis.rows(source) if axis.rows else slice(None)
            new[rows] = _rearranged(old[rows], new[rows], axis, (stored_names or {}).get(axis.group, ()))
            untouched[rows] = False
        if not named:
            new[...] = old
        elif untouched.any():
            new[untouched] = old[untouched]
    for field, default in (target.dtype.metadata or {}).get("defaults", {}).items():
        if field not in (source.dtype.names or ()):
            in_use = source.view(np.uint8).reshape(*source.shape, source.itemsize).any(-1) if has_free_rows else ...
            target[field][in_use] = default


def conformed(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Records that an earlier version made, in this version's type."""
    if rows.dtype == dtype:
        return rows
    copy_by_name(rows, copy := np.zeros(rows.shape, dtype))
    return copy


def _rearranged(old: np.ndarray, start: np.ndarray, axis: NamedAxis, stored: Sequence[str]) -> np.ndarray:
    if lost := set(stored) - set(axis.names) - {""}:
        raise Mismatch(f"its weight {min(lost)!r} is unknown")
    sources = np.array([i for i, name in enumerate(stored) if name], int)
    targets = np.array([axis.names.index(name) for name in stored if name], int)
    new = start.copy() if axis.keep_start else np.zeros_like(start)
    if axis.square:
        before, after = (each.reshape(-1, *[math.isqrt(each.shape[-1])] * 2) for each in (old, new))
        after[:, targets[:, None], targets] = before[:, sources[:, None], sources]
        return new
    before, after = np.moveaxis(old, axis.axis, 0), np.moveaxis(new, axis.axis, 0)
    if before.shape[1:] != after.shape[1:]:
        raise Mismatch(f"its weights have the shape {old.shape}, not {new.shape}")
    after[targets] = before[sources]
    return new
