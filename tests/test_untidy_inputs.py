"""Files as people save them, and as nobody should."""

import contextlib
import gzip
import json
import tracemalloc

import archives as made
import pytest
from archives import FILES, POSTED, comparable, jetstream, lines, read, table, tweet
from wowcast.streams.archive import Archive
from wowcast.streams.errors import UserError
from wowcast.streams.events import to_batch
from wowcast.streams.formats import Unreadable, parse_record
from wowcast.streams.formats.fields import MAX_RECORD, MAX_TEXT

CSV = b"id,time,user,text,followers\n1,2024-03-02 10:00:05,ana,Goal,1200\n2,2024-03-13 14:00:06,bo,RT @ana: Goal,7\n"
FOLLOWS = b"follower,followee\nbo,ana\ncy,ana\n"
ANY_TEXT = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last newline": bytes.rstrip,
}
ANY_TABLE = ANY_TEXT | {
    "semicolons": lambda data: b"sep=;\n" + data.replace(b",", b";"),
    "tabs": lambda data: data.replace(b",", b"\t"),
    "spaces": lambda data: data.replace(b",", b", "),
    "capitals": lambda data: data[: data.index(b"\n")].upper() + data[data.index(b"\n") :],
    "title": lambda data: b"Election night,,\nExported on Monday\n\n" + data,
    "empty rows and columns": lambda data: data.replace(b"\n", b",,\n,,,\n"),
    "quoted": lambda data: b'"' + data.replace(b",", b'","').replace(b"\n", b'"\n"')[:-1],
}
TWEET_TABLE = ANY_TABLE | {
    "day first": lambda data: data.replace(b"2024-03-02", b"02/03/2024").replace(b"2024-03-13", b"13/03/2024"),
    "month first": lambda data: data.replace(b"2024-03-02", b"3/2/24").replace(
        b"2024-03-13 14:00:06", b"3/13/24 2:00:06 PM"
    ),
    "numbers dressed up": lambda data: (
        data.replace(b"1200", b'"1,200"').replace(b"\n1,", b"\n1.0,").replace(b",7", b",7E0")
    ),
    "header repeated": lambda data: data + data[: data.index(b"\n") + 1],
}


def same(one, other):
    assert (comparable(one[0]), one[1]) == (comparable(other[0]), [])


@pytest.mark.parametrize("change", TWEET_TABLE)
def test_a_resaved_table_reads_the_same(change, saved):
    same(read(saved(TWEET_TABLE[change](CSV))), read(saved(CSV)))


@pytest.mark.parametrize("change", ANY_TEXT)
def test_resaved_json_lines_read_the_same(change, saved):
    content = lines(tweet(1), tweet(2))
    same(read(saved(ANY_TEXT[change](content))), read(saved(content)))


@pytest.mark.parametrize("change", [*ANY_TABLE, "header repeated"])
def test_a_resaved_follows_file_reads_the_same(change, saved):
    path = saved(CSV)
    same(read(path, follows=saved(TWEET_TABLE[change](FOLLOWS))), read(path, follows=saved(FOLLOWS)))


def test_tweet_ids_settle_the_order_of_day_and_month(saved):
    time = 1_599_222_400  # 4 September
    row = str(time * 1000 - 1_288_834_974_657 << 22), "09/04/2020 12:26:40", "ana", "hello"
    assert read(saved(table("id,time,user,text", row)))[0][0].time == time


def test_a_stray_quote_costs_only_its_own_row(saved):
    events, (reject,) = read(saved(b'id,time,user,text\n1,1,a,"open\n2,2,b,fine\n3,3,c,"two\nlines"\n4,4,d,last\n'))
    assert ([event.text for event in events], reject.line) == (["fine", "two\nlines", "last"], 2)


def test_an_unquoted_comma_is_not_misread(saved):
    events, (reject,) = read(saved(b"id,time,user,text\n1,1,a,one, two\n2,2,b,fine\n"))
    assert (len(events), reject.reason) == (1, "the row has 5 cells, and the header 4")


def test_tabs_need_no_quoting(saved):
    events, _ = read(saved(b'id\ttime\tuser\ttext\n1\t1\ta\t"No" he said\n2\t2\tb\t"open\n3\t3\tc\tend\n'))
    assert [event.text for event in events] == ['"No" he said', '"open', "end"]


