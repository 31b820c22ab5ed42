import gzip
import io
import json
import math
import random
import sys

import archives as made
import pyarrow as pa
import pytest
from archives import FILES, POSTED, comparable, events_of, lines, read, table, tweet
from hypothesis import given
from hypothesis import strategies as st
from wowcast.cli.main import main
from wowcast.streams import sorting
from wowcast.streams.archive import Archive
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats import blocks
from wowcast.streams.handles import Accounts

FOLLOWS = b"follower,followee\nbo,ana\ncy,ana\n"


def links(events):
    return [(event.user, event.ref_user) for event in events if event.kind == Kind.FOLLOW]


@given(st.lists(st.lists(st.sampled_from([math.nan, 1, 2, 3, 4, 5]), max_size=12), max_size=8), st.integers(0, 3000))
def test_sorting_is_stable_however_much_goes_to_disk(batches, run_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "RUN_BYTES", run_bytes)
        patch.setattr(sorting, "CHUNK_EVENTS", 5)
        sorter, everything = sorting.Sorter(), []
        for times in batches:
            events = [Event(Kind.TWEET, time, str(len(everything) + n)) for n, time in enumerate(times)]
            sorter.add(to_batch(events))
            everything += events
        chunks = list(sorter.sorted())
        sorter.close()
    everything.sort(key=lambda event: 0 if math.isnan(event.time) else event.time)
    assert [id for chunk in chunks for id in chunk["id"].to_pylist()] == [event.id for event in everything]
    assert all(len(chunk) == 5 for chunk in chunks[:-1])


def test_files_are_merged_in_time_order_with_ties_in_file_order(saved):
    events, _ = read(
        saved(lines(tweet(9), tweet(3, POSTED), tweet(2, POSTED))), saved(lines(tweet(5), tweet(1, POSTED)))
    )
    assert [event.id for event in events] == ["3", "2", "1", "5", "9"]


def test_every_cursor_resumes_exactly(saved, monkeypatch):
    monkeypatch.setattr(sorting, "CHUNK_EVENTS", 7)
    monkeypatch.setattr(sorting, "RUN_BYTES", 1)
    paths = [saved(lines(*(tweet(n) for n in range(start, 0, -2))) + b"oops\n") for start in (30, 29)]
    follows = saved(FOLLOWS + b"nobody\n")

    def whole(chunks):
        return comparable(events_of(chunks)), [reject for chunk in chunks for reject in chunk.rejects]

    archive = Archive(paths, follows)
    chunks = list(archive.read())
    assert (archive.total, len(whole(chunks)[0]), len(whole(chunks)[1])) == (32, 32, 3)
    for done, chunk in enumerate(chunks, 1):
        assert whole(chunks[:done] + list(Archive(paths, follows).read(chunk.cursor))) == whole(chunks)


def test_identity_goes_by_content(saved):
    one, copy, other = saved(lines(tweet(1))), saved(lines(tweet(1))), saved(lines(tweet(2)))
    assert Archive([one]).identity == Archive([copy]).identity != Archive([other]).identity
    assert Archive([one]).identity != Archive([one], saved(FOLLOWS)).identity


@pytest.mark.parametrize("indent", [None, 1])
def test_rejects_keep_their_lines_wherever_blocks_are_cut(indent, saved, monkeypatch):
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 150)
    monkeypatch.setattr(blocks, "BLOCK", 37 if indent else 301)
    records = [tweet(n, "never" if n % 17 == 0 else None, text='a "} \\') for n in range(1, 60)]
    path = saved(json.dumps(records, indent=indent).encode() if indent else lines(*records))
    events, rejects = read(path)
    assert [event.id for event in events] == [str(n) for n in range(1, 60) if n % 17]
    assert [(reject.file, reject.line) for reject in rejects] == [
        (str(path), 6 * n - 4 if indent else n) for n in (17, 34, 51)
    ]


