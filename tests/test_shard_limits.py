"""A shard at the edges: counters that run high, retweets taken back, holes in the stream, and erasures."""

import random

import numpy as np
import pyarrow as pa
import pytest
from checkpointing import restored, saved
from oracle import START, random_stream
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard
from wowcast.kernels.hashing import id_keys, user_keys
from wowcast.state import eviction, link_blocks, links, timelines, topic_counts
from wowcast.state.containers import hash_table
from wowcast.streams.events import Event, Kind, to_batch

SETTINGS = Settings(deliveries=True, max_users=1024, max_tweets=256)
DAY = 86_400
FOLLOW = Event(Kind.FOLLOW, START, user="bo", ref_user="ana")


def tweet(n):
    return Event(Kind.TWEET, START + n, str(n), "ana", text="goal")


def retweet(n, kind=Kind.RETWEET):
    return Event(kind, START + n, f"r{n}-{kind}", "bo", ref_id=str(n), ref_user="ana")


def started(events, settings=SETTINGS):
    annotator, shard = Annotator(settings), Shard(settings)
    shard.step(annotator.step(to_batch(events)))
    return shard, lambda more: shard.step(annotator.step(to_batch(more)))


def counters(state):
    author, reader, past = state.authors.rows[:1], state.readers.rows[:1], state.histories.pasts[:1]
    fields = (author, "reads hits tweets retweeted"), (reader, "reads delivered"), (past, "hits retweets")
    return [rows[name] for rows, names in fields for name in names.split()]


def with_an_old_reader():
    """One who has had many deliveries has a whole ring."""
    shard, step = started([FOLLOW])
    shard.state.readers.rows["ring"][0] = shard.state.timelines.rings.used[0] = 1
    return shard, step


def test_counters_go_on_past_the_precision_of_a_float():
    shard, step = with_an_old_reader()
    for counter in counters(shard.state):
        counter[:] = 2**24
    step([tweet(1), retweet(1)])
    assert [counter.item() for counter in counters(shard.state)] == [2**24 + 1] * 8


def test_a_posts_counters_go_on_past_16_bits():
    shard, step = started([FOLLOW, tweet(1)])
    posts = shard.state.posts.rows
    posts["reads"][0] = posts["retweets"][0] = 65_535
    step([retweet(1)])
    assert posts["reads"][0] == posts["retweets"][0] == 65_536


def test_a_readers_counters_are_halved_together_before_they_overflow():
    shard, step = with_an_old_reader()
    reader, past = shard.state.readers.rows[0], shard.state.histories.pasts[0]
    reader["delivered"], reader["reads"], past["hits"] = 2**32 - 2, 2**31, 2**30
    step([tweet(1), tweet(2), retweet(2)])
    assert (reader["delivered"], reader["reads"], past["hits"]) == (2**31, 2**30 + 2, 2**29 + 1)


def test_an_unretweet_takes_the_retweet_off_the_counts_and_ends_no_link():
    shard, step = started([FOLLOW, tweet(1), retweet(1), tweet(2), retweet(2), retweet(1, Kind.UNRETWEET)])
    state = shard.state
    (link,) = (link for link in state.links.full.cells[: state.links.full.used[0]] if link["reader"])
    assert state.posts.rows["retweets"][:2].tolist() == [0, 1]
    assert (state.authors.rows[0]["retweeted"], state.histories.pasts[0]["retweets"]) == (1, 1)
    assert (link["retweets"], link["history"]) == (1, 1)
    assert step([tweet(3)]).deliveries["reader"].to_pylist() == ["bo"]


@pytest.mark.parametrize("days", [10, 3000])
def test_a_hole_in_the_stream_makes_nobody_idle(days):
    settings = Settings(deliveries=True, idle_days=9)
    _, step = started([FOLLOW, tweet(1)], settings)
    for first in days, days + 8:
        scored = step([tweet(first * DAY + n * 300) for n in range(288 * 8)])
        assert scored.tweets["audience"][0] == 1
    assert step([tweet((days + 16) * DAY)]).tweets["audience"][0] == 0


