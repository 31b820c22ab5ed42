"""From Jetstream's frames to the pipeline's events: selects, looks up, and keeps time in order."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ..events import Event, Kind
from .connection import Connection, Ended, Sleep, Trouble
from .lookups import Lookups
from .selection import Interest, Selection
from .service import Heard

_FINDING_SECONDS = 3.0  # that the start may wait for the watched accounts


class Curation:
    def __init__(
        self,
        interest: Interest,
        selection: Selection,
        lookups: Lookups,
        words: Sequence[str] = (),
        sleep: Sleep = asyncio.sleep,
    ) -> None:
        self.interest = interest  # it may be replaced between chunks
        self.words = words  # of --match, for whoever replaces it
        self.on_screen: deque[tuple[str, bool]] = deque(maxlen=10_000)  # as `Lookups.show` takes them
        self._selection, self._lookups, self._sleep = selection, lookups, sleep
        self._answers: Connection | None = None
        self._troubled = False
        self._found: list[Event] = []
        self._reached = -math.inf  # stream time

    @property
    def looks_up(self) -> bool:
        return self._lookups.appview is not None

    @contextmanager
    def opened(self, resuming: bool) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(self._selection.opened(resuming))
            if appview := self._lookups.appview:
                self._answers = stack.enter_context(Connection(appview, self._sleep))
            deadline = time.monotonic() + _FINDING_SECONDS
            self._collect()
            while self._lookups.finding and time.monotonic() < deadline:
                time.sleep(0.02)
                self._collect()
            yield

    def _collect(self) -> None:
        self._lookups.watch(self.interest.accounts, self.interest.followed)
        while self.on_screen:
            self._lookups.show(*self.on_screen.popleft())
        answers: list[Event] = []
        while self._answers and self._answers.inbox:
            match self._answers.inbox.popleft()[1]:
                case Heard(events):
                    answers += events
                    self._note_trouble("")
                case Trouble(problem):
                    self._note_trouble(f"{problem}. All goes on, but a page with no token hides unchecked accounts")
                case Ended(error) if error:
                    raise error
        if found := self._lookups.take_answers(answers):
            self._found += self._selection.select(found, self.interest, asked_for=True)

    def _note_trouble(self, trouble: str) -> None:
        if bool(trouble) != self._troubled:
            self._lookups.tell(trouble or "Bluesky's AppView is answering again")
        self._troubled = bool(trouble)

    def select(self, events: list[Event]) -> list[Event]:
        self._lookups.take_frames(events)
        chosen = self._selection.select(events, self.interest)
        self._lookups.ask_about_rising(events, self._selection.has_post)
        return chosen

    def complete(self, chosen: list[Event], tick: float) -> list[Event]:
        """With what has been looked up by now. No time goes back, so that sorting a recording changes nothing."""
        self._collect()
        first = next((event.time for event in chosen if event.time > -math.inf), tick)
        if self._reached == -math.inf and not first > -math.inf:
            return chosen  # until the stream has a time, what was found can be given none
        self._reached = first if self._reached == -math.inf else self._reached
        events, self._found = list(self._lookups.completed(self._found + chosen)), []
        for event in events:
            if event.time > self._reached:
                self._reached = event.time
            else:
                event.time = self._reached
            if event.kind >= Kind.TEXT:
                self._reached += 1e-6  # an alert takes only what was known before its own time
        self._reached = max(self._reached, tick)
        return events
