"""Keeps a history: takes results as they come, and has a thread of its own write, clean and drop the files."""

import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import pyarrow as pa

from ...agents.messages import Results
from ...kernels.hashing import NO_KEY
from ...streams.errors import UserError
from ...streams.files import HISTORY_MANIFEST, draft_of, sync
from .files import TableFiles, TweetFiles
from .profiles import Profiles
from .recording import record
from .removal import remove
from .schema import TABLES, Manifest, Mark, Removed, read_manifest, write_manifest

MARKS = 24  # in one retention, so a row outlives it by at most a 24th
RETENTION_HOURS = 72.0  # the default for a live run
_LAST_KEY = "last key"  # in a position, to tell this history from another
_WAITING_EVENTS = 1 << 17
_WAITING_BYTES = 1 << 26
_LEAST_SECONDS = 1.0  # between one flush, or cleaning, and the next
_WORK_SHARE = 0.02  # of the time, at most, goes on each
_PROFILE_SECONDS = 86_400  # for which a profile outlasts retention, as it also stands for the tweets that follow it
_ASKED_SHARE = 0.1  # or on flushes, while somebody is searching
_ASKED_SECONDS = 0.3  # that a query waits for one


class Mismatch(UserError):
    """The files are not those in which a position was taken. They have not been touched."""


class _Chore:
    """Work that is done as often as a share of the time allows."""

    def __init__(self) -> None:
        self._done_at = time.monotonic()
        self._seconds = 0.0

    def due(self, share: float = _WORK_SHARE, least: float = _LEAST_SECONDS) -> bool:
        return time.monotonic() - self._done_at >= max(least, self._seconds / share)

    def do(self, work: Callable[[], None]) -> None:
        began = time.thread_time()
        work()
        self._seconds = time.thread_time() - began
        self._done_at = time.monotonic()


def check_folder(folder: Path) -> None:
    """Raises unless a history may be started there."""
    manifest = folder / HISTORY_MANIFEST
    if folder.exists() and not manifest.exists() and (folder.is_file() or {*folder.iterdir()} - {draft_of(manifest)}):
        raise UserError(f"{folder} was not written by wowcast; move it, or choose another --out")


