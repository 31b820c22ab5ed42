"""The three decorators that compile code: `kernel`, `subroutine` and `inline`.

Kernels run without the GIL and without numba's reference counting, which would otherwise cost more than the
arithmetic whenever a named tuple of arrays is passed on. The price is that a kernel cannot allocate: its caller
hands it every array, scratch space included.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import types

from .cache import KernelCache
from .linking import KernelCompiler, PartCompiler

F = TypeVar("F", bound=Callable[..., Any])
Row = Any  # one record of a structured array; numba checks its fields
Array = Any  # likewise an array that a kernel indexes by a field, which a type checker would take for a slice

# Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_njit: Any = numba.njit


def kernel(function: F) -> F:
    """Compile a function that Python calls. The machine code is cached on disk."""
    compiled = _njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled._cache = KernelCache(function, _OPTIONS)
    return cast(F, compiled)


def is_cached(compiled: Any) -> bool:
    return compiled._cache.has_entries()


def _for_kernels(function: F, **options: Any) -> F:
    compiled = _njit(no_cpython_wrapper=True, pipeline_class=PartCompiler, **options, **_OPTIONS)(function)
    template = compiled.get_call_template
    # Left alone, numba compiles a function again for every constant that it is called with.
    compiled.get_call_template = lambda args, keywords: template(tuple(map(types.unliteral, args)), keywords)
    return compiled


def subroutine(function: F) -> F:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return _for_kernels(function)


def inline(function: F) -> F:
    """Compile a small function into each of its callers. From Python, call it through a `kernel`."""
    return _for_kernels(function, forceinline=True)
