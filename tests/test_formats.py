import bz2
import gzip
import json
import lzma
import math
from datetime import UTC, datetime

import archives as made
import pytest
from archives import FILES, POSTED, RETWEET_ID, SHARED, TEXT, TWEET_ID, comparable, jetstream, lines, read, tweet
from hypothesis import given, settings
from hypothesis import strategies as st
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats import Parser, Unreadable, parse_record
from wowcast.streams.formats.native import to_json
from wowcast.streams.formats.native_blocks import read_block
from wowcast.streams.formats.times import seconds
from wowcast.streams.source import Chunk
from wowcast.streams.survey import survey


def parse(record):
    return parse_record(json.dumps(record).encode())


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_exchange(name, saved):
    format, content = FILES[name]
    archive = Archive([saved(content)])
    original, retweet = made.events_of(archive.read())
    assert list(archive.files[0].context.formats) == [format]
    assert (original.kind, original.time, original.id, original.user) == (Kind.TWEET, POSTED, TWEET_ID, "11")
    assert (retweet.kind, retweet.time, retweet.id, retweet.user) == (Kind.RETWEET, SHARED, RETWEET_ID, "22")
    assert (retweet.ref_id, retweet.ref_user, retweet.ref_time) == (TWEET_ID, "11", POSTED)
    assert original.text == retweet.text == TEXT
    assert original.mentions in (("33",), ("Cy_3",))
    assert retweet.ref_count == (9 if name == "v2 stream" else -1)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", ["v1 lines", "v1 array", "tags"])
def test_compression_is_recognised_by_content(name, compress, saved):
    content = FILES[name][1]
    assert comparable(read(saved(compress(content)))[0]) == comparable(read(saved(content))[0])


def test_only_a_live_capture_gives_the_count_of_retweets():
    (event,) = parse(made.V1_RETWEET | {"timestamp_ms": f"{SHARED}250"})
    assert (event.time, event.ref_count, event.followers, event.ref_followers) == (SHARED + 0.25, 9, 7, 120)
    assert (event.handle, event.ref_handle) == ("bo", "Ana_1")


def test_limit_notices_are_running_totals_of_a_connection():
    parser = Parser()
    for notice in (*({"limit": {"track": n}} for n in (10, 30, 28, 40, 3)), {"disconnect": {"code": 7}}):
        assert parser.parse(json.dumps(notice).encode()) == []
    assert (parser.context.missed, parser.context.gaps) == (43, 1)


def test_an_edit_is_the_same_tweet():
    assert parse({"data": made.V2_TWEET | {"id": "2", "edit_history_tweet_ids": ["1", "2"]}})[0].id == "1"


def test_a_retweet_whose_original_is_not_included_still_names_it():
    (event,) = parse({"data": made.V2_RETWEET, "includes": {"users": made.V2_USERS}})
    assert (event.ref_id, event.ref_user, event.ref_handle, event.text[:12]) == (TWEET_ID, "11", "Ana_1", TEXT[:12])


def test_a_bad_tweet_does_not_cost_its_page(saved):
    events, rejects = read(saved(lines({"data": [made.V2_TWEET, made.V2_RETWEET | {"created_at": "soon"}]})))
    assert [event.id for event in events] == [TWEET_ID]
    assert "1 of the page's 2" in rejects[0].reason