@pytest.mark.parametrize("content", [lines(tweet(1), tweet(2))[:-9], json.dumps([tweet(1), tweet(2)]).encode()[:-9]])
def test_a_last_record_that_is_cut_off_is_rejected(content, saved):
    events, rejects = read(saved(content))
    assert (len(events), [reject.reason for reject in rejects]) == (1, ["the record is cut off"])


def test_a_compressed_file_that_is_cut_off_gives_what_it_has(saved):
    words = random.Random(0)
    content = gzip.compress(lines(*(tweet(n, text=words.randbytes(40).hex()) for n in range(3000))))
    events, (reject,) = read(saved(content[: len(content) // 2]))
    assert 1300 < len(events) == reject.line - 1
    assert "cut off or damaged" in reject.reason


def test_follows_come_first_with_no_time(saved):
    events, _ = read(saved(lines(tweet(1))), follows=saved(FOLLOWS))
    assert links(events[:2]) == [("bo", "ana"), ("cy", "ana")]
    assert math.isnan(events[0].time)


def test_handles_in_follows_and_mentions_become_account_ids(saved):
    native = saved(lines(tweet(1, user="BO", text="@ana_1 @nobody")))
    events, _ = read(saved(FILES["v1 lines"][1]), native, follows=saved(b"follower,followee\n@BO,ana_1\ncy,11\n"))
    assert links(events) == [("22", "11"), ("cy", "11")]
    assert [(event.user, event.mentions) for event in events if event.id == "1"] == [("22", ("11", "nobody"))]


def test_follows_reach_accounts_whose_ids_turn_up_late(saved):
    content = lines(*(tweet(n) for n in range(2000)), made.V1_RETWEET)
    events, _ = read(saved(content), follows=saved(b"follower,followee\nbo,ana_1\ncy,ana\n"))
    assert links(events) == [("bo", "ana_1"), ("cy", "ana"), ("22", "11")]


def test_retweets_are_matched_by_author_and_text(saved):
    rows = [("ana", "Goal!"), ("cy", "Goal!"), ("bo", "RT @Ana: Goal!"), ("ana", "Goal!"), ("bo", "RT @ana: Goal!")]
    rows += [("bo", "RT @di: Goal!"), ("cy", "RT @DI: Goal!"), ("di", "Goal!")]
    archive = Archive([saved(table("id,time,user,text", *((n, POSTED + n, *row) for n, row in enumerate(rows, 1))))])
    first, second, unknown, same = (event.ref_id for event in events_of(archive.read()) if event.kind == Kind.RETWEET)
    assert (first, second, unknown[:3], same) == ("1", "4", "rt:", unknown)
    assert archive.notes == ["Retweets that lack their original's id: 4. Matched to it by author and text: 2."]


def test_where_retweets_are_marked_a_typed_one_is_a_tweet(saved):
    (event,), _ = read(saved(table("id,time,user,text,is_retweet", (1, POSTED, "bo", "RT @ana: Goal!", "FALSE"))))
    assert (event.kind, event.text) == (Kind.TWEET, "RT @ana: Goal!")


@pytest.mark.parametrize("absurd", [0, "2090-01-01T00:00:00Z", "9999-01-01T00:00:00Z", 1e300, -5, POSTED + 10**8])
def test_one_absurd_time_does_not_disturb_the_rest(absurd, saved):
    good = [tweet(n) for n in range(300)]
    events, (reject,) = read(saved(lines(*good[:150], tweet(999, absurd), *good[150:])))
    assert comparable(events) == comparable(read(saved(lines(*good)))[0])
    assert (reject.line, reject.reason[:8]) == (151, "the time")


def test_a_late_tweet_whose_id_confirms_its_time_is_kept(saved):
    events, rejects = read(saved(lines(made.NATIVE, *(tweet(n, POSTED - 10**8) for n in range(20)))))
    assert (len(events), rejects) == (21, [])


def test_a_tweet_from_years_before_the_rest_is_kept(saved):
    # Like a search: most results are recent, and the id from 2010 is too short to hold a time.
    recent = [tweet(n, f"2021-03-01T10:{n % 60:02}:00Z") for n in range(2, 100)]
    events, rejects = read(saved(lines(*recent, tweet(9_876_543_210, "2010-03-02T09:00:00Z"))))
    assert (len(events), events[0].id, rejects) == (99, "9876543210", [])


@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_delete_with_no_time_comes_after_its_tweet(place, saved):
    records = [tweet(3), tweet(2), tweet(1)]
    records.insert(place, {"delete": {"status": {"id_str": "2"}}})
    events, _ = read(saved(lines(*records)))
    assert [event.id or "delete" for event in events] == (
        ["1", "2", "3", "delete"] if place == 1 else ["1", "2", "delete", "3"]
    )


def test_a_folder_skips_what_is_not_an_archive_and_says_so(saved, tmp_path):
    saved(lines(tweet(1)), "a"), saved(lines(tweet(2)), "deeper/b"), saved(lines(tweet(3)), ".hidden/c")
    saved(b"About this data\n", "README")
    archive = Archive([tmp_path], saved(FOLLOWS))
    assert [event.id for event in events_of(archive.read())] == ["", "", "1", "2"]
    assert ["README" in note for note in archive.notes] == [True]


def test_standard_input_may_be_compressed(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(FILES["tags"][1]))))
    assert len(read("-")[0]) == 2


@pytest.mark.parametrize(
    "content",
    [
        table("key,when,who,says,text", (1, POSTED, "ana", "hello", "other")),
        lines({"key": 1, "when": POSTED, "who": "ana", "says": "hello"} | tweet(5, text="other")),
    ],
)
def test_columns_can_be_named(content, saved):
    (event,), _ = read(saved(content), columns={"id": "key", "time": "When", "user": "who", "text": "says"})
    assert (event.id, event.time, event.user, event.text) == ("1", POSTED, "ana", "hello")


def test_an_unknown_role_is_refused(saved):
    with pytest.raises(UserError, match="no role 'txet'"):
        Archive([saved(lines(tweet(1)))], columns={"txet": "body"})


def test_inspect(saved, capsys):
    tweets = [tweet(n, POSTED + n + 600 * (n >= 100), f"u{n % 3}") for n in range(200)]
    path = saved(lines(*tweets, tweet(5), {"limit": {"track": 12}}, tweet(7, "\x1b[2J"), tweet(8, "soon")))
    assert main(["inspect", str(path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    counts = [found[count] for count in ("tweets", "retweets", "duplicates", "users", "missed", "rejected")]
    assert counts == [200, 0, 1, 3, 12, 2]
    assert found["silences"] == [{"start": POSTED + 99, "seconds": 601}]
    assert main(["inspect", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "2020-09-13 12:26:40 UTC to 2020-09-13 12:39:59 UTC" in printed
    assert "2 like" in printed and "line 203" in printed and "no retweets" in printed and "\x1b" not in printed


@pytest.mark.parametrize("followee", ["ana", "11"])
def test_inspect_says_when_the_follows_fit_nobody(followee, saved, capsys):
    follows = saved(table("follower,followee", ("bo", followee)))
    main(["inspect", str(saved(lines(tweet(1), tweet(2, user="bo")))), "--follows", str(follows)])
    assert ("Nobody who is followed" in capsys.readouterr().out) == (followee == "11")


def test_a_cursor_means_the_same_whatever_accounts_are_known(tmp_path):
    (tweets := tmp_path / "tweets.jsonl").write_text('{"id":"1","time":1404502139,"user":"ana","text":"Goal"}')
    (follows := tmp_path / "follows.csv").write_text("follower,followee\nbo,ana\n")
    plain, informed = Archive([tweets], follows), Archive([tweets], follows)
    informed.known = Accounts(pa.array(["77"]), pa.array(["bo"]))
    *_, resolved, last = informed.read()
    assert resolved.events["user"].to_pylist() == ["77"]
    assert [chunk.cursor for chunk in plain.read(resolved.cursor)] == [last.cursor]
