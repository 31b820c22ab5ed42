"""Questions change nothing, and a draft's answer is what the tweet then gets.

If a change to a stage fails these, see what agents/questions/trials.py copies and puts back.
"""

import itertools
import json
import math

import msgspec
import numpy as np
import pytest
import xxhash
from wowcast.api import Scorer, UserError
from wowcast.state.checkpoints.pages import split
from wowcast.streams.events import Event
from wowcast.streams.formats.native import to_json
from wowcast.streams.match import Match

START = 1404502139
IDS = itertools.count(1)


@pytest.fixture(scope="module")
def records():
    """A simulated match."""
    events = [Event(**row) for row in Match(4, 1200).events.to_pylist()]
    return [json.loads(to_json(event)) for event in events]


@pytest.fixture(scope="module")
def played(records):
    """For the tests that only ask."""
    scorer = Scorer(viral=8, deliveries=True)
    return scorer, scorer.score(records)


def halfway(records):
    """Through the match itself, which comes after the follows."""
    return (len(records) + sum(record.get("type") == "follow" for record in records)) // 2


def fingerprint(scorer):
    """Of all that a checkpoint would hold."""
    saved = {name: split(stage) for name, stage in scorer._pipeline.stages.items()}
    pages = {(name, page): xxhash.xxh3_64_digest(data) for name in saved for page, data in saved[name][1].items()}
    return pages | {name: msgspec.msgpack.encode(manifest) for name, (manifest, _) in saved.items()}


def most_followed(scores):
    return max(scores.tweets.to_pylist(), key=lambda row: row["audience"])


def ask_everything(scorer, author):
    readers = [each.user for each in scorer.predict(author, "Goal!").readers]
    scorer.compare(author, ["", f"@{' @'.join([*readers, author, 'newcomer'])} quokka? #new https://example.org/a"])
    scorer.predict("stranger", f"Wombats, @{author}", followers=10**6)
    for reader in *readers[:2], "stranger":
        scorer.reader(reader)
    scorer.topic(3)
    scorer.story(1)


def assert_gets_what_was_predicted(scorer, user, text, **more):
    prediction = scorer.predict(user, text, limit=1000, **more)
    scores = scorer.score({"id": f"new{next(IDS)}", "time": prediction.time, "user": user, "text": text} | more)
    [tweet] = scores.tweets.to_pylist()
    [forecast] = [row for row in scores.forecasts.to_pylist() if row["tweet_id"] == tweet["tweet_id"]]
    answer, real = msgspec.structs.asdict(prediction), tweet | forecast
    shared = answer.keys() & real.keys() - {"user"}
    assert shared >= {"expected_retweets", "surprise", "forecast", "p_viral", "high", "forecast_24h"}
    assert {name: answer[name] for name in shared} == {name: real[name] for name in shared}
    delivered = {row["reader"]: (row["p_retweet"], row["surprise"]) for row in scores.deliveries.to_pylist()}
    assert {each.user_id: (each.p_retweet, each.surprise) for each in prediction.readers} == delivered
    return prediction


@pytest.mark.parametrize("sizes", [{}, {"max_tweets": 64, "max_users": 1024}])
def test_asking_leaves_the_state_and_later_results_as_they_were(records, sizes):
    asked, left = (Scorer(viral=8, deliveries=True, **sizes) for _ in range(2))
    author = "nobody"
    for first, last in itertools.pairwise([0, 10, halfway(records), len(records) - 500, len(records)]):
        ask_everything(asked, author)
        assert fingerprint(asked) == fingerprint(left)
        scores = asked.score(records[first:last])
        assert scores == left.score(records[first:last])
        author = most_followed(scores)["user_id"] if len(scores.tweets) else author
    assert asked.predict(author, "Goal!").audience > 10
    assert asked.predict(author, "Goal!") == asked.predict(author, "Goal!")
    assert fingerprint(asked) == fingerprint(left) and asked.snapshot() == left.snapshot()


