import asyncio
import random

import live_servers as fake
import msgspec
import pytest
from live_servers import FOLLOW, LIKE, POST, REPOST, START, Listened, Waits, commit, post, reaction, until, uri
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.streams.errors import UserError
from wowcast.streams.events import Kind, to_batch
from wowcast.streams.live import selection
from wowcast.streams.live import source as live
from wowcast.streams.live.bluesky import Jetstream
from wowcast.streams.live.selection import Selection, erase_follows, memory_in

TEXTS = [f"post {n}" for n in range(200)]
LOG = [post("ana", n, text) for n, text in enumerate(TEXTS)]
END = post("zoe", "end", "goal end")
pytestmark = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(live, "_CHUNK_SECONDS", 0.02)


def source(*urls, match=(), state=None, stall=30, waits=None, record=None):
    chosen = Selection(match, state and memory_in(state))
    return live.LiveSource(Jetstream(urls, stall), chosen, record, Waits() if waits is None else waits)


def heard_from(log, version, script=(), enough=None, cursor="", **options):
    with fake.Jetstream(log, script).running(version) as url:
        return Listened(source(url, **options), enough or until(log[-1]["commit"]["record"]["text"]), cursor)


def test_every_kind_of_event_arrives_at_the_servers_time(version):
    log = [
        post("ana", 1, "goal"),
        reaction(REPOST, "bo", "ana", 1),
        reaction(LIKE, "cy", "ana", 1),
        commit("bo", FOLLOW, "f", subject="did:plc:ana"),
        commit("bo", FOLLOW, "f"),
        commit("ana", POST, 1),
        fake.closed_account("cy"),
        commit("bo", FOLLOW, "never seen"),
        END,
    ]
    heard = heard_from(log, version)
    assert [(event.kind, event.time - START) for event in heard.events] == [*((n, n) for n in range(7)), (0, 8)]
    assert [event.ref_user for event in heard.events[1:5]] == ["did:plc:ana"] * 4
    assert (heard.ticks[-1], heard.gaps, heard.reasons) == (START + 8, 0, [])


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_to_drops_repeats_and_disorder(version, seed):
    chance = random.Random(seed)

    def mangle(frames):
        order = sorted(range(len(frames)), key=lambda n: n and n + chance.uniform(0, 8))
        return [frames[n] for n in order[: chance.randint(25, 50)] for _ in range(chance.randint(1, 2))]

    script = [(mangle, chance.choice(["drop", "close", "too slow"])) for _ in range(4)]
    with fake.Jetstream(LOG, script, step=0.2).running(version) as url:
        heard = Listened(source(url), lambda heard: set(heard.texts) == set(TEXTS))
    assert heard.gaps == 4
    assert heard.reasons == []


def test_a_server_that_always_drops_within_the_overlap_is_got_past(version):
    with fake.Jetstream(LOG[:30], [(lambda frames: frames[:5], "close")] * 99, step=0.001).running(version) as url:
        assert set(Listened(source(url), until("post 29")).texts) == set(TEXTS[:30])


def test_pings_do_not_hide_a_stall_and_time_waits_for_the_feed(version):
    async def slowly(_):
        await asyncio.sleep(0.2)

    heard = heard_from(LOG[:20], version, [(lambda frames: frames[:10], "stall")], stall=0.5, waits=slowly)
    assert set(heard.texts) == set(TEXTS[:20])
    assert "went silent" in heard.problems[0]
    assert {tick for tick, chunk in zip(heard.ticks, heard.chunks, strict=True) if chunk.problem} == {START + 9}
    assert heard.chunks[-1].problem == ""


def test_a_stored_cursor_resumes_on_the_same_server_and_on_another(version):
    server = fake.Jetstream(LOG[:10])
    with server.running(version) as url:
        cursor = Listened(source(url), until("post 9")).chunks[-1].cursor
        server.log = LOG[:20]
        assert Listened(source(url), until("post 19"), cursor).texts == TEXTS[7:20]
        assert server.requests[-1]["cursor"] == {1: f"{START + 7}000000", 2: "8"}[version]
        other = fake.Jetstream(LOG[:20])
        with other.running(2) as elsewhere:
            assert Listened(source(elsewhere), until("post 19"), cursor).texts == TEXTS[7:20]
        assert other.requests[0]["cursor"] == f"{START + 7}000000"


@pytest.mark.parametrize("clamps", [True, False])
def test_a_cursor_that_is_too_old_is_a_counted_gap(version, clamps):
    server = fake.Jetstream(LOG[:10], clamps=clamps)
    with server.running(version) as url:
        cursor = Listened(source(url), until("post 9")).chunks[-1].cursor
        server.log, server.floor = LOG, 190
        heard = Listened(source(url), until("post 199"), cursor)
    assert (heard.texts, heard.gaps) == (TEXTS[190:], 1)


@pytest.mark.parametrize("status", [400, 401])
def test_a_refusal_ends_the_run_unless_another_server_will_do(version, status):
    with fake.Jetstream(LOG, [status] * 2).running(version) as bad, fake.Jetstream([END]).running(1) as good:
        with pytest.raises(UserError, match=f"refused the connection: HTTP {status}"):
            Listened(source(bad))
        assert Listened(source(bad, good), until("goal end")).texts == ["goal end"]


