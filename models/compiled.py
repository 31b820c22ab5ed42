"""How kernels are compiled and cached.

Kernels run without the GIL and without numba's reference counting, which would otherwise cost more than the
arithmetic whenever a named tuple of arrays is passed on. The price is that a kernel cannot allocate: its caller
hands it every array, scratch space included.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import config as numba_config
from numba.core import types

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
_TOOLS = f"{sys.implementation.cache_tag}-numba-{numba.__version__}"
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
    config.CACHE_DIR = str(cache_folder() / _TOOLS / _fingerprint(Path(function.__code__.co_filename)))
    try:
        return cast(F, _njit(cache=True, pipeline_class=KernelCompiler, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = theirs


def is_cached(compiled: Any) -> bool:
    return any(Path(compiled.stats.cache_path).glob(f"*.{compiled.__name__}-*.nbc"))


def _for_kernels(function: F, **options: Any) -> F:
    compiled = _njit(no_cpython_wrapper=True, pipeline_class=PartCompiler, **options, **_OPTIONS)(function)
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
