"""Nothing that identifies an erased person stays in a results folder or in `Scores`."""

import json

import pyarrow as pa
import pytest
from made_up_results import USERS, results, rows_of, snapshot
from test_privacy import found_in, saved
from wowcast.agents.messages import StoryChanges
from wowcast.api import Scorer
from wowcast.cli.main import main
from wowcast.outputs.erasing import erase_from
from wowcast.outputs.exports import Exports

START = 1_700_000_000
DID = "did:plc:leaver7781"
THEIRS = "leaver7781", "LeaverHandle", "90210777001", "90210777002", "Vexmoor"
AUTHOR = {"user": DID, "handle": "LeaverHandle"}
BROKEN = '{"id": "x", "user": "did:plc:leaver7781", "text": "Vexmoor'
formats = pytest.mark.parametrize("format", ["csv", "parquet"])


def retweets(original, count):
    return [
        {"id": f"{original['time']}-{n}", "time": original["time"] + n, "user": f"fan{n}", "retweet_of": original}
        for n in range(1, count)
    ]


def events():
    """They post with both kinds of id, and one of their tweets is seen only inside two retweets."""
    posted = [
        {"id": id, "time": START + 40 * n, "text": "Through Vexmoor tunnel", **AUTHOR}
        for n, id in enumerate([f"at://{DID}/app.bsky.feed.post/1", "90210777001", "90210777002"])
    ]
    return [
        {"type": "follow", "time": START - 1, "user": DID, "target": "ana"},
        *(event for tweet in posted[:2] for event in (tweet, *retweets(tweet, 30))),
        *retweets(posted[2], 3),
        {"type": "delete", "time": START + 100, "id": posted[0]["id"]},
        {"id": "kept", "time": START + 900, "user": "ana", "text": "Polls close at ten"},
    ]


def replay(tmp_path, records, format):
    path = saved(tmp_path / "in.jsonl", records)
    with open(path, "a") as file:
        file.write(BROKEN + "\n")
    flags = "--out", str(tmp_path / "out"), "--format", format, "--viral", "10", "--deliveries"
    assert main(["replay", path, *flags]) == 0
    return tmp_path / "out"


def left_in(folder, *names):
    return [(name, text) for name, text in found_in(folder, THEIRS) if name.partition(".")[0] in names]


TABLES = "tweets", "forecasts", "deliveries", "rejected", "users", "topics", "alerts", "resolutions"


@formats
def test_an_erasure_in_the_stream_leaves_no_id_in_any_file(tmp_path, format):
    out = replay(tmp_path, [*events(), {"type": "erase", "time": START + 901, "user": DID}], format)
    assert found_in(out, THEIRS) == []
    assert rows_of(out / f"tweets.{format}")[-1]["text"] == "Polls close at ten"


@formats
def test_a_person_can_be_erased_from_a_finished_folder_by_their_handle(tmp_path, format):
    out = replay(tmp_path, events(), format)
    assert {text for _, text in left_in(out, *TABLES)} == set(THEIRS)
    erase_from(out, ["leaverhandle"], START + 901)
    assert left_in(out, *TABLES, "report") == []
    assert [row["tweet_id"] for row in rows_of(out / f"tweets.{format}")] == ["", "", "kept"]
    assert len(rows_of(out / f"users.{format}")) > 20


def test_scores_keep_only_the_name_that_earlier_scores_are_to_be_cleaned_of():
    erasure = {"type": "erase", "time": START + 901, "user": DID}
    later = {"id": "new", "time": START + 902, "text": "Back again", **AUTHOR}
    scores = Scorer(viral=10, deliveries=True).score([*events(), BROKEN, erasure, later, erasure])
    assert scores.tweets["tweet_id"].to_pylist() == ["", "", "kept", "new"]
    assert (DID in scores.erased, max(scores.erased_until)) == (True, START + 901)
    tables = scores.tweets[:3], scores.forecasts, scores.deliveries
    rest = json.dumps([table.to_pylist() for table in tables]) + repr((scores.alerts, scores.rejects, scores.deleted))
    assert [text for text in THEIRS if text in rest] == []


@formats
def test_a_storys_title_outlasts_an_older_erasure_and_not_a_later_one(tmp_path, format):
    story = {"story": 1, "title": "Back again", "first_time": 1.5e9, "tweets": 1, "retweets": 0}
    rows = pa.RecordBatch.from_pylist([story | {"tweet_id": "1", "user_id": "ana"}])
    merges = pa.record_batch({"story": pa.array([], pa.int64()), "into": pa.array([], pa.int64())})
    members = pa.record_batch({"tweet_id": ["1"], "story": [1]})
    exports = Exports(tmp_path, format)
    exports.write(results(("1", "ana", "Back again"))._replace(stories=StoryChanges(members, merges, rows)))
    exports.write(results(erased=["ana"])._replace(erased_until=[1.4e9]))
    exports.finish(snapshot(), lambda: USERS)
    assert rows_of(tmp_path / f"stories.{format}")[0]["title"] == "Back again"
    erase_from(tmp_path, ["ana"], 1.6e9)
    assert rows_of(tmp_path / f"stories.{format}")[0].items() >= {"title": "", "tweet_id": "", "user_id": ""}.items()
