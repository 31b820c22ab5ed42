"""Changing watchlists and thresholds over HTTP and on the page, in a real run that is killed and started again."""

# ruff: noqa: F811 (fixtures are imported by name)
import http.client
import json
import re
import signal
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

import pytest
from browsing import FITS, PHONE, browser, search, visit  # noqa: F401
from cluster import Cluster, Process, replay, until
from election_night import write_night
from playwright.sync_api import expect
from snapshots import snapshot
from wowcast.outputs.history.reader import History
from wowcast.web.server import Server

FULL = "a-token-with-full-access"
READER = "a-token-that-only-reads"
FILE = '[[watchlist]]\nname = "Eastport"\nquery = "eastport"\n[[watchlist]]\nname = "Polls"\nquery = "poll"\n'
ODD = "Votes / <b>%20?#é"
CHANGED = {"Eastport": False, ODD: True}, 77, 0.8
SMALL = "--max-users", "20000", "--max-tweets", "20000"


def call(url, method, path, body=None):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, f"/api/{path}", data, {"Authorization": f"Bearer {FULL}"})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def in_use(url):
    shown = call(url, "GET", "snapshot")[1]
    return {each["name"]: each["muted"] for each in shown["watchlists"]}, shown["viral"], shown["alert_probability"]


def change_everything(url):
    for request in (
        ("PUT", f"watchlists/{quote(ODD, safe='')}", {"query": "vote"}),
        ("PATCH", f"watchlists/{quote(ODD, safe='')}", {"muted": True}),
        ("DELETE", "watchlists/Polls"),
        ("PATCH", "settings", {"viral": 77, "alert_probability": 0.8}),
    ):
        assert call(url, *request) == (200, {"applied": True})
    assert in_use(url) == CHANGED


@pytest.fixture
def running(tmp_path, monkeypatch):
    """Starts a replay with a state, too slow to end, and kills it afterwards."""
    monkeypatch.setenv("WOWCAST_ACCESS_TOKEN", FULL)
    monkeypatch.setenv("WOWCAST_READ_TOKEN", READER)
    night = write_night(tmp_path / "night.jsonl")

    @contextmanager
    def start(file=FILE, viral=30):
        (tmp_path / "desk.toml").write_text(file)
        (tmp_path / "run.log").unlink(missing_ok=True)
        flags = "--state", tmp_path / "state", "--watchlists", tmp_path / "desk.toml", "--viral", viral, *SMALL
        run = Process(["replay", night, *flags, "--speed", 10, "--listen", "127.0.0.1:0"], tmp_path / "run.log")
        try:
            run.says("Read-only access")
            yield re.findall(r"Dashboard: (\S+)", run.log)[-1]
        finally:
            run.stop()
        assert "Traceback" not in run.log

    return start


def test_changes_outlast_a_kill_until_the_file_or_the_flag_is_edited(running):
    with running() as url:
        change_everything(url)
    with running(FILE + 'notify = ["json://127.0.0.1/never-used-by-a-replay"]') as url:
        assert in_use(url) == CHANGED
    with running(FILE + "muted = true", viral=40) as url:
        assert in_use(url) == ({"Eastport": False, "Polls": True}, 40, 0.8)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("PUT", "watchlists/a", b"{", 400, "JSON object"),
        ("PUT", "watchlists/a", b'{"query": "\xff"}', 400, "JSON object"),
        ("PUT", "watchlists/a", [], 400, "JSON object"),
        ("PUT", "watchlists/a", {"query": "(vote"}, 400, "closing bracket"),
        ("PUT", "watchlists/a", {"query": "min_retweets:5"}, 400, "when it arrives"),
        ("PUT", "watchlists/a", {"per_hour": 0}, 400, "per_hour"),
        ("PUT", "watchlists/a", {"colour": "red"}, 400, "colour"),
        ("PUT", "watchlists/a", {"name": "b"}, 400, "name in the path"),
        ("PUT", "watchlists/a%0Ab", {}, 400, "one line"),
        ("PUT", "watchlists/a", {"notify": ["json://127.0.0.1/SECRET"]}, 400, "--watchlists file"),
        ("PATCH", "watchlists/a", {"muted": "yes"}, 400, "muted"),
        ("PATCH", "watchlists/a", {"muted": True}, 404, "no watchlist is named 'a'"),
        ("DELETE", "watchlists/a", None, 404, "no watchlist is named 'a'"),
        ("PATCH", "settings", {}, 400, "say what to change"),
        ("PATCH", "settings", {"viral": True}, 400, "viral"),
        ("PATCH", "settings", {"alert_probability": 2}, 400, "alert_probability"),
        ("PATCH", "settings", {"language": "es"}, 400, "only viral and alert_probability"),
    ],
)
def test_a_wrong_change_is_explained_and_reaches_no_pipeline(method, path, body, status, words):
    applied = []
    with Server(("127.0.0.1", 0), snapshot) as server:
        server.apply = applied.append
        answer = call(server.url, method, path, body)
    assert answer[0] == status and words in answer[1]["error"] and "SECRET" not in answer[1]["error"]
    assert not applied


