import math
import random
from collections import Counter
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.groups.stage import GroupFinder
from wowcast.agents.moments.stage import MomentDetector
from wowcast.agents.settings import Settings
from wowcast.models.stories import moments
from wowcast.models.text.terms import term_of
from wowcast.state.checkpoints import pages
from wowcast.state.checkpoints.restore import restore
from wowcast.state.series import STEPS
from wowcast.streams.archive import Archive
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.match import Match

START = 1_700_000_000.0
SMALL = Settings(max_tweets=100_000)
WORDS = [f"{a}{b}{c}x" for a in ("ba", "de", "fo", "gu", "ki") for b in ("la", "mo", "ne", "pu") for c in "rtvzm"]


def chatter(count, gap, start=START):
    rng = random.Random(start)
    return [
        Event(Kind.TWEET, start + i * gap, f"{start}-{i}", f"u{rng.random()}", text=" ".join(rng.sample(WORDS, 6)))
        for i in range(count)
    ]


def news(time, count, gap, text="Earthquake in Quellport", users=None):
    return [
        Event(Kind.TWEET, time + i * gap, f"news{i}", f"witness{i % (users or count)}", text=f"{text} {WORDS[i % 100]}")
        for i in range(count)
    ]


def in_order(*parts):
    return sorted((event for part in parts for event in part), key=lambda event: event.time)


def upstream():
    """Turns batches of events into the moments stage's arguments."""
    annotator, finder = Annotator(SMALL), GroupFinder(SMALL)
    return lambda events: (annotated := annotator.step(events), finder.step(annotated))


def watch_over(events):
    watch = MomentDetector()
    return watch, watch.step(*upstream()(to_batch(events) if isinstance(events, list) else events))


def saved(watch):
    manifest, parts = pages.split(watch)
    return manifest, {name: bytes(part) for name, part in parts.items()}


