"""`wowcast watch` as a user runs it, against loopback servers."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import live_servers as fake
import pytest
from live_servers import LIKE, POST, REPOST, TOKEN, commit, post, reaction, x_post
from made_up_results import rows_of
from wowcast.agents.local.saving import stored_settings
from wowcast.cli.main import main
from wowcast.state.checkpoints.store import Store

FIRST = [
    post("ana", 1, "Goal for the harbour side"),
    post("ana", 2, "A goal that I will regret mentioning"),
    post("ed", 3, "lunch"),
    *(reaction(REPOST, f"fan{n}", "ana", 1) for n in range(12)),
    reaction(LIKE, "fan1", "ana", 1),
    reaction(REPOST, "fan1", "ed", 3),
]
LATER = [commit("ana", POST, 2), post("bo", 4, "another goal")]


@contextmanager
def watching(*arguments):
    """Gives the process, and its dashboard's address."""
    command = [sys.executable, "-m", "wowcast.cli", "watch", *map(str, arguments), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if line.startswith("Dashboard")).split()[-1].rstrip("/")
        finally:
            process.kill()


def get(url, path):
    with urllib.request.urlopen(url + path) as answer:
        return answer.read().decode()


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.25)


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_bluesky_is_watched_stopped_resumed_and_replayed(tmp_path, stop):
    server, out, recording = fake.Jetstream(FIRST), tmp_path / "out", tmp_path / "feed.jsonl"
    with server.running(2) as url:
        flags = "bluesky", "--url", url, "--match", "goal", "--out", out, "--state", tmp_path / "state"
        flags += "--record", recording, "--viral", 10, "--checkpoint-seconds", 0.1
        for log, tweets, how in (FIRST, 2, stop), (FIRST + LATER, 3, signal.SIGTERM):
            server.log = log
            with watching(*flags) as (process, page):
                until(lambda: json.loads(get(page, "/api/counts"))["tweets"] >= tweets)  # noqa: B023
                until(lambda: json.loads(get(page, "/api/health"))["checkpoints"])
                process.send_signal(how)
                said, complaints = process.communicate()
            assert process.returncode == (-how if how == signal.SIGKILL else 0), complaints
    assert "Read 3 tweets and 12 retweets" in said
    assert [row["text"] for row in rows_of(out / "tweets.csv")] == ["Goal for the harbour side", "", "another goal"]
    assert json.loads((out / "alerts.jsonl").read_text())["tweet_id"] == fake.uri("ana", 1)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"will regret" in path.read_bytes()]
    assert main(["replay", str(recording), "--out", str(tmp_path / "again")]) == 0
    for folder in out, tmp_path / "again":
        assert [summary_in(folder)[name] for name in ("tweets", "retweets", "likes")] == [3, 12, 1]


def test_the_whole_network_has_smaller_tables_and_a_state_keeps_its_own(tmp_path):
    runs = [
        ("whole", [], (250_000, 500_000)),
        ("whole", ["--match", "goal"], (250_000, 500_000)),
        ("some", ["--match", "goal"], (5_000_000, 2_000_000)),
        ("own", ["--max-users", 9000], (9000, 500_000)),
    ]
    with fake.Jetstream(FIRST).running(2) as url:
        for name, flags, limits in runs:
            with watching("bluesky", "--url", url, "--state", tmp_path / name, *flags) as (process, page):
                until(lambda: json.loads(get(page, "/api/counts"))["tweets"])
                process.terminate()
                assert process.wait() == 0
            with Store(tmp_path / name) as store:
                settings = stored_settings(store)
            assert (settings.max_users, settings.max_tweets) == limits


def watch_x(server, folder, *flags):
    with server.running() as url:
        places = "--out", folder / "out", "--state", folder / "state", "--record", folder / "feed.jsonl"
        return main(["watch", "x", "--url", url, "--no-listen", *map(str, places), *flags])


def test_x_stops_at_its_cap_and_keeps_the_token_to_itself(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WOWCAST_X_TOKEN", TOKEN + "\n")
    server = fake.X([[x_post(1), "drop"], [*map(x_post, range(2, 30)), "idle"]], rules=[])
    assert watch_x(server, tmp_path, "--match", "red card", "--max-posts", "10") == 0
    assert server.rules[0]["value"] == '"red card"'
    assert [summary_in(tmp_path / "out")[name] for name in ("tweets", "gaps")] == [10, 1]
    assert watch_x(server, tmp_path, "--max-posts", "10") == 1
    said = "".join(capsys.readouterr())
    assert "X has sent 10 paid posts ($0.05 to $0.30), which is the cap" in said
    assert "already taken 10 paid posts" in said
    assert TOKEN not in said
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_token_revoked_mid_run_still_leaves_the_results(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WOWCAST_X_TOKEN", TOKEN)
    assert watch_x(fake.X([[x_post(1)], 401]), tmp_path) == 1
    assert "check WOWCAST_X_TOKEN" in capsys.readouterr().err
    assert summary_in(tmp_path / "out")["tweets"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x --url http://127.0.0.1:{port}/stream", "set WOWCAST_X_TOKEN"),
        ("x --url http://127.0.0.1:{port}/stream --max-posts 0", "at least 1"),
        ("x --url http://me:secret@127.0.0.1:{port}/stream", "no user or password"),
        ("bluesky --url 127.0.0.1:{port}", "wss://HOST/PATH"),
        ("bluesky --url ws://127.0.0.1:{port}/subscribe --max-posts 5", "are for X"),
        ("bluesky --url ws://127.0.0.1:{port}/subscribe --record feed.jsonl.gz", "compress it afterwards"),
        ("bluesky --url ws://127.0.0.1:{port}/subscribe --appview 127.0.0.1:{port}", "--appview must look like"),
        ("bluesky --url ws://127.0.0.1:{port}/subscribe --match !!", "has no word"),
        ("x --url http://127.0.0.1:{port}/stream --since 2h", "are for Bluesky"),
    ],
)
def test_mistakes_are_named_before_anything_starts(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("WOWCAST_X_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
    with fake.serving([]) as address:
        assert main(["watch", *arguments.format(port=address.split(":")[1]).split(), "--out", "out"]) == 1
    assert message in capsys.readouterr().err
    assert os.listdir() == []
