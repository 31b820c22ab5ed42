"""Search, looking back and who spread it, in real browsers over a made-up night: replayed, and on Kafka."""

# ruff: noqa: F811 (fixtures are imported by name)
import re
import shutil

import pytest
from browsing import FITS, PHONE, browser, part, search, visit  # noqa: F401
from cluster import Cluster, replay
from election_night import LINK, RECOUNT, START, events, write_night
from playwright.sync_api import expect
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait
from snapshots import NASTY
from wowcast.outputs.history.reader import History
from wowcast.outputs.saved_snapshot import SavedSnapshot
from wowcast.streams.events import Kind
from wowcast.web.server import Server

TWEETS = "#tweets li.tweet"
FOUND = ".filters b"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    replay(write_night(folder / "night.jsonl"), "--out", folder / "out", "--viral", 30)
    return folder / "out"


@pytest.fixture(scope="module")
def site(results):
    with History(results) as history, Server(("127.0.0.1", 0), SavedSnapshot(results).latest, history) as server:
        yield f"{server.url}/"


def follow_the_recount(page):
    """From a search to the tweet, to who spread it, and back."""
    search(page, "eastport")
    expect(page.locator(FOUND)).to_have_text("26 tweets")
    expect(page.locator(TWEETS).first).to_contain_text(RECOUNT)
    expect(page.locator("#links li")).to_contain_text(["harbour.example/recount"])
    page.locator(f"{TWEETS} .opener").first.click()
    expect(page.locator("dialog .figure").first).to_have_text("80retweets")
    expect(part(page, "Retweets seen over time").locator("path.actual")).to_be_visible()
    expect(part(page, "First to retweet").locator("td").first).to_have_text("@fan0")
    expect(part(page, "Largest to retweet").locator("td")).to_contain_text(["@fan20", "500K"])
    expect(part(page, "Quotes")).to_contain_text("Here we go again")
    expect(part(page, "Replies")).to_contain_text("We asked for it")
    expect(page.locator(".cascade .edge.inferred")).to_have_count(80)
    expect(page.locator(".cascade .edge:not(.inferred)")).to_have_count(2)
    assert page.evaluate(FITS)
    page.locator("dialog .user").first.click()
    expect(page.locator("dialog h2")).to_have_text("@harbour_news")
    expect(part(page, "Who amplifies it")).to_contain_text("The top 10 of 80 accounts.")
    page.go_back()
    expect(page.locator("dialog .lede")).to_have_text(RECOUNT)
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator(".card")).to_have_count(3)


def test_from_a_search_to_who_spread_it_on_a_phone(visit, site):
    follow_the_recount(visit(site, PHONE))


def test_a_search_filters_the_stories_and_a_story_opens_to_its_tweets(visit, site):
    page = visit(f"{site}#?q=ordered")
    expect(page.locator("li.story .byline b")).to_have_text("1 matching tweet, 80 retweets")
    page.locator("li.story .title").click()
    expect(part(page, "Leading tweets").locator(".text").first).to_have_text(RECOUNT)
    page.get_by_role("link", name="Show all in search").click()
    expect(page.get_by_role("searchbox")).to_have_value(re.compile(r"story:\d+"))
    expect(page.locator(TWEETS).first).to_contain_text(RECOUNT)


def test_sorts_and_pages_have_addresses_that_can_be_sent(visit, site):
    page = visit(site)
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("eastport -ordered\n")
    page.get_by_role("link", name="Latest").click()
    page.get_by_role("link", name="Next").click()
    sent = visit(page.url)
    expect(sent.get_by_role("searchbox")).to_have_value("eastport -ordered")
    expect(sent.locator(f"{TWEETS} .user")).to_have_text([f"@watcher{n}" for n in range(14, 4, -1)])
    expect(sent.locator("#tweets .list-end .note")).to_have_text("11 to 20 of 25 tweets.")


def test_a_drag_or_the_keyboard_looks_at_a_stretch_of_the_past(visit, site):
    page = visit(site)
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + 0.35 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 80)
    page.mouse.up()
    page.wait_for_url(re.compile("from="))
    since, until = map(int, re.findall(r"=(\d+)", page.url))
    assert START + 2000 < since < until < START + 3400
    within = [event for event in events() if since <= event.time < until]
    retweets = sum(event.kind == Kind.RETWEET for event in within)
    expect(page.locator(FOUND)).to_have_text(f"{len({event.ref_id or event.id for event in within})} tweets")
    expect(page.locator(f"{TWEETS} .figure").first).to_have_text(f"{retweets}in this stretch")
    page.get_by_role("link", name="Show everything").click()
    expect(page.locator("path.wows")).to_be_attached()
    for key in "Home", "Shift+PageDown", "Enter":
        page.locator("#chart").press(key)
    expect(page.locator(".removable")).to_contain_text("14 Nov 2023, 21:1")


