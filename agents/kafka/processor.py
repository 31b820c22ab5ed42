"""A processor wraps an agent's stages for Kafka: records of one log go in, and records for other logs come out.

It does no I/O, and what it makes of a log is always the same, so reading the log again after a crash sends the
same messages under the same numbers.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from ..questions.consulting import Held
from .quarantine import Quarantine
from .topics import Plan
from .wire import Inbox, Record

SEQUENCE = "wowcast-sequence"


class Logged(Protocol):
    offset: int
    timestamp: int  # milliseconds
    key: Any
    value: Any
    headers: Sequence[tuple[str, bytes]]


class Send(NamedTuple):
    topic: str
    partition: int
    records: list[Record]


FLUSH = Send("", 0, [])  # what came before must reach Kafka before more is made


class Progress(msgspec.Struct):
    """What a processor saves beside its stages."""

    position: int = 0  # in its own log
    reached: int = 0  # the offset of the input topic that this amounts to
    batches: int = 0
    checkpoints: int = 0
    inbox: Inbox = msgspec.field(default_factory=Inbox)


def sequence_of(record: Logged | None) -> tuple[int, int]:
    """The place of a record in a public topic."""
    batch, _, row = dict(record.headers if record else ()).get(SEQUENCE, b"-1.0").partition(b".")
    return int(batch), int(row)


class Processor:
    public: tuple[str, ...] = ()  # the topics for other people that it writes

    def __init__(self, plan: Plan, number: int) -> None:
        self.plan, self.number = plan, number
        self.stages: dict[str, Any] = {}
        self.progress: Any = Progress()
        self.published: dict[str, tuple[int, int]] = {}  # the last sequence in each public topic, when this began
        self.save_now = False
        self.quarantine = Quarantine()

    def read(self, records: Sequence[Logged]) -> list[Send]:
        return [send for sends in self.read_in_turns(records) for send in sends]

    def read_in_turns(self, records: Sequence[Logged]) -> Iterator[list[Send]]:
        """Each list is to be sent before the next is asked for, which bounds memory and keeps them in order."""
        sends = []
        for send in self._read(records):
            if send is FLUSH:
                yield sends
                sends = []
            else:
                sends.append(send)
        self.progress.position = records[-1].offset + 1
        yield sends

    def changes(self) -> int:
        """A count of the changes that should be saved sooner than the rest."""
        return 0

    def view(self) -> Any:
        """Its share of what the dashboard shows."""

    def held(self) -> Held:
        """For a question."""
        return Held(self.stages, self.plan.settings)

    def _read(self, records: Sequence[Logged]) -> Iterator[Send]:
        for record in records:
            if message := self.progress.inbox.receive(record.key, record.value):
                yield from self._apply(*message)

    def _apply(self, source: str, body: bytes) -> Iterator[Send]:
        raise NotImplementedError

    def _publish(self, topic: str, batch: int, keys: Iterable[str], rows: Iterable[Any]) -> Send:
        """JSON for keyed rows, less those that the topic got before a crash."""
        last_batch, last_row = self.published.get(topic, (-1, 0))
        if batch < last_batch:
            return Send(topic, 0, [])
        headers = ([(SEQUENCE, b"%d.%d" % (batch, row))] for row in itertools.count())
        records = zip(map(str.encode, keys), map(msgspec.json.encode, rows), headers, strict=False)
        # NamedTuple's own constructor would cost as much as the JSON.
        made = list(map(tuple.__new__, itertools.repeat(Record), records))
        return Send(topic, 0, made[last_row + 1 :] if batch == last_batch else made)
