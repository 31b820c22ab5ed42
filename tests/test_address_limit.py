"""Running under `ulimit -v`, as on a university cluster."""

import json
import subprocess

import pytest
from checkpointing import restored, saved
from cluster import WOWCAST, write_match
from oracle import random_stream
from released import differences, halves
from wowcast.agents.settings import Settings
from wowcast.agents.stages import ANNOTATE, SHARD, make_stages
from wowcast.state.containers import hash_table, limits
from wowcast.streams.events import to_batch


def limited(limit, *arguments, command="replay"):
    words = ["sh", "-c", f'ulimit -v {limit} && exec "$@"', "sh", *WOWCAST, command, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True)


def test_results_are_the_same_and_state_moves_both_ways(tmp_path):
    write_match(tmp_path / "match.jsonl", 1000)
    parts = halves(tmp_path / "match.jsonl", tmp_path)
    for name, order in ("up", [8_000_000, "unlimited"]), ("down", ["unlimited", 8_000_000]):
        for limit, part in zip(order, parts, strict=True):
            done = limited(
                limit, part, "--state", tmp_path / name, "--out", tmp_path / f"{name}-{part.stem}", "--viral", 9
            )
            assert done.returncode == 0, done.stderr
    for part in parts:
        assert (
            differences(tmp_path / f"up-{part.stem}", tmp_path / f"down-{part.stem}", ["tweets.csv", "users.csv"]) == []
        )


def test_evaluate_has_room_for_its_two_shards(tmp_path):
    write_match(tmp_path / "match.jsonl", 200)
    done = limited(8_000_000, tmp_path / "match.jsonl", command="evaluate")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("limit", [200_000, 1_000_000])
def test_a_limit_that_is_too_low_is_named(tmp_path, limit):
    (tmp_path / "one.jsonl").write_text(json.dumps({"id": "1", "time": 1404502139, "user": "ana", "text": "Goal!"}))
    done = limited(limit, tmp_path / "one.jsonl")
    assert done.returncode == 1 and f"ulimit -v {limit}" in done.stderr and "Traceback" not in done.stderr


def test_a_shortened_table_raises_before_it_seems_full(monkeypatch):
    monkeypatch.setattr(hash_table, "affordable", lambda *_: 300)
    table = hash_table.new_hash_table(1_000_000, share=0.1)
    assert [hash_table.push(table, 2 * n + 1) for n in range(300)] == list(range(300))
    with pytest.raises(MemoryError, match="ulimit -v"):
        hash_table.push(table, 1001)
    assert not hash_table.is_full(table) and hash_table.find(table, 1) == 0


def test_state_that_outgrows_a_limit_stops_the_run_and_is_not_opened_under_it(monkeypatch):
    batch = make_stages(Settings(), ANNOTATE)["annotate"].step(to_batch(random_stream(0, 6000, users=3000)))
    stages = make_stages(Settings(), SHARD)
    stages["shard"].step(batch)
    monkeypatch.setattr(limits.resource, "getrlimit", lambda _: (40_000_000, 40_000_000))
    with pytest.raises(MemoryError, match="ulimit -"):
        make_stages(Settings(), SHARD)["shard"].step(batch)
    with pytest.raises(MemoryError, match="ulimit -"):
        restored(make_stages(Settings(), SHARD), saved(stages))
