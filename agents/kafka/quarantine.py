"""Events that crash a stage. Each goes to the dead letters, and would otherwise stop every worker in turn.

A stage that has crashed is half updated, so each step here ends with the worker starting again from the checkpoint:

1. The batch is noted as suspect.
2. On reaching it again, the stage takes it an event at a time, and the events that crash it are noted.
3. From then on the batch is taken with those events blanked.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...streams.errors import UserError
from ...streams.events import Event, Kind, to_batch
from ...streams.formats.native import to_json
from ...streams.source import Reject
from ..messages import Annotated

Inputs = Mapping[str, Any]  # of an agent: "events", or "annotate" and perhaps "shard"
_NOT_THE_EVENTS = MemoryError, OSError, UserError
_KEPT_BYTES = 10_000


class Crashed(Exception):
    """Save the quarantine, send the dead letters, and start again."""

    def __init__(self, message: str, letters: list[Reject]) -> None:
        super().__init__(message)
        self.letters = letters


class Quarantine(msgspec.Struct):
    # By the input offset at which a batch ends: its rows to blank, or None while it is only suspect.
    batches: dict[int, list[int] | None] = {}

    @contextmanager
    def guarded(self, end: int, inputs: Inputs, step: Callable[[Inputs], object]) -> Iterator[Inputs]:
        """Step through the inputs that this gives. `step` is only for finding the events that crash a stage.

        A crash that blanking cannot cure is a fault in wowcast, and is raised as it is.
        """
        if (rows := self.batches.get(end, [])) is None:
            raise self._search(end, inputs, step)
        try:
            yield _blanked(inputs, rows) if rows else inputs
        except _NOT_THE_EVENTS:
            raise
        except Exception as error:
            if end in self.batches:
                raise
            self.batches[end] = None
            raise Crashed(f"a stage crashed with {type(error).__name__}, and will look for the cause", []) from error

    def _search(self, end: int, inputs: Inputs, step: Callable[[Inputs], object]) -> Crashed:
        events, rows, letters = _events(inputs), [], []
        for row in range(len(events)):
            try:
                step(_only(inputs, row))
            except _NOT_THE_EVENTS:
                raise
            except Exception as error:
                rows.append(row)
                letters.append(Reject("input", end - 1, f"it crashed a stage: {error!r}"[:1000], _text(events, row)))
        self.batches[end] = rows
        return Crashed(f"events that crash a stage were sent to the dead letters: {len(rows)}", letters)

    def forget_before(self, end: int) -> None:
        self.batches = {at: rows for at, rows in self.batches.items() if at > end}


def _events(inputs: Inputs) -> pa.RecordBatch:
    return inputs["events"] if "events" in inputs else inputs["annotate"].events


def _text(events: pa.RecordBatch, row: int) -> str:
    event = Event(**events.slice(row, 1).to_pylist()[0])
    record = to_json(event) if event.kind <= Kind.ERASE else msgspec.json.encode(event)
    return record[:_KEPT_BYTES].decode(errors="ignore")


def _only(inputs: Inputs, row: int) -> Inputs:
    if "events" in inputs:
        return {"events": inputs["events"].slice(row, 1)}
    annotated: Annotated = inputs["annotate"]
    own = annotated.rows[row : row + 1].copy()
    mentions = annotated.mentions[own["first_mention"][0] :]
    own["first_mention"] = 0
    first, end = (np.count_nonzero(annotated.rows["kind"][:stop] == Kind.TWEET) for stop in (row, row + 1))
    return {
        "annotate": annotated._replace(events=annotated.events.slice(row, 1), rows=own, mentions=mentions),
        "shard": [scored._replace(tweets=scored.tweets[first:end]) for scored in inputs.get("shard", ())],
    }


def _blanked(inputs: Inputs, rows: list[int]) -> Inputs:
    """After annotate, a tweet keeps its place, with no id, author or text, since scores are matched by place."""
    events = _events(inputs)
    if "events" in inputs:
        return {"events": events.take(np.delete(np.arange(len(events)), rows))}
    annotated: Annotated = inputs["annotate"]
    blank = np.zeros(len(rows), annotated.rows.dtype)
    blank["kind"] = np.where(annotated.rows["kind"][rows] == Kind.TWEET, Kind.TWEET, Kind.TICK)
    blank["clock"] = blank["time"] = annotated.rows["clock"][rows]
    annotations, places = annotated.rows.copy(), np.arange(len(events))
    annotations[rows], places[rows] = blank, len(events) + np.arange(len(rows))
    mentions = events["mentions"].take(rows).to_pylist()  # kept, since other rows' are found by their place
    kept = zip(blank["kind"].tolist(), blank["clock"].tolist(), mentions, strict=True)
    empty = to_batch(Event(kind, time, mentions=names) for kind, time, names in kept)
    events = pa.concat_batches([events.replace_schema_metadata(), empty]).take(places)
    return {**inputs, "annotate": annotated._replace(events=events, rows=annotations)}
