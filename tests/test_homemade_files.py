"""Tables and records as people's own scripts save them. `reported/` has one file for each shape that was met."""

import json
import pprint
from datetime import date, datetime

import archives as made
import pytest
from archives import (
    FILES,
    POSTED,
    REPORTED,
    RETWEET_ID,
    SHARED,
    TWEET_ID,
    comparable,
    events_of,
    lines,
    read,
    table,
    tweet,
)
from wowcast.streams.archive import Archive
from wowcast.streams.errors import UserError
from wowcast.streams.events import Kind
from wowcast.streams.formats import Unreadable, parse_record, whole_json
from wowcast.streams.formats.fields import MAX_RECORD, UNNAMED, mentions_in
from wowcast.streams.formats.unwrap import plain_text
from wowcast.streams.survey import survey

CASES = {case["file"]: case for case in json.loads((REPORTED / "expected.json").read_text("utf-8"))}
TEXTS = "The ferry is late again today", "Kites over the north meadow", "Our choir needs two more altos"
USERS = "ana", "bo", "cy"
TIMES = [POSTED + 61 * n for n in range(3)]
IDS = [str((time * 1000 - 1_288_834_974_657 << 22) + 4321) for time in TIMES]
CLOCKS = "12:26:40", "12:27:41", "12:28:42"
DATES = [f"2020-09-13 {clock}" for clock in CLOCKS]
LINKS = [f"https://x.com/{user}/status/{id}?s=20" for user, id in zip(USERS, IDS, strict=True)]


def columns(header, *columns):
    return table(header, *zip(*columns, strict=True))


def summary(events):
    return [(event.id, event.time, event.user, event.text) for event in events]


def notes_of(path):
    return " ".join(survey(Archive([path])).notes)


