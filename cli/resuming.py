"""Where a run that goes on from --state takes up its input and its results folder."""

from pathlib import Path

import msgspec

from ..agents.local.saving import Progress
from ..agents.messages import Counts
from ..agents.provenance import UNRECORDED, Totals
from ..outputs.exports import is_marked_by
from ..streams.archive import Archive

_LIVE = "bluesky", "x", "kafka"  # how the live sources' identities begin


def _size(counts: Counts) -> int:
    return counts.tweets + counts.retweets


def resumed(stored: Progress, learned: Counts, identity: str, out: Path | None) -> Progress:
    """`learned` counts all that the state has had, and `identity` is the new input's.

    The input and the folder go on independently, whatever the settings: the same input from where it stopped, and the
    same folder from its last checkpoint.
    """
    same_input = stored.source == identity
    progress = msgspec.structs.replace(stored) if same_input else Progress(identity)
    if same_input and not stored.runs and stored.rejected and Archive.digests_in(identity):
        # Version 0.1.0 rejected records that are now read. Without their chunk, its cursor would skip one of events.
        progress.cursor, progress.taken = str(max(int(stored.cursor or 0) - 1, 0)), 0
    unrecorded = not stored.runs and _size(learned) > _size(progress.counts)
    progress.runs = [UNRECORDED] if unrecorded else stored.runs
    lately_finished = Archive.digests_in(stored.source) if stored.complete and not same_input else []
    progress.finished_files = list(dict.fromkeys([*stored.finished_files, *lately_finished]))
    progress.destination, progress.files = stored.destination, stored.files
    progress.history = stored.history
    progress.outbox = stored.outbox
    progress.live_cursors = dict(stored.live_cursors)
    if not same_input:
        if stored.source.partition(":")[0] in _LIVE:
            progress.live_cursors[stored.source] = stored.cursor
        progress.cursor = progress.live_cursors.pop(identity, "")
    progress.totals = stored.totals or Totals(stored.counts, stored.rejected, stored.missed, stored.gaps)
    if out:
        progress.destination = str(out.resolve())
        same_path = stored.destination.partition("\n")[0] == progress.destination  # version 0.1.0 added its flags
        if not (stored.files and ((same_path and out.exists()) or is_marked_by(out, stored.files))):
            progress.files, progress.totals = {}, Totals()
    return progress
