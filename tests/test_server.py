import http.client
import json
import math
import re
import socket
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from snapshots import NASTY, NOW, X_ID, alert, health, moment, nasty_snapshot, snapshot, tweet
from wowcast.outputs.links import link
from wowcast.streams.errors import UserError
from wowcast.web.api import feed_state
from wowcast.web.server import Server


class Site:
    """A server, and the snapshot that it is given."""

    def __init__(self):
        self.snapshot = None
        self.server = Server(("127.0.0.1", 0), lambda: self.snapshot)

    def fetch(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(urlsplit(self.server.url).netloc, timeout=30)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        return response, body

    def get(self, path, **headers):
        response, body = self.fetch(path, **headers)
        return response.status, json.loads(body)


@pytest.fixture(scope="module")
def running():
    site = Site()
    with site.server:
        yield site


@pytest.fixture
def site(running):
    running.snapshot = snapshot()
    return running


def test_before_the_first_snapshot_it_is_alive_but_not_ready(site):
    site.snapshot = None
    assert site.get("/healthz") == (200, {"alive": True})
    assert site.get("/readyz") == (503, {"ready": False, "state": "starting", "problem": ""})
    assert site.get("/api/snapshot") == (503, {"error": "Starting"})
    assert b"\nwowcast_ready 0.0\n" in site.fetch("/metrics")[1]
    assert site.fetch("/")[0].status == 200


def test_readiness_says_what_is_wrong(site):
    assert site.get("/readyz") == (200, {"ready": True, "state": "live", "problem": ""})
    site.snapshot = snapshot(health=health(ready=False, problem="no broker"))
    assert site.get("/readyz") == (503, {"ready": False, "state": "problem", "problem": "no broker"})


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({}, "live"),
        ({"last_event_at": 1000 - 61}, "quiet"),
        ({"last_event_at": 1000 - 301}, "stalled"),
        ({"lag": 31}, "behind"),
        ({"problem": "reconnecting"}, "problem"),
        ({"taken_at": 1000 - 31}, "frozen"),
        ({"taken_at": 0, "last_event_at": None}, "waiting"),  # as while a large archive is sorted
        ({"taken_at": 0, "last_event_at": 0, "finished": True}, "finished"),
    ],
)
def test_the_feed_has_one_state(changes, state):
    feed = health(**{"taken_at": 1000, "last_event_at": 999, **changes})
    assert feed_state(snapshot(health=feed), 1000) == state


def test_a_snapshot_that_is_never_replaced_goes_stale(site, monkeypatch):
    assert site.get("/api/state") == (200, "live")
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert site.get("/api/state") == (200, "frozen")
    assert site.get("/readyz")[0] == 503


def test_each_part_is_served_alone_and_follows_the_snapshot(site):
    whole = site.get("/api/snapshot")[1]
    assert whole["counts"]["tweets"] == 6000
    for name, part in whole.items():
        assert site.get(f"/api/{name}") == (200, part)
    site.snapshot = snapshot(rising=[])
    assert site.get("/api/rising") == (200, [])


def test_a_tweet_is_found_by_any_id_and_numbers_are_valid_json(site):
    post = "at://did:plc:abc123/app.bsky.feed.post/3kxyz"
    site.snapshot = snapshot(rising=[tweet(X_ID, forecast=math.nan), tweet(post)])
    found = site.get(f"/api/tweets/{X_ID}")[1]
    assert (found["id"], found["url"], found["forecast"]) == (X_ID, f"https://x.com/i/status/{X_ID}", None)
    assert site.get(f"/api/tweets/{quote(post, safe='')}")[1]["id"] == post
    site.snapshot = nasty_snapshot()
    assert site.get(f"/api/tweets/{quote(NASTY, safe='')}")[1]["text"] == NASTY


def test_moments_and_alerts_have_links(site):
    site.snapshot = snapshot(moments=[moment(tweet_id=X_ID)], firing=[alert(X_ID)])
    assert site.get("/api/moments")[1][0]["url"] == site.get("/api/firing")[1][0]["url"] == link(X_ID, NOW)


@pytest.mark.parametrize(
    ("tweet_id", "url"),
    [
        (X_ID, f"https://x.com/i/status/{X_ID}"),
        ("at://did:plc:abc123/app.bsky.feed.post/3kxyz", "https://bsky.app/profile/did:plc:abc123/post/3kxyz"),
        ("at://did:plc:abc123/app.bsky.feed.post/..", None),
        ("at://did:plc:abc/../x/app.bsky.feed.post/3k", None),
        ("12345", None),
        (str(int(NOW * 1000) << 16), None),  # Mastodon's
        ("4968000000000000", None),  # Weibo's
        (X_ID + "\n", None),
        ("javascript:alert(1)", None),
        ("", None),
    ],
)
def test_only_ids_of_x_and_bluesky_are_linked(tweet_id, url):
    assert link(tweet_id, NOW) == url


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/api/tweets/none", 404),
        ("GET", "/api/nothing", 404),
        ("GET", "/web/app.js", 404),
        ("POST", "/api/snapshot", 405),
    ],
)
def test_errors_are_json(site, method, path, status):
    answer = site.get(path, method=method)
    assert (answer[0], list(answer[1])) == (status, ["error"])


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]:9000", 200),
        ("127.0.0.1", 200),
        ("news.example", 403),
        ("localhost.example:80", 403),
        ("127.0.0.1.example", 403),
    ],
)
def test_on_loopback_only_local_names_are_answered(site, host, status):
    assert site.get("/api/snapshot", Host=host)[0] == status


def test_nothing_is_cached_framed_or_shared_with_other_sites(site):
    for path in ("/", "/api/snapshot", "/missing"):
        headers = site.fetch(path)[0].headers
        assert headers["Cache-Control"] == "no-store"
        assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
        assert "Access-Control-Allow-Origin" not in headers


def test_a_malformed_request_is_refused_quietly(site, caplog):
    with socket.create_connection(("127.0.0.1", urlsplit(site.server.url).port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nno colon here\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert not caplog.records


def test_a_busy_port_is_a_clear_error_and_a_closed_one_is_free_again():
    with Server(("127.0.0.1", 0), snapshot) as first:
        address = "127.0.0.1", urlsplit(first.url).port
        with pytest.raises(UserError, match="another program is using that port"), Server(address, snapshot):
            pass
    with Server(address, snapshot) as second:
        assert second.url == first.url


def test_every_field_and_metric_is_documented(site):
    def fields(value):
        if isinstance(value, dict):
            return set(value).union(*(fields(inner) for name, inner in value.items() if name != "latency"))
        return set().union(*map(fields, value)) if isinstance(value, list) else set()

    def documented(page):
        return set(re.findall(r"`(?:wowcast_)?(\w+)", (Path(__file__).parents[1] / "docs" / page).read_text()))

    site.snapshot = snapshot(firing=[])
    assert not fields(site.get("/api/snapshot")[1]) - documented("dashboard.md")
    metrics = re.findall(r"# TYPE wowcast_(\w+)", site.fetch("/metrics")[1].decode())
    assert metrics
    assert not set(metrics) - documented("alerting.md")