CLEAN = list(zip(IDS, TIMES, USERS, TEXTS, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_reported_files(name):
    want, found, (events, _) = CASES[name], survey(Archive([REPORTED / name])), read(REPORTED / name)
    tweets = [event for event in events if event.kind == Kind.TWEET]
    assert (found.tweets, found.retweets, found.rejected) == (want["tweets"], want["retweets"], 0)
    assert tweets[0].time == want["first_time"]
    assert want["a_text"] in [event.text for event in tweets]
    assert len({event.user for event in tweets}) == want.get("users", len({event.user for event in tweets}))
    assert sum(event.ref_id == tweets[0].id for event in events) == (2 if want["retweets"] else 0)
    if "mention" in want:
        assert [event.mentions for event in tweets if event.mentions] == [(want["mention"],)]


@pytest.mark.parametrize(
    "content",
    [
        columns("a,b,c,d,e", TEXTS, USERS, DATES, ["en"] * 3, IDS),
        columns("Fecha,Hora,Usuario,Mensaje,Clave", ["13/09/2020"] * 3, CLOCKS, USERS, TEXTS, IDS),
        columns("when,user_joined,bio,said,where", DATES, ["2015-01-01 10:00"] * 3, TEXTS[::-1], TEXTS, LINKS),
        columns("id,text,url,date", ["1.30512E+18"] * 3, TEXTS, LINKS, ["2020-09-13"] * 3),
        columns("id,tweet_key,time,user,text", ["7"] * 3, IDS, DATES, USERS, TEXTS),
        columns("tweet_id,user,text", IDS, USERS, TEXTS),
        columns("tweet_id,time,user,text", IDS, ["44087.51852"] * 3, USERS, TEXTS),
        columns("id,time,user,text", [f"x{id}" for id in IDS], DATES, [f"b'{user}'" for user in USERS], TEXTS),
        columns("id,time,user,text", IDS, [f"2020-09-13T14{clock[2:]}Z" for clock in CLOCKS], USERS, TEXTS),
        columns("id,time,user,text", IDS, [f"2020-09-13 20{clock[2:]} CST" for clock in CLOCKS], USERS, TEXTS),
        made.workbook(notes=[["About"]], tweets=[["Export"], ["id", "time", "user", "text"], *CLEAN], empty=[]),
        lines(
            *(
                {"key": id, "sent": time, "by": f"@{user}", "says": text}
                for id, time, user, text in zip(IDS, DATES, USERS, TEXTS, strict=True)
            )
        ),
    ],
    ids=[
        *("unknown names", "date and clock", "permalink", "rounded id beside a permalink", "id of the author"),
        *("no time", "count of days", "dressed cells", "wrong zone", "ambiguous zone", "workbook", "JSON"),
    ],
)
def test_a_table_gives_the_clean_result(content, saved):
    events, rejects = read(saved(content))
    assert (summary(events), rejects) == (CLEAN, [])


def test_the_text_is_found_where_every_row_retweets_one_tweet(saved):
    rows = [(f"2020-09-13 12:26:{n:02}", f"u{n}", f"RT @ana: {TEXTS[0]}") for n in range(50)]
    assert {event.text for event in read(saved(table("a,b,c", *rows)))[0]} == {TEXTS[0]}


def test_what_was_chosen_is_said(saved):
    notes = notes_of(saved(columns("a,b", TEXTS, DATES)))
    for assumed in "text was taken from the column 'a'", "time was taken from the column 'b'", "no author", "no id":
        assert assumed in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (columns("a,b,text", DATES, DATES[::-1], TEXTS), "time could be in any of the columns 'a', 'b'"),
        (columns("time,a,b", DATES, TEXTS, TEXTS[::-1]), "text could be in any of the columns 'a', 'b'"),
        (columns("time,text", [f"{date} IST" for date in DATES], TEXTS), "zone 'IST' is unknown or ambiguous"),
        (columns("time,text", ["2020-09-13"] * 3, TEXTS), "time of day"),
        (columns("time,text", ["20200913"] * 3, TEXTS), "no time of day"),
        (columns("id,text", IDS, TEXTS), "no column for the time"),  # nothing shows that the ids are Twitter's
        (columns("created_at,name,description", DATES, USERS, TEXTS), "no column for the text"),
        (columns("time,user,text", DATES, ["{'screen_name': 'an"] * 3, TEXTS), "dict that cannot be read"),
        (made.workbook(a=[["id", "time", "user", "text"], [int(IDS[0]), POSTED, "ana", "hi"]]), "was rounded"),
    ],
    ids=range(9),
)
def test_an_ambiguous_table_is_refused_with_its_cause(content, cause, saved):
    with pytest.raises(UserError, match=cause):
        Archive([saved(content)])


def test_derived_ids_are_the_same_in_every_file(saved):
    whole, _ = read(saved(columns("time,user,text", DATES, USERS, TEXTS)))
    part, _ = read(saved(columns("Text,Likes,Created At,Username", TEXTS[:0:-1], (3, 4), TIMES[:0:-1], USERS[:0:-1])))
    assert [event.id for event in part] == [event.id for event in whole[1:]]
    assert len({event.id for event in whole}) == 3


def test_with_no_authors_retweets_are_kept_apart_and_matched(saved):
    path = saved(table("time,text", (POSTED, "Goal!"), (SHARED, "RT @ana: Goal!"), (SHARED, "RT @ana: Goal!")))
    original, first, second = read(path)[0]
    assert (original.user, first.ref_id, second.ref_id) == (UNNAMED, original.id, original.id)
    assert first.id != second.id
    assert any("No author is named" in limit for limit in survey(Archive([path])).limits)


def test_a_record_that_lacks_a_field_is_not_guessed_at_among_sound_ones(saved):
    lacking = {"id": "2", "time": POSTED, "text": "hello"}
    events, (reject,) = read(saved(lines(tweet(1), lacking)))
    assert (len(events), reject.line) == (1, 2)
    with pytest.raises(Unreadable, match="user"):
        parse_record(json.dumps(lacking).encode())


