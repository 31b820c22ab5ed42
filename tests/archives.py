"""One made-up exchange, a tweet and its retweet, as each format writes it."""

import csv
import io
import json
import math
import zipfile
from pathlib import Path

import msgspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event

REPORTED = Path(__file__).with_name("reported")  # made-up tweets, in shapes that people have published
POSTED, SHARED = 1_600_000_000, 1_600_000_060
TWEET_ID, RETWEET_ID = (str((time * 1000 - 1_288_834_974_657 << 22) + 4321) for time in (POSTED, SHARED))
TEXT = "Fish & chips at the harbour, says @Cy_3.\n" + "The queue goes twice round the lighthouse. " * 3 + "Olé 🐟"
ESCAPED = TEXT.replace("&", "&amp;")
CUT = f"RT @Ana_1: {ESCAPED}"[:139] + "…"
ISO = "2020-09-13T12:26:40.000Z", "2020-09-13T12:27:40.000Z"
OLD = "Sun Sep 13 12:26:40 +0000 2020", "Sun Sep 13 12:27:40 +0000 2020"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(header, *rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header.split(","), *rows])
    return text.getvalue().encode()


def parquet(rows):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), data)
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def tweet(number, time=None, user="ana", text="hello", **more):
    return {"id": str(number), "time": POSTED + number if time is None else time, "user": user, "text": text} | more


def events_of(chunks):
    rows = (row for chunk in chunks for row in chunk.events.to_pylist())
    return [Event(**row | {"mentions": tuple(row["mentions"]), "links": tuple(row["links"])}) for row in rows]


def comparable(events):
    """NaN equals nothing, so it becomes None."""
    rows = map(msgspec.structs.asdict, events)
    return [{k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()} for row in rows]


def read(*paths, **options):
    chunks = list(Archive(paths, **options).read())
    return events_of(chunks), [reject for chunk in chunks for reject in chunk.rejects]


V1_TWEET = {
    "id_str": TWEET_ID,
    "created_at": OLD[0],
    "text": ESCAPED[:139] + "…",
    "retweet_count": 9,
    "user": {"id_str": "11", "screen_name": "Ana_1", "followers_count": 120},
    "extended_tweet": {"full_text": ESCAPED, "entities": {"user_mentions": [{"id_str": "33", "screen_name": "Cy_3"}]}},
}
V1_RETWEET = {
    "id_str": RETWEET_ID,
    "created_at": OLD[1],
    "text": CUT,
    "user": {"id_str": "22", "screen_name": "bo", "followers_count": 7},
    "retweeted_status": V1_TWEET,
}
V2_USERS = [
    {"id": "11", "username": "Ana_1", "public_metrics": {"followers_count": 120}},
    {"id": "22", "username": "bo", "public_metrics": {"followers_count": 7}},
]
V2_TWEET = {
    "id": TWEET_ID,
    "created_at": ISO[0],
    "author_id": "11",
    "text": ESCAPED[:100],
    "note_tweet": {"text": ESCAPED, "entities": {"mentions": [{"id": "33", "username": "Cy_3"}]}},
    "public_metrics": {"retweet_count": 9},
}
V2_RETWEET = {
    "id": RETWEET_ID,
    "created_at": ISO[1],
    "author_id": "22",
    "text": CUT,
    "referenced_tweets": [{"type": "retweeted", "id": TWEET_ID}],
}
V2_PAGE = {"data": [V2_RETWEET, V2_TWEET], "includes": {"users": V2_USERS, "tweets": [V2_TWEET]}}
V2_FLAT = V2_TWEET | {"author": V2_USERS[0]}
V2_FLAT_RETWEET = V2_RETWEET | {"author": V2_USERS[1], "referenced_tweets": [V2_FLAT | {"type": "retweeted"}]}
SCRAPED = {"id": int(TWEET_ID), "date": ISO[0], "rawContent": ESCAPED, "user": {"id": 11, "username": "Ana_1"}}
SCRAPED_RETWEET = {"id": int(RETWEET_ID), "date": ISO[1], "content": CUT, "user": {"id": 22, "username": "bo"}}
NATIVE = {"id": TWEET_ID, "time": POSTED, "user": "11", "text": ESCAPED}
NATIVE_RETWEET = {"id": RETWEET_ID, "time": ISO[1], "user": "22", "retweet_of": NATIVE}
WORLD_CUP = (
    {"id": int(TWEET_ID), "uid": 11, "created": POSTED, "text": ESCAPED, "is_rt": False, "rt_count": 9},
    {"id": int(RETWEET_ID), "uid": 22, "created": SHARED, "text": CUT, "is_rt": True, "rt_count": 9},
)
LINK = f"https://example.com/Ana_1/statuses/{TWEET_ID}"
CONGRESS = [
    {"id": TWEET_ID, "screen_name": "Ana_1", "user_id": "11", "time": "2020-09-13T08:26:40-04:00", "link": LINK},
    {"id": RETWEET_ID, "screen_name": "bo", "user_id": "22", "time": "2020-09-13T08:27:40-04:00", "link": LINK},
]
CONGRESS[0]["text"], CONGRESS[1]["text"] = ESCAPED, f"RT @Ana_1 {ESCAPED}"
TWARC_TEXT = ESCAPED.replace("\n", "\\n")

