"""No file gives a traceback: it is read, or refused with a `UserError`."""

import contextlib
import gzip
import json

import archives as made
import pytest
from archives import FILES, lines, table
from hypothesis import given, settings
from hypothesis import strategies as st
from wowcast.streams.archive import Archive
from wowcast.streams.errors import UserError
from wowcast.streams.formats.columns import NAMES

CSV = table("id,time,user,text", (1, made.POSTED, "ana", "Goal"))
FOLLOWS = b"follower,followee\nbo,ana\ncy,ana\n"
SAMPLES = [content for _, content in FILES.values()] + [FOLLOWS, gzip.compress(CSV, mtime=0)]
# A workbook takes a process to read, which is too slow to do hundreds of times.
SAMPLES += [file.read_bytes() for file in sorted(made.REPORTED.iterdir()) if file.suffix not in ("", ".xlsx")]

_JUNK = st.sampled_from([b"", *(bytes([byte]) for byte in b"\"',\n\r\0\xff\\{}[(<"), b"\\ud83d", b"\xff\xfe"])
_CELLS = st.sampled_from(
    [
        *("", " ", "NA", "0", "-1", "1", "²", "٣" * 17, "1e999", "1.2E+18", "9" * 5000, "x", "xx1234567", "true"),
        *(made.TWEET_ID, "9" * 19, made.ISO[0], made.OLD[0], "2020-09-13", "12:26", "1/2/20 1:00", "44087.51852"),
        *("2020-09-13 12:26 IST", "9999-12-31 23:59", "1970-01-01 00:00", "+14:00", "Asia/Tokyo", "a/b", "quote"),
        *(made.LINK, "/a/status/1", "at://a/app.bsky.feed.post/b", "RT @a: b", "RT @", "some plain words here", "@a"),
        *(
            "b'\\xff\\u12'",
            "u'\\ud83d'",
            "<U+D83D>",
            "<ed><a0>",
            "Ã©",
            "{'a': (",
            "{'id': 1, 'screen_name': 'a'}",
            "[]",
        ),
        *("[{'a': datetime(1)}]", "[<A id=1 type=retweeted>]", '{"text": "a", "id": 1}', "[" * 2000, 'a\n"b'),
    ]
)
_KEYS = st.sampled_from(
    [
        *(name for names in NAMES.values() for name in names.split()[:2]),
        *(["id", "time", "created_at", "text", "user"] * 8),
        *("", "a", "0", "1", "data", "columns", "tweets", "_json", "$date", "retweeted_status", "referenced_tweets"),
        *("legacy", "full_text", "verb", "actor", "object", "post", "uri", "record", "entities", "account", "user.a"),
    ]
)
_VALUES = st.recursive(
    _CELLS | st.sampled_from([None, True, 1, 1.5, 10**30, "post", "delete"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def try_to_read(tmp_path_factory):
    path, clean = (tmp_path_factory.mktemp("fuzz") / name for name in ("fuzzed", "clean"))
    clean.write_bytes(CSV)

    def read(content, as_follows=False):
        path.write_bytes(content)
        with contextlib.suppress(UserError):
            archive = Archive([clean], path) if as_follows else Archive([path])
            for chunk in archive.read():
                chunk.events.validate(full=True)
                assert not any(column.null_count for column in chunk.events.columns)

    return read


@settings(max_examples=400)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), _JUNK | st.binary(max_size=4)), min_size=1, max_size=4),
)
def test_mangled_files(try_to_read, content, edits):
    is_follows = content == FOLLOWS
    for place, length, junk in edits:
        start = place * len(content) // 1000
        content = content[:start] + junk + content[start + length :]
    try_to_read(content, is_follows)


@settings(max_examples=300)
@given(st.lists(st.tuples(_KEYS, st.lists(_CELLS, min_size=2, max_size=2)), min_size=1, max_size=6), st.booleans())
def test_tables_of_odd_cells(try_to_read, columns, is_sound):
    columns += [("time", [made.ISO[0]] * 2), ("text", ["RT @a: b", "c"])] * is_sound
    try_to_read(table(",".join(name for name, _ in columns), *zip(*(cells for _, cells in columns), strict=True)))


@settings(max_examples=200)
@given(st.lists(st.dictionaries(_KEYS, _VALUES, max_size=6), min_size=1, max_size=2), st.booleans(), st.booleans())
def test_records_of_odd_shapes(try_to_read, records, is_sound, is_printed):
    records = [{"time": made.ISO[0], "text": "a"} | record if is_sound else record for record in records]
    try_to_read("\n".join(map(repr, records)).encode() if is_printed else lines(*records))


@pytest.mark.parametrize("depth", [300, 900, 100_000])
@pytest.mark.parametrize("around", [b"%b", b"[%b]", b'{"time":1,"text":"a","b":%b}', b"[{'a':%b}]"])
def test_deep_nesting(try_to_read, depth, around):
    deep = around % (b'{"a":' * depth + b"1" + b"}" * depth)
    try_to_read(deep)
    try_to_read(json.dumps(deep.decode()).encode())
    try_to_read(table("time,text,user", (1, "a", deep.decode())))
