"""Writing the history: crashes, deletes, retention, other programs reading it, and following Kafka."""

import shutil
from types import SimpleNamespace

import duckdb
import pytest
from made_up_history import START, decoded, file_bytes, retweet, scored, stream, table, tweet, written
from wowcast.agents.kafka.envelopes import Envelope, Intake, Outcome
from wowcast.agents.kafka.history import HistoryCopy
from wowcast.agents.kafka.wire import cut, encode
from wowcast.models.search.terms import phrase_terms
from wowcast.outputs.history import schema, writer
from wowcast.outputs.history.reader import History
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind
from wowcast.streams.kafka.packing import Label

SECRET = tweet("zq7-post", 0, "ana", "zebrafish", links=("https://zebrafish.example/",))
THEIRS = tweet("at://did:zq8/post/1", 0, "did:zq8", "aardvark", handle="Zq8Handle")
EVENTS = [
    *(
        SECRET,
        THEIRS,
        retweet(SECRET, 0, "did:zq8", handle="Zq8Handle", id="zq8-retweet"),
        retweet(THEIRS, 0, "bo", id="r"),
    ),
    tweet("reply", 0, "bo", "I agree", reply_to=THEIRS.id),
    tweet("quote", 0, "bo", "Never seen", quote_of="at://did:zq8/post/unseen"),
    Event(Kind.RETWEET, START, "early", "bo", ref_id="late"),
    *stream(size=900)[0],
    tweet("again", 900 * 120, "cy", "Still true", quote_of=THEIRS.id),
    tweet("late", -5, "cy", "It came after its retweet"),
]
REMOVALS = [Event(Kind.DELETE, START + 10**6, ref_id=SECRET.id), Event(Kind.ERASE, START + 10**6, user="did:zq8")]


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    for name, layout in schema.TABLES.items():
        monkeypatch.setitem(schema.TABLES, name, layout._replace(file_rows=128, group_rows=50))


@pytest.fixture(scope="module")
def results():
    return scored(EVENTS + REMOVALS, batch=100)


def test_the_files_do_not_depend_on_batches_or_on_when_they_were_flushed(tmp_path, results):
    written(tmp_path / "a", results, flushing=True)
    history = written(tmp_path / "b", scored(EVENTS + REMOVALS, batch=777))
    assert file_bytes(tmp_path / "a") == file_bytes(tmp_path / "b")
    assert len(list((tmp_path / "a" / "tweets").iterdir())) > 2
    late = history.search("after its")["tweets"]
    assert [(each["id"], each["user"], each["retweets"], each["posted"]) for each in late] == [("late", "cy", 1, True)]


@pytest.mark.parametrize(("saved", "crashed"), [(0, 3), (2, 2), (3, 99), (0, 99)])
def test_after_a_crash_it_goes_on_from_a_checkpoint_to_the_same_bytes(tmp_path, results, saved, crashed):
    written(tmp_path / "unbroken", results)
    doomed = HistoryWriter(tmp_path / "broken")
    for each in results[:saved]:
        doomed.add(each)
    position = doomed.position()
    for each in results[saved:crashed]:
        doomed.add(each)
    doomed.close()
    (tmp_path / "broken" / "tweets" / ".000000000512.parquet.wowcast-draft").write_text("half a file")

    resumed = HistoryWriter(tmp_path / "broken", position)
    for each in results[saved:]:
        resumed.add(each)
    resumed.close()
    assert file_bytes(tmp_path / "broken") == file_bytes(tmp_path / "unbroken")


def test_it_neither_goes_on_from_missing_files_nor_replaces_somebody_elses(tmp_path, results):
    written(tmp_path / "ours", results)
    position = schema.read_manifest(tmp_path / "ours").rows
    shutil.rmtree(tmp_path / "ours" / "retweets")
    with pytest.raises(UserError, match="changed or removed"):
        HistoryWriter(tmp_path / "ours", position)
    (tmp_path / "theirs" / "tweets").mkdir(parents=True)
    with pytest.raises(UserError, match="not written by wowcast"):
        HistoryWriter(tmp_path / "theirs")


