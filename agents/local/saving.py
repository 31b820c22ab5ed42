"""Saving a pipeline with its settings and its place in the input, and going on from there."""

import msgspec

from ...outputs.sending.outbox import Outbox
from ...state.checkpoints.store import Store
from ...streams.errors import UserError
from ..messages import Counts
from ..provenance import Provenance, Totals
from ..settings import Settings
from .pipeline import Pipeline

_FIXED = (
    "language",
    "topics",
    "link_retweets",
    "link_mentions",
    "max_users",
    "max_tweets",
)  # the state is shaped by these


class Progress(msgspec.Struct):
    """How far one run has got."""

    source: str = ""  # its identity
    cursor: str = ""
    taken: int = 0  # events already taken from the chunk after the cursor
    complete: bool = False  # an archive that was read to its end
    destination: str = ""  # the results folder that was last written to
    files: dict[str, int] | None = None
    events: int = 0
    counts: Counts = msgspec.field(default_factory=Counts)
    rejected: int = 0
    missed: int = 0
    gaps: int = 0
    totals: Totals | None = None  # of that folder
    runs: list[Provenance] = []  # that the state has been through
    history: dict[str, int] | None = None  # the position in the one that is kept beside the state
    finished_files: list[str] = []  # the digests of those that earlier input had, if it was read to its end
    outbox: Outbox = msgspec.field(default_factory=Outbox)
    live_cursors: dict[str, str] = {}  # by identity, of the live sources that other input has interrupted


class _Note(msgspec.Struct):
    settings: Settings
    progress: Progress
    thresholds: dict = {}  # that were changed while it ran
    shards: int = 1


def save(store: Store, pipeline: Pipeline, progress: Progress | None = None) -> None:
    if not pipeline.is_whole():
        raise UserError("a failure has left the state half updated, so the last checkpoint stands")
    note = _Note(pipeline.settings, progress or Progress(), pipeline.thresholds, len(pipeline.shards))
    store.save(pipeline.stages, msgspec.msgpack.encode(note))


def stored_settings(store: Store) -> Settings | None:
    return msgspec.msgpack.decode(stored, type=_Note).settings if (stored := store.note()) else None


def load(store: Store, settings: Settings | None = None, shards: int | None = None) -> tuple[Pipeline, Progress]:
    """The stored pipeline, or a new one if the store is empty. What is not given is as it was saved."""
    if not (stored := store.note()):
        return Pipeline(settings, shards or 1), Progress()
    note = msgspec.msgpack.decode(stored, type=_Note)
    settings = settings or note.settings
    if changed := [name for name in _FIXED if getattr(settings, name) != getattr(note.settings, name)]:
        flags = " ".join(f"--{name.replace('_', '-')} {getattr(note.settings, name)}" for name in changed)
        raise UserError(f"this state was made with {flags}: use the same, or another --state")
    if shards not in (None, note.shards):
        raise UserError(f"this state was made with --shards {note.shards}: use the same, or another --state")
    pipeline = Pipeline(settings, note.shards)
    store.load(pipeline.stages)
    # A threshold that was changed while running stands until its flag is changed.
    same_flags = [name for name in note.thresholds if getattr(settings, name) == getattr(note.settings, name)]
    if same_flags:
        pipeline.change_thresholds({name: note.thresholds[name] for name in same_flags})
    if not pipeline.annotator.knows_handles() and len((accounts := pipeline.shard.handles()).ids):
        pipeline.annotator.learn_handles(accounts)  # in format 1, only the shard kept them
    return pipeline, note.progress
