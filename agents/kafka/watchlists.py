"""Changes a pipeline's watchlists. The change goes through the input topic, so it has its place among the events."""

from collections.abc import Sequence

import msgspec

from ...streams.kafka.broker import Broker
from ...streams.kafka.packing import Label
from ..watchlists.watchlist import Watchlist
from .erase import send


def change_watchlists(broker: Broker, watchlists: Sequence[Watchlist]) -> None:
    send(broker, [], Label(watchlists=msgspec.to_builtins(list(watchlists))))
