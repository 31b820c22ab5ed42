import math

import pyarrow as pa
import pytest
from wowcast.streams import pace
from wowcast.streams.events import Event, Kind, to_batch

EVENTS = to_batch(Event(Kind.TWEET, time, str(i)) for i, time in enumerate([math.nan, 100, 100.2, 99, 135, 136]))


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-6


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pace, "time", Clock())
    return pace.time


def test_flat_out_neither_waits_nor_cuts(clock):
    assert [taken for _, taken in pace.Pace(None).release(EVENTS)] == [6]
    assert clock.now == 0


def test_events_come_when_due_and_ticks_fill_the_lull(clock):
    released = [(clock.now, batch, taken) for batch, taken in pace.Pace(10).release(EVENTS)]
    assert pa.concat_batches([batch for _, batch, taken in released if taken])["id"] == EVENTS["id"]
    due = {batch["id"][0].as_py(): at for at, batch, taken in released if taken}
    assert due == pytest.approx({"0": 0, "1": 0, "2": 0.1, "4": 3.5, "5": 3.6}, abs=0.11)
    ticks = [batch["time"][0].as_py() for _, batch, taken in released if not taken]
    assert len(ticks) == 3
    assert ticks == sorted(ticks) and ticks[0] > 100.2 and ticks[-1] < 135