@pytest.mark.parametrize("version", [1, 2])
def test_jetstream(version):
    post = "at://did:plc:ana/app.bsky.feed.post/p"
    facets = [{"features": [{"did": "did:plc:cy"}, {"uri": "https://example.com"}]}]
    frames = [
        jetstream("feed.post", "p", {"text": "a &amp; b", "facets": facets}, "did:plc:ana", version),
        jetstream("feed.repost", "r", {"subject": {"uri": post}}, version=version),
        jetstream("feed.like", "l", {"subject": {"uri": post}}, version=version),
        jetstream("graph.follow", "f", {"subject": "did:plc:ana"}, version=version),
        jetstream("graph.follow", "f", version=version),
        jetstream("graph.follow", "never seen", version=version),
        jetstream("graph.block", "b", {"subject": 1}, version=version),
        jetstream("feed.post", "p", None, "did:plc:ana", version),
    ]
    account = {"did": "did:plc:bo", "account": {"status": "deleted"}}
    frames.append(
        account | {"time_us": POSTED * 10**6}
        if version == 1
        else {"$type": "message", "payload": account | {"$type": "x#account", "time": made.ISO[0]}}
    )
    parser, bo = Parser(), {"time": POSTED, "user": "did:plc:bo"}
    events = [event for line in lines(*frames).splitlines() for event in parser.parse(line)]
    assert comparable(events) == comparable(
        [
            Event(
                Kind.TWEET,
                POSTED,
                post,
                "did:plc:ana",
                text="a &amp; b",
                mentions=("did:plc:cy",),
                links=("https://example.com",),
            ),
            Event(Kind.RETWEET, id="at://did:plc:bo/app.bsky.feed.repost/r", ref_id=post, ref_user="did:plc:ana", **bo),
            Event(Kind.LIKE, id="at://did:plc:bo/app.bsky.feed.like/l", ref_id=post, ref_user="did:plc:ana", **bo),
            Event(Kind.FOLLOW, ref_user="did:plc:ana", **bo),
            Event(Kind.UNFOLLOW, ref_user="did:plc:ana", **bo),
            Event(Kind.DELETE, POSTED, user="did:plc:ana", ref_id=post),
            Event(Kind.ERASE, **bo),
        ]
    )


def test_mastodon():
    (toot,), (boost,) = parse(made.TOOT), parse(made.BOOST)
    assert toot.text == boost.text == "Fish & #chips\n1 < 2\nBye"
    assert (toot.user, toot.mentions) == ("ana@one.example", ("cy@two.example",))
    assert (boost.kind, boost.user, boost.ref_id, boost.ref_user) == (
        Kind.RETWEET,
        "bo@two.example",
        toot.id,
        toot.user,
    )
    assert parse(made.TOOT | {"visibility": "direct"}) == []


def test_an_account_archive_gives_its_tweets_and_nothing_private(saved, tmp_path):
    def part(name, content):
        saved(f"window.YTD.{name}.part0 = {json.dumps([content], indent=2)}".encode(), f"{name}.js")

    part("tweets", made.OWN_TWEET)
    part("deleted_tweets", {"tweet": made.OWN_TWEET["tweet"] | {"id_str": "5"}})
    part("account", {"account": {"username": "bo", "accountId": "22"}})
    (event,), rejects = read(tmp_path)
    assert (event.kind, event.user, event.handle, event.ref_user, rejects) == (Kind.RETWEET, "22", "bo", "Ana_1", [])


def test_parquet_timestamps_and_lists(saved):
    row = {
        "id": 5,
        "created_at": datetime.fromtimestamp(POSTED, UTC),
        "author": "ana",
        "text": "hi",
        "mentions": ["bo"],
    }
    assert comparable(read(saved(made.parquet([row])))[0]) == comparable(
        [Event(Kind.TWEET, POSTED, "5", "ana", text="hi", mentions=("bo",))]
    )


def test_half_an_emoji_is_replaced(saved):
    events, _ = read(saved(lines(tweet(1, text="cut \ud83d"), tweet(2, text="\udc1f \\ud83d 🐟"))))
    assert [event.text for event in events] == ["cut \ufffd", "\ufffd \\ud83d 🐟"]


def test_mentions_default_to_those_in_the_text():
    text = "@bo, (@Cy_3) me@example.com example.com/@di @ana你好"
    assert parse(tweet(1, text=text))[0].mentions == ("bo", "Cy_3", "ana")
    assert parse(tweet(1, text=text, mentions=[]))[0].mentions == ()


