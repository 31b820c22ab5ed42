"""What a task's earlier owners have already written to the topics, which the new owner must not write again."""

from collections.abc import Iterator
from typing import Any

from kafka.errors import KafkaTimeoutError

from ...streams.kafka.broker import PATIENCE, Broker
from ..messages import Alert
from .envelopes import Outcome
from .processor import SEQUENCE, sequence_of
from .wire import Inbox, decode, stamp_of


def records_in(broker: Broker, consumer: Any, topic: str, offsets: range) -> Iterator[Any]:
    partition, reached = broker.partition(topic), offsets.start
    consumer.seek(partition, reached)
    while reached < offsets.stop:
        if not (records := consumer.poll(int(PATIENCE * 1000)).get(partition)):
            raise KafkaTimeoutError
        yield from (record for record in records if record.offset < offsets.stop)
        reached = records[-1].offset + 1


def _backwards(offsets: range) -> Iterator[range]:
    """Ever longer stretches, from the end."""
    length = 1
    while offsets:
        yield offsets[-length:]
        offsets, length = offsets[:-length], 2 * length


def last_sequence(broker: Broker, topic: str) -> tuple[int, int]:
    """Of a public topic. The dead letters of a crashed stage have none."""
    with broker.reading(topic) as consumer:
        for stretch in _backwards(broker.span(consumer, topic)):
            records = records_in(broker, consumer, topic, stretch)
            if sequences := [sequence_of(record) for record in records if SEQUENCE in dict(record.headers)]:
                return sequences[-1]
    return sequence_of(None)


def sent_alerts(broker: Broker, first: int) -> dict[int, list[Alert]]:
    """The alerts of each batch that the results topic holds, from the batch with the number `first` on."""
    with broker.reading("results") as consumer:
        offsets = broker.span(consumer, "results")
        start = offsets.start
        for stretch in _backwards(offsets):
            stamps = (stamp_of(record.key) for record in records_in(broker, consumer, "results", stretch))
            if any(stamp.source == "monitor" and stamp.start < first for stamp in stamps):
                start = stretch.start
                break
        return alerts_in(records_in(broker, consumer, "results", range(start, offsets.stop)), first)


def alerts_in(records: Iterator[Any], first: int) -> dict[int, list[Alert]]:
    inbox, sent = Inbox(gapless=False, reached={"monitor": first}), {}
    for record in records:
        if (stamp := stamp_of(record.key)).source == "monitor" and (message := inbox.receive(record.key, record.value)):
            sent[stamp.start] = decode(message[1], Outcome).results.alerts
    return sent
