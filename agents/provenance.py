"""What a run was given and what it has counted. Both are saved with its place, and written into summary.json."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import msgspec

from .messages import Counts
from .settings import Settings

_RUNS_KEPT = 100
_NAMES_SHOWN = 3


class Input(msgspec.Struct, omit_defaults=True):
    kind: Literal["archive", "follows", "live", "simulated"]
    name: str  # a file's, without its folder
    xxh128: str = ""  # of a file's bytes
    options: dict[str, Any] = {}  # the flags that chose what was read from it


class Provenance(msgspec.Struct):
    """One run. A command that is repeated, to go on after a stop, is the same run."""

    source: str  # for people
    version: str = ""  # of wowcast
    inputs: list[Input] = []
    settings: dict[str, Any] = {}


# Stands for runs that left no record, such as those of version 0.1.0.
UNRECORDED = Provenance("earlier input")


class Totals(msgspec.Struct):
    """Of all that has been written to a results folder."""

    counts: Counts = msgspec.field(default_factory=Counts)
    rejected: int = 0
    missed: int = 0
    gaps: int = 0


def printable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def provenance(source: str, inputs: Sequence[Input], settings: Settings, shards: int = 1) -> Provenance:
    chosen = msgspec.structs.asdict(settings) | {"shards": shards}
    return Provenance(printable(source), version("wowcast"), list(inputs), chosen)


def followed_by(runs: list[Provenance], run: Provenance) -> list[Provenance]:
    return runs if runs[-1:] == [run] else [*runs, run][-_RUNS_KEPT:]


def title(runs: Sequence[Provenance]) -> str:
    """Names all the sources that a snapshot's totals come from."""
    names = list(dict.fromkeys(run.source for run in runs))
    if len(names) > _NAMES_SHOWN:
        return f"{names[-1]} and {len(names) - 1:,} earlier inputs"
    return ", then ".join(names)
