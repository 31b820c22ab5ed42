"""Machine instructions that numba does not offer, or does not find by itself. Only kernels can call them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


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
