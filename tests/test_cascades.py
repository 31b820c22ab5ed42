"""Counts over a tweet's whole life, by event time; the threshold; the accuracy figures; and erasure."""

import io
import random

import msgspec
import numpy as np
import pytest
from checkpointing import saved
from hypothesis import given, settings
from hypothesis import strategies as st
from test_forecasts import START, cascade
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.views import Health
from wowcast.cli.terminal import Terminal
from wowcast.outputs.metrics import AlertSeries
from wowcast.streams.events import Event, Kind, to_batch

HOUR, DAY = 3600, 86400


class Run:
    def __init__(self, events=(), **options):
        self.pipeline = Pipeline(Settings(**{"max_users": 1 << 14, "max_tweets": 1 << 14} | options))
        self.alerts, self.rows = [], {}
        self.feed(in_order(events))

    def feed(self, events):
        results = self.pipeline.step(to_batch(events))
        self.alerts += [alert for alert in results.alerts if alert.kind == "viral"]
        self.rows |= {(row["tweet_id"], row["age"]): row for row in results.forecasts.to_pylist()}
        return self

    def wait(self, seconds=2 * HOUR):
        now = self.snapshot().time
        return self.feed([Event(Kind.TICK, now + passed) for passed in range(500, seconds + 500, 500)])

    def snapshot(self):
        return self.pipeline.snapshot(Health())

    def fired(self):
        return [alert for alert in self.alerts if alert.status == "firing"]

    def printed(self):
        terminal, snapshot = Terminal(out := io.StringIO()), self.snapshot()
        terminal.alerts(self.alerts)
        terminal.summary(snapshot, snapshot.counts, 0, None)
        return out.getvalue()


def in_order(events):
    return sorted(events, key=lambda event: event.time)


def unretweet(retweet, time):
    return Event(Kind.UNRETWEET, time, user=retweet.user, ref_id=retweet.ref_id)


def without_text(events):
    return [msgspec.structs.replace(event, text="") if event.kind == Kind.RETWEET else event for event in events]


def ticks(seconds):
    return [Event(Kind.TICK, START + time) for time in range(0, seconds, 500)]


def crowd(tweets=400, seed=0, gap=20):
    """Cascades of many sizes, some of which come late in life."""
    rng = np.random.default_rng(seed)
    sizes = rng.poisson(rng.lognormal(0.5, 1.5, tweets))
    delays = [np.sort(rng.lognormal(5.5, 1.2, size) + 3 * HOUR * (rng.random() < 0.15)).tolist() for size in sizes]
    return [event for n in range(tweets) for event in cascade(str(n), START + gap * n, delays[n])]


@pytest.mark.parametrize("viral", [1, 3, 10])
def test_an_author_who_reposts_and_unreposts_never_alerts(viral):
    tweet, *reposts = cascade("a", START, range(10, 9000, 30))
    for repost in reposts:
        repost.user = tweet.user
    run = Run([tweet, *reposts, *(unretweet(repost, repost.time + 9) for repost in reposts[:-1])], viral=viral).wait()
    assert run.alerts == [] and [tweet.total for tweet in run.snapshot().most_retweeted] == [1]


def test_an_unretweet_comes_off_the_counts_from_its_own_time():
    events = cascade("a", START, [10, 20, 30, 100, 200])
    undone = [unretweet(events[n], START + time) for n, time in ((1, 50), (2, 250), (3, 5000))]
    run = Run(events + undone).wait()
    (tweet,) = run.snapshot().most_retweeted
    assert (run.rows["a", 60]["retweets"], run.rows["a", 300]["retweets"], tweet.retweets, tweet.total) == (2, 3, 3, 2)


