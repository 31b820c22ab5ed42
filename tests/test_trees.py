"""The boosted-tree peer, and the tallies that keep it from the future."""

import numpy as np
import pytest
from oracle import random_stream
from wowcast.agents.settings import Settings
from wowcast.evaluation import trees
from wowcast.evaluation.history import pairs, rows_of
from wowcast.evaluation.metrics import steps
from wowcast.evaluation.recorder import Recorder
from wowcast.evaluation.tallies import Tally
from wowcast.streams.events import Event, Kind, to_batch


def recorded(events):
    recorder = Recorder(Settings(max_users=1024, max_tweets=4096), 10**9, terms=True)
    recorder.step(to_batch(events))
    return recorder.history()


@pytest.mark.parametrize("size", [0, 1, 200])
def test_a_tally_agrees_with_counting(size):
    rng = np.random.default_rng(size)
    keys, positions, weights = rng.integers(1, 9, size) << 40, rng.permutation(size), rng.random(size)
    asked = rng.integers(0, 11, 100) << 40, rng.integers(-1, size + 1, 100)
    rows = [np.flatnonzero((keys == key) & (positions <= position)) for key, position in zip(*asked, strict=True)]
    tally = Tally(keys, positions)
    assert tally.until(*asked).tolist() == [len(some) for some in rows]
    assert Tally(keys, positions, weights).until(*asked) == pytest.approx([weights[some].sum() for some in rows])
    assert tally.latest(*asked).tolist() == [max(some, key=positions.item, default=-1) for some in rows]
    assert tally.earliest(*asked).tolist() == [min(some, key=positions.item, default=-1) for some in rows]


def test_later_events_change_no_feature():
    events = random_stream(0, 3000)
    events = [event for event in events if event.kind != Kind.ERASE]
    short, whole = recorded(events[:1500]), recorded(events)

    def keys(history):
        read = history.observations
        return history.tweets["key"][read["tweet"]] - 3 * history.users[read["reader"]]

    rows = rows_of(keys(short), keys(whole))
    assert len(rows) > 500 and rows.min() >= 0 and len(np.unique(pairs(short.observations))) == len(rows)
    early = trees.Describer(short).features(np.arange(len(rows)))
    np.testing.assert_array_equal(early, trees.Describer(whole).features(rows))


def test_the_trees_find_a_word_that_a_reader_retweets_but_not_luck():
    rng = np.random.default_rng(0)
    events = [Event(Kind.FOLLOW, 1e9, user=f"r{r}", ref_user="ana") for r in range(8)]
    for n in range(300):
        time, word = 1e9 + 60 * n, rng.integers(4)
        events.append(Event(Kind.TWEET, time, str(n), "ana", text=f"word{word} other{n}"))
        for r in range(8):
            hit = r == word if r < 4 else rng.random() < 0.25
            about = {"ref_id": str(n), "ref_user": "ana"} if hit else {"ref_id": f"o{n}"}
            events.append(Event(Kind.RETWEET, time + 1, f"{n}-{r}", f"r{r}", **about))
    history = recorded(events)
    scores, tested = trees.boosted_trees(history, 1200), history.observations[1200:]
    choosy = np.array(history.names.take(tested["reader"]).to_pylist()) < "r4"
    by_word, by_luck = (steps(tested["retweeted"][some], scores[some]).auc() for some in (choosy, ~choosy))
    assert by_word > 0.95 and by_luck < 0.6
