"""The compiled shard against the oracle, and what it learns and forgets."""

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from oracle import START, Oracle, random_stream
from scipy.stats import spearmanr
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard
from wowcast.kernels.hashing import id_keys, user_keys
from wowcast.models.retweet import blend, features, v2s
from wowcast.state.containers import hash_table
from wowcast.state.containers.memory import arrays
from wowcast.state.timelines import recent
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.match import Match

SETTINGS = Settings(deliveries=True)
DAY = 86_400


def key(name):
    return user_keys(pa.array([name]))[0]


def deliveries(events, settings=SETTINGS):
    return Shard(settings).step(Annotator(settings).step(to_batch(events))).deliveries.to_pylist()


@pytest.mark.parametrize(("seed", "rules", "shards"), [(0, (1, 3), 1), (1, (0, 3), 1), (2, (2, 0), 1), (3, (1, 1), 3)])
def test_deliveries_surprise_and_observations_agree_with_the_oracle(seed, rules, shards):
    settings = Settings(deliveries=True, link_retweets=rules[0], link_mentions=rules[1])
    events, oracle = random_stream(seed, 3000, users=90), Oracle(*rules)
    for event in events:
        oracle.take(event)
    annotated, found, observed = Annotator(settings).step(to_batch(events)), [], []
    for number in range(shards):
        shard = Shard(settings, number, shards, record=True)
        found += shard.step(annotated).deliveries.to_pylist()
        observed += shard.observations()[["tweet", "reader", "retweeted", "correction"]].tolist()
    assert annotated.duplicates == oracle.duplicates > 0
    assert len(found) == len(oracle.deliveries) > 3000
    expected = [oracle.deliveries[row["tweet_id"], row["reader"]] for row in found]
    np.testing.assert_allclose([row["surprise"] for row in found], expected, rtol=1e-3, atol=1e-4)
    tweets, readers, hits, corrections = zip(*oracle.observations, strict=True)
    expected = zip(id_keys(pa.array(tweets)), user_keys(pa.array(readers)), hits, corrections, strict=True)
    assert any(corrections) and np.array_equal(sorted(observed), sorted(expected))


def test_v2s_and_the_blend_are_their_formulas():
    annotator, shard = Annotator(SETTINGS), Shard(SETTINGS)
    shard.step(annotator.step(to_batch(random_stream(0, 3000, users=150))))
    state, tweet = shard.state, to_batch([Event(Kind.TWEET, START + DAY, "new", "u0", text="w1 w2 w3")])
    rows = shard.step(annotator.step(tweet)).deliveries.to_pylist()
    post, weights = state.posts.rows[state.posts.keys.used[0] - 1], state.blend.weights[blend.SCORING].astype(float)

    def slot_of(users, name):
        return np.flatnonzero(users.keys.key[: users.keys.used[0]] == key(name))[0]

    def factors(users, side, name):
        user = users.rows[slot_of(users, name)]
        offsets = users.profiles.offsets[user["profile"]] * v2s.OFFSET_UNIT
        return (np.tanh(state.factors.z[v2s.BASES + side] + user["level"] + offsets) + 1) / 2

    topic = (np.tanh(state.factors.z[: v2s.BASES] + state.factors.z[v2s.BASES + v2s.TOPIC]) + 1) / 2
    assert len(rows) > 32
    for row in rows:
        product = factors(state.authors, v2s.AUTHOR, "u0") * topic * factors(state.readers, v2s.READER, row["reader"])
        assert row["v2s"] == pytest.approx(post["topic_weights"] @ product[post["topics"]], rel=1e-3)
        slot = slot_of(state.readers, row["reader"])
        entry = recent(state.timelines, state.readers.rows, slot)[0]
        inputs = np.r_[entry["features"], state.readers.rows[slot]["features"], post["features"]]
        units = inputs @ weights[: len(inputs)]
        logit = np.r_[units[0], np.maximum(units[1:], 0)] @ weights[-1] / features.ONE
        assert row["p_retweet"] == pytest.approx(1 / (1 + np.exp(-logit)), rel=1e-3)


