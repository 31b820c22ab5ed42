"""The service file's own command, and the manual's steps for backup and restore, against a stand-in for Bluesky."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import live_servers as fake
from cluster import Process, until
from made_up_results import rows_of
from test_access import bearer, fetch
from test_watch import FIRST, LATER

ROOT = Path(__file__).parents[1]


def test_the_service_goes_on_from_a_backup(tmp_path, monkeypatch):
    def here(text):
        return re.sub(r"/(var/lib|var/backups|etc/wowcast)", str(tmp_path), text)

    unit = here((ROOT / "deploy/wowcast.service").read_text().replace("\\\n", "").replace(":8000", ":0"))
    _, *command = shlex.split(re.findall("ExecStart=(.*)", unit)[0].replace("election", "goal"))
    for name, value in re.findall(r"Environment=(WOWCAST\w+)=(.*)", unit):
        monkeypatch.setenv(name, value)
    back_up, restore = re.findall(r"^sudo (tar .*)", here((ROOT / "docs/running.md").read_text()), re.MULTILINE)
    (folder := tmp_path / "wowcast").mkdir()
    (tmp_path / "watchlists.toml").write_text('[[watchlist]]\nname = "all"')

    def run(url, tweets):
        process = Process([*command, "--url", url], tmp_path / "log")
        try:
            process.says("Read-only access")
            address = re.findall(r"Dashboard: http://(\S+)", process.log)[0]
            token = bearer((folder / "read-token").read_text().strip())
            until(lambda: json.loads(fetch(address, "/api/counts", headers=token).body)["tweets"] >= tweets, "tweets")
        finally:
            assert process.stop(signal.SIGTERM) == 0, process.log
        return token

    server = fake.Jetstream(FIRST)
    with server.running(2) as url:
        token = run(url, 2)
        subprocess.run(shlex.split(back_up), check=True)
        shutil.rmtree(folder)
        subprocess.run(shlex.split(restore), check=True)
        server.log = FIRST + LATER
        assert run(url, 3) == token
    assert len(rows_of(folder / "results/tweets.csv")) == 3
    assert json.loads((folder / "results/summary.json").read_text())["retweets"] == 12