@pytest.mark.parametrize(("zone", "clock"), [("+0530", "17:56:40 IST"), ("Asia/Tokyo", "21:26:40"), ("-4", "8:26:40")])
def test_a_zone_beside_the_time(zone, clock, saved):
    assert read(saved(table("time,timezone,text", (f"2020-09-13 {clock}", zone, "hi"))))[0][0].time == POSTED


def test_ids_correct_local_times_on_both_sides_of_a_change_of_clocks(saved):
    winter = POSTED + 100 * 86_400
    winter_id = str(winter * 1000 - 1_288_834_974_657 << 22)
    rows = (IDS[0], "2020-09-13 08:26:40", "a"), (winter_id, "2020-12-22 07:26:40", "b")
    assert [event.time for event in read(saved(table("id,time,text", *rows)))[0]] == [POSTED, winter]


def test_a_workbooks_dates(saved):
    rows = [1, datetime(2020, 9, 13, 12, 26, 40), "ana", "a"], [IDS[1], date(2020, 9, 13), "bo", 5]
    events, _ = read(saved(made.workbook(a=[["id", "time", "user", "text"], *rows])))
    assert summary(events) == [("1", POSTED, "ana", "a"), (IDS[1], TIMES[1], "bo", "5")]


def test_one_column_for_retweets_quotes_and_replies(saved):
    rows = [(n, POSTED + n, "bo", "a", kind, 7) for n, kind in enumerate(("retweet", "quote", "reply", "original"), 1)]
    events, _ = read(saved(table("id,time,user,text,tweet_type,retweet_or_quote_id", *rows)))
    assert [(event.ref_id, event.quote_of, event.reply_to) for event in events] == [
        *(("7", "", ""), ("", "7", ""), ("", "", "7"), ("", "", "")),
    ]


def test_a_retweet_whose_originals_id_was_rounded_is_matched_by_text(saved):
    rows = (TWEET_ID, POSTED, "ana", "Goal!", ""), (RETWEET_ID, SHARED, "bo", "Goal!", float(TWEET_ID))
    assert read(saved(table("id,time,user,text,retweet_id", *rows)))[0][1].ref_id == TWEET_ID


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ('"He said "no", twice",0', 'He said "no", twice'),
        ('"He said "no"\nand left",0', 'He said "no"\nand left'),
        ('"No" he said,0', '"No" he said'),
        ('"He said \\"no\\", twice\n\\\\o/",0', 'He said "no", twice\n\\o/'),
        ("one\rtwo,0", "one\rtwo"),
        ('"no last cell"', "no last cell"),
    ],
)
def test_rows_that_scripts_write_loosely(row, text, saved):
    events, rejects = read(saved(f"id,time,user,text,likes\n1,1,a,{row}\n2,2,b,fine,0\n".encode()))
    assert ([event.text for event in events], rejects) == ([text, "fine"], [])


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (repr("Olé 🐟\n'a' \"b\"".encode()), "Olé 🐟\n'a' \"b\""),
        ("u'Ol\\xe9 \\ud83d\\udc1f'", "Olé 🐟"),
        ("<U+0445><U+0001F41F> <U+D83D><U+DC1F>", "х🐟 🐟"),
        ("<ed><U+00A0><U+00BD><ed><U+00B0><U+009F> <f0><9f><90><9f>", "🐟 🐟"),
        ("b'cause it's <b> <ed> <U+FFFFFFFF>'", "b'cause it's <b> <ed> <U+FFFFFFFF>'"),
    ],
)
def test_escapes_of_python_and_r(cell, text):
    assert plain_text(cell) == text


def test_dotted_mentions():
    text = "@ana.bsky.social, @b-o.example.com. @cy@one.example @di.See @ed.pic.twitter.com/x @flo.blue @gus-hi"
    whole = "ana.bsky.social", "b-o.example.com", "cy@one.example", "di", "ed"
    assert mentions_in(text) == (*whole, "flo", "gus")
    assert mentions_in(text, handles_are_domains=True) == (*whole, "flo.blue", "gus")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Olé 🐟", encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-8-sig")),
        ("Mañana será “otro” día…", "cp1252"),
        ("Привет всем друзьям, сегодня хорошая погода", "cp1251"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 5000])
