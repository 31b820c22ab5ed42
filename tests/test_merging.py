"""Merging a topic's partitions, and reading its messages. `test_kafka_cluster.py` has the same on real Kafka."""

import json
import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from wowcast.streams.events import Kind
from wowcast.streams.formats import Parser
from wowcast.streams.kafka.merging import SILENT, WAIT, Merger
from wowcast.streams.kafka.messages import read_messages

NOW = 2e9


def message(time):
    return json.dumps({"id": str(time), "user": "ana", "time": time, "text": "Goal @bo"}).encode()


def read(values, parser=None):
    return read_messages(parser or Parser(), values, np.full(len(values), NOW))


def add(merger, number, times, first=0, now=0.0):
    merger.add(number, first + np.arange(len(times)), read([message(time) for time in times]), now)


def taken(merger, behind=(), now=0.0):
    return merger.take(behind, now, 1000)[0]["time"].to_pylist()


@given(st.integers(0, 1 << 30), st.integers(1, 12))
def test_backlogs_come_out_in_order_and_once_however_they_are_fetched(seed, partitions):
    pick, left = random.Random(seed), {number: [] for number in range(partitions)}
    for time in range(150):
        left[min(pick.randrange(partitions), pick.randrange(partitions))].append(time)
    sizes, fetched = {number: len(times) for number, times in left.items() if times}, dict.fromkeys(left, 0)
    merger, out, offsets, now = Merger(left, 0.0), [], {}, 0.0
    while len(out) < 150:
        now += pick.choice([0, 0.1, 2 * SILENT])
        if times := left[number := pick.randrange(partitions)][: pick.randint(1, 30)]:
            add(merger, number, times, fetched[number], now)
            left[number], fetched[number] = left[number][len(times) :], fetched[number] + len(times)
        events, reached = merger.take([number for number in left if left[number]], now, pick.randint(1, 40))
        out, offsets = out + events["time"].to_pylist(), offsets | reached
    assert out == list(range(150)) and offsets == sizes


def test_a_quiet_partition_is_waited_for_briefly_and_a_silent_one_not_at_all():
    merger = Merger(range(2), 0.0)
    add(merger, 0, [10, 12])
    assert taken(merger) == []
    add(merger, 1, [11], now=WAIT / 2)
    assert taken(merger, now=WAIT / 2) == [10, 11]
    assert taken(merger, now=WAIT) == [12]
    add(merger, 0, [13], 2, now=2 * SILENT)
    assert taken(merger, now=2 * SILENT) == [13]


def test_a_producer_that_lags_does_not_hold_up_the_others():
    merger = Merger(range(2), 0.0)
    add(merger, 0, [5000])
    add(merger, 1, [10], now=WAIT)
    assert taken(merger, now=WAIT) == [10, 5000]


def test_a_wrong_date_neither_holds_its_partition_back_nor_hurries_it():
    merger = Merger(range(2), 0.0)
    add(merger, 0, [100, 1e9, 102, 104, 106, 108, 1, 110, 112, 114])
    add(merger, 1, list(range(101, 116, 2)))
    times = [time for time in taken(merger, now=1.0) if 100 <= time < 200]
    assert len(times) == 16 and max(abs(time - 100 - place) for place, time in enumerate(times)) <= 2


def test_a_block_of_messages_reads_as_each_does_alone():
    values = [message(time) for time in range(100)]
    alone = [row for value in values for row in read([value]).events.to_pylist()]
    assert repr(read(values).events.to_pylist()) == repr(alone)
    shifted = [values[0] + values[1], *values[2:50], b"", *values[50:], message(NOW + 999)]
    found = read(shifted)
    assert [problem[0] for problem in found.problems.values()] == [
        "the record is not valid JSON",
        "an empty message",
        "its time is in the future",
    ]
    assert [shifted[place] for place in found.places] == values[2:]


def test_an_unfollow_is_understood_from_a_follow_in_an_earlier_fetch():
    commit = {"collection": "app.bsky.graph.follow", "rkey": "f", "operation": "create", "record": {"subject": "did:b"}}
    frames = ({"did": "did:a", "time_us": 1.7e15, "commit": commit | {"operation": op}} for op in ("create", "delete"))
    parser = Parser()
    _, later = (read([json.dumps(frame).encode()], parser).events.to_pylist() for frame in frames)
    assert [(event["kind"], event["ref_user"]) for event in later] == [(Kind.UNFOLLOW, "did:b")]
