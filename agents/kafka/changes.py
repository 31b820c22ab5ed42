"""Changes to a running pipeline. Each goes through the input topic, so it has its place among the events."""

from collections.abc import Sequence

import msgspec

from ...streams.kafka.broker import Broker
from ...streams.kafka.packing import Label
from ..watchlists.watchlist import Watchlist
from .erase import existing_plan, send


def change(broker: Broker, watchlists: Sequence[Watchlist] | None, thresholds: dict | None = None) -> None:
    """Returns once Kafka has the change. What is None stays as it is."""
    existing_plan(broker).settings.with_thresholds(thresholds or {})  # to refuse wrong ones here
    send(broker, [], Label(watchlists=msgspec.to_builtins(watchlists), thresholds=thresholds or {}))