def test_waits_grow_while_the_server_is_busy(version):
    waits = Waits()
    heard_from([END], version, [503] * 9, waits=waits)
    heard_from([END], version, [429], waits=waits)
    assert waits == [0.5, 1, 2, 4, 8, 16, 32, 60, 60, 30]


def test_mangled_frames_are_counted_and_not_kept(version):
    junk = ["", "[1]", '{"time_us": "private words"}', "[" * 5000]
    heard = heard_from([END], version, [(lambda frames: junk + frames, "stall")])
    assert len(heard.reasons) == 4
    assert "private" not in repr([chunk.rejects for chunk in heard.chunks])


def test_a_frame_too_large_to_receive_is_skipped(version):
    heard = heard_from([END], version, [(lambda _: ["x" * 5_000_000], "stall")] * 2)
    assert "skips to now" in heard.reasons[0]
    assert heard.gaps >= 1


def test_one_absurd_time_moves_neither_the_clock_nor_the_cursor(version):
    log = [*LOG[:5], LOG[5] | {"at": 4_000_000_000}, *LOG[6:20]]
    heard = heard_from(log, version, [(lambda frames: frames[:6], "close")])
    assert set(heard.texts) == set(TEXTS[:20])
    assert max(event.time for event in heard.events) == heard.ticks[-1] == START + 19


def test_a_filter_lets_through_all_that_concerns_a_matched_post(version):
    wanted = [
        reaction(REPOST, "early", "ana", 1),
        post("ana", 1, "What a #GOAL!"),
        reaction(REPOST, "bo", "ana", 1),
        reaction(LIKE, "cy", "ana", 1),
        commit("di", FOLLOW, "f", subject="did:plc:ana"),
        commit("ana", POST, 1),
        fake.closed_account("di"),
    ]
    others = [
        post("ed", 2, "goalkeeper"),
        reaction(REPOST, "bo", "ed", 2),
        reaction(LIKE, "cy", "ed", 2),
        commit("fay", FOLLOW, "g", subject="did:plc:ed"),
        commit("fay", FOLLOW, "g"),
        commit("ed", POST, 2),
        fake.closed_account("ed"),
    ]
    log = [entry for pair in zip(wanted, others, strict=True) for entry in pair]
    heard = heard_from([*log, END], version, match=["goal"])
    assert [event.user[8:] for event in heard.events] == ["ana", "early", "bo", "cy", "di", "ana", "di", "zoe"]


def test_matched_posts_and_follows_are_remembered_by_the_next_run(version, tmp_path):
    before = [post("ana", 1, "goal"), commit("bo", FOLLOW, "f", subject="did:plc:ana"), *LOG[2:6], END]
    after = [reaction(REPOST, "cy", "ana", 1), commit("bo", FOLLOW, "f"), commit("ana", POST, 1), commit("ed", POST, 2)]
    log, options = [*before, *after, post("zoe", 2, "goal again")], {"match": ["goal"]}
    cursor = heard_from(before, version, state=tmp_path, **options).chunks[-1].cursor

    def kinds(**more):
        return [event.kind for event in heard_from(log, version, cursor=cursor, **options, **more).events][1:-1]

    assert kinds(state=tmp_path) == [Kind.RETWEET, Kind.UNFOLLOW, Kind.DELETE]
    assert kinds(state=None) == [Kind.DELETE, Kind.DELETE]  # with no memory, any delete might be of a matched post
    assert b"did:plc:ana" in memory_in(tmp_path).read_bytes()
    erase_follows(tmp_path, "did:plc:ana")
    assert b"did:plc:ana" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


def test_a_full_memory_misses_no_delete(version, monkeypatch):
    monkeypatch.setattr(selection, "MAX_KEYS", 4)
    monkeypatch.setattr(live, "_CHUNK_MESSAGES", 1)
    heard = heard_from([*LOG[:10], commit("ana", POST, 0), END], version, match=["post", "goal"])
    assert heard.events[-2].ref_id == uri("ana", 0)


def shown_after(log, version):
    """The alerts of a live run, and all that it then shows."""
    pipeline = Pipeline(Settings(viral=3, max_users=1024, max_tweets=1024))
    alerts = pipeline.step(to_batch(heard_from([*log, END], version, match=["goal"]).events)).alerts
    return alerts, msgspec.json.encode(pipeline.snapshot()).decode()


@pytest.mark.parametrize("status", ["deactivated", "suspended", "takendown", None])
def test_an_account_that_is_not_active_leaves_the_display(version, status):
    log = [post("ana", 1, "goal of the season"), *(reaction(REPOST, f"fan{n}", "ana", 1) for n in range(5))]
    notices = [{"did": "did:plc:ana", "account": {"active": active, "status": status}} for active in (True, False)]
    still, gone = (shown_after([*log, notice], version)[1] for notice in notices)
    assert "of the season" in still and "of the season" not in gone and "did:plc:ana" not in gone


def test_an_author_who_reposts_and_takes_it_back_raises_no_alert(version):
    log = [post("ana", 1, "goal")]
    for n in range(10):
        log += [commit("ana", REPOST, n, subject={"uri": uri("ana", 1)}), commit("ana", REPOST, n)]
    alerts, shown = shown_after(log, version)
    assert alerts == [] and '"unretweets":10' in shown
