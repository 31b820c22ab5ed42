"""State outlives the code that saved it.

frozen/format_1.tar.xz is never made again. The release of format 1 replayed all but the last 700 events of a simulated
match into `state`, with FLAGS. Those events are `second.jsonl`, and `expected` is what that release made of them.
"""

import hashlib
import json
import tarfile
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import msgspec
import numpy as np
import pytest
from checkpointing import restored, saved
from cluster import alerts, rows
from oracle import random_stream
from released import differences
from wowcast.agents import stages
from wowcast.agents.local import saving
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.cli.main import main
from wowcast.models.forecast.features import QUIET, STARTS
from wowcast.state.checkpoints.layout import NamedAxis
from wowcast.state.checkpoints.pages import NoNotes
from wowcast.state.checkpoints.store import Store
from wowcast.state.containers.memory import Default, record
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind, to_batch

FROZEN = Path(__file__).parent / "frozen/format_1.tar.xz"
FLAGS = ["--viral", "10", "--max-users", "2048", "--max-tweets", "4096"]


@pytest.fixture
def frozen(tmp_path):
    assert hashlib.sha256(FROZEN.read_bytes()).hexdigest()[:16] == "ab8ce06e6ce341da"
    with tarfile.open(FROZEN) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def go_on(frozen):
    command = ["replay", str(frozen / "second.jsonl"), "--state", str(frozen / "state"), "--out", str(frozen / "out")]
    assert main([*command, *FLAGS]) == 0
    return frozen / "out"


def test_format_1_goes_on_to_the_scores_that_its_release_gave(frozen):
    out, expected = go_on(frozen), frozen / "expected"
    lines = [line for line in differences(out, expected, ["tweets.csv"]) if line.startswith("tweets")]
    assert [line for line in lines if "expected_retweets" not in line] == []
    # Six of the blend's forty features have been replaced, so this one column can only be near.
    ours, theirs = ([float(row["expected_retweets"] or 0) for row in rows(f, "tweets.csv")] for f in (out, expected))
    assert sum(ours) == pytest.approx(sum(theirs), rel=0.06) and np.corrcoef(ours, theirs)[0, 1] > 0.9
    ours, theirs = (
        {(row["tweet_id"], row["age"]): row for row in rows(folder, "forecasts.csv")} for folder in (out, expected)
    )
    assert {key for key in ours if key[1] != "3600"} == theirs.keys()  # the release wrote no rows at one hour
    assert [key for key in theirs if ours[key]["retweets"] != theirs[key]["retweets"]] == []
    gaps = [abs(np.log1p(float(ours[key]["forecast"])) - np.log1p(float(theirs[key]["forecast"]))) for key in theirs]
    assert np.mean(gaps) < 0.02
    ours, theirs = (
        {(alert["id"], alert["status"]) for alert in alerts(folder) if alert["kind"] == "viral"}
        for folder in (out, expected)
    )
    assert theirs <= ours
    ours, theirs = (json.loads((folder / "summary.json").read_text()) for folder in (out, expected))
    assert [name for name in ("duplicates", "deliveries", "observations", "steps") if ours[name] != theirs[name]] == []


def test_a_damaged_state_of_format_1_is_not_taken_for_an_empty_one(frozen):
    (manifest,) = frozen.glob("state/rocksdb/MANIFEST*")
    manifest.write_bytes(manifest.read_bytes()[:-20])
    tables = set(frozen.rglob("*.sst"))
    with pytest.raises(UserError, match="damaged"):
        Store(frozen / "state")
    assert set(frozen.rglob("*.sst")) == tables


class Tally(NamedTuple):
    events: np.ndarray


class EventCounter:
    def __init__(self, settings):
        self.state, self.notes = Tally(np.zeros(1, np.int64)), NoNotes()

    def step(self, annotated):
        self.state.events[0] += len(annotated.rows)


def test_a_new_stage_starts_empty_and_is_then_run_and_saved(frozen, monkeypatch):
    spec = stages.StageSpec("counter", EventCounter, ("annotate",), stages.MONITOR)
    monkeypatch.setattr(stages, "STAGES", [*stages.STAGES, spec])
    summary = json.loads((go_on(frozen) / "summary.json").read_text())
    with Store(frozen / "state") as store:
        assert saving.load(store)[0].stages["counter"].state.events[0] == 700 - summary["duplicates"]
    monkeypatch.undo()
    with Store(frozen / "state") as store, pytest.raises(UserError, match="stage 'counter' is unknown"):
        saving.load(store)


