"""Machine instructions that numba does not offer, or does not find by itself. Only kernels can call them.

They are written in LLVM's portable vectors, so they suit any processor. With NUMBA_BOUNDSCHECK=1 they check the sizes
of their arrays, as numba checks indices.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 32
LINE = 16  # 32-bit words in a cache line
WIDEST_BLOCK = 4  # on any processor. Stored arrays are padded to this, so that state moves between machines
BLOCK = WIDEST_BLOCK if get_host_cpu_features().get("avx512f") else 2  # rows whose sums fit in the registers
_WORD = ir.IntType(32)
_intrinsic: Any = intrinsic
Sizes = list[tuple[Any, Any]]  # pairs of a size, and the least that it may be


def aligned(values: np.ndarray) -> np.ndarray:
    """A float32 copy that starts a cache line, so that no vector of it straddles two."""
    space = np.empty(values.size + 16, np.float32)
    copy = space[-space.ctypes.data % 64 // 4 :][: values.size].reshape(values.shape)
    copy[:] = values
    return copy


def _whole_vectors(_: Any, *values: Any) -> Sizes:
    return [(value.nitems, value.nitems.type(LANES)) for value in values if hasattr(value, "nitems")]


def _no_sizes(*_: Any) -> Sizes:
    return []


def _instruction(
    returns: Any, emit: Callable[..., Any], *given: Any, sizes: Callable[..., Sizes] = _whole_vectors
) -> tuple[Any, Callable[..., Any]]:
    """`emit` gets LLVM's builder, then each argument: an array as its struct, and an integer in 64 bits.

    `sizes` gets the same, and says what a bounds check compares.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.float64 if isinstance(kind, types.Float) else types.int64)
            for kind, value in zip(given, arguments, strict=True)
        ]
        for size, least in sizes(builder, *values) if context.enable_boundscheck else ():
            with cgutils.if_unlikely(builder, builder.icmp_signed("<", size, least)):
                context.call_conv.return_user_exc(builder, IndexError, ("an array is too short for an intrinsic",))
        return emit(builder, *values)

    return returns(*given), generate


def _vector_at(builder: Any, array: Any, element: Any) -> Any:
    return builder.bitcast(array.data, ir.VectorType(element, LANES).as_pointer())


def _emit_prefetch(builder: Any, array: Any, index: Any, offsets: Iterable[int] = (0,)) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
    address = builder.bitcast(builder.gep(array.data, [index]), cgutils.voidptr_t)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in offsets:
        builder.call(function, [builder.gep(address, [_WORD(offset)]), _WORD(0), _WORD(3), _WORD(1)])


def _prefetch_row(_: Any, array: Any, index: Any) -> Any:
    size = array.dtype.size  # unless that is a whole number of lines, a row may reach into one more
    offsets = [*range(0, size, 4 * LINE), *[size - 1] * (size % (4 * LINE) > 0)]
    return _instruction(types.void, functools.partial(_emit_prefetch, offsets=offsets), array, index, sizes=_no_sizes)


def _emit_copy(builder: Any, target: Any, source: Any) -> None:
    cgutils.raw_memcpy(builder, target.data, source.data, source.nitems, 1)


def _copy_sizes(_: Any, target: Any, source: Any) -> Sizes:
    return [(target.nitems, source.nitems)]


def _product_sizes(builder: Any, out: Any, start: Any, inputs: Any, matrix: Any) -> Sizes:
    *rows, count = cgutils.unpack_tuple(builder, inputs.shape)
    return [
        (out.nitems, count.type(LANES * (BLOCK if rows else 1))),
        (start.nitems, count.type(LANES)),
        (matrix.nitems, builder.mul(count, count.type(LANES))),
        *((size, count.type(BLOCK)) for size in rows),
    ]


def _emit_products(builder: Any, out: Any, start: Any, inputs: Any, matrix: Any) -> None:
    rows, first = _vector_at(builder, matrix, ir.FloatType()), _floats(builder, start)
    count, strides = cgutils.unpack_tuple(builder, inputs.shape)[-1], cgutils.unpack_tuple(builder, inputs.strides)
    sums = [cgutils.alloca_once_value(builder, first) for _ in range(BLOCK if len(strides) == 2 else 1)]
    first_byte = builder.bitcast(inputs.data, cgutils.voidptr_t)
    with cgutils.for_range(builder, count) as loop:
        row = builder.load(builder.gep(rows, [loop.index]), align=4)
        for i, total in enumerate(sums):
            at = builder.add(builder.mul(count.type(i), strides[0]), builder.mul(loop.index, strides[-1]))
            value = builder.load(builder.bitcast(builder.gep(first_byte, [at]), inputs.data.type))
            value = value if value.type == ir.FloatType() else builder.sitofp(value, ir.FloatType())
            product = builder.fmul(_spread(builder, value), row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for i, total in enumerate(sums):
        builder.store(builder.load(total), builder.gep(_vector_at(builder, out, ir.FloatType()), [_WORD(i)]), align=4)


def _floats(builder: Any, array: Any, element: Any = None) -> Any:
    """The first LANES of an array, widened to `element` if that is given."""
    vector = builder.load(_vector_at(builder, array, array.data.type.pointee), align=1)
    return vector if element in (None, vector.type.element) else builder.fpext(vector, ir.VectorType(element, LANES))


def _sum(builder: Any, terms: Any) -> Any:
    while (half := terms.type.count // 2) >= 1:
        places = (ir.VectorType(_WORD, half)(list(map(_WORD, range(at, at + half)))) for at in (0, half))
        terms = builder.fadd(*(builder.shuffle_vector(terms, terms, some) for some in places))
    return builder.extract_element(terms, _WORD(0))


def _spread(builder: Any, value: Any, lanes: int = LANES) -> Any:
    lane = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _WORD(0))
    return builder.shuffle_vector(lane, lane, ir.VectorType(_WORD, lanes)(None))


def _emit_rectified(builder: Any, *arrays: Any) -> Any:
    values, floors, weights = (_floats(builder, array) for array in arrays)
    return _sum(
        builder, builder.fmul(weights, builder.select(builder.fcmp_ordered(">", values, floors), values, floors))
    )


def _emit_dot(builder: Any, one: Any, other: Any) -> Any:
    first = _floats(builder, one)
    return _sum(builder, builder.fmul(first, _floats(builder, other, first.type.element)))


def _emit_scaled(builder: Any, target: Any, scale: Any, values: Any) -> None:
    total = builder.fadd(_floats(builder, target), builder.fmul(_spread(builder, scale), _floats(builder, values)))
    builder.store(total, _vector_at(builder, target, total.type.element), align=1)


def _emit_covered(builder: Any, words: Any, masks: Any) -> Any:
    have, want = (builder.load(_vector_at(builder, array, _WORD), align=4) for array in (words, masks))
    lanes = builder.icmp_unsigned("==", builder.and_(have, want), want)
    return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64))