def test_a_results_folder_gives_previews_and_refuses_changes(tmp_path):
    replay(write_night(tmp_path / "night.jsonl"), "--out", tmp_path / "out", "--viral", 30)
    with History(tmp_path / "out") as history, Server(("127.0.0.1", 0), snapshot, history) as server:
        status, answer = call(server.url, "PUT", "watchlists/a", {})
        assert status == 409 and "only shows results" in answer["error"]
        assert call(server.url, "GET", "access") == (200, {"may_change": False, "may_ask": False})
        preview = call(server.url, "GET", "preview?q=eastport")[1]
        assert preview["tweets"] == 26 and 0 < preview["alerts"] < history.alerts()["total"]
        assert preview["tweets_per_hour"] == pytest.approx(26 * 3600 / preview["seconds"])
        assert [call(server.url, "GET", f"preview?q={q}")[0] for q in ("(a", "story:1")] == [400, 400]


def test_a_search_is_watched_muted_and_removed_on_the_page_but_not_by_a_reader(running, visit):
    with running() as url:
        page = visit(f"{url}/", PHONE, extra_http_headers={"Authorization": f"Bearer {FULL}"})
        search(page, "min_retweets:1")
        page.get_by_role("button", name="Watch this search").click()
        expect(page.locator("#watch")).to_contain_text("cannot use story: or min_retweets:")
        expect(page.get_by_role("button", name="Save")).to_be_disabled()
        search(page, "-zebra")
        expect(page.locator("#watch")).to_be_hidden()
        page.get_by_role("button", name="Watch this search").click()
        expect(page.locator("#watch .figure").first).to_contain_text(re.compile(r"tweets an hour[1-9]\d* in all"))
        page.get_by_label("Name").fill(ODD)
        page.get_by_label("Most notifications an hour").fill("3")
        assert page.evaluate(FITS)
        page.get_by_role("button", name="Save").click()
        expect(page.locator("p.outcome")).to_have_text(f"Watching this search as “{ODD}”.")
        made = call(url, "GET", "watchlists")[1][-1]
        assert (made["name"], made["query"], made["per_hour"]) == (ODD, "-zebra", 3)

        page.get_by_role("link", name="Back to now").click()
        page.get_by_role("button", name=f"Mute {ODD}").click()
        expect(page.get_by_role("button", name=f"Unmute {ODD}")).to_be_visible()
        page.get_by_role("button", name="Remove Polls").click()
        page.get_by_role("button", name="Yes, remove Polls").click()
        expect(page.locator("#watchlists tbody tr")).to_have_count(2)
        assert in_use(url)[0] == CHANGED[0] and page.evaluate(FITS)

        reader = visit(f"{url}/", extra_http_headers={"Authorization": f"Bearer {READER}"})
        with reader.expect_response(re.compile("api/access")) as asked:
            expect(reader.locator("#watchlists tbody tr")).to_have_count(2)
        assert asked.value.json() == {"may_change": False, "may_ask": True}
        assert reader.locator("#watchlists .buttons button").count() == 0
        search(reader, "-zebra")
        expect(reader.locator(".filters b")).to_contain_text("tweet")
        assert reader.get_by_role("button", name="Watch this search").count() == 0


def test_on_kafka_changes_outlast_a_restart_and_a_worker_without_the_addresses_says_so(tmp_path, server):
    (tmp_path / "desk.toml").write_text(FILE.replace("\n[[", '\nnotify = ["json://127.0.0.1/never-used"]\n[['))
    with_file = "--watchlists", tmp_path / "desk.toml"

    def restart(cluster, *flags):
        if cluster.workers:
            assert cluster.workers["a"].stop(signal.SIGTERM) == 0
        cluster.options = *SMALL, "--shards", 1, *flags
        worker = cluster.start("a")
        cluster.ready()
        until(lambda: "Eastport" in str(worker.snapshot()["watchlists"]), "the file's watchlists")
        return re.findall(r"dashboard at (\S+)", worker.log)[-1]

    def problems(url):
        return [(each["watchlist"], each["problem"]) for each in call(url, "GET", "health")[1]["destinations"]]

    with Cluster(server, tmp_path) as cluster:
        change_everything(restart(cluster, *with_file))
        url = restart(cluster, *with_file)
        assert call(url, "PATCH", "settings", {"viral": 77})[0] == 200  # so the file has been read by now
        assert in_use(url) == CHANGED and problems(url) == [("Eastport", "")]
        ((name, problem),) = problems(restart(cluster))
        assert name == "Eastport" and "not started with this address" in problem
