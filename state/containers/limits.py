"""Sharing out a limited address space, as under `ulimit -v` on a cluster.

Arrays are reserved at their capacity, which comes to tens of gigabytes that are never touched. Under a limit the
largest are reserved shorter. One that fills up raises MemoryError, so a limit may stop a run, but changes no result.
"""

import ctypes
import math
import os
import resource

OUTGROWN = "the state has outgrown the address space that was reserved for it: if `ulimit -v` is set, raise it"
_LIMITS = {resource.RLIMIT_AS: "ulimit -v", resource.RLIMIT_DATA: "ulimit -d"}
_M_ARENA_MAX = -8  # from glibc's malloc.h
_SET_ASIDE = 3.8e9  # bytes, for libraries, threads, batches and the arrays that are never shortened
_LEAST_SHARE = 0.1  # of a limit, that the state may have all the same


def address_limit() -> tuple[float, str]:
    """The tighter limit in bytes, which is infinite if there is none, and the command that sets it."""
    limits = [(resource.getrlimit(kind)[0], name) for kind, name in _LIMITS.items()]
    return min((math.inf if limit == resource.RLIM_INFINITY else limit, name) for limit, name in limits)


def affordable(rows: int, row_bytes: int, share: float) -> int:
    """How many of so many rows fit in a share of the space for state. The shares of all stages must sum to under 1."""
    limit = address_limit()[0]
    return int(min(rows, share * max(limit - _SET_ASIDE, _LEAST_SHARE * limit) / row_bytes))


def economise() -> None:
    """Under a limit, rein in the allocators: glibc takes 64 MB for each thread, and Arrow's a gigabyte.

    It must be called before Arrow is imported.
    """
    if address_limit()[0] < math.inf:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
            set_option(_M_ARENA_MAX, 4)


def give_back() -> None:
    """Return the memory that glibc has kept from batches that are over. Each thread's is of no use to the others."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def out_of_memory() -> str:
    """What to tell the user about a MemoryError."""
    limit, name = address_limit()
    if limit == math.inf:
        return "out of memory: free some, or lower --max-users and --max-tweets"
    return f"out of memory under the limit `{name} {limit // 1024}`: raise it, or lower --max-users and --max-tweets"
