"""The files in --out. docs/outputs.md describes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from ..agents.messages import Alert, Counts, Results
from ..agents.results.tables import DELIVERIES, REJECTED, TABLES, TOPICS, USERS
from ..agents.views import Snapshot
from ..streams.errors import UserError
from ..streams.files import replacing, sync
from ..streams.removals import Removals, Why
from ..streams.source import Reject
from ..web.report import write_report
from .folder import Folder
from .tables import AlertLog, Changed, CsvTable, ParquetTable, Table

View = TypeVar("View", bound=msgspec.Struct)
FORMATS = {"csv": CsvTable, "parquet": ParquetTable}
_TABLES = [table.name for table in TABLES]
_OTHERS = "alerts.jsonl", "resolutions.jsonl", "report.html", "summary.json"
_REMOVALS = ".wowcast-removals"
_ENDING = " ending"
_KNOWN = {
    _REMOVALS,
    *_OTHERS,
    *(
        path.name
        for format, kind in FORMATS.items()
        for table in (kind(Path(f"{name}.{format}")) for name in _TABLES)
        for path in (table.path, table.growing)
    ),
}


class Exports:
    def __init__(self, folder: Path | str, format: str = "csv", position: dict[str, int] | None = None) -> None:
        """With no `position`, the files of an earlier run are removed. With one, they are cut back to it."""
        self._tables: dict[str, Table] = {name: FORMATS[format](Path(folder, f"{name}.{format}")) for name in _TABLES}
        self._alerts = {
            "firing": AlertLog(Path(folder, "alerts.jsonl")),
            "resolved": AlertLog(Path(folder, "resolutions.jsonl")),
        }
        self._files = {file.path.name: file for file in (*self._tables.values(), *self._alerts.values())}
        names = [*(table.path.name for name, table in self._tables.items() if name != "deliveries"), *_OTHERS]
        self._folder = Folder(Path(folder), names)
        self._folder.clear(_KNOWN, keep=self._cut(position) if position else ())
        for name in names:
            self._folder.claim(name)
        self._removals = Removals(Path(folder, _REMOVALS))
        self._add_alerts([])
        self._tables["rejected"].add(REJECTED.computed([]))

    def _cut(self, position: dict[str, int]) -> list[str]:
        """Returns the names of the files that go on."""
        kept = [_REMOVALS]
        for name in (name for name in position if not name.endswith(_ENDING)):
            try:
                file = self._files[name]
                self._folder.claim(name)
                file.cut(position[name], position[name + _ENDING])
            except (KeyError, Changed, FileNotFoundError):
                raise UserError(
                    f"cannot go on writing {self._folder.path / name}: it has been changed or removed, or --format "
                    "differs. Choose another --out, or start afresh with another --state"
                ) from None
            kept.append(file.growing.name)
        return kept

    def write(self, results: Results, rejects: Sequence[Reject] = ()) -> None:
        self._tables["tweets"].add(results.tweets)
        self._tables["forecasts"].add(results.forecasts)
        if results.deliveries is not None:
            self._folder.claim(self._tables["deliveries"].path.name)
            self._tables["deliveries"].add(results.deliveries)
        if results.alerts:
            self._add_alerts([_rounded(alert) for alert in results.alerts])
        if rejects:
            self._tables["rejected"].add(REJECTED.computed(rejects))
        if results.deleted or results.erased:
            from .redaction import note

            note(self._removals, results.deleted, results.erased)
        if self._removals.due():
            self._redact(Why.ERASED in self._removals.pending)

    def _add_alerts(self, alerts: list[Alert]) -> None:
        for status, log in self._alerts.items():
            log.add([alert for alert in alerts if alert.status == status])

    def _redact(self, people: bool) -> None:
        from .redaction import Redaction

        names = ("forecasts", "deliveries", "tweets") if people else ("tweets",)
        with self._removals.cleaning():
            tweets = self._tables["tweets"]
            redaction = Redaction(self._removals, tweets.batches() if tweets.rows else ())
            for log in self._alerts.values():
                log.rewrite(redaction.alerts)
            for name in names:
                if self._tables[name].rows:
                    self._tables[name].rewrite(redaction.rows)

    def position(self) -> dict[str, int]:
        """Each file's rows and ending. All of them are on the disk when this returns."""
        begun = {name: file.rows for name, file in self._files.items() if file.rows is not None}
        for path in *(self._files[name].growing for name in begun), self._removals.path, self._folder.path:
            if path.exists():
                sync(path)
        return begun | {name + _ENDING: self._files[name].ending() for name in begun}

    def finish(self, snapshot: Snapshot, users: pa.Table, counts: Counts, rejected: int) -> None:
        """summary.json comes last, so a folder that has one is complete."""
        if self._removals.path.exists():
            self._redact(len(self._removals.keys(Why.ERASED)) > 0)
        for declared in TABLES:
            if declared is not DELIVERIES:
                self._tables[declared.name].add(declared.empty())
        self._tables["topics"].add(TOPICS.computed(sorted(snapshot.topics, key=lambda topic: topic.number)))
        for batch in users.to_batches(1 << 16):
            self._tables["users"].add(USERS.conformed(batch))
        for table in self._tables.values():
            if table.rows is not None:
                table.close()
        with replacing(self._folder.path / "report.html") as draft:
            write_report(draft, snapshot)
        with replacing(self._folder.path / "summary.json") as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(_summary(snapshot, counts, rejected))) + b"\n")
        self._folder.close()


def _rounded(view: View) -> View:
    fields = msgspec.structs.asdict(view).items()
    floats = {name: float(f"{value:.6g}") for name, value in fields if isinstance(value, float) and name != "time"}
    return msgspec.structs.replace(view, **floats)


def _summary(snapshot: Snapshot, counts: Counts, rejected: int) -> dict[str, Any]:
    """Nothing here depends on the wall clock or on where batches were cut, as the summed loss does."""
    totals = msgspec.structs.asdict(counts)
    del totals["loss"]
    return {
        **totals,
        "rejected": rejected,
        "missed": snapshot.health.missed,
        "gaps": snapshot.health.gaps,
        "time": snapshot.time,
        "viral": snapshot.viral,
        "accuracy": _rounded(snapshot.accuracy),
    }
