import filecmp
import json
import re
import signal
import subprocess
import sys
import time
from urllib.request import urlopen

from cluster import rows
from wowcast.cli.main import main
from wowcast.streams.match import campaign


def test_the_demo_and_a_replay_of_its_saved_match_agree(tmp_path, capsys):
    saved, played, replayed = tmp_path / "match.jsonl.gz", tmp_path / "played", tmp_path / "replayed"
    assert main(["demo", "--no-listen", "--out", str(played)]) == 0
    output = capsys.readouterr()
    assert "Simulated" in output.err and "Dashboard:" not in output.err
    alerts = [json.loads(line) for line in (played / "alerts.jsonl").read_text("utf-8").splitlines()]
    assert {alert["kind"] for alert in alerts} == {"moment", "story", "viral", "coordination"}
    members = [row["user"] for row in rows(played, "groups.csv") if row["user"].startswith("truefan")]
    assert len(set(members)) == campaign.ACCOUNTS
    told = {json.loads(line)["watchlist"] for line in (played / "notifications.jsonl").read_text("utf-8").splitlines()}
    assert told == {"The match", "The referee"}
    assert main(["demo", "--save", str(saved)]) == 0
    assert main(["replay", str(saved), "--out", str(replayed), "--viral", "50"]) == 0
    for name in "tweets.csv", "forecasts.csv", "alerts.jsonl":
        assert filecmp.cmp(played / name, replayed / name, shallow=False), name


def test_saving_never_replaces_a_file(tmp_path, capsys):
    (path := tmp_path / "mine.jsonl").write_text("precious")
    assert main(["demo", "--save", str(path)]) == 1
    assert "exists already" in capsys.readouterr().err and path.read_text() == "precious"


def test_a_bad_seed_is_refused(capsys):
    assert main(["demo", "--seed=-1"]) == 2
    assert "whole number" in capsys.readouterr().err


def test_by_default_it_serves_the_match_as_it_is_played():
    command = [sys.executable, "-m", "wowcast.cli", "demo"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            line = next(line for line in demo.stderr if "Dashboard:" in line)
            url = re.search(r"http://127\.0\.0\.1:\d+", line)[0]
            for _ in range(600):
                with urlopen(f"{url}/api/snapshot") as response:
                    snapshot = json.load(response)
                if snapshot["counts"]["retweets"]:
                    break
                time.sleep(0.1)
            assert snapshot["counts"]["retweets"] and not snapshot["health"]["finished"]
            demo.send_signal(signal.SIGINT)
            assert "Traceback" not in demo.communicate(timeout=60)[1]
        finally:
            demo.kill()
