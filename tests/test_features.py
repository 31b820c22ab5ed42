"""The table of the blend's features, and what happens when it grows."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from oracle import random_stream
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.kafka.wire import decode, encode
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard, ShardUpdate
from wowcast.models.retweet import blend, features
from wowcast.state.checkpoints.pages import split
from wowcast.streams.events import Event, Kind, to_batch

SETTINGS = Settings(deliveries=True, max_users=1024, max_tweets=4096)

# One new feature in each group: a line in its table, and a line that sets it.
ADDITIONS = {
    "OF_DELIVERY = {\n": '    "named": 0.5,\n',
    "OF_READER = {\n": '    "prior_size": 0.5,\n',
    "OF_TWEET = {\n": '    "terms": 0.5,\n',
    "pair_gap = scores\n": "    out[DELIVERY.named] = ONE * named + 1\n",
    '    out = reader["features"]\n': '    out[READER.prior_size] = scaled(past["prior_terms"] + 1, 4, 12)\n',
    '    now = row["clock"]\n': '    out[TWEET.terms] = scaled(row["terms"] + 1, 2, 16)\n',
}
GO_ON = """
import pickle, sys
from wowcast.agents.shard.stage import Shard
from wowcast.models.retweet.blend import WEIGHT_NAMES
from wowcast.state.checkpoints.restore import restore

settings, manifest, pages, update, batch = pickle.load(sys.stdin.buffer)
shard = Shard(settings, 0, 2)
restore({"shard": shard}, {"shard": manifest}, lambda name: pages[name.removeprefix("shard/")])
restored = shard.state.blend.weights.copy()
shard.absorb(update)
scored = shard.step(batch)
pickle.dump((WEIGHT_NAMES, restored, scored, shard.share()), sys.stdout.buffer)
"""


def test_no_two_features_share_a_name():
    names = [name for name in blend.WEIGHT_NAMES if name]
    assert len(set(names)) == len(names)


def test_features_added_in_one_file_go_on_from_earlier_state_within_bounds(tmp_path):
    models = shutil.copytree(Path(features.__file__).parents[1], tmp_path / "wowcast" / "models")
    source = (models / "retweet" / "features.py").read_text()
    for line, addition in ADDITIONS.items():
        assert source.count(line) == 1
        source = source.replace(line, line + addition)
    (models / "retweet" / "features.py").write_text(source)

    events, annotator, shard = to_batch(random_stream(0, 4000, users=60)), Annotator(SETTINGS), Shard(SETTINGS, 0, 2)
    shard.step(annotator.step(events[:2000]))
    tweet = Event(Kind.TWEET, events["time"][1999].as_py(), "new", "u0", text="w1 w2")
    update, batch = shard.share(), annotator.step(pa.concat_batches([to_batch([tweet]), events[2000:]]))
    path = os.pathsep.join([str(tmp_path), *sys.path])
    printed = subprocess.check_output(
        [sys.executable, "-P", "-c", GO_ON],
        input=pickle.dumps((SETTINGS, *split(shard), update, batch)),
        env=os.environ | {"PYTHONPATH": path, "NUMBA_BOUNDSCHECK": "1"},
    )
    names, restored, scored, later = pickle.loads(printed)

    assert len(names) > len(blend.WEIGHT_NAMES)
    for row, name in enumerate(blend.WEIGHT_NAMES):
        assert not name or np.array_equal(restored[:, names.index(name)], shard.state.blend.weights[:, row])
    for name in "named", "prior_size", "terms":
        assert not restored[:, names.index(name)].any() and later.blend[:, names.index(name), 0].all()
    shard.absorb(update)
    found, expected = (each.deliveries["p_retweet"].to_numpy() for each in (scored, shard.step(batch)))
    first = scored.tweets["audience"][0]  # scored before the new weights have learned anything
    assert first > 5 and found[:first] == pytest.approx(expected[:first], rel=1e-4)
    assert scored.steps > 10 and np.corrcoef(found, expected)[0, 1] > 0.9

    before = shard.state.blend.weights[:, -1].copy()
    shard.absorb(decode(encode(later), ShardUpdate))
    np.testing.assert_allclose(shard.state.blend.weights[:, -1], (before + later.blend[:, -1]) / 2, atol=1e-6)


def test_an_update_that_names_no_weights_still_teaches_the_factors():
    """As the first release's do not."""
    ours, theirs = Shard(SETTINGS, 0, 2), Shard(SETTINGS, 1, 2)
    theirs.step(Annotator(SETTINGS).step(to_batch(random_stream(0))))
    authors, topics, weights, _ = theirs.share()
    halfway = (ours.state.factors.z + topics) / 2
    ours.absorb(decode(encode((authors, topics, weights[:, 3:])), ShardUpdate))
    np.testing.assert_allclose(ours.state.factors.z, halfway, atol=1e-6)
    assert np.array_equal(ours.state.blend.weights, blend.new_blend().weights)


def test_a_tweet_is_described_beside_its_authors_last_ones():
    events = [Event(Kind.FOLLOW, 1e9, user="bo", ref_user="ana")]
    for n, text in enumerate(["rain wind hail", "goal shot save", "rain wind hail", "a much longer tweet " * 5]):
        events.append(Event(Kind.TWEET, 1e9 + 100 * n, str(n), "ana", text=text, mentions=("ana",) * (n == 3)))
        if n == 1:
            events += [Event(Kind.RETWEET, 1e9 + 150, u, u, ref_id="0", ref_user="ana") for u in ("ana", "bo")]
    shard = Shard(SETTINGS)
    shard.step(Annotator(SETTINGS).step(to_batch(events)))
    tweet = dict(zip(features.OF_TWEET, shard.state.posts.rows["features"][:4].T, strict=True))
    delivery = dict(zip(features.OF_DELIVERY, shard.state.timelines.beginnings.entries["features"][0].T, strict=True))
    assert (tweet["repetition"] > features.ONE).tolist() == [False, False, True, False]
    assert (tweet["extra_length"] > 0).tolist() == (tweet["named_fame"] > 0).tolist() == [False, False, False, True]
    assert tweet["self_retweets"][2] > tweet["self_retweets"][0]
    assert (delivery["pair_unread"] > 0).tolist() == [False, True, False, True]
    assert (delivery["affinity"] > -features.ONE).tolist() == [False, False, True, False]
