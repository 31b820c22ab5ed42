"""The Faust app: an agent and a table for each stage."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import faust
from faust.types import TP

from ...streams.broker import Broker
from .assignor import Assignor
from .tables import PageTable
from .topics import LOGS, Plan
from .transport import Fetch, Transport

SESSION_SECONDS = 10  # of silence, after which a worker's stages go to the others


def _credentials(broker: Broker) -> Any:
    if broker.user:
        return faust.SASLCredentials(
            username=broker.user, password=broker.password, mechanism=broker.mechanism, ssl_context=broker.tls
        )
    return faust.SSLCredentials(broker.tls) if broker.tls else None


class App(faust.App):
    """Make it inside the event loop. `take` gets everything that the agents read."""

    def __init__(self, broker: Broker, plan: Plan, folder: Path, take: Callable[[TP, Fetch], Awaitable[None]]) -> None:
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

        async def agent(stream: Any) -> None:
            async for event in stream.events():
                await take(event.message.tp, event.value)

        for stage, log in LOGS.items():
            changelog = self.topic(broker.topic(f"{stage}-state"), acks=False, allow_empty=True)
            self.Table(stage, key_type=bytes, value_type=bytes, changelog_topic=changelog, recovery_buffer_size=16)
            self.agent(self.topic(broker.topic(log), acks=False), name=stage)(agent)

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)

    _new_producer_transport = _new_transport
