"""Following a topic, on real Kafka."""

import contextlib
import uuid

from cluster import until
from wowcast.streams.kafka import tail as tails
from wowcast.streams.kafka.broker import Broker


def test_a_consumer_that_falls_silent_is_replaced_and_nothing_is_missed(server, monkeypatch):
    monkeypatch.setattr(tails, "_SILENT_SECONDS", 0.3)
    broker = Broker((server.address,), f"test-{uuid.uuid4().hex[:8]}")
    with broker.admin() as admin:
        admin.create_topics({broker.topic("status"): {"num_partitions": 1}}, wait_for_metadata=True)
    with tails.Tail(broker, "status") as tail, contextlib.closing(broker.producer()) as producer:
        tail.seek(0)
        for value in b"first", b"second", b"third":
            producer.send(broker.topic("status"), value).get(30)
            assert [record.value for record in until(lambda: tail.poll(0.1), "a record")] == [value]
            assert tail.at_end()
            tail._consumer.pause(broker.partition("status"))