ROUNDED = table("id,time,user,text", *((f"130512089012345{n}000"[1:], POSTED, "a", "b") for n in range(3)))
UNUSABLE = {
    "is empty": b"",
    "not UTF-8": '{"id":1,"time":1,"user":"a","text":"Olé"}'.encode("cp1252"),
    "cannot be unpacked": b"PK\x03\x04...",
    "web page": b"<!DOCTYPE html>",
    "--column text=NAME": b"id,time,user,likes\n1,1,a,7\n",
    "two columns": CSV.replace(b"followers", b"text"),
    "day or the month": CSV.replace(b"2024-03-02", b"02/03/2024").replace(b"2024-03-13", b"04/03/2024"),
    "count of days": b"id,time,user,text\n1,45353.41672,a,b\n",
    r"'1.2E\+18' was rounded": b"id,time,user,text\n1.2E+18,1,a,b\n",
    "000' was rounded": ROUNDED,
    "counts of tweets": lines({"data": [{"tweet_count": 3}]}),
    "only notices": lines({"limit": {"track": 1}}),
    "holds no tweets": b"[]",
    "Parquet file is cut off": FILES["parquet"][1][:-20],
    "compressed file is cut off": gzip.compress(CSV)[:10],
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_a_useless_file_is_an_error_that_names_the_cause(cause, saved):
    with pytest.raises(UserError, match=f"second: .*{cause}"):
        Archive([saved(CSV), saved(UNUSABLE[cause], "second")])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"bo,ana\n", "needs a header"), (FOLLOWS[:18], "no links"), (FOLLOWS[:18] + b"1.2E+18,5\n", "rounded")],
)
def test_a_useless_follows_file_is_an_error(content, cause, saved):
    with pytest.raises(UserError, match=cause):
        Archive([saved(CSV)], saved(content))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (lines(tweet(2, text="a" * (MAX_TEXT + 1))), "longer than 30,000"),
        (lines(tweet(2, user="a" * 513)), "longer than 512"),
        (lines(tweet(2, more=0)).replace(b"0}", b"[" * 100_000 + b"]" * 100_000 + b"}"), "nested too deeply"),
    ],
    ids=["text", "name", "nesting"],
)
def test_a_record_past_a_limit_is_rejected(record, cause, saved):
    events, (reject,) = read(saved(lines(tweet(1)) + record + lines(tweet(3))))
    assert (len(events), reject.line) == (2, 2)
    assert cause in reject.reason


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lines(tweet(1)) + b'{"text": "', b'"}\n' + lines(tweet(3))),
        (b"[" + lines(tweet(1)) + b',{"text": "', b'"},\n' + lines(tweet(3)) + b"]"),
        (b"id,time,user,text\n1,1,a,b\n2,2,a,", b"\n3,3,a,b\n"),
    ],
)
def test_a_huge_record_is_skipped_in_bounded_memory(before, after, saved):
    read(saved(before + after))  # so that imports are not counted
    path = saved(gzip.compress(before) + gzip.compress(b"a" * MAX_RECORD, 1) * 12 + gzip.compress(after))
    tracemalloc.start()
    events, (reject,) = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([event.id for event in events], reject.reason) == (["1", "3"], "the record is longer than 16 MB")
    assert peak < 5 * MAX_RECORD


RECORDS = [
    *(made.V1_RETWEET, made.V1_TWEET, made.V2_PAGE, made.V2_FLAT_RETWEET, made.NATIVE, made.NATIVE_RETWEET),
    *(made.SCRAPED | {"retweetedTweet": made.SCRAPED}, made.BOOST, made.OWN_TWEET, *made.WORLD_CUP, *made.CONGRESS),
    *(jetstream("feed.repost", "r", {"subject": {"uri": "at://a/b/c"}}, version=version) for version in (1, 2)),
    {"delete": {"status": {"id_str": "1"}, "timestamp_ms": "1"}},
    {"limit": {"track": 1}},
    *(
        json.loads((made.REPORTED / name).read_bytes().splitlines()[2])
        for name in ("zeeschuimer.ndjson", "gnip-activity-streams.jsonl")
    ),
    {"feed": json.loads((made.REPORTED / "bluesky-authorfeed.json").read_bytes())["feed"][2:3]},
    {"type": "like", "time": 1, "user": "a", "id": "1"},
]
ODD = [
    None,
    True,
    -1,
    10**400,
    1e308,
    float("nan"),
    "",
    " ",
    "²",
    "٣",
    "\ud83d",
    "9" * 5000,
    "1e999",
    "RT @",
    [],
    [[]],
    {},
]
ODD += ["0001-01-01T00:00:00+23:59", "2020-01-01 10:00 +99:99", "31/31/2020 1:00", "9" * 30 + ":00", {"id": {}}, [None]]


def replacements(value):
    """The value with each of its parts, in turn, replaced by each odd one."""
    yield from ODD
    if isinstance(value, dict):
        for key in value:
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: part} for part in replacements(value[key]))
    elif isinstance(value, list) and value:
        yield from ([part, *value[1:]] for part in replacements(value[0]))


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: "-".join(list(record)[:3]))
def test_no_odd_value_anywhere_in_a_record_gives_a_traceback(record):
    events = []
    for mangled in replacements(record):
        with contextlib.suppress(Unreadable):
            events += parse_record(json.dumps(mangled).encode())
    to_batch(events).validate(full=True)
    assert not any(event.time < 0 or event.time > 5e9 for event in events)


def test_json_inside_a_tweet_does_not_make_a_table_json(saved):
    text = 'Try\n{"a": 1}\n{ b }\nnext'
    assert read(saved(table("id,time,user,text", (1, 1, "ana", text))))[0][0].text == text
