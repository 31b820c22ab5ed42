"""A role at work in this worker: it reads its log, sends what comes of it, and takes checkpoints."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from faust.types import TP

from ...streams.broker import Broker, Unreachable
from ...streams.errors import UserError
from .checkpoints import Checkpoints, Damaged
from .role import Send, sequence_of
from .roles import ROLES
from .status import Standing
from .tables import Shelf
from .topics import LOGS, seat_name
from .transport import Fetch
from .wire import Record

T = TypeVar("T")
log = logging.getLogger("wowcast")
_STUCK_SECONDS = 3


async def patiently(call: Callable[..., T], *arguments: Any) -> T:
    """Make a blocking call to the broker until it is answered."""
    while True:
        try:
            return await asyncio.to_thread(call, *arguments)
        except Unreachable:
            await asyncio.sleep(1)


class Seat:
    def __init__(self, app: Any, stage: str, number: int) -> None:
        self._app, self._broker = app, app.broker
        self.stage, self.name, self.log = stage, seat_name(stage, number), TP(app.broker.topic(LOGS[stage]), number)
        self.role = ROLES[stage](app.plan, number)
        self.shelf = Shelf(app.tables[stage], number)
        self._checkpoints = Checkpoints(self.shelf, self.role)
        self.working, self.writing = asyncio.Lock(), asyncio.Lock()  # on the role, and on the table
        self.standing = Standing()
        self._saved_position, self._saved_at, self._moved_at = 0, time.monotonic(), time.monotonic()

    async def load(self) -> None:
        await self._checkpoints.take_over()
        for topic in self.role.public:
            self.role.published[topic] = sequence_of(await patiently(self._broker.record_at, topic, -1))
        ledger = self.role.ledger
        self.standing = Standing(ledger.reached, ledger.reached, ledger.checkpoints)
        self._saved_position = ledger.position
        log.info("running %s from offset %d", self.name, ledger.position)

    async def resume(self) -> None:
        self._moved_at = time.monotonic()
        await self._app.consumer.start_at(self.log, self.role.ledger.position)

    async def mend(self) -> None:
        """Faust drops fetches when it is busy or rebalancing, and if it was the last there is no next to show it."""
        idle = not self.working.locked() and time.monotonic() - self._moved_at > _STUCK_SECONDS
        if idle and self._app.consumer.fetched_to(self.log) != self.role.ledger.position:
            await self.resume()

    async def take(self, fetch: Fetch) -> None:
        async with self.working:
            position = self.role.ledger.position
            if fetch.start > position:
                return await self.resume() if time.monotonic() - self._moved_at > 1 else None
            if not (records := [record for record in fetch.records if record.offset >= position]):
                return
            if records[0].offset > position:
                await self._explain_gap(position, records[0].offset)
            await self._send(await asyncio.to_thread(self.role.read, records))
            self.standing.reached, self._moved_at = self.role.ledger.reached, time.monotonic()

    async def _explain_gap(self, position: int, offset: int) -> None:
        if self.stage != "parse":
            raise Damaged(f"{self.log.topic} no longer has offset {position}, where {self.name} must go on")
        # A transaction's marker takes one offset, and an aborted one takes more.
        if offset > position + 1 and (lost := await patiently(_first_input, self._broker) - position) > 0:
            log.error("%d messages left %s before they were read: raise --retention", lost, self.log.topic)
            self.role.ledger.intake.missed += lost
            self.role.ledger.intake.gaps += 1

    async def _send(self, sends: list[Send]) -> None:
        by_partition: dict[tuple[str, int], list[Record]] = defaultdict(list)
        for topic, partition, records in sends:
            by_partition[self._broker.topic(topic), partition] += records
        await asyncio.gather(*(self._app.producer.append(*to, records) for to, records in by_partition.items()))

    def due(self, interval: float) -> bool:
        changed = self.role.ledger.position != self._saved_position
        return changed and (self.role.save_now or time.monotonic() - self._saved_at >= interval)

    async def save(self) -> None:
        began = time.monotonic()
        async with self.working:
            self.role.save_now = False
            copy = await asyncio.to_thread(self._checkpoints.copy)
            ledger = self.role.ledger
            position, reached, checkpoints = ledger.position, ledger.reached, ledger.checkpoints
        log.debug("saving %s", self.name)
        await self._checkpoints.write(copy, self._turn)
        self._saved_position, self._saved_at = position, began
        if self.stage != "parse":
            await asyncio.to_thread(self._trim, position)
        seconds = time.monotonic() - began
        self.standing = Standing(self.standing.reached, reached, checkpoints, time.time(), seconds)
        log.debug("saved %s: %d changed pages in %.1f s", self.name, len(copy.changed), seconds)

    async def _turn(self, write: Callable[[], Awaitable[None]]) -> None:
        """Never during a rebalance, and unless the worker is leaving, for at most half of the time."""
        await self._app.settled.wait()
        began = time.monotonic()
        async with self.writing:
            await write()
        if not self._app.leaving.is_set():
            await asyncio.sleep(min(time.monotonic() - began, 0.05))

    def _trim(self, position: int) -> None:
        try:
            with contextlib.suppress(Unreachable), self._broker.admin() as admin:  # the next checkpoint will do it
                admin.delete_records({self._broker.partition(LOGS[self.stage], self.log.partition): position})
        except UserError as error:
            log.error("%s will grow, and keep deleted text, as it cannot be cut back: %s", self.log.topic, error)


def _first_input(broker: Broker) -> int:
    with broker.reading("input") as consumer:
        return broker.span(consumer, "input").start
