"""Stories, on made-up streams: a few events among chatter."""

import csv
import itertools
import json
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from checkpointing import saved
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.agents.stories import wording
from wowcast.agents.views import Health
from wowcast.cli.main import main
from wowcast.state import stories
from wowcast.streams.events import Event, Kind, to_batch

START = 1_600_000_000
SETTINGS = Settings(max_users=1 << 14, max_tweets=1 << 15)
NEWS = {
    "bridge": (9000, ["harbour", "bridge", "collapse", "tanker", "rescue", "divers"]),
    "mayor": (12_000, ["mayor", "Okonkwo", "resigns", "bribery", "inquiry", "council"]),
}


def made_up_words(chance, count):
    return ["".join(chance.choices("bdfgklmnprtvz", k=6)) for _ in range(count)]


def stream(seed=0):
    """Nearly seven hours of chatter, in which one tweet in thirty says "blimey", and two pieces of news."""
    chance, events = random.Random(seed), []
    words = made_up_words(chance, 3000)
    for n in range(4000):
        text = " ".join(chance.choices(words, k=8) + ["blimey"] * (n % 30 == 0))
        events.append(Event(Kind.TWEET, START + 6 * n, f"chatter{n}", f"user{n}", text=text))
    for name, (at, own) in NEWS.items():
        for n in range(60):
            text = ", ".join(chance.sample(own, 4) + chance.choices(words, k=3)) + f" https://example.com/{name}"
            events.append(Event(Kind.TWEET, START + at + 5 * n, f"{name}{n}", f"{name}-witness{n}", text=text))
    star = next(event for event in events if event.id == "bridge7")
    for n in range(40):
        about = {"ref_id": star.id, "ref_user": star.user, "ref_time": star.time}
        events.append(Event(Kind.RETWEET, star.time + 1 + n, f"retweet{n}", f"fan{n}", **about))
    return sorted(events, key=lambda event: event.time)


def run(events, cuts=()):
    pipeline = Pipeline(SETTINGS)
    return pipeline, [pipeline.step(to_batch(events[a:b])) for a, b in itertools.pairwise([0, *cuts, len(events)])]


def listed(pipeline):
    return pipeline.snapshot(Health(finished=True)).stories


def membership(results):
    members, merges = (
        dict(
            zip(*pa.concat_batches([getattr(each.stories, name) for each in results]).to_pydict().values(), strict=True)
        )
        for name in ("members", "merges")
    )
    for tweet in members:
        while members[tweet] in merges:
            members[tweet] = merges[members[tweet]]
    return members


def last_rows(results):
    rows = {row["story"]: row for each in results for row in each.stories.rows.to_pylist()}
    return {story: rows[story] for story in set(membership(results).values())}


def story_alerts(results):
    return [alert for each in results for alert in each.alerts if alert.kind == "story"]


@pytest.fixture(scope="module")
def whole():
    return run(stream())


def test_each_piece_of_news_is_one_story_and_chatter_is_none(whole):
    members, (bridge, mayor, *rest) = membership(whole[1]), listed(whole[0])
    for name, story in ("bridge", bridge), ("mayor", mayor):
        own = [tweet for tweet, number in members.items() if number == story.id]
        assert sum(tweet.startswith(name) for tweet in own) >= 0.95 * max(len(own), 60)
        assert story.tweets == len(own) and story.accounts == story.tweets + story.retweets
        assert sum(point.tweets + point.retweets for point in story.curve) == story.tweets + story.retweets
        assert 0 <= story.peak_time - START - NEWS[name][0] <= 300
        assert len(story.words) >= 4 and set(story.words) <= set(NEWS[name][1])
        assert story.links[0].url == f"https://example.com/{name}" and "http" not in story.title
    assert (bridge.retweets, bridge.leading[0].id, bridge.leading[0].retweets) == (40, "bridge7", 40)
    assert bridge.first.id == "bridge0"
    assert all(story.tweets < 12 for story in rest)


def test_a_story_alerts_once_as_it_takes_off_and_is_resolved(whole):
    alerts = sorted(story_alerts(whole[1]), key=lambda alert: alert.story)
    assert [(alert.status, alert.outcome) for alert in alerts] == [("firing", None), ("resolved", "over")] * 2
    assert [alert.story for alert in alerts[::2]] == [story.id for story in listed(whole[0])[:2]]
    assert all(0 < alert.time - START - at < 200 for alert, (at, _) in zip(alerts[::2], NEWS.values(), strict=True))


def test_a_story_is_rising_only_while_it_grows(whole):
    assert listed(run([event for event in stream() if event.time < START + 9200])[0])[0].rising
    assert not any(story.rising for story in listed(whole[0]))


def test_cutting_batches_changes_nothing(whole):
    events = stream()
    pipeline, results = run(events, sorted(random.Random(1).sample(range(len(events)), 30)))
    assert membership(results) == membership(whole[1])
    assert story_alerts(results) == story_alerts(whole[1]) and listed(pipeline) == listed(whole[0])
    assert last_rows(results) == last_rows(whole[1])


