"""The results folder of `feed --out`, which follows the pipeline's results and goes on from a bookmark in them."""

import contextlib
import copy
import time
from pathlib import Path

import msgspec

from ..agents.kafka.envelopes import Outcome
from ..agents.kafka.feeder import Bookmark, Feeder
from ..agents.messages import Counts, Results
from ..agents.provenance import Provenance, Totals, followed_by, title
from ..agents.results.events import only_removals
from ..agents.views import Snapshot
from ..outputs.exports import Exports
from ..streams.files import replacing
from .terminal import Terminal

_SAVE_SECONDS = 2
_SAVE_SHARE = 0.03  # of the time, at most


class Progress(msgspec.Struct):
    """What is in the folder. It is saved beside the files, so that a later feed goes on from there."""

    feed: str  # the latest, as PIPELINE/NAME
    bookmark: Bookmark
    counts: Counts = msgspec.field(default_factory=Counts)
    rejected: int = 0
    position: dict[str, int] | None = None
    missed: int | None = None  # version 0.1.0 kept neither of these
    gaps: int | None = None
    runs: list[Provenance] = []
    earlier_feeds: dict[str, Bookmark] = {}


def _progress(path: Path, feeder: Feeder, pipeline: str, live: bool) -> Progress:
    """Feeds to one pipeline add to a folder, one after another. A feed to another pipeline replaces it."""
    name = f"{pipeline}/{feeder.name}"
    fed_before = feeder.feed.batches and not live
    start = Bookmark() if fed_before else feeder.bookmark
    saved = None
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        saved = msgspec.msgpack.decode(path.read_bytes(), type=Progress)
    if saved is None or not saved.feed.startswith(f"{pipeline}/"):
        return Progress(name, start, missed=0, gaps=0)
    if saved.feed != name:
        if not feeder.feed.batches:  # so that the deletes and erasures between the two feeds reach the folder
            start = Bookmark(saved.bookmark.offset, 0, copy.deepcopy(saved.bookmark.inbox))
        saved.earlier_feeds[saved.feed] = saved.bookmark
        saved.feed, saved.bookmark = name, saved.earlier_feeds.pop(name, start)
    return saved


def _removals(results: Results) -> Results:
    """Of the results of other people's messages, only deletions and erasures belong in this feed's files."""
    nothing = Results(results.tweets[:0], results.forecasts[:0], None, [], results.deleted, results.erased, Counts())
    return nothing._replace(erased_until=results.erased_until, events=only_removals(results.events))


class FeedOutput:
    def __init__(
        self,
        folder: Path,
        format: str,
        feeder: Feeder,
        pipeline: str,
        run: Provenance,
        terminal: Terminal,
        retention: float | None = None,
    ) -> None:
        self._path = folder / ".wowcast-feed"
        self._terminal = terminal
        self._earlier_batches = feeder.feed.batches
        self._report: Outcome | None = None
        live = any(each.kind == "live" for each in run.inputs)
        self._progress = saved = _progress(self._path, feeder, pipeline, live)
        saved.runs = followed_by(saved.runs, run)
        feeder.rewind(saved.bookmark)
        missed = feeder.feed.missed if saved.missed is None else saved.missed
        gaps = feeder.feed.gaps if saved.gaps is None else saved.gaps
        totals = Totals(saved.counts, saved.rejected, missed, gaps)
        self.exports = Exports(folder, format, saved.position, totals, terminal.notice, retention, live)
        feeder.on_deliveries = self.exports.write_deliveries
        self._awaited = False  # a report has been asked for, to publish while the feed goes on
        self._save()

    def wants_report(self) -> bool:
        wanted = self.exports.wants_views()
        self._awaited |= wanted
        return wanted

    def write(self, outcome: Outcome, own: bool) -> None:
        label = outcome.envelope.label
        if own:
            self.exports.write(outcome.results, label.rejects, label.missed, label.gaps)
        else:
            self.exports.write(_removals(outcome.results))
        if own and outcome.snapshot and outcome.users is not None and label.number > self._earlier_batches:
            self._report = outcome
            if self._awaited:
                self._awaited = False
                self.exports.publish(self._snapshot(finished=False, stopped=False), lambda users=outcome.users: users)
        if time.monotonic() > self._save_at:
            self._save()

    def _save(self) -> None:
        began = time.monotonic()
        progress, totals = self._progress, self.exports.totals
        progress.position = self.exports.position()
        progress.counts, progress.rejected = totals.counts, totals.rejected
        progress.missed, progress.gaps = totals.missed, totals.gaps
        with replacing(self._path) as draft:
            draft.write_bytes(msgspec.msgpack.encode(progress))
        self._save_at = time.monotonic() + min(max(_SAVE_SECONDS, (time.monotonic() - began) / _SAVE_SHARE), 60)

    def _snapshot(self, finished: bool, stopped: bool) -> Snapshot:
        """It is of the whole pipeline, so its title says if that has had more than this folder holds."""
        assert self._report and self._report.snapshot
        snapshot, ours = self._report.snapshot, self.exports.totals.counts
        more = snapshot.counts.tweets + snapshot.counts.retweets > ours.tweets + ours.retweets
        source = title(self._progress.runs) + more * ", and the pipeline's other input"
        health = msgspec.structs.replace(snapshot.health, source=source, finished=finished, stopped=stopped)
        return msgspec.structs.replace(snapshot, health=health)

    def finish(self, stopped: bool, whole: bool) -> None:
        assert self._report and self._report.users is not None
        snapshot, totals = self._snapshot(finished=True, stopped=stopped), self.exports.totals
        snapshot.health.missed, snapshot.health.gaps = totals.missed, totals.gaps
        self._save()
        self.exports.finish(snapshot, lambda users=self._report.users: users, self._progress.runs, whole)
        self._terminal.summary(snapshot, totals.counts, totals.rejected, self._path.parent)

    def break_off(self) -> None:
        """The bookmark may be ahead of the files by now, so the one that was last saved stands."""
        self.exports.break_off()
