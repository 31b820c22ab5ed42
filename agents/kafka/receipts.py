"""The topic `sent`, which tells whoever runs the monitor next which notifications have been accepted."""

import threading

from ...streams.kafka.broker import Broker
from .takeover import records_in


class ReceiptTopic:
    """It is read before every attempt, since a worker that has been replaced may not know it yet."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._offsets: dict[bytes, int] = {}  # of each receipt that the topic holds
        self._reached = 0
        self._reading = threading.Lock()

    def has(self, receipt: str) -> bool:
        with self._reading, self._broker.reading("sent") as consumer:
            held = self._broker.span(consumer, "sent")
            unread = range(max(held.start, self._reached), held.stop)
            self._offsets = {each: offset for each, offset in self._offsets.items() if offset >= held.start}
            self._offsets |= {each.value: each.offset for each in records_in(self._broker, consumer, "sent", unread)}
            self._reached = held.stop
            return receipt.encode() in self._offsets

    def add(self, receipt: str) -> None:
        self._broker.send("sent", receipt.encode())
