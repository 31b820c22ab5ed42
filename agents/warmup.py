"""Compiling the stages before the first run, on two cores at once."""

import gc
import subprocess
import sys
from collections.abc import Callable

import numpy as np

from ..models.compiled import is_cached
from ..models.terms import TERM
from ..streams.events import Event, Kind, to_batch
from .annotate import Annotator
from .following import follow
from .messages import ANNOTATION, AUDIENCE, Annotated, Scored
from .monitor import Monitor
from .react import react
from .settings import Settings
from .shard import Shard
from .views import Health

_SMALL = Settings(max_users=1024, max_tweets=1024)


def warm_up(announce: Callable[[str], object]) -> None:
    if is_cached(react) and is_cached(follow):
        return
    announce("Compiling for this machine. It takes about half a minute, this time only.")
    gc.disable()  # the compiler makes millions of objects, and little garbage
    try:
        with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL):
            annotated = Annotator(_SMALL).step(to_batch([Event(Kind.TWEET, 1e9, "1", "ana", text="Goal")]))
            monitor = Monitor(_SMALL)
            monitor.step(annotated, [Scored(np.zeros(1, AUDIENCE), None, 0, 0, 0, 0.0)])
            monitor.snapshot([], [], Health())
    finally:
        gc.enable()


if __name__ == "__main__":
    gc.disable()
    shard = Shard(_SMALL)
    shard.step(Annotated(to_batch([]), np.zeros(0, ANNOTATION), np.zeros(0, TERM), np.zeros(0, np.int64), 0))
    shard.factors()
