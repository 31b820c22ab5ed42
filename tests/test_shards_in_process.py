"""Several shards in one process."""

import itertools
import random

import pyarrow as pa
import pytest
from cluster import assert_same_but_for_learning, rows, write_match
from wowcast.agents.local import saving
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.api import Scorer
from wowcast.cli.main import main
from wowcast.state.checkpoints.store import Store
from wowcast.streams.match import Match

SMALL = {"max_users": 4096, "max_tweets": 8192}
FLAGS = ["--max-users", "4096", "--max-tweets", "8192", "--deliveries"]


def scores(pipeline, events, cuts=()):
    batches = (events[a:b] for a, b in itertools.pairwise([0, *cuts, len(events)]))
    return pa.concat_batches([results.tweets for results in pipeline.run(batches)])


def test_scores_depend_neither_on_batches_nor_on_a_restart_and_shards_learn_from_each_other(tmp_path):
    events, settings = Match(4, 1200).events, Settings(**SMALL)
    whole = scores(unbroken := Pipeline(settings, 3), events)
    cut, first = len(events) - 1500, Pipeline(settings, 3)
    before = scores(first, events[:cut], sorted(random.Random(0).sample(range(cut), 20)))
    with Store(tmp_path) as store:
        saving.save(store, first)
        second, _ = saving.load(store)
    assert pa.concat_batches([before, scores(second, events[cut:])]).equals(whole)
    scores(single := Pipeline(settings), events)
    unbroken.stages["shards"].exchange()
    alone, *shared = (shard.state.authors.rows["reads"].max() for shard in (single.shard, *unbroken.shards))
    assert all(0.9 * alone < reads <= alone for reads in shared)  # but for those that await a gradient step


def test_a_replay_differs_from_one_shards_only_in_what_is_learned(tmp_path, capsys):
    write_match(match := tmp_path / "match.jsonl", 1200)
    state = ["--state", str(tmp_path / "state")]
    assert main(["replay", str(match), *FLAGS, "--out", str(tmp_path / "one")]) == 0
    assert main(["replay", str(match), *FLAGS, "--out", str(tmp_path / "three"), "--shards", "3", *state]) == 0
    assert_same_but_for_learning(tmp_path / "three", tmp_path / "one")
    one, three = (
        sorted((row["tweet_id"], row["reader"], row["read"]) for row in rows(tmp_path / name, "deliveries.csv"))
        for name in ("one", "three")
    )
    assert one == three != []
    assert main(["replay", str(match), *FLAGS, "--shards", "2", *state]) == 1
    assert "made with --shards 3" in capsys.readouterr().err
    with Scorer(tmp_path / "state", **SMALL) as scorer:
        star = max(rows(tmp_path / "one", "tweets.csv"), key=lambda row: int(row["audience"]))["user_id"]
        draft = scorer.predict(star, "What a goal")
        posted = scorer.score({"id": "new", "user": star, "time": scorer.snapshot().time, "text": "What a goal"})
    assert draft.expected_retweets == pytest.approx(posted.tweets["expected_retweets"][0].as_py()) != 0
