"""What leaves the annotate stage counts accounts, and brings back nobody who was erased."""

import math
import random

import pytest
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.streams.events import Event, Kind, to_batch

SMALL = Settings(max_users=1024, max_tweets=1024)


def passed(annotator, *events):
    return [Event(**row) for row in annotator.step(to_batch(events)).events.to_pylist()]


def retweet(id, time, user="bo", **original):
    return Event(Kind.RETWEET, time, id, user, **{"ref_id": "1", "ref_user": "ana", "ref_time": 0} | original)


def test_thirty_retweets_by_one_account_are_one():
    annotated = Annotator(SMALL).step(to_batch(retweet(f"r{n}", n) for n in range(30)))
    assert annotated.rows["kind"].tolist() == [Kind.RETWEET] + [Kind.RETWEET_AGAIN] * 29


@pytest.mark.parametrize("seed", range(6))
def test_retweets_less_unretweets_are_the_accounts_that_now_retweet(seed):
    """With and without ids, by deletes and by un-retweets, and with earlier events coming again."""
    chance, annotator, events, standing, total = random.Random(seed), Annotator(SMALL), [], {}, 0
    for time in range(1, 300):
        user, luck = f"u{chance.randrange(8)}", chance.random()
        if luck < 0.5:
            events.append(event := retweet(f"r{time}" * (seed % 2), time, user))
            standing.setdefault(user, event.id)
        elif luck < 0.8:
            own_id = standing.pop(user, "")
            by_id = Event(Kind.DELETE, time, ref_id=own_id)
            events.append(event := by_id if own_id and seed > 2 else Event(Kind.UNRETWEET, time, "", user, ref_id="1"))
        else:
            event = chance.choice(events or [Event(Kind.TICK, 0)])
        total += sum({Kind.RETWEET: 1, Kind.UNRETWEET: -1}.get(each.kind, 0) for each in passed(annotator, event))
        assert total == len(standing)


def test_a_retweet_that_comes_after_its_own_unretweet_does_not_count():
    (event,) = passed(Annotator(SMALL), Event(Kind.UNRETWEET, 9, user="bo", ref_id="1"), retweet("r", 5))
    assert event.kind == Kind.RETWEET_AGAIN


LEAVER = {"user": "77", "handle": "Leaver"}


@pytest.mark.parametrize("name", ["77", "leaver"])
def test_an_erasure_covers_what_is_dated_before_it_and_what_is_undated_under_either_name(name):
    annotator = Annotator(SMALL)
    passed(annotator, Event(Kind.TWEET, 10, "known", text="Hello", **LEAVER))
    assert {event.user.lower() for event in passed(annotator, Event(Kind.ERASE, 100, user=name))} == {"77", "leaver"}
    covered = [
        Event(Kind.TWEET, 50, "overlap", text="Hello", **LEAVER),
        Event(Kind.TWEET, 51, "bare", "LEAVER", text="Hello"),
        Event(Kind.FOLLOW, user="leaver", ref_user="ana"),
        Event(Kind.FOLLOW, user="ana", ref_user="77"),
        retweet("theirs", 60, "77"),
        retweet("of an old one", 200, ref_id="unseen", ref_user="77", ref_time=20),
        retweet("of an undated one", 200, ref_id="undated", ref_user="77", ref_time=math.nan),
        retweet("by id alone", 200, ref_id="known", ref_user="", ref_time=math.nan),
        Event(Kind.LIKE, 200, user="bo", ref_id="known"),
    ]
    annotated = annotator.step(to_batch(covered))
    assert (len(annotated.events), annotated.withheld) == (0, len(covered))
    newer = [Event(Kind.TWEET, 300, "new", text="Back", **LEAVER), retweet("r", 301, ref_id="new", ref_user="77")]
    newer[1].ref_time = math.nan
    assert [event.id for event in passed(annotator, *newer, Event(Kind.ERASE, 100, user=name))] == ["new", "r"]


def test_an_old_tweet_that_names_an_erased_person_does_not_bring_back_the_name():
    tweets = [Event(Kind.TWEET, 5, id, "ana", mentions=("77", "bo")) for id in "112"]
    annotated = Annotator(SMALL).step(to_batch([Event(Kind.ERASE, 100, user="77"), *tweets]))
    assert (annotated.mentions != 0).tolist() == [False, True] * 2
    assert annotated.rows["first_mention"][1:].tolist() == [0, 2]


def test_a_handle_that_has_passed_to_another_account_is_not_erased_with_its_first():
    tweets = Event(Kind.TWEET, 1, "a", **LEAVER), Event(Kind.TWEET, 2, "b", "88", "leaver")
    assert [event.user for event in passed(Annotator(SMALL), *tweets, Event(Kind.ERASE, 3, user="77"))[2:]] == ["77"]