def test_an_old_tweet_that_is_known_only_by_its_id_goes_viral():
    run = Run(without_text(cascade("a", START, range(10 * HOUR, 10 * HOUR + 1200, 3), arrives=False)), viral=50).wait()
    (tweet,) = run.snapshot().went_viral
    assert (tweet.total, tweet.first_seen, tweet.joined_at) == (400, START + 10 * HOUR, START + 10 * HOUR)
    assert [(alert.outcome, (alert.lead or 0) > 0) for alert in run.alerts] == [(None, False), ("viral", True)]
    assert "400 retweets seen since 2023-11-15 08:13:20 UTC, alerted" in run.printed()


def test_a_tweet_that_takes_off_hours_later_alerts_in_time_and_with_its_text():
    events = without_text(cascade("a", START, [100, 2 * HOUR, *range(6 * HOUR, 7 * HOUR, 30)]))
    run = Run(events + ticks(6 * HOUR), viral=50).wait()
    firing, resolved = run.alerts
    assert firing.text == "Polls close soon" and firing.retweets < 25 and firing.total == firing.retweets + 2
    assert resolved.outcome == "viral" and resolved.lead > 600
    (tweet,) = run.snapshot().went_viral
    assert tweet.total == 122 and tweet.first_seen is None and 0 <= START + 6 * HOUR - tweet.joined_at < 300
    assert "posted 6 h ago" in run.printed()


def test_a_slow_tweet_never_alerts_but_is_ranked_by_its_total():
    events = cascade("slow", START, range(0, 20 * HOUR, 200)) + cascade("quick", START, range(100))
    run = Run(events, viral=50).wait()
    snapshot = run.snapshot()
    assert [(tweet.id, tweet.total) for tweet in snapshot.most_retweeted] == [("slow", 360), ("quick", 100)]
    assert [alert.tweet_id for alert in run.fired()] == [tweet.id for tweet in snapshot.went_viral] == ["quick"]
    assert "Most retweeted\n  360 retweets" in run.printed()


def test_after_a_false_alert_only_going_viral_alerts_again():
    bursts = [*range(30), *range(3 * HOUR, 3 * HOUR + 30), *range(6 * HOUR, 6 * HOUR + 80)]
    run = Run(cascade("a", START, bursts) + ticks(6 * HOUR), viral=50).wait()
    resolved = [(alert.id, alert.number, alert.outcome) for alert in run.alerts if alert.outcome]
    assert resolved == [("viral:a", 1, "fizzled"), ("viral:a:2", 2, "viral")]


def test_lists_rank_by_true_totals_and_say_how_many_there_are():
    events = crowd()
    run = Run(events, viral=10).wait()
    snapshot = run.snapshot()
    ids, totals = np.unique([event.ref_id for event in events if event.ref_id], return_counts=True)
    truth = dict(zip(ids, totals, strict=True))
    assert [tweet.total for tweet in snapshot.most_retweeted] == sorted(totals, reverse=True)[:20]
    assert all(tweet.total == truth[tweet.id] for tweet in snapshot.went_viral + snapshot.most_retweeted)
    viral = sum(alert.outcome == "viral" for alert in run.alerts)
    assert (snapshot.list_totals["went_viral"], snapshot.list_totals["most_retweeted"]) == (viral, len(truth))
    assert viral > 20 and f"the 5 largest of {viral}" in run.printed()


@pytest.mark.parametrize("days", [0, 40])
def test_memory_is_bounded_and_the_largest_outlast_the_rest(days):
    flood = [event for n in range(2000) for event in cascade(str(n), START + 5000 + 60 * n, [5] * (n % 2))]
    run = Run(cascade("big", START, range(100)) + flood, viral=50, max_tweets=512).wait(days * DAY)
    table = run.pipeline.stages["cascades"].state.cascades.table
    assert np.count_nonzero(table.rows["id"]) <= (80 if days else 64 + 60 + 80)
    run.feed([Event(Kind.RETWEET, run.snapshot().time, "again", "latecomer", ref_id="big")])
    snapshot = run.snapshot()
    assert [(tweet.id, tweet.total) for tweet in snapshot.went_viral] == [("big", 101)]
    assert snapshot.list_totals["most_retweeted"] == 1001


