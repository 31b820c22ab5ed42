"""A task runs one partition of an agent: it reads its log, sends what comes of it, and takes checkpoints."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

import msgspec
import numpy as np
from faust.types import TP

from ...outputs.sending.outbox import SAVE_SECONDS
from ...state.checkpoints.commit import Checkpoints, Draft
from ...streams.errors import UserError
from ...streams.kafka.broker import Broker, Unreachable
from .checkpoints import QUARANTINE, Damaged, TableBackend
from .processor import Send
from .processors import PROCESSORS, Monitor
from .quarantine import Crashed, Quarantine
from .status import TaskStatus
from .tables import TablePartition
from .takeover import last_sequence, sent_alerts
from .topics import LOGS, task_name
from .transport import Fetch
from .wire import Record, compress, expand

T = TypeVar("T")
log = logging.getLogger("wowcast")
_STUCK_SECONDS = 3
_SAVING_SHARE = 0.1  # of the time, at most, goes to checkpoints that are taken early


async def patiently(call: Callable[..., T], *arguments: Any) -> T:
    """Make a blocking call to the broker until it is answered."""
    while True:
        try:
            return await asyncio.to_thread(call, *arguments)
        except Unreachable:
            await asyncio.sleep(1)


class Task:
    def __init__(self, app: Any, agent: str, number: int) -> None:
        self._app, self._broker = app, app.broker
        self.agent, self.name, self.log = agent, task_name(agent, number), TP(app.broker.topic(LOGS[agent]), number)
        self.processor = PROCESSORS[agent](app.plan, number)
        self.table = TablePartition(app.tables[agent], number)
        self._backend = TableBackend(self.table, agent, self._turn)
        self._checkpoints = Checkpoints(self._backend)
        self.working, self.writing = asyncio.Lock(), asyncio.Lock()  # on the processor, and on the table
        self.status = TaskStatus()
        self._saved_changes = 0
        self._saved_position, self._saved_at, self._moved_at = 0, time.monotonic(), time.monotonic()

    async def load(self) -> None:
        await self._backend.take_over()
        if note := await asyncio.to_thread(self._checkpoints.load, self.processor.stages):
            self.processor.progress = msgspec.msgpack.decode(note, type=type(self.processor.progress))
        for topic in self.processor.public:
            self.processor.published[topic] = await patiently(last_sequence, self._broker, topic)
        progress = self.processor.progress
        if isinstance(self.processor, Monitor):
            self.processor.sent = await patiently(sent_alerts, self._broker, progress.batches)
        if stored := self.table.get(QUARANTINE):
            self.processor.quarantine = msgspec.msgpack.decode(expand(stored), type=Quarantine)
            self.processor.quarantine.forget_before(progress.reached)
        self.status = TaskStatus(progress.reached, progress.reached, progress.checkpoints)
        self._saved_position = progress.position
        self._saved_changes = self.processor.changes()
        log.info("running %s from offset %d", self.name, progress.position)

    async def resume(self) -> None:
        self._moved_at = time.monotonic()
        await self._app.consumer.start_at(self.log, self.processor.progress.position)

    async def mend(self) -> None:
        """Faust drops fetches when it is busy or rebalancing, and if it was the last there is no next to show it."""
        idle = not self.working.locked() and time.monotonic() - self._moved_at > _STUCK_SECONDS
        if idle and self._app.consumer.fetched_to(self.log) != self.processor.progress.position:
            await self.resume()

    async def take(self, fetch: Fetch) -> None:
        async with self.working:
            position = self.processor.progress.position
            if fetch.start > position:
                return await self.resume() if time.monotonic() - self._moved_at > 1 else None
            if not (records := [record for record in fetch.records if record.offset >= position]):
                return
            if records[0].offset > position:
                await self._explain_gap(position, records[0].offset)
            turns = self.processor.read_in_turns(records)
            try:
                while self.processor.progress.position <= records[-1].offset:
                    await self._send(await asyncio.to_thread(next, turns))
            except Crashed as crash:
                await self._quarantine(crash)
                raise
            self.status.reached, self._moved_at = self.processor.progress.reached, time.monotonic()

    async def _quarantine(self, crash: Crashed) -> None:
        letters = [Record(b"%d" % letter.line, msgspec.json.encode(letter)) for letter in crash.letters]
        await self._send([Send("dead-letters", 0, letters)])
        async with self.writing:
            await self.table.write([(QUARANTINE, compress(msgspec.msgpack.encode(self.processor.quarantine)))])

    async def _explain_gap(self, position: int, offset: int) -> None:
        if self.agent != "parse":
            raise Damaged(f"{self.log.topic} no longer has offset {position}, where {self.name} must go on")
        # A transaction's marker takes one offset, and an aborted one takes more.
        if offset > position + 1 and (lost := await patiently(_first_input, self._broker) - position) > 0:
            log.error("%d messages left %s before they were read: raise --retention", lost, self.log.topic)
            self.processor.progress.intake.missed += lost
            self.processor.progress.intake.gaps += 1

    async def _send(self, sends: list[Send]) -> None:
        by_partition: dict[tuple[str, int], list[Record]] = defaultdict(list)
        for topic, partition, records in sends:
            by_partition[self._broker.topic(topic), partition] += records
        await asyncio.gather(*(self._app.producer.append(*to, records) for to, records in by_partition.items()))

    def due(self, interval: float) -> bool:
        changed = self.processor.progress.position != self._saved_position
        if self.processor.changes() != self._saved_changes:
            changed = True
            interval = min(interval, max(SAVE_SECONDS, self.status.checkpoint_seconds / _SAVING_SHARE))
        return changed and (self.processor.save_now or time.monotonic() - self._saved_at >= interval)

    async def save(self) -> None:
        began = time.monotonic()
        room = await asyncio.to_thread(self._checkpoints.room, dict(self.processor.stages))
        async with self.working:
            self.processor.save_now = False
            self._saved_changes = self.processor.changes()
            paused = time.monotonic()
            draft = await asyncio.to_thread(self._draft, room)
            progress = self.processor.progress
            position, reached, checkpoints = progress.position, progress.reached, progress.checkpoints
        log.debug("saving %s, after a pause of %.2f s", self.name, time.monotonic() - paused)
        for step in self._checkpoints.steps(draft):
            await step
        self._saved_position, self._saved_at = position, began
        if self.agent != "parse":
            await asyncio.to_thread(self._trim, position)
        seconds = time.monotonic() - began
        self.status = TaskStatus(self.status.reached, reached, checkpoints, time.time(), seconds)
        log.debug("saved %s: %d changed pages in %.1f s", self.name, len(draft.pages), seconds)

    def _draft(self, room: np.ndarray) -> Draft:
        """The only part for which the processor must stand still. All that it has sent has been acknowledged."""
        self.processor.progress.checkpoints += 1
        return self._checkpoints.draft(self.processor.stages, msgspec.msgpack.encode(self.processor.progress), room)

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Write outside rebalances and, unless the worker is leaving, for at most half of the time."""
        await self._app.settled.wait()
        began = time.monotonic()
        async with self.writing:
            yield
        if not self._app.leaving.is_set():
            await asyncio.sleep(min(time.monotonic() - began, 0.05))

    def _trim(self, position: int) -> None:
        try:
            with contextlib.suppress(Unreachable), self._broker.admin() as admin:  # the next checkpoint will do it
                admin.delete_records({self._broker.partition(LOGS[self.agent], self.log.partition): position})
        except UserError as error:
            log.error("%s will grow, and keep deleted text, as it cannot be cut back: %s", self.log.topic, error)


def _first_input(broker: Broker) -> int:
    with broker.reading("input") as consumer:
        return broker.span(consumer, "input").start
