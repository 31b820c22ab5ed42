"""Sends a source to the input topic, never far ahead of the results, which it reads back.

The feeder stores nothing. It greets the pipeline, whose answer says how much of this source it has taken.
"""

import collections
import contextlib
import math
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from ...streams.errors import UserError
from ...streams.events import Kind, to_batch
from ...streams.kafka.broker import PATIENCE, Broker, Unreachable
from ...streams.kafka.packing import BATCH_EVENTS, Label, Place, batch_size, fits, pack
from ...streams.kafka.tail import Tail
from ...streams.pace import Pace
from ...streams.source import Chunk, Source
from ..messages import Delivered
from .envelopes import Feed, Outcome, Piece
from .wire import Inbox, decode

# A shard hears what the others learned only after the batches that are already on their way. So more than two
# are sent ahead only while they hold few events, and span little stream time.
AHEAD_EVENTS, AHEAD_SECONDS = 32_000, 30.0
_BATCH_FOLLOWS = 40_000  # nothing is learned from them, so they need not wait for the shards to hear of each other
_BATCH_REJECTS = 50
_PLACE_VERSION = 2
_NOTHING = to_batch([])


class Bookmark(msgspec.Struct):
    """How far the results have been read."""

    offset: int = 0
    batches: int = 0  # of this feed
    inbox: Inbox = msgspec.field(default_factory=lambda: Inbox(gapless=False))


def pieces(source: Source, place: Place, pace: Pace, live: bool) -> Iterator[tuple[pa.RecordBatch, Label]]:
    """What follows `place`, in batches that fit a message, each labelled with the place after it."""
    if place.version == 1 and not live and place.cursor.isdecimal():
        # Version 1 had a chunk for records that it rejected, which may be readable now. Repeats are dropped later.
        place = Place(str(max(int(place.cursor) - 1, 0)), 0, place.events)
    for chunk in source.read(place.cursor):
        left = len(chunk.rejects) + len(chunk.events) - place.skip
        done = place.skip
        for events, rejects, taken in _cut(chunk, place.skip, pace, live):
            done, left = done + taken + len(rejects), left - taken - len(rejects)
            # A live source would not give the same chunk again, so all of an unfinished one is asked for anew.
            cursor, skip = (place.cursor, 0 if live else done) if left else (chunk.cursor, 0)
            place = Place(cursor, skip, place.events + taken, _PLACE_VERSION)
            label = Label(place=place, rejects=rejects, source=source.name, problem=chunk.problem, silent=chunk.past)
            if not left:
                label.missed, label.gaps = chunk.missed, chunk.gaps
            yield events, label


def _next_size(events: pa.RecordBatch, live: bool) -> int:
    """A live source sizes its own chunks, which are best sent whole."""
    if (events["kind"][:_BATCH_FOLLOWS].to_numpy() == Kind.FOLLOW).all():
        return _BATCH_FOLLOWS
    return BATCH_EVENTS if live else batch_size(events["time"].to_numpy())