def test_a_new_field_in_a_real_table_takes_its_default_in_the_rows_that_are_in_use(frozen):
    with Store(frozen / "state") as store:
        plain = saving.load(store)[0]
        wider = Pipeline(plain.settings)
        old, authors = plain.shard.state.authors.rows, wider.shard.state.authors
        fields = {"trust": Default(np.float32, 0.5)} | {name: old.dtype[name] for name in reversed(old.dtype.names)}
        new = np.zeros(len(old), record(**fields))
        wider.shard.state = wider.shard.state._replace(authors=authors._replace(rows=new))
        store.load(wider.stages)
    posted = old["tweets"] > 0
    assert posted.sum() > 100 and (new["trust"][posted] == 0.5).all() and not new["trust"][authors.keys.used[0] :].any()
    assert [name for name in old.dtype.names if not np.array_equal(old[name], new[name])] == []


def test_a_new_forecast_feature_starts_at_zero_in_doubt_and_the_others_keep_their_weights():
    settings = Settings(max_users=1024, max_tweets=4096)
    (before := Pipeline(settings)).step(to_batch(random_stream(0, 3000)))
    checkpoint, names = saved({"cascades": before.stages["cascades"]}), list(STARTS[QUIET])
    # As if the second feature had not existed, and the later ones had each stood one place earlier.
    checkpoint[0]["cascades"].names[f"forecast-{QUIET}"] = [names[0], *names[2:]]
    after, fresh = (Pipeline(settings).stages["cascades"] for _ in range(2))
    restored({"cascades": after}, checkpoint)
    old, new, start = (
        stage.state.learner.forecaster.regressions for stage in (before.stages["cascades"], after, fresh)
    )
    row, size = 3 * QUIET, len(names)
    assert new[row]["weights"][:size].tolist() == [old[row]["weights"][0], 0, *old[row]["weights"][1 : size - 1]]
    assert new[row]["doubts"][1] == start[row]["doubts"][1] > 0
    was, now = (each[row]["covariance"].reshape(len(each[row]["weights"]), -1) for each in (old, new))
    assert now[0, 2] == was[0, 1] != 0 and now[1, 1] == new[row]["doubts"][1] and now[0, 1] == 0
    assert np.array_equal(new[:row], old[:row]) and np.array_equal(new[row + 3 :], old[row + 3 :])


class Notes(msgspec.Struct):
    seen: int = 0


def stage(notes=None, names=("a", "b"), **arrays):
    arrays = {"rows": np.ones(4, record(x=np.int32, y=np.float32)), "weights": np.ones(len(names))} | arrays
    arrays = {name: array for name, array in arrays.items() if array is not None}
    state = NamedTuple("State", [(name, np.ndarray) for name in arrays])(**arrays)
    return {"s": SimpleNamespace(state=state, notes=notes or Notes(), named_axes=[NamedAxis("w", names, "weights")])}


def test_weights_follow_their_names():
    later = restored(stage(names=("b", "new", "a")), saved(stage(weights=np.array([2.0, 3.0]))))
    assert later["s"].state.weights.tolist() == [3, 0, 2]


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ({"rows": np.zeros(4, record(x=np.int32))}, "field 'y' is unknown"),
        ({"rows": np.zeros(4, record(x=np.int64, y=np.float32))}, "field 'x' holds int32"),
        ({"rows": np.zeros(4, record(x=(np.int32, 2), y=np.float32))}, "field 'x' holds int32"),
        ({"rows": np.zeros(8, record(x=np.int32, y=np.float32))}, "4 rows, not 8"),
        ({"rows": None}, "s.rows does not fit"),
        ({"weights": np.zeros(2, np.float32)}, "holds float64"),
        ({"names": ("a",)}, "weight 'b' is unknown"),
        ({"notes": NoNotes()}, "s.seen is unknown"),
    ],
)
def test_any_other_mismatch_is_refused(later, words):
    with pytest.raises(UserError, match=words):
        restored(stage(**later), saved(stage()))


def test_tweets_in_mid_hour_and_their_firing_alerts_go_on(frozen):
    with Store(frozen / "state") as store:
        pipeline = saving.load(store)[0]
    before = pipeline.snapshot()
    erased, *others = firing = [alert for alert in before.firing if alert.kind == "viral"]
    largest = next(tweet for tweet in before.went_viral if tweet.id != erased.tweet_id)
    events = [Event(Kind.ERASE, before.time, user=erased.user_id)]
    events += [Event(Kind.TICK, before.time + seconds) for seconds in range(500, 4500, 500)]
    events.append(Event(Kind.RETWEET, before.time + 4000, "new", "latecomer", ref_id=largest.id))
    resolved = [alert for alert in pipeline.step(to_batch(events)).alerts if alert.kind == "viral"]
    assert len(resolved) == len(firing) and {alert.status for alert in resolved} == {"resolved"}
    assert {alert.id for alert in resolved} == {"viral:"} | {a.id for a in others if a.user_id != erased.user_id}
    after = {tweet.id: tweet.total for tweet in pipeline.snapshot().went_viral}
    assert after[largest.id] == largest.total + 1 > 10 and erased.tweet_id not in after
