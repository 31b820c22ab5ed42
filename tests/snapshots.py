"""Made-up snapshots, for testing what is shown without running the pipeline."""

import math
import time

from msgspec.structs import replace
from wowcast.agents.messages import Alert, Counts, Ranked
from wowcast.agents.views import (
    Accuracy,
    CurvePoint,
    Group,
    Health,
    Moment,
    Point,
    Snapshot,
    Story,
    StoryLink,
    StoryPoint,
    StoryTweet,
    Threshold,
    Topic,
    Tweet,
    Word,
)

NOW = 1_700_000_000.0  # 22:13:20 UTC, 14 November 2023
X_ID = str(int((NOW - 1288834974.657) * 1000) << 22)
NASTY = (
    '</script></noscript><img src=x onerror="document.title=`run`"><b>bold</b> &amp; <!-- $script ${x} \\n "quoted"\n'
    "🎉👩🏽‍🚀 مرحبا بالعالم שלום \u202egnirts desrever \u2028" + "W" * 200
)


def tweet(tweet_id="t1", **changes):
    made = Tweet(
        id=tweet_id,
        user="harbour_news",
        text="Recount ordered in Eastport after a margin of nine votes",
        time=NOW - 240,
        retweets=31,
        forecast=182.4,
        low=96,
        high=410,
        p_viral=0.83,
        usual=12.0,
        surprise=41.5,
        words=[Word("recount", 18.0), Word("eastport", 11.2), Word("nine votes", 4.0)],
        topic=3,
        audience=420,
        author_lift=2.4,
        topic_lift=1.3,
        audience_lift=0.7,
        curve=[CurvePoint(0, 0, 14), CurvePoint(60, 6, 70), CurvePoint(180, 22, 160)],
        alerted_at=NOW - 120,
        viral_at=None,
        viral=100,
        total=31,
    )
    return replace(made, **changes)


def moment(**changes):
    words, text = ["exit poll", "majority", "shock"], "The exit poll says a majority. Nobody saw that coming"
    made = Moment(
        id="moment:1", time=NOW - 40, end=None, surprise=95, words=words, tweet_id="t9", user="count_watch", text=text
    )
    return replace(made, **changes)


def alert(tweet_id="t1", **changes):
    made = Alert(id=f"viral:{tweet_id}", kind="viral", status="firing", time=NOW - 120, tweet_id=tweet_id)
    made = replace(made, user="harbour_news", text="Recount ordered", retweets=14, forecast=1200.4, p_viral=0.6)
    return replace(made, **changes)


def story(number=7, **changes):
    first = StoryTweet("t1", "harbour_news", "Recount ordered in Eastport", NOW - 240, 31)
    made = Story(
        id=number,
        title="Eastport goes to a recount",
        words=["recount", "Eastport"],
        first_time=NOW - 240,
        peak_time=NOW - 120,
        last_time=NOW,
        tweets=52,
        retweets=300,
        accounts=310,
        rising=True,
        alerted_at=NOW - 100,
        step=120,
        curve=[StoryPoint(NOW - 320, 12, 40), StoryPoint(NOW - 200, 40, 260)],
        first=first,
        leading=[first],
        links=[StoryLink("https://harbour.example/recount", 9)],
    )
    return replace(made, **changes)


def group(**changes):
    made = Group(
        id="group:1",
        kind="text",
        time=NOW - 500,
        end=NOW - 140,
        accounts=43,
        items=1,
        seconds=360,
        evidence="43 accounts posted nearly the same text within 6 minutes",
        users=["copy1", "copy2"],
        tweet_id="t8",
        user="copy1",
        text="Ballots were found in a skip",
        tweet_ids=["t8"],
        links=[],
        automated=0.0,
        alerted=True,
    )
    return replace(made, **changes)


def topic(number=3, **changes):
    made = Topic(
        number=number,
        words=["recount", "ballots", "margin"],
        popularity=0.12,
        retweet_popularity=0.2,
        virality=0.61,
        trend=340,
        authors=[Ranked("harbour_news", 0.9)],
        readers=[Ranked("night_owl", 0.8)],
        lower_bound=0.5,
        accounts=40,
    )
    return replace(made, **changes)


def health(**changes):
    now = time.time()
    made = Health(source="a made-up count", taken_at=now, last_event_at=now - 1, events_per_second=52.0, rejected=2)
    made = replace(made, latency={0.1: 7, 1.0: 2, math.inf: 1}, latency_sum=4.5, checkpoints=3, checkpoint_at=now - 9)
    return replace(made, **changes)


def snapshot(**changes):
    thresholds = [Threshold(0.3, 17, 9, 9, 0, 8, 0, 600), Threshold(0.5, 10, 8, 7, 1, 2, 1, 420)]
    made = Snapshot(
        time=NOW,
        viral=100,
        alert_probability=0.5,
        counts=Counts(tweets=6000, retweets=9000, deliveries=80000, observations=500, viral_alerts=10, moments=1),
        series=[Point(NOW - 10 * ago, 20 + ago % 5, 90 if ago < 5 else 30, 95 if ago == 4 else 3) for ago in range(90)][
            ::-1
        ],
        moments=[moment()],
        rising=[tweet(), tweet("t2", user="polling_desk", text="Turnout is up", forecast=20, p_viral=0.04)],
        went_viral=[tweet("t3", text="Polls have closed", time=NOW - 4000, retweets=950, viral_at=NOW - 3000)],
        surprising=[tweet("t4", text="A dog has been elected", author_lift=None, usual=None, curve=[], words=[])],
        firing=[alert()],
        topics=[topic(), topic(4, words=["turnout", "queue"], popularity=0.3, virality=0.9, lower_bound=0.1)],
        accuracy=Accuracy(
            tweets=900,
            viral=9,
            typical_error=1.4,
            in_range=0.81,
            precision=0.8,
            recall=8 / 9,
            median_lead=420,
            thresholds=thresholds,
            early=7,
            late=1,
            false=2,
            missed=1,
        ),
        health=health(),
        viral_range=(100, 100),
        started=NOW - 890,
    )
    return replace(made, **changes)


def nasty_snapshot():
    """NASTY in every place that holds somebody else's text."""
    bad = tweet(NASTY, user=NASTY, text=NASTY, words=[Word(NASTY, 3)])
    people = [Ranked(NASTY, 1)]
    return snapshot(
        moments=[moment(words=[NASTY], tweet_id=NASTY, user=NASTY, text=NASTY)],
        rising=[bad],
        went_viral=[bad],
        most_retweeted=[bad],
        stories=[story(title=NASTY, words=[NASTY], leading=[StoryTweet(NASTY, NASTY, NASTY, NOW, 1)])],
        groups=[group(users=[NASTY], user=NASTY, text=NASTY, links=[f"javascript:{NASTY}"])],
        firing=[alert(NASTY, user=NASTY, text=NASTY)],
        topics=[topic(words=[NASTY], authors=people, readers=people)],
        health=health(source=NASTY),
    )
