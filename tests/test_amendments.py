"""What arrives after the tweet that it concerns: profiles, edits and unlikes."""

import json
import random
import threading
import urllib.request

import msgspec
import pyarrow as pa
import pytest
from live_servers import REPOST, START, uri
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.kernels.hashing import user_keys
from wowcast.outputs import hiding
from wowcast.outputs.history.reader import History
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats import parse_record
from wowcast.streams.formats.native import to_json
from wowcast.streams.live.appview import AppView
from wowcast.streams.live.lookups import Lookups
from wowcast.web.report import report
from wowcast.web.server import Server

SETTINGS = Settings(viral=5, max_users=1024, max_tweets=1024)
ANA, BO = "did:plc:ana", "did:plc:bo"


def spread(author, text, at, count=8):
    """A post, and reposts that each came through the one before."""
    about = {"ref_id": uri(author, 1), "ref_user": f"did:plc:{author}"}
    ids = [uri(f"{author}fan{n}", 1, REPOST) for n in range(count)]
    return [
        Event(Kind.TWEET, START + at, about["ref_id"], about["ref_user"], text=text),
        *(
            Event(Kind.RETWEET, START + at + 1 + n, own, own.split("/")[2], via=ids[n - 1] if n else "", **about)
            for n, own in enumerate(ids)
        ),
    ]


def profile(user, at, handle, hidden=0):
    return Event(Kind.PROFILE, START + at, user=user, handle=handle, followers=9, hidden=hidden)


def played(events, folder):
    pipeline, writer = Pipeline(SETTINGS), HistoryWriter(folder)
    for event in events:  # through the native format, as a recording is
        writer.add(pipeline.step(to_batch(parse_record(to_json(event)))))
    writer.close()
    return pipeline, History(folder)


