"""One run in process: takes chunks in, and sees their results out to the terminal, files, dashboard and store."""

import math
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..agents.health import Meter
from ..agents.local import saving
from ..agents.local.handover import Handover
from ..agents.local.pipeline import IN_FLIGHT, Pipeline
from ..agents.messages import Delivered, Results
from ..agents.provenance import title
from ..agents.views import Health, Snapshot
from ..agents.watchlists.edit import Edit
from ..outputs.exports import Exports
from ..outputs.history.writer import HistoryWriter
from ..outputs.sending.outbox import SAVE_SECONDS
from ..outputs.sending.sender import Sender
from ..state.checkpoints.store import Store
from ..state.containers.limits import give_back
from ..streams.errors import Unavailable, UserError
from ..streams.events import Kind
from ..streams.source import Chunk, Source
from .terminal import Terminal

_SNAPSHOT_SECONDS = 1.0, 2.5  # between them: the least, and the most, for those that cost much
_SNAPSHOT_SHARE = 0.02  # of the time
_FOLDER_SNAPSHOT_SECONDS = 5.0
_CHECKPOINT_SHARE = 0.05  # of the time, at most, however large the state


class Playback:
    """Results are handled in a thread of their own, so `progress` is whole only after `drain`."""

    def __init__(
        self,
        source: Source,
        pipeline: Pipeline,
        progress: saving.Progress,
        store: Store | None,
        terminal: Terminal,
        sender: Sender,
    ) -> None:
        self.sender = sender
        self._saved_changes = progress.outbox.changes
        self._source, self._pipeline, self.progress = source, pipeline, progress
        self._store, self._terminal = store, terminal
        self.exports: Exports | None = None
        self.own_history: HistoryWriter | None = None  # one that is not in --out
        self._folder_shown_at = time.monotonic() - _FOLDER_SNAPSHOT_SECONDS + 1
        self._writing = ThreadPoolExecutor(1, "results")
        self._waiting: deque[Future] = deque()
        self._meter = Meter()
        self._problem = ""
        self._clock: float | None = None
        self._saves = Health()
        self._saved_at, self._shown_at = time.monotonic(), math.inf
        self.latest: Snapshot | None = None
        # Held to take a batch, a change or a question, which come from different threads. Once questions can come, it
        # is also held to save, as a shard holds a draft for a moment.
        self.turn = threading.Lock()
        self.consult = pipeline.consult
        self.takes_changes = False

    def write_to(self, exports: Exports) -> None:
        """If opening has changed a folder that goes on, the state learns of that at once."""
        self.exports = exports
        if self.progress.files is not None and self.progress.files != exports.position():
            self.checkpoint()

    def take(self, events: pa.RecordBatch, count: int, chunk: Chunk, ends_chunk: bool) -> None:
        """`events` are the chunk's next `count`, or a TICK that is not of the chunk."""
        handover = Handover() if self._pipeline.settings.deliveries else None
        results = self._pipeline.submit(events, handover)
        if handover:
            self._waiting.append(self._writing.submit(handover.take_all, self._write_deliveries))
        self._waiting.append(self._writing.submit(self._write, results, events, count, chunk, ends_chunk, time.time()))
        while self._waiting and (len(self._waiting) > IN_FLIGHT or self._waiting[0].done()):
            self._waiting.popleft().result()
        if time.monotonic() - self._shown_at >= np.clip(
            self._pipeline.snapshot_seconds / _SNAPSHOT_SHARE, *_SNAPSHOT_SECONDS
        ):
            self._shown_at = time.monotonic()
            self._waiting.append(self._writing.submit(self._show, self._pipeline.submit_snapshot(Health(), False)))
        if (exports := self.exports) and time.monotonic() - self._folder_shown_at >= _FOLDER_SNAPSHOT_SECONDS:
            self._folder_shown_at = time.monotonic()
            coming = None if self.latest else self._pipeline.submit_snapshot(self._health(), False)
            self._waiting.append(self._writing.submit(self._show_in_folder, exports, coming))
        if self.exports and self.exports.wants_views():
            self.drain()
            self.exports.publish(self._whole_snapshot(self._health()), self._pipeline.users)

    def change(self, change: Edit | dict[str, Any]) -> bool:
        """From the server's thread. It is applied between two batches, and saved at once."""
        with self.turn:
            # A failure is left in `_waiting`, for the thread that feeds to find.
            if not self.takes_changes or any(each.exception() for each in self._waiting):
                raise Unavailable("nothing was changed, as the run has ended or has yet to begin")
            if isinstance(change, Edit):
                self._pipeline.edit_watchlist(change)
            else:
                self._pipeline.change_thresholds(change)
            self.drain()
            self.show()
            try:
                self.checkpoint()
            except (UserError, OSError) as error:
                raise Unavailable(f"the change was made, but could not be saved: {error}") from None
        return True

    def end_changes(self) -> None:
        with self.turn:
            self.takes_changes = False

    def checkpoint_if_due(self, seconds: float) -> None:
        if self.progress.outbox.changes != self._saved_changes:
            seconds = min(seconds, SAVE_SECONDS)
        if time.monotonic() - self._saved_at >= max(seconds, self._saves.checkpoint_seconds / _CHECKPOINT_SHARE):
            self.checkpoint()

    def _write_deliveries(self, piece: Delivered) -> None:
        if self.exports:
            self.exports.write_deliveries(piece)

    def _write(
        self, coming: Future[Results], events: pa.RecordBatch, count: int, chunk: Chunk, ends_chunk: bool, since: float
    ) -> None:
        results, progress = coming.result(), self.progress
        if self.exports and ends_chunk:
            self.exports.write(results, chunk.rejects, chunk.missed, chunk.gaps)
        elif self.exports:
            self.exports.write(results)
        if self.own_history:
            self.own_history.add(results)
        progress.outbox.take(results, {} if chunk.past else self.sender.marks)
        progress.counts += results.counts
        progress.events += count
        progress.taken += count
        if ends_chunk:
            progress.cursor, progress.taken = chunk.cursor, 0
            progress.rejected += len(chunk.rejects)
            progress.missed += chunk.missed
            progress.gaps += chunk.gaps
        if chunk.problem and chunk.problem != self._problem:
            self._terminal.notice(chunk.problem)
        self._problem = chunk.problem
        if len(events) and not math.isnan(last := events["time"][-1].as_py()):
            self._clock = last
        self._meter.note(int(np.count_nonzero(events["kind"].to_numpy() != Kind.TICK)), since)
        self._terminal.alerts(results.alerts)
        self._terminal.progress(progress.events, self._source.total, self._clock)

    def _health(self, finished: bool = False, stopped: bool = False) -> Health:
        progress = self.progress
        return msgspec.structs.replace(
            self._meter.fill(self._saves),
            source=title(progress.runs),
            finished=finished,
            stopped=stopped,
            problem="" if finished else self._problem,
            rejected=progress.rejected,
            missed=progress.missed,
            gaps=progress.gaps,
            destinations=self.sender.health(),
            notifications_given_up=progress.outbox.given_up,
        )

    def _show(self, coming: Future[Snapshot]) -> None:
        self.latest = msgspec.structs.replace(coming.result(), health=self._health())

    def _show_in_folder(self, exports: Exports, coming: Future[Snapshot] | None) -> None:
        """Without one that is `coming`, the dashboard's serves."""
        if snapshot := coming.result() if coming else self.latest:
            exports.show(snapshot)

    def _whole_snapshot(self, health: Health) -> Snapshot:
        """With the chart of the whole stream, which only a finished run's has, in place of its last hours."""
        return msgspec.structs.replace(self._pipeline.snapshot(Health(finished=True)), health=health)

    def show(self) -> None:
        """Keep `latest` up to date from now on."""
        self._shown_at = time.monotonic()
        self._show(self._pipeline.submit_snapshot(Health()))

    def drain(self) -> None:
        while self._waiting:
            self._waiting.popleft().result()

    def checkpoint(self) -> None:
        self._saved_at = time.monotonic()
        if self._store:
            self.drain()
            began = time.monotonic()
            if self.exports:
                self.progress.files, self.progress.totals = self.exports.position(), self.exports.totals
            self.progress.history = self.own_history.position() if self.own_history else None
            self._saved_changes = self.progress.outbox.changes
            saving.save(self._store, self._pipeline, self.progress)
            self._saved_at = time.monotonic()
            self._saves.checkpoints += 1
            self._saves.checkpoint_at, self._saves.checkpoint_seconds = time.time(), self._saved_at - began

    def finish(self, stopped: bool, whole: bool) -> Snapshot:
        """A live run is `whole` however it ends. An archive that was `stopped` is not."""
        self.drain()
        self.checkpoint()
        if self.own_history:
            self.own_history.close()
        give_back()  # the table of users and the report are the peak of a run
        self.latest = snapshot = self._whole_snapshot(self._health(finished=True, stopped=stopped))
        if self.exports:
            self.exports.finish(snapshot, self._pipeline.users, self.progress.runs, whole)
        return snapshot
