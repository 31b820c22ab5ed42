import json
import math
import time

import pytest
from wowcast.agents.watchlists.selecting import interest
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind
from wowcast.streams.live.clock import Clock
from wowcast.streams.live.recording import Recording
from wowcast.streams.live.x import FilteredStream
from wowcast.streams.removals import Removals

STORY = [
    Event(Kind.TWEET, 1, "1", "ana", text="regretted"),
    Event(Kind.RETWEET, 2, "2", "bo", text="regretted", ref_id="1", ref_user="ana"),
    Event(Kind.TWEET, 3, "3", "leaver", text="farewell"),
    Event(Kind.LIKE, 4, user="bo", ref_id="3", ref_user="leaver"),
    Event(Kind.TWEET, 5, "5", "bo", text="stays", mentions=("leaver", "ana")),
    Event(Kind.DELETE, 6, ref_id="1"),
    Event(Kind.ERASE, 7, user="leaver"),
]


@pytest.mark.parametrize(
    ("wanted", "text", "matches"),
    [
        ("goal", "What a #GOAL!", True),
        ("goal", "goalkeeper", False),
        ("#goal", "a goal", False),
        ("red card", "RED\ncard", True),
        ("straße", "STRASSE", True),
        ("café", "cafe\u0301", True),
        ("c++", "I like C++.", True),
        ("a.c", "abc", False),
        ("地震", "大きな地震です", True),
        ("goal", "今のＧＯＡＬだ", True),
        ("선거", "선거는 내일", True),
    ],
)
def test_what_matches(wanted, text, matches):
    assert interest(["other", wanted]).matches([Event(Kind.TWEET, 1, "1", "ana", text=text)]) == [matches]


def test_a_wrong_clock_here_does_not_hold_the_stream_back():
    clock, ahead = Clock(), time.time() + 7200
    assert math.isnan(clock.reached(0, 10))
    believed = [clock.believe(ahead + n, n) for n in range(5)]
    assert believed[2:] == [ahead + 2, ahead + 3, ahead + 4]
    assert clock.reached(104, 10) == ahead + 94


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_recording_honours_deletes_and_erasures(tmp_path):
    with Recording(path := tmp_path / "feed.jsonl") as recording:
        recording.add(STORY)
    assert lines(path) == [
        {"id": "1", "time": 1, "user": "ana", "text": "", "mentions": []},
        {"id": "2", "time": 2, "user": "bo", "retweet_of": {"id": "1", "user": "ana"}},
        {"id": "5", "time": 5, "user": "bo", "text": "stays", "mentions": ["ana"]},
        {"type": "delete", "time": 6, "id": "1"},
    ]


def test_a_long_recording_is_cleaned_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(Removals, "due", lambda self: bool(self.pending))
    with Recording(path := tmp_path / "feed.jsonl") as recording:
        recording.add(STORY)
        recording.add([Event(Kind.TWEET, 8, "8", "bo", text="later")])
        assert [line.get("text") for line in lines(path)] == ["", None, "stays", None, "later"]
        with pytest.raises(UserError, match="another wowcast"):
            Recording(path)


def test_the_next_run_finishes_what_a_crash_left(tmp_path):
    crashed = Recording(path := tmp_path / "feed.jsonl")
    crashed.add(STORY)
    crashed._file.write(b'{"id":"9","time":9,"user":"ana","text":"regre')
    crashed._file.close()
    with Recording(path) as recording:
        recording.add([STORY[0]])
    assert len(lines(path)) == 5
    assert "regre" not in path.read_text()


def test_another_kind_of_file_is_not_recorded_into(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(UserError, match="not a recording"):
        Recording.check(path)


def test_the_token_is_not_sent_unencrypted():
    with pytest.raises(UserError, match="unencrypted"):
        FilteredStream("token", address="http://gateway.invalid/stream")  # making one connects to nothing


def test_ctrl_c_while_cleaning_loses_no_line(tmp_path, monkeypatch):
    def interrupted(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(Removals, "due", lambda self: True)
    monkeypatch.setattr("wowcast.streams.live.recording.append", interrupted)
    with pytest.raises(KeyboardInterrupt), Recording(path := tmp_path / "feed.jsonl") as recording:
        recording.add(STORY)
    assert [line.get("text") for line in lines(path)] == ["", None, "stays", None]


def test_what_a_person_posts_after_their_erasure_stays_in_the_recording(tmp_path):
    events = [Event(Kind.TWEET, 1, "old", "ana", text="Bye"), Event(Kind.ERASE, 2, user="ana")]
    events.append(Event(Kind.TWEET, 3, "new", "ana", text="Back"))
    events += [Event(Kind.RETWEET, 4, f"of {id}", "bo", ref_id=id, ref_user="ana") for id in ("old", "new")]
    with Recording(path := tmp_path / "feed.jsonl") as recording:
        recording.add(events)
    assert [line["id"] for line in lines(path)] == ["new", "of new"]