def with_ferry(at):
    """A greater story, which has some of the bridge's words."""
    chance, own = random.Random(4), ["ferry", "commuters", "queue", "detour", "stranded", "buses", "timetable"]
    events = stream()
    for n in range(130):
        text = ", ".join([*chance.sample(own, 5), NEWS["bridge"][1][n % 3], *made_up_words(chance, 2)])
        events.append(Event(Kind.TWEET, START + at + 2.3 * n, f"ferry{n}", f"commuter{n}", text=text))
    return sorted(events, key=lambda event: event.time)


@pytest.mark.parametrize(("at", "is_angle"), [(9000, True), (15_000, False)])
def test_a_story_with_anothers_time_and_some_of_its_words_is_listed_under_it(at, is_angle):
    pipeline, results = run(with_ferry(at))
    members, top = membership(results), listed(pipeline)
    ferry, bridge, mayor = (members[f"{name}20"] for name in ("ferry", "bridge", "mayor"))
    assert [story.id for story in top if story.tweets > 12] == ([ferry, mayor] if is_angle else [ferry, bridge, mayor])
    assert [angle.id for angle in top[0].angles] == [bridge] * is_angle


def test_a_forecast_falls_as_its_story_goes_quiet(whole):
    young = listed(run([event for event in stream() if event.time < START + 9200])[0])[0]
    quiet = listed(whole[0])[0]
    for story in young, quiet:
        assert story.tweets + story.retweets <= story.low_24h <= story.forecast_24h <= story.high_24h
    assert young.forecast_24h > 1.5 * (young.tweets + young.retweets) and quiet.forecast_24h < 110
    assert last_rows(whole[1])[quiet.id]["forecast_24h"] == pytest.approx(quiet.forecast_24h, abs=0.1)


def test_forecasts_learn_how_a_streams_stories_go_and_end_at_24_hours():
    """Each story has ten tweets at once, and ninety more half a day later."""
    chance, events = random.Random(5), []
    for story in range(60):
        text = " ".join(made_up_words(chance, 6))
        for n in range(100):
            time = START + 7200 * story + (n if n < 10 else 43_200 + n)
            events.append(Event(Kind.TWEET, time, f"{story}-{n}", f"user{n}", text=text))
        posted = START + 7200 * story
        ref = {"ref_id": f"{story}-0", "ref_user": "user0", "ref_time": posted}
        events += [Event(Kind.RETWEET, posted + 7000 * n, f"r{story}-{n}", f"f{n}", **ref) for n in range(1, 7)]
    events.sort(key=lambda event: event.time)
    cuts = [i + 1 for i, event in enumerate(events) if event.id in ("0-3", "59-3")]
    results = run(events, cuts)[1]
    first, last = (last_rows(results[:n])[membership(results)[f"{story}-0"]] for n, story in ((1, 0), (2, 59)))
    assert first["forecast_24h"] != pytest.approx(106, rel=0.25)
    assert last["forecast_24h"] == pytest.approx(106, rel=0.25)
    assert last["low_24h"] < 106 < last["high_24h"]
    assert last_rows(results)[first["story"]]["forecast_24h"] is None


def test_an_original_seen_only_in_retweets_gets_its_story():
    about = {"ref_id": "unseen", "ref_user": "ana", "text": "Divers begin rescue after harbour bridge collapse"}
    events = [event for event in stream() if event.time < START + 9200]
    members = membership(run([*events, Event(Kind.RETWEET, START + 9200, "r", "bo", **about)])[1])
    assert members["unseen"] == members["bridge7"]


def test_copies_of_one_text_raise_no_alert():
    events = [event for event in stream() if event.time < START + 8000]
    text = "Win a golden kettle today, only at our marvellous shop"
    events += [Event(Kind.TWEET, START + 8000 + n / 10, f"copy{n}", f"shop{n}", text=text) for n in range(800)]
    results = run(events)[1]
    assert story_alerts(results) == [] and max(Counter(membership(results).values()).values()) == 800


@pytest.mark.parametrize("kind", [Kind.DELETE, Kind.ERASE])
def test_a_removed_tweet_leaves_its_story_at_once(kind):
    events = stream()
    for event in events:
        event.text += " quokka" * (event.id == "bridge7")
    pipeline, _ = run(events)
    assert "quokka" in repr(listed(pipeline))
    user = "bridge-witness7" * (kind == Kind.ERASE)
    results = pipeline.step(to_batch([Event(kind, START + 25_000, user=user, ref_id="" if user else "bridge7")]))
    story = listed(pipeline)[0]
    assert story.title and story.retweets == 40 and "quokka" not in repr(story) and "bridge7'" not in repr(story)
    assert results.stories.rows["story"].to_pylist() == [story.id]
    assert not any(b"quokka" in page for page in saved({"stories": pipeline.stages["stories"]})[1].values())


