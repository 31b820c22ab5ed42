"""Faust's aiokafka driver, changed where it would lose or reorder messages, or handle them one at a time.

Faust resumes at the group's committed offsets, which need not match a table. Here nothing is committed: a stage's
position is in its checkpoint, and a partition is read only once its stage has asked for an offset.
"""

import asyncio
import itertools
import time
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, KafkaTimeoutError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from ...streams.kafka.broker import MESSAGE_BYTES
from ...streams.kafka.packing import HEADER
from . import faust_internals
from .wire import Record

_POLL_SECONDS = 0.2
_LINGER_SECONDS = 0.05  # for single tweets to gather, since every batch has a fixed cost in every stage


class Fetch(NamedTuple):
    """All that one fetch brought from a partition. An agent gets it as one event."""

    start: int  # the offset that was asked for, by which a stage can tell that Faust dropped the fetch before
    records: list[Any]


class _Thread(faust_internals.ConsumerThread):
    isolation_level = "read_committed"  # an aborted transaction's tweets were never sent
    fetch_wait_seconds = _POLL_SECONDS  # short, since a seek waits for the fetch under way

    def __post_init__(self) -> None:
        super().__post_init__()
        self.positions: dict[TP, int] = {}
        self._linger_until = 0.0

    async def start_at(self, partition: TP, offset: int) -> None:
        try:
            self.client.seek(TopicPartition(*partition), offset)
        except (IllegalStateError, AssertionError):
            return  # a rebalance has begun, after which every stage asks again
        self.positions[partition] = offset

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.positions.clear()
        await super().on_partitions_revoked(revoked)

    async def fetch(self, partitions: set[TP], max_records: int | None) -> dict[Any, list[Any]]:
        changelogs = self.app.tables.changelog_topics
        wanted = {tp for tp in partitions if tp in self.positions or tp.topic in changelogs}
        if not (wanted and self.consumer.flow_active):
            await asyncio.sleep(_POLL_SECONDS / 4)
            return {}
        await asyncio.sleep(max(self._linger_until - time.monotonic(), 0))
        fetched = await super().fetch(wanted, max_records)
        for partition, records in list(fetched.items()):
            if partition in self.positions:
                fetched[partition] = [Fetch(self.positions[partition], records)]
                self.positions[partition] = records[-1].offset + 1
                if len(records) > 1 and partition.topic.endswith(".input") and HEADER not in dict(records[-1].headers):
                    self._linger_until = time.monotonic() + _LINGER_SECONDS
            elif partition.topic not in changelogs:
                del fetched[partition]
        return fetched


class Consumer(faust_internals.Consumer):
    Thread = _Thread
    _numbers = itertools.count(1)

    async def start_at(self, partition: TP, offset: int) -> None:
        await self.reader.call_thread(self.reader.start_at, partition, offset)

    def fetched_to(self, partition: TP) -> int | None:
        return self.reader.positions.get(partition)

    async def seek_to_committed(self) -> dict[TP, int]:
        return {}

    async def verify_all_partitions_active(self) -> None:
        """Faust's check would complain of quiet partitions, and of the commits that are not made."""

    def to_message(self, partition: TP, record: Any) -> Any:
        if not isinstance(record, Fetch):
            return super().to_message(partition, record)
        message: Any = super().to_message(partition, record.records[-1])
        message.key, message.value, message.headers = None, record, []
        message.offset = next(self._numbers)  # Faust drops a message whose offset goes back, as after `start_at`
        return message


class Producer(faust_internals.Producer):
    client_settings = MappingProxyType({"acks": "all", "enable_idempotence": True, "max_batch_size": MESSAGE_BYTES})

    async def append(self, topic: str, partition: int, records: Sequence[Record]) -> list[range]:
        """Write records in order, however long that takes. Returns their offsets, by batch. A batch is atomic."""
        producer, offsets, done = self.client, [], 0
        while done < len(records):
            batch = producer.create_batch()
            for key, value, headers in records[done:]:
                if batch.append(key=key, value=value, timestamp=None, headers=list(headers)) is None:
                    break
            written = await (await self._offer(batch, topic, partition))
            offsets.append(range(written.offset, written.offset + batch.record_count()))
            done += batch.record_count()
        return offsets

    async def _offer(self, batch: Any, topic: str, partition: int) -> asyncio.Future:
        while True:
            try:
                return await self.client.send_batch(batch, topic, partition=partition)
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
                await asyncio.sleep(0.5)


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = Producer