@pytest.mark.parametrize("sizes", [{}, {"max_tweets": 64}])
def test_a_draft_gets_what_the_tweet_then_gets(records, sizes):
    scorer = Scorer(viral=8, deliveries=True, **sizes)
    assert_gets_what_was_predicted(Scorer(deliveries=True), "ana", "Nothing has been seen yet")
    for first, last in itertools.pairwise([0, halfway(records), len(records)]):
        tweet = most_followed(scorer.score(records[first:last]))
        author = tweet["user_id"]
        reader = assert_gets_what_was_predicted(scorer, author, tweet["text"], followers=5000).readers[-1].user_id
        for user, text in [
            (author, f"@{reader} quokkas &amp; wombats? @newcomer #unheard https://example.org/a"),
            (author, ""),
            (reader, "What a goal"),
            (f"stranger{first}", f"Zyzzyva, @{author}"),
        ]:
            assert_gets_what_was_predicted(scorer, user, text)


def test_wordings_are_each_judged_alone(played):
    scorer, scores = played
    author, texts = most_followed(scores)["user_id"], ["GOAL! What a goal", "GOAL! What a goal", "@someone I agree"]
    compared = scorer.compare(author, texts)
    assert compared == [scorer.predict(author, text) for text in texts]
    assert compared[0].expected_retweets != compared[2].expected_retweets
    chances = [reader.p_retweet for reader in compared[0].readers]
    assert len(chances) == 10 and chances == sorted(chances, reverse=True)


def test_the_reasons_say_what_sets_a_reader_and_a_wording_apart():
    scorer = Scorer()
    scorer.score({"type": "follow", "user": f"r{n}", "target": "ana"} for n in range(20))
    for n in range(6):
        time = START + 600 * n
        scorer.score({"id": f"t{n}", "time": time, "user": "ana", "text": f"Bees and honey, part {n}"})
        scorer.score({"id": f"r{n}", "time": time + 60, "user": "r7", "retweet_of": {"id": f"t{n}", "user": "ana"}})
    plain, reply = scorer.compare("ana", ["Bees and honey again", "@r3 Bees and honey again"])
    assert plain.readers[0].user == "r7" and plain.reasons == []
    assert "retweets this author more than most" in [reason.text for reason in plain.readers[0].reasons]
    assert any("reply" in reason.text and reason.times < 1 for reason in reply.reasons)
    assert next(each for each in reply.readers if each.user == "r3").reasons[0].text == "is named in it"


def test_a_handle_stands_for_its_account():
    scorer = Scorer()
    scorer.score(
        [
            {"type": "follow", "user": "22", "target": "11"},
            {"id": "1", "time": START, "user": "22", "handle": "Bo", "text": "Hello"},
            {"id": "2", "time": START, "user": "11", "handle": "Ana", "text": "Hello"},
        ]
    )
    named, numbered = scorer.predict("@ana", "Hi @bo"), scorer.predict(11, "Hi @bo")
    assert named == numbered and (named.user, named.user_id, named.readers[0].user) == ("Ana", "11", "Bo")
    assert named.readers[0].p_retweet > scorer.predict("ana", "Hi @cy").readers[0].p_retweet
    assert [(tweet.id, tweet.user) for tweet in scorer.timeline("BO")] == [("2", "Ana")]


def test_a_timeline_has_the_last_fifty_deliveries(played):
    scorer, scores = played
    rows, texts = scores.deliveries.to_pylist(), {row["tweet_id"]: row["text"] for row in scores.tweets.to_pylist()}
    rows = [row for row in rows if row["tweet_id"] not in scores.deleted]
    names, counts = np.unique([row["reader"] for row in rows], return_counts=True)
    assert counts.max() > 50
    for name in names[np.argsort(-counts)[[0, 1, 2, 50, -1]]].tolist():
        timeline, delivered = scorer.timeline(name), [row for row in rows if row["reader"] == name][::-1][:50]
        assert [(t.id, t.text, t.read, t.retweeted) for t in timeline] == [
            (row["tweet_id"], texts[row["tweet_id"]], row["read"], row["retweeted"]) for row in delivered
        ]
        assert [t.surprise for t in timeline] == pytest.approx([row["surprise"] for row in delivered], 0.03, 0.003)
    assert scorer.timeline("stranger") == [] and scorer.reader("stranger") is None


def test_a_tweet_just_delivered_has_its_deliverys_chance(records):
    scorer = Scorer(deliveries=True)
    author = most_followed(scorer.score(records[: halfway(records)]))["user_id"]
    scores = scorer.score({"id": "new", "time": scorer.snapshot().time, "user": author, "text": "What a goal"})
    for row in scores.deliveries.to_pylist()[:5]:
        assert scorer.timeline(row["reader"])[0].p_retweet == pytest.approx(row["p_retweet"], rel=1e-4)


