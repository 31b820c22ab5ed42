"""Asking a run that holds its state: over HTTP, through `Client` and on the page."""

# ruff: noqa: F811 (fixtures are imported by name)
import http.client
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from browsing import FITS, PHONE, browser, part, visit  # noqa: F401
from cluster import Process
from election_night import RECOUNT, START, events
from playwright.sync_api import expect
from snapshots import NASTY, snapshot
from wowcast.agents.questions.asker import Asker
from wowcast.api import Client, History, Scorer, UserError
from wowcast.outputs.history.labels import labels
from wowcast.streams.formats.native import to_json
from wowcast.web.server import Server

READER = "a-token-that-only-reads"
SECRET = "Embargoed quagga"
ODD = "r/é?#%20"
FOLLOWS = [(f"fan{n}", "harbour_news") for n in range(12)] + [(ODD, user) for user in ("prankster", "agent", "sceptic")]
FOLLOWS += [(f"fan{n}", f"voter{m}") for n in range(20, 60) for m in range(5)]  # reads enough for a learning step


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """An election night with followers, one more of harbour_news's tweets, and a delete."""
    records = [{"type": "follow", "user": reader, "target": author} for reader, author in FOLLOWS]
    records += [json.loads(to_json(event)) for event in events()]
    records += [{"id": "count", "time": START + 7000, "user": "harbour_news", "text": "Counting", "followers": 9000}]
    records += [{"type": "delete", "time": START + 7001, "id": "reply"}]
    path = tmp_path_factory.mktemp("asked") / "night.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def scorer(night):
    scorer = Scorer(viral=30)
    scorer.replay(night)
    return scorer


@pytest.fixture(scope="module")
def run(night):
    """A replay that has ended, and still holds its state and serves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WOWCAST_READ_TOKEN", READER)
        flags = "--state", night.parent / "state", "--out", night.parent / "out", "--listen", "127.0.0.1:0"
        run = Process(["replay", night, "--viral", 30, *flags], night.parent / "run.log")
    try:
        run.says("Finished")
        yield re.findall(r"Dashboard: (\S+)", run.log)[-1]
    finally:
        run.stop()
    assert "Traceback" not in run.log
    assert not [path for path in night.parent.rglob("*") if path.is_file() and b"quagga" in path.read_bytes()]


def call(url, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, f"/api/{path}", body, {"Authorization": f"Bearer {READER}"} | headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def test_a_run_gives_the_answers_of_a_scorer_to_the_read_only_token(run, night, scorer):
    with pytest.raises(UserError, match="another wowcast"):
        Scorer(night.parent / "state")
    client, story = Client(run, READER), scorer.snapshot().stories[0].id
    for question, *arguments in [
        ("compare", "@harbour_news", [SECRET, RECOUNT], 9000, 3),
        ("reader", "fan3"),
        ("reader", "nobody"),
        ("timeline", ODD),
        ("topic", scorer.timeline("fan3")[-1].topic),
        ("story", story),
        ("story", 999),
    ]:
        assert getattr(client, question)(*arguments) == getattr(scorer, question)(*arguments)
    assert [tweet.id for tweet in client.timeline(ODD)] == ["nasty", "quote"]


def test_questions_obey_the_rules_of_access(run):
    draft = json.dumps({"user": "ana", "texts": [SECRET]})
    for request in ("POST", "drafts", draft), ("GET", "readers/fan3"), ("GET", "topics/1"), ("GET", "stories/1"):
        assert call(run, *request, Authorization="Bearer wrong")[0] == 401
        assert call(run, *request, Host="example.org")[0] == 403
    assert call(run, "POST", "drafts", draft, Origin="http://example.org")[0] == 403
    with pytest.raises(UserError, match="Send a token"):
        Client(run).predict("ana", SECRET)


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        (("POST", "drafts", b"\xff"), 400, "must be JSON"),
        (("POST", "drafts", '{"user": "ana", "text": "Hi"}'), 400, "unknown field `text`"),
        (("POST", "drafts", '{"user": "ana", "texts": []}'), 400, "1 to 10 wordings"),
        (("POST", "drafts", '{"user": "", "texts": ["Hi"]}'), 400, "user"),
        (("GET", "readers/fan3?limit=-1"), 400, "limit must be"),
        (("GET", "topics/first"), 400, "a topic must be"),
        (("GET", f"stories/{10**15}"), 400, "a story must be"),
        (("GET", "readers/nobody"), 404, "knows nothing"),
    ],
)
def test_a_wrong_question_is_explained(run, request_, status, words):
    answer = call(run, *request_)
    assert answer[0] == status and words in answer[1]["error"]


def test_the_history_has_the_text_that_the_stages_have_let_go_unless_it_was_deleted(run, night):
    """The stages' own labels are hidden here, as they are once a tweet is old."""
    scorer = Scorer()
    scorer.score(night.read_text().splitlines()[:-1])  # without the delete, which only the history then knows of

    def forgetful(function, *arguments):
        return [{}] if function.__name__ == "label_tweets" else scorer._pipeline.consult(function, *arguments)

    assert [tweet.text for tweet in Asker(forgetful).timeline(ODD)] == [None] * 3
    with History(night.parent / "out") as history:
        timeline = Asker(forgetful, lambda keys: history.read(labels, keys)).timeline(ODD)
    assert [(tweet.id, tweet.text) for tweet in timeline] == [
        ("nasty", f"prank {NASTY}"),
        ("quote", "Here we go again"),
    ]


