"""Every private name of Faust and aiokafka that wowcast uses, behind public ones.

pyproject.toml pins both libraries exactly. tests/test_faust_internals.py checks that these names still exist, and that
no other module uses any.
"""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

import faust
from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientAssignment
from faust.transport.drivers import aiokafka as driver
from faust.types import TP


class ConsumerThread(driver.AIOKafkaConsumerThread):
    isolation_level: str
    fetch_wait_seconds: float

    @property
    def client(self) -> Any:
        """aiokafka's consumer."""
        return self._ensure_consumer()

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> Any:
        consumer = super()._create_consumer(loop)
        consumer._isolation_level = self.isolation_level
        consumer._fetch_max_wait_ms = int(self.fetch_wait_seconds * 1000)
        return consumer

    async def fetch(self, partitions: set[TP], max_records: int | None) -> dict[Any, list[Any]]:
        """Subclasses may change what is fetched."""
        wait: Any = self.fetch_wait_seconds
        return dict(await super()._fetch_records(self.client, partitions, wait, max_records))

    async def _fetch_records(
        self, consumer: Any, active_partitions: Any, timeout: Any = None, max_records: Any = None
    ) -> Any:
        return await self.fetch(set(active_partitions), max_records)


class Consumer(driver.Consumer):
    Thread: type[ConsumerThread]

    @property
    def reader(self) -> Any:
        """The `Thread` in which aiokafka's consumer lives."""
        return self._thread

    def _new_consumer_thread(self) -> ConsumerThread:
        return self.Thread(self, loop=self.loop, beacon=self.beacon)

    def to_message(self, partition: TP, record: Any) -> Any:
        """Subclasses may change what agents get."""
        return super()._to_message(partition, record)

    def _to_message(self, tp: TP, record: Any) -> Any:
        return self.to_message(tp, record)


class Producer(driver.Producer):
    client_settings: Mapping[str, Any]

    @property
    def client(self) -> Any:
        """aiokafka's producer."""
        return self._ensure_producer()

    def _settings_extra(self) -> dict[str, Any]:
        return dict(self.client_settings)


class App(faust.App):
    transport_class: type[driver.Transport]

    def _new_transport(self) -> driver.Transport:
        return self.transport_class(self.conf.broker_consumer, self)

    _new_producer_transport = _new_transport


class RocksDBTable(faust.Table):
    def rocksdb_options(self) -> Any:
        raise NotImplementedError

    def _new_store(self) -> Any:
        store: Any = super()._new_store()
        store.rocksdb_options = self.rocksdb_options()
        return store

    def open_databases(self) -> dict[int, Any]:
        """By partition. Removing one makes Faust forget it."""
        store: Any = self.data
        return store._dbs

    def database(self, partition: int) -> Any:
        store: Any = self.data
        return store._db_for_partition(partition)

    def keys_in(self, database: Any) -> Iterator[bytes]:
        """Without Faust's own."""
        store: Any = self.data
        return store._visible_keys(database)


class Assignor(PartitionAssignor):
    def choose(self, held: Mapping[str, Mapping[str, list[int]]]) -> dict[str, dict[str, list[int]]]:
        """From each worker's partitions by topic, to those that it is to have."""
        raise NotImplementedError

    def _perform_assignment(self, cluster: Any, member_metadata: Any) -> Any:
        workers = {member: self._get_client_metadata(metadata) for member, metadata in member_metadata.items()}
        self._update_member_urls(workers)
        chosen = self.choose({member: worker.assignment.actives for member, worker in workers.items()})
        assignments = {member: ClientAssignment(actives=actives, standbys={}) for member, actives in chosen.items()}
        return self._protocol_assignments(assignments, {}, {}, {})