def _cut(chunk: Chunk, skip: int, pace: Pace, live: bool) -> Iterator[tuple[pa.RecordBatch, list, int]]:
    for first in range(skip, len(chunk.rejects), _BATCH_REJECTS):
        yield _NOTHING, list(chunk.rejects[first : first + _BATCH_REJECTS]), 0
    for due, taken in pace.release(chunk.events.slice(max(skip - len(chunk.rejects), 0))):
        while len(due):
            events = due[: _next_size(due, live)]
            while len(events) > 1 and not fits(events):
                events = events[: len(events) // 2]
            yield events, [], len(events) if taken else 0
            due = due[len(events) :]
    if not (chunk.rejects or len(chunk.events)):
        yield _NOTHING, [], 0


class Feeder:
    """A context manager. Call `greet`, perhaps `rewind`, then `send`."""

    def __init__(self, broker: Broker, source: Source, notice: Callable[[str], None]) -> None:
        self._broker, self._source, self._notice = broker, source, notice
        self.name, self._run = xxhash.xxh3_128_hexdigest(source.identity.encode(errors="replace")), uuid.uuid4().hex
        self.feed, self.bookmark = Feed(), Bookmark()
        self.silent = False  # asks that no notifications be sent for this feed
        self.failure: UserError | None = None  # of the source, after which what it had given was seen through
        self.on_deliveries: Callable[[Delivered], object] | None = None  # takes this feed's, ahead of their outcomes
        self._sent = 0
        self._greeted_at = math.inf  # the results' sequence number
        self._ahead: collections.deque[tuple[int, int, float]] = collections.deque()  # number, events, latest time
        self._refusal: Exception | None = None
        self._heard_at, self._trouble = time.monotonic(), ""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._results = stack.enter_context(Tail(self._broker, "results"))
            self._producer = self._broker.producer()
            stack.callback(self._producer.close, 0)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def greet(self) -> None:
        """Replaces any earlier run of this feed, and learns where it got to."""
        self._seek(Bookmark(self._results.span().stop))
        self._put(_NOTHING, Label())
        while True:
            for outcome in self._receive(wait=True):
                if outcome.envelope.label.run == self._run and (feed := outcome.envelope.feed):
                    self.feed, self._sent, self._greeted_at = feed, feed.batches, self.bookmark.inbox.reached["monitor"]
                    self.bookmark.batches = feed.batches
                    return self._seek(self.bookmark)

    def rewind(self, bookmark: Bookmark) -> None:
        """Have `send` begin with the results of earlier runs."""
        self._seek(bookmark)

    def send(
        self,
        speed: float | None,
        live: bool,
        report: bool,
        stop: Callable[[], bool],
        report_now: Callable[[], bool] = lambda: False,
    ) -> Iterator[Outcome]:
        """Yields every outcome of the pipeline meanwhile, up to that of this feed's last batch."""
        for events, label in self._pieces(speed, live):
            label.report = report_now()
            latest = np.fmax.reduce(events["time"].to_numpy(), initial=math.nan)
            while not self._has_room(min(len(events), BATCH_EVENTS), latest):
                yield from self._outcomes(wait=True)
            self._send(events, label, latest)
            yield from self._outcomes(wait=False)
            if stop():
                break
        self._send(_NOTHING, Label(place=self.feed.place, report=report), math.nan)
        while self._ahead:
            yield from self._outcomes(wait=True)

    def _pieces(self, speed: float | None, live: bool) -> Iterator[tuple[pa.RecordBatch, Label]]:
        problem = ""
        try:
            for events, label in pieces(self._source, self.feed.place, Pace(speed), live):
                if label.problem not in ("", problem):
                    self._notice(label.problem)
                problem = label.problem
                yield events, label
        except UserError as error:
            self.failure = error

    def _has_room(self, events: int, latest: float) -> bool:
        if len(self._ahead) < 2:
            return True
        few = events + sum(count for _, count, _ in self._ahead) <= AHEAD_EVENTS and len(self._ahead) < 100
        return few and not latest - self._ahead[0][2] > AHEAD_SECONDS

    def _send(self, events: pa.RecordBatch, label: Label, latest: float) -> None:
        if not self._ahead:
            self._heard_at = time.monotonic()
        self._sent = label.number = self._sent + 1
        self.feed.place = label.place
        self._ahead.append((label.number, min(len(events), BATCH_EVENTS), latest))
        self._put(events, label)

    def _put(self, events: pa.RecordBatch, label: Label) -> None:
        label.feed, label.run = self.name, self._run
        label.silent |= self.silent
        value, headers = pack(events, label)
        with self._broker.explained():
            sending = self._producer.send(self._broker.topic("input"), value, headers=headers, partition=0)
        sending.add_errback(lambda error: setattr(self, "_refusal", error))

    def _seek(self, bookmark: Bookmark) -> None:
        self.bookmark = bookmark
        self._results.seek(bookmark.offset)

    def _outcomes(self, wait: bool) -> Iterator[Outcome]:
        for outcome in self._receive(wait):
            label = outcome.envelope.label
            if label.feed == self.name and label.number:
                if label.number != self.bookmark.batches + 1:
                    raise UserError(
                        f"Kafka no longer has the first results of {self._source.name}, which was fed before: "
                        "feed it without --out, or to a pipeline with another --name"
                    )
                self.bookmark.batches = label.number
                if self._ahead and self._ahead[0][0] == label.number:
                    self._ahead.popleft()
            elif label.feed == self.name and self.bookmark.inbox.reached["monitor"] > self._greeted_at:
                raise UserError(f"another feeder has taken over {self._source.name}")
            yield outcome

    def _receive(self, wait: bool) -> Iterator[Outcome]:
        if self._refusal:
            raise UserError(f"Kafka refused a batch ({self._refusal}); the same command will go on from there")
        for record in self._results.poll(0.2 if wait else 0):
            self.bookmark.offset = record.offset + 1
            message = self.bookmark.inbox.receive(record.key, record.value)
            if message and message[0] != "monitor":
                self._take_piece(message[1])
            elif message:
                outcome = decode(message[1], Outcome)
                if outcome.envelope.label.feed == self.name:
                    self._heard_at = time.monotonic()
                    self._say("")
                yield outcome
        if time.monotonic() - self._heard_at > PATIENCE and (wait or self._ahead):
            self._say(self._diagnose())
            self._heard_at = time.monotonic()

    def _take_piece(self, body: bytes) -> None:
        self._heard_at = time.monotonic()
        if self.on_deliveries:
            piece = decode(body, Piece)
            if piece.feed == self.name and piece.number > self.bookmark.batches:
                self.on_deliveries(piece.delivered)

    def _diagnose(self) -> str:
        try:
            self._results.span()
        except Unreachable as error:
            return f"{error}. Still trying"
        return "waiting for the workers; is `wowcast worker` running?"

    def _say(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._notice(trouble or "the workers are answering")
        self._trouble = trouble
