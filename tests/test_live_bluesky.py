import asyncio
import random
import time

import live_servers as fake
import msgspec
import pytest
from live_servers import FOLLOW, LIKE, POST, REPOST, START, Listened, Waits, commit, post, reaction, until, uri
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.watchlists.selecting import interest
from wowcast.streams.errors import UserError
from wowcast.streams.events import Kind, to_batch
from wowcast.streams.live import selection
from wowcast.streams.live import source as live
from wowcast.streams.live.bluesky import Jetstream
from wowcast.streams.live.curation import Curation
from wowcast.streams.live.lookups import Lookups
from wowcast.streams.live.selection import Selection, erase_follows, memory_in

TEXTS = [f"post {n}" for n in range(200)]
LOG = [post("ana", n, text) for n, text in enumerate(TEXTS)]
END = post("zoe", "end", "goal end")
pytestmark = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(live, "_CHUNK_SECONDS", 0.02)


def source(*urls, match=(), state=None, stall=30, waits=None, record=None, since=0):
    chosen = Curation(interest(match), Selection(state and memory_in(state)), Lookups())
    return live.LiveSource(Jetstream(urls, stall, since), chosen, record, Waits() if waits is None else waits)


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
        other = fake.Jetstream(LOG[:20], segment=100)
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
    server = fake.Jetstream([END], [(lambda _: ["x" * 5_000_000], "stall")] * 2)
    server.dictionary = None
    with server.running(version) as url:
        heard = Listened(source(url), until("goal end"))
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


def test_what_is_sent_again_after_a_resync_or_imported_is_not_news(version):
    old = [post("ana", 1, "old"), reaction(REPOST, "ana", "bo", 1), reaction(LIKE, "ana", "bo", 1)]
    log = [
        *fake.resync("ana", *old),
        post("ana", 2, "new"),
        post("bo", 3, "imported", createdAt="2014-06-01T12:00:00Z"),
        post("bo", 4, "from a clock that was never set", createdAt="1970-01-02T00:00:00Z"),
        post("bo", 5, "goal end", createdAt=fake.iso(START - 13 * 3600).replace("Z", "-12:00")),
    ]
    with fake.Jetstream(log).running(version) as url:
        heard = Listened(listened := source(url), until("goal end"))
    assert [event.text for event in heard.events] == ["new", "from a clock that was never set", "goal end"]
    assert listened.notes[0].startswith({1: "1 old", 2: "4 old"}[version])


def test_a_failover_in_the_middle_of_a_resync_brings_no_history(version):
    log = [*LOG[:3], *fake.resync("ana", *LOG[100:120]), END]
    failing = fake.Jetstream(log, [(lambda frames: frames[:3], "close"), 503])
    with failing.running(version) as first, fake.Jetstream(log, segment=100).running(2) as second:
        cursor = f"{START + 10} 0 elsewhere"
        assert Listened(source(second), until("goal end"), cursor).texts == ["goal end"]
        assert set(Listened(source(first, second), until("goal end")).texts) == {*TEXTS[:3], "goal end"}


def test_since_starts_in_the_past_and_pages_nobody_about_it(version):
    log = [*LOG[:100], END | {"at": time.time() + 30}]
    server = fake.Jetstream(log[:100], start=time.time() - 100, segment=1000)
    with server.running(version) as url:

        def enough(heard):
            server.log = log if "post 99" in heard.texts else server.log
            return "goal end" in heard.texts

        heard = Listened(source(url, since=10.9), enough)
    assert heard.texts[-10:] == [*TEXTS[91:100], "goal end"] and "post 89" not in heard.texts
    assert [chunk.past for chunk in heard.chunks if len(chunk.events) > 1][-2:] == [True, False]


def test_frames_are_compressed_where_the_server_can(version):
    server = fake.Jetstream(LOG[:5], [(list, "close")])

    def retire(heard):
        if "post 4" in heard.texts:
            server.dictionary, server.log = fake.dictionary(1), [*LOG[:5], END]
            server.script = []
        return "goal end" in heard.texts

    async def slowly(seconds):
        await asyncio.sleep(0.2 * bool(seconds))

    with server.running(version) as url:
        assert Listened(source(url, waits=slowly), retire).reasons == []
        asked = [int(request.get("zstdDictionary", 0)) for request in (server.requests[0], server.requests[-1])]
        assert asked == {1: [0, 0], 2: [fake.dictionary(n).dict_id for n in (0, 1)]}[version]
        server.dictionary = None
        assert len(Listened(source(url), until("goal end")).texts) == 6


def test_a_post_matches_on_its_card_and_tags_and_brings_its_quotes_and_replies(version):
    log = [
        fake.reply("early", "first", "ana", 1),
        post("ana", 1, "", embed=fake.card("Late goal", "It ends 2-1")),
        post("bo", 2, "yes", tags=["Goal"]),
        fake.quote("cy", "oh no", "ana", 1),
        fake.reply("di", "wrong", "bo", 2),
        reaction(REPOST, "ed", "cy", "qtana1"),
        fake.reply("fay", "a reply to a reply", "di", "rebo2"),
        fake.quote("gil", "about another", "zed", 9),
        END,
    ]
    heard = heard_from(log, version, match=["goal"])
    assert heard.texts == ["Late goal\nIt ends 2-1", "first", "yes\n#Goal", "oh no", "wrong", "goal end"]
    assert [(event.quote_of, event.reply_to) for event in heard.events[3:5]] == [
        (uri("ana", 1), ""),
        ("", uri("bo", 2)),
    ]
    assert heard.events[5].kind == Kind.RETWEET


def test_what_was_held_back_is_not_let_through_after_its_accounts_end(version):
    log = [fake.reply("bo", "regret", "ana", 1), fake.closed_account("bo"), post("ana", 1, "goal"), END]
    assert heard_from(log, version, match=["goal"]).texts == ["goal", "goal end"]


@pytest.mark.parametrize("match", [[], ["goal"]])
def test_edits_unlikes_and_the_repost_that_one_came_through_arrive(version, match):
    log = [
        post("ana", 1, "goal by Cole"),
        reaction(LIKE, "bo", "ana", 1),
        commit("bo", LIKE, "onana1"),
        reaction(REPOST, "cy", "ana", 1, via=fake.strong_ref("di", "r", REPOST)),
        fake.changed(post("ana", 1, "by Hale, sorry"), operation="update"),
        END,
    ]
    _, like, unlike, repost, edit, _ = heard_from(log, version, match=match).events
    assert (unlike.kind, unlike.id, repost.via) == (Kind.UNLIKE, like.id, uri("di", "r", REPOST))
    assert (edit.kind, edit.ref_id, edit.text) == (Kind.TEXT, uri("ana", 1), "by Hale, sorry")
