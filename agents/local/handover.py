"""Passing a batch's deliveries from the shard's thread to the thread that writes them, a few pieces at a time."""

from collections.abc import Callable
from queue import Queue

from ..messages import Delivered

_WAITING = 2  # pieces, after which the shard waits for the writer


class Handover:
    def __init__(self) -> None:
        self._queue: Queue[Delivered | None] = Queue(_WAITING)

    def put(self, piece: Delivered) -> None:
        self._queue.put(piece)

    def end(self) -> None:
        self._queue.put(None)

    def take_all(self, write: Callable[[Delivered], object]) -> None:
        """If `write` fails, the rest are still taken, or the shard would wait for ever."""
        pieces = iter(self._queue.get, None)
        try:
            for piece in pieces:
                write(piece)
        finally:
            for _ in pieces:
                pass