def test_alerts_take_the_handle_of_their_time_wherever_batches_are_cut():
    events = [*spread("ana", "one", 0), *spread("bo", "two", 20), Event(Kind.TICK, START + 9000)]
    events[2:2] = [profile(ANA, 1, "ana.example")]
    events[-1:-1] = [profile(ANA, 30, "anna.example"), profile(BO, 30, "bo.example")]
    chance = random.Random(0)
    for cuts in [], range(1, len(events)), *(sorted(chance.sample(range(len(events)), 3)) for _ in range(3)):
        pipeline = Pipeline(SETTINGS)
        batches = [events[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        alerts = [alert.user for batch in batches for alert in pipeline.step(to_batch(batch)).alerts]
        assert alerts == ["ana.example", BO, "anna.example", "bo.example"]


def test_an_edit_is_shown_and_searched_until_the_tweet_is_deleted(tmp_path):
    edit = Event(Kind.TEXT, START + 10, text="scored by Hale", ref_id=uri("ana", 1), ref_user=ANA)
    events = [*spread("ana", "scored by Cole", 0), edit]
    pipeline, history = played(events, tmp_path / "edited")
    shown = msgspec.json.encode(msgspec.structs.replace(pipeline.snapshot(), notifications=[]))  # those were sent
    assert b"by Hale" in shown and b"by Cole" not in shown and pipeline.snapshot().counts.tweets == 1
    assert [history.search(word)["total"] for word in ("hale", "cole")] == [1, 0]
    nodes = history.cascade(uri("ana", 1))["nodes"]
    assert [(node["parent"], node["basis"]) for node in nodes[2:]] == [(n, "via") for n in range(1, 8)]

    pipeline, history = played([*events, Event(Kind.DELETE, START + 11, ref_id=edit.ref_id), edit], tmp_path / "gone")
    assert b"Hale" not in msgspec.json.encode([pipeline.snapshot(), pipeline.stages["results"].notes])
    assert history.tweet(edit.ref_id)["text"] == ""


def test_an_unlike_takes_the_tweet_out_of_the_prior():
    def like(kind, own_id, **more):
        return Event(kind, START + 1, own_id, "bo", **more)

    def after(*events):
        start = [Event(Kind.FOLLOW, user="bo", ref_user="ana"), Event(Kind.TWEET, START, "1", "ana", text="late goal")]
        start += [Event(Kind.TWEET, START, "0", "cy", text="other news"), like(Kind.LIKE, "k", ref_id="0")]
        end = Event(Kind.TWEET, START + 2, "2", "ana", text="late goal again")
        results = Pipeline(SETTINGS).step(to_batch(parse_record(to_json(each))[0] for each in (*start, *events, end)))
        return results.counts.likes - results.counts.unlikes, results.tweets["surprise"][-1].as_py()

    liked, unliked = like(Kind.LIKE, "a", ref_id="1"), like(Kind.UNLIKE, "a")
    never, once = after(), after(liked)
    assert never[1] != once[1]
    assert after(liked, unliked, liked, unliked) == after(liked, like(Kind.UNLIKE, "", ref_id="1")) == never
    assert after(liked, unliked, like(Kind.LIKE, "b", ref_id="1"), unliked) == once


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """One account is hidden, one is not, and one has not been looked up."""
    events = [*spread("ana", "quince", 0), *spread("bo", "damson", 10), *spread("cy", "medlar", 20)]
    events += [profile(ANA, 30, "ana.example", hidden=1), profile(BO, 30, "bo.example")]
    pipeline, history = played(events, tmp_path_factory.mktemp("three") / "history")
    return pipeline.snapshot(), history


def fruit_in(text):
    return [word for word in ("quince", "damson", "medlar") if f'"text":"{word}"' in text]


def test_what_lasts_also_leaves_out_those_who_were_not_looked_up(three):
    snapshot, history = three
    assert fruit_in(report(snapshot, history)) == fruit_in(report(snapshot)) == ["damson"]
    assert [alert.user for alert in hiding.for_metrics(snapshot).firing] == ["", "bo.example", ""]


def test_a_search_waits_for_look_ups_and_shows_nobody_who_has_had_none(tmp_path):
    first = Lookups(AppView()).take_answers([])  # all that a run has while the AppView is down
    events = [*spread("ana", "quince", 0), *spread("bo", "damson", 10)]
    pipeline, history = played([msgspec.structs.replace(first[0], time=START), *events], tmp_path / "history")
    snapshot = pipeline.snapshot()
    assert fruit_in(report(snapshot)) == []

    def answer(_):
        batch = to_batch([profile(ANA, 30, "ana.example", hidden=1), profile(BO, 30, "bo.example")])
        threading.Timer(
            0.3, history.profiles.add, [[batch.append_column("user_key", pa.array(user_keys(batch["user"])))]]
        ).start()

    with Server(("127.0.0.1", 0), lambda: snapshot, history) as server:
        for server.showing.on_screen, shown in (None, []), (answer, ["damson"]):
            with urllib.request.urlopen(server.url + "/api/search") as found:
                assert fruit_in(found.read().decode()) == shown


@pytest.mark.parametrize("token", ["", "a-token-that-is-long-enough-to-be-accepted"])
def test_only_somebody_who_is_signed_in_sees_a_hidden_account(three, token, monkeypatch):
    def get(path):
        request = urllib.request.Request(server.url + path, headers={"Authorization": f"Bearer {token}"})
        with urllib.request.urlopen(request) as answer:
            return answer.read().decode()

    if token:
        monkeypatch.setenv("WOWCAST_ACCESS_TOKEN", token)
    snapshot, history = three
    with Server(("127.0.0.1", 0), lambda: snapshot, history) as server:
        for path in "/api/snapshot", "/api/search":
            assert fruit_in(get(path)) == ["quince"] * bool(token) + ["damson"] + ["medlar"] * bool(token)
            assert ("ana.example" in get(path)) == (ANA + "/" in get(path)) == bool(token)
        assert json.loads(get("/api/search"))["total"] == 3
        assert fruit_in(get("/api/search?q=medlar")) == ["medlar"] * bool(token)
        assert "ana.example" not in get("/metrics") + get("/report.html")
