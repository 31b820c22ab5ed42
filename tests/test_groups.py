"""Campaigns are simulated, in simulated chatter."""

import csv
import json
import random
from collections import Counter, defaultdict
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from checkpointing import restored, saved
from test_kafka_processors import Runner, logged
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.groups.stage import GroupFinder
from wowcast.agents.kafka import wire
from wowcast.agents.kafka.envelopes import Outcome
from wowcast.agents.kafka.topics import LOGS, Plan
from wowcast.agents.results.snapshot import take_snapshot
from wowcast.agents.settings import Settings
from wowcast.agents.stages import AGENTS, make_stages, run_agent
from wowcast.agents.views import Health
from wowcast.cli.main import main
from wowcast.outputs.metrics import AlertSeries
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.formats.native import to_json

START = 1_700_000_000.0
SMALL = Settings(viral=20, max_users=4096, max_tweets=8192)
SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
WORDS = [a + b + "x" for a in SYLLABLES for b in SYLLABLES]
CLAIM = "Thousands of marked ballots were found dumped behind the Quellport depot and officials refuse to count them"


def sentence(rng, length=10):
    return " ".join(rng.sample(WORDS, length))


def people(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def chatter(count=1500, gap=10):
    rng = random.Random(0)
    return [
        Event(Kind.TWEET, START + i * gap, f"c{i}", f"u{rng.randrange(count)}", text=sentence(rng))
        for i in range(count)
    ]


def retweeted(name, time, users, seconds=120, client=""):
    rng = random.Random(name)
    tweet = Event(Kind.TWEET, START + time, name, "author", text=sentence(rng))
    original = {"ref_id": name, "ref_user": "author", "ref_time": tweet.time, "text": tweet.text, "client": client}
    return [tweet] + [
        Event(Kind.RETWEET, tweet.time + rng.uniform(1, seconds), f"{name}-{user}", user, **original) for user in users
    ]


def ring(size=30, rounds=4, seconds=120, apart=1500):
    members = people("ring", size)
    return [event for n in range(rounds) for event in retweeted(f"r{n}", 3000 + n * apart, members, seconds)]


def posts(users, write, time=3000, seconds=360, **fields):
    rng = random.Random(time)
    return [
        Event(
            Kind.TWEET, START + time + seconds * i / (len(users) - 1), f"p{time}-{i}", user, text=write(rng), **fields
        )
        for i, user in enumerate(users)
    ]


def edited(rng):
    words = CLAIM.split()
    words[rng.randrange(len(words))] = rng.choice(WORDS)
    return f"@{rng.choice(WORDS)} {' '.join(words)} #{rng.choice(WORDS)}"


def in_order(*parts):
    return sorted((event for part in parts for event in part), key=lambda event: event.time)


def find(*parts):
    finder = GroupFinder(SMALL)
    return finder, finder.step(Annotator(SMALL).step(to_batch(in_order(chatter(), *parts))))


def members(grouped):
    found = defaultdict(set)
    for row in grouped.members.to_pylist():
        found[row["group"], row["kind"]].add(row["user_id"])
    return dict(found)


def run(events, cuts=(), restart=False):
    stages, results = make_stages(SMALL), []
    for first, end in pairwise([0, *cuts, len(events)]):
        outputs = {"events": to_batch(events[first:end])}
        for agent in AGENTS:
            outputs = run_agent(agent, stages, outputs)
        results.append(outputs["results"])
        stages = restored(make_stages(SMALL), saved(stages)) if restart else stages
    return stages, results


def snapshot(stages):
    return take_snapshot(stages, stages["annotate"].topic_words(), [stages["shard"].factors()], Health())


@pytest.mark.parametrize(("size", "rounds", "seconds"), [(30, 4, 120), (12, 6, 10), (300, 3, 600), (25, 5, 3000)])
def test_a_ring_of_any_size_and_speed_is_one_group_and_one_alert(size, rounds, seconds):
    finder, grouped = find(ring(size, rounds, seconds))
    assert members(grouped) == {("group:1", "retweets"): set(people("ring", size))}
    assert [alert.id for alert in grouped.alerts if alert.status == "firing"] == ["group:1"]
    (group,) = finder.groups()
    assert group.evidence.startswith(f"{size} accounts retweeted the same {rounds} tweets, each within about")
    assert 0.6 * seconds < group.seconds < seconds
    assert sorted(group.tweet_ids) == [f"r{n}" for n in range(rounds)]
    assert grouped.marks["coordinated"].sum() == size * rounds


def test_bystanders_do_not_hide_a_ring_or_join_it():
    bystanders = [retweeted(f"r{n}", 3000 + n * 1500, people(f"by{n}-", 200), 1200)[1:] for n in range(4)]
    assert list(members(find(ring(), *bystanders)[1]).values()) == [set(people("ring", 30))]


def test_a_pasted_text_is_found_with_its_evidence():
    finder, grouped = find(posts(people("p", 43), edited))
    assert members(grouped) == {("group:1", "text"): set(people("p", 43))}
    fired, resolved = grouped.alerts
    assert (fired.kind, fired.status, resolved.status, resolved.outcome) == (
        "coordination",
        "firing",
        "resolved",
        "over",
    )
    assert fired.time < START + 3200 and resolved.time == START + 3360 + 3600 and "Quellport" in fired.text
    assert (
        resolved.evidence == finder.groups()[0].evidence == "43 accounts posted nearly the same text within 6 minutes"
    )


def test_a_text_pasted_in_chinese_is_found():
    text = "今天早上有人在城东仓库后面发现了几千张已经填好的选票官员拒绝清点请大家转发"
    assert len(find(posts(people("p", 30), lambda rng: text + rng.choice("啊吧呢")))[1].members) == 30


@pytest.mark.parametrize("listed", [False, True], ids=["in the text", "listed by the source"])
def test_the_same_links_in_words_of_their_own_are_found(listed):
    rng, parts = random.Random(1), []
    for n in range(3):
        parts.append(posts(people("l", 20), sentence, 3000 + 2000 * n))
        for post in parts[-1]:
            link = f"https://news.example/{n}?utm_source={rng.random()}"
            post.links = (link,) * listed
            post.text += f" https://t.co/{rng.random()}" if listed else f" {link}"
    finder, grouped = find(*parts)
    assert members(grouped) == {("group:1", "links"): set(people("l", 20))}
    assert finder.groups()[0].links[0].startswith("https://news.example/") and grouped.alerts


def fans(rng):
    return [retweeted(f"f{n}", 2000 + 1000 * n, rng.sample(people("fan", 600), 100), 900) for n in range(10)]


def copies_of_a_hit(rng):
    hit = retweeted("hit", 2900, people("fan", 300), 400)
    for event in hit:
        event.text = CLAIM
    return [hit, posts(people("p", 40), lambda rng: CLAIM)]


def crowd(text, users=None):
    return lambda rng: [posts(users or people("p", 150), lambda rng: text, seconds=60)]


INNOCENT = {
    "one popular tweet": lambda rng: [retweeted("hit", 3000, people("fan", 800))],
    "an author's fans": fans,
    "copies of a popular tweet": copies_of_a_hit,
    "a share button": crowd("Council votes to close the Quellport depot after ballots row https://news.example/1"),
    "an app's stock sentence": crowd("Watching the Quellport harbour regatta final live and free on @quelltv"),
    "retweets by hand": crowd(f"RT @ana: {CLAIM}"),
    "a quotation": crowd(f"“{CLAIM}”"),
    "a cheer": crowd("GOAL!!! Zorbino take a bow son"),
    "hashtags alone": crowd(" ".join(f"#{word}" for word in CLAIM.split())),
    "three accounts repeating themselves": crowd(CLAIM, people("p", 3) * 50),
}


@pytest.mark.parametrize("case", INNOCENT)
def test_what_popularity_or_habit_explains_is_no_group(case):
    _, grouped = find(*INNOCENT[case](random.Random(0)))
    assert members(grouped) == {} and grouped.alerts == [] and len(grouped.marks) == 0


def test_news_feeds_are_listed_and_raise_no_alert():
    headlines = [f"{sentence(random.Random(n))} https://news.example/{n}" for n in range(1, 5)]
    parts = [
        posts(people("feed", 30), lambda rng, text=text: text, 3000 + 900 * n, client="twitterfeed")
        for n, text in enumerate(headlines)
    ]
    finder, grouped = find(*parts)
    (group,) = finder.groups()
    assert (group.accounts, group.automated, grouped.alerts) == (30, 1, [])
    assert group.evidence.endswith("100% of the time from automated clients")
    assert grouped.marks["coordinated"].sum() == grouped.marks["automated"].sum() == 120


def test_a_group_that_comes_back_after_a_day_raises_another_alert():
    _, grouped = find(ring(), retweeted("again", 200_000, people("ring", 30)))
    assert [(a.id, a.status) for a in grouped.alerts] == [
        ("group:1", "firing"),
        ("group:1", "resolved"),
        ("group:1.2", "firing"),
    ]


@pytest.fixture(scope="module")
def eventful():
    automatic = (
        retweeted("auto", 9500, people("app", 15), client="IFTTT") + retweeted("auto", 9500, people("m", 14))[1:]
    )
    undone = Event(Kind.UNRETWEET, START + 9000, user="ring0", ref_id="r3")
    events = in_order(chatter(1200), ring(), posts(people("p", 43), edited, 9000), automatic, [undone])
    for event in events:
        event.time //= 1
    return events, *run(events)


def test_tweets_and_alerts_are_marked_with_their_shares(eventful):
    _, stages, (results,) = eventful
    shares = {tweet.id: (tweet.coordinated, tweet.automated) for tweet in snapshot(stages).went_viral}
    assert shares["r0"] == (round(30 / 31, 3), 0) and shares["r3"] == (round(29 / 30, 3), 0)
    assert shares["auto"] == (0, 0.5)
    counts = {row["tweet_id"]: row["coordinated"] for row in results.shares.to_pylist()}
    assert [counts[f"r{n}"] for n in range(4)] == [30, 30, 30, 29] and counts["p9000-0"] == 1
    viral = {(a.tweet_id, a.status): a.coordinated for a in results.alerts if a.kind == "viral"}
    assert viral["r0", "firing"] == 0 and viral["r0", "resolved"] > 0.9  # nothing was known of the ring at first
    assert viral["r3", "firing"] > 0.7
    assert results.counts.coordination_alerts == 2


@pytest.mark.parametrize(("count", "restart"), [(80, False), (3, True)])
def test_cuts_and_restarts_change_nothing(eventful, count, restart):
    events, whole, (expected,) = eventful
    stages, parts = run(events, sorted(random.Random(0).choices(range(len(events)), k=count)), restart)
    assert [alert for part in parts for alert in part.alerts] == expected.alerts
    for table in "groups", "shares":
        assert pa.concat_batches([getattr(part, table) for part in parts]).equals(getattr(expected, table))
    assert snapshot(stages).groups == snapshot(whole).groups


def test_the_kafka_processors_give_what_one_process_does(eventful):
    events, _, (expected,) = eventful
    plan, logs = Plan(SMALL, shards=1), defaultdict(list)
    logs["input", 0] = [logged(i, None, to_json(event)) for i, event in enumerate(events)]
    runners = [Runner(logs, stage, number, plan) for stage in LOGS for number in range(plan.partitions(stage))]
    while waiting := [runner for runner in runners if runner.unread()]:
        for runner in waiting:
            runner.read(200)
    outcomes = [record for record in logs["results", 0] if json.loads(record.key)[0] == "monitor"]
    parts = [wire.decode(record.value, Outcome).results for record in outcomes]
    assert [alert for part in parts for alert in part.alerts] == expected.alerts
    for table in "groups", "shares":
        assert pa.concat_batches([getattr(part, table) for part in parts]).equals(getattr(expected, table))


def everything(finder):
    manifests, pages = saved({"groups": finder})
    shown = msgspec.json.encode([finder.groups(), finder.latest_alerts()])
    return b"".join([manifests["groups"].notes, *pages.values(), shown])


def after(events, *removals):
    finder, annotator = GroupFinder(SMALL), Annotator(SMALL)
    finder.step(annotator.step(to_batch(events)))
    before = everything(finder)
    finder.step(annotator.step(to_batch(removals)))
    return before, finder


def test_deleted_text_leaves_a_group_and_its_alert():
    pasted = posts(people("p", 25), lambda rng: CLAIM)
    before, finder = after(pasted, *(Event(Kind.DELETE, START + 4000, ref_id=post.id) for post in pasted))
    assert b"Quellport" in before and b"Quellport" not in everything(finder)
    assert finder.groups()[0].accounts == 25 and finder.latest_alerts()[0].status == "firing"


@pytest.mark.parametrize(("user", "traces", "left"), [("ring17", [b"ring17"], 29), ("author", [b"author", b"r1"], 30)])
def test_an_erased_person_leaves_a_group_and_its_alert(user, traces, left):
    events = in_order(ring())
    for event in events:
        event.id, event.ref_id = (name.replace("r1", "r1-secret") for name in (event.id, event.ref_id))
    traces = [trace.replace(b"r1", b"r1-secret") for trace in traces]
    before, finder = after(events, Event(Kind.ERASE, START + 9000, user=user))
    assert all(trace in before and trace not in everything(finder) for trace in traces)
    assert finder.groups()[0].accounts == left


def test_an_erasure_spares_what_is_dated_after_it():
    _, finder = after(in_order(ring()), Event(Kind.ERASE, START + 5000, user="author"))
    (group,) = finder.groups()
    assert group.tweet_ids == ["r2", "r3"] and group.tweet_id == "r3"


def test_fuzz_a_ring_is_found_while_every_table_turns_over():
    """Also with deletes, erasures and retweets taken back, at random."""
    rng, events = random.Random(0), chatter(24_000, 1)
    for event in events[100:]:
        earlier, roll = events[int(event.id[1:]) - rng.randrange(1, 100)], rng.random()
        if roll < 0.3 and earlier.kind == Kind.TWEET:
            event.kind, event.ref_id, event.ref_user, event.text = Kind.RETWEET, earlier.id, earlier.user, earlier.text
        elif roll < 0.33:
            event.kind = rng.choice([Kind.DELETE, Kind.ERASE, Kind.UNRETWEET])
            event.user, event.ref_id = earlier.user, earlier.ref_id or earlier.id
        else:
            event.text += f" https://news.example/{rng.randrange(9000)}"
        event.client = "IFTTT" * (rng.random() < 0.5)
    finder = GroupFinder(SMALL)
    annotated = Annotator(SMALL).step(to_batch(in_order(events, ring(rounds=20, apart=1000))))
    grouped = finder.step(annotated)
    assert finder.state.tally["actions"][0] > len(finder.state.actions.ring)
    assert list(members(grouped).values()) == [set(people("ring", 30))] and len(grouped.members) == 30
    marks = grouped.marks[grouped.marks["coordinated"] > 0]
    assert set(Counter(marks["tweet"].tolist()).values()) == {30} and len(marks) == 600
    assert np.count_nonzero(grouped.marks["automated"] > 0) == np.count_nonzero(grouped.automated)


def test_prometheus_is_given_the_evidence():
    series = AlertSeries()
    series.update(snapshot(run(posts(people("p", 43), edited))[0]), 0)
    (labels,) = (labels for labels in series.labels() if labels.kind == "coordination")
    assert (labels.id, labels.detail) == ("group:1", "43 accounts posted nearly the same text within 6 minutes")


def test_a_replay_writes_and_tells_its_groups(tmp_path, capsys):
    lines = [{"id": e.id, "time": e.time, "user": e.user, "text": e.text} for e in posts(people("p", 43), edited)]
    lines.append({"type": "erase", "time": START + 4000, "user": "p19"})
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert main(["replay", str(tmp_path / "in.jsonl"), "--out", str(tmp_path / "out")]) == 0
    with (tmp_path / "out/groups.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["user_id"] for row in rows} - {""} == set(people("p", 43)) - {"p19"}
    assert {(row["group"], row["kind"]) for row in rows} == {("group:1", "text")}
    alerts = [json.loads(line) for line in (tmp_path / "out/alerts.jsonl").read_text().splitlines()]
    assert [alert["id"] for alert in alerts if alert["kind"] == "coordination"] == ["group:1"]
    said = capsys.readouterr().out
    assert "GROUP   20 accounts posted nearly the same text within 3 minutes" in said
    assert "42 accounts posted nearly the same text within 6 minutes" in said