def all_links(state):
    """By scanning, as the reference."""
    authors, readers = state.authors, state.readers.keys.key
    found = set()
    for slot in hash_table.live_slots(authors.keys):
        row, audience = authors.rows[slot], 0
        for kind, arena in enumerate(state.links):
            size = (4 + int(row["links_class"][kind]) % 4) << int(row["links_class"][kind]) // 4
            cells = arena.cells[row["links"][kind] :][: size if row["linked"][kind] else 0]
            cells = cells[cells["reader"] > 0]
            assert len(cells) == row["linked"][kind]
            assert all(link_blocks.find(arena, row, kind, int(reader) - 1) >= 0 for reader in cells["reader"])
            audience += len(cells) if kind == links.PLAIN else (cells["contact"] & links.FOLLOWS).sum()
            pairs = {(authors.keys.key[slot], readers[reader - 1]) for reader in cells["reader"]}
            assert found.isdisjoint(pairs)
            found |= pairs
        assert audience == row["audience"]
    return found


def all_posts(state):
    posts = state.posts
    slots = np.flatnonzero(posts.rows["author"][: posts.keys.used[0]] >= 0)
    return set(zip(state.authors.keys.key[posts.rows["author"][slots]], posts.keys.key[slots], strict=True))


@pytest.mark.parametrize("restart", [False, True])
def test_an_erasure_takes_all_of_a_users_links_and_posts_and_no_others(restart):
    """The ring of posts comes round many times, and erased users' slots are used again."""
    events, chance = random_stream(0, 6000, users=40), random.Random(0)
    annotator, shard = Annotator(SETTINGS), Shard(SETTINGS)
    for first in range(0, len(events), 500):
        shard.step(annotator.step(to_batch(events[first : first + 500])))
        if restart:
            shard = restored({"shard": Shard(SETTINGS)}, saved({"shard": shard}))["shard"]
        state = shard.state
        before = all_links(state), all_posts(state)
        keys = set(user_keys(pa.array([f"u{n}" for n in chance.sample(range(40), chance.choice([1, 5, 35]))])))
        for key in keys:
            eviction.erase(state, key)
        assert all_links(state) == {pair for pair in before[0] if keys.isdisjoint(pair)} != before[0]
        assert all_posts(state) == {pair for pair in before[1] if pair[0] not in keys}
        assert not {post for author, post in before[1] if author in keys} & set(state.posts.keys.key)


def test_an_erasure_reads_nobody_elses_rows():
    """So its cost does not grow with the state. Another's post and link are made to look like the erased user's: a
    search of everything would take those too. Only a run's first erasure of a reader reads every link."""
    others = Event(Kind.FOLLOW, START, user="di", ref_user="cy"), Event(Kind.TWEET, START + 2, "theirs", "cy")
    first = Event(Kind.FOLLOW, START + 3, user="eve", ref_user="cy"), Event(Kind.ERASE, START + 4, user="eve")
    shard, step = started([FOLLOW, tweet(1), *others, *first])
    state = shard.state
    state.posts.rows["author"][1] = 0
    cell = link_blocks.find(state.links.plain, state.authors.rows[1], links.PLAIN, 1)
    state.links.plain.cells["reader"][cell] = 1
    step([Event(Kind.ERASE, START + 9, user=user) for user in ("ana", "bo")])
    assert state.posts.keys.key[:2].tolist() == [0, id_keys(pa.array(["theirs"]))[0]]
    assert state.posts.rows["author"][:2].tolist() == [-1, 0] and state.links.plain.cells["reader"][cell] == 1


def test_a_reader_gets_a_whole_timeline_only_when_it_is_needed_and_gives_it_back():
    follows = [Event(Kind.FOLLOW, START, user=name, ref_user="ana") for name in ("bo", "cy")]
    shard, step = started([*follows, *map(tweet, range(timelines.FEW))])
    state, rings = shard.state, shard.state.timelines.rings
    assert rings.used.tolist() == [0, 0]
    step([tweet(n) for n in range(timelines.FEW, 60)])
    assert timelines.recent(state.timelines, state.readers.rows, 1, np.arange(50))["post"].tolist() == [
        *range(60, 10, -1)
    ]
    step([Event(Kind.ERASE, START + 60, user="bo")])
    assert rings.used.tolist() == [2, 1] and np.count_nonzero(rings.entries["post"][:2]) == 50 - timelines.FEW
    step([Event(Kind.FOLLOW, START + 61, user="di", ref_user="ana"), *map(tweet, range(62, 70))])
    assert rings.used.tolist() == [2, 0] and np.count_nonzero(rings.entries["post"][:2]) == 58 - 2 * timelines.FEW