class HistoryWriter:
    def __init__(self, folder: Path, position: dict[str, int] | None = None, retention: float | None = None) -> None:
        """With no `position`, an earlier history is removed. With one, it is cut back to it. `retention` is seconds."""
        self.folder = folder
        self._tweets = TweetFiles(folder, "tweets")
        self._tables = {name: self._tweets if name == "tweets" else TableFiles(folder, name) for name in TABLES}
        self._profiles = Profiles(folder)
        self._manifest = self._cut(position) if position else self._start()
        self._manifest.retention = retention
        self._waiting: list[Results] = []
        self._events = 0  # that are waiting
        self._bytes = 0
        self._stale = False  # the files lack something that has been added
        self._period = -math.inf  # of the last mark
        self._flushing = _Chore()
        self._cleaning = _Chore()
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "history")
        self._job: Future[None] = self._thread.submit(self._flush)
        self._job.result()

    def _start(self) -> Manifest:
        check_folder(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_manifest(self.folder, manifest := Manifest())
        self._profiles.remove()
        for table in self._tables.values():
            table.cut(0)
        return manifest

    def _cut(self, position: dict[str, int]) -> Manifest:
        rows = {name: position.get(name, 0) for name in TABLES}
        mismatch = Mismatch(f"{self.folder} has been changed or removed")
        if not (self.folder / HISTORY_MANIFEST).exists():
            raise mismatch
        manifest = read_manifest(self.folder)
        dropped = {name: min(manifest.dropped.get(name, 0), rows[name]) for name in TABLES}
        try:
            whole = all(table.take_up(rows[name], dropped[name]) for name, table in self._tables.items())
        except (pa.ArrowException, OSError):
            whole = False
        ends = position.get(_LAST_KEY, NO_KEY), self._tweets.last_key()
        if not whole or (all(ends) and ends[0] != ends[1]):
            raise mismatch
        for name, table in self._tables.items():
            table.cut(dropped[name])
        manifest.dropped = dropped if manifest.dropped else {}
        manifest.marks = [mark for mark in manifest.marks if all(n <= rows[name] for name, n in mark.rows.items())]
        manifest.removed.tweets = [number for number in manifest.removed.tweets if number < rows["tweets"]]
        return manifest

    def add(self, results: Results, now: float | None = None) -> None:
        """`now` is the time that retention goes by, if that is not the stream's."""
        with self._lock:
            if results.events is not None and len(results.events):
                self._waiting.append(results._replace(deliveries=None))
                self._events += len(results.events)
                self._bytes += results.events.get_total_buffer_size()
                self._stale = True
                now = results.events["clock"][-1].as_py() if now is None else now
            self._tend(now)

    def tend(self, now: float | None = None) -> None:
        """Do what is due. Call it while no results are coming."""
        with self._lock:
            self._tend(now)

    def freshen(self) -> None:
        """From any thread, before a query: bring the files up to date, unless that was done too recently."""
        wait([self._job], _ASKED_SECONDS)
        with self._lock:
            idle = self._job.done() and not self._job.exception()  # a failure is raised in the thread that adds
            if not (idle and self._stale and self._flushing.due(_ASKED_SHARE, least=0)):
                return
            job = self._hand_over(self._flush)
        wait([job], _ASKED_SECONDS)

    def flush(self) -> None:
        with self._lock:
            self._hand_over(self._flush).result()

    def erase(self, keys: list[int]) -> None:
        """Erase these people, whatever the date. They have left the files once it is closed."""
        with self._lock:
            self._job.result()
            self._manifest.removed.users |= dict.fromkeys(keys, sys.float_info.max)

    def position(self) -> dict[str, int]:
        """Each table's rows. All of them are on the disk when this returns."""
        with self._lock:
            self._hand_over(self._flush).result()
            for folder in *(folder for table in self._tables.values() for folder in table.folders()), self.folder:
                sync(folder)
            return self._manifest.rows | {_LAST_KEY: self._tweets.last_key()}

    def close(self) -> None:
        with self._lock:
            self._hand_over(self._clean).result()
            self._thread.shutdown()

    def _in_period(self, period: float) -> bool:
        """Two clocks may differ a little, but one that has gone far back was wrong before."""
        return self._period - 1 <= period <= self._period

    def _tend(self, now: float | None) -> None:
        retention = self._manifest.retention
        if retention and now is not None and math.isfinite(now) and not self._in_period(now // (retention / MARKS)):
            self._period = now // (retention / MARKS)
            self._hand_over(lambda: self._expire(now, retention))
        elif self._events >= _WAITING_EVENTS or self._bytes >= _WAITING_BYTES:
            self._hand_over(self._flush if self._flushing.due() else None)
        elif self._job.done():
            self._job.result()
            if (self._stale and self._flushing.due()) or (self._manifest.removed and self._cleaning.due()):
                self._hand_over(self._flush)

    def _hand_over(self, then: Callable[[], None] | None) -> Future[None]:
        """Have the thread record what is waiting, and `then` flush. This waits only if the thread is behind."""
        self._job.result()
        self._job = self._thread.submit(self._work, self._waiting, then)
        self._waiting = []
        self._events = self._bytes = 0
        self._stale = then is None
        return self._job

    def _work(self, waiting: list[Results], then: Callable[[], None] | None) -> None:
        def work() -> None:
            if waiting:
                record(self._tables, self._manifest, waiting)
                self._profiles.add([each.events for each in waiting if each.events is not None])
            if then:
                then()

        if then is None:
            work()
            return
        self._flushing.do(work)
        if self._manifest.removed and self._cleaning.due():
            self._cleaning.do(self._clean)

    def _flush(self) -> None:
        for table in self._tables.values():
            table.flush()
        self._manifest.rows = {name: table.rows for name, table in self._tables.items()}
        write_manifest(self.folder, self._manifest)

    def _clean(self) -> None:
        if self._manifest.removed:
            remove(self._tables, self._manifest.removed)
            self._profiles.erase(self._manifest.removed.users)
        self._manifest.removed = Removed()
        self._flush()

    def _expire(self, now: float, retention: float) -> None:
        manifest = self._manifest
        for table in self._tables.values():
            table.begin_file()
        manifest.marks = [mark for mark in manifest.marks if mark.now <= now]
        manifest.marks.append(Mark(now, manifest.last, {name: table.rows for name, table in self._tables.items()}))
        while manifest.marks[0].now <= now - retention:
            mark = manifest.marks.pop(0)
            if mark.last is not None and any(mark.rows.values()):
                manifest.dropped = mark.rows
                manifest.first = mark.last
                self._profiles.drop(mark.last - _PROFILE_SECONDS)
        self._flush()
        for name, rows in manifest.dropped.items():
            self._tables[name].drop(rows)
