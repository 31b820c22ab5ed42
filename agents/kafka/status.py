"""Each worker reports once a second to the topic `status`, from which any of them can show the whole pipeline."""

import collections
import contextlib
import threading
import time
import uuid
from collections.abc import Callable
from typing import Self

import msgspec

from ...streams.errors import UserError
from ...streams.kafka.broker import Broker
from ...streams.kafka.tail import Tail
from ..messages import Factors
from ..views import Health, Snapshot
from .topics import Plan
from .wire import Inbox, decode

SEALED = "sealed-"  # how the source of a message begins if it is not a report: see `exchange`
_FRESH_SECONDS = 6
_REPORT_DELAY = 2  # seconds by which what a report says may be out of date


class TaskStatus(msgspec.Struct):
    """Of one stage. Offsets are those of the input topic."""

    reached: int = 0
    saved: int = 0
    checkpoints: int = 0
    checkpoint_at: float | None = None
    checkpoint_seconds: float = 0.0


class Report(msgspec.Struct):
    tasks: dict[str, TaskStatus] = {}
    words: list[list[str]] | None = None  # these two come every few seconds
    factors: dict[int, Factors] = {}
    snapshot: tuple[int, bytes] | None = None  # the input offset that it shows; encoded, as it is seldom looked at
    key: bytes = b""  # the public key to which questions for these tasks are sealed


class ClusterStatus:
    """Follows the reports, and the broker's health, in a thread of its own that outlives any rebalance."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self.plan: Plan | None = None  # set it once the topics exist
        self.name = uuid.uuid4().hex  # under which this process reports, if it is a worker
        self.outage = ""
        self.words: list[list[str]] = []
        self.factors: dict[int, Factors] = {}
        self.on_sealed: Callable[[bytes], object] = lambda _: None  # called from this object's thread
        self._reports: dict[str, tuple[float, Report]] = {}
        self._snapshot = 0, b""
        self._decoded: tuple[bytes, Snapshot | None] = b"", None
        self._checkpoints: dict[str, int] = {}
        self._input_ends: collections.deque[tuple[float, int]] = collections.deque(maxlen=100_000)
        self._scored = 1
        self._lock, self._closed = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._follow, name="cluster", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.wait(0.2):
            try:
                if self.plan:
                    self._read()
            except UserError as error:
                self.outage = str(error)

    def _read(self) -> None:
        inbox, asked_at = Inbox(gapless=False), 0.0
        with Tail(self._broker, "status") as tail:
            tail.seek(tail.span().stop)
            while not self._closed.is_set():
                if time.monotonic() - asked_at >= 1:
                    end, asked_at, self.outage = tail.span("input").stop, time.monotonic(), ""
                    with self._lock:
                        if end > (self._input_ends[-1][1] if self._input_ends else self._scored):
                            self._input_ends.append((asked_at, end))
                for record in tail.poll(0.5):
                    # A worker of another version, or anyone else, may have written what cannot be read here.
                    with contextlib.suppress(UserError, ValueError, TypeError, IndexError, OSError, MemoryError):
                        if message := inbox.receive(record.key, record.value):
                            self._take(*message)

    def _take(self, source: str, body: bytes) -> None:
        if source.startswith(SEALED):
            self.on_sealed(body)
        else:
            self._note(source, decode(body, Report))

    def _note(self, worker: str, report: Report) -> None:
        with self._lock:
            self._reports[worker] = time.monotonic(), report
            # Counts must not go down while a stage that went back to its checkpoint catches up.
            if report.snapshot and report.snapshot[0] >= self._snapshot[0]:
                self._snapshot = report.snapshot
            self._checkpoints = self._checkpoints | {name: task.checkpoints for name, task in report.tasks.items()}
            self.words, self.factors = report.words or self.words, self.factors | report.factors
            if monitor := report.tasks.get("monitor"):
                # The next offset may be a transaction's marker, which no stage ever gets.
                self._scored = max(self._scored, monitor.reached + 1)
            while self._input_ends and self._input_ends[0][1] <= self._scored:
                self._input_ends.popleft()

    def _fresh(self) -> list[Report]:
        """Each worker's latest report, the newest last."""
        with self._lock:
            since = time.monotonic() - _FRESH_SECONDS
            self._reports = {worker: heard for worker, heard in self._reports.items() if heard[0] > since}
            return [report for _, report in sorted(self._reports.values(), key=lambda heard: heard[0])]

    def workers(self) -> list[dict[str, TaskStatus]]:
        return [report.tasks for report in self._fresh()]

    def keys(self) -> dict[str, bytes]:
        """By task, the public key of the worker that runs it."""
        return {name: report.key for report in self._fresh() for name in report.tasks}

    def tasks(self) -> dict[str, TaskStatus]:
        return {name: status for tasks in self.workers() for name, status in tasks.items()}

    def problem(self, as_worker: bool = True) -> str:
        if self.outage or not self.plan:
            return self.outage or "starting"
        tasks = self.tasks()
        if as_worker and self.name not in self._reports:
            return "this worker is not in touch with the others yet"
        missing = [name for name in self.plan.tasks() if name not in tasks]
        return f"no worker is running {', '.join(missing)}" if missing else ""

    def has_snapshot(self) -> bool:
        return bool(self._snapshot[1])

    def shows(self, offset: int) -> bool:
        """Whether the snapshot is of a time after this message of the input topic."""
        return self._snapshot[0] > offset

    def monitors_snapshot(self) -> Snapshot | None:
        """The latest, as the monitor sent it. It is the same object until another comes."""
        if (body := self._snapshot[1]) is not self._decoded[0] and body:
            self._decoded = body, decode(body, Snapshot)
        return self._decoded[1]

    def snapshot(self, blank: Snapshot) -> Snapshot:
        """The monitor's latest, or `blank`, with the pipeline's health as of now."""
        snapshot = self.monitors_snapshot() or blank
        return msgspec.structs.replace(snapshot, health=self._health(snapshot.health))

    def _health(self, monitors: Health) -> Health:
        problem, tasks, waited = self.problem(), self.tasks().values(), 0.0
        with self._lock, contextlib.suppress(IndexError):
            waited = time.monotonic() - self._input_ends[0][0] - _REPORT_DELAY
        return msgspec.structs.replace(
            monitors,
            source=monitors.source or self._broker.topic("input"),
            ready=not problem,
            problem=problem or monitors.problem,
            taken_at=time.time(),
            lag=max(monitors.lag, waited),
            checkpoints=sum(self._checkpoints.values()),
            checkpoint_at=max((task.checkpoint_at for task in tasks if task.checkpoint_at), default=None),
            checkpoint_seconds=max((task.checkpoint_seconds for task in tasks), default=0.0),
            workers=len(self.workers()),
        )
