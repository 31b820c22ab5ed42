"""A worker: runs the stages that the group gives it, until it is told to leave or something goes wrong."""

import asyncio
import contextlib
import functools
import gc
import itertools
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from faust.types import TP

from ...outputs.sending.outbox import Outbox
from ...outputs.sending.sender import LEAVING_SECONDS, Sender
from ...streams.errors import Unavailable
from ...streams.events import to_batch
from ...streams.kafka.broker import Broker
from ...streams.kafka.packing import Label, pack
from ..questions.consulting import Held
from .app import create_app
from .checkpoints import Damaged
from .exchange import Exchange
from .parse import Parse
from .processors import Monitor
from .status import ClusterStatus, Report
from .tables import is_from_rocksdb
from .task import Task
from .topics import LOGS, Plan
from .transport import Fetch
from .wire import Record, cut, encode

log = logging.getLogger("wowcast")
_VIEW_SECONDS = 5  # between copies of the topics' words and the shards' factors
_VIEW_SHARE = 0.03  # of a stage's time, at most, goes to them
_COLLECT_SECONDS = 30  # between full collections, which free the stages that have gone to other workers
_HUNG_SECONDS = 90
_LEAVING_SECONDS = 45


class Interrupted(Exception):
    """Faust, or the link to Kafka, has failed in a way that starting again will mend."""


