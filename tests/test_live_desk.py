"""A campaign desk's evening on Bluesky, through `wowcast watch`, while Jetstream and the AppView both misbehave."""

import json
import signal
import time
import urllib.request
from urllib.parse import quote

import live_servers as fake
import pytest
from live_servers import REPOST, post, reaction, uri
from made_up_results import rows_of
from test_watch import get, until, watching
from wowcast.cli.main import main
from wowcast.outputs.hiding import NOT_SHOWN

QUERIES = {"Race": "miliband -sandwich", "Ours": "from:candidate.example", "Gossip": "sandwich"}
CASES = {  # by author: the kind of alert, and the text
    "minister": ("pile_on", "Miliband voters cannot read"),
    "paper": ("viral", "Miliband quits"),
    "candidate": ("viral", "I have called my opponent to congratulate her"),
}
SHY = "shy", "Miliband owes me a marmalade sandwich"
AUDIENCE = [f"fan{n}" for n in range(130)]


def crowd(first, last):
    for n in range(first, last):
        yield fake.quote(f"critic{n}", f"remark {n}", "minister", 1)
        yield fake.reply(f"heckler{n}", f"retort {n}", "minister", 1)
        yield from (reaction(REPOST, f"{author[:2]}{n}", author, 1) for author in ("paper", "candidate", "shy"))
        yield reaction(REPOST, f"diner{n}", "cook", 1)


@pytest.fixture(scope="module")
def evening(tmp_path_factory):
    """Its folder, what the server showed, and the AppView."""
    folder = tmp_path_factory.mktemp("evening")
    (folder / "desk.toml").write_text(
        "".join(
            f'[[watchlist]]\nname = "{name}"\nquery = "{query}"\nper_hour = 600\n' for name, query in QUERIES.items()
        )
    )
    log = [
        post("minister", 1, CASES["minister"][1]),
        post("paper", 1, "", embed=fake.card(CASES["paper"][1])),
        post("candidate", 1, CASES["candidate"][1]),
        post("shy", 1, SHY[1]),
        post("cook", 1, "lunch"),
        *crowd(0, 3),
    ]
    stream = fake.Jetstream(log, [503, (lambda frames: frames[:7], "drop"), (list, "too slow")], step=0.5)
    appview = fake.AppView([429, "stall", 502], hidden=["shy"], followers={"candidate": AUDIENCE})
    with stream.running(2) as feed, appview.running() as lookups:
        flags = "--url", feed, "--appview", lookups, "--watchlists", folder / "desk.toml", "--viral", 100
        with watching("bluesky", *flags, "--out", folder / "out", "--record", folder / "feed.jsonl") as (process, url):
            until(lambda: "paper.example" in get(url, "/api/snapshot"))
            log += crowd(3, 300)
            until(lambda: json.loads(get(url, "/api/counts"))["follows"] == len(AUDIENCE))
            until(lambda: json.loads(get(url, "/api/search?q=remark"))["total"] == 300)

            body = json.dumps({"query": "supper"}).encode()
            urllib.request.urlopen(urllib.request.Request(f"{url}/api/watchlists/Food", body, method="PUT")).close()
            time.sleep(1)
            log += [post("cook", 2, "supper"), post("candidate", 2, "Good night") | {"at": fake.START + 1200}]
            until(lambda: json.loads(get(url, "/api/search?q=night"))["total"])

            paths = [
                "/api/snapshot",
                "/metrics",
                "/report.html",
                "/api/search?q=miliband",
                "/api/history/alerts",
                "/api/topics",
            ]
            paths += [f"/api/{part}/{quote(uri('shy', 1), '')}" for part in ("tweets", "cascades")]
            paths += ["/api/accounts/shy.example", "/api/history/stories", "/api/search?q=from:paper.example"]
            shown = {path: get(url, path) for path in paths}
            process.send_signal(signal.SIGINT)
            complaints = process.communicate()[1]
    assert process.returncode == 0, complaints
    assert "no feed from Bluesky's AppView" in complaints and "answering again" in complaints
    return folder, shown, appview


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("author", CASES)
def test_each_planted_case_alerts_and_notifies_with_a_handle(evening, author):
    folder, shown, _ = evening
    (kind, text), handle = CASES[author], f"{author}.example"
    alerts = [(each["kind"], each.get("user"), each.get("text")) for each in lines_of(folder / "out/alerts.jsonl")]
    assert (kind, handle, text) in alerts
    assert any(f"@{handle}: {text}" in each["body"] for each in lines_of(folder / "out/notifications.jsonl"))
    assert all(handle in shown[path] for path in ("/api/snapshot", "/metrics", "/report.html"))


def test_the_watchlists_select_and_a_change_needs_no_restart(evening):
    folder, shown, appview = evening
    tweets = {row["text"]: row for row in rows_of(folder / "out/tweets.csv")}
    assert "supper" in tweets and "lunch" not in tweets
    assert int(tweets["Good night"]["audience"]) >= len(AUDIENCE)
    assert json.loads(shown["/api/search?q=from:paper.example"])["tweets"][0]["user"] == "paper.example"
    assert not appview.asked("getPosts")


def test_a_hidden_account_counts_but_is_in_nothing_public(evening):
    folder, shown, _ = evening
    for where, text in (shown | {"report": (folder / "out/report.html").read_text()}).items():
        assert [trace for trace in ("plc:shy", "shy.example", "marmalade sandwich") if trace in text] == [], where
    listed = json.loads(shown["/api/snapshot"])["most_retweeted"]
    assert [each["total"] for each in listed if each["text"] == NOT_SHOWN] == [300]
    assert f'title="{NOT_SHOWN}"' in shown["/metrics"]
    assert any(each.get("user") == "shy.example" for each in lines_of(folder / "out/alerts.jsonl"))


def test_the_recording_replays_the_same(evening):
    folder = evening[0]
    flags = "--watchlists", str(folder / "desk.toml"), "--viral", "100", "--out", str(folder / "again")
    assert main(["replay", str(folder / "feed.jsonl"), *flags]) == 0
    for name in "alerts.jsonl", "notifications.jsonl", "tweets.csv", "forecasts.csv", "outcomes.csv":
        assert (folder / "again" / name).read_text() == (folder / "out" / name).read_text(), name
    assert "plc:shy" not in (folder / "again/report.html").read_text()


def test_an_erasure_by_handle_leaves_no_trace_of_the_profile(evening):
    out = evening[0] / "out"
    assert main(["erase", "paper.example", "--out", str(out)]) == 0
    files = [path for path in out.rglob("*") if path.is_file()]
    assert [path for path in files if b"paper.example" in path.read_bytes() or b"plc:paper" in path.read_bytes()] == []