def test_a_wrong_query_is_marked_where_it_is_wrong(visit, site):
    page = visit(site)
    search(page, "🎉 recount ) margin")
    expect(page.get_by_role("alert").locator("mark")).to_have_text(")")
    search(page, "zeppelin")
    expect(page.locator("#tweets .empty")).to_have_text("No tweets match.")


def test_a_link_leads_to_its_tweets_and_only_the_web_is_linked(visit, site):
    page = visit(site)
    expect(page.locator("#links .out")).to_have_attribute("href", LINK)
    page.locator("#links .title").first.click()
    expect(page.locator(FOUND)).to_have_text("1 tweet")
    page.goto(f"{site}#?tweet=nasty")
    assert page.locator("dialog .lede .text").text_content() == f"prank {NASTY}"
    assert page.locator("img, a:not([href^='#'], [href^='https://'], [download])").count() == 0


def test_an_old_tweet_is_drawn_only_from_when_it_was_seen(visit, site):
    page = visit(f"{site}#?q=promise")
    figures = ["12retweets seen since 22:36source says 1,311", "–first hour not seen whole"]
    expect(page.locator(f"{TWEETS} .figure")).to_have_text(figures)
    page.locator(TWEETS).click()
    curve = part(page, "Retweets seen over time").get_by_role("img")
    expect(curve).to_have_accessible_name("12 retweets seen from 14 Nov 2023, 22:36 to 22:47")


def test_the_report_has_the_true_top_tweets_and_who_spread_them_with_no_server(visit, results):
    page = visit((results / "report.html").as_uri())
    expect(page.locator(f"{TWEETS} .figure:first-child b")).to_have_text(["80", "12", *"0" * 8])
    expect(page.locator("#tweets .list-end .note")).to_have_text(
        "1 to 10 of 331 tweets. This report holds the first 100."
    )
    expect(page.get_by_role("searchbox")).to_have_count(0)
    page.locator(TWEETS).first.click()
    expect(page.locator(".cascade .node")).to_have_count(83)
    page.keyboard.press("Escape")
    page.locator(TWEETS).last.click()
    expect(page.locator("dialog")).to_contain_text("This report holds who spread only its top tweets")


def test_the_same_on_kafka(visit, server, tmp_path):
    with Cluster(server, tmp_path, "--shards", 1, "--viral", 30) as cluster:
        worker = cluster.start("a")
        cluster.ready()
        assert cluster.feed(write_night(tmp_path / "night.jsonl"), "--out", tmp_path / "fed").wait() == 0
        page = visit(re.findall(r"dashboard at (\S+)", worker.log)[-1])
        expect(page.locator(".totals")).to_have_text("330 tweets · 92 retweets")
        follow_the_recount(page)
        expect(visit((tmp_path / "fed/report.html").as_uri()).locator("h1")).to_contain_text("night.jsonl")


def test_the_same_in_firefox(site, results, unavailable):
    """Through Selenium, since Playwright drives only its own build of Firefox."""
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or unavailable("firefox-esr is not on PATH")
    options.add_argument("--headless")
    service = webdriver.FirefoxService(shutil.which("geckodriver") or unavailable("geckodriver is not on PATH"))
    with webdriver.Firefox(options, service) as firefox:

        def find(selector, text=""):
            script = (
                "return [...document.querySelectorAll(arguments[0])].find(e => e.textContent.includes(arguments[1]))"
            )
            return WebDriverWait(firefox, 60, 0.1).until(lambda _: firefox.execute_script(script, selector, text))

        firefox.get(site)
        find("#query").send_keys("eastport", Keys.ENTER)
        find(FOUND, "26 tweets")
        find("#tweets [aria-busy=false] li", RECOUNT).click()
        assert find(".cascade").size["height"] > 200
        find("dialog a.user", "@harbour_news").click()
        find("dialog h3", "Who amplifies it")
        assert firefox.execute_script(f"return {FITS}")
        find("dialog .sheet").send_keys(Keys.ESCAPE)
        find("dialog:not([open])")
        webdriver.ActionChains(firefox).drag_and_drop_by_offset(find("#chart"), 100, 0).perform()
        find(".removable", "Nov 2023")
        firefox.get((results / "report.html").as_uri())
        assert "80 retweets" in find("#top-tweet").text