def replay(folder, name, records):
    """The rows of stories.csv and other_stories.csv, going on from the folder's last replay."""
    (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    assert main(["replay", *map(str, (folder / name, "--out", folder / "out", "--state", folder / "s"))]) == 0
    return tables(folder)


def tables(folder):
    texts = ((folder / "out" / name).read_text("utf-8-sig") for name in ("stories.csv", "other_stories.csv"))
    return [list(csv.DictReader(text.splitlines())) for text in texts]


def test_the_files_keep_angles_and_filler_apart_from_run_to_run_and_lose_removed_titles(tmp_path):
    spam = "Watch every match online right now, free on our marvellous site"
    events = [event for event in with_ferry(9000) if event.kind == Kind.TWEET]
    events += [Event(Kind.TWEET, START + 24_000 + n, f"copy{n}", f"shop{n}", text=spam) for n in range(300)]
    before, others = replay(
        tmp_path, "a.jsonl", [{"id": e.id, "time": e.time, "user": e.user, "text": e.text} for e in events]
    )
    assert [row["tweet_id"][:5] for row in before if int(row["accounts"]) > 12] == ["ferry", "mayor"]
    angle, copies = (next(row for row in others if row["tweet_id"].startswith(name)) for name in ("bridge", "copy"))
    assert (angle["angle_of"], angle["filler"]) == (before[0]["story"], "")
    assert (copies["angle_of"], copies["filler"], copies["accounts"]) == ("", "copies", "300")

    deletes = [{"type": "delete", "time": START + 25_000, "id": row["tweet_id"]} for row in (before[0], angle)]
    after, others_after = replay(tmp_path, "b.jsonl", deletes)
    assert after[1:] == before[1:] and [row["story"] for row in others_after] == [row["story"] for row in others]
    assert after[0]["title"] not in ("", before[0]["title"]) and after[0]["tweets"] == before[0]["tweets"]
    retitled = others_after[others.index(angle)]
    assert retitled["title"] not in ("", angle["title"]) and retitled["angle_of"] == angle["angle_of"]

    views = [tmp_path / "out" / name for name in ("other_stories.csv", "snapshot.json", "report.html")]
    assert all(retitled["title"] in path.read_text() for path in views)
    assert main(["erase", retitled["user_id"], "--out", str(tmp_path / "out")]) == 0
    assert not any(retitled["title"] in path.read_text() for path in views)


def test_more_stories_than_are_held_are_all_reported():
    chance, events = random.Random(2), []
    for story in range(stories.STORIES + 300):
        text = " ".join(made_up_words(chance, 6))
        events += [Event(Kind.TWEET, START + story, f"{story}-{n}", f"user{n}", text=text) for n in range(4)]
    results = run(events)[1]
    assert set(membership(results).values()) == set(results[0].stories.rows["story"].to_pylist())
    assert len(results[0].stories.rows) > stories.STORIES


@pytest.mark.parametrize("accounts", [1, 1000, 6000])
def test_accounts_are_exact_and_then_close(accounts):
    table = stories.new_stories()
    slot = stories.add_story(table, 1, 0.0)
    table.rows["retweets"][slot] = 2 * accounts
    for account in np.random.default_rng(0).integers(1 << 32, size=accounts).tolist() * 2:
        stories.add_account(table, slot, account)
    assert stories.count_accounts(table, slot) == pytest.approx(accounts, rel=0.1 * (accounts > 1024))


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("@ana @bo The bridge is shut https://example.com/1 #news #harbour", "The bridge is shut"),
        ("Fish &amp; chips\nfor #everyone", "Fish & chips for #everyone"),
        ("#one #two", "#one #two"),
        ("The harbour bridge will stay shut until Monday at the earliest. " + "More soon " * 20, None),
        ("港口大桥今天凌晨被油轮撞塌，救援人员已经赶到现场展开搜救。" + "详情" * 60, None),
    ],
)
def test_titles(text, title):
    assert wording.title(text) == (title or text[: max(text.find("."), text.find("。")) + 1])


def test_chinese_words_are_whole_clauses_and_do_not_overlap():
    text = "大桥坍塌，救援开始"
    pairs = [wording.Keyword(at, 1.0, at, at + 2) for at in (0, 1, 2, 6)]
    assert wording.words([(text, pairs)]) == ["大桥坍塌", "救援开始"]


def test_adjusted_surprise_favours_neither_length_nor_another_language():
    chance = random.Random(3)
    home, abroad, rare = (made_up_words(chance, count) for count in (300, 300, 6))
    texts = [
        "el la con " + " ".join(chance.choices(abroad, k=8))
        if n % 10 == 0
        else " ".join(chance.choices(home, k=chance.randint(6, 30)))
        for n in range(2000)
    ]
    texts.append(" ".join(home[:6] + rare))
    events = [Event(Kind.TWEET, START + n, str(n), f"user{n}", text=text) for n, text in enumerate(texts)]
    pipeline, (results,) = run(events)
    paper, adjusted = (results.tweets[name].to_numpy()[1000:] for name in ("stream_surprise", "adjusted_surprise"))
    lengths = [len(text.split()) for text in texts[1000:]]
    assert np.corrcoef(paper, lengths)[0, 1] > 0.7 and abs(np.corrcoef(adjusted, lengths)[0, 1]) < 0.15
    assert adjusted[:-1:10].mean() < 0.5 and adjusted.argmax() == len(adjusted) - 1
    assert "2000" in [tweet.id for tweet in pipeline.snapshot().surprising]
