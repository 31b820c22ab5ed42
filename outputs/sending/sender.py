"""Empties an outbox, in threads of its own, so that no destination can hold up scoring or another destination."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ...agents.views import DestinationHealth
from ...streams.errors import UserError
from .destination import Destination
from .outbox import Key, Outbox, Waiting
from .receipts import Receipts

LEAVING_SECONDS = 5.0  # how long a process that is stopping should wait for the attempts that are going on
_LOOK_SECONDS = 0.1
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0
_STALLED_SECONDS = 30.0  # an attempt that has taken this long shows as failing


@dataclass
class _Attempts:
    destination: Destination
    began_at: float | None = None  # of the one that is going on
    next_at: float = 0.0
    failures: int = 0  # in a row
    problem: str = ""
    sent: int = 0


class Sender:
    """A context manager. `outbox` gives the one to send from, or None while sending is not this process's job."""

    def __init__(
        self,
        destinations: list[Destination],
        outbox: Callable[[], Outbox | None],
        tell: Callable[[str], None],
        receipts: Receipts | None = None,
    ) -> None:
        self.page = ""  # the dashboard's address, for links
        self.marks: dict[str, list[int]] = {}  # by watchlist
        for destination in destinations:
            self.marks.setdefault(destination.key[0], []).append(destination.mark)
        self.outbox = outbox
        self._attempts = {destination.key: _Attempts(destination) for destination in destinations}
        self._tell, self._receipts = tell, receipts
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)

    def __enter__(self) -> Self:
        if self._attempts:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self, seconds: float = 0.0) -> None:
        """Begin no more attempts, and wait up to `seconds` for those that are going on."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        deadline = time.monotonic() + seconds
        while any(each.began_at for each in self._attempts.values()) and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)

    def unsent(self) -> int:
        return sum(map(len, self._queues(self.outbox()).values()))

    def finish(self, patience: float) -> None:
        """Wait until all is sent, or nothing has been for `patience` seconds."""
        least = self.unsent()
        deadline = time.monotonic() + patience
        while (unsent := self.unsent()) and time.monotonic() < deadline:
            if unsent < least:
                least = unsent
                deadline = time.monotonic() + patience
            time.sleep(_LOOK_SECONDS)

    def health(self) -> list[DestinationHealth]:
        queues = self._queues(self.outbox())
        now = time.monotonic()
        return [
            DestinationHealth(
                watchlist=key[0],
                number=key[1],
                service=attempts.destination.service,
                waiting=len(queues[key]),
                sent=attempts.sent,
                problem=attempts.problem
                or "it is not answering" * (now - (attempts.began_at or now) > _STALLED_SECONDS),
            )
            for key, attempts in self._attempts.items()
        ]

    def _queues(self, outbox: Outbox | None) -> dict[Key, list[Waiting]]:
        queues = defaultdict(list)
        for each in outbox.waiting if outbox else ():
            watchlist = each.notification.watchlist
            if number := each.place_among(self.marks.get(watchlist, [])):
                queues[watchlist, number].append(each)
        return queues

    def _run(self) -> None:
        while not self._stop.wait(_LOOK_SECONDS):
            now = time.monotonic()
            # Read before the outbox is, or an attempt that ended in between would be made again.
            idle = {key for key, each in self._attempts.items() if each.began_at is None and now >= each.next_at}
            outbox = self.outbox()
            for key, queue in self._queues(outbox).items():
                if key in idle:
                    attempts = self._attempts[key]
                    attempts.began_at = now
                    # After a failure another is tried, so that one which is always refused does not block the rest.
                    arguments = attempts, outbox, queue[attempts.failures % len(queue)]
                    threading.Thread(target=self._attempt, args=arguments, name="sending", daemon=True).start()

    def _send(self, attempts: _Attempts, waiting: Waiting) -> str:
        """Unless an earlier run has. Returns "" if the destination now has it, or else why not."""
        try:
            if self._receipts and self._receipts.has(waiting.receipt):
                return ""
        except UserError as error:
            return str(error)
        if problem := attempts.destination.send(waiting.notification, self.page):
            return problem
        attempts.sent += 1
        try:
            if self._receipts:
                self._receipts.add(waiting.receipt)
        except UserError as error:
            self._tell(f"A notification was sent, and after a crash may be sent again: {error}")
        return ""

    def _attempt(self, attempts: _Attempts, outbox: Outbox, waiting: Waiting) -> None:
        problem = self._send(attempts, waiting)
        changed = bool(problem) != bool(attempts.problem)
        if problem:
            attempts.next_at = time.monotonic() + min(_FIRST_PAUSE * 2 ** min(attempts.failures, 16), _LONGEST_PAUSE)
            attempts.failures += 1
        else:
            outbox.remove(waiting)
            attempts.failures = 0
        attempts.problem = problem
        attempts.began_at = None
        if changed:
            name = attempts.destination
            self._tell(f"Cannot notify {name}: {problem}. Still trying." if problem else f"Reached {name} again.")