def found_with(count, age, retweets):
    events = cascade("a", START - age, range(age, age + 5 * retweets, 5), arrives=False)
    for n, event in enumerate(events):
        event.ref_count = count + n
    return Run(events, viral=80)


def test_nothing_is_drawn_or_timed_from_before_a_tweet_was_first_seen():
    run = found_with(973, 57 * 60, 3)
    (tweet,) = run.snapshot().went_viral
    assert (tweet.total, tweet.reported, tweet.first_seen, tweet.already_viral) == (3, 975, START, True)
    assert min(point.age for point in tweet.curve) >= 57 * 60
    assert "(the source reports 975), already viral when first seen" in run.printed()


def test_an_old_tweets_alert_tells_its_pace_from_its_total():
    run = found_with(1279, 188 * DAY, 24)
    assert "24 retweets in 1 min 55 s" in run.printed() and "so far" not in run.printed()
    (series := AlertSeries()).update(run.snapshot(), 0)
    background = "posted 188 days ago, the source reports 1,302 in all, 24 seen here in the last 1 min 55 s"
    assert background in run.printed() and series.labels()[0].detail.endswith(background)


def test_the_threshold_holds_while_the_estimate_drifts_and_each_tweet_is_judged_by_its_own():
    sizes = [60 if n < 100 and n % 20 == 0 else 25 if n % 50 == 0 else 0 for n in range(2400)]
    events = [event for n, size in enumerate(sizes) for event in cascade(str(n), START + 4 * n, range(1, size + 1))]
    run = Run(events).wait()
    thresholds = [run.rows[str(n), 300]["viral"] for n in range(100, len(sizes))]
    assert np.count_nonzero(np.diff(thresholds[:1700])) == 0 and thresholds[-1] < thresholds[0]
    assert all(run.rows[str(n), 0]["viral"] == run.rows[str(n), 300]["viral"] for n in range(100, len(sizes)))
    snapshot = run.snapshot()
    assert all((tweet.viral_at is not None) == (tweet.retweets >= tweet.viral) for tweet in snapshot.most_retweeted)
    assert all((alert.outcome == "viral") == (alert.retweets >= alert.viral) for alert in run.alerts if alert.outcome)
    least, most = snapshot.viral_range
    assert least <= snapshot.viral < most and f"it has been from {least} to {most}" in run.printed()


@pytest.mark.parametrize("viral", [0, 20])
def test_each_row_of_the_accuracy_table_is_what_a_rerun_sends(viral):
    events = crowd(600, gap=40)
    table = {row.p_viral: row for row in Run(events, viral=viral).wait().snapshot().accuracy.thresholds}
    for chance in 0.2, 0.9:
        rerun, row = Run(events, viral=viral, alert_probability=chance).wait(), table[chance]
        leads = [alert.lead for alert in rerun.alerts if alert.outcome == "viral"]
        false = sum(alert.outcome == "fizzled" for alert in rerun.alerts)
        early = sum(lead > 0 for lead in leads)
        assert (row.early, row.late, row.false, row.missed) == (early, len(leads) - early, false, 0)
        assert row.median_lead == pytest.approx(np.median(leads), abs=0.01)
        accuracy = rerun.snapshot().accuracy
        assert (accuracy.early, accuracy.late, accuracy.false) == (row.early, row.late, row.false)
    assert table[0.2].median_lead > table[0.9].median_lead and table[0.2].false > table[0.9].false


def test_an_alert_that_came_too_late_is_not_counted_as_a_warning():
    run = found_with(973, 57 * 60, 3).feed(cascade("b", START + 20, range(30))).wait()
    accuracy = run.snapshot().accuracy
    assert (accuracy.precision, accuracy.recall) == (0, 0)
    assert "0 early, 1 late, 1 false; 0 missed; median warning 0 s" in run.printed()


