"""The query language and the answers from the history, against counts made in plain Python."""

import csv
import io
import json
import re
import statistics
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter

import networkx
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_history import START, USERS, WORDS, retweet, scored, stream, tweet, written
from made_up_results import snapshot
from wowcast.api import QueryError, UserError
from wowcast.cli.main import main
from wowcast.models.search.query import parse
from wowcast.streams.events import Event, Kind
from wowcast.web.server import Server

EVENTS, TWEETS = stream()
RETWEETS = [event for event in EVENTS if event.kind == Kind.RETWEET]
TOTALS = Counter(event.ref_id for event in RETWEETS)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with written(tmp_path_factory.mktemp("out[1]") / "a=b" / "history", scored(EVENTS)) as history:
        yield history


def ids(found):
    return [each["id"] for each in found["tweets"]]


def has(pattern):
    return lambda t: bool(re.search(pattern, t.text, re.IGNORECASE))


def in_domain(t):
    return any(re.search(r"[/.]bbc\.co\.uk/", link) for link in t.links)


# Each is a query's text, and what it means.
words = st.sampled_from(WORDS)
TERMS = st.one_of(
    words.map(lambda w: (w.title(), has(rf"\b{w}\b"))),
    words.map(lambda w: (f"#{w}", has(rf"#{w}\b"))),
    st.tuples(words, words).map(lambda p: (f'"{p[0]} {p[1]}"', has(rf"\b{p[0]}\W+{p[1]}\b"))),
    st.sampled_from(USERS).map(lambda u: (f"from:{u}", lambda t: t.user == u)),
    st.sampled_from(USERS).map(lambda u: (f"from:@{u.replace('id', 'nAME')}", lambda t: t.user == u)),
    st.integers(0, 9).map(lambda n: (f"min_retweets:{n}", lambda t: TOTALS[t.id] >= n)),
    st.just(("lang:PT", lambda t: t.lang == "pt")),
    st.just(("domain:bbc.co.uk", in_domain)),
    st.just(("since:2020-09-14", lambda t: t.time >= 1600041600)),
    st.just(("until:2020-09-14T03:00+01:00", lambda t: t.time < 1600048800)),
)
QUERIES = st.recursive(
    TERMS,
    lambda parts: st.one_of(
        parts.map(lambda a: (f"-({a[0]})", lambda t: not a[1](t))),
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]}) ({p[1][0]})", lambda t: p[0][1](t) and p[1][1](t))),
        st.tuples(parts, parts).map(lambda p: (f"{p[0][0]} OR {p[1][0]}", lambda t: p[0][1](t) or p[1][1](t))),
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(QUERIES)
def test_any_query_finds_what_it_means(history, query):
    text, meaning = query
    assert sorted(ids(history.search(text, limit=1000))) == sorted(t.id for t in TWEETS if meaning(t))


@settings(max_examples=300)
@given(st.text('ab:"()- OR\\é“from', max_size=12) | st.text(max_size=12))
def test_any_text_is_a_query_or_is_refused_with_a_place(text):
    try:
        assert parse(text) == parse(f" {text} ")
    except QueryError as error:
        assert 0 <= error.position <= len(text)


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("(goal", 5, "closing bracket"),
        ("goal OR", 7, "a word is missing"),
        ('😂 "own goal', 2, "not closed"),
        ("goal )", 5, "cannot stand here"),
        ("goal form:ana", 5, "none of from:"),
        ("from: ana", 5, "needs a value"),
        ("since:tuesday", 6, "not a time"),
        ("min_retweets:-1", 13, "not a whole number"),
        ("goal !!!", 5, "no word"),
        ("(" * 500 + "a" + ")" * 500, 20, "brackets"),
        ("a " * 101, 200, "100 terms"),
    ],
)
def test_a_wrong_query_says_where_it_is_wrong(text, position, words):
    with pytest.raises(QueryError, match=words) as raised:
        parse(text)
    assert raised.value.position == position


