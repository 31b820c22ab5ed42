import csv
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from cluster import write_match
from wowcast.api import Scorer, UserError
from wowcast.cli.main import main

TWEET = {"id": "1", "time": 1404502139, "user": "ana", "text": "What a goal"}


def test_the_documented_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_match("archive.jsonl", 300)
    page, names = (Path(__file__).parents[1] / "docs/python.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert "'reader': 'bo'" in capsys.readouterr().out


def test_records_files_and_the_command_give_the_same_scores(tmp_path):
    write_match(path := tmp_path / "match.jsonl", 500)
    assert main(["replay", str(path), "--out", str(tmp_path / "out")]) == 0
    whole, scorer, lines = Scorer().replay(path), Scorer(), path.read_text().splitlines()
    parts = [scorer.score(map(json.loads, lines[:2000])), scorer.score([]), scorer.score(lines[2000:])]
    assert [row for part in parts for row in part.forecasts.to_pylist()] == whole.forecasts.to_pylist()
    assert [alert for part in parts for alert in part.alerts] == whole.alerts != []
    with (tmp_path / "out/tweets.csv").open(encoding="utf-8-sig") as file:
        written = [float(row["surprise"]) for row in csv.DictReader(file)]
    assert np.allclose(written, whole.tweets["surprise"], rtol=1e-4)


def test_bad_records_are_rejected_and_the_rest_scored():
    from_a_frame = TWEET | {"id": np.int64(2), "time": datetime(2014, 7, 5, tzinfo=UTC), "followers": np.nan}
    scores = Scorer().score([TWEET, "{broken", 7, TWEET | {"id": "3", "time": 4e9}, from_a_frame, TWEET])
    assert scores.tweets["tweet_id"].to_pylist() == ["1", "2"] and scores.counts.duplicates == 1
    assert [reject.line for reject in scores.rejects] == [2, 3, 4] and "future" in scores.rejects[2].reason


def test_a_delete_takes_the_text_out_of_the_scores():
    scores = Scorer().score([TWEET, {"type": "delete", "time": 1404502140, "id": "1"}])
    assert scores.tweets["text"].to_pylist() == [""] and scores.deleted == ["1"]


def test_state_is_locked_and_saved_even_after_an_interruption(tmp_path):
    def interrupted():
        yield TWEET | {"id": "2"}
        raise KeyboardInterrupt

    with Scorer(tmp_path) as scorer:
        scorer.score(TWEET)
        with pytest.raises(UserError, match="another wowcast"):
            Scorer(tmp_path)
    with pytest.raises(KeyboardInterrupt), Scorer(tmp_path) as scorer:
        scorer.score(TWEET | {"id": "3"})
        scorer.score(interrupted())
    with pytest.raises(UserError, match="--language en"):
        Scorer(tmp_path, language="es")
    with Scorer(tmp_path) as scorer:
        assert scorer.snapshot().counts.tweets == 2


@pytest.mark.parametrize("settings", [{"virl": 5}, {"viral": -1}, {"viral": 2**31}, {"language": "xx"}])
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(UserError, match=next(iter(settings))):
        Scorer(**settings)


def test_half_an_emoji_and_numpy_settings_are_taken():
    scores = Scorer(viral=np.int64(5)).score(TWEET | {"text": "Goal \ud83d"})
    assert scores.tweets["text"].to_pylist() == ["Goal \ufffd"] and scores.forecasts["viral"].to_pylist() == [5]


def test_state_that_a_failed_stage_left_half_updated_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("wowcast.agents.shard.Shard.step", lambda *_: 1 / 0)
    with pytest.raises(UserError, match="half updated"), Scorer(tmp_path) as scorer:
        scorer.score(TWEET)
