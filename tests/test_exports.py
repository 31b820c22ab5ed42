import itertools
import json
import subprocess
import sys

import msgspec
import pyarrow as pa
import pytest
from made_up_results import USERS, alert, results, rows_of, snapshot
from wowcast.agents.messages import Counts
from wowcast.agents.provenance import Totals
from wowcast.agents.results.tables import COUNT, TEXT, TIME, TWEETS, Column, Table
from wowcast.outputs import tables
from wowcast.outputs.contents import GROWING, WRITERS
from wowcast.outputs.exports import Exports
from wowcast.outputs.writers import WriterSpec
from wowcast.streams import removals
from wowcast.streams.errors import UserError
from wowcast.streams.source import Reject

AWKWARD = 'one,\r\n"two"\u2028\n三'
STORY = [
    results(),
    results(("1", "ana", "=regretted"), ("2", "bo", AWKWARD), alerts=[alert("1", "ana", "=regretted")]),
    results(("-3", "@Leaver", "farewell"), alerts=[alert("-3", "@Leaver", "farewell"), alert("2", "bo", AWKWARD)]),
    results(("at://did:plc:gone/post/4", "gone", "adieu"), alerts=[alert("1", "ana", "=regretted", "resolved")]),
    results(("5", "bo", "x"), deleted=["1"])._replace(forecasts=results(("-3", "", "")).forecasts),
    results(("6", "bo", "y"), erased=["@leaver", "did:plc:gone", "READER"]),
]
REJECTS = [Reject("caf\udce9.jsonl", 7, "not JSON", "=cut off")]
formats = pytest.mark.parametrize("format", ["csv", "parquet"])


def run(folder, format="csv", story=STORY, position=None, start=0):
    totals = Totals(sum((step.counts for step in story[:start]), Counts()), rejected=int(start > 2))
    exports = Exports(folder, format, position, totals)
    positions = []
    for step in story[start:]:
        positions.append(msgspec.json.decode(msgspec.json.encode(exports.position())))
        exports.write(step, REJECTS if step is STORY[2] else [])
    positions.append(exports.position())
    exports.finish(snapshot(), lambda: USERS)
    return positions


def contents(folder):
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    return files | {name: b" ".join(sorted(files[name].split())) for name in files if name == ".wowcast-files"}


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(removals.Removals, "due", lambda self: bool(self.pending))
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 50)


def test_the_files(tmp_path):
    run(tmp_path, story=STORY[:4])
    header, first, *_ = (tmp_path / "tweets.csv").read_bytes().decode().split("\n")
    assert header == "\ufeff" + ",".join(TWEETS.schema.names)
    assert first.rstrip(",") == "1,1500000000.25,ana,'=regretted,,-0.333333,,,,,ana"
    assert rows_of(tmp_path / "tweets.csv")[1]["text"] == AWKWARD
    assert rows_of(tmp_path / "users.csv")[1].items() >= {"user": "'=bo", "topic": "4", "virality": ""}.items()
    assert rows_of(tmp_path / "rejected.csv") == [
        {"file": "caf\\udce9.jsonl", "line": "7", "reason": "not JSON", "record": "'=cut off"}
    ]
    alerts = [json.loads(line) for line in (tmp_path / "alerts.jsonl").read_text().splitlines()]
    assert [(a["tweet_id"], a["forecast"]) for a in alerts] == [("1", 41.1235), ("-3", 41.1235), ("2", 41.1235)]
    assert json.loads((tmp_path / "resolutions.jsonl").read_text())["id"] == "viral:1"
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["tweets"], summary["rejected"], summary["duplicates"]) == (4, 1, 0)


@formats
def test_a_run_with_no_events_still_has_its_tables(tmp_path, format):
    run(tmp_path, format, story=[])
    assert [rows_of(tmp_path / f"{name}.{format}") for name in ("tweets", "forecasts", "topics")] == [[], [], []]


