"""The rules that keep angles and filler out of a list of stories, on made-up summaries."""

import random

import numpy as np
import pytest
from wowcast.models.stories import angles
from wowcast.models.stories.listing import arrange
from wowcast.models.stories.summaries import FULL, STEPS, SUMMARY

BURST, STEADY = [4, 2, 1], [1] * STEPS
PLAIN = "The harbour bridge is shut after a tanker hit it"


def story(words, at=10, shape=BURST, tweets=500, title=PLAIN, share=0.4, step=64, **fields):
    """Its words are numbers, and its curve begins `at` so many steps."""
    row = np.zeros((), SUMMARY)
    own = {"tweets": tweets, "retweets": tweets, "accounts": 2 * tweets, "weight": tweets, "focus": 12, "burst": 3}
    for name, value in (own | {"plainness": 1, "step": step, "origin": at, "peak_time": at * step} | fields).items():
        row[name] = value
    row["cells"][: len(words)], row["excess"][: len(words)] = words, share * FULL
    row["curves"][:, : len(shape)] = np.array(shape) * FULL // max(shape)
    return row, title


def verdicts(*stories):
    """For each: why it is filler, or the place of the story that it is an angle of, or None if it is listed."""
    rows = np.array([row for row, _ in stories])
    rows["story"] = range(len(rows))
    arranged = arrange(rows, [title for _, title in stories])
    assert not any(arranged.filler[lead] for i, lead in enumerate(arranged.leads) if lead != i)
    return [arranged.filler[i] or (None if lead == i else lead) for i, lead in enumerate(arranged.leads)]


def words(first, count=6):
    return range(first, first + count)


def test_shared_words_make_an_angle_only_at_the_same_time():
    lead = story(words(1), tweets=900)
    assert verdicts(lead, story(words(5)), story([1, 2, *words(30, 4)], at=40), story(words(20))) == [
        None,
        0,
        None,
        None,
    ]


def test_the_same_words_are_one_story_however_late():
    assert verdicts(story(words(1), tweets=900), story(words(1), at=90_000)) == [None, 0]


def test_a_shout_belongs_to_the_story_that_it_burst_with():
    lead, shout = story(words(1), tweets=900), {"words": [20], "focus": 1.5}
    assert verdicts(lead, story(**shout), story(**shout | {"words": [21]}, at=13)) == [None, 0, None]


def test_stories_of_one_afternoon_need_less_focus_to_stand_apart_than_those_of_one_minute():
    for step, verdict in (4096, None), (64, 0):
        assert verdicts(story(words(1), tweets=900, step=step), story(words(20), focus=7, step=step))[1] == verdict


def test_curves_of_different_steps_are_compared_at_the_wider():
    lead = story(words(1), tweets=900, at=5, shape=[1], step=256)
    assert verdicts(lead, story(words(5), at=20), story([1, 2, *words(30, 4)], at=24)) == [None, 0, None]


@pytest.mark.parametrize(("tweets", "verdict"), [(400, 0), (20, None)])
def test_a_lesser_angle_ties_two_stories_unless_it_is_tiny(tweets, verdict):
    tie = story([1, 2, 3, 20, 21], tweets=tweets)
    assert verdicts(story(words(1), tweets=900), story(words(20)), tie)[1] == verdict


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"title": "RT and follow us to win a golden kettle", "burst": 1}, "bait"),
        ({"title": "We will give away a kettle if Okonkwo scores", "title_share": 0.6}, "bait"),
        ({"title": "Retweet if you love the harbour bridge", "title_share": 0.6}, "bait"),
        ({"title": "Retweet if you love the harbour bridge", "title_share": 0.1}, None),
        ({"title": "Follow the rescue live on our site", "burst": 1}, None),
        ({"copies": 400, "retweets": 10}, "copies"),
        ({"share": 0.9, "retweets": 10}, "copies"),
        ({"share": 0.9, "retweets": 2000}, None),
        ({"title": "So it is #bridge", "title_share": 0.6, "burst": 1}, "caption"),
        ({"title": "Bridge down!", "title_share": 0.6}, None),
        ({"title": "港口大桥今天凌晨被油轮撞塌", "title_share": 0.6, "burst": 1}, None),
        ({"focus": 3, "burst": 1}, "vague"),
        ({"focus": 0.5, "burst": 3}, "vague"),
        ({"focus": 0.5, "burst": 5}, None),
        ({"focus": 0, "burst": 0, "tweets": 4, "retweets": 900, "title_share": 0.9}, None),
        ({"retweets": 20, "burst": 1}, "chatter"),
        ({"retweets": 20}, None),
    ],
)
def test_filler(fields, reason):
    others = [story(words(10 * n), at=10 * n, tweets=1000, burst=2) for n in range(2, 7)]
    assert verdicts(story(words(1), **fields), *others) == [reason] + [None] * 5


def test_one_of_the_greatest_stories_may_have_a_short_title():
    assert verdicts(story(words(1), title="Bridge has collapsed", title_share=0.9, burst=0)) == [None]


def test_filler_has_no_angles_and_spam_is_none():
    spam = {"copies": 4000, "tweets": 5000, "retweets": 0}
    assert verdicts(story(words(1), **spam), story(words(1), tweets=50)) == ["copies", None]
    assert verdicts(story(words(1), **spam), story(words(1), tweets=9000)) == ["copies", None]


@pytest.mark.parametrize(("burst", "reason"), [(3, "chatter"), (1, None)])
def test_small_talk_is_filler_only_beside_bursts_of_news(burst, reason):
    news = [story(words(10 * n), at=10 * n, tweets=2000, burst=burst) for n in range(1, 6)]
    steady, large = (story(words(n), at=0, shape=STEADY, burst=1, tweets=n) for n in (200, 1500))
    tiny, elsewhere = story(words(70), at=15, tweets=20), story(words(80), at=300, tweets=20)
    assert verdicts(*news, steady, tiny, large, elsewhere) == [None] * 5 + [reason, reason, None, None]


def test_the_order_given_makes_no_difference_and_every_angle_has_a_listed_story():
    chance = random.Random(0)
    made = [
        story(
            chance.sample(range(1, 900), 6),
            at=chance.randrange(200),
            tweets=chance.randint(4, 3000),
            step=2 ** chance.randint(3, 12),
            focus=chance.uniform(0, 15),
            burst=chance.uniform(0, 4),
            story=number,
        )[0]
        for number in range(angles.LEADS + 50)
    ]
    rows, titles = np.array(made), [PLAIN] * len(made)
    forwards, backwards = arrange(rows, titles), arrange(rows[::-1], titles)
    assert (rows["story"][forwards.leads] == rows["story"][::-1][backwards.leads][::-1]).all()
    assert (forwards.filler == backwards.filler[::-1]).all() and (forwards.ranks == backwards.ranks[::-1]).all()
    is_angle = forwards.leads != np.arange(len(rows))
    assert is_angle.any() and forwards.listed[forwards.leads[is_angle]].all()
