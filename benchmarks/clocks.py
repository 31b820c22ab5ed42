"""Timing a call, a command and the yardstick."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Line = tuple[str, float, str]  # the work, its seconds, and notes

# A small process in between, or the command's peak memory would start from this one's.
_WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(call: Callable[[], T]) -> tuple[float, T]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def command(*arguments: object) -> tuple[float, str]:
    """A wowcast command's seconds, start-up included, and its peak memory."""
    words = [sys.executable, "-S", "-c", _WATCHER, sys.executable, "-m", "wowcast.cli", *map(str, arguments)]
    seconds, done = timed(lambda: subprocess.run(words, capture_output=True, text=True))
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, f"{int(done.stdout) * 1024 / 1e9:.2f} GB"


def yardstick(path: Path) -> float:
    """Take it before the work that it measures, which then finds the file in the disk cache too."""
    with path.open("rb") as lines:
        sum(map(len, lines))
        lines.seek(0)
        return timed(lambda: all(map(json.loads, lines)))[0]


def head(path: Path, count: int) -> list[bytes]:
    with path.open("rb") as lines:
        return list(itertools.islice(lines, count))


def summary(out: Path) -> dict:
    return json.loads((out / "summary.json").read_text())
