"""The declared columns are those of the files, the Python API and the manual."""

import json
import re
from pathlib import Path

import pyarrow.parquet
import pytest
from wowcast.agents.messages import Alert
from wowcast.agents.results import tables
from wowcast.api import Scorer
from wowcast.cli.main import main

EVENTS = [
    {"type": "follow", "time": 1404502100, "user": "bo", "target": "ana"},
    {"id": "1", "time": 1404502139, "user": "ana", "text": "What a goal!"},
]


def test_the_manual_names_every_column():
    page = (Path(__file__).parents[1] / "docs/outputs.md").read_text()
    named = set(re.findall(r"`([\w.]+)`", page))
    declared = {name for table in tables.TABLES for name in (f"{table.name}.csv", *table.schema.names)}
    assert (declared | set(Alert.__struct_fields__)) - named == set()


@pytest.mark.parametrize("events", [EVENTS, EVENTS[:1]], ids=["a tweet", "no tweet"])
def test_the_files_have_the_declared_columns(tmp_path, events):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    flags = "--out", str(tmp_path / "out"), "--format", "parquet", "--deliveries"
    assert main(["replay", str(tmp_path / "in.jsonl"), *flags]) == 0
    for table in tables.TABLES:
        assert pyarrow.parquet.read_schema(tmp_path / f"out/{table.name}.parquet") == table.schema


def test_a_declared_column_reaches_the_results(monkeypatch):
    length = tables.Column("length", tables.COUNT, "bytes of text", lambda tweets: tweets.annotations["length"])
    longer = tables.Table("tweets", *tables.TWEETS.columns, length)
    monkeypatch.setattr("wowcast.agents.results.stage.TWEETS", longer)
    scores = Scorer().score(EVENTS)
    assert scores.tweets.schema == longer.schema
    assert scores.tweets["length"].to_pylist() == [12]


def test_a_table_is_scored_by_its_rows():
    scores = Scorer().score(pyarrow.Table.from_pylist(EVENTS[1:]))
    assert (scores.tweets["tweet_id"].to_pylist(), scores.rejects) == (["1"], [])
