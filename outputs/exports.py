"""The files in --out. docs/outputs.md describes them, and `contents.py` is where one is added."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import msgspec
import pyarrow as pa

from ..agents.messages import Delivered, Results
from ..agents.provenance import Provenance, Totals
from ..agents.results.tables import DELIVERIES, REJECTED, TOPICS, TWEETS, USERS, Table
from ..agents.views import Snapshot
from ..streams.errors import UserError
from ..streams.files import replacing, sync
from ..streams.source import Reject
from ..web.report import write_report
from .contents import GROWING, OPTIONAL, WRITERS
from .folder import Folder
from .growing import Changed, GrowingFile
from .history.in_results import HistoryInResults
from .history.reader import History
from .logs import AlertLog, NotificationLog
from .reads import ReadLog
from .removing import NOTES, Remover
from .saved_snapshot import SNAPSHOT, save_snapshot
from .summary import rounded, summary
from .tables import FORMATS
from .writers import Destination, Writer, WriterSpec

Users = Callable[[], pa.Table]  # makes the rows of users.csv, so that they are held only while they are written

REPORT = "report.html"
SUMMARY = "summary.json"
LOGS = {"firing": "alerts.jsonl", "resolved": "resolutions.jsonl"}
NOTIFICATIONS = "notifications.jsonl"
_LIVE = ".wowcast-live"  # marks a folder that holds tweets from a live service
_READS = ".wowcast-reads"
_NOTES = *NOTES, _READS
_ENDING = " ending"
_PUBLISH_SECONDS = 30.0
_PUBLISH_SHARE = 0.02  # of the time, at most


def _views(format: str) -> list[str]:
    """The files that are written whole from the state."""
    return [f"{TOPICS.name}.{format}", f"{USERS.name}.{format}", SNAPSHOT, REPORT]


def _possible(format: str) -> list[str]:
    """Every file that a run may leave."""
    tables = [FORMATS[format](Path(f"{table.name}.{format}"), table) for table in (*GROWING, REJECTED)]
    growing = [path.name for file in tables for path in (file.path, file.growing)]
    others = [name for spec in WRITERS for name in spec.names(format)]
    return [*growing, *LOGS.values(), NOTIFICATIONS, *others, *_views(format), *_NOTES, _LIVE, SUMMARY]


def is_marked_by(folder: Path, position: dict[str, int]) -> bool:
    """Whether `position` was taken in this folder, by its tweets. It may have been moved or copied since."""
    files = [kind(folder / f"{TWEETS.name}.{format}", TWEETS) for format, kind in FORMATS.items()]
    marked = [(file, file.path.name) for file in files if position.get(file.path.name)]
    return folder.is_dir() and any(file.holds(position[name], position[name + _ENDING]) for file, name in marked)


class Exports:
    def __init__(
        self,
        folder: Path | str,
        format: str = "csv",
        position: dict[str, int] | None = None,
        totals: Totals | None = None,
        notice: Callable[[str], object] = lambda message: None,
        retention: float | None = None,
        live: bool = False,
    ) -> None:
        """Goes on from a `position`, and from the `totals` that were saved with it.

        With None, an earlier run's files are removed, unless that run was `live` and so cannot be repeated: then they
        are set aside. So they are with an empty position, which is for a state that may have written them.
        """
        path = Path(folder)
        self.totals = msgspec.structs.replace(totals or Totals())
        self._destination = Destination(path, format, retention)
        self._notice = notice
        self._live = live  # and not yet marked so
        self._tables = {t: FORMATS[format](self._destination.path_of(t), t) for t in (*GROWING, REJECTED)}
        self._logs = {status: AlertLog(path / name) for status, name in LOGS.items()}
        self._notifications = NotificationLog(path / NOTIFICATIONS)
        self._files: list[GrowingFile] = [*self._tables.values(), *self._logs.values(), self._notifications]
        optional = [self._tables[table] for table in OPTIONAL]
        wanted = [file for file in self._files if file not in optional or file.path.name in (position or ())]
        others = [name for spec in WRITERS for name in spec.names(format)]
        names = [*(file.path.name for file in wanted), *others, *_views(format), SUMMARY]
        if position and (was := next((f for f in FORMATS if f"{REJECTED.name}.{f}" in position), format)) != format:
            raise UserError(f"the results in {path} go on as they began: use --format {was}, or another --out")
        self._folder = Folder(path, names)
        self._clear(position, [name for file in wanted for name in (file.path.name, file.growing.name)] + others)
        for name in names:
            self._folder.claim(name)
        for file in wanted:
            self._open(file, position or {})
        self.writers = {spec.name: self._open_writer(spec, position or {}) for spec in WRITERS}
        begun = [file for file in self._tables.values() if file.rows is not None]
        self._reads = ReadLog(path / _READS)
        self._remover = Remover(path, begun, list(self._logs.values()), self._mark_reads_so_far, self._notifications)
        self._asked_at = time.monotonic()
        self._publish_at = self._asked_at + _PUBLISH_SECONDS

    @property
    def history(self) -> History:
        return cast(HistoryInResults, self.writers["history"]).history

    def show(self, snapshot: Snapshot) -> None:
        """For `wowcast serve`, which may be following the folder."""
        save_snapshot(self._folder.path, snapshot)

    def _clear(self, position: dict[str, int] | None, going_on: list[str]) -> None:
        known = [name for format in FORMATS for name in _possible(format)]
        precious = not position and (position is not None or (self._folder.path / _LIVE).exists())
        if precious and (aside := self._folder.set_aside(known)):
            self._notice(f"The earlier results in {self._folder.path} are now in {aside}.")
        self._folder.clear(
            known, keep=[*going_on, *_views(self._destination.format), *_NOTES, _LIVE] if position else ()
        )

    def _open(self, file: GrowingFile, position: dict[str, int]) -> None:
        name = file.path.name
        try:
            if name in position:
                return file.cut(position[name], position[name + _ENDING])
        except Changed:
            self._set_aside([name, file.growing.name])
        file.begin()

    def _open_writer(self, spec: WriterSpec, position: dict[str, int]) -> Writer:
        prefix = f"{spec.name}/"
        own = {key.removeprefix(prefix): value for key, value in position.items() if key.startswith(prefix)}
        try:
            return spec.open(self._destination, own or None)
        except Changed:
            self._set_aside(spec.names(self._destination.format))
            return spec.open(self._destination, None)

    def _set_aside(self, names: list[str]) -> None:
        """Files that another program has rotated or edited never stop a run, and are never overwritten."""
        paths = [self._folder.path / name for name in names]
        aside = self._folder.set_aside(path.name for path in paths if path.exists() and path.stat().st_size)
        what = f"has been changed, so it is now in {aside}" if aside else "has been moved or emptied"
        self._notice(f"{paths[0]} {what}. A new one is begun.")

    def _begun(self) -> list[GrowingFile]:
        """The files that are being written, each begun again if it has been rotated."""
        files = [file for file in self._files if file.rows is not None]
        for file in files:
            if not file.is_intact():
                self._set_aside([file.growing.name])
                file.begin()
        return files

    def write(self, results: Results, rejects: Sequence[Reject] = (), missed: int = 0, gaps: int = 0) -> None:
        self._begun()
        if self._live and len(results.tweets):
            (self._folder.path / _LIVE).touch()
            self._live = False
        for table, rows_of in GROWING.items():
            if (rows := rows_of(results)) is not None:
                self._add(table, rows)
        if results.reads is not None:
            self._reads.note(results.reads)
        for status, log in self._logs.items():
            log.add([rounded(alert) for alert in results.alerts if alert.status == status])
        self._notifications.add(results.notifications)
        if rejects:
            self._tables[REJECTED].add(REJECTED.computed(rejects))
        for writer in self.writers.values():
            writer.add(results)
        self.totals.counts += results.counts
        self.totals.rejected += len(rejects)
        self.totals.missed += missed
        self.totals.gaps += gaps
        self._remover.add(results)

    def write_deliveries(self, piece: Delivered) -> None:
        """For those that come ahead of their batch's results."""
        self._begun()
        self._add(DELIVERIES, piece.rows)
        self._reads.note(piece.reads)

    def _add(self, table: Table, rows: pa.RecordBatch) -> None:
        if (file := self._tables[table]).rows is None:
            self._folder.claim(file.path.name)
            file.begin()
            self._remover.tables.append(file)
        file.add(rows)

    def _mark_reads_so_far(self) -> None:
        if self._reads.path.exists():
            self._mark_reads()

    def _mark_reads(self) -> None:
        with self._reads.marking() as mark:
            if self._tables[DELIVERIES].rows:
                self._tables[DELIVERIES].rewrite(mark)

    def position(self) -> dict[str, int]:
        """Each file's rows and ending, and each writer's own marks. All of them are on the disk when this returns."""
        position = {}
        for file in self._begun():
            sync(file.growing)
            position |= {file.path.name: file.rows or 0, file.path.name + _ENDING: file.ending()}
        for name, writer in self.writers.items():
            position |= {f"{name}/{key}": value for key, value in writer.position().items()}
        for path in *(self._folder.path / name for name in _NOTES), self._folder.path:
            if path.exists():
                sync(path)
        return position

    def wants_views(self) -> bool:
        """True now and then in a long run. The caller should then fetch what `publish` takes."""
        if (now := time.monotonic()) < self._publish_at:
            return False
        self._asked_at = now
        self._publish_at = now + _PUBLISH_SECONDS
        return True

    def publish(self, snapshot: Snapshot, users: Users) -> None:
        """Write the report, the topics and the users as they stand, while the run goes on."""
        with self._writing_users(users):
            for writer in self.writers.values():
                writer.publish()
        self._write_views(snapshot)
        now = time.monotonic()
        self._publish_at = now + max(_PUBLISH_SECONDS, (now - self._asked_at) / _PUBLISH_SHARE)

    @contextmanager
    def _writing_users(self, users: Users) -> Iterator[None]:
        """Beside other work, but not the report's: each takes much memory after a long run."""
        with ThreadPoolExecutor(1) as beside:
            writing = beside.submit(lambda: self._destination.replace(USERS, users().to_batches(1 << 16)))
            yield
            writing.result()

    def _write_views(self, snapshot: Snapshot) -> None:
        self._destination.replace(TOPICS, [TOPICS.computed(sorted(snapshot.topics, key=lambda topic: topic.number))])
        totals = self.totals
        health = msgspec.structs.replace(
            snapshot.health, rejected=totals.rejected, missed=totals.missed, gaps=totals.gaps
        )
        snapshot = msgspec.structs.replace(snapshot, health=health)
        save_snapshot(self._folder.path, snapshot)
        with replacing(self._folder.path / REPORT) as draft:
            write_report(draft, snapshot, self.history)
        self.history.close()  # which lets go of the indexes that were read, until the next query

    def _close_files(self) -> None:
        self._begun()
        self._mark_reads()
        self._remover.clean_all()
        for file in self._tables.values():
            if file.rows is not None:
                file.close()
        for writer in self.writers.values():
            writer.close()

    def finish(self, snapshot: Snapshot, users: Users, runs: Sequence[Provenance] = (), whole: bool = True) -> None:
        """summary.json comes last, and only if the input was read `whole`. So a folder that has one is complete."""
        with self._writing_users(users):
            self._close_files()
        self._write_views(snapshot)
        if whole:
            with replacing(self._folder.path / SUMMARY) as draft:
                draft.write_bytes(summary(snapshot, self.totals, runs))
        self._folder.close()

    def break_off(self) -> None:
        """End without a last snapshot. The views go if they may still show what has been deleted or erased."""
        self._close_files()
        if self._remover.has_notes:
            for name in _views(self._destination.format):
                (self._folder.path / name).unlink(missing_ok=True)
        self._folder.close()