@pytest.mark.parametrize("gap", [0.02, 1, 60, 3600])
def test_the_same_defaults_find_news_at_any_rate(gap):
    count = max(1000, round(200 / gap))
    breaks = START + 0.6 * count * gap
    watch, alerts = watch_over(in_order(chatter(count, gap), news(breaks, count // 10, gap / 2)))
    fired, resolved = alerts
    assert (fired.kind, fired.status, resolved.status, resolved.outcome) == ("moment", "firing", "resolved", "over")
    assert fired.id == resolved.id == f"moment:{int(fired.time)}"
    assert breaks < fired.time < breaks + max(20, 40 * gap) and fired.time < resolved.time
    assert set(fired.words[:2]) == {"Earthquake", "Quellport"}
    assert fired.tweet_id.startswith("news") and "Earthquake" in fired.text
    assert [(moment.time, moment.end) for moment in watch.moments()] == [(fired.time, resolved.time)]
    assert watch.firing() == []


def test_more_of_the_same_is_no_moment():
    assert watch_over(in_order(chatter(1000, 1), chatter(1000, 0.1, START + 600.05)))[1] == []


def test_a_flood_from_two_accounts_is_no_moment():
    assert watch_over(in_order(chatter(1000, 1), news(START + 600, 100, 0.5, users=2)))[1] == []


HEADLINE = "Business owner savages minister over missing money joke"


@pytest.mark.parametrize(
    ("write", "client"),
    [
        (lambda n: f"{HEADLINE} {WORDS[n % 100]}", ""),
        (lambda n: f"Quellport floods https://feed.example/{n}", ""),
        (lambda n: "#quake #volcano #flood #storm #deals", ""),
        (lambda n: f"Quellport floods {WORDS[n % 100]}", "twitterfeed"),
    ],
    ids=["near copies", "a short headline", "a string of hashtags", "feeds"],
)
def test_copies_and_feeds_are_no_moment(write, client):
    posts = news(START + 600, 100, 0.3)
    for n, post in enumerate(posts):
        post.text, post.client = write(n), client
    assert watch_over(in_order(chatter(1000, 1), posts))[1] == []


def saying(text, time, count, gap):
    return [
        msgspec.structs.replace(e, id=f"{text}{e.id}", user=f"{text}{e.user}") for e in news(time, count, gap, text)
    ]


def test_a_goal_just_after_its_penalty_is_a_moment_of_its_own():
    parts = saying("penalty", START + 600, 200, 0.2), saying("scored by Zorbino", START + 640, 200, 0.1)
    fired = [alert for alert in watch_over(in_order(chatter(4000, 0.2), *parts))[1] if alert.status == "firing"]
    assert [alert.words[0] for alert in fired] == ["penalty", "Zorbino"] and fired[1].time < START + 650


def test_a_name_that_comes_late_improves_the_moment():
    parts = saying("goal", START + 600, 100, 0.1), saying("goal by Zorbino", START + 610, 100, 0.1)
    watch, (fired, resolved) = watch_over(in_order(chatter(4000, 0.2), *parts))
    assert "Zorbino" not in fired.words and resolved.words[0] == "Zorbino" and "Zorbino" in resolved.text
    assert watch.moments()[0].words == resolved.words


def test_an_erasure_spares_a_moment_s_later_tweet():
    events = in_order(chatter(600, 1), news(START + 600, 80, 0.2))
    (fired,) = watch_over(events)[1]
    for until, left in (START + 599, fired.text), (START + 700, ""):
        assert watch_over([*events, Event(Kind.ERASE, until, user=fired.user_id)])[0].firing()[0].text == left


def test_replies_to_one_person_are_no_moment():
    assert watch_over(in_order(chatter(1000, 1), news(START + 600, 100, 0.5, text="@someone")))[1] == []


@pytest.mark.parametrize(("text", "word"), [("🎆", "🎆"), ("地震", "地震"), ("भूकंप", "भूकंप"), ("#Quake", "#Quake")])
def test_moments_are_named_in_any_script(text, word):
    assert watch_over(in_order(chatter(700, 1), news(START + 600, 100, 0.3, text)))[1][0].words[0] == word


def test_a_moment_resolves_when_the_stream_falls_silent():
    events = in_order(chatter(600, 1), news(START + 600, 80, 0.2))
    watch, (fired,) = watch_over(events)
    assert watch.firing() == [fired]
    watch, (_, resolved) = watch_over(events + [Event(Kind.TICK, START + 620 + 50 * i) for i in range(9)])
    assert resolved.time == pytest.approx(events[-1].time + 120, abs=5)
    assert watch.series()[-1].surprise == 0 < max(point.surprise for point in watch.series())


@pytest.mark.parametrize("kind", [Kind.DELETE, Kind.ERASE])
def test_a_removed_tweet_leaves_the_moment_and_the_state(kind):
    events = in_order(chatter(600, 1), news(START + 600, 80, 0.2))
    events[600] = Event(Kind.TWEET, START + 600, "gone", "Ash", text="Earthquake Quellport 555123", followers=10**6)
    before, _ = watch_over(events)
    assert before.firing()[0].tweet_id == "gone" and b"555123" in saved(before)[0].notes
    removal = Event(kind, ref_id="gone") if kind == Kind.DELETE else Event(kind, user="ash")
    watch, alerts = watch_over([*events, removal])
    manifest, parts = saved(watch)
    everything = b"".join([manifest.notes, *parts.values(), msgspec.json.encode([watch.moments(), watch.firing()])])
    assert b"555123" not in everything and b"Ash" not in everything
    assert np.int64(before.notes.firing[0].tweet.author).tobytes() not in everything
    assert watch.firing()[0].words == alerts[0].words


def test_a_deleted_tweet_cannot_name_a_later_moment():
    famous = Event(Kind.TWEET, START + 600, "gone", "ash", text="Earthquake Quellport", followers=10**6)
    deletion = Event(Kind.DELETE, START + 601, ref_id="gone")
    _, alerts = watch_over(in_order(chatter(700, 1), [famous, deletion], news(START + 600, 80, 0.2)))
    assert [alert.tweet_id[:4] for alert in alerts] == ["news", "news"]


@pytest.fixture(scope="module")
def eventful():
    deletes = [Event(Kind.DELETE, START + 305 + i, ref_id=f"news{3 * i}") for i in range(30)]
    stories = news(START + 300, 90, 0.3), news(START + 600, 400, 0.01, "Volcano erupts")[90:]
    events = [Event(Kind.FOLLOW, user="a", ref_user="b"), *in_order(chatter(900, 1), deletes, *stories)]
    return events, *watch_over(events)


@settings(max_examples=12)
@given(cuts=st.lists(st.integers(0, 1330), max_size=8))
def test_cuts_and_restarts_change_nothing(eventful, cuts):
    events, whole, expected = eventful
    prepare, watch, alerts, clock = upstream(), MomentDetector(), [], -math.inf
    for first, end in pairwise([0, *sorted(cuts), len(events)]):
        annotated, grouped = prepare(to_batch(events[first:end]))
        new = watch.step(annotated, grouped)
        assert all(clock < alert.time <= annotated.rows["clock"][-1] for alert in new)
        alerts, clock = alerts + new, max([clock, *annotated.rows["clock"]])
        (manifest, parts), watch = saved(watch), MomentDetector()
        restore({"": watch}, {"": manifest}, lambda name, parts=parts: parts[name[1:]])
    assert len(expected) == 4 and alerts == expected
    assert (watch.moments(), watch.series(), saved(watch)) == (whole.moments(), whole.series(), saved(whole))


def plain_surprise(beats, lengths):
    """The docstring of models.moments, with counters. A beat is a list of tweets, and a tweet a set of terms."""
    window = [tweet for beat in beats[-10:] for tweet in beat]
    past = list(enumerate(beats[:-10]))

    def share(term, half_life, unseen):
        weights = [(2 ** ((i + 1 - len(past)) / half_life), tweet) for i, beat in past for tweet in beat]
        return (unseen + sum(w for w, tweet in weights if term in tweet)) / sum(w for w, _ in weights)

    parts = {}
    for term, c in Counter(term for tweet in window for term in tweet).items():
        e = 1.5 * len(window) * max(share(term, 300, 1), share(term, 10, 0)) if c >= 3 else math.inf
        parts[term] = max(c * math.log2(c / e) - (c - e) / math.log(2) - moments.TOLL, 0) / c if c > e else 0
    ends = range(11, len(beats) + 1)
    rates = [math.log(sum(map(len, beats[end - 10 : end])) / sum(lengths[end - 10 : end])) for end in ends]
    surge = math.exp(rates[-1] - np.average(rates, weights=0.93 ** np.arange(len(rates))[::-1]))
    return sum(min(max(parts[term] for term in tweet), moments.MOST) for tweet in window) * min(max(surge, 0.5), 4)


@pytest.mark.parametrize("count", [100, 2200])  # the longer passes a rescaling
def test_surprise_agrees_with_a_plain_version(count):
    events = in_order(chatter(count, 1), news(START + count - 12.25, 12, 1))
    annotated, grouped = upstream()(to_batch(events))
    grouped.copy_of[:] = 0
    beats, lengths, began = [[]], [], START
    for row in annotated.rows:
        if len(beats[-1]) >= 4 and row["clock"] - began >= 2:
            beats, lengths, began = [*beats, []], [*lengths, row["clock"] - began], row["clock"]
        codes = annotated.terms["code"][row["first_term"] :][: row["terms"]].tolist()
        beats[-1].append({term_of.py_func(code) for code in codes})
    watch = MomentDetector()
    watch.step(annotated, grouped)
    expected = plain_surprise(beats[:-1], lengths)
    assert expected > 2 and watch.state.watch["surprise"][0] == pytest.approx(expected, rel=1e-3)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([0, 0.4, 7, 900, 4e5, 3e7]), st.booleans()), min_size=1, max_size=40))
