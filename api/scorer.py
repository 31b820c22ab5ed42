"""A pipeline in this process, for notebooks and programs."""

import itertools
import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from ..agents.local import saving
from ..agents.local.pipeline import Pipeline
from ..agents.provenance import followed_by, provenance
from ..agents.questions.asker import Asker
from ..agents.settings import Settings
from ..agents.views import Snapshot
from ..agents.warmup import warm_up
from ..outputs.history.own import kept_history
from ..state.checkpoints.store import Store
from ..streams.archive import Archive
from ..streams.errors import UserError
from ..streams.events import to_batch
from ..streams.formats import Parser
from ..streams.formats.part import bad
from ..streams.inputs import PathLike
from ..streams.source import Chunk, Reject
from ..streams.unsorted import marked_unsorted, screened
from .scores import Scores, gathered

Record = Mapping[str, Any] | str | bytes
_BATCH = 8192
_FUTURE = 86_400  # seconds


def _plain(value: Any) -> Any:
    """A data frame's cell as JSON has it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if str(value) in ("NaT", "<NA>") else str(value)


def _each_of(records: Any) -> Iterable[Any]:
    """Iterating over a table would give its columns."""
    if isinstance(records, Mapping | str | bytes):
        return [records]
    if isinstance(records, pa.Table | pa.RecordBatch):
        return records.to_pylist()
    return records.to_dict("records") if hasattr(records, "iterrows") else records


def _as_json(record: Any) -> bytes:
    if isinstance(record, str | bytes):
        return record.encode(errors="backslashreplace") if isinstance(record, str) else record
    try:
        return msgspec.json.encode(record, enc_hook=_plain)
    except (UnicodeError, TypeError):  # half an emoji, or a key that is no string
        return json.dumps(record, default=_plain, skipkeys=True).encode()


class Scorer(Asker):
    """`settings` are the commands' model settings, as in `viral=50`. With `state`, it goes on from that folder."""

    def __init__(self, state: PathLike | None = None, **settings: Any) -> None:
        if unknown := settings.keys() - set(Settings.__struct_fields__):
            raise UserError(f"there is no setting {min(unknown)!r}; there are {', '.join(Settings.__struct_fields__)}")
        chosen = Settings(**{name: v.item() if isinstance(v, np.generic) else v for name, v in settings.items()})
        self._parser = Parser()
        self._provenance = provenance("input from Python", [], chosen)
        warm_up(lambda message: print(message, file=sys.stderr))
        with ExitStack() as stack:
            self._store = stack.enter_context(Store(state)) if state else None
            self._pipeline, self._progress = (
                saving.load(self._store, chosen) if self._store else (Pipeline(chosen), None)
            )
            self._history_writer = (
                kept_history(Path(state), self._progress.history) if state and self._progress else None
            )
            if self._history_writer:
                stack.callback(self._history_writer.close)
            self._release = stack.pop_all().close
        super().__init__(self._pipeline.consult)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def score(self, records: Iterable[Record] | Record) -> Scores:
        """Take dictionaries, lines of JSON or a table's rows, in any known format, in the order given."""
        return self._run(self._chunks(_each_of(records)))

    def replay(self, *files: PathLike, follows: PathLike | None = None, columns: dict | None = None) -> Scores:
        """Take archives, sorted by time."""
        archive = Archive(files, follows, columns)
        if follows:
            archive.known = self._pipeline.handles()
        return self._run(archive.read())

    def snapshot(self) -> Snapshot:
        """All that the dashboard shows."""
        return self._pipeline.snapshot()

    def users(self) -> pa.Table:
        return self._pipeline.users()

    def save(self) -> None:
        if not self._store:
            raise UserError("there is nowhere to save: this Scorer is closed, or was made without `state`")
        if self._history_writer and self._progress:
            self._progress.history = self._history_writer.position()
        saving.save(self._store, self._pipeline, self._progress)

    def close(self) -> None:
        """Save, and unlock the state."""
        try:
            if self._store:
                self.save()
        finally:
            self._store = self._history_writer = None
            self._release()

    def _run(self, chunks: Iterable[Chunk]) -> Scores:
        rejects: list[Reject] = []

        def batches() -> Iterator[pa.RecordBatch]:
            for chunk in chunks:
                rejects.extend(chunk.rejects)
                yield chunk.events

        results = []
        for each in self._pipeline.run(batches()):
            results.append(each)
            if self._history_writer:
                self._history_writer.add(each)
            if self._progress:
                self._progress.outbox.forget(each.deleted, each.erased)
        results = results or [self._pipeline.submit(to_batch([])).result()]
        if self._progress:
            self._progress.runs = followed_by(self._progress.runs, self._provenance)
        return gathered(results, rejects)

    def _chunks(self, records: Iterable[Record]) -> Iterator[Chunk]:
        lines = ((_as_json(record), time.time()) for record in records)
        reads = screened(self._parser, lines, float(self._pipeline.annotator.state.clock[0]), _FUTURE)
        for first in itertools.count(1, _BATCH):
            if not (some := list(itertools.islice(reads, _BATCH))):
                return
            rejects = [
                Reject("", *bad(n, read.problem, read.record)[:3]) for n, read in enumerate(some, first) if read.problem
            ]
            yield Chunk(marked_unsorted(to_batch(event for read in some for event in read.events)), "", rejects)
