"""Signals, closed output and idle connections, and the files that a run leaves while it goes on."""

import functools
import json
import os
import re
import resource
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from urllib.parse import urlsplit

import live_servers as fake
import pytest
from cluster import WOWCAST, write_match
from made_up_results import rows_of
from wowcast.agents.warmup import warm_up
from wowcast.cli.main import main
from wowcast.outputs import exports
from wowcast.streams.archive import Archive


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    write_match(path := tmp_path_factory.mktemp("match") / "match.jsonl", 1000)
    return path


def shown_in(folder):
    """The data in the report."""
    page = (folder / "report.html").read_text()
    return json.JSONDecoder().raw_decode(page, page.index('{"state":'))[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_replay_stopped_while_it_reads_does_not_look_complete(match, tmp_path, monkeypatch, request, number):
    request.addfinalizer(functools.partial(signal.signal, number, signal.signal(number, signal.SIG_DFL)))
    flags = ["replay", str(match), "--out", str(tmp_path / "out"), "--state", str(tmp_path / "state")]
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "read", lambda *_: iter(lambda: signal.raise_signal(number), 0))
        assert main(flags) == 128 + number
    assert not (tmp_path / "out/summary.json").exists()
    assert shown_in(tmp_path / "out")["state"] == "stopped"
    assert main(flags) == 0
    assert json.loads((tmp_path / "out/summary.json").read_text())["tweets"] > 0
    assert shown_in(tmp_path / "out")["state"] == "finished"


def test_the_reports_chart_holds_the_whole_of_a_long_run(tmp_path):
    tweets = [{"id": str(n), "time": 1.4e9 + 3 * n, "user": "ana", "text": "Counting"} for n in range(40_000)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, tweets)))
    assert main(["replay", str(tmp_path / "in.jsonl"), "--out", str(tmp_path / "out")]) == 0
    assert sum(point["tweets"] for point in shown_in(tmp_path / "out")["series"]) == 40_000


def test_the_report_topics_and_users_can_be_had_during_a_run(match, tmp_path, monkeypatch):
    seen, publish = [], exports.Exports.publish

    def looking(self, *views):
        publish(self, *views)
        seen.append((shown_in(tmp_path), rows_of(tmp_path / "topics.csv"), rows_of(tmp_path / "users.csv")))
        assert not (tmp_path / "summary.json").exists()

    monkeypatch.setattr(exports, "_PUBLISH_SECONDS", 0)
    monkeypatch.setattr(exports.Exports, "publish", looking)
    assert main(["replay", str(match), "--out", str(tmp_path)]) == 0
    assert not seen[0][0]["health"]["finished"] and seen[0][0]["health"]["source"] == "match.jsonl"
    assert seen[0][1] and seen[0][2]


@pytest.mark.parametrize("closing", [">&-", "2>&- | true"])
def test_a_closed_output_costs_no_results(match, tmp_path, closing):
    command = ["bash", "-o", "pipefail", "-c", f'"$@" {closing}', "-", *WOWCAST, "replay", match, "--out", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "Traceback" in run.stderr) == (0, False)
    assert (tmp_path / "summary.json").exists()


def test_watch_outlives_idle_connections_and_saves_when_its_terminal_closes(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2048)), hard))
        url = stack.enter_context(fake.Jetstream([fake.post("ana", 1, "Goal")]).running(2))
        flags = "--url", url, "--out", tmp_path / "out", "--state", tmp_path / "state", "--listen", "127.0.0.1:0"
        command = ["bash", "-c", 'ulimit -n 1024; exec "$@"', "-", *WOWCAST, "watch", "bluesky", *flags]
        screen, terminal = os.openpty()
        run = stack.enter_context(subprocess.Popen(command, stdout=terminal, stderr=terminal, preexec_fn=heed_hangup))
        stack.callback(run.kill)
        os.close(terminal)
        with open(screen) as said:
            dashboard = next(filter(None, (re.search(r"http://\S+", line) for line in said)))[0]
            for _ in range(1200):
                stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(dashboard).port)))
            while not json.load(urllib.request.urlopen(f"{dashboard}/api/counts", timeout=30))["tweets"]:
                time.sleep(0.1)
        run.send_signal(signal.SIGHUP)
        assert run.wait(60) == 0
    assert len(rows_of(tmp_path / "out/tweets.csv")) == 1
    assert shown_in(tmp_path / "out")["state"] == "stopped"
    assert main(["erase", fake.uri("ana", 1).split("/")[2], "--state", str(tmp_path / "state")]) == 0


def test_a_home_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # a file, which stops root too
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    said = []
    warm_up(said.append)
    assert "home/.cache/wowcast cannot be written" in said[0]


def heed_hangup():
    """The tests themselves may be running under nohup."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