def test_a_recorded_event_reads_back_the_same():
    events = [
        Event(Kind.TWEET, 1.5, "1", "11", "ana", "&amp; <&> @bo", 0, ("22",)),
        Event(Kind.TWEET, 1.5, "1", "11"),
        Event(Kind.RETWEET, 2.0, "2", "22", "bo", "&lt;", 3, (), "1", "11", "ana", 1.5, 4, 5),
        Event(Kind.RETWEET, 2.0, "2", "22", ref_id="1"),
        Event(Kind.TWEET, 1.5, "1", "11", reply_to="7", quote_of="8", links=("https://a.example",), lang="en"),
        Event(Kind.RETWEET, 2.0, "2", "22", ref_id="1", reply_to="7", links=("https://a.example",), client="Q & A"),
        Event(Kind.UNRETWEET, 3.0, user="22", ref_id="1"),
        Event(Kind.LIKE, 3.0, user="22", ref_id="1", ref_user="11"),
        Event(Kind.FOLLOW, user="22", ref_user="11"),
        Event(Kind.UNFOLLOW, 4.0, user="22", ref_user="11"),
        Event(Kind.DELETE, ref_id="1"),
        Event(Kind.ERASE, 5.0, user="22"),
        Event(Kind.TICK, 6.0),
    ]
    assert comparable(parse_record(to_json(event))[0] for event in events) == comparable(events)


@pytest.mark.parametrize(
    "spelling",
    [
        *(POSTED * unit for unit in (1, 10**3, 10**6, 10**9)),
        "1600000000,0",
        "1,600,000,000",
        "2020-09-13T14:26:40+02:00",
        "2020-09-13 12:26:40 UTC",
        "2020/09/13 12:26:40",
        "13.09.2020 12:26:40",
        "13.9.20, 12:26:40",
        "Sun Sep 13 12:26:40 +0000 2020",
        "Sun Sep 13 05:26:40 PDT 2020",
        "2020-09-13 14:26:40 CEST",
        "Sun, 13 Sep 2020 12:26:40 GMT",
        "Sep 13, 2020 8:26:40 AM EDT",
        "13 September 2020 14:26:40 GMT+2",
    ],
)
def test_spellings_of_a_time(spelling):
    assert seconds(spelling) == POSTED


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/02/2020 10:00", "day or the month"),
        ("2020-09-13", "time of day"),
        ("Sep 13 12:26", "time of day"),
        ("12:26:40", "time of day"),
        ("2020-09-13 12:26:40 IST", "zone"),
        ("1.6E+09", "neither"),
        ("9999-01-01T00:00:00Z", "2100"),
        (-1, "1970"),
        (math.inf, "2100"),
    ],
)
def test_a_doubtful_time_is_refused(spelling, cause):
    with pytest.raises(Unreadable, match=cause):
        seconds(spelling)


@pytest.mark.parametrize("value", [1.2e18, "1.2E+18", "1,2E+18", "1200000000000000000.0"])
def test_a_rounded_id_is_refused(value):
    with pytest.raises(Unreadable, match="rounded"):
        parse(tweet(1) | {"id": value})


_NAMES = st.sampled_from(["1", "ana", "did:plc:a", "é"] * 8 + ["", " a", "@a", "1.2E+18", "1.0", "a" * 600, 7, None])
_TIMES = st.sampled_from([0, 5, 1.6e9] * 10 + [-1, 1.6e12, 1e30, "1600000000", None])
_TEXTS = st.sampled_from(["", "a", "@bo &amp;lt; é🐟"] * 10 + ["\ud83d", "\udc1f", "a" * 30_001, None])
_DETAILS = {
    "reply_to": _NAMES,
    "quote_of": _NAMES,
    "links": st.sampled_from([[], ["https://a.example", "b"]] * 5 + [[None], "a", None]),
    "lang": st.sampled_from(["en", "pt-BR", ""] * 4 + ["und", None]),
}
_ORIGINALS = st.fixed_dictionaries({"id": _NAMES, "user": _NAMES}, optional={"time": _TIMES, "text": _TEXTS} | _DETAILS)
_NATIVE = st.fixed_dictionaries(
    {"id": _NAMES, "user": _NAMES, "time": _TIMES, "text": _TEXTS},
    optional={
        "followers": st.sampled_from([0, 9, -5, 2**40, None]),
        "mentions": st.lists(_NAMES, max_size=2),
        "retweet_of": _ORIGINALS,
        "client": st.sampled_from(["Web", "Q & A"] * 5 + ["<a>Web</a>", " Web", None]),
        **_DETAILS,
    },
)


