"""The dashboard's snapshot, kept in the results folder so that `wowcast serve` can show a run from outside it."""

import contextlib
from pathlib import Path

import msgspec

from ..agents.views import Snapshot
from ..streams.files import HISTORY_MANIFEST, replacing
from .history.schema import FOLDER

SNAPSHOT = "snapshot.json"
_OF_THE_WALL_CLOCK = (
    *("taken_at", "last_event_at", "events_per_second", "lag", "latency", "latency_sum"),
    *("checkpoints", "checkpoint_at", "checkpoint_seconds", "workers"),
)


def save_snapshot(folder: Path, snapshot: Snapshot) -> None:
    """The same stream gives the same bytes, as what came from the wall clock, or from batches' sizes, is left out."""
    blank = type(snapshot.health)()
    health = msgspec.structs.replace(snapshot.health, **{name: getattr(blank, name) for name in _OF_THE_WALL_CLOCK})
    counts = msgspec.structs.replace(snapshot.counts, loss=0.0)
    with replacing(folder / SNAPSHOT) as draft:
        draft.write_bytes(msgspec.json.encode(msgspec.structs.replace(snapshot, health=health, counts=counts)))


class SavedSnapshot:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._changed_at = 0.0
        self._snapshot: Snapshot | None = None

    def latest(self) -> Snapshot | None:
        """None until the run has saved one. The files' dates say whether it is still going on."""
        with contextlib.suppress(OSError, msgspec.DecodeError):
            paths = self._folder / SNAPSHOT, self._folder / FOLDER / HISTORY_MANIFEST
            if (changed_at := max(path.stat().st_mtime for path in paths)) != self._changed_at:
                snapshot = msgspec.json.decode(paths[0].read_bytes(), type=Snapshot)
                snapshot.health.taken_at = snapshot.health.last_event_at = changed_at
                self._snapshot = snapshot
                self._changed_at = changed_at
        return self._snapshot
