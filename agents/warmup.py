"""Compiling the stages before the first run, on two cores at once."""

import gc
import subprocess
import sys
from collections.abc import Callable

import numpy as np

from ..kernels.cache import cache_folder, can_be_written
from ..kernels.compiler import is_cached
from ..models.text.terms import TERM
from ..streams.events import Event, Kind, to_batch
from .messages import ANNOTATION, AUDIENCE, Annotated, Scored
from .results.snapshot import take_snapshot
from .settings import Settings
from .stages import AGENTS, SHARD, STAGES, make_stages, run_agent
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
            _compile_all_but_the_shard()
    finally:
        gc.enable()


def _compile_all_but_the_shard() -> None:
    stages = make_stages(_SMALL)
    outputs = {
        "events": to_batch([Event(Kind.TWEET, 1e9, "1", "ana", text="Goal")]),
        "shard": [Scored(np.zeros(1, AUDIENCE), None, 0, 0, 0, 0.0)],
    }
    for agent in AGENTS:
        if agent != SHARD:
            outputs = run_agent(agent, stages, outputs)
    take_snapshot(stages, [], [], Health())


def _compile_the_largest() -> None:
    """The cascades come first, so that they are in the cache by the time that the other process needs them."""
    stages = make_stages(_SMALL)
    nothing = Annotated(to_batch([]), np.zeros(0, ANNOTATION), np.zeros(0, TERM), np.zeros(0, np.int64), 0)
    stages["cascades"].step(nothing, [Scored(np.zeros(0, AUDIENCE), None, 0, 0, 0, 0.0)])
    run_agent(SHARD, stages, {"annotate": nothing})
    stages["shard"].factors()


if __name__ == "__main__":
    gc.disable()
    _compile_the_largest()
