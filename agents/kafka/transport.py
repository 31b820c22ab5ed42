"""Faust's aiokafka driver, changed where it would lose or reorder messages, or handle them one at a time.

Faust resumes at the group's committed offsets, which need not match a table. Here nothing is committed: a stage's
position is in its checkpoint, and a partition is read only once its stage has asked for an offset.
"""

import asyncio
import itertools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, KafkaTimeoutError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from ...streams.broker import MESSAGE_BYTES
from ...streams.packing import HEADER
from .wire import Record

_POLL_SECONDS = 0.2
_LINGER_SECONDS = 0.05  # for single tweets to gather, since every batch has a fixed cost in every stage


class Fetch(NamedTuple):
    """All that one fetch brought from a partition. An agent gets it as one event."""

    start: int  # the offset that was asked for, by which a stage can tell that Faust dropped the fetch before
    records: list[Any]


class _Thread(driver.AIOKafkaConsumerThread):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.positions: dict[TP, int] = {}
        self._linger_until = 0.0

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> Any:
        consumer = super()._create_consumer(loop)
        consumer._isolation_level = "read_committed"  # an aborted transaction's tweets were never sent
        consumer._fetch_max_wait_ms = int(_POLL_SECONDS * 1000)  # a seek waits for the fetch under way
        return consumer

    async def start_at(self, partition: TP, offset: int) -> None:
        try:
            self._ensure_consumer().seek(TopicPartition(*partition), offset)
        except (IllegalStateError, AssertionError):
            return  # a rebalance has begun, after which every stage asks again
        self.positions[partition] = offset

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.positions.clear()
        await super().on_partitions_revoked(revoked)

    async def _fetch_records(
        self, consumer: Any, active_partitions: Any, timeout: Any = None, max_records: Any = None
    ) -> Any:
        changelogs = self.app.tables.changelog_topics
        wanted = {tp for tp in list(active_partitions) if tp in self.positions or tp.topic in changelogs}
        if not (wanted and self.consumer.flow_active):
            await asyncio.sleep(_POLL_SECONDS / 4)
            return {}
        await asyncio.sleep(max(self._linger_until - time.monotonic(), 0))
        fetched: Any = await super()._fetch_records(consumer, wanted, cast(Any, _POLL_SECONDS), max_records)
        for partition, records in list(fetched.items()):
            if partition in self.positions:
                fetched[partition] = [Fetch(self.positions[partition], records)]
                self.positions[partition] = records[-1].offset + 1
                if len(records) > 1 and partition.topic.endswith(".input") and HEADER not in dict(records[-1].headers):
                    self._linger_until = time.monotonic() + _LINGER_SECONDS
            elif partition.topic not in changelogs:
                del fetched[partition]
        return fetched


class Consumer(driver.Consumer):
    _thread: Any
    _numbers = itertools.count(1)

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def start_at(self, partition: TP, offset: int) -> None:
        await self._thread.call_thread(self._thread.start_at, partition, offset)

    def fetched_to(self, partition: TP) -> int | None:
        return self._thread.positions.get(partition)

    async def seek_to_committed(self) -> dict[TP, int]:
        return {}

    async def verify_all_partitions_active(self) -> None:
        """Faust's check would complain of quiet partitions, and of the commits that are not made."""

    def _to_message(self, tp: TP, record: Any) -> Any:
        if not isinstance(record, Fetch):
            return super()._to_message(tp, record)
        message: Any = super()._to_message(tp, record.records[-1])
        message.key, message.value, message.headers = None, record, []
        message.offset = next(self._numbers)  # Faust drops a message whose offset goes back, as after `start_at`
        return message


class Producer(driver.Producer):
    def _settings_extra(self) -> dict[str, Any]:
        return {"acks": "all", "enable_idempotence": True, "max_batch_size": MESSAGE_BYTES}

    async def append(self, topic: str, partition: int, records: Sequence[Record]) -> list[range]:
        """Write records in order, however long that takes. Returns their offsets, by batch. A batch is atomic."""
        producer, offsets, done = self._ensure_producer(), [], 0
        while done < len(records):
            batch = producer.create_batch()
            for key, value, headers in itertools.islice(records, done, None):
                if batch.append(key=key, value=value, timestamp=None, headers=list(headers)) is None:
                    break
            written = await (await self._offer(batch, topic, partition))
            offsets.append(range(written.offset, written.offset + batch.record_count()))
            done += batch.record_count()
        return offsets

    async def _offer(self, batch: Any, topic: str, partition: int) -> asyncio.Future:
        while True:
            try:
                return await self._ensure_producer().send_batch(batch, topic, partition=partition)
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
                await asyncio.sleep(0.5)


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = Producer
