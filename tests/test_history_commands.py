"""The history as the commands keep it: served from outside a run, kept with no --out, and erased afterwards."""

import json
import re
import signal
import subprocess
import sys
import urllib.request

import pytest
from made_up_history import decoded
from made_up_results import rows_of
from test_erasing_results import DID, START, THEIRS, events
from test_privacy import found_in, saved
from wowcast.api import History
from wowcast.cli.main import main


def served(arguments, *paths, after="Dashboard"):
    """The answers of a command that serves, once it has said `after`."""
    command = [sys.executable, "-m", "wowcast.cli", *map(str, arguments), "--listen", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        said = ""
        try:
            while after not in said and (line := run.stdout.readline()):
                said += line
            url = re.search(r"http://\S+", said)[0]
            return [urllib.request.urlopen(url + path).read().decode() for path in paths]
        finally:
            run.send_signal(signal.SIGTERM)
            assert run.wait() == 0, said


def test_a_folder_is_served_as_the_run_itself_served_it_with_no_out(tmp_path):
    archive, paths = saved(tmp_path / "in.jsonl", events()), ("/api/search?q=tunnel", "/api/went_viral", "/report.html")
    assert main(["replay", archive, "--viral", "10", "--out", str(tmp_path / "out")]) == 0
    from_folder = served(["serve", tmp_path / "out"], *paths)
    from_run = served(["replay", archive, "--viral", 10, "--state", tmp_path / "state"], *paths, after="Finished")
    assert from_folder[:2] == from_run[:2] and json.loads(from_run[0])["total"] == 2
    assert "Vexmoor" in from_folder[2]

    delete = saved(tmp_path / "delete.jsonl", [{"type": "delete", "time": START + 1000, "id": "kept"}])
    assert "Polls" in decoded(tmp_path / "state" / "history")
    assert main(["replay", delete, "--viral", "10", "--state", str(tmp_path / "state")]) == 0
    assert "Polls" not in decoded(tmp_path / "state" / "history")
    assert main(["erase", "leaverhandle", "--state", str(tmp_path / "state")]) == 0
    assert found_in(tmp_path / "state" / "history", THEIRS) == []


@pytest.mark.parametrize(("place", "format"), [("out", "csv"), ("state", "parquet")])
def test_erase_leaves_nothing_in_a_results_folder_which_can_then_go_on(tmp_path, place, format):
    out = tmp_path / "out"
    flags = ["--viral", "10", "--out", str(out), "--state", str(tmp_path / "state"), "--format", format]
    assert main(["replay", saved(tmp_path / "in.jsonl", events()), *flags]) == 0
    assert {"report.html", "snapshot.json", f"outcomes.{format}"} <= {name for name, _ in found_in(out, THEIRS)}
    assert [row["user_id"] for row in rows_of(out / f"stories.{format}")] == [DID]
    assert main(["erase", "nobody", "--out", str(out)]) == 1
    assert main(["erase", "@leaverhandle", f"--{place}", str(tmp_path / place)]) == 0
    assert found_in(out, THEIRS) == []
    assert [int(row["retweets"]) for row in rows_of(out / f"outcomes.{format}")] == [29, 29, 2, 0]
    assert "Polls close" in (out / "report.html").read_text() and History(out).account(DID) is None

    later = saved(
        tmp_path / "later.jsonl", [{"id": "later", "time": START + 1000, "user": "ana", "text": "Polls shut"}]
    )
    assert main(["replay", later, *flags]) == 0
    assert History(out).search("polls")["total"] == 2
