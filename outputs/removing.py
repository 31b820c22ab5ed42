"""Notes the deletes and erasures that a results folder has heard of, and cleans its files of them now and then."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..agents.messages import Results
from ..agents.results.tables import TWEETS
from ..streams.removals import Removals, Why
from .authors import Authors
from .logs import AlertLog, NotificationLog
from .redaction import Redaction, alert_rows, note, note_authors, notification_rows
from .tables import CONTENT, TableFile

_REMOVALS = ".wowcast-removals"
_AUTHORS = ".wowcast-authors"
NOTES = _REMOVALS, Removals.times_of(Path(_REMOVALS)).name, _AUTHORS


class Remover:
    def __init__(
        self,
        folder: Path,
        tables: Sequence[TableFile],
        logs: Sequence[AlertLog],
        before_erasing: Callable[[], None] = lambda: None,
        notifications: NotificationLog | None = None,
    ) -> None:
        """`tables` are the files that have been begun. `before_erasing` does work that needs people's names."""
        self.tables = list(tables)
        self._logs = logs
        self._notifications = notifications
        self._before_erasing = before_erasing
        noted = (folder / _AUTHORS).exists()
        self._removals = Removals(folder / _REMOVALS)
        self._authors = Authors(folder / _AUTHORS)
        # Version 0.1.0 kept no authors, and no times of erasures: those cover all that it wrote.
        for batch in () if noted else self._tweets():
            note_authors(self._authors, batch)
        erased = self._removals.keys(Why.ERASED)
        if len(undated := erased[self._removals.erased_until(erased) == -np.inf]):
            self._removals.note_erased(undated, np.full(len(undated), self._authors.latest()))

    @property
    def has_notes(self) -> bool:
        return self._removals.path.exists()

    def add(self, results: Results) -> None:
        self._authors.note_events(results.events)
        if results.deleted or results.erased:
            unknown = len(results.erased) - len(results.erased_until)  # in results that version 0.1.0 left in Kafka
            until = [self._authors.latest()] * unknown if unknown else results.erased_until
            note(self._removals, results.deleted, results.erased, until)
        if self._removals.due():
            self._clean(Why.ERASED in self._removals.pending)

    def erase(self, names: list[str], until: float) -> None:
        note(self._removals, [], names, [until] * len(names))

    def clean_all(self) -> None:
        if self.has_notes:
            self._clean(len(self._removals.keys(Why.ERASED)) > 0)

    def _tweets(self) -> Iterator[pa.RecordBatch]:
        return (batch for file in self.tables if file.table.name == TWEETS.name for batch in file.batches())

    def _named(self) -> Iterator[pa.RecordBatch]:
        yield from self._tweets()
        yield from (alert_rows(log.lines()) for log in self._logs)
        if self._notifications:
            yield notification_rows(self._notifications.lines())

    def _clean(self, people: bool) -> None:
        """Unless `people` were erased, only the tables that hold text need be rewritten."""
        with self._removals.cleaning():
            if people:
                self._before_erasing()
            redaction = Redaction(self._removals, self._authors, self._named())
            for log in self._logs:
                log.rewrite(redaction.alerts)
            if self._notifications:
                self._notifications.rewrite(redaction.notifications)
            for file in self.tables:
                if people or {*CONTENT, "record"} & set(file.table.schema.names):
                    file.rewrite(redaction.rows)
