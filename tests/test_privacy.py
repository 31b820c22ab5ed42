"""A deleted tweet's text, and an erased person, are in no output file, snapshot or stored state."""

import json

import msgspec
import pyarrow.parquet
import pytest
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.views import Health
from wowcast.api import History, Scorer
from wowcast.cli.main import main
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.match import Match

START = 1_700_000_000
REGRETTED, FAREWELL = "Witness sheltering behind Quillon bakery", "Leaving tonight through Vexmoor tunnel"
SECRETS = REGRETTED, FAREWELL, "leaver7781", "LeaverHandle"


def tweet_and_retweets(tweet_id, time, text, **author):
    original = {"id": tweet_id, "time": time, "text": text, **author}
    retweets = (
        {"id": f"{tweet_id}-{n}", "time": time + n, "user": f"fan{n}", "retweet_of": original} for n in range(1, 30)
    )
    return [original, *retweets]


def story(hours_later):
    """Both tweets go viral. Returns the events up to their removal, and from then on."""
    leaver = {"user": "leaver7781", "handle": "LeaverHandle"}
    before = [
        *tweet_and_retweets("kept", START, "Polls close at ten", user="ana"),
        *tweet_and_retweets("earlier", START + 50, "Polls are busy", **leaver),
        *tweet_and_retweets("regretted", START + 100, REGRETTED, user="ana"),
        *tweet_and_retweets("farewell", START + 200, FAREWELL, **leaver),
        *tweet_and_retweets("embedded", START + 240, FAREWELL, **leaver)[1:],
        {"id": "theirs", "time": START + 280, "retweet_of": {"id": "kept", "user": "ana"}, **leaver},
        {"id": "delivered", "time": START + 290, "user": "ana", "text": "Counting begins"},
    ]
    now = START + 300 + 3600 * hours_later
    after = [
        {"type": "delete", "time": now, "id": "regretted"},
        {"type": "erase", "time": now, "user": "leaver7781"},
        {"id": "late copy", "time": now + 1, "user": "bo", "retweet_of": before[60]},
        {"id": "last", "time": now + 400, "user": "bo", "text": "Good night"},
    ]
    return before, after


