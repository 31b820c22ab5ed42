"""What is asked of the AppView, and what its answers become."""

import asyncio
import time
from contextlib import contextmanager

import live_servers as fake
import pytest
from live_servers import REPOST, START, Listened, post, reaction, uri
from wowcast.agents.watchlists.selecting import interest
from wowcast.agents.watchlists.watchlist import Watchlist
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats import parse_record
from wowcast.streams.formats.native import to_json
from wowcast.streams.live import appview, curation
from wowcast.streams.live import source as live
from wowcast.streams.live.bluesky import Jetstream
from wowcast.streams.live.lookups import Lookups
from wowcast.streams.live.selection import Selection


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(live, "_CHUNK_SECONDS", 0.03)
    monkeypatch.setattr(appview, "_STALL_SECONDS", 0.3)
    monkeypatch.setattr(appview, "_PAGE_SECONDS", 0)


def watching(*queries):
    return interest((), [Watchlist(name=str(n), query=query) for n, query in enumerate(queries)])


@contextmanager
def feed(log, server, *queries, followers=0):
    """Gives a source that has `told` and `waits`."""
    told, waits = [], []

    async def sleep(seconds):
        waits.append(seconds)
        await asyncio.sleep(0.02)

    with fake.Jetstream(log).running(2) as url, server.running() as address:
        lookups = Lookups(appview.AppView(address, followers), told.append)
        source = live.LiveSource(
            Jetstream([url]), curation.Curation(watching(*queries), Selection(), lookups, (), sleep)
        )
        source.told, source.waits = told, waits
        yield source


def of_kind(heard, kind):
    return [event for event in heard.events if event.kind == kind and event.user != appview.ACCOUNT]


def reposts(author, count, first=0):
    return [reaction(REPOST, f"fan{n}", author, 1) for n in range(first, first + count)]


def test_only_what_rises_is_asked_for_once_in_batches_and_politely():
    authors = [f"a{n}" for n in range(200)]
    log = [post("quiet", 1, "hello"), *reposts("quiet", 1)]
    log += [entry for author in authors for entry in (post(author, 1, "hi"), *reposts(author, 3))]
    with feed(log, server := fake.AppView()) as source:
        heard = Listened(source, lambda heard: len({event.user for event in of_kind(heard, Kind.PROFILE)}) == 200)
    assert sorted(server.asked("getProfiles")) == sorted(f"did:plc:{author}" for author in authors)
    times = [request[0] for request in server.requests]
    assert len(times) < 15 and times[-1] - times[0] > 0.9
    assert [event.time for event in heard.events] == sorted(event.time for event in heard.events)


@pytest.mark.parametrize("queries", [[], ["recount"], ["from:ana.example"]])
def test_a_post_from_before_the_run_gets_its_text_and_may_match(queries):
    log = [*reposts("ana", 6), *reposts("bo", 6)]
    earlier = [post("ana", 1, "A recount", langs=["en"]), post("bo", 1, "lunch")]

    def enough(heard):
        if of_kind(heard, Kind.TEXT) and len(log) == 12:
            log.extend(reposts("ana", 1, first=6))
        return any(event.user == "did:plc:fan6" for event in heard.events)

    with feed(log, fake.AppView(posts=earlier), *queries) as source:
        heard = Listened(source, enough)
    retweets = of_kind(heard, Kind.RETWEET)
    assert len(retweets) == (7 if queries else 13)
    last = retweets[-1]
    assert (last.text, last.ref_handle, last.ref_time, last.lang) == ("A recount", "ana.example", START - 600, "en")
    for event in [*of_kind(heard, Kind.PROFILE), last]:
        assert str(to_batch(parse_record(to_json(event))).to_pylist()) == str(to_batch([event]).to_pylist())


