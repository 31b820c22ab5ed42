"""Removes a person from a running pipeline."""

import contextlib
import time

from ...streams.broker import PATIENCE, Broker
from ...streams.errors import UserError
from ...streams.events import Event, Kind, to_batch
from ...streams.packing import Label, pack
from .status import Overview
from .topics import stored_plan


def erase(broker: Broker, users: list[str], timeout: float = 600) -> None:
    """Returns once every stage has forgotten the users, taken a checkpoint, and dropped its older ones."""
    if (stored := stored_plan(broker)) is None:
        raise UserError(f"Kafka at {broker} has no pipeline named {broker.name!r}")
    value, headers = pack(to_batch(Event(Kind.ERASE, user=user) for user in users), Label(save=True))
    with broker.explained(), contextlib.closing(broker.producer()) as producer:
        offset = producer.send(broker.topic("input"), value, headers=headers).get(PATIENCE).offset
    with Overview(broker) as overview:
        overview.plan = plan = stored[0]
        deadline = time.monotonic() + timeout
        healthy_at = time.monotonic()
        while (now := time.monotonic()) < deadline and now - healthy_at < min(timeout, 60) and not overview.outage:
            seats = overview.seats()
            if all(name in seats and seats[name].saved > offset for name in plan.seats()):
                return
            healthy_at = healthy_at if overview.problem(as_worker=False) else now
            time.sleep(0.2)
        reason = overview.problem(as_worker=False) or "the workers are behind"
    raise UserError(f"the erasure is not finished, as {reason}. It is in Kafka, and the workers will apply it")