def test_removals_leave_queries_at_once_and_then_every_file(tmp_path, monkeypatch):
    def answers():
        tweets = history.search(limit=1000), history.table().to_pylist(), history.tweet(SECRET.id)
        others = history.links(limit=1000), history.cascade(SECRET.id), history.alerts(), list(history.network())
        return str([*tweets, *others, history.account("zq8handle"), history.tweet(THEIRS.id)]).lower()

    monkeypatch.setattr(writer._Chore, "due", lambda *_, **__: False)
    *before, removals = scored(EVENTS + REMOVALS, batch=len(EVENTS))
    writing, history = HistoryWriter(tmp_path), History(tmp_path)
    writing.add(*before)
    writing.position()
    traces = "zebrafish", "aardvark", "zq8"
    hashes = [str(phrase_terms(word)[0][1]) for word in traces[:2]]
    assert all(word in answers() for word in traces) and all(each in decoded(tmp_path) for each in hashes)

    writing.add(removals)
    writing.position()
    assert "zebrafish" in decoded(tmp_path)
    assert [word for word in traces if word in answers()] == []
    assert history.search("zebrafish OR aardvark OR from:did:zq8")["total"] == 0
    untouched = (tmp_path / "tweets" / "000000000128.parquet").stat().st_ino

    writing.close()
    assert [word for word in (*traces, *hashes) if word in decoded(tmp_path).lower() + answers()] == []
    assert history.tweet(SECRET.id).items() >= {"deleted": True, "text": "", "user": "ana", "retweets": 1}.items()
    assert (tmp_path / "tweets" / "000000000128.parquet").stat().st_ino == untouched


def test_an_erased_person_who_comes_back_starts_afresh(tmp_path):
    events = [THEIRS, Event(Kind.ERASE, START + 10, user=THEIRS.user), tweet("new", 20, THEIRS.user, "Back again")]
    assert [each["id"] for each in written(tmp_path, scored(events)).search()["tweets"]] == ["new"]


def test_other_programs_can_read_it_while_it_is_written(tmp_path, results):
    writing = HistoryWriter(tmp_path)
    assert table(tmp_path, "tweets") == []
    assert History(tmp_path).search("goal")["total"] == 0 and History(tmp_path).volume()["series"] == []
    posted = 0
    for each in results[:4]:
        writing.add(each)
        writing.position()
        posted += each.counts.tweets
        sql = "SELECT count(*), count(DISTINCT tweet_id) FROM read_parquet(?) WHERE posted"
        assert duckdb.execute(sql, [f"{tmp_path}/tweets/*.parquet"]).fetchall() == [(posted, posted)]


def test_past_retention_old_files_go_and_what_stays_is_counted_right(tmp_path):
    day = 86400
    events, _ = stream(size=600, gap=300)
    history = written(tmp_path, scored(events, batch=20), retention=day)
    span = history.span()
    assert day <= span["last"] - span["first"] <= day * 1.25
    kept = [event for event in events if event.time > span["first"]]
    assert len(table(tmp_path, "retweets")) == sum(event.kind == Kind.RETWEET for event in kept)
    rows = history.table().to_pylist()
    assert {e.id for e in kept if e.kind == Kind.TWEET} == {row["tweet_id"] for row in rows if row["posted"]}
    for row in rows:
        assert row["retweets"] == sum(e.ref_id == row["tweet_id"] and e.time >= row["seen"] for e in kept)
    assert len(list((tmp_path / "index" / "terms").iterdir())) == len(list((tmp_path / "tweets").iterdir()))


def test_a_worker_follows_the_results_once_each_through_repeats_a_crash_and_a_lost_disk(tmp_path, results):
    messages = [
        cut(encode(Outcome(Envelope(0, Intake(), Label()), each)), "monitor", number)
        for number, each in enumerate(results)
    ]
    sent = [*messages[:3], messages[4], cut(b"deliveries", "shard-0", 0), *messages[1:]]
    records = [
        SimpleNamespace(offset=offset, timestamp=1e12, key=record.key, value=record.value)
        for offset, record in enumerate(record for message in sent for record in message)
    ]
    doomed = HistoryCopy(tmp_path / "a", 3600)
    doomed.read(records[:3])
    doomed.save()
    doomed.read(records[3:9])
    doomed.writer.close()
    written(tmp_path / "local", results)
    for name, offset in ("a", 3), ("new", -1):
        copy = HistoryCopy(tmp_path / name, 3600)
        assert copy.offset == offset
        copy.read(records[max(offset, 0) :])
        copy.writer.close()
        for each in schema.TABLES:
            assert table(tmp_path / name / "history", each) == table(tmp_path / "local", each)
