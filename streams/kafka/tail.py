"""Follows one of the pipeline's topics for a long time.

After a partition's leader has changed, kafka-python's consumer can go silent for good, with no error. So one that
gives nothing, though the topic has more, is replaced.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import Any, Self

from .broker import Broker, Unreachable

_SILENT_SECONDS = 15


class Tail:
    """A context manager. Call `seek` before `poll`."""

    def __init__(self, broker: Broker, purpose: str) -> None:
        self._broker, self._purpose, self._partition = broker, purpose, broker.partition(purpose)
        self._offset, self._heard_at = 0, time.monotonic()
        self._consumer = broker.reader(purpose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def span(self, purpose: str = "") -> range:
        """The offsets that this topic, or another, holds now."""
        return self._broker.span(self._consumer, purpose or self._purpose)

    def seek(self, offset: int) -> None:
        self._offset, self._heard_at = offset, time.monotonic()
        self._consumer.seek(self._partition, offset)

    def at_end(self) -> bool:
        """As of the last fetch."""
        return self._consumer.highwater(self._partition) == self._offset

    def poll(self, seconds: float) -> Sequence[Any]:
        with self._broker.explained():
            records = self._consumer.poll(int(seconds * 1000)).get(self._partition, ())
        if records:
            self._offset, self._heard_at = records[-1].offset + 1, time.monotonic()
        elif time.monotonic() - self._heard_at > _SILENT_SECONDS:
            if self._is_stuck():
                self._replace_consumer()
            self._heard_at = time.monotonic()
        return records

    def _is_stuck(self) -> bool:
        try:
            held = self.span()
        except Unreachable:
            return True
        return max(self._offset, held.start) < held.stop

    def _replace_consumer(self) -> None:
        with contextlib.suppress(Unreachable):  # the broker is down, which the callers find out for themselves
            old, self._consumer = self._consumer, self._broker.reader(self._purpose)
            self.seek(self._offset)
            old.close()
