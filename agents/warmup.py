"""Compiling the stages before the first run, on two cores at once."""

import gc
import subprocess
import sys
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ..kernels.cache import cache_folder, can_be_written
from ..kernels.compiler import is_cached
from ..models.text.terms import TERM
from ..streams.events import Event, Kind, to_batch
from .cascades.stage import Tracked
from .messages import ANNOTATION, AUDIENCE, Annotated, Scored
from .results.snapshot import take_snapshot
from .results.tables import FORECASTS
from .settings import Settings
from .stages import SHARD, STAGES, make_stages, run_agent
from .views import Health

_SMALL = Settings(max_users=1024, max_tweets=1024)


def warm_up(announce: Callable[[str], object]) -> None:
    if all(is_cached(spec.kernel) for spec in STAGES if spec.kernel):
        return
    if not can_be_written():  # so another process could not help, and the stages compile as they are first run
        announce(f"Compiling, in every run while {cache_folder()} cannot be written. Set XDG_CACHE_HOME to avoid that.")
        return
    announce("Compiling for this machine. It takes about a minute, this time only.")
    gc.disable()  # the compiler makes millions of objects, and little garbage
    try:
        with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL):
            _compile_the_rest()
    finally:
        gc.enable()


def _compile_the_rest() -> None:
    """The two largest stages are the other process's, so their outputs are made up."""
    stages = make_stages(_SMALL)
    outputs = {
        "events": to_batch([Event(Kind.TWEET, 1e9, "1", "ana", text="Goal")]),
        "shard": [Scored(np.zeros(1, AUDIENCE), None, 0, 0, 0, 0.0)],
        "cascades": Tracked(pa.RecordBatch.from_pylist([], FORECASTS.schema), []),
    }
    for spec in STAGES:
        if spec.name not in outputs:
            outputs[spec.name] = stages[spec.name].step(*(outputs[name] for name in spec.reads))
    take_snapshot(stages, [], [], Health())


def _compile_the_largest() -> None:
    stages = make_stages(_SMALL)
    nothing = Annotated(to_batch([]), np.zeros(0, ANNOTATION), np.zeros(0, TERM), np.zeros(0, np.int64), 0)
    stages["cascades"].step(nothing, [Scored(np.zeros(0, AUDIENCE), None, 0, 0, 0, 0.0)])
    run_agent(SHARD, stages, {"annotate": nothing})
    stages["shard"].factors()


if __name__ == "__main__":
    gc.disable()
    _compile_the_largest()