@formats
def test_deleted_text_and_erased_people_leave_every_file(tmp_path, format):
    run(tmp_path, format)
    assert [(row["tweet_id"], row["user"], row["text"]) for row in rows_of(tmp_path / f"tweets.{format}")] == [
        ("1", "ana", ""),
        ("2", "bo", AWKWARD),
        ("", "", ""),
        ("", "", ""),
        ("5", "bo", "x"),
        ("6", "bo", "y"),
    ]
    assert [row["tweet_id"] for row in rows_of(tmp_path / f"forecasts.{format}")] == ["1", "2", "", "", "", "6"]
    assert {row["reader"] for row in rows_of(tmp_path / f"deliveries.{format}")} == {""}
    everything = b"".join(contents(tmp_path).values())
    assert not [word for word in (b"regretted", b"farewell", b"Leaver", b"adieu", b"plc:gone") if word in everything]
    assert json.loads((tmp_path / "alerts.jsonl").read_text().splitlines()[2])["text"] == AWKWARD


@formats
def test_a_long_run_removes_text_before_it_ends(tmp_path, format, eager):
    exports = Exports(tmp_path, format)
    for step in STORY[:5]:
        exports.write(step, [])
    everything = b"".join(contents(tmp_path).values())
    assert b"regretted" not in everything
    assert b"farewell" in everything


@formats
def test_going_back_to_any_position_after_the_finish_gives_the_same_bytes(tmp_path, format, request):
    run(tmp_path / "unbroken", format)
    request.getfixturevalue("eager")
    for start, position in enumerate(run(tmp_path / "again", format)):
        (tmp_path / f"again/.forecasts.{format}.wowcast-draft").write_text("left by kill -9")
        run(tmp_path / "again", format, position=position, start=start)
        assert contents(tmp_path / "again") == contents(tmp_path / "unbroken")


