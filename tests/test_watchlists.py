"""Watchlists: what they count, how they spend their budgets, and where their notifications go."""

import itertools
import json
import random

import msgspec
import pytest
from checkpointing import restored, saved
from wowcast.agents.examples import Example
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.watchlists.budget import Budget
from wowcast.agents.watchlists.file import load_watchlists
from wowcast.agents.watchlists.news import News
from wowcast.agents.watchlists.watchlist import Watchlist
from wowcast.api import History
from wowcast.cli.main import main
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.outputs.notification_metrics import NotificationSeries, watchlist_metrics
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats.native import to_json
from wowcast.streams.match import Match

NOW = 1_700_000_000.0
SETTINGS = Settings(viral=100, max_users=4096, max_tweets=8192)
PARTIES = [Watchlist(name="large", query="Harbour"), Watchlist(name="small", query="meadow OR #MeadowParty")]


def cascade(tweet_id, user, text, time, retweets):
    yield Event(Kind.TWEET, time, tweet_id, f"{user}-id", user, text)
    for n in range(retweets):
        yield Event(Kind.RETWEET, time + 1 + n, f"{tweet_id}-{n}", f"fan{n}", ref_id=tweet_id)


def campaign(*more):
    """Two hours in which a large party's tweets get up to 200 retweets, and one of a small party's gets 12."""
    pick = random.Random(0)
    events = [*cascade("zq7-hit", "zq7-name", "Meadow leader resigns zq7-text", NOW + 4000, 12), *more]
    for n in range(240):
        words = " ".join(f"word{pick.randrange(5000)}" for _ in range(6))
        events += cascade(f"h{n}", f"big{n}", f"Harbour {words}", NOW + 30 * n, pick.choice([0, 2, 20, 30, 40, n]))
        events += cascade(f"m{n}", f"small{n}", f"#MeadowParty {n} day", NOW + 30 * n, n % 2)
    return sorted(events, key=lambda event: event.time)


def played(events, watchlists=PARTIES, cuts=(), restarts=False):
    pipeline, sent, batch = Pipeline(SETTINGS), [], to_batch(events)
    pipeline.change_watchlists(watchlists)
    for first, end in itertools.pairwise([0, *cuts, len(batch)]):
        sent += pipeline.step(batch[first:end]).notifications
        if restarts:
            stage = {"watchlists": pipeline.stages["watchlists"]}
            pipeline.stages |= restored({"watchlists": type(stage["watchlists"])()}, saved(stage))
    return pipeline, sent


def test_a_small_partys_news_is_not_drowned_and_its_dull_tweets_stay_quiet():
    pipeline, sent = played(campaign())
    (small,) = [each for each in sent if each.watchlist == "small"]
    assert (small.tweet_ids, small.user_ids) == (["zq7-hit"], ["zq7-name-id"])
    assert small.title == "Taking off: @zq7-name: Meadow leader resigns zq7-text"
    large, little = pipeline.snapshot().watchlists
    assert (little.tweets, little.retweets, little.viral, little.notifications) == (241, 132, 5, 1)
    assert large.viral > 100 and large.notifications > 3
    assert not any("zq7-hit" in each.tweet_ids for each in played(campaign(), [])[1])


