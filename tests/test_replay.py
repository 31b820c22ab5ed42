"""The rules that hold for every run: no future, no dependence on batches or on being stopped."""

import filecmp
import itertools
import json
import random
import re
import subprocess
import time

import msgspec
import pyarrow as pa
import pytest
from cluster import WOWCAST, rows, write_match
from oracle import random_stream
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.cli.main import main
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.match import Match

GROWING = "tweets.csv", "forecasts.csv", "deliveries.csv", "alerts.jsonl", "resolutions.jsonl"


def replay(source, out, *flags):
    assert main(["replay", str(source), "--out", str(out), "--deliveries", *map(str, flags)]) == 0
    return out


def body(folder, name):
    content = (folder / name).read_bytes()
    if name == "deliveries.csv":  # without its outcomes, which are not scores, and come from later events
        content = re.sub(rb",[01],[01]\n", b"\n", content)
    return content.partition(b"\n")[2] if name.endswith(".csv") else content


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    """Its lines, and the results of all of them."""
    folder = tmp_path_factory.mktemp("match")
    write_match(folder / "match.jsonl", 6000)
    return (folder / "match.jsonl").read_bytes().splitlines(True), replay(folder / "match.jsonl", folder / "whole")


def saved(path, lines):
    path.write_bytes(b"".join(lines))
    return path


@pytest.mark.parametrize("left_out", [1, 3000, 7000])
def test_cutting_the_input_short_changes_no_earlier_row(match, tmp_path, left_out):
    lines, whole = match
    cut = replay(saved(tmp_path / "cut.jsonl", lines[:-left_out]), tmp_path / "out")
    assert body(cut, "alerts.jsonl") and body(cut, "deliveries.csv")
    assert [name for name in GROWING if not body(whole, name).startswith(body(cut, name))] == []


def test_one_run_equals_two_that_share_state(match, tmp_path):
    lines, whole = match
    first, second = (
        replay(saved(tmp_path / f"{name}.jsonl", part), tmp_path / name, "--state", tmp_path / "state")
        for name, part in (("first", lines[:-4321]), ("second", lines[-4321:]))
    )
    assert [name for name in GROWING if body(first, name) + body(second, name) != body(whole, name)] == []
    assert filecmp.cmpfiles(second, whole, ["topics.csv", "users.csv"], shallow=False)[1:] == ([], [])
    totals = [json.loads((folder / "summary.json").read_text())["observations"] for folder in (first, second, whole)]
    assert totals[0] + totals[1] == totals[2]


@pytest.mark.parametrize("seed", range(1))
def test_killed_at_random_points_the_same_command_ends_in_the_same_files(match, tmp_path, seed):
    """Paced, so that the kills fall among batches and checkpoints on a machine of any speed."""
    whole, out, chance, kills = match[1], tmp_path / "out", random.Random(seed), 0
    flags = "--out", out, "--state", tmp_path / "state", "--deliveries", "--checkpoint-seconds", "0.01"
    command = [*WOWCAST, "replay", whole.parent / "match.jsonl", *flags]
    for _ in range(5):
        started = time.time()
        with subprocess.Popen([*command, "--speed", "1500"], stdout=subprocess.DEVNULL) as run:
            while run.poll() is None and not any(path.stat().st_mtime > started for path in out.glob("tweets.csv")):
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 1.5))
            kills += run.poll() is None
            run.kill()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert kills >= 2
    files = [path.relative_to(whole) for path in whole.rglob("[!.]*") if path.is_file()]
    assert filecmp.cmpfiles(out, whole, files, shallow=False)[1:] == ([], [])


@pytest.mark.parametrize("source", ["match", "random"])
def test_results_do_not_depend_on_where_batches_are_cut_or_on_threads(source):
    events = Match(2, 3000).events
    if source == "random":
        stream = random_stream(5, 4000)
        events = to_batch([*stream[:3000], Event(Kind.ERASE, user="u1"), *stream[3000:]])
    settings, chance = Settings(deliveries=True, viral=3), random.Random(0)
    cuts = [0, *sorted(chance.choices(range(len(events)), k=150)), len(events)]
    one, many = Pipeline(settings), Pipeline(settings)
    whole, parts = one.step(events), list(many.run(events[a:b] for a, b in itertools.pairwise(cuts)))
    for table in "tweets", "forecasts", "deliveries":
        assert pa.concat_batches([getattr(part, table) for part in parts]).equals(getattr(whole, table)), table
    assert [alert for part in parts for alert in part.alerts] == whole.alerts
    assert msgspec.json.encode(many.snapshot().topics) == msgspec.json.encode(one.snapshot().topics)