@formats
def test_a_crash_at_any_write_is_made_good(tmp_path, format, eager, monkeypatch):
    class Crash(BaseException):
        pass

    def failing(path, data):
        crashes = next(writes) == crash_at  # in one step, as users.csv has a thread of its own
        real(path, bytes(data)[: len(data) // 2] if crashes else data)
        if crashes:
            raise Crash

    # The report is written whole at the end, by none of these writes, and would take most of the time.
    monkeypatch.setattr("wowcast.outputs.exports.write_report", lambda *_: None)
    positions, real = run(tmp_path / "unbroken", format), tables.append
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # only a power cut could tell
    monkeypatch.setattr(tables, "append", failing)
    monkeypatch.setattr(removals, "append", failing)
    for crash_at in range(3, 1000, 3):
        folder, writes, saved = tmp_path / str(crash_at), itertools.count(1), 0
        try:
            exports = Exports(folder, format)
            for number, step in enumerate(STORY):
                assert exports.position() == positions[number]
                exports.write(step, REJECTS if step is STORY[2] else [])
                saved = number  # the checkpoint trails the files
            exports.finish(snapshot(), lambda: USERS)
            break
        except Crash:
            run(folder, format, position=positions[saved], start=saved)
        assert contents(folder) == contents(tmp_path / "unbroken")
    assert crash_at > 40


def test_an_earlier_run_leaves_nothing_and_other_files_stay(tmp_path):
    run(tmp_path / "used", "parquet")
    (tmp_path / "used/deliveries.csv").write_text("mine")
    story = [results(("1", "ana", "posted again"), deliveries=False)]
    run(tmp_path / "used", story=story)
    run(tmp_path / "fresh", story=story)
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh") | {"deliveries.csv": b"mine"}


def test_a_file_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "tweets.csv").write_text("my archive")
    with pytest.raises(UserError, match="not written by wowcast"):
        Exports(tmp_path)
    assert contents(tmp_path) == {"tweets.csv": b"my archive"}


@pytest.mark.parametrize("edited", [b"tweet_id\n", b'\xff\xfe\n"a"b\n' * 9, b"\n" * 9])
def test_an_edited_file_is_set_aside_and_the_others_go_on(tmp_path, edited):
    position = run(tmp_path, story=STORY[:2])[-1]
    (tmp_path / "tweets.csv").write_bytes(edited)
    run(tmp_path, story=STORY[:3], position=position, start=2)
    assert (tmp_path / "earlier-1/tweets.csv").read_bytes() == edited
    assert [len(rows_of(tmp_path / f"{name}.csv")) for name in ("tweets", "forecasts")] == [1, 3]


@formats
def test_another_runs_files_are_set_aside_whole(tmp_path, format):
    position = run(tmp_path, format)[2]
    later = STORY[1].tweets.set_column(1, "time", pa.array([2e9, 2e9]))
    run(tmp_path, format, [STORY[1]._replace(tweets=later), *STORY[2:]])
    before = rows_of(tmp_path / f"tweets.{format}")
    Exports(tmp_path, format, position)
    assert rows_of(tmp_path / f"earlier-1/tweets.{format}") == before


@pytest.mark.parametrize("rotate", [lambda path: path.rename(path.with_suffix(".1")), lambda path: path.write_text("")])
def test_a_file_rotated_during_a_run_is_begun_again(tmp_path, rotate):
    exports = Exports(tmp_path)
    exports.write(STORY[1])
    for name in "tweets.csv", "alerts.jsonl":
        rotate(tmp_path / name)
    exports.write(STORY[2])
    run(tmp_path, story=STORY[:4], position=exports.position(), start=3)
    assert [row["text"] for row in rows_of(tmp_path / "tweets.csv")] == ["farewell", "adieu"]
    assert len((tmp_path / "alerts.jsonl").read_bytes().splitlines()) == 2
    assert not (tmp_path / "earlier-1").exists()


class Tally:
    """A writer whose one table counts the tweets."""

    table = Table("tally", Column("tweets", COUNT, "so far"))

    def __init__(self, destination, position):
        if position and not destination.path_of(self.table).exists():
            raise tables.Changed
        self.destination = destination
        self.tweets = position["tweets"] if position else 0

    def add(self, results):
        self.tweets += len(results.tweets)

    def position(self):
        return {"tweets": self.tweets}

    def publish(self):
        self.destination.replace(self.table, [pa.record_batch({"tweets": [self.tweets]})])

    close = publish


@formats
def test_a_folder_goes_on_under_code_with_more_columns_and_files(tmp_path, format, monkeypatch):
    position = run(tmp_path, format, STORY[:2])[-1]
    before = rows_of(tmp_path / f"tweets.{format}")
    wider = Table("tweets", TWEETS.columns[0], Column("new", COUNT, "in the middle"), *TWEETS.columns[1:])
    members = Table("members", Column("user", TEXT, "who"), Column("time", TIME, "when"))
    growing = {table: rows for table, rows in GROWING.items() if table is not TWEETS}
    growing[wider] = lambda results: results.tweets.append_column("new", pa.repeat(7, len(results.tweets)))
    growing[members] = lambda results: results.tweets.select(["user", "time"])
    writers = [*WRITERS, WriterSpec("t", Tally, (Tally.table,))]
    for name, value in ("TWEETS", wider), ("GROWING", growing), ("WRITERS", writers):
        monkeypatch.setattr(f"wowcast.outputs.exports.{name}", value)
    Exports(tmp_path, format, position)  # it crashes before its first checkpoint
    position = run(tmp_path, format, STORY[:3], position, start=2)[-1]
    run(tmp_path, format, [*STORY[:4], results(erased=["gone"])], position, start=3)
    after = rows_of(tmp_path / f"tweets.{format}")
    assert [int(row.pop("new") or 0) for row in after] == [0, 0, 7, 7]
    assert after[:2] == before
    assert [row["user"].lstrip("'") for row in rows_of(tmp_path / f"members.{format}")] == ["@Leaver", ""]
    assert [int(row["tweets"]) for row in rows_of(tmp_path / f"tally.{format}")] == [2]
    assert not (tmp_path / "earlier-1").exists()


@formats
@pytest.mark.parametrize(("until", "left"), [(1.5e9, ["1", "2"]), (1.5e9 + 0.25, ["", "2"])])
def test_an_erasure_covers_only_what_is_dated_up_to_it(tmp_path, format, until, left):
    run(tmp_path, format, [STORY[1], results(erased=["ana", "reader"])._replace(erased_until=[until, until])])
    for name in "tweets", "forecasts", "deliveries":
        assert [row["tweet_id"] for row in rows_of(tmp_path / f"{name}.{format}")] == left
    assert {row["reader"] for row in rows_of(tmp_path / f"deliveries.{format}")} == {"reader" if left[0] else ""}
    assert json.loads((tmp_path / "alerts.jsonl").read_text())["id"] == f"viral:{left[0]}"


def test_two_processes_cannot_share_a_folder(tmp_path):
    exports = Exports(tmp_path)
    exports.write(STORY[1], [])
    second = f"from wowcast.outputs.exports import Exports; Exports({str(tmp_path)!r})"
    assert "another wowcast" in subprocess.run([sys.executable, "-c", second], capture_output=True, text=True).stderr
    assert len(rows_of(tmp_path / "tweets.csv")) == 2