@settings(max_examples=4)
@given(st.integers(0, 100), st.sampled_from([2, 300, 1200]))
def test_two_producers_that_are_apart_give_the_same_counts(seed, skew):
    events, rng = crowd(200, seed, gap=10), random.Random(seed)
    background = [Event(Kind.TWEET, START + time, f"b{time}", "bo") for time in range(-2400, 6000, 7)]
    arrivals = sorted(events + background, key=lambda event: event.time + skew * (rng.random() < 0.5))
    straight, skewed = Run(events + background, viral=10).wait(), Run(viral=10).feed(arrivals).wait()
    ours, theirs = (
        # At one hour, whether a tweet with no retweet has a row depends on its forecast.
        {(id, age): n for (id, age), row in run.rows.items() if id[0] != "b" and ((n := row["retweets"]) or age < HOUR)}
        for run in (skewed, straight)
    )
    assert ours == theirs
    counts = [sorted(tweet.total for tweet in run.snapshot().most_retweeted) for run in (skewed, straight)]
    assert counts[0] == counts[1]


def test_a_delayed_row_knows_nothing_of_later_retweets():
    def row(later):
        late = [Event(Kind.TWEET, START - 600, f"late{n}", "bo") for n in range(3)]
        events = [Event(Kind.TICK, START), *late, *cascade("a", START, [10, 20, *later])]
        return Run().feed(events).wait().rows["a", 60]

    assert row([]) == row(range(70, 200))


@pytest.mark.parametrize("behind", [900, 5 * HOUR])
def test_a_backfill_is_counted_but_gets_no_row_that_cannot_be_known(behind):
    run = Run([Event(Kind.TICK, START + behind)], viral=20).feed(cascade("a", START, range(5, 300, 10))).wait()
    (tweet,) = run.snapshot().went_viral
    assert list(run.rows) == [("a", 0), *[("a", HOUR)] * (behind < HOUR)] and (tweet.retweets, tweet.total) == (30, 30)
    assert len(run.fired()) == (behind < HOUR)


@pytest.mark.parametrize("resolved", [False, True])
def test_an_alert_gains_the_text_of_a_tweet_that_arrives_after_it(resolved):
    tweet, *retweets = without_text(cascade("a", START, range(40)))
    run = Run(retweets, viral=20).wait(2 * HOUR * resolved)
    (series := AlertSeries()).update(run.snapshot(), 0)
    assert [alert.text for alert in run.snapshot().alerts] == [""]
    assert [alert.text for alert in run.feed([tweet]).snapshot().alerts] == ["Polls close soon"]
    series.update(run.snapshot(), 1)
    assert [labels.text for labels in series.labels()] == ["Polls close soon"] * (not resolved)
    assert len(run.wait().alerts) == 2


def posts_by(author, *ages):
    events = [event for age in ages for event in cascade(f"at://{author}/{age}", START + age, range(30))]
    for event in events:
        if event.kind == Kind.TWEET:
            event.user = author
        else:
            event.id, event.ref_user = f"{author[-1]}{event.time}", author
    return events


@pytest.mark.parametrize("deleted_first", [False, True])
def test_an_erased_persons_tweet_ids_leave_the_state_the_alerts_and_the_metrics(deleted_first):
    run = Run(posts_by("did:zq7", 0, 5000) + posts_by("did:other", 5000), viral=20)
    (series := AlertSeries()).update(run.snapshot(), 0)
    deletes = [Event(Kind.DELETE, START + 5100, ref_id="at://did:zq7/0")]
    run.feed(deletes * deleted_first)
    (firing,) = [alert for alert in run.snapshot().firing if "zq7" in alert.id]
    run.alerts, run.rows = [], {}
    run.feed([Event(Kind.ERASE, START + 5200, user="did:zq7")])
    assert [(alert.number, alert.outcome) for alert in run.alerts] == [(firing.number, "deleted")]
    series.update(snapshot := run.snapshot(), 1)
    manifests, pages = saved({"cascades": run.pipeline.stages["cascades"]})
    run.wait()
    shown = msgspec.json.encode([snapshot, run.alerts, list(run.rows), series.labels()])
    assert b"did:other" in shown
    assert not any(b"zq7" in data for data in (shown, manifests["cascades"].notes, *pages.values()))