def test_the_chart_counts_every_event_in_bounded_equal_steps(gaps):
    times = START + np.cumsum([gap for gap, _ in gaps])
    kinds = [Kind.RETWEET if retweet else Kind.TWEET for _, retweet in gaps]
    events = [Event(kind, times[i], str(i), "u", ref_id="r") for i, kind in enumerate(kinds)]
    series = watch_over(events)[0].series()
    assert len(series) <= STEPS and len(set(np.diff([point.time for point in series]))) <= 1
    places = np.searchsorted([point.time for point in series], times, "right") - 1
    counts = Counter(zip(places.tolist(), kinds, strict=True))
    assert places[0] == 0 and places[-1] == len(series) - 1
    assert [(p.tweets, p.retweets) for p in series] == [(counts[i, 0], counts[i, 1]) for i in range(len(series))]


def test_the_live_chart_slides_over_a_long_busy_stream():
    events = [Event(Kind.RETWEET, START + i / 2, str(i), "u", ref_id="r") for i in range(80_000)]
    watch, _ = watch_over(events)
    live, whole = watch.series(whole=False), watch.series()
    assert sum(point.retweets for point in whole) == len(events)
    assert len(live) == STEPS and 0 <= events[-1].time - live[-1].time < 32
    assert {point.retweets for point in live[:-1]} == {64}
    watch, _ = watch_over([*events, Event(Kind.TICK, START + 1e7)])
    assert [point.retweets for point in watch.series(whole=False)] == [0]


def test_goals_are_found_and_named_in_simulated_matches():
    goals = found = false = 0
    for seed in range(200, 204):
        match = Match(seed)
        watch = watch_over(match.events)[0]
        for goal in (incident for incident in match.incidents if incident.kind == "goal"):
            names = [" ".join(each.words).lower() for each in watch.moments() if 0 < each.time - goal.time <= 30]
            goals, found = goals + 1, found + any(goal.player.lower() in name for name in names)
        major = [incident.time for incident in match.incidents if incident.major]
        false += sum(not any(0 < each.time - time <= 60 for time in major) for each in watch.moments())
    assert found >= 0.9 * goals > 0 and false <= 4


def test_the_moments_of_a_real_conference_are_its_talks(shared):
    prepare, watch = upstream(), MomentDetector()
    for chunk in Archive([shared / "streams" / "conference2019.jsonl.gz"]).read():
        watch.step(*prepare(chunk.events))
    assert {"tidyr", "shinymeta", "keynote"} <= {word for moment in watch.moments() for word in moment.words}
    assert len(watch.moments()) <= 20


def test_a_goal_told_again_in_other_words_is_one_moment():
    match = Match(1)
    times = [a.time for a in watch_over(match.events)[1] if a.status == "firing"]
    goals = [incident.time for incident in match.incidents if incident.kind == "goal"]
    assert [sum(0 < time - goal <= 60 for time in times) for goal in goals] == [1] * len(goals)
