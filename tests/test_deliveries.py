"""--deliveries: what came of each, and that a batch's are never all held at once."""

import json

import pyarrow as pa
import pyarrow.parquet
import pytest
from checkpointing import restored, saved
from cluster import rows
from oracle import START, Oracle, random_stream
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard
from wowcast.api import Scorer
from wowcast.cli.main import main
from wowcast.outputs.exports import Exports
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats.native import to_json

SETTINGS = Settings(deliveries=True)
EVENTS = [event for event in random_stream(0, 2000) if event.kind != Kind.DELETE]


def written(path, events):
    path.write_bytes(b"".join(to_json(event) + b"\n" for event in events))
    return str(path)


def replay(folder, events):
    return main(["replay", written(folder / "in.jsonl", events), "--out", str(folder), "--deliveries"])


def outcomes(found):
    return {(row["tweet_id"], row["reader"]): (int(row["read"]), int(row["retweeted"])) for row in found}


@pytest.fixture(scope="module")
def expected():
    oracle = Oracle()
    for event in EVENTS:
        oracle.take(event)
    observed = {(tweet, reader): (1, int(hit)) for tweet, reader, hit, _ in oracle.observations}
    assert {(1, 0), (1, 1)} == set(observed.values()) and len(observed) < len(oracle.deliveries)
    return dict.fromkeys(oracle.deliveries, (0, 0)) | observed


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_each_delivery_says_whether_it_was_read_and_retweeted_even_in_a_later_run(tmp_path, expected, format):
    out = tmp_path / "out"
    flags = "--out", str(out), "--state", str(tmp_path / "state"), "--format", format, "--deliveries"
    for name, events in ("first.jsonl", EVENTS[:1000]), ("second.jsonl", EVENTS[1000:]):
        assert main(["replay", written(tmp_path / name, events), *flags]) == 0
    table = out / f"deliveries.{format}"
    found = rows(out, table.name) if format == "csv" else pyarrow.parquet.read_table(table).to_pylist()
    assert outcomes(found) == expected and not (out / ".wowcast-reads").exists()


def test_python_gives_the_same(expected):
    records = [json.loads(to_json(event)) for event in EVENTS]
    assert outcomes(Scorer(deliveries=True).score(records).deliveries.to_pylist()) == expected


def test_an_erased_readers_rows_keep_their_outcomes(tmp_path, expected):
    events = [*EVENTS, Event(Kind.ERASE, START + 10**5, user="u3")]
    assert replay(tmp_path, events) == 0
    blanked = [int(row["read"]) for row in rows(tmp_path, "deliveries.csv") if not row["reader"]]
    assert sum(blanked) == sum(read for (_, reader), (read, _) in expected.items() if reader == "u3") > 0


def crowd(followers, tweets, author="ana"):
    follows = [Event(Kind.FOLLOW, START, user=f"r{n}", ref_user=author) for n in range(followers)]
    return follows + [Event(Kind.TWEET, START + n, f"{author}{n}", author, text="goal") for n in range(tweets)]


def test_a_replay_holds_only_a_few_pieces_of_a_batch(tmp_path, monkeypatch):
    def measure(_, piece):
        held.append((len(piece.rows), pa.total_allocated_bytes()))

    held, before = [], pa.total_allocated_bytes()
    monkeypatch.setattr(Exports, "write_deliveries", measure)
    assert replay(tmp_path, crowd(2000, 1000)) == 0
    sizes, in_use = zip(*held, strict=True)
    assert sum(sizes) == 2_000_000 and max(sizes) <= 65_536
    assert max(in_use) - before < 8_000_000  # their tweets' ids alone take 20 MB


def test_a_failure_to_write_ends_the_run(tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr(Exports, "write_deliveries", fail)
    assert replay(tmp_path, crowd(2000, 300)) == 1
    assert "the disk is full" in capsys.readouterr().err


def test_a_batch_is_cut_into_the_same_pieces_after_a_restart():
    """On Kafka they are numbered, so that each counts once. The first batch makes the buffer grow."""
    annotator, shard = Annotator(SETTINGS), Shard(SETTINGS)
    shard.step(annotator.step(to_batch(crowd(70_000, 1))))
    again = restored({"shard": Shard(SETTINGS)}, saved({"shard": shard}))["shard"]
    batch = annotator.step(to_batch(crowd(1000, 150, "bo")))
    for each in shard, again:
        assert [len(piece.rows) for piece in list(each.steps(batch))[:-1]] == [65_000, 65_000, 20_000]