def test_neither_cuts_nor_restarts_nor_the_future_change_a_notification():
    events = campaign(Event(Kind.DELETE, NOW + 4100, ref_id="zq7-hit"), Event(Kind.ERASE, NOW + 5000, user="big150"))
    watchlists = [*PARTIES, Watchlist(name="all")]
    whole = played(events, watchlists)[1]
    assert {each.watchlist for each in whole} == {"large", "small", "all"}
    assert len({each.id for each in whole}) == len(whole)
    cuts = sorted(random.Random(1).sample(range(len(events)), 25))
    assert played(events, watchlists, cuts, restarts=True)[1] == whole
    half = events[: len(events) // 2]
    assert played(half, watchlists)[1] == [each for each in whole if each.time < half[-1].time]


@pytest.mark.parametrize(
    "removal", [Event(Kind.DELETE, NOW + 4100, ref_id="zq7-hit"), Event(Kind.ERASE, NOW + 4100, user="zq7-name")]
)
def test_a_removed_tweet_leaves_the_state_and_the_snapshot(removal):
    pipeline, sent = played([event for event in campaign(removal) if event.time < NOW + 4200])
    manifests, pages = saved({"watchlists": pipeline.stages["watchlists"]})
    kept = [*pages.values(), manifests["watchlists"].notes, msgspec.json.encode(pipeline.snapshot().notifications)]
    assert any("zq7-text" in each.body for each in sent)
    assert not any(b"zq7" in data for data in kept)


def test_prometheus_sees_each_new_notification_once_and_the_volume_of_each_watchlist():
    events = [event for event in campaign() if NOW + 3900 < event.time < NOW + 4100]
    pipeline, _ = played([], PARTIES[1:])
    series, restarted = NotificationSeries(), NotificationSeries()
    series.update(before := pipeline.snapshot(), 0)
    pipeline.step(to_batch(events))
    for each in series, restarted:
        each.update(after := pipeline.snapshot(), 1)
    assert [(s.labels["watchlist"], s.labels["tweet_id"]) for s in series.metric().samples] == [("small", "zq7-hit")]
    assert not restarted.metric().samples
    assert [sample.value for metric in watchlist_metrics(after) for sample in metric.samples] == [7, 15, 1]
    for now, snapshot in (40, after), (41, before), (42, after):
        series.update(snapshot, now)
        assert not series.metric().samples


def test_counts_equal_the_same_searches(tmp_path):
    queries = ["", "goal", "-goal", '"what a" OR (ref -card)', "topic:3", "domain:example.org", "from:ana", "lang:cy"]
    match = Match(4, 1200).events
    last = match["time"][-1].as_py()
    queries.append(f"since:{last - 3000:.0f}")
    extra = [
        Event(Kind.TWEET, last, "x1", "7", "Ana", "see https://news.example.org/a", lang=""),
        Event(Kind.RETWEET, last, "x2", "bo", text="Gôl!", ref_id="old", ref_user="7", ref_handle="Ana", lang="cy"),
    ]
    pipeline, writer = Pipeline(SETTINGS), HistoryWriter(tmp_path / "history")
    left_out = Watchlist(name="left out", without_accounts=("@ana",), without_words=("what a",))
    pipeline.change_watchlists([*(Watchlist(name=f"w{n}", query=q) for n, q in enumerate(queries)), left_out])
    for results in pipeline.run([match.filter(match["kind"].to_numpy() <= Kind.RETWEET), to_batch(extra)]):
        writer.add(results)
    writer.close()
    with History(tmp_path) as history:
        for status, query in zip(pipeline.snapshot().watchlists, [*queries, '-from:ana -"what a"'], strict=True):
            assert status.tweets == history.search(query)["total"] > 0, query
            assert status.retweets == sum(point["retweets"] for point in history.volume(query)["series"]), query


def test_a_change_keeps_the_counts_of_what_stays_and_a_muted_watchlist_still_counts():
    events = campaign()
    early = [event for event in events if event.time < NOW + 3000]
    pipeline, _ = played(early)
    pipeline.change_watchlists(
        [Watchlist(name="new", query="resigns"), msgspec.structs.replace(PARTIES[1], muted=True)]
    )
    sent = pipeline.step(to_batch(events[len(early) :])).notifications
    assert [(each.name, each.tweets) for each in pipeline.snapshot().watchlists] == [("new", 1), ("small", 241)]
    assert [each.watchlist for each in sent] == ["new"]


def news(kind, time, number, **more):
    return News(kind=kind, time=time, tweet=Example(f"t{number}", tweet=number), **{"strength": 10.0} | more)


@pytest.mark.parametrize("per_hour", [1, 3, 12, 60])
def test_no_hour_has_more_than_the_budget(per_hour):
    pick, budget, sent = random.Random(per_hour), Budget(Watchlist(name="a", per_hour=per_hour), 0, began=0.0), []
    for n in range(1, 3000):
        kind = pick.choice(["moment", "story", "coordination", "viral", "viral"])
        if made := budget.offer(news(kind, 10.0 * n, n, strength=pick.uniform(1, 99), rank=float(kind == "viral"))):
            sent.append(made[0])
    assert len(sent) > 4 * per_hour
    assert all(later.time - each.time >= 3600 for each, later in zip(sent, sent[per_hour:], strict=False))
    assert max(len(each.tweet_ids) for each in sent) <= 3


def test_a_storys_tweets_share_a_notification_until_it_has_grown_manyfold():
    budget = Budget(Watchlist(name="a"), 0, began=-600.0)
    assert budget.offer(news("moment", 0.0, 1))
    for n in 2, 3, 4, 5:
        assert not budget.offer(news("viral", 10.0, n, strength=n, story=7, story_size=100, rank=1.0))
    assert budget.review(300.0)[0].tweet_ids == ["t5", "t4", "t3"]
    assert not budget.offer(news("viral", 3900.0, 6, story=7, story_size=399, rank=1.0))
    assert budget.offer(news("viral", 3910.0, 7, story=7, story_size=400, rank=1.0))[0].tweet_ids == ["t7"]


@pytest.mark.parametrize(
    ("kind", "retweets", "told"), [("viral", 399, False), ("viral", 400, True), ("story", 0, True)]
)
def test_within_an_hour_a_story_is_told_again_only_for_something_new(kind, retweets, told):
    budget = Budget(Watchlist(name="a"), 0, began=-600.0)
    assert budget.offer(news("viral", 0.0, 1, story=7, story_size=100, rank=1.0))
    assert bool(budget.offer(news(kind, 900.0, 2, story=7, story_size=900, retweets=retweets, rank=1.0))) == told


def test_a_story_has_been_told_if_its_tweet_was_named_before_it_joined():
    budget = Budget(Watchlist(name="a"), 0, began=-600.0)
    assert budget.offer(news("viral", 0.0, 1, rank=1.0))
    assert not budget.offer(news("viral", 400.0, 1, story=7, story_size=50, rank=1.0))
    assert not budget.offer(news("viral", 500.0, 2, story=7, story_size=60, rank=1.0))


def test_a_new_watchlist_leads_with_a_story_and_not_with_the_first_tweet_to_spread():
    budget = Budget(Watchlist(name="a"), 0, began=0.0)
    assert not budget.offer(news("viral", 100.0, 1, retweets=20, rank=1.0))
    assert budget.offer(news("story", 480.0, 2, story=7, story_size=100))[0].tweet_ids == ["t2", "t1"]
    assert Budget(Watchlist(name="a"), 0, began=0.0).offer(news("viral", 100.0, 1, retweets=50, rank=1.0))


def test_each_goal_of_a_simulated_match_is_told_within_a_minute():
    match = Match(1, 6000)
    sent = Pipeline().step(match.events).notifications
    goals = [incident.time for incident in match.incidents if incident.kind == "goal"]
    assert goals and all(any(0 <= each.time - goal <= 60 for each in sent) for goal in goals)
    assert len(sent) <= 30


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[[watchlist]]\nquery = 'a'", "watchlist 1: Object missing required field `name`"),
        ("[[watchlist]]\nname = 'a'\nquery = '(b'", "watchlist 'a': a closing bracket is missing"),
        ("[[watchlist]]\nname = 'a'\nquery = 'min_retweets:5'", "cannot use story: or min_retweets:"),
        ("[[watchlist]]\nname = 'a'\nper_hour = 0", "per_hour"),
        ("[[watchlist]]\nname = 'a'\nwithout_words = ['!']", "no word to leave out"),
        ("[[watchlist]]\nname = 'a'\n[[watchlist]]\nname = 'a'", "two watchlists"),
        ("[[watchlists]]\nname = 'a'", "unknown field `watchlists`"),
        ("[[watchlist]]\nname = 'a'\nnotify = ['json://secret', 3]", "list of addresses"),
        ("[[watchlist]]\nnotify = json://secret", "line 2"),
    ],
)
def test_a_wrong_file_says_what_is_wrong_and_no_secret(tmp_path, text, problem):
    (tmp_path / "w.toml").write_text(text)
    with pytest.raises(UserError, match=problem) as raised:
        load_watchlists(tmp_path / "w.toml")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("removal", ["none", "delete", "erase", "erase afterwards"])