def test_encodings(text, encoding, plain_rows, saved):
    rows = [(n, n, "ana", "plain") for n in range(1, plain_rows)] + [(9999, 9999, "ana", text)]
    events, rejects = read(saved(table("id,time,user,text", *rows).decode().encode(encoding)))
    assert (events[-1].text, len(events), rejects) == (text, len(rows), [])


def test_text_that_a_spreadsheet_garbled_is_repaired(saved):
    garbled = table("id,time,user,text", (1, 1, "ana", "Mañana será “otro día…")).decode("cp1252").encode()
    assert read(saved(garbled))[0][0].text == "Mañana será “otro día…"


def test_accented_rows_are_never_left_out(saved):
    records = [tweet(n, text="Olé" if n % 50 == 49 else "plain") for n in range(200)]
    content = "\n".join(json.dumps(record, ensure_ascii=False) for record in records).encode("cp1252")
    with pytest.raises(UserError, match=r"4 of its 200 records .* not UTF-8"):
        read(saved(content))


def test_losing_a_large_share_of_a_file_is_an_error(saved):
    with pytest.raises(UserError, match=r"30 of its 90 records cannot be used\. Line 1: the time 'soon'"):
        read(saved(lines(*(tweet(n, None if n % 3 else "soon") for n in range(90)))))


@pytest.mark.parametrize(
    "content",
    [
        lines(*(tweet(n) for n in range(99)), *[made.NATIVE_RETWEET | {"retweet_of": {"id": 1.2e18}}] * 4),
        table("id,time,user,text,is_retweet", *((n, 1, "a", "b" * (n > 3), n <= 3) for n in range(99))),
    ],
    ids=["JSON", "CSV"],
)
def test_losing_most_retweets_is_an_error(content, saved):
    with pytest.raises(UserError, match="4 of its 4 retweets cannot be used"):
        read(saved(content))


def by_column(records):
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def in_cells(records):
    frame = by_column(records)
    return columns(",".join(frame), *frame.values())


def typed(value):
    if isinstance(value, dict):
        return {key: typed(part) for key, part in value.items()}
    return {"$numberLong": str(value)} if type(value) is int else value


