"""Where the kernels write what the stage passes on. Strings are copied, as their rows may not outlast the batch."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Array, Row, inline, subroutine
from ...state.containers import strings
from ...state.containers.memory import record, reserve
from ...state.groups import LONGEST_STRING, Memory

_PER_EVENT = 8192  # strings. What one event would write past these is left for later events
_SPARE = 64
_ROOM = 2 * _PER_EVENT + _SPARE

MARKED = record(
    row=np.int64,
    tweet=np.int64,
    user=np.int64,
    coordinated=np.int8,
    automated=np.int8,
    id=np.int32,  # the number of a string
    coordinated_count=np.int32,
    automated_count=np.int32,
)
JOINED = record(group=np.int64, kind=np.int64, time=np.float64, id=np.int32, handle=np.int32)
CHANGED = record(tweet=np.int64, clock=np.float64, coordinated=np.float32, automated=np.float32)
_CURSOR = record(
    row=np.int64,  # the event at hand
    clock=np.float64,
    limit=np.int64,
    strings=np.int64,
    marks=np.int64,
    joins=np.int64,
    changes=np.int64,
    news=np.int64,  # the reference of a group for which the event at hand is an example, or 0
    alert=np.int64,  # likewise one that now deserves an alert
)


class Outbox(NamedTuple):
    cursor: Array
    marks: np.ndarray
    joins: np.ndarray
    changes: np.ndarray
    offsets: Array
    data: np.ndarray


def new_outbox() -> Outbox:
    return Outbox(
        np.zeros(1, _CURSOR),
        reserve(_ROOM, MARKED),
        reserve(_ROOM, JOINED),
        reserve(_ROOM, CHANGED),
        reserve(_ROOM + 1, np.int32),
        reserve(_ROOM * LONGEST_STRING, np.uint8),
    )


@inline
def begin_event(outbox: Outbox, row: int, clock: float) -> bool:
    """Returns False if the outbox must be emptied first."""
    cursor = outbox.cursor[0]
    cursor["row"], cursor["clock"], cursor["limit"] = row, clock, cursor["strings"] + _PER_EVENT
    return max(cursor["strings"], cursor["changes"]) < _PER_EVENT - _SPARE


@inline
def has_room(outbox: Outbox) -> bool:
    return outbox.cursor[0]["strings"] < outbox.cursor[0]["limit"]


@subroutine
def write_string(outbox: Outbox, source: strings.Strings, string: int) -> int:
    number = outbox.cursor[0]["strings"]
    outbox.offsets[number + 1] = strings.copy_out(source, string, outbox.data, outbox.offsets[number])
    outbox.cursor[0]["strings"] += 1
    return number


@inline
def write_join(outbox: Outbox, memory: Memory, group: Row, account: Row, time: float) -> None:
    cursor = outbox.cursor[0]
    join = outbox.joins[cursor["joins"]]
    join["group"], join["kind"], join["time"] = group["number"], group["kind"], time
    join["id"] = write_string(outbox, memory.strings, account["id"])
    join["handle"] = write_string(outbox, memory.strings, account["handle"] or account["id"])
    cursor["joins"] += 1


class Written(NamedTuple):
    marks: np.ndarray
    marked_ids: pa.Array
    joins: np.ndarray
    joined_ids: pa.Array
    joined_names: pa.Array
    changes: np.ndarray


def empty_out(outbox: Outbox) -> Written:
    counts = outbox.cursor[["strings", "marks", "joins", "changes"]][0].tolist()
    offsets = outbox.offsets[: counts[0] + 1]
    column = pa.StringArray.from_buffers(counts[0], pa.py_buffer(offsets), pa.py_buffer(outbox.data))
    marks = outbox.marks[: counts[1]].copy()
    joins = outbox.joins[: counts[2]].copy()
    changes = outbox.changes[: counts[3]].copy()
    outbox.cursor[:] = 0
    return Written(
        marks, column.take(marks["id"]), joins, column.take(joins["id"]), column.take(joins["handle"]), changes
    )
