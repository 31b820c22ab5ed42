"""Changes to a running pipeline. Each goes through the input topic, so it has its place among the events."""

from typing import Any

import msgspec

from ...streams.kafka.broker import Broker
from ...streams.kafka.packing import Label
from ..watchlists.edit import Edit
from ..watchlists.file import WatchlistFile
from .erase import existing_plan, send


def change(
    broker: Broker,
    file: WatchlistFile | None = None,
    thresholds: dict[str, Any] | None = None,
    edit: Edit | None = None,
    starting: str = "",
) -> int:
    """Returns its offset once Kafka has the change. `starting` names a command that sends its file at each start."""
    existing_plan(broker).settings.with_thresholds(thresholds or {})  # to refuse wrong ones here
    label = Label(thresholds=thresholds or {}, edit=msgspec.to_builtins(edit), starting=starting)
    if file:
        label.watchlists = msgspec.to_builtins(file.watchlists)
    if file and starting != "feed":  # a feeder sends no notifications, so its copy may well have no addresses
        label.destinations = {name: len(addresses) for name, addresses in file.destinations.items()}
    return send(broker, [], label)
