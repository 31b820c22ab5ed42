"""Alerts for tweets that are quoted and replied to, and not retweeted."""

import itertools
import random

import pytest
from checkpointing import restored, saved
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.views import Health
from wowcast.cli.terminal import Terminal
from wowcast.streams.events import Event, Kind, to_batch

START, HOUR = 1.7e9, 3600
SETTINGS = Settings(viral=500, max_users=1 << 14, max_tweets=1 << 14)
GAFFE = Event(Kind.TWEET, START, "g", "id-ed", "ed", "Bread costs about ten pence")


def answers(target, count, every=1.0, start=START + 1, user="u{}"):
    return [
        Event(
            Kind.TWEET,
            start + n * every,
            f"{target}-{user}-{n}",
            user.format(n),
            **{"reply_to" if n % 2 else "quote_of": target},
        )
        for n in range(count)
    ]


def ticks(start, seconds):
    return [Event(Kind.TICK, start + passed) for passed in range(300, seconds + 300, 300)]


def pile_ons(events, cuts=(), pipeline=None):
    pipeline = pipeline or Pipeline(SETTINGS)
    events = sorted(events, key=lambda event: event.time)
    batches = (events[a:b] for a, b in itertools.pairwise([0, *cuts, len(events)]))
    return [alert for batch in batches for alert in pipeline.step(to_batch(batch)).alerts if alert.kind == "pile_on"]


def test_a_gaffe_alerts_once_early_and_resolves_with_its_whole_count():
    fired, resolved = pile_ons([GAFFE, *answers("g", 600), *ticks(START + 600, HOUR)])
    assert (fired.tweet_id, fired.user, fired.text, fired.time) == ("g", "ed", GAFFE.text, START + 26)
    assert fired.evidence == "13 accounts quoted it and 13 replied within 25 s, against 0 retweets"
    assert (resolved.id, resolved.outcome, resolved.time) == (fired.id, "over", fired.time + HOUR)
    assert (resolved.quotes, resolved.replies) == (300, 300)


def test_it_is_told_to_a_watchlist():
    results = Pipeline(SETTINGS).step(to_batch([GAFFE, *answers("g", 40)]))
    (told,) = results.notifications
    assert (told.kind, told.title, told.tweet_ids) == ("pile_on", f"Pile-on: @ed: {GAFFE.text}", ["g"])
    assert results.counts.pile_on_alerts == 1


def test_the_closing_summary_lists_it(capsys):
    pile_ons([GAFFE, *answers("g", 40)], pipeline=(pipeline := Pipeline(SETTINGS)))
    Terminal().summary(snapshot := pipeline.snapshot(), snapshot.counts, 0, None)
    assert "Pile-ons of quotes and replies\n  13 accounts quoted it" in capsys.readouterr().out


def test_a_tweet_from_before_the_run_alerts_by_its_id_and_gains_its_text():
    late = Event(Kind.RETWEET, START + 50, "r", "bo", text="Old words", ref_id="old", ref_user="ed")
    fired, resolved = pile_ons([*answers("old", 40), late, *ticks(START + 60, HOUR)])
    assert (fired.tweet_id, fired.text, resolved.tweet_id, resolved.text) == ("old", "", "old", "Old words")


@pytest.mark.parametrize(
    "others",
    [
        answers("g", 200, user="one-account"),
        answers("g", 24) + answers("g", 100, user="id-ed"),
        answers("g", 200, every=600),
        answers("g", 100) + [Event(Kind.RETWEET, START + n / 2, f"r{n}", f"r{n}", ref_id="g") for n in range(300)],
        [Event(Kind.DELETE, START + 0.5, ref_id="g"), *answers("g", 100)],
    ],
    ids=["one account", "the author's thread", "slow", "mostly retweeted", "deleted"],
)
def test_these_are_no_pile_on(others):
    assert pile_ons([GAFFE, *others]) == []


def test_the_bar_rises_where_many_tweets_are_answered():
    usual = [event for n in range(60) for event in answers(f"t{n}", 30, start=START + 40 * n)]
    alerts = pile_ons([*usual, *answers("big", 100, start=START + 2500)])
    assert [alert.tweet_id for alert in alerts] == [*(f"t{n}" for n in range(10)), "big"]


@pytest.mark.parametrize(
    ("removal", "tweet_id"),
    [(Event(Kind.DELETE, START + 99, ref_id="g"), "g"), (Event(Kind.ERASE, START + 99, user="id-ed"), "")],
)
def test_a_removal_resolves_it_and_takes_its_text(removal, tweet_id):
    pipeline = Pipeline(SETTINGS)
    _, resolved = pile_ons([GAFFE, *answers("g", 40), removal, *ticks(START + 99, HOUR)], pipeline=pipeline)
    assert (resolved.outcome, resolved.tweet_id, resolved.user, resolved.text) == ("deleted", tweet_id, "", "")
    assert "Bread" not in repr(pipeline.snapshot(Health()).alerts)


def test_neither_batches_nor_a_restart_change_the_alerts():
    pick = random.Random(0)
    events = [GAFFE, *ticks(START, 3 * HOUR)]
    for target in "g", "a", "b", "c":
        events += answers(target, 80, pick.uniform(1, 30), START + pick.uniform(1, HOUR))
    events.sort(key=lambda event: event.time)
    whole, first, second = pile_ons(events), Pipeline(SETTINGS), Pipeline(SETTINGS)
    before = pile_ons(events[:200], sorted(pick.sample(range(200), 9)), first)
    restored(second.stages, saved(first.stages))
    assert before + pile_ons(events[200:], pipeline=second) == whole
    assert len(whole) == 8
