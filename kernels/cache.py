"""The cache of machine code on disk.

A kernel's entry is named by a digest of its bytecode and of every function and constant that it reaches. So a change
to any of those compiles it again, and a comment, a docstring, a moved line or another checkout does not. Numba's own
cache watches only the kernel's file, by its modification time.
"""

import contextlib
import dis
import enum
import functools
import hashlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from . import bundles, intrinsics, linking

KEPT_PER_KERNEL = 12
KEPT_SECONDS = 30 * 86_400  # since an entry was last used
_DRAFT_SECONDS = 3600
_TAKES_CONSTANT = frozenset(dis.hasconst)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wowcast"


def can_be_written() -> bool:
    with contextlib.suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _instructions(code: CodeType) -> tuple[bytes, list[Any]]:
    """The bytecode without its constants' numbers, which a docstring shifts; and the constants as it uses them."""
    bytecode = bytearray(code.co_code)
    constants = []
    high_bits = 0
    for at in range(0, len(bytecode), 2):
        argument = high_bits | bytecode[at + 1]
        high_bits = argument << 8 if bytecode[at] == dis.EXTENDED_ARG else 0
        if bytecode[at] in _TAKES_CONSTANT:
            constants.append(code.co_consts[argument])
            bytecode[at + 1] = 0
    return bytes(bytecode), constants


def _code_parts(code: CodeType) -> tuple[list[Any], list[str]]:
    """What a code object does, without its docstring or line numbers, and the names that it uses."""
    bytecode, constants = _instructions(code)
    parts: list[Any] = [bytecode, code.co_names, code.co_varnames]
    names = list(code.co_names)
    for constant in constants:
        if isinstance(constant, CodeType):
            inner_parts, inner_names = _code_parts(constant)
            parts.append(inner_parts)
            names += inner_names
        elif isinstance(constant, frozenset):
            parts.append(sorted(map(repr, constant)))
        else:
            parts.append(constant)
    return parts, names


def _describe(value: Any, names: list[str], called: list[Callable[..., Any]]) -> Any:
    """A global that compiled code uses. Of a module, only the attributes among `names` matter.

    Compiled functions are only named here, and are added to `called`.
    """
    if hasattr(value, "py_func"):
        called.append(value.py_func)
        return value.__module__, value.__name__, sorted(map(str, value.targetoptions))
    if isinstance(value, ModuleType):
        ours = value.__name__.startswith("wowcast.")
        used = [name for name in names if ours and not isinstance(vars(value).get(name, sys), ModuleType)]
        return value.__name__, [_describe(getattr(value, name), names, called) for name in used]
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, _digest(value.tobytes())
    if isinstance(value, enum.EnumMeta):
        return repr(dict(value.__members__))
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(each, names, called) for each in value]
    if isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        return repr(value)
    return getattr(value, "__qualname__", type(value).__name__), getattr(value, "_fields", ())


@functools.cache
def _own_digest(function: Callable[..., Any]) -> tuple[str, list[Callable[..., Any]]]:
    """Of a function and its constants; and the compiled functions that it may call."""
    parts, names = _code_parts(function.__code__)
    scope, called = function.__globals__, []
    used = [scope[name] for name in dict.fromkeys(names) if name in scope]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    return _digest(parts, function.__defaults__, [_describe(value, names, called) for value in used]), called


def function_digest(function: Callable[..., Any]) -> str:
    """Of a function and all that it reaches."""
    digests, waiting = {}, [function]
    while waiting:
        if (each := waiting.pop()) not in digests:
            digests[each], called = _own_digest(each)
            waiting += called
    return _digest(*digests.values())


def _module_digest(module: ModuleType) -> str:
    """For the compiler's own modules, which are plain Python that runs while a kernel is compiled."""
    members = list(vars(module).values())
    members += [method for each in members if isinstance(each, type) for method in vars(each).values()]
    members += [getattr(each, name) for each in members for name in ("_defn", "__wrapped__") if hasattr(each, name)]
    own = [each for each in members if isinstance(each, FunctionType) and each.__module__ == module.__name__]
    return _digest([_code_parts(function.__code__)[0] for function in own])


@functools.cache
def _toolchain() -> str:
    settings: Any = config
    processor = settings.CPU_NAME or get_host_cpu_name(), settings.CPU_FEATURES or get_host_cpu_features().flatten()
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__
    compiler = *map(_module_digest, (bundles, intrinsics, linking)), intrinsics.LANES, intrinsics.BLOCK
    return _digest(processor, versions, compiler, settings.BOUNDSCHECK)


def prune(folder: Path, kernel: str) -> None:
    """Remove entries that have long been unused, a kernel's least recently used, and drafts that a crash left."""
    now = time.time()
    entries = sorted(((path.stat().st_mtime, path) for path in folder.iterdir()), reverse=True)
    own = [path for _, path in entries if path.name.startswith(f"{kernel}-")]
    for used_at, path in entries:
        if now - used_at > (KEPT_SECONDS if path.suffix == ".nbc" else _DRAFT_SECONDS) or path in own[KEPT_PER_KERNEL:]:
            path.unlink(missing_ok=True)


class KernelCache(NullCache):
    """Takes the place of numba's. If the folder cannot be read or written, kernels are compiled in every run."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = sorted((name, sorted(v) if isinstance(v, set) else v) for name, v in options.items())
        self._name = f"{function.__module__.removeprefix('wowcast.')}.{function.__name__}"

    def _stem(self) -> Path:
        digest = _digest(_toolchain(), self._options, function_digest(self._function))
        return cache_folder() / "kernels" / f"{self._name}-{digest}"

    def _path(self, signature: Any) -> Path:
        return Path(f"{self._stem()}-{_digest(*map(str, getattr(signature, 'args', signature)))}.nbc")

    def has_entries(self) -> bool:
        stem = self._stem()
        return any(stem.parent.glob(f"{stem.name}-*.nbc"))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self._path(sig)
        try:
            payload = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        with contextlib.suppress(OSError):
            path.touch()
        target_context.refresh()
        return CompileResult._rebuild(target_context, *payload)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path = self._path(sig)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(serialize.dumps(cres._reduce()))
            os.replace(draft.name, path)
            prune(path.parent, self._name)
