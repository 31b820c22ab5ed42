"""Removes a person from a running pipeline."""

import contextlib
import time
from collections.abc import Iterable

from ...streams.errors import UserError
from ...streams.events import Event, Kind, to_batch
from ...streams.kafka.broker import PATIENCE, Broker
from ...streams.kafka.packing import Label, pack
from ...streams.kafka.tail import Tail
from .envelopes import Outcome
from .status import ClusterStatus
from .topics import Plan, stored_plan
from .wire import Inbox, decode


def existing_plan(broker: Broker) -> Plan:
    if (stored := stored_plan(broker)) is None:
        raise UserError(f"Kafka at {broker} has no pipeline named {broker.name!r}")
    return stored[0]


def send(broker: Broker, events: Iterable[Event], label: Label) -> int:
    """Returns the message's offset."""
    value, headers = pack(to_batch(events), label)
    with broker.explained(), contextlib.closing(broker.producer()) as producer:
        return producer.send(broker.topic("input"), value, headers=headers).get(PATIENCE).offset


def find_accounts(broker: Broker, names: list[str], timeout: float = 120) -> list[tuple[str, str]]:
    """What the shards' `accounts` say."""
    existing_plan(broker)
    with Tail(broker, "results") as results:
        results.seek(results.span().stop)
        offset, inbox, deadline = send(broker, [], Label(find=names)), Inbox(gapless=False), time.monotonic() + timeout
        while time.monotonic() < deadline:
            for record in results.poll(0.5):
                message = inbox.receive(record.key, record.value)
                outcome = decode(message[1], Outcome) if message and message[0] == "monitor" else None
                if outcome and outcome.envelope.end == offset + 1:
                    return outcome.accounts
    raise UserError("nobody was erased, as the workers do not answer; is `wowcast worker` running?")


def erase(broker: Broker, users: list[str], timeout: float = 600) -> None:
    """Returns once every stage has forgotten the users, taken a checkpoint, and dropped its older ones."""
    plan = existing_plan(broker)
    offset = send(broker, (Event(Kind.ERASE, time.time(), user=user) for user in users), Label(save=True))
    with ClusterStatus(broker) as cluster:
        cluster.plan = plan
        deadline = time.monotonic() + timeout
        healthy_at = time.monotonic()
        while (now := time.monotonic()) < deadline and now - healthy_at < min(timeout, 60) and not cluster.outage:
            tasks = cluster.tasks()
            if all(name in tasks and tasks[name].saved > offset for name in plan.tasks()):
                return
            healthy_at = healthy_at if cluster.problem(as_worker=False) else now
            time.sleep(0.2)
        reason = cluster.problem(as_worker=False) or "the workers are behind"
    raise UserError(f"the erasure is not finished, as {reason}. It is in Kafka, and the workers will apply it")
