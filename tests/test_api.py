import csv
import json
import random
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from cluster import rows, write_match
from wowcast.api import Scorer, UserError
from wowcast.cli.main import main

TWEET = {"id": "1", "time": 1404502139, "user": "ana", "text": "What a goal"}


def test_the_documented_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_match("archive.jsonl", 300)
    pages, names = ((Path(__file__).parents[1] / "docs" / name).read_text() for name in ("python.md", "asking.md")), {}
    for example in re.findall(r"```python\n(.*?)```", "".join(pages), re.DOTALL):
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
    monkeypatch.setattr("wowcast.agents.shard.stage.Shard.step", lambda *_: 1 / 0)
    with pytest.raises(UserError, match="half updated"), Scorer(tmp_path) as scorer:
        scorer.score(TWEET)


def dated(times):
    return [TWEET | {"id": str(n), "time": TWEET["time"] + time} for n, time in enumerate(times)]


@pytest.mark.parametrize("place", [0, 1, 50])
@pytest.mark.parametrize("ahead", [4 * 3600, 30 * 86_400, 10 * 365 * 86_400])
def test_a_wrong_date_or_two_is_rejected_and_leaves_the_clock_alone(place, ahead):
    times = list(range(0, 1000, 10))
    times[place] = times[place + 2] = ahead
    scores = (scorer := Scorer()).score(dated(times))
    assert [(reject.line, "far ahead" in reject.reason) for reject in scores.rejects] == [
        (place + 1, True),
        (place + 3, True),
    ]
    assert (scores.counts.tweets, scores.counts.late, scorer.snapshot().time) == (98, 0, TWEET["time"] + 990)


@pytest.mark.parametrize("seed", range(5))
def test_sparse_reversed_and_shuffled_records_are_not_taken_for_wrong_dates(seed):
    chance, scorer = random.Random(seed), Scorer()
    bursts = np.cumsum([chance.lognormvariate(3, 4) % 1e7 for _ in range(200)]).tolist()
    even = [chance.uniform(0, 1e6) for _ in range(200)]
    assert not Scorer().score(dated(bursts[::-1])).rejects
    assert not scorer.score(dated(bursts)).rejects
    assert not Scorer().score(dated(sorted(even, reverse=True))).rejects
    assert not Scorer().score(dated(even)).rejects


def test_older_records_do_not_cast_doubt_on_one_that_follows_the_last_call():
    (scorer := Scorer()).score(TWEET | {"id": "first"})
    scores = scorer.score(dated([10, *range(-90_000, -89_990)]))
    assert not scores.rejects and scores.counts.late == 10


def test_handles_that_an_earlier_archive_explained_are_known_in_a_later_one(tmp_path):
    def archive(*records):
        (path := tmp_path / "day.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    (follows := tmp_path / "follows.csv").write_text("follower,followee\n@Bo,ana\n")
    with Scorer(tmp_path / "state") as scorer:
        scorer.replay(archive(TWEET | {"user": "77", "handle": "bo"}), follows=follows)
    day = archive(TWEET | {"id": "2", "user": "88", "handle": "ana"})
    flags = "--follows", follows, "--state", tmp_path / "state", "--out", tmp_path / "out", "--deliveries"
    assert main(["replay", str(day), *map(str, flags)]) == 0
    assert [row["reader"] for row in rows(tmp_path / "out", "deliveries.csv")] == ["77"]


def test_a_follower_whose_id_comes_in_a_later_archive_is_counted_once_and_erased_whole(tmp_path):
    (follows := tmp_path / "follows.csv").write_text("follower,followee\nbo,ana\n")
    ana, bo = TWEET | {"user": "88", "handle": "ana"}, TWEET | {"id": "2", "user": "77", "handle": "bo"}
    with Scorer(tmp_path / "state", deliveries=True) as scorer:
        for day, reader in ([ana], "bo"), ([bo, ana | {"id": "3"}], "77"):
            (path := tmp_path / "day.jsonl").write_text("\n".join(map(json.dumps, day)))
            assert scorer.replay(path, follows=follows).deliveries["reader"].to_pylist() == [reader]
    assert main(["erase", "bo", "--state", str(tmp_path / "state")]) == 0
    assert [main(["erase", name, "--state", str(tmp_path / "state")]) for name in ("bo", "77")] == [1, 1]


def test_a_wrong_date_is_caught_wherever_it_lies_in_a_long_call():
    times = list(range(8300))
    times[8191] = 365 * 86_400
    assert [reject.line for reject in Scorer().score(dated(times)).rejects] == [8192]


def test_pages_that_come_newest_first_lose_nothing():
    def tweet(n):
        time = datetime.fromtimestamp(TWEET["time"] - 600 * n, UTC).isoformat()
        return {"id": str(9000 - n), "author_id": "7", "text": "Polls close", "created_at": time}

    pages = [{"data": [tweet(n) for n in range(first, first + 100)], "meta": {}} for first in (0, 100, 200)]
    scores = Scorer().score(pages)
    assert (scores.counts.tweets, scores.rejects) == (300, [])