@pytest.mark.parametrize("token", [None, READER])
def test_accounts_that_ask_to_be_hidden_are_shown_only_with_a_token(monkeypatch, token):
    shy, bold, scorer = "did:plc:shy", "did:plc:bold", Scorer()
    scorer.score([{"type": "follow", "user": one, "target": other} for one, other in [(shy, bold), (bold, shy)]])
    for user, text in (shy, "My own quagga"), (bold, "Hello"):
        scorer.score({"id": f"at://{user}/app.bsky.feed.post/1", "time": START, "user": user, "text": text})
        handle = f"{user[8:]}.example.com"
        scorer.score({"type": "profile", "time": START, "user": user, "handle": handle, "hidden": user == shy})
    if token:
        monkeypatch.setenv("WOWCAST_READ_TOKEN", token)
    with Server(("127.0.0.1", 0), snapshot) as server:
        server.consult = scorer._pipeline.consult
        client = Client(server.url, token)
        answers = [(client.predict(name, "Hi"), client.reader(name)) for name in ("bold.example.com", shy)]
    (bolds_draft, bolds_reading), (shys_draft, shys_reading) = answers
    assert bolds_draft.user == "bold.example.com" and len(bolds_draft.readers) == len(bolds_reading.timeline) == 1
    if token:
        assert (bolds_draft.readers[0].user, bolds_reading.timeline[0].text) == ("shy.example.com", "My own quagga")
        assert shys_draft.readers and shys_reading.timeline
    else:
        assert not re.search("shy|quagga", str(answers)) and not shys_draft.readers and not shys_reading.timeline


def test_a_server_refuses_when_it_has_no_model_or_too_many_questions(scorer):
    go_on = threading.Event()

    def slowly(function, *arguments):
        go_on.wait(60)
        return scorer._pipeline.consult(function, *arguments)

    with Server(("127.0.0.1", 0), snapshot) as server, ThreadPoolExecutor(17) as threads:
        with pytest.raises(UserError, match="only shows results"):
            Client(server.url).predict("ana", "Hi")
        server.consult = slowly
        answers = as_completed([threads.submit(call, server.url, "GET", "readers/nobody") for _ in range(17)])
        first = next(answers).result()
        go_on.set()
        assert first[0] == 503 and "Too many" in first[1]["error"]
        assert [answer.result()[0] for answer in answers] == [404] * 16


def test_an_editor_compares_wordings_and_follows_them_to_a_reader_and_a_topic(run, scorer, visit):
    page = visit(f"{run}/", PHONE, extra_http_headers={"Authorization": f"Bearer {READER}"})
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_role("link", name="Try a draft").click()
    page.get_by_label("Posted by").fill("@harbour_news")
    page.locator("textarea").fill(f"@someone {SECRET} {NASTY}")
    page.get_by_role("button", name="Add a wording").click()
    page.locator("textarea").last.fill(RECOUNT)
    page.get_by_role("button", name="Compare").click()
    first, second = page.locator("li.prediction").first, page.locator("li.prediction").last
    expect(first).to_contain_text("as a reply does")
    expect(second).to_contain_text("Best with followers")
    best = scorer.predict("harbour_news", RECOUNT, followers=9000)
    expect(second.locator(".figure b").first).to_have_text(f"{best.forecast:.2g}")
    readers = part(page, "Likeliest to retweet it").locator("a.user")
    expect(readers).to_have_text([f"@{each.user}" for each in best.readers[:8]])
    assert page.evaluate(FITS) and "quagga" not in str([page.url, *addresses])

    part(page, "Likeliest to retweet it").get_by_role("link", name=re.compile(r"^@fan\d$")).first.click()
    expect(part(page, "Its timeline").locator("li")).to_contain_text(["Counting", RECOUNT])
    expect(part(page, "Its timeline").locator("li .tag")).to_have_text(["Unread", "Retweeted"])
    page.go_back()
    expect(second).to_contain_text(RECOUNT)
    page.goto(f"{run}/#?topic={scorer.timeline('fan3')[-1].topic}")
    expect(part(page, "Most viral authors").locator("a.user")).to_have_text(["@harbour_news"])
    page.goto(f"{run}/#?story={scorer.snapshot().stories[0].id}")
    expect(part(page, "Most viral authors").locator("a.user").first).to_have_text("@harbour_news")
    assert page.evaluate(FITS)