def test_a_bad_line_is_saved_and_a_useless_file_is_an_error(match, tmp_path, capsys):
    out = replay(saved(tmp_path / "in.jsonl", [*match[0][-3:], b"{broken\n", match[0][-1]]), tmp_path / "out")
    assert [(row["line"], row["record"].strip()) for row in rows(out, "rejected.csv")] == [("4", "{broken")]
    assert json.loads((out / "summary.json").read_text()).items() >= {"rejected": 1, "duplicates": 1}.items()
    assert main(["replay", str(saved(tmp_path / "empty.jsonl", []))]) == 1
    assert "empty.jsonl" in capsys.readouterr().err


def test_a_variable_sets_a_flag_and_the_flag_wins(match, tmp_path, monkeypatch):
    source = saved(tmp_path / "in.jsonl", match[0][-50:])
    monkeypatch.setenv("WOWCAST_VIRAL", "77")
    assert rows(replay(source, tmp_path / "out"), "forecasts.csv")[0]["viral"] == "77"
    assert rows(replay(source, tmp_path / "out", "--viral", 33), "forecasts.csv")[0]["viral"] == "33"


def test_the_raw_uk_election_capture(shared, tmp_path, capsys):
    replay(shared / "streams/uk-election2015.v1.jsonl.gz", tmp_path)
    assert "6,718 tweets and 13,270 retweets; dropped 12 duplicates" in capsys.readouterr().out


def tweets(path, times, *others):
    records = [{"id": f"{time}", "time": time, "user": "ana", "text": "Polls close"} for time in times]
    return saved(path, [json.dumps(record).encode() + b"\n" for record in (*records, *others)])


def test_a_delete_years_later_takes_effect_and_leaves_the_clock_alone(tmp_path):
    delete = {"type": "delete", "time": 1798761600, "id": "1400000001"}
    out = replay(tweets(tmp_path / "in.jsonl", range(1400000000, 1400000020), delete), tmp_path / "out")
    assert [row["text"] for row in rows(out, "tweets.csv")[:3]] == ["Polls close", "", "Polls close"]
    assert json.loads((out / "summary.json").read_text()).items() >= {"time": 1400000019, "rejected": 0}.items()


def test_an_archive_older_than_the_state_is_called_late(tmp_path, capsys):
    for start in 1500000000, 1400000000:
        replay(tweets(tmp_path / "in.jsonl", [start, start + 1]), tmp_path / "out", "--state", tmp_path / "state")
        assert ("Too late for forecasts or alerts: 2 events" in capsys.readouterr().out) == (start == 1400000000)


def test_results_are_not_taken_for_input(tmp_path, capsys):
    tweets(tmp_path / "a.jsonl", [1400000000])
    for _ in range(2):
        out = replay(tmp_path, tmp_path / "out")
    assert main(["replay", str(out / "tweets.csv"), "--out", str(out)]) == 1
    assert "would replace" in capsys.readouterr().err and len(rows(out, "tweets.csv")) == 1


def test_the_follows_file_again_does_not_undo_an_unfollow(tmp_path):
    follows = saved(tmp_path / "follows.csv", [b"follower,followee\nbo,ana\ncy,ana\n"])
    unfollow = {"type": "unfollow", "time": 1400000001, "user": "bo", "target": "ana"}
    for source, audience in (
        (tweets(tmp_path / "a", [1400000000], unfollow), "2"),
        (tweets(tmp_path / "b", [1400000002]), "1"),
    ):
        out = replay(source, tmp_path / "out", "--follows", follows, "--state", tmp_path / "state")
        assert rows(out, "tweets.csv")[-1]["audience"] == audience