def test_a_timeline_has_an_edited_tweets_new_text():
    scorer = Scorer()
    scorer.score(
        [{"type": "follow", "user": "bo", "target": "ana"}, {"id": "1", "time": START, "user": "ana", "text": "Oops"}]
    )
    scorer.score({"type": "text", "id": "1", "time": START + 5, "text": "Mended"})
    assert [tweet.text for tweet in scorer.timeline("bo")] == ["Mended"]


def test_deleted_text_and_erased_people_are_in_no_answer():
    scorer, authors = Scorer(), ["ana", "cy", "di"]
    scorer.score({"type": "follow", "user": reader, "target": author} for author in authors for reader in ("bo", "ed"))
    scorer.score({"id": author, "time": START, "user": author, "text": f"By {author}"} for author in authors)
    scorer.score({"type": "tick", "time": START + 3 * 86400})  # the cascades stage lets them go
    assert [tweet.text for tweet in scorer.timeline("bo")] == ["By di", "By cy", "By ana"]
    scorer.score([{"type": "delete", "id": "ana"}, *({"type": "erase", "time": 2e9, "user": u} for u in ("cy", "ed"))])
    scorer.score({"id": "late", "time": START + 3 * 86400, "user": "x", "retweet_of": {"id": "ana", "text": "By ana"}})
    assert [tweet.text for tweet in scorer.timeline("bo")] == ["By di"]
    assert scorer.reader("ed") is None and [each.user for each in scorer.predict("di", "Hi").readers] == ["bo"]


def test_topics_and_readers_agree_with_the_table_of_users(played):
    scorer, _ = played
    users = [row for row in scorer.users().to_pylist() if row["topic"] is not None]
    best = next(row for row in users if row["role"] == "reader")
    leaders, reader = scorer.topic(best["topic"], limit=1000), scorer.reader(best["user_id"], limit=100)
    assert leaders.topics[0].words and reader.topics[0].words == leaders.topics[0].words
    for role, factor, listed in ("author", "virality", leaders.authors), ("reader", "susceptibility", leaders.readers):
        rows = {row["user_id"]: row for row in users if (row["role"], row["topic"]) == (role, best["topic"])}
        assert {each.user_id for each in listed} == rows.keys()
        assert [each.lower_bound for each in listed] == pytest.approx([r["lower_bound"] for r in rows.values()], 1e-4)
        assert all(math.isclose(each.score, rows[each.user_id][factor], rel_tol=1e-4) for each in listed)
    own = {row["topic"]: row["retweets"] for row in users if (row["role"], row["user"]) == ("reader", best["user"])}
    assert {each.topic: each.retweets for each in reader.topics} == own


def test_a_storys_authors_are_its_own(played):
    scorer, _ = played
    story = scorer.snapshot().stories[0]
    leaders = scorer.story(story.id, limit=1000)
    drawn = [author.story_retweets for author in leaders.authors]
    assert drawn == sorted(drawn, reverse=True) and sum(drawn) == story.retweets
    assert story.leading[0].user in [author.user for author in leaders.authors[:5]]
    assert leaders.readers and sum(each.weight for each in leaders.topics) == pytest.approx(1, abs=0.01)
    assert scorer.story(10**6) is None and scorer.story(0) is None


@pytest.mark.parametrize(
    ("question", "arguments", "complaint"),
    [
        ("predict", ("", "Hi"), "user"),
        ("predict", (None, "Hi"), "handle or an account id"),
        ("predict", ("ana", None), "a draft is a string"),
        ("predict", ("ana", "a" * 10_001), "at most 10,000"),
        ("predict", ("ana", "Hi", -1), "followers must be"),
        ("compare", ("ana", "Hi"), "list of 1 to 10"),
        ("compare", ("ana", ["Hi"] * 11), "list of 1 to 10"),
        ("reader", ("ana", 1.5), "limit must be"),
        ("topic", (100,), "from 0 to 99"),
        ("story", ("1",), "a story must be"),
    ],
)
def test_a_wrong_question_gets_a_clear_error(played, question, arguments, complaint):
    with pytest.raises(UserError, match=complaint):
        getattr(played[0], question)(*arguments)
