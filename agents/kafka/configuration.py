"""How Faust is set up: its settings, its transport, and the form of the agents' topics and tables."""

import asyncio
from pathlib import Path
from typing import Any

import faust

from ...streams.kafka.broker import Broker
from . import faust_internals
from .assignor import Assignor
from .tables import PageTable
from .topics import LOGS, Plan
from .transport import Transport

SESSION_SECONDS = 10  # of silence, after which a worker's stages go to the others


def _credentials(broker: Broker) -> Any:
    if broker.user:
        return faust.SASLCredentials(
            username=broker.user, password=broker.password, mechanism=broker.mechanism, ssl_context=broker.tls
        )
    return faust.SSLCredentials(broker.tls) if broker.tls else None


class ConfiguredApp(faust_internals.App):
    transport_class = Transport

    def __init__(self, broker: Broker, plan: Plan, folder: Path) -> None:
        super().__init__(
            broker.name,
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{address}" for address in broker.addresses],
            broker_credentials=_credentials(broker),
            broker_session_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=30,
            broker_request_timeout=40,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=1 << 21,
            producer_request_timeout=30,
            stream_buffer_maxsize=24,
            stream_wait_empty=False,
            key_serializer="raw",
            value_serializer="raw",
            store="rocksdb://",
            datadir=folder,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            Table=PageTable,
            PartitionAssignor=Assignor,
        )
        self.broker, self.plan = broker, plan
        self.settled = asyncio.Event()  # no rebalance is under way, and this worker's stages are known to be its own
        self.leaving = asyncio.Event()

    def log_of(self, agent: str) -> Any:
        """The topic that an agent reads. Nothing is acknowledged: a task's position is in its checkpoint."""
        return self.topic(self.broker.topic(LOGS[agent]), acks=False)

    def checkpoint_table(self, agent: str) -> None:
        changelog = self.topic(self.broker.topic(f"{agent}-state"), acks=False, allow_empty=True)
        self.Table(agent, key_type=bytes, value_type=bytes, changelog_topic=changelog, recovery_buffer_size=16)
