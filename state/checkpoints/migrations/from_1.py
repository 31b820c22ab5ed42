"""From format 1 to format 2. format_1.json records the layout of format 1, and must never change."""

import math
from importlib.resources import files

import msgspec

from ....streams.errors import UserError
from ..layout import build
from ..pages import Layout, Manifest
from ..stored import StoredStage
from . import cascades_from_1, shard_from_1


class _Described(msgspec.Struct):
    layouts: dict[str, Layout]
    names: dict[str, list[str]]


def described(stage: str, manifest: Manifest) -> Manifest:
    record = (files("wowcast.state.checkpoints.migrations") / "format_1.json").read_bytes()
    known = msgspec.json.decode(record, type=dict[str, _Described])[stage]
    if manifest.sizes.keys() != known.layouts.keys() or not all(
        _fits(size, known.layouts[path]) for path, size in manifest.sizes.items()
    ):
        raise UserError("the state is from before the first release, and cannot be read: start with another --state")
    return msgspec.structs.replace(manifest, layouts=known.layouts, names=known.names)


def _fits(size: int, layout: Layout) -> bool:
    """Whether so many bytes are a whole number of rows."""
    return size % (build(layout.dtype).itemsize * math.prod(length or 1 for length in layout.shape[1:])) == 0


def migrate(stages: dict[str, StoredStage]) -> None:
    if "annotate" in stages:
        stages["annotate"].rename("seen", "repeats.seen.keys")
    if "shard" in stages:
        shard_from_1.migrate(stages["shard"])
    if monitor := stages.pop("monitor", None):
        stages["moments"] = _moments(monitor)
        stages["results"] = StoredStage(notes={name: monitor.notes.pop(name) for name in ("clock", "counts")})
        stages["cascades"] = _cascades(monitor)


def _moments(monitor: StoredStage) -> StoredStage:
    notes = monitor.notes.pop("moments")
    notes["tweets"] = notes.pop("said")
    for moment in notes["moments"] + notes["firing"]:
        moment["tweet"] = moment.pop("said")
    return StoredStage(monitor.detach("moments"), notes=notes)


def _cascades(monitor: StoredStage) -> StoredStage:
    stage = StoredStage(monitor.detach("following"), monitor.names, monitor.notes)
    stage.rename("cascades.halls", "cascades.leaderboards")
    stage.rename_field("cascades.table.rows", "halls", "leaderboards")
    cascades_from_1.migrate(stage)
    return stage