def test_the_short_cut_for_native_blocks_agrees_with_the_definition():
    taken = []

    @settings(max_examples=400)
    @given(st.lists(_NATIVE, min_size=1, max_size=3))
    def check(records):
        if (batch := read_block(lines(*records), len(records))) is not None:
            batch.validate(full=True)
            slow = to_batch(event for record in records for event in parse(record))
            assert comparable(made.events_of([Chunk(batch, "")])) == comparable(made.events_of([Chunk(slow, "")]))
            taken.append(records)

    check()
    assert len(taken) > 40
    assert any("client" in record for records in taken for record in records)


SAMPLES = {
    "formats/twitter_v1/lines.json": (71, 0),
    "formats/twitter_v1/problem_1_submission.txt": (14, 2),
    "formats/twitter_v2_pages/brexit.jsonl": (33, 67),
    "formats/twitter_v2_pages/noflat.jsonl": (53, 47),
    "formats/twitter_v2_flat": (53, 47),
    "formats/twitter_v2_stream": (7, 0),
    "formats/twarc_csv": (33, 67),
    "formats/rtweet_csv": (97, 80),
    "formats/snscrape": (100, 0),
    "formats/bluesky_jetstream": (17, 15),
    "streams/uk-election2015.v1.jsonl.gz": (6718, 13270),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_real_samples_have_their_known_counts(sample, shared):
    found = survey(Archive([shared / sample]))
    assert (found.tweets, found.retweets) == SAMPLES[sample]
    assert found.rejected == ("v2_stream" in sample)


def test_real_pages_and_their_flattened_form_give_the_same_events(shared):
    pages, flat = (read(shared / "formats" / path)[0] for path in ("twitter_v2_pages/noflat.jsonl", "twitter_v2_flat"))
    assert comparable(pages) == comparable(flat)


def test_real_pages_and_their_csv_give_the_same_events(shared):
    pages, table = (read(shared / "formats" / path)[0] for path in ("twitter_v2_pages/brexit.jsonl", "twarc_csv"))
    # The CSV has no column for the followers of a retweet's author, nor for the ids of mentioned accounts.
    accounts = {event.user for event in pages} | {event.ref_user for event in pages}
    for event in pages + table:
        event.ref_followers, event.mentions = -1, tuple(user in accounts and user for user in event.mentions)
        if event.kind == Kind.RETWEET:  # its row has the retweet's own links, and not all of the original's
            event.reply_to, event.quote_of, event.links = "", "", ()
    assert comparable(pages) == comparable(table)


def test_formats_and_keys_may_change_from_line_to_line(saved):
    flat = {"id": 1, "created": POSTED, "author": "ana", "text": "hello"}
    nested = {"id": 4, "created": POSTED, "user": {"name": "Di", "screen_name": "di"}, "text": "hi", '"': 0}
    events, rejects = read(
        saved(lines(flat, flat | {"id": 2, "retweet_of": 1}, tweet(3, POSTED), nested, made.V1_TWEET))
    )
    assert [(event.user, event.ref_id) for event in events] == [
        ("ana", ""),
        ("ana", "1"),
        ("ana", ""),
        ("di", ""),
        ("11", ""),
    ]
    assert rejects == []
