"""The topic `sent`, which tells whoever runs the monitor next which notifications have been accepted."""

import threading
from typing import Any

from ...streams.kafka.broker import PATIENCE, Broker
from .takeover import records_in


class ReceiptTopic:
    """It is read before every attempt, since a worker that has been replaced may not know it yet."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._offsets: dict[bytes, int] = {}  # of each receipt that the topic holds
        self._reached = 0
        self._reading = threading.Lock()
        self._producer: Any = None

    def has(self, receipt: str) -> bool:
        with self._reading, self._broker.reading("sent") as consumer:
            # Made ahead of `add`, since a crash between a notification and its receipt has it sent again.
            self._producer = self._producer or self._broker.producer(may_repeat=True)
            self._producer.partitions_for(self._broker.topic("sent"))
            held = self._broker.span(consumer, "sent")
            unread = range(max(held.start, self._reached), held.stop)
            self._offsets = {each: offset for each, offset in self._offsets.items() if offset >= held.start}
            self._offsets |= {each.value: each.offset for each in records_in(self._broker, consumer, "sent", unread)}
            self._reached = held.stop
            return receipt.encode() in self._offsets

    def add(self, receipt: str) -> None:
        """Call `has` first."""
        with self._broker.explained():
            self._producer.send(self._broker.topic("sent"), receipt.encode()).get(5 * PATIENCE)
