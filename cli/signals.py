"""Stopping in good order on Ctrl-C, SIGTERM and SIGHUP."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Stop:
    """A context manager. A signal raises KeyboardInterrupt, but only where that is `allowed`.

    A second one ends the process at once, unless it is SIGHUP: a closing terminal and its shell each send one.
    """

    def __init__(self) -> None:
        self.asked = 0  # the signal's number
        self._allowed = False
        self._before: dict[int, Any] = {}

    @property
    def status(self) -> int:
        """The exit status that a shell would give."""
        return 128 + (self.asked or signal.SIGINT)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
            heeded = [number for number in _SIGNALS if not (number == signal.SIGHUP and under_nohup)]
            self._before = {number: signal.signal(number, self._ask) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _ask(self, number: int, _: FrameType | None) -> None:
        self.asked = self.asked or number
        if number != signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
        if self._allowed:
            self._allowed = False
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._allowed = True
        try:
            if self.asked:
                raise KeyboardInterrupt
            yield
        finally:
            self._allowed = False