def test_an_erasure_spares_the_tweets_that_are_dated_after_it():
    run = Run(posts_by("did:zq7", 0, 5000, 10_000), viral=20).feed([Event(Kind.ERASE, START + 100, user="did:zq7")])
    snapshot, spared = run.snapshot(), {"at://did:zq7/5000", "at://did:zq7/10000"}
    assert {tweet.id for tweet in snapshot.went_viral if tweet.text} == spared
    assert {alert.tweet_id for alert in snapshot.alerts if alert.kind == "viral"} == spared


def random_events(rng, count):
    """Every kind of event, some late and some far apart, about few tweets and people."""
    time, posted = float(START), {}
    for n in range(count):
        time += rng.choice([0, 1, 5, 40, 40, 900] * 30 + [2 * DAY])
        tweet = max(n // 8 - int(rng.expovariate(rng.choice([1, 0.03]))), 0)
        author, when = f"by{tweet % 20}", time - rng.choice([0] * 20 + [30, 700, 2 * HOUR])
        about = {"ref_id": str(tweet), "ref_user": author, "ref_time": posted.setdefault(tweet, when)}
        fan = f"fan{rng.randrange(40)}"
        choices = {
            10: Event(Kind.TWEET, posted[tweet], str(tweet), author, text="Polls close soon"),
            70: Event(Kind.RETWEET, when, f"r{n}", fan, ref_count=rng.choice([-1, -1, rng.randrange(30)]), **about),
            5: Event(Kind.RETWEET, when, f"r{n}", fan, ref_id=str(tweet)),
            14: Event(Kind.UNRETWEET, when, user=fan, ref_id=str(tweet)),
            0.6: Event(Kind.DELETE, time, ref_id=str(tweet)),
            0.3: Event(Kind.ERASE, when, user=author),
        }
        yield rng.choices(list(choices.values()), list(choices))[0]


@pytest.mark.parametrize("seed", range(6))
def test_fuzzed_streams_keep_the_table_the_alerts_and_the_forecasts_sound(seed):
    rng, run = random.Random(seed), Run(viral=6 * (seed % 2), max_tweets=64)
    events = list(random_events(rng, 4000))
    for first in range(0, len(events), 500):
        snapshot = run.feed(events[first : first + 500]).snapshot()
        for tweet in snapshot.rising + snapshot.went_viral + snapshot.most_retweeted:
            assert 0 <= tweet.retweets <= tweet.low <= tweet.forecast + 0.05 and tweet.forecast <= tweet.high
            assert tweet.total >= 0 and 0 <= tweet.p_viral <= 1 and all(0 <= p.age <= HOUR for p in tweet.curve)
    assert all(0 <= row["retweets"] <= row["forecast"] < 1e6 for row in run.rows.values())
    run.wait(3 * HOUR)
    fired = [alert.number for alert in run.fired()]
    assert sorted(alert.number for alert in run.alerts if alert.outcome) == fired != []
    assert len({alert.id for alert in run.fired()}) == len(fired)
    run.feed([Event(Kind.DELETE, START, ref_id=str(tweet)) for tweet in range(len(events) // 8)])
    state = run.pipeline.stages["cascades"].state
    store = state.cascades
    left = store.table.rows["id"], store.author_heads, store.leaderboards["rank"], state.learner.threshold["open"]
    assert not any(array.any() for array in left)


def test_a_skew_is_remembered_through_a_lull():
    late = [Event(Kind.TWEET, START - 300, f"late{n}", "bo") for n in range(3)]
    sparse = [Event(Kind.TWEET, START + 2 * DAY * n, f"rare{n}", "bo") for n in range(1, 4)]
    tweet, *retweets = cascade("a", START + 6 * DAY, [10, 20, 200])
    run = Run().feed([Event(Kind.TICK, START), *late, *sparse, tweet, *retweets[::-1]]).wait()
    assert run.rows["a", 60]["retweets"] == 2