def saved(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return str(path)


def found_in(folder, wanted):
    def contents(path):
        return (
            str(pyarrow.parquet.read_table(path).to_pylist()).encode()
            if path.suffix == ".parquet"
            else path.read_bytes()
        )

    files = {path.name: contents(path).lower() for path in folder.rglob("*") if path.is_file()}
    return [(name, text) for name, data in files.items() for text in wanted if text.lower().encode() in data]


@pytest.mark.parametrize(("hours_later", "format"), [(0, "csv"), (2, "parquet")])
def test_nothing_is_left_in_files_or_state(tmp_path, hours_later, format):
    before, after = story(hours_later)
    out, state = tmp_path / "out", tmp_path / "state"
    flags = ["--out", str(out), "--format", format, "--viral", "10", "--deliveries"]
    assert main(["replay", saved(tmp_path / "before.jsonl", before), "--state", str(state), *flags]) == 0
    for folder in out, state:
        assert {text for _, text in found_in(folder, SECRETS)} == set(SECRETS)
    assert main(["replay", saved(tmp_path / "after.jsonl", after), "--state", str(state), *flags]) == 0
    assert found_in(state, SECRETS) == []
    assert found_in(out, SECRETS) == []
    assert main(["replay", saved(tmp_path / "whole.jsonl", before + after), *flags]) == 0
    assert found_in(out, [*SECRETS, "Quillon"]) == []
    assert found_in(out, ["Polls close at ten"])


@pytest.mark.parametrize("hours_later", [0, 2])
def test_nothing_is_left_in_the_snapshot(tmp_path, hours_later):
    pipeline, shown = Pipeline(Settings(viral=10)), []
    for number, events in enumerate(story(hours_later)):
        for chunk in Archive([saved(tmp_path / f"{number}.jsonl", events)]).read():
            pipeline.step(chunk.events)
        snapshot = msgspec.json.encode(pipeline.snapshot(Health())).decode()
        shown.append([secret for secret in (REGRETTED, FAREWELL, "LeaverHandle", "Quillon") if secret in snapshot])
    assert shown == [[REGRETTED, FAREWELL, "LeaverHandle", "Quillon"], []]


@pytest.mark.parametrize("name", ["leaver7781", "@leaverhandle"])
def test_erase_takes_a_person_out_of_stored_state(tmp_path, capsys, name):
    state, theirs = tmp_path / "state", [FAREWELL, "leaver7781", "LeaverHandle"]
    replay = ["replay", saved(tmp_path / "before.jsonl", story(0)[0]), "--state", str(state), "--viral", "10"]
    assert main(replay) == 0
    assert main(["erase", name, "--state", str(state)]) == 0
    assert found_in(state, theirs) == [] and found_in(state, [REGRETTED])
    assert main(["erase", name, "--state", str(state)]) == 1
    assert "holds nobody called" in capsys.readouterr().err
    assert main(replay) == 0
    assert "already been through" in capsys.readouterr().err and found_in(state, theirs) == []


def test_erase_refuses_to_guess(tmp_path, capsys):
    tweets = [{"id": user, "time": START, "user": user, "handle": "ana", "text": "Hello"} for user in ("11", "22")]
    assert main(["erase", "ana", "--state", str(tmp_path / "state")]) == 1
    assert "holds no state" in capsys.readouterr().err and not (tmp_path / "state").exists()
    assert main(["replay", saved(tmp_path / "in.jsonl", tweets), "--state", str(tmp_path / "state")]) == 0
    assert main(["erase", "ana", "--state", str(tmp_path / "state")]) == 1
    assert "11, 22 have all been called ana" in capsys.readouterr().err


def test_an_erased_person_leaves_the_live_rankings_at_once():
    pipeline = Pipeline()
    pipeline.step(Match(size=1000).events)

    def ranked():
        topics = pipeline.submit_snapshot(Health(), exact=False).result().topics
        return [author.user for topic in topics for author in topic.authors]

    ranked()
    pipeline.submit(to_batch([Event(Kind.ERASE, user=(leaver := ranked()[0]))]))
    assert leaver not in ranked()


def test_neither_the_follows_file_nor_an_overlapping_archive_brings_an_erased_person_back(tmp_path):
    (follows := tmp_path / "follows.csv").write_text("follower,followee\nLeaverHandle,ana\nfan1,LeaverHandle\n")
    before, state, out = story(0)[0], tmp_path / "state", tmp_path / "out"
    flags = ["--state", str(state), "--follows", str(follows), "--viral", "10", "--deliveries"]
    assert main(["replay", saved(tmp_path / "first.jsonl", before[:70]), *flags]) == 0
    assert main(["erase", "leaver7781", "--state", str(state)]) == 0
    assert main(["replay", saved(tmp_path / "all.jsonl", before), *flags, "--out", str(out)]) == 0
    assert found_in(state, SECRETS[1:]) == found_in(out, SECRETS[1:]) == [] and found_in(out, ["Counting begins"])


def test_an_erase_event_may_name_a_handle_from_an_earlier_run(tmp_path):
    erasure = {"type": "erase", "time": START + 400, "user": "LeaverHandle"}
    for name, events in ("first", story(0)[0]), ("second", [erasure]):
        assert main(["replay", saved(tmp_path / name, events), "--state", str(tmp_path / "state")]) == 0
    assert found_in(tmp_path / "state", SECRETS[1:]) == []


def test_a_delete_from_python_reaches_the_history_that_a_state_keeps(tmp_path):
    HistoryWriter(tmp_path / "history").close()  # as `watch --state` begins one
    with Scorer(tmp_path) as scorer:
        scorer.score({"id": "1", "time": START, "user": "ana", "text": REGRETTED})
    assert History(tmp_path / "history").search("Quillon")["total"] == 1
    with Scorer(tmp_path) as scorer:
        scorer.score({"type": "delete", "time": START + 1, "id": "1"})
    assert found_in(tmp_path, ["Quillon bakery"]) == []