def test_words_are_found_in_any_script_case_and_spelling(tmp_path):
    texts = {
        "chinese": "今天北京下雨了#天气#",
        "apart": "北，京",
        "japanese": "東京でラーメンを食べた",
        "thai": "วันนี้ฝนตก",
        "hindi": "भारत की जीत",
        "arabic": "هدف رائع",
        "greek": "ΟΔΥΣΣΕΑΣ!",
        "german": "Die Straße",
        "turkish": "İSTANBUL",
        "accent": "cafe\u0301 ❤️gol",
        "wide": "ＢＲＥＡＫＩＮＧ: Ed's plan",
        "mail": "write to bo@ana.org",
        "named": "hello @Ana'; DROP TABLE tweets",
    }
    queries = {
        "chinese": ["北京", "#天气", "雨"],
        "japanese": ["ラーメン", "東京"],
        "thai": ["ฝน"],
        "hindi": ["भारत"],
        "arabic": ["هدف"],
        "greek": ["οδυσσεας"],
        "german": ["STRASSE"],
        "turkish": ["istanbul"],
        "accent": ["CAFÉ", "❤", "gol"],
        "wide": ["breaking", "ed", "“ed’s plan”"],
        "named": ["@ana", '"\'; DROP TABLE tweets"'],
        None: ["京北", "भा", "cafe", "break", "#gol", 'from:"\' OR 1=1 --"', 'link:"{tweets} $since"'],
    }
    history = written(tmp_path, scored([tweet(id, 0, "ana", text) for id, text in texts.items()]))
    for id, group in queries.items():
        assert {query: ids(history.search(query)) for query in group} == {query: [id] * bool(id) for query in group}


def test_each_order_is_right_and_pages_neither_overlap_nor_skip(history):
    posted = {t.id: t.time for t in TWEETS}
    until = START + 100_000
    values = {
        "total": TOTALS,
        "first_hour": Counter(r.ref_id for r in RETWEETS if r.time - r.ref_time <= 3600),
        "pace": Counter(r.ref_id for r in RETWEETS if until - 600 <= r.time < until),
        "latest": posted,
        "earliest": {id: -time for id, time in posted.items()},
    }
    expected = [id for id in posted if posted[id] < until]
    for sort, value in values.items():
        pages = [history.search(until=until, sort=sort, limit=130, offset=offset) for offset in (0, 130, 260)]
        assert [id for page in pages for id in ids(page)] == sorted(expected, key=lambda id: -value[id])
        assert {page["total"] for page in pages} == {len(expected)}


