import subprocess
import sys

from snapshots import health, snapshot
from wowcast.web.report import write_report


def test_the_wall_clock_leaves_no_mark(tmp_path):
    other = health(taken_at=5, last_event_at=4, events_per_second=1, lag=3, latency={}, checkpoints=9, workers=2)
    write_report(tmp_path / "one.html", snapshot())
    write_report(tmp_path / "two.html", snapshot(health=other))
    assert (tmp_path / "one.html").read_bytes() == (tmp_path / "two.html").read_bytes()


def test_a_report_needs_no_server_library():
    script = "import sys, wowcast.web.report; print({'aiohttp', 'prometheus_client'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