@pytest.mark.parametrize("seed", range(3))
def test_plain_links_give_the_scores_that_full_ones_do(seed):
    """A follow that was ended and made again is full, and has had no deliveries. One author's count passes 255."""
    chance = random.Random(seed)
    pairs = {(f"u{reader}", f"u{author}") for reader in range(30) for author in [0, *chance.sample(range(30), 8)]}
    follows = [Event(Kind.FOLLOW, START, user=reader, ref_user=author) for reader, author in sorted(pairs)]
    ended = [Event(Kind.UNFOLLOW, START, user=each.user, ref_user=each.ref_user) for each in follows]
    burst = [Event(Kind.TWEET, START, f"b{n}", "u0", text=f"goal w{n % 7}") for n in range(300)]
    events, results = burst + random_stream(seed, 2000, users=30), []
    for before in follows, ended + follows:
        shard, step = started(before)
        plain = shard.state.authors.rows["linked"][:30, links.PLAIN].sum()
        assert plain == (len(all_links(shard.state)) if before is follows else 0)
        rows = step(events).deliveries.sort_by([("tweet_id", "ascending"), ("reader", "ascending")])
        results.append((rows.select(["tweet_id", "reader"]), rows["p_retweet"].to_numpy(), all_links(shard.state)))
    (deliveries, chances, kept), expected = results
    assert deliveries == expected[0] and kept == expected[2] and len(deliveries) > 10_000
    np.testing.assert_allclose(chances, expected[1], rtol=1e-4)


def test_topic_counts_are_those_of_a_whole_table():
    chance, whole = random.Random(0), np.zeros((20, 100), np.int64)
    counts = topic_counts.new_topic_counts(np.array([20]), 20, 100, 1.0)
    for _ in range(3000):
        profile, topic, retweets = chance.randrange(20), chance.randrange(100), chance.choice([1, 1, 2**31])
        topic_counts.add(counts, profile, topic, retweets)
        whole[profile, topic] = min(whole[profile, topic] + retweets, 2**32 - 1)
        if chance.random() < 0.01:
            topic_counts.forget(counts, np.array([profile], np.int32))
            whole[profile] = 0
    assert (topic_counts.retweets_in(counts, np.arange(20), np.arange(100)) == whole).all()
    assert (counts.places["topics"] == np.count_nonzero(whole, axis=1)).all()


@pytest.mark.parametrize("topics", [3, 100, 129, 256])
def test_topic_counts_have_room_when_every_profile_grows_in_step(topics):
    """Then no block that is given back is taken again."""
    counts = topic_counts.new_topic_counts(np.array([10]), 10, topics, 1.0)
    for topic in range(topics):
        for profile in range(10):
            topic_counts.add(counts, profile, topic, 1)
    assert (topic_counts.retweets_in(counts, np.arange(10), np.arange(topics)) == 1).all()


def test_past_the_allowance_the_largest_priors_are_halved_and_the_idlest_readers_go(monkeypatch):
    events = [Event(Kind.TWEET, START, str(n), f"a{n}", text=f"goal w{n} x{n} y{n}") for n in range(40)]
    events += [Event(Kind.LIKE, START + 1, f"l{n}", "keen", ref_id=str(n)) for n in range(40)]
    events += [Event(Kind.LIKE, START + 1, "l", "rare", ref_id="0")]
    events += [Event(Kind.FOLLOW, START + 2 + n, user=f"r{n}", ref_user=f"a{k}") for n in range(20) for k in range(10)]
    events += [Event(Kind.FOLLOW, START + 30, user=name, ref_user="a0") for name in ("keen", "rare")]
    shard, step = started(events)
    state = shard.state

    def known(name):
        slot = hash_table.find(state.readers.keys, user_keys(pa.array([name]))[0])
        return None if slot == hash_table.ABSENT else int(state.histories.pasts["prior_terms"][slot])

    before = known("keen"), known("rare"), len(all_links(state))
    eviction.weigh(state, 1)
    assert (known("keen"), known("rare"), len(all_links(state))) == before == (241, 7, 202)
    monkeypatch.setattr(eviction, "FEWEST_USERS", 0)
    eviction.weigh(state, 1)
    assert (known("keen"), known("rare")) == (1, 7)  # only "goal" was met twice
    assert 0 < len(all_links(state)) <= eviction.LINKS_PER_USER and (known("r0"), known("r19")) == (None, 0)

    state.tally["unweighed"] = eviction.WEIGH_EVERY - 1
    step([tweet(100), tweet(101)])
    assert state.tally["unweighed"] == 1
