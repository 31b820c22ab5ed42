import json
import time

import live_servers as fake
import pytest
from live_servers import START, TOKEN, Listened, Waits, until, x_post
from wowcast.streams.errors import UserError
from wowcast.streams.events import Kind
from wowcast.streams.formats.fields import MAX_RECORD
from wowcast.streams.live import source as live
from wowcast.streams.live.x import FilteredStream, rule_for

END = [x_post(99, "end"), "idle"]
DISCONNECT = {"errors": [{"title": "operational-disconnect", "disconnect_type": "UpstreamOperationalDisconnect"}]}


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(live, "_CHUNK_SECONDS", 0.02)


def heard_from(server, enough=None, waits=None, cursor="", token=TOKEN, **options):
    with server.running() as url:
        stream = FilteredStream(token, address=url, **options)
        return Listened(
            live.LiveSource(stream, sleep=Waits() if waits is None else waits), enough or until("end"), cursor
        )


@pytest.mark.parametrize("spelling", ["tweets", "posts"])
def test_posts_arrive_whole_however_the_bytes_are_cut(spelling):
    original = x_post(1, "gol ⚽")
    line = json.dumps(x_post(2, "RT @user7: go…", "8", original, spelling=spelling), ensure_ascii=False).encode()
    server = fake.X([[b"\r\n", *(line[n : n + 1] for n in range(len(line))), b"\r", b"\n", original, original, *END]])
    heard = heard_from(server)
    retweet = heard.events[0]
    assert (retweet.kind, retweet.text, retweet.ref_id, retweet.ref_count) == (Kind.RETWEET, "gol ⚽", "1", 9)
    assert (heard.texts, heard.gaps, heard.reasons) == (["gol ⚽", "gol ⚽", "end"], 0, [])
    assert "referenced_tweets.id.author_id" in server.requests[0]["expansions"]


def test_drops_stalls_and_notices_are_gaps():
    script = [[x_post(1, "a"), b'{"data": {"id', "drop"], [x_post(2, "b"), "stall"], [DISCONNECT, "idle"], END]
    heard = heard_from(fake.X(script), stall=0.5)
    assert (heard.texts, heard.gaps, heard.reasons) == (["a", "b", "end"], 3, ["the record is cut off"])


def test_blank_lines_keep_the_connection_and_time_runs_on(monkeypatch):
    monkeypatch.setattr(FilteredStream, "quiet_delay", 0.1)
    server = fake.X([[x_post(1), "idle"]])
    heard = heard_from(server, lambda heard: heard.ticks[-1] > START + 2.5, stall=1)
    assert (len(server.requests), heard.gaps) == (1, 0)
    assert heard.ticks[-1] < START + 100


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([[]] * 66, [min(0.25 * n, 16) for n in range(1, 67)]),
        ([503] * 8, [5, 10, 20, 40, 80, 160, 320, 320]),
        ([429] * 6, [60, 120, 240, 480, 960, 960]),
        ([503, 503, [x_post(1)], 503], [5, 10, 0.25, 5]),
    ],
)
def test_waits_follow_the_rules_of_x(script, expected):
    heard_from(fake.X([*script, END]), waits=(waits := Waits()))
    assert waits == expected


def test_a_rate_limit_is_waited_out():
    server = fake.X([429, END], headers={"x-rate-limit-reset": str(int(time.time()) + 800)})
    heard_from(server, waits=(waits := Waits()))
    assert 700 < waits[0] <= 800


@pytest.mark.parametrize("status", [302, 400, 401, 403])
def test_a_refusal_is_final_and_does_not_show_the_token(status):
    server = fake.X([status], headers={"Location": "/2/tweets/search/stream"})
    with pytest.raises(UserError, match=f"HTTP {status}") as refusal:
        heard_from(server)
    assert "Bearer [token]" in str(refusal.value)
    assert len(server.requests) == 1


def test_a_wrong_token_names_its_variable():
    with pytest.raises(UserError, match="check WOWCAST_X_TOKEN"):
        heard_from(fake.X([END]), token="wrong")


def test_errors_in_the_stream_and_endless_lines_are_rejects():
    error = {"errors": [{"title": "Not Found Error", "detail": f"for {TOKEN}"}]}
    partial = x_post(1, "a") | error
    heard = heard_from(fake.X([[error, partial, b"x" * (MAX_RECORD + 99), b"\r\n", *END]]))
    assert heard.texts == ["a", "end"]
    assert heard.reasons == [
        "X sent an error in place of a post: Not Found Error for [token]",
        "the record is longer than 16 MB",
    ]


def test_the_cap_hangs_up_and_holds_across_runs():
    def plenty():
        return fake.X([[*map(x_post, range(1, 50)), "idle"]])

    first = heard_from(server := plenty(), max_posts=5)
    assert (len(first.events), len(server.requests)) == (5, 1)
    with pytest.raises(UserError, match="already taken 5 paid posts"):
        heard_from(plenty(), max_posts=5, cursor=first.chunks[-1].cursor)
    more = heard_from(plenty(), max_posts=8, cursor=first.chunks[-1].cursor)
    assert (len(more.events), more.gaps) == (3, 1)


def test_only_our_own_rules_are_replaced():
    rules = [
        {"id": "1", "value": "theirs"},
        {"id": "2", "value": "old", "tag": "wowcast"},
        {"id": "3", "value": "#kept", "tag": "wowcast"},
    ]
    heard_from(server := fake.X([END], rules), rules=[rule_for("#kept"), rule_for('red  "card"')])
    assert [rule["value"] for rule in server.rules] == ["theirs", "#kept", r'"red \"card\""']


@pytest.mark.parametrize(
    ("rules", "message"), [([], "no stream rules"), (["nonsense:1"], "refused a rule.*nonsense:1")]
)
def test_without_a_good_rule_the_stream_is_not_opened(rules, message):
    with pytest.raises(UserError, match=message):
        heard_from(server := fake.X([END], rules=[]), rules=rules)
    assert server.requests == []


def test_the_usage_cap_ends_the_run():
    server = fake.X([429], title="UsageCapExceeded")
    with pytest.raises(UserError, match="usage cap"):
        heard_from(server)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("allowed", "expected"), [(True, [None, "1", "1"]), (False, [None, "1", None, None])])
def test_an_outage_is_backfilled_where_that_is_allowed(allowed, expected):
    server = fake.X([[x_post(1)], *([] if allowed else [400]), [x_post(2)], END])
    heard_from(server)
    assert [request.get("backfill_minutes") for request in server.requests] == expected


def test_compliance_notices_are_applied_and_not_paid_for():
    at = {"event_at": fake.iso(START + 5)}
    named = {"data": {"id": "1", "text": "a", "username": "ana", "created_at": fake.iso(START)}, "matching_rules": []}
    notices = [{"delete": at | {"tweet": {"id": "1", "author_id": "7"}}}, {"user_protect": at | {"user": {"id": "8"}}}]
    notices.append({"scrub_geo": at | {"user": {"id": "9"}}})
    heard = heard_from(fake.X([[named, *({"data": notice} for notice in notices), *END]]), max_posts=2)
    assert [(event.kind, event.user, event.ref_id) for event in heard.events[:-1]] == [
        (Kind.TWEET, "ana", ""),
        (Kind.DELETE, "", "1"),
        (Kind.ERASE, "8", ""),
    ]