@pytest.mark.parametrize("few", [0, 1000])
def test_a_stretch_of_the_past_has_its_own_tweets_chart_and_links(history, monkeypatch, few):
    monkeypatch.setattr("wowcast.outputs.history.search._FEW_TWEETS", few)
    since, until = START + 50_000, START + 90_000
    goals = {t.id: t for t in TWEETS if "goal" in t.text.lower()}
    retweeted = Counter(r.ref_id for r in RETWEETS if since <= r.time < until and r.ref_id in goals)
    active = history.search("goal", since, until, limit=1000, active=True)["tweets"]
    posted = {id: 0 for id, t in goals.items() if since <= t.time < until}
    assert {each["id"]: each["retweets_in_range"] for each in active} == posted | retweeted

    volume = history.volume("goal", since, until, steps=20)
    assert 10 <= len(volume["series"]) <= 20
    for name, kind in ("tweets", Kind.TWEET), ("retweets", Kind.RETWEET):
        times = [e.time for e in EVENTS if e.kind == kind and (e.ref_id or e.id) in goals and since <= e.time < until]
        counts = Counter(time // volume["step"] * volume["step"] for time in times)
        assert {point["time"]: point[name] for point in volume["series"] if point[name]} == counts
    assert history.volume(until=START - 1)["series"] == []

    links = history.links("goal", limit=1000)["links"]
    having = {link: [t.id for t in goals.values() if link in t.links] for t in goals.values() for link in t.links}
    expected = {link: (len(theirs), sum(TOTALS[id] for id in theirs)) for link, theirs in having.items()}
    assert {each["link"]: (each["tweets"], each["retweets"]) for each in links} == expected
    assert [e["tweets"] + e["retweets"] for e in links] == sorted(map(sum, expected.values()), reverse=True)


def test_a_tweet_and_an_account_say_who_spread_them(history):
    id, total = TOTALS.most_common(1)[0]
    found, retweets = history.tweet(id), [r for r in RETWEETS if r.ref_id == id]
    assert found["retweets"] == found["spread"][-1]["retweets"] == total
    assert found["retweets_24h"] == sum(r.time - r.ref_time <= 86400 for r in retweets)
    assert [each["user"] for each in found["first_amplifiers"]] == [r.handle for r in retweets[:10]]
    assert [each["followers"] for each in found["largest_amplifiers"]] == sorted(r.followers for r in retweets)[:-11:-1]
    answered = Counter(t.reply_to for t in TWEETS if t.reply_to in TOTALS).most_common(1)[0][0]
    assert {each["id"] for each in history.tweet(answered)["top_replies"]} == {
        t.id for t in TWEETS if t.reply_to == answered
    }

    account, theirs = history.account("@name3"), [t.id for t in TWEETS if t.user == "id3"]
    amplifiers = Counter(r.user for r in RETWEETS if r.ref_user == "id3")
    assert (account["user"], account["user_id"], account["tweets"]) == ("Name3", "id3", len(theirs))
    assert account["usual_retweets"] == statistics.median(TOTALS[id] for id in theirs)
    assert account["retweets_made"] == sum(r.user == "id3" for r in RETWEETS)
    assert (account["retweets_received"], account["amplifiers_total"]) == (amplifiers.total(), len(amplifiers))
    assert [(each["retweets"], amplifiers[each["user_id"]]) for each in account["amplifiers"]] == [
        (count, count) for _, count in amplifiers.most_common(10)
    ]
    assert history.tweet("none") is history.cascade("none") is history.account("nobody") is None


def test_a_cascade_marks_what_it_infers_and_leaves_out_a_retweet_that_was_taken_back(tmp_path):
    earlier, post = tweet("0", 0, "bo", "Hello"), tweet("1", 100, "ana", "Goal, see https://a.example/x.", followers=50)
    events = [
        *(earlier, retweet(earlier, 1, "di"), post),
        *(retweet(post, 110, "bo", followers=5), retweet(post, 120, "star", followers=10**6)),
        *(retweet(post, 130, "cy", handle="Cyrus"), retweet(post, 140, "di"), retweet(post, 150, "ed")),
        Event(Kind.UNRETWEET, START + 160, user="ed", ref_id="1"),
        tweet("2", 170, "flo", "No way", quote_of="1"),
    ]
    history = written(tmp_path, scored(events))
    cascade = history.cascade("1")
    names = [node["user_id"] for node in cascade["nodes"]]
    assert [
        (node["user_id"], names[node["parent"]], node["basis"], node["inferred"]) for node in cascade["nodes"][1:]
    ] == [
        ("bo", "ana", "author", True),
        ("star", "ana", "author", True),
        ("cy", "star", "audience", True),
        ("di", "bo", "retweeted_before", True),
        ("flo", "ana", "quote", False),
    ]
    found = history.tweet("1")
    assert (cascade["total"], found["retweets"], found["quotes"], found["links"]) == (5, 4, 1, ["https://a.example/x"])
    assert history.account("cyrus").items() >= {"user_id": "cy", "tweets": 0, "retweets_made": 1}.items()


def test_a_story_is_followed_through_its_merges(tmp_path):
    first, second = scored([tweet(id, 0, "ana", "Goal") for id in "abcd"], batch=2)

    def with_stories(results, members, merges):
        members = pa.record_batch({"tweet_id": list(members), "story": list(members.values())})
        merges = pa.record_batch({"story": list(merges), "into": list(merges.values())})
        return results._replace(stories=results.stories._replace(members=members, merges=merges))

    story = [with_stories(first, {"a": 5}, {5: 6}), with_stories(second, {"b": 7, "c": 9}, {6: 7})]
    history = written(tmp_path, story)
    assert history.table()["story"].to_pylist() == [7, 7, 9, None]
    assert ids(history.search("story:5")) == ids(history.search("story:7")) == ["a", "b"]
    assert [(each["story"], each["tweets"], each["top"]["story"]) for each in history.stories()["stories"]] == [
        (7, 2, 7),
        (9, 1, 9),
    ]


def test_alerts_are_listed_once_each_in_their_latest_status(history):
    sent = [alert for results in scored(EVENTS) for alert in results.alerts]
    latest = {alert.id: (alert.status, alert.tweet_id) for alert in sent}
    found = history.alerts(limit=1000)
    assert {each["id"]: (each["status"], each["tweet_id"]) for each in found["alerts"]} == latest
    assert found["total"] == len(latest) > 0
    first = next(alert for alert in sent if alert.kind == "viral")
    assert history.tweet(first.tweet_id)["alerts"][0].items() >= {"fired": first.time, "text": first.text}.items()
    assert history.alerts(f"id:{first.tweet_id}", until=first.time + 1, kind="viral")["total"] == 1


def test_the_api_the_command_and_python_give_one_answer(history, capsys):
    def get(path, **parameters):
        try:
            with urllib.request.urlopen(f"{server.url}{path}?{urllib.parse.urlencode(parameters)}") as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as answer:
            return answer.code, json.load(answer)

    expected = history.search("-red goal", since="2020-09-14", sort="latest", limit=3)
    flags = "--from", "2020-09-14", "--sort", "latest", "--limit", "3"
    assert main(["search", str(history.folder.parent), "-red", "goal", *flags, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == expected
    with Server(("127.0.0.1", 0), snapshot, history) as server:
        assert get("/api/search", q="-red goal", sort="latest", limit=3, to="", **{"from": 1600041600}) == (
            200,
            expected,
        )
        assert get("/api/tweets/t0") == (200, history.tweet("t0"))
        assert get("/api/accounts/id3") == (200, history.account("id3"))
        assert get("/api/search", q="goal (")[1]["position"] == 6
        for wrong in (
            {"limit": -1},
            {"limit": 10**6},
            {"sort": "x"},
            {"from": "nan"},
            {"active": "x"},
            {"q": "é" * 5000},
        ):
            assert get("/api/search", **wrong)[0] == 400
        assert [get(f"/api/{kind}/none")[0] for kind in ("tweets", "cascades", "accounts")] == [404] * 3
    with pytest.raises(UserError, match="holds no history"):
        type(history)(history.folder / "tweets")


def test_export_writes_tweets_and_the_retweet_network(history, tmp_path):
    for name in "goal.csv", "all.gexf", "all.graphml":
        query = ["goal"] * name.startswith("goal")
        assert main(["export", str(history.folder), *query, "--output", str(tmp_path / name)]) == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "goal.csv").read_text("utf-8-sig"))))
    quotes = Counter(t.quote_of for t in TWEETS)
    assert [(row["tweet_id"], int(row["retweets"]), int(row["quotes"])) for row in rows] == [
        (t.id, TOTALS[t.id], quotes[t.id]) for t in TWEETS if "goal" in t.text.lower()
    ]
    assert history.table("goal")["tweet_id"].to_pylist() == [row["tweet_id"] for row in rows]
    for graph in networkx.read_gexf(tmp_path / "all.gexf"), networkx.read_graphml(tmp_path / "all.graphml"):
        assert {(a, b): weight for a, b, weight in graph.edges(data="weight")} == Counter(
            (r.user, r.ref_user) for r in RETWEETS
        )
        assert graph.nodes["id3"]["label"] == "Name3"
    assert main(["export", str(history.folder), "--output", str(history.folder / "tweets" / "x.parquet")]) == 1