def _emit_stops(builder: Any, words: Any, first: Any, key: Any) -> Any:
    kind = ir.VectorType(_WORD, LINE)
    line = builder.load(builder.bitcast(builder.gep(words.data, [first]), kind.as_pointer()), align=4)
    wanted = _spread(builder, builder.trunc(key, _WORD), LINE)
    same = builder.icmp_unsigned("==", builder.lshr(line, kind([8] * LINE)), wanted)
    lanes = builder.or_(same, builder.icmp_unsigned("==", line, kind(None)))
    return builder.zext(builder.bitcast(lanes, ir.IntType(LINE)), ir.IntType(64))


def _line_sizes(builder: Any, words: Any, first: Any, _: Any) -> Sizes:
    return [(words.nitems, builder.add(first, first.type(LINE)))]


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return _intrinsic(lambda _, value: (target(source), generate))


# Ask for the cache line of an array's item, counted flat, without waiting for it. Any index is safe.
prefetch: Callable[[np.ndarray, Any], None] = _intrinsic(
    lambda _, array, index: _instruction(types.void, _emit_prefetch, array, index, sizes=_no_sizes)
)
# The same for every cache line of a record.
prefetch_row: Callable[[np.ndarray, Any], None] = _intrinsic(_prefetch_row)
# target[:len(source)] = source, for contiguous bytes that do not overlap.
copy_bytes: Callable[[np.ndarray, np.ndarray], None] = _intrinsic(
    lambda _, target, source: _instruction(types.void, _emit_copy, target, source, sizes=_copy_sizes)
)
# out = start + inputs @ matrix, for one row of inputs or the first BLOCK, and float32 rows of LANES. The sums stay in
# registers, where a plain loop would go through memory at every step. Inputs are int8 or, twice as fast, float32.
add_products: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None] = _intrinsic(
    lambda _, out, start, inputs, matrix: _instruction(
        types.void, _emit_products, out, start, inputs, matrix, sizes=_product_sizes
    )
)
# sum(weights * maximum(values, floors)), over LANES float32s.
rectified_sum: Callable[[np.ndarray, np.ndarray, np.ndarray], float] = _intrinsic(
    lambda _, values, floors, weights: _instruction(types.float32, _emit_rectified, values, floors, weights)
)
# sum(one * other) over LANES floats, in the precision of the first.
dot: Callable[[np.ndarray, np.ndarray], float] = _intrinsic(
    lambda _, one, other: _instruction(one.dtype, _emit_dot, one, other)
)
# target += scale * values, over LANES float64s.
add_scaled: Callable[[np.ndarray, Any, np.ndarray], None] = _intrinsic(
    lambda _, target, scale, values: _instruction(types.void, _emit_scaled, target, scale, values)
)
# Bit i of the result says whether words[i] has every bit of masks[i], for LANES 32-bit words.
covered: Callable[[np.ndarray, np.ndarray], int] = _intrinsic(
    lambda _, words, masks: _instruction(types.int64, _emit_covered, words, masks)
)
# Bit i of the result says whether words[first + i] is 0, or has the key above its lowest byte, for a LINE of words.
stops: Callable[[np.ndarray, Any, Any], int] = _intrinsic(
    lambda _, words, first, key: _instruction(types.int64, _emit_stops, words, first, key, sizes=_line_sizes)
)
# The position of the lowest bit that is set.
lowest_bit: Callable[[Any], int] = _intrinsic(
    lambda _, bits: _instruction(types.int64, lambda builder, value: builder.cttz(value, cgutils.false_bit), bits)
)
count_bits: Callable[[Any], int] = _intrinsic(
    lambda _, bits: _instruction(types.int64, lambda builder, value: builder.ctpop(value), bits)
)
float_bits: Callable[[Any], Any] = _reinterpret(types.float32, types.int32)
bits_float: Callable[[Any], Any] = _reinterpret(types.int32, types.float32)
