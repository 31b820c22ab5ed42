"""How kernels are compiled and cached, and the machine instructions that numba does not offer.

Kernels run without the GIL and without numba's reference counting, which would otherwise cost more than the
arithmetic whenever a named tuple of arrays is passed on. The price is that a kernel cannot allocate: its caller
hands it every array, scratch space included.
"""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core import config as numba_config
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])
Row = Any  # one record of a structured array; numba checks its fields

# Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_njit: Any = numba.njit
_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wowcast"


@functools.cache
def _fingerprint(source: Path) -> str:
    """A digest of a module and all that it imports from this package; numba alone watches only the module."""
    text = source.read_bytes()
    digest = hashlib.sha256(text)
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        target = source.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        submodules = [target / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
        for path in target.with_suffix(".py"), *submodules:
            if path.is_file():
                digest.update(_fingerprint(path).encode())
    return digest.hexdigest()[:16]


def kernel(function: F) -> F:
    """Compile a function that Python calls. The machine code is cached on disk."""
    config: Any = numba_config
    theirs = config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / "kernels" / _fingerprint(Path(function.__code__.co_filename)))
    try:
        return cast(F, _njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs


def _for_kernels(function: F, **options: Any) -> F:
    compiled = _njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function)
    template = compiled.get_call_template
    # Left alone, numba compiles a function again for every constant that it is called with.
    compiled.get_call_template = lambda args, keywords: template(tuple(map(types.unliteral, args)), keywords)
    return compiled


def inner(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return _for_kernels(function)


def formula(function: F) -> F:
    """Compile a small function into each of its callers. From Python, call it through a `kernel`."""
    return _for_kernels(function, forceinline=True)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), generate


def _reinterpret(source: Any, target: Any) -> Any:
    def typer(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typer)


# `prefetch(array, i)` asks for the cache line of item i, counted flat, without waiting for it.
prefetch: Callable[[np.ndarray, Any], None] = cast(Any, intrinsic(_prefetch))
float_bits: Callable[[Any], Any] = _reinterpret(types.float32, types.int32)
bits_float: Callable[[Any], Any] = _reinterpret(types.int32, types.float32)
LANES = 32


def _add_products(_: Any, out: Any, start: Any, inputs: Any, matrix: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [context.make_array(t)(context, builder, a) for t, a in zip(signature.args, arguments, strict=True)]
        vector, word = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
        out_at, start_at, rows = (builder.bitcast(arrays[i].data, vector.as_pointer()) for i in (0, 1, 3))
        total = cgutils.alloca_once_value(builder, builder.load(start_at, align=4))
        stride = builder.extract_value(arrays[2].strides, 0)
        with cgutils.for_range(builder, builder.extract_value(arrays[2].shape, 0)) as loop:
            byte = builder.load(builder.gep(arrays[2].data, [builder.mul(loop.index, stride)]))
            first = builder.insert_element(vector(None), builder.sitofp(byte, ir.FloatType()), word(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(word, LANES)(None))
            product = builder.fmul(spread, builder.load(builder.gep(rows, [loop.index]), align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), out_at, align=4)

    return types.void(out, start, inputs, matrix), generate


# `add_products(out, start, inputs, matrix)` is out = start + inputs @ matrix[:len(inputs)], for int8 inputs and float32
# rows of LANES. The sum stays in registers, where a plain loop would go through memory at every row.
add_products: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None] = cast(Any, intrinsic(_add_products))


def _copy_bytes(_: Any, target: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = (
            context.make_array(t)(context, builder, a) for t, a in zip(signature.args, arguments, strict=True)
        )
        cgutils.raw_memcpy(builder, to.data, origin.data, origin.nitems, 1)

    return types.void(target, source), generate


# `copy_bytes(target, source)` is target[:len(source)] = source, for contiguous bytes that do not overlap.
copy_bytes: Callable[[np.ndarray, np.ndarray], None] = cast(Any, intrinsic(_copy_bytes))
