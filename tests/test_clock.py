"""No single event or producer moves the stream's clock, however the input is split between calls."""

import json
import time

import pytest
from wowcast.api import Scorer
from wowcast.streams.events import Event
from wowcast.streams.formats.native import to_json
from wowcast.streams.match import Match
from wowcast.web.api import feed_state

START, DAY = 1_400_000_000, 86_400


def tweet(id, time, user="ana"):
    return {"id": str(id), "time": time, "user": user, "text": "Polls close soon"}


@pytest.fixture(scope="module")
def match():
    """Its dated lines, moved years into the past, and the alerts that they give."""
    events = [Event(**row) for row in Match(1, 800).events.to_pylist() if row["time"] >= 0]
    shift = START - events[0].time
    for event in events:
        event.time, event.ref_time = event.time + shift, event.ref_time + shift
    lines = list(map(to_json, events))
    return lines, fired(Scorer(viral=8).score(lines))


def fired(*scores):
    return [alert.id for each in scores for alert in each.alerts if (alert.kind, alert.status) == ("viral", "firing")]


@pytest.mark.parametrize("ahead", [3 * 3600, 400 * DAY, "today"])
@pytest.mark.parametrize(("place", "strays"), [(0, 1), (1, 1), (500, 1), (500, 60)])
def test_wrong_dates_in_a_call_of_their_own_cost_no_alert(match, place, strays, ahead):
    (lines, expected), scorer = match, Scorer(viral=8)
    wrong = time.time() if ahead == "today" else START + ahead + DAY * (strays > 1)
    before = scorer.score(lines[:place])
    assert len(scorer.score([tweet(f"wrong{n}", wrong + n, "drafts") for n in range(strays)]).tweets) == strays
    after = scorer.score(lines[place:])
    assert after.counts.late == 0 and scorer.snapshot().time < START + 3 * 3600
    assert len(set(fired(before, after)) & set(expected)) >= 0.9 * len(expected) > 5


def test_a_producer_with_a_wrong_clock_among_others_never_moves_it():
    scorer = Scorer()
    for n in range(0, 1000, 10):
        scorer.score([tweet(f"right{n + i}", START + n + i) for i in range(10)])
        scorer.score([tweet(f"wrong{n + i}", START + 7200 + n + i, "bo") for i in range(3)])
    snapshot = scorer.snapshot()
    assert (snapshot.time, snapshot.counts.late, snapshot.counts.ahead) == (START + 999, 0, 300)


@pytest.mark.parametrize(("gap", "lag"), [(3000, 1), (8 * 3600, 2), (400 * DAY, 199)])
def test_a_stream_that_really_goes_on_after_a_gap_is_followed(gap, lag):
    (scorer := Scorer()).score([tweet(n, START + 20 * n) for n in range(50)])
    later = [scorer.score(tweet(f"later{n}", START + 1000 + gap + n)).counts.ahead for n in range(lag + 3)]
    assert later == [1] * lag + [0] * 3 and scorer.snapshot().time == START + 1000 + gap + lag + 2


@pytest.mark.parametrize("way", ["score", "replay"])
def test_a_draft_dated_today_evicts_nobody(tmp_path, way):
    follows = [{"type": "follow", "time": START, "user": f"fan{n}", "target": "ana"} for n in range(5)]
    (scorer := Scorer()).score([*follows, tweet(1, START + 1)])
    (tmp_path / "draft.jsonl").write_text(json.dumps(draft := tweet("draft", time.time())))
    scores = scorer.score(draft) if way == "score" else scorer.replay(tmp_path / "draft.jsonl")
    assert scores.tweets["audience"].to_pylist() == [5]
    scores = scorer.score(tweet(2, START + 2))
    assert scores.tweets["audience"].to_pylist() == [5] and scores.counts.late == 0


def test_health_says_when_events_are_late_and_recovers():
    (scorer := Scorer()).score([tweet(n, START + n) for n in range(5)])
    scorer.score([tweet(f"old{n}", START - DAY + n) for n in range(200)])
    assert feed_state(scorer.snapshot(), 0) == "late"
    scorer.score([tweet(f"new{n}", START + 5 + n) for n in range(200)])
    assert feed_state(scorer.snapshot(), 0) != "late"
