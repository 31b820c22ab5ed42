"""What makes a kernel compile again, what the cache keeps, and bounds checks."""

import os
import subprocess
import sys
import time

import pytest
from wowcast.kernels import cache

SOURCE = """
from collections import namedtuple
from wowcast.kernels.compiler import inline, kernel

STEP = 2
SLOTS = namedtuple("Slots", ["first", "second"])(0, 1)

@inline
def helper(x):
    return x * 3

@inline
def idle(x):
    pass

@kernel
def compute(x):
    idle(x)
    return helper(x) + STEP + SLOTS.second
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "wowcast" / "kernels"


def defined(source=SOURCE):
    exec(source, scope := {"__name__": __name__})
    return scope


def run(source=SOURCE):
    """The kernel's answer, and whether it had to be compiled."""
    compute = defined(source)["compute"]
    return compute(10), bool(compute.stats.cache_misses)


@pytest.mark.parametrize(
    ("old", "new", "answer", "compiled"),
    [
        ("    return x * 3", "    # A comment.\n\n    return x * 3", 33, False),
        ("def compute(x):", 'def compute(x):\n    """A docstring."""', 33, False),
        ("    pass", '    """A docstring, where None was the first constant."""\n    pass', 33, False),
        ("STEP = 2", "STEP = 2\nUNUSED = 1", 33, False),
        ("STEP = 2", "STEP = 4", 35, True),
        ("x * 3", "x * 5", 53, True),
        ('"first", "second"', '"second", "first"', 32, True),
    ],
)
def test_only_a_change_of_meaning_compiles_again(old, new, answer, compiled):
    assert run() == (33, True)
    assert old in SOURCE and run(SOURCE.replace(old, new)) == (answer, compiled)


def test_stale_entries_are_pruned(folder):
    folder.mkdir(parents=True)
    own = [f"{__name__}.compute-{n}.nbc" for n in range(cache.KEPT_PER_KERNEL + 3)]
    ages = {name: 60 + n for n, name in enumerate(own)}
    ages |= {"old-0.nbc": cache.KEPT_SECONDS + 60, "other-0.nbc": 86_400, "abandoned-draft": 86_400, "new-draft": 1}
    for name, age in ages.items():
        (folder / name).touch()
        os.utime(folder / name, (time.time() - age,) * 2)
    run()
    left = {path.name for path in folder.iterdir()}
    assert left & set(ages) == {*own[: cache.KEPT_PER_KERNEL - 1], "other-0.nbc", "new-draft"}
    assert run() == (33, False)


def test_an_entry_that_was_cut_short_is_replaced(folder):
    run()
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    assert [run(), run()] == [(33, True), (33, False)]


@pytest.mark.parametrize("obstacle", ["read-only", "a file"])
def test_kernels_run_where_the_cache_cannot_be_written(folder, obstacle):
    if obstacle == "a file":
        folder.parent.touch()
    else:
        folder.mkdir(0o555, parents=True)
        if os.access(folder, os.W_OK):
            pytest.skip("this user can write anywhere")
    assert [run(), run()] == [(33, True), (33, True)]


def test_an_inline_function_can_be_called_from_python_and_from_a_kernel():
    scope = defined()
    assert [scope["helper"](2), scope["compute"](2), scope["helper"](0.5)] == [6, 9, 1.5]


OUT_OF_BOUNDS = """
import numpy as np
from wowcast.kernels.compiler import kernel
from wowcast.kernels.intrinsics import BLOCK, LANES, add_products, copy_bytes, dot

floats, small = np.zeros((BLOCK + 1, LANES), np.float32), np.zeros((BLOCK + 1, 3), np.int8)
for function in (
    lambda floats, small, n: floats[0, LANES - 1 + n],
    lambda floats, small, n: dot(floats[0], floats[1, n:]),
    lambda floats, small, n: copy_bytes(small[0, n:], small[1]),
    lambda floats, small, n: add_products(floats[1 + n :], floats[0], small, floats),
    lambda floats, small, n: add_products(floats, floats[0], small[1 + n :], floats),
):
    (function := kernel(function))(floats, small, 0)
    try:
        function(floats, small, 1)
    except IndexError:
        print("caught")
"""


def test_bounds_checks_cover_indices_and_intrinsics():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    printed = subprocess.check_output([sys.executable, "-c", OUT_OF_BOUNDS], env=environment, text=True)
    assert printed.split() == ["caught"] * 5