def test_planted_factors_are_recovered():
    """Readers also retweet a stranger after each round, so that every delivery is read."""
    rng, themes = np.random.default_rng(0), 4
    virality = rng.uniform(0.3, 1, (12, 1)) * rng.uniform(0.2, 1, (12, themes))
    susceptibility = rng.uniform(0.3, 1, (60, 1)) * rng.uniform(0.05, 1, (60, themes))
    appeal, truth = np.array([0.9, 0.7, 0.5, 0.3]), {}
    events = [Event(Kind.FOLLOW, START, user=f"r{r}", ref_user=f"a{a}") for r in range(60) for a in range(12)]
    for n in range(4000):
        author, theme, time = rng.integers(12), rng.integers(themes), START + n
        text = " ".join(f"t{theme}w{word}" for word in rng.choice(12, 8, replace=False))
        events.append(Event(Kind.TWEET, time, str(n), f"a{author}", text=text))
        truth[str(n)] = chances = virality[author, theme] * appeal[theme] * susceptibility[:, theme]
        about = [(r, {"ref_id": str(n), "ref_user": f"a{author}"}) for r in np.flatnonzero(rng.random(60) < chances)]
        about += [(r, {"ref_id": "elsewhere"}) for r in range(60 * (n % 20 == 0))]
        events += [Event(Kind.RETWEET, time, f"{n}-{i}", f"r{r}", **ref) for i, (r, ref) in enumerate(about)]
    rows = deliveries(events)[-60_000:]
    planted = np.array([truth[row["tweet_id"]][int(row["reader"][1:])] for row in rows])
    for score in "v2s", "p_retweet":
        learned = np.array([row[score] for row in rows])
        assert np.corrcoef(learned, planted)[0, 1] > 0.85, score
        assert learned.mean() == pytest.approx(planted.mean(), rel=0.1), score


def test_the_matchs_susceptible_readers_are_found():
    match, settings = Match(0), Settings()
    (shard := Shard(settings)).step(Annotator(settings).step(match.events))
    readers, slots = shard.state.readers, hash_table.live_slots(shard.state.readers.keys)
    slots = slots[readers.rows["reads"][slots] >= 50]
    planted = dict(zip(user_keys(pa.array(match.crowd.names)), match.crowd.susceptibility.mean(1), strict=True))
    assert spearmanr(readers.rows["level"][slots], [planted[k] for k in readers.keys.key[slots]]).statistic > 0.4


def test_a_reader_of_one_of_an_authors_two_subjects_is_told_apart():
    events, subjects = [], ["rain wind cloud storm", "goal match striker cup"]
    for n in range(12):
        events.append(Event(Kind.TWEET, START + n, str(n), "ana", text=subjects[n % 2]))
        events.append(Event(Kind.RETWEET, START + n, f"r{n}", ["bo", "cy"][n % 2], ref_id=str(n), ref_user="ana"))
    shard, taste = Shard(SETTINGS), features.NAMES.index("taste")
    shard.step(
        Annotator(SETTINGS).step(to_batch([*events, Event(Kind.TWEET, START + 20, "x", "ana", "", subjects[0])]))
    )
    bo, cy = recent(shard.state.timelines, shard.state.readers.rows, np.array([1, 2]))
    assert bo["features"][taste] > 60 and cy["features"][taste] == 0


def test_shards_that_share_updates_agree_on_authors():
    annotator, shards = Annotator(SETTINGS), [Shard(SETTINGS, number, 2) for number in range(2)]
    annotated = annotator.step(to_batch(random_stream(0)))
    for shard in shards:
        shard.step(annotated)
    before = [shard.state.authors.rows["reads"][:25].sum() for shard in shards]
    for shard, updates in zip(shards, [shard.share() for shard in shards][::-1], strict=True):
        shard.absorb(updates)
    for shard in shards:  # but for the observations that await the other's next step
        assert sum(before) - 128 < shard.state.authors.rows["reads"][:25].sum() <= sum(before)
    np.testing.assert_allclose(shards[0].state.blend.weights, shards[1].state.blend.weights, atol=1e-6)


