"""The three decorators that compile code: `kernel`, `subroutine` and `inline`.

Kernels run without the GIL and without numba's reference counting, which would otherwise cost more than the
arithmetic whenever a named tuple of arrays is passed on. The price is that a kernel cannot allocate: its caller
hands it every array, scratch space included.

A `subroutine` or an `inline` function can be called from Python too, and is then compiled as a kernel of its own.
With NUMBA_BOUNDSCHECK=1 in the environment, an index past the end of an array raises IndexError.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import types
from numba.core.registry import CPUDispatcher

from .bundles import type_of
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


class _Kernel(CPUDispatcher):
    _types_active_call: Any

    def typeof_pyval(self, val: Any) -> Any:
        kind = type_of(val)
        self._types_active_call.add(kind)  # as numba does, to keep the type alive
        return kind

    def get_call_template(self, args: Any, kws: Any) -> Any:
        raise TypeError(f"only Python can call the kernel {self.py_func.__name__}: make it a subroutine")


def kernel(function: F) -> F:
    """Compile a function that Python calls. The machine code is cached on disk."""
    dispatcher: Any = _Kernel
    compiled = dispatcher(function, targetoptions={"nopython": True, **_OPTIONS}, pipeline_class=KernelCompiler)
    compiled._cache = KernelCache(function, _OPTIONS)
    return cast(F, compiled)


def is_cached(compiled: Any) -> bool:
    return compiled._cache.has_entries()


class _Part(CPUDispatcher):
    """A function that is compiled as a part of the kernels that call it, with no entry point of its own."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Left alone, numba compiles a function again for every constant that it is called with.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    @functools.cached_property
    def _as_kernel(self) -> Callable[..., Any]:
        return kernel(self.py_func)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Only Python comes this way, as in a test or an example."""
        return self._as_kernel(*arguments, **keywords)


def _for_kernels(function: F, **options: Any) -> F:
    options |= {"nopython": True, "no_cpython_wrapper": True, **_OPTIONS}
    part: Any = _Part
    return part(function, targetoptions=options, pipeline_class=PartCompiler)


def subroutine(function: F) -> F:
    """Compile a function that kernels call. It is cached as a part of them."""
    return _for_kernels(function, forceinline=False)  # left unsaid, it would be inherited from an `inline` caller


def inline(function: F) -> F:
    """Compile a small function into each of its callers."""
    return _for_kernels(function, forceinline=True)