class Worker:
    def __init__(
        self,
        broker: Broker,
        plan: Plan,
        folder: Path,
        cluster: ClusterStatus,
        checkpoint_seconds: float,
        sender: Sender,
        exchange: Exchange,
    ) -> None:
        self._broker, self._plan, self._cluster, self._interval = broker, plan, cluster, checkpoint_seconds
        self._app: Any = create_app(broker, plan, folder, self._take)
        self._app.on_partitions_revoked.connect(self._pause, weak=False)
        self._tasks: dict[TP, Task] = {}
        self._saving: tuple[Task, asyncio.Task] | None = None
        self._views: dict[Task, tuple[Any, int, float]] = {}  # with the position then, and when another is allowed
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._sender, self._exchange = sender, exchange
        exchange.open(self._answer, functools.partial(self._append, "status"))
        sender.outbox = self._outbox  # last, as the sender's thread is running

    def leave(self) -> None:
        self._app.leaving.set()

    def _outbox(self) -> Outbox | None:
        """Only the worker that runs the monitor sends notifications. The sender's thread calls this."""
        for task in list(self._tasks.values()):
            if isinstance(task.processor, Monitor) and self._app.settled.is_set():
                return task.processor.outbox()
        return None

    async def run(self) -> None:
        app = self._app
        jobs = [self._watched(job()) for job in (app.start, self._follow_group, self._save_in_turn, self._tend)]
        try:
            leaving = asyncio.ensure_future(app.leaving.wait())
            await asyncio.wait([leaving, self._failure], return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            await asyncio.to_thread(self._sender.stop, LEAVING_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._save_all(), 0 if self._cluster.outage else _LEAVING_SECONDS)
        except Damaged:
            self._discard(set())
            raise
        finally:
            app.settled.clear()
            for job in jobs[1:]:
                job.cancel()
            await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=5)

    def _watched(self, job: Awaitable[Any]) -> asyncio.Task:
        def note(running: asyncio.Future) -> None:
            if not running.cancelled() and (error := running.exception()):
                self._fail(error)

        running = asyncio.ensure_future(job)
        running.add_done_callback(note)
        return running

    def _fail(self, error: BaseException) -> None:
        self._app.settled.clear()
        self._tasks = {}  # a processor that failed halfway must never be saved
        if is_from_rocksdb(error):
            error = Damaged(f"a local table is damaged, and will be filled again from Kafka: {error}")
        if not self._failure.done():
            self._failure.set_result(error)

    async def _take(self, partition: TP, fetch: Fetch) -> None:
        if self._app.settled.is_set() and (task := self._tasks.get(partition)):
            try:
                await task.take(fetch)
            except Exception as error:  # Faust would restart the agent, and go on with the next message
                self._fail(error)

    async def _pause(self, *_: Any, **__: Any) -> None:
        """Before a rebalance, finish what is being sent, so that the next owner sees all of it."""
        self._app.settled.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(5):
                for task in list(self._tasks.values()):
                    async with task.working, task.writing:
                        pass

    async def _follow_group(self) -> None:
        app, progress, progress_at = self._app, None, time.monotonic()
        while True:
            await asyncio.sleep(0.1)
            if crash := app.crash_reason or app.consumer.crash_reason:
                raise crash if is_from_rocksdb(crash) else Interrupted(f"Faust stopped: {crash!r}")
            recovered = sum(offset or 0 for offset in app.tables.recovery.active_offsets.values())
            if app.settled.is_set() or self._cluster.outage or recovered != progress:
                progress, progress_at = recovered, time.monotonic()
            elif time.monotonic() - progress_at > _HUNG_SECONDS:
                raise Interrupted("joining the other workers has stalled")
            if not app.settled.is_set() and not app.rebalancing and app.tables.actives_ready:
                await self._settle()
                progress_at = time.monotonic()

    async def _settle(self) -> None:
        """After Faust has recovered the tables: drop the stages that went elsewhere, and load those that came."""
        app, rebalance = self._app, self._app.rebalancing_count
        actives = app.assignor.assigned_actives()
        self._tasks = {log: task for log, task in self._tasks.items() if log in actives and task.table.untouched()}
        self._views = {task: view for task, view in self._views.items() if task.log in self._tasks}
        if self._saving and self._saving[0].log not in self._tasks:
            self._saving[1].cancel()
        self._discard(actives)
        for agent, topic in LOGS.items():
            for partition in sorted(actives - self._tasks.keys()):
                if partition.topic == self._broker.topic(topic) and app.rebalancing_count == rebalance:
                    task = Task(app, agent, partition.partition)
                    if isinstance(task.processor, Monitor):
                        task.processor.destinations = self._sender.marks
                    await task.load()
                    self._tasks[partition] = task
        if app.rebalancing_count == rebalance and not self._failure.done():
            app.settled.set()
            for task in list(self._tasks.values()):
                await task.resume()

    def _discard(self, actives: set[TP]) -> None:
        for agent, topic in LOGS.items():
            for number in range(self._plan.partitions(agent)):
                if TP(self._broker.topic(topic), number) not in actives:
                    self._app.tables[agent].discard(number)

    async def _save_in_turn(self) -> None:
        """One stage at a time, which bounds the memory of copies and keeps pauses apart."""
        while not self._app.leaving.is_set():
            await asyncio.sleep(0.2)
            await self._save_due(self._interval)

    async def _save_due(self, interval: float) -> None:
        for task in list(self._tasks.values()):
            if self._app.settled.is_set() and self._tasks.get(task.log) is task and task.due(interval):
                self._saving = task, self._watched(task.save())
                await asyncio.wait([self._saving[1]])
                self._saving = None

    async def _save_all(self) -> None:
        """So that the next owners have little to read again."""
        while self._saving:
            await asyncio.sleep(0.05)
        await self._save_due(0)

    async def _tend(self) -> None:
        """Once a second: report, tick, and check that every stage is being fed."""
        for number in itertools.count():
            await asyncio.sleep(1 - time.monotonic() % 1)
            if number % _COLLECT_SECONDS == 0:
                gc.collect()
            if not self._app.settled.is_set():
                continue
            report = Report(key=self._exchange.key)
            for task in list(self._tasks.values()):
                await task.mend()
                await self._add(task, report, number % _VIEW_SECONDS == 0)
                if isinstance(task.processor, Parse) and task.processor.wants_tick(time.time()):
                    await self._append("input", [Record(None, *pack(to_batch([]), Label(tick=True)))])
            await self._append("status", cut(encode(report), self._cluster.name, number))

    async def _append(self, topic: str, records: list[Record]) -> None:
        await self._app.producer.append(self._broker.topic(topic), 0, records)

    async def _answer(self, name: str, question: Callable[[Held], bytes]) -> bytes:
        if task := next((task for task in self._tasks.values() if task.name == name), None):
            async with task.working:
                if self._tasks.get(task.log) is task and self._app.settled.is_set():
                    return await asyncio.to_thread(question, task.processor.held())
        raise Unavailable(f"the pipeline cannot be asked now: {name} is moving to another worker")

    async def _add(self, task: Task, report: Report, with_views: bool) -> None:
        report.tasks[task.name] = task.status
        if isinstance(processor := task.processor, Monitor):
            processor.words, processor.factors = self._cluster.words, self._cluster.factors
            processor.sending = self._sender.health()
            report.snapshot = await self._view(
                task, lambda: (processor.progress.reached, encode(processor.view())), always=True
            )
        elif with_views and task.agent == "annotate":
            report.words = await self._view(task, task.processor.view)
        elif with_views and task.agent == "shard" and (factors := await self._view(task, task.processor.view)):
            report.factors[task.log.partition] = factors

    async def _view(self, task: Task, make: Callable[[], Any], always: bool = False) -> Any:
        """The last view, if nothing has changed, or the stage is too busy or too large for another."""
        view, position, allowed_at = self._views.get(task, (None, -1, 0.0))
        if time.monotonic() < allowed_at or (position == task.processor.progress.position and not always):
            return view
        try:
            await asyncio.wait_for(task.working.acquire(), 0.5)
        except TimeoutError:
            return view
        try:
            view, seconds = await asyncio.to_thread(_timed, make)
            self._views[task] = (
                view,
                task.processor.progress.position,
                time.monotonic() + min(seconds / _VIEW_SHARE, 30),
            )
        finally:
            task.working.release()
        return view


def _timed(make: Callable[[], Any]) -> tuple[Any, float]:
    began = time.thread_time()
    return make(), time.thread_time() - began