def test_idle_readers_are_forgotten():
    events = [
        *(Event(Kind.FOLLOW, START, user=reader, ref_user="ana") for reader in ("idle", "active")),
        *(Event(Kind.TWEET, START + day * DAY, f"{u}{day}", u) for day in range(50) for u in ("ana", "active")),
    ]
    readers = [(row["tweet_id"], row["reader"]) for row in deliveries(events, Settings(deliveries=True, idle_days=30))]
    assert ("ana30", "idle") in readers and ("ana39", "idle") not in readers and ("ana49", "active") in readers


def test_state_levels_off_however_many_users_and_tweets_pass():
    settings, sizes = Settings(max_users=1024, max_tweets=256), []
    annotator, shard = Annotator(settings), Shard(settings)
    for first in range(0, 60_000, 10_000):
        events = []
        for n in range(first, first + 10_000):
            events.append(Event(Kind.TWEET, START + n, str(n), f"a{n // 5}", text=f"w{n} x{n % 97} y{n % 13}"))
            events.append(Event(Kind.RETWEET, START + n, f"r{n}", f"r{n // 3}", ref_id=str(n), ref_user=f"a{n // 5}"))
        assert shard.step(annotator.step(to_batch(events))).positives > 4000
        sizes.append(sum(array[:rows].nbytes for _, array, rows in arrays(shard.state)))
    assert sizes[-1] < 1.01 * sizes[1]


def test_a_prior_is_capped_and_keeps_what_recurs():
    events = [Event(Kind.FOLLOW, START, user="bo", ref_user="ana")]
    for n in range(1000):
        text = "football " + " ".join(f"w{n}x{i}" for i in range(10))
        events.append(Event(Kind.RETWEET, START + n, str(n), "bo", text=text, ref_id=f"o{n}", ref_user="cy"))
    events += [Event(Kind.TWEET, START + 2000, text, "ana", text=text) for text in ("football", "w0x0", "unheard")]
    shard = Shard(SETTINGS)
    familiar, forgotten, new = shard.step(Annotator(SETTINGS).step(to_batch(events))).deliveries["surprise"].to_pylist()
    assert shard.state.histories.pasts["prior_terms"][0] <= 6000
    assert familiar < forgotten / 20 and forgotten > new / 2


def test_a_user_first_met_in_a_mention_keeps_their_own_name_after_repeats_and_slices():
    first, second = (Event(Kind.TWEET, START, name, "ana", mentions=(name,)) for name in ("bo", "cy"))
    (shard := Shard(SETTINGS)).step(Annotator(SETTINGS).step(to_batch([second, first, first, second])[1:]))
    assert shard.accounts(["bo", "cy"]) == [("bo", "bo"), ("cy", "cy")]


@pytest.mark.parametrize("topics", [3, 256])
def test_the_number_of_topics_is_a_setting(topics):
    pipeline = Pipeline(Settings(topics=topics, max_users=1024, max_tweets=4096))
    events = [
        msgspec.structs.replace(event, text=f"{event.text} x{n}y") if event.kind == Kind.TWEET else event
        for n, event in enumerate(random_stream(0, 3000))
    ]
    used = set(pipeline.step(to_batch(events)).tweets["topic"].drop_null().to_pylist())
    assert topics // 2 <= max(used) < topics == len(pipeline.shard.factors().virality)
    assert used <= {topic.number for topic in pipeline.snapshot().topics} <= set(range(topics))
    assert set(pipeline.shard.users()["topic"].drop_null().to_pylist()) <= set(range(topics))
