"""Single-precision logarithm and exponential as polynomials, which vectorise where the C library's do not."""

from typing import Any

import numpy as np

from .compiler import inline
from .intrinsics import bits_float, float_bits

f32: Any = np.float32
i32: Any = np.int32
LOG2_E = f32(1.4426950408889634)
_SQRT_HALF_BITS = 0x3F3504F3


@inline
def log2(x: float) -> float:
    """For positive x, good to a few parts in ten million."""
    bits = float_bits(f32(x))
    exponent = i32(i32(bits - _SQRT_HALF_BITS) >> 23)
    mantissa = bits_float(i32(bits - i32(exponent << 23)))
    return f32(exponent) + _atanh_series((mantissa - f32(1)) / (mantissa + f32(1)))


@inline
def _atanh_series(s: float) -> float:
    """log2((1 + s) / (1 - s)) for small s."""
    square = s * s
    return f32(2) * LOG2_E * s * (f32(1) + square * (f32(1 / 3) + square * (f32(1 / 5) + square * f32(1 / 7))))


@inline
def exp2(x: float) -> float:
    """Good to a few parts in a million; x is clamped to [-120, 120]."""
    x = min(max(f32(x), f32(-120)), f32(120))
    whole = np.floor(x + f32(0.5))
    r = (x - whole) / LOG2_E
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * (f32(1 / 24) + r * f32(1 / 120)))))
    return series * bits_float(i32(i32(i32(whole) + 127) << 23))


@inline
def ln(x: float) -> float:
    return log2(f32(x)) / LOG2_E


@inline
def exp(x: float) -> float:
    return exp2(LOG2_E * f32(x))


@inline
def sigmoid(x: float) -> float:
    return f32(1) / (f32(1) + exp2(-LOG2_E * f32(x)))