WRAPPERS = {
    "under a key": lambda records: json.dumps({"query": "a b c", "tweets": records}, indent=1).encode(),
    "each under a key": lambda records: lines(*({"_id": 1, "_source": record} for record in records)),
    "by label": lambda records: lines(dict(enumerate(records))),
    "by column": lambda records: lines({name: dict(enumerate(each)) for name, each in by_column(records).items()}),
    "as lists": lambda records: lines(by_column(records)),
    "split": lambda records: lines(
        {"columns": list(by_column(records)), "data": list(zip(*by_column(records).values(), strict=True))}
    ),
    "dumped twice": lambda records: lines(*map(json.dumps, records)),
    "all dumped twice": lambda records: lines(json.dumps(records)),
    "list of strings": lambda records: lines(list(map(json.dumps, records))),
    "printed": lambda records: "\n".join(map(repr, records)).encode(),
    "printed list": lambda records: repr(records).encode(),
    "pretty-printed": lambda records: "\n".join(map(pprint.pformat, records)).encode(),
    "printed bytes": lambda records: "\n".join(repr(lines(record)) for record in records).encode(),
    "dicts in cells": in_cells,
    "JSON in a cell": lambda records: table("n,raw", *enumerate(map(json.dumps, records))),
    "MongoDB": lambda records: lines(*({"_id": {"$oid": "5f"}} | typed(record) for record in records)),
    "UTF-16": lambda records: lines(*records).decode().encode("utf-16"),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("format", ["v1 lines", "v2 flat", "snscrape", "world cup"])
def test_a_wrapped_format_reads_as_itself(format, wrapper, saved):
    content = FILES[format][1]
    events, rejects = read(saved(WRAPPERS[wrapper]([json.loads(line) for line in content.splitlines()])))
    assert (comparable(events), rejects) == (comparable(read(saved(content))[0]), [])


def test_printed_objects_are_read_and_never_run(saved, tmp_path):
    user = f"{{'id': 11L, 'screen_name': u'ana', 'a': open('{tmp_path}/ran', 'w'), 'b': (nan, <Place at 0x1>,)}}"
    printed = f"{{'id': 1, 'created_at': datetime.datetime(2020, 9, 13, 12, 26, 40), 'text': 'hi', 'user': {user}}}\n"
    assert summary(read(saved(printed.encode()))[0]) == [("1", POSTED, "11", "hi")]
    assert not (tmp_path / "ran").exists()


def test_tweepys_printed_references(saved):
    row = RETWEET_ID, SHARED, 22, "RT @ana: Goal", f"[<ReferencedTweet id={TWEET_ID} type='retweeted'>]"
    assert read(saved(table("id,created_at,author_id,text,referenced_tweets", row)))[0][0].ref_id == TWEET_ID


@pytest.mark.parametrize("indent", [None, 0])
def test_a_wrapper_may_be_larger_than_a_record(indent, saved, monkeypatch):
    records = [tweet(n, text="a" * 20_000) for n in range(MAX_RECORD // 17_000)]
    path = saved(json.dumps({"tweets": records}, indent=indent).encode())
    assert len(read(path)[0]) == len(records)
    monkeypatch.setattr(whole_json, "MAX_WHOLE", 1 << 20)
    with pytest.raises(UserError, match="one JSON value of over 1 MB"):
        read(path)


def test_a_response_of_xs_graphql(saved):
    def result(id, user, time, **legacy):
        author = {"rest_id": user, "core": {"screen_name": f"u{user}"}, "relationship_counts": {"followers": 9}}
        legacy = {"created_at": time, "full_text": "cut", "entities": {"user_mentions": []}} | legacy
        return {"rest_id": id, "core": {"user_results": {"result": author}}, "legacy": legacy}

    original = result(TWEET_ID, "11", made.OLD[0], lang="en", quoted_status_id_str="8")
    original["note_tweet"] = {"note_tweet_results": {"result": {"text": "long &amp; whole"}}}
    original["quoted_status_result"] = {"result": result("8", "33", made.OLD[0])}
    retweet = result(RETWEET_ID, "22", made.OLD[1], retweeted_status_result={"result": {"tweet": original}})
    entries = [{"content": {"tweet_results": {"result": each}}} for each in (retweet, {"tweet": original}, {})]
    first, second = read(saved(lines({"data": {"timeline": {"instructions": [{"entries": entries}]}}})))[0]
    assert (first.id, first.handle, first.followers, first.text) == (TWEET_ID, "u11", 9, "long & whole")
    assert (second.ref_id, second.ref_time, second.text, second.quote_of) == (TWEET_ID, POSTED, first.text, "8")
    assert second.ref_count == -1


def test_a_bluesky_thread(saved):
    def post(key, created=made.ISO[0]):
        record = {"text": key, "createdAt": created}
        return {"uri": f"at://did:plc:a/app.bsky.feed.post/{key}", "record": record, "indexedAt": made.ISO[1]}

    replies = [{"post": post("reply")}, {"notFound": True}]
    thread = {"post": post("main"), "parent": {"post": post("imported", "2019-01-01T00:00:00Z")}, "replies": replies}
    events, _ = read(saved(lines({"thread": thread}, post("single"))))
    assert [(event.text, event.time) for event in events] == [
        ("imported", 1_546_300_800),
        *((text, SHARED) for text in ("main", "reply", "single")),
    ]


def test_a_log_beside_real_archives_is_not_taken_for_tweets(saved, tmp_path):
    saved(lines(tweet(1)), "tweets"), saved(columns("time,message", DATES, TEXTS), "log")
    archive = Archive([tmp_path])
    assert [event.id for event in events_of(archive.read())] == ["1"]
    assert "neither ids nor authors" in archive.notes[0]