def test_followers_are_fetched_up_to_the_limit_and_a_wrong_handle_is_named():
    server = fake.AppView(followers={name: [f"fan{n}" for n in range(400)] for name in ("ana", "bo")}, gone=["cy"])
    queries = "from:@Ana.example OR from:cy.example OR from:di", "goal -from:bo.example"
    with feed([post("bo", 1, "goal"), post("ana", 1, "hi")], server, *queries, followers=250) as source:
        heard = Listened(source, lambda heard: len(of_kind(heard, Kind.FOLLOW)) >= 250)
    assert heard.texts == ["hi"] and of_kind(heard, Kind.TWEET)[0].followers == 400
    assert server.asked("getFollowers") == ["did:plc:ana"] * 3
    assert {(event.user, event.ref_user) for event in of_kind(heard, Kind.FOLLOW)} == {
        (f"did:plc:fan{n}", "did:plc:ana") for n in range(250)
    }
    assert sorted(line.split("'")[1] for line in source.told) == ["cy.example", "di"]


def test_while_the_appview_is_down_all_else_goes_on_and_nothing_watched_is_lost(monkeypatch):
    monkeypatch.setattr(curation, "_FINDING_SECONDS", 0)
    log = [post("ana", 1, "I concede"), post("ana", 2, "oops"), fake.commit("ana", fake.POST, 2), *reposts("ana", 2)]
    server = fake.AppView([429, "stall", "nonsense", 404, 503, 503, 503, 503])
    with feed([*log, post("bo", 1, "goal")], server, "goal OR from:ana.example") as source:
        heard = Listened(source, fake.until("I concede"))
    assert heard.texts == ["goal", "I concede"] and len(of_kind(heard, Kind.RETWEET)) == 2
    assert source.waits == [1, 2, 4, 8, 16, 32, 60, 60] and heard.problems == [] and len(source.told) == 2


def test_a_handle_that_somebody_else_claims_selects_nothing():
    log = [fake.identity("mal", "ana.example"), post("mal", 1, "I concede"), post("ana", 1, "We fight on")]
    with feed(log, fake.AppView(), "from:ana.example") as source:
        assert Listened(source, fake.until("We fight on")).texts == ["We fight on"]


def test_an_answer_about_an_account_that_has_just_closed_is_dropped():
    log = [post("ana", 1, "hi"), *reposts("ana", 3), fake.closed_account("ana"), post("bo", 1, "hi"), *reposts("bo", 3)]
    with feed(log, fake.AppView(["stall"])) as source:
        heard = Listened(source, lambda heard: of_kind(heard, Kind.PROFILE))
    assert [event.handle for event in of_kind(heard, Kind.PROFILE)] == ["bo.example"]


def test_with_no_appview_handles_and_labels_come_from_the_stream():
    labels = {"$type": "com.atproto.label.defs#selfLabels", "values": [{"val": fake.HIDE}]}
    log = [fake.identity("ana", "ana.example"), fake.commit("ana", fake.PROFILE, "self", labels=labels)]
    log += [fake.identity("bo", "bo.example"), post("bo", 1, "no"), post("ana", 1, "yes")]
    with fake.Jetstream(log).running(1) as url:
        chosen = curation.Curation(watching("from:ana.example"), Selection(), Lookups())
        profile, tweet = Listened(live.LiveSource(Jetstream([url]), chosen), fake.until("yes")).events
    assert (profile.kind, profile.hidden, profile.handle, tweet.handle) == (Kind.PROFILE, 1, *["ana.example"] * 2)


@pytest.mark.parametrize(
    ("queries", "expected"),
    [
        (["lang:pt"], [True, False]),
        (["gol lang:en", "domain:news.example"], [False, True]),
        (["gol topic:3", "-topic:1 lang:de"], [True, False]),
        (["gol", ""], None),
    ],
)
def test_what_the_watchlists_select(queries, expected):
    posts = [
        Event(Kind.TWEET, time.time(), uri("ana", 1), "ana", text="gol", lang="pt-BR"),
        Event(Kind.TWEET, time.time(), uri("bo", 1), "bo", text="goal", links=("https://news.example/1",)),
    ]
    matches = watching(*queries).matches
    assert (matches and matches(posts)) == expected
