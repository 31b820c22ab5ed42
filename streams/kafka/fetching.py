"""Fetches every partition of a topic, with aiokafka, which reads records several times as fast as kafka-python.

It joins no group and commits nothing, so other readers of the topic are not disturbed.
"""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Collection, Coroutine, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError, OffsetOutOfRangeError
from kafka import structs

from ..errors import UserError
from .broker import PATIENCE, Broker

T = TypeVar("T")


class Fetched(NamedTuple):
    offsets: np.ndarray
    values: list[bytes]


class Moved(Exception):
    """An offset that was asked for is not in the topic any more."""


def spans(broker: Broker, topic: str) -> dict[int, range]:
    """The offsets that each partition holds now."""
    with broker.explained(), contextlib.closing(broker.consumer()) as consumer:
        client: Any = consumer
        if topic not in client.topics():
            raise UserError(f"Kafka at {broker} has no topic {topic!r}, or does not let this user read it")
        partitions = [structs.TopicPartition(topic, number) for number in sorted(client.partitions_for_topic(topic))]
        wait = int(PATIENCE * 1000)
        firsts, ends = client.beginning_offsets(partitions, wait), client.end_offsets(partitions, wait)
    return {each.partition: range(firsts[each], ends[each]) for each in partitions}


class Fetcher:
    """A context manager. Its client runs in a thread, and fetches ahead."""

    def __init__(self, broker: Broker, topic: str, offsets: Mapping[int, int]) -> None:
        self._broker, self._offsets = broker, offsets
        self._partitions = {number: TopicPartition(topic, number) for number in offsets}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fetcher", daemon=True)
        self._client: Any = None
        self._answered_at = dict.fromkeys(offsets, time.monotonic())
        self._polls: dict[int, int | None] = {}
        self.behind = set(offsets)  # the partitions that have more to give now
        self.unanswered = set[int]()  # those whose broker has been asked in vain for some time

    def __enter__(self) -> Self:
        logging.getLogger("aiokafka").propagate = False  # it logs each retry
        logging.getLogger("aiokafka").addHandler(logging.NullHandler())
        self._thread.start()
        try:
            self._call(self._start())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            with contextlib.suppress(TimeoutError, asyncio.CancelledError):
                asyncio.run_coroutine_threadsafe(self._client.stop(), self._loop).result(PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def fetch(self, wanted: Collection[int], seconds: float) -> dict[int, Fetched]:
        return self._call(self._fetch(wanted, seconds))

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except OffsetOutOfRangeError:
            raise Moved from None
        except KafkaError as error:
            raise self._broker.explain(error, error.retriable or isinstance(error, KafkaTimeoutError)) from None

    async def _start(self) -> None:
        self._client = AIOKafkaConsumer(
            **self._broker.connection(),
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
        )
        await self._client.start()
        self._client.assign(list(self._partitions.values()))
        for number, offset in self._offsets.items():
            self._client.seek(self._partitions[number], offset)

    async def _fetch(self, wanted: Collection[int], seconds: float) -> dict[int, Fetched]:
        client, asked = self._client, [self._partitions[number] for number in wanted]
        found = await client.getmany(*asked, timeout_ms=seconds * 1000) if asked else await asyncio.sleep(seconds, {})
        now = time.monotonic()
        for number, partition in self._partitions.items():
            poll = client.last_poll_timestamp(partition)
            if poll != self._polls.get(number) or number not in wanted or partition in found:
                self._polls[number], self._answered_at[number] = poll, now
        self.unanswered = {number for number, at in self._answered_at.items() if now - at > PATIENCE}
        self.behind = {
            number
            for number, partition in self._partitions.items()
            if (end := client.last_stable_offset(partition)) is None or await client.position(partition) < end
        }
        return {
            partition.partition: Fetched(
                np.array([record.offset for record in records]), [record.value or b"" for record in records]
            )
            for partition, records in found.items()
        }
