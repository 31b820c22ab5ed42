"""Named tuples of arrays reach a kernel by address.

Numba passes a tuple by value, so a stage's state is a thousand arguments in every call, and most of the compiler's
time goes on them. A `Bundle` is one pointer. Compiled code can read its fields by name, and do nothing else with it.
"""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, register_model, unbox

_WORD_BYTES = 8


class Bundle(types.Type):
    """Its fields lie one after another in whole words. A bundle within it lies in place, so all are one load away."""

    def __init__(self, title: str, members: dict[str, Any]) -> None:
        self.members = members
        described = repr([(name, str(kind)) for name, kind in members.items()])
        super().__init__(f"{title}_{hashlib.sha256(described.encode()).hexdigest()[:16]}")


def _holds_arrays(value: Any) -> bool:
    return hasattr(value, "_fields") and any(isinstance(each, np.ndarray) or _holds_arrays(each) for each in value)


def type_of(value: Any) -> Any:
    """Of a kernel's argument."""
    if not _holds_arrays(value):
        return numba.typeof(value)
    return Bundle(type(value).__name__, dict(zip(value._fields, map(type_of, value), strict=True)))


@functools.cache
def _size(context: Any, kind: Any, before: str | None = None) -> int:
    """In bytes. For a bundle, of the fields before the one named."""
    if not isinstance(kind, Bundle):
        return -(-context.get_abi_sizeof(context.get_value_type(kind)) // _WORD_BYTES) * _WORD_BYTES
    names = list(kind.members)
    return sum(_size(context, kind.members[name]) for name in names[: names.index(before) if before else None])


def _address(context: Any, builder: Any, kind: Bundle, start: Any, name: str) -> Any:
    address = builder.gep(start, [cgutils.intp_t(_size(context, kind, name))], inbounds=True)
    return builder.bitcast(
        address,
        cgutils.voidptr_t
        if isinstance(kind.members[name], Bundle)
        else context.get_value_type(kind.members[name]).as_pointer(),
    )


@register_model(Bundle)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Bundle) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Bundle

    def generic_resolve(self, kind: Bundle, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(Bundle)
def _read_field(context: Any, builder: Any, kind: Bundle, start: Any, name: str) -> Any:
    address = _address(context, builder, kind, start, name)
    if isinstance(kind.members[name], Bundle):
        return address
    value = builder.load(address)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it can be moved out of loops
    return value


def _fill(call: Any, kind: Bundle, values: Any, start: Any) -> Iterator[Any]:
    """Yields, for each field, whether it could not be converted."""
    for number, (name, member) in enumerate(kind.members.items()):
        value, address = (
            call.pyapi.tuple_getitem(values, number),
            _address(call.context, call.builder, kind, start, name),
        )
        if isinstance(member, Bundle):
            yield from _fill(call, member, value, address)
        else:
            native = call.unbox(member, value)
            call.builder.store(native.value, address)
            yield native.is_error


@unbox(Bundle)
def _unbox(kind: Bundle, values: Any, call: Any) -> Any:
    builder, failed = call.builder, cgutils.false_bit
    words = cgutils.alloca_once(builder, cgutils.intp_t, _size(call.context, kind) // _WORD_BYTES)
    start = builder.bitcast(words, cgutils.voidptr_t)
    for error in _fill(call, kind, values, start):
        failed = builder.or_(failed, error)
    # An empty instruction that hands the address back. It keeps the invariant loads behind the stores above.
    fenced = builder.asm(ir.FunctionType(start.type, [start.type]), "", "=r,0,~{memory}", [start], side_effect=True)
    return NativeValue(fenced, is_error=failed)
