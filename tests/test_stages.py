"""The checks that every stage passes. A stage that is added to `STAGES` is put through them with no more work."""

import itertools
import random

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from checkpointing import restored, saved
from wowcast.agents.kafka.wire import encode
from wowcast.agents.settings import Settings
from wowcast.agents.stages import AGENTS, STAGES, make_stages, run_agent
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.match import Match

SETTINGS = Settings(viral=8, deliveries=True, max_users=4096, max_tweets=8192)
each_stage = pytest.mark.parametrize("name", [spec.name for spec in STAGES])


@pytest.fixture(scope="module")
def events():
    return Match(4, 1200).events


def step(stages, events):
    outputs = {"events": events}
    for agent in AGENTS:
        outputs = run_agent(agent, stages, outputs)
    return outputs


def run(events, cuts=(), stages=None):
    """The stages afterwards, and their outputs for each batch."""
    stages = stages or make_stages(SETTINGS)
    return stages, [step(stages, events[a:b]) for a, b in itertools.pairwise([0, *cuts, len(events)])]


def said(outputs, name):
    return [encode(each[name]) for each in outputs]


def memory(stages, name):
    """Without the summed loss, whose rounding depends on where batches are cut."""
    manifests, pages = saved({name: stages[name]})
    notes = msgspec.msgpack.decode(manifests[name].notes)
    notes.get("counts", {}).pop("loss", None)
    return repr(notes), {page: hash(data) for page, data in pages.items()}


@pytest.fixture(scope="module")
def in_thirds(events):
    return run(events, [len(events) // 3, 2 * len(events) // 3])


@pytest.fixture(scope="module")
def again(events):
    return run(events, [len(events) // 3, 2 * len(events) // 3])


@pytest.fixture(scope="module")
def in_pieces(events):
    return run(events, sorted(random.Random(0).choices(range(len(events)), k=60)))


@pytest.fixture(scope="module")
def restarted(events):
    """Saved, and loaded into new stages, after each batch."""
    stages, outputs = make_stages(SETTINGS), []
    for first, end in itertools.pairwise([0, len(events) // 3, 2 * len(events) // 3, len(events)]):
        outputs.append(step(stages, events[first:end]))
        stages = restored(make_stages(SETTINGS), saved(stages))
    return stages, outputs


@each_stage
def test_the_same_input_gives_the_same_output_and_state(name, in_thirds, again):
    assert said(again[1], name) == said(in_thirds[1], name)
    assert memory(again[0], name) == memory(in_thirds[0], name) != memory(make_stages(SETTINGS), name)


@each_stage
def test_saving_and_loading_changes_nothing(name, in_thirds, restarted):
    assert said(restarted[1], name) == said(in_thirds[1], name)
    assert memory(restarted[0], name) == memory(in_thirds[0], name)


def test_results_do_not_depend_on_where_batches_are_cut(in_thirds, in_pieces):
    ours, theirs = ([each["results"] for each in outputs] for _, outputs in (in_pieces, in_thirds))
    for table in "tweets", "forecasts", "deliveries":
        one, other = (pa.concat_batches([getattr(part, table) for part in parts]) for parts in (ours, theirs))
        assert one.equals(other) and len(one), table
    assert [a for part in ours for a in part.alerts] == [a for part in theirs for a in part.alerts] != []


@each_stage
def test_what_comes_next_does_not_depend_on_where_earlier_batches_were_cut(name, events, in_thirds, in_pieces):
    later = events.slice(len(events) - 300)
    later = later.set_column(later.schema.get_field_index("id"), "id", pa.array([f"later{n}" for n in range(300)]))
    copies = (restored(make_stages(SETTINGS), saved(stages)) for stages, _ in (in_thirds, in_pieces))
    assert len({encode(step(stages, later)[name]) for stages in copies}) == 1


@pytest.fixture(scope="module")
def repeated(events, in_thirds):
    stages = restored(make_stages(SETTINGS), saved(in_thirds[0]))
    step(stages, events.filter(events["kind"].to_numpy() <= Kind.LIKE))
    step(stages, to_batch([]))
    return stages


@each_stage
def test_a_repeated_batch_or_an_empty_one_changes_no_array(name, in_thirds, repeated):
    assert memory(repeated, name)[1] == memory(in_thirds[0], name)[1]


@pytest.fixture(scope="module")
def erased(events):
    """The most retweeted author gets a name, ids and words that are easy to find, and is then erased."""
    rows = [Event(**row) for row in events.to_pylist()]
    star = max({row.ref_user for row in rows} - {""}, key=[r.ref_user for r in rows if r.kind == Kind.RETWEET].count)
    for row in rows:
        if row.kind == Kind.TWEET and row.user == star:
            row.id, row.text = f"zq7-{row.id}", f"{row.text} zq7"
        if row.kind in (Kind.RETWEET, Kind.LIKE) and row.ref_user == star:
            row.ref_id, row.text = f"zq7-{row.ref_id}", row.text and f"{row.text} zq7"
        row.user, row.ref_user = (("zq7-id" if user == star else user) for user in (row.user, row.ref_user))
        row.handle, row.ref_handle = ("zq7-name" * (user == "zq7-id") for user in (row.user, row.ref_user))
    stages = run(to_batch(rows))[0]
    assert any(b"zq7-" in page for page in saved(stages)[1].values())
    step(stages, to_batch([Event(Kind.ERASE, np.nanmax(events["time"]) + 1, user="zq7-id")]))
    return stages


@each_stage
def test_an_erased_person_leaves_no_name_or_tweet_id(name, erased):
    manifests, pages = saved({name: erased[name]})
    assert [page for page, data in (pages | {"notes": manifests[name].notes}).items() if b"zq7-" in data] == []
