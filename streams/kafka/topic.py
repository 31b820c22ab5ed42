"""A user's own topic, with any number of partitions, as a `Source`. Its cursor is each partition's next offset."""

import collections
import contextlib
import functools
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import msgspec
import numpy as np
import pyarrow as pa

from ..errors import UserError
from ..events import Event, Kind, to_batch
from ..formats import Parser
from ..source import Chunk, Reject
from ..timing import are_removals
from ..unsorted import marked_unsorted
from .broker import Broker, Unreachable
from .fetching import Fetched, Fetcher, Moved, spans
from .merging import Merger
from .messages import LIVE, Messages, read_messages
from .packing import BATCH_EVENTS, SLOW_BATCH_EVENTS

_HELD = 8192  # messages of one partition, beyond which no more are fetched
_GATHER_SECONDS = 0.05  # since every batch has a fixed cost in every stage
_QUIET_SECONDS = 0.5  # between chunks while nothing comes
_LOOK_SECONDS = 30  # between looks for new partitions


def _serve_parent() -> None:
    """A parser leaves signals to its parent, and ends with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: (parent.join(), os._exit(0)), daemon=True).start()


@functools.cache
def _parser_of(partition: int) -> Parser:
    return Parser()


def _parse(partition: int, values: list[bytes]) -> Messages:
    """A message's own timestamp may be anything that its producer chose, so it is taken to have come now."""
    return read_messages(_parser_of(partition), values, np.full(len(values), time.time()))


class Topic:
    total: int | None = None

    def __init__(self, broker: Broker, topic: str) -> None:
        """Raises `UserError` if there is no such topic."""
        self._broker, self.name, self.identity = broker, topic, f"kafka:{topic}"
        self._parsers = min(len(spans(broker, topic)), os.cpu_count() or 1)
        self._offsets: dict[int, int] = {}
        self._missed = self._gaps = 0
        self._latest, self._live_at = math.nan, math.nan  # the last event's time, and when it came if it was live
        self._open = contextlib.ExitStack()

    def read(self, cursor: str = "") -> Generator[Chunk, None, None]:
        self._offsets = msgspec.json.decode(cursor or "{}", type=dict[int, int])
        with self._open:
            # A partition always goes to the same process, whose parser remembers it.
            spawn = multiprocessing.get_context("spawn")
            parsers = [ProcessPoolExecutor(1, spawn, _serve_parent) for _ in range(self._parsers)]
            for parser in parsers:
                self._open.callback(parser.shutdown, cancel_futures=True)
            chunks = self._open.enter_context(contextlib.closing(self._read(parsers)))
            yield from chunks

    def close(self) -> None:
        self._open.close()

    def _read(self, parsers: list[ProcessPoolExecutor]) -> Generator[Chunk, None, None]:
        """What had been fetched when a connection is given up is fetched again."""
        while True:
            try:
                self._find_offsets()
                with contextlib.suppress(Moved), Fetcher(self._broker, self.name, dict(self._offsets)) as fetcher:
                    yield from self._merge(fetcher, parsers)
            except BrokenProcessPool:
                raise UserError("a process that parses messages has died; the same command will go on") from None
            except Unreachable as error:
                yield self._chunk(to_batch([]), [], f"{error}. Still trying")
                time.sleep(1)

    def _find_offsets(self) -> None:
        for number, span in spans(self._broker, self.name).items():
            offset = self._offsets.setdefault(number, span.start)
            if not span.start <= offset <= span.stop:  # it has expired unread, or the topic was made again
                self._missed += max(span.start - offset, 0)
                self._gaps += 1
                self._offsets[number] = span.start

    def _merge(self, fetcher: Fetcher, parsers: list[ProcessPoolExecutor]) -> Iterator[Chunk]:
        """Returns when the topic has gained partitions."""
        numbers = list(self._offsets)
        given_at = looked_at = time.monotonic()
        merger = Merger(numbers, given_at)
        parsing: dict[int, tuple[Fetched, Future[Messages]]] = {}
        rejects = {number: collections.deque[Reject]() for number in numbers}
        full = False
        while True:
            wanted = [number for number in numbers if number not in parsing and merger.held(number) < _HELD]
            for number, fetched in fetcher.fetch(wanted, 0 if full else 0.005 if parsing else _GATHER_SECONDS).items():
                parsing[number] = fetched, parsers[number % len(parsers)].submit(_parse, number, fetched.values)
            now = time.monotonic()
            for number in [number for number, (_, coming) in parsing.items() if coming.done()]:
                (offsets, _), coming = parsing.pop(number)
                read = coming.result()
                merger.add(number, offsets, read, now)
                rejects[number] += self._rejects(number, offsets, read)
            if not full and now - given_at < _GATHER_SECONDS:
                continue
            behind = (fetcher.behind | parsing.keys()) - fetcher.unanswered
            events, offsets_now = merger.take(behind, now, BATCH_EVENTS)
            full = len(events) >= SLOW_BATCH_EVENTS
            if offsets_now or now - given_at >= _QUIET_SECONDS:
                self._offsets |= offsets_now
                passed = [reject for number, end in offsets_now.items() for reject in _before(rejects[number], end)]
                idle = not (offsets_now or behind or fetcher.unanswered or any(map(merger.held, numbers)))
                yield self._chunk(self._tick() if idle else events, passed, self._problem(fetcher), not idle)
                given_at = time.monotonic()
            if now - looked_at > _LOOK_SECONDS and not (behind or fetcher.unanswered):
                looked_at = now
                if len(spans(self._broker, self.name)) > len(numbers):
                    return

    def _rejects(self, number: int, offsets: np.ndarray, read: Messages) -> list[Reject]:
        self._missed += read.missed
        self._gaps += read.gaps
        return [Reject(f"{self.name}-{number}", int(offsets[at]), *problem) for at, problem in read.problems.items()]

    def _problem(self, fetcher: Fetcher) -> str:
        if not fetcher.unanswered:
            return ""
        count = len(fetcher.unanswered)
        return f"Kafka at {self._broker} does not answer for {count} of the partitions of {self.name}. Still trying"

    def _tick(self) -> pa.RecordBatch:
        """After a live event, stream time follows the clock through a lull. After an older one it stands still."""
        return to_batch([Event(Kind.TICK, self._latest + time.monotonic() - self._live_at)])

    def _chunk(self, events: pa.RecordBatch, rejects: list[Reject], problem: str, from_topic: bool = False) -> Chunk:
        times = events["time"].to_numpy()[~are_removals(events)]
        if from_topic and len(times := times[~np.isnan(times)]):
            self._latest = float(times[-1])
            self._live_at = time.monotonic() if self._latest > time.time() - LIVE else math.nan
        cursor = msgspec.json.encode(self._offsets).decode()
        events = marked_unsorted(events) if from_topic else events
        chunk = Chunk(events, cursor, rejects, self._missed, self._gaps, problem, past=math.isnan(self._live_at))
        self._missed = self._gaps = 0
        return chunk


def _before(rejects: collections.deque[Reject], offset: int) -> Iterator[Reject]:
    while rejects and rejects[0].line < offset:
        yield rejects.popleft()