def test_a_replay_writes_notifications_that_removals_reach(tmp_path, removal):
    removals = {
        "delete": [Event(Kind.DELETE, NOW + 4100, ref_id="zq7-hit")],
        "erase": [Event(Kind.ERASE, NOW + 4100, user="zq7-name")],
    }
    events = [event for event in campaign(*removals.get(removal, [])) if NOW + 3800 < event.time < NOW + 4200]
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(map(to_json, events)))
    (tmp_path / "w.toml").write_text(
        "[[watchlist]]\nname = 'small'\nquery = 'meadow'\nnotify = ['json://localhost/s3cret']"
    )
    out = tmp_path / "out"
    assert not main(["replay", str(tmp_path / "in.jsonl"), f"--out={out}", f"--watchlists={tmp_path}/w.toml"])
    if removal == "erase afterwards":
        assert not main(["erase", "zq7-name", f"--out={out}"])
    (line,) = map(json.loads, (out / "notifications.jsonl").read_text().splitlines())
    assert line["watchlist"] == "small"
    assert line["tweet_ids"] == ([] if "erase" in removal else ["zq7-hit"])
    files = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert b"s3cret" not in files
    assert (b"zq7-text" in files) == (removal == "none")
    assert (b"zq7-name" in files) == ("erase" not in removal)