# The format that each should be recognised as, and its content.
FILES = {
    "native": ("native", lines(NATIVE_RETWEET, NATIVE)),
    "v1 lines": ("Twitter v1.1", lines(V1_RETWEET, V1_TWEET)),
    "v1 array": ("Twitter v1.1", json.dumps([V1_RETWEET, V1_TWEET]).encode()),
    "v1 indented": ("Twitter v1.1", (json.dumps(V1_RETWEET, indent=2) + json.dumps(V1_TWEET, indent=2)).encode()),
    "v1 search": ("Twitter v1.1", lines({"statuses": [V1_RETWEET, V1_TWEET], "search_metadata": {}})),
    "v2 page": ("X API v2", lines(V2_PAGE, {"meta": {"result_count": 0}})),
    "v2 stream": ("X API v2", lines(*(V2_PAGE | {"data": data, "matching_rules": []} for data in V2_PAGE["data"]))),
    "v2 posts": (
        "X API v2",
        lines(V2_PAGE).replace(b"referenced_tweets", b"referenced_posts").replace(b'"tweets"', b'"posts"'),
    ),
    "v2 flat": ("X API v2, flattened", lines(V2_FLAT_RETWEET, V2_FLAT)),
    "snscrape": ("snscrape", lines(SCRAPED_RETWEET | {"retweetedTweet": SCRAPED}, SCRAPED)),
    "world cup": ("World Cup 2014 (JSON)", lines(*WORLD_CUP)),
    "congress": ("Tweets of Congress (JSON)", json.dumps(CONGRESS).encode()),
    "twarc": (
        "twarc-csv (CSV)",
        table(
            "id,referenced_tweets.retweeted.id,author_id,retweeted_user_id,created_at,text,author.id,author.username",
            [RETWEET_ID, TWEET_ID, 22, 11, ISO[1], TWARC_TEXT, 22, "bo"],
            [TWEET_ID, "", 11, "", ISO[0], TWARC_TEXT, 11, "Ana_1"],
        ),
    ),
    "rtweet": (
        "rtweet (CSV)",
        table(
            "user_id,status_id,created_at,screen_name,text,is_retweet,retweet_status_id,retweet_user_id",
            ["x22", f"x{RETWEET_ID}", "2020-09-13 12:27:40", "bo", ESCAPED, "TRUE", f"x{TWEET_ID}", "x11"],
            ["x11", f"x{TWEET_ID}", "2020-09-13 12:26:40", "Ana_1", ESCAPED, "FALSE", "NA", "NA"],
        ),
    ),
    "tags": (
        "TAGS (CSV)",
        table(
            "id_str,from_user,text,created_at,time,from_user_id_str,user_followers_count",
            [RETWEET_ID, "bo", CUT, OLD[1], "13/09/2020 13:27:40", 22, "NA"],
            [TWEET_ID, "Ana_1", ESCAPED, OLD[0], "13/09/2020 13:26:40", 11, 120],
        ),
    ),
    "gazouilloire": (
        "gazouilloire (CSV)",
        table(
            "id,timestamp_utc,user_screen_name,text,user_id,user_name,retweeted_id,retweeted_user,retweeted_user_id",
            [RETWEET_ID, f"{SHARED}.0", "bo", f"RT @Ana_1: {TEXT}", 22, "Bo B", TWEET_ID, "Ana_1", 11],
            [TWEET_ID, f"{POSTED}.0", "Ana_1", TEXT, 11, "Ana A", "", "", ""],
        ),
    ),
    "only the original's id": (
        "table (CSV)",
        table(
            "Tweet ID,Date,Time,User,Body,Retweet of",
            [RETWEET_ID, "2020-09-13", "12:27:40", 22, "", TWEET_ID],
            [TWEET_ID, "2020-09-13", "12:26:40", 11, TEXT, ""],
            delimiter="\t",
        ),
    ),
    "parquet": ("table (Parquet)", parquet([NATIVE | {"retweet_of": None}, NATIVE_RETWEET | {"time": SHARED}])),
}


def jetstream(collection, rkey, record=None, did="did:plc:bo", version=1):
    commit = {"operation": "create" if record else "delete", "collection": f"app.bsky.{collection}", "rkey": rkey}
    commit |= {"record": record | {"createdAt": "2099-01-01T00:00:00Z"}} if record else {}
    if version == 1:
        return {"did": did, "time_us": POSTED * 10**6, "kind": "commit", "commit": commit}
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    return {"$type": "message", "payload": {"$type": kind, "seq": 1, "did": did, "time": ISO[0]} | commit}


TOOT = {
    "id": "7",
    "uri": "https://one.example/statuses/7",
    "created_at": ISO[0],
    "account": {"acct": "ana", "url": "https://one.example/@ana", "followers_count": 120},
    "content": '<p>Fish &amp; <a href="#">#<span>chips</span></a><br />1 &lt; 2</p><p>Bye</p>',
    "mentions": [{"acct": "cy@two.example"}],
}
BOOST = TOOT | {"uri": "boost", "created_at": ISO[1], "account": {"acct": "bo@two.example"}, "reblog": TOOT}
OWN_TWEET = {"tweet": {"id_str": TWEET_ID, "created_at": OLD[0], "full_text": CUT, "entities": {}}}
