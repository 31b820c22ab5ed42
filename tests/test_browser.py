"""The dashboard and the report in real Chromium."""

import os
import shutil
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from snapshots import NASTY, X_ID, health, moment, nasty_snapshot, snapshot, tweet
from wowcast.agents.messages import Counts
from wowcast.agents.views import Accuracy
from wowcast.web.report import write_report
from wowcast.web.server import Server

DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 780}
HURRY = "{ const wait = setTimeout; setTimeout = (act, ms, ...rest) => wait(act, ms / 5, ...rest); }"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(unavailable):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or unavailable("chromium is not on PATH")
    offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if the page throws, breaks its own policy, or asks any other address."""
    faults = []
    with ExitStack() as pages:

        def open_page(url, viewport=DESKTOP, **options):
            page = browser.new_page(viewport=viewport, timezone_id="Europe/Paris", **options)
            pages.callback(page.close)
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
            page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
            page.add_init_script(HURRY)
            page.goto(url)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def live():
    site = SimpleNamespace(snapshot=snapshot())
    with Server(("127.0.0.1", 0), lambda: site.snapshot) as server:
        site.url = server.url
        yield site


@pytest.fixture
def report(tmp_path):
    def write(shown):
        write_report(tmp_path / "report.html", shown)
        return (tmp_path / "report.html").as_uri()

    return write


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_first_screen_answers_the_three_questions(visit, live, viewport):
    headlines = visit(live.url, viewport).locator(".headline")
    expect(headlines).to_contain_text(["exit poll · majority · shock", "Recount ordered in Eastport", "Healthy"])
    expect(headlines.locator("h2")).to_have_text(["Just happened", "About to take off", "Feed"])
    expect(headlines.last).to_be_in_viewport(ratio=1)


def test_a_rising_tweet_has_its_figures_and_a_link_only_if_it_is_real(visit, live):
    live.snapshot = snapshot(rising=[tweet(X_ID), tweet("simulated-1")])
    rows = visit(live.url).locator("li.tweet")
    expect(rows.first.locator(".figure")).to_have_text(
        ["31retweets so far", "182forecast, 96 to 410", "83%chance of viral"]
    )
    expect(rows.first).to_contain_text("15× the author's usual")
    expect(rows.get_by_role("link")).to_have_attribute("href", f"https://x.com/i/status/{X_ID}")


@pytest.mark.parametrize("kind", ["dashboard", "report"])
def test_markup_emoji_and_right_to_left_text_stay_text(visit, live, report, kind):
    live.snapshot = nasty_snapshot()
    page = visit(live.url if kind == "dashboard" else report(live.snapshot), PHONE)
    page.locator("li.tweet .opener").click()
    for place in ("li.tweet .text", "li.moment .text", "dialog .text", "td.words", ".source"):
        assert page.locator(place).text_content() == NASTY
    assert page.locator("img, .text *").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("[document.documentElement, detail].every(box => box.scrollWidth <= box.clientWidth)")


def test_arabic_runs_from_the_right(visit, report):
    page = visit(report(snapshot(went_viral=[tweet(text="مرحبا بالعالم!")])))
    expect(page.locator("li.tweet .text")).to_have_css("direction", "rtl")


def test_one_tweet_by_keyboard_while_the_list_reorders_and_it_is_deleted(visit, live):
    page = visit(live.url)
    page.locator("li.tweet .opener").first.focus()
    live.snapshot = snapshot(rising=live.snapshot.rising[::-1])
    expect(page.locator("li.tweet").first).to_contain_text("Turnout")
    page.keyboard.press("Enter")
    detail = page.get_by_role("dialog")
    expect(detail.locator("dt")).to_have_text(["recount", "eastport", "nine votes", "Author", "Topic", "Audience"])
    expect(detail.locator("dd")).to_have_text(["18", "11", "4", "2.40×", "1.30×", "0.70×"])
    expect(detail.locator("path.actual")).to_be_visible()
    live.snapshot = snapshot(rising=live.snapshot.rising[:1])
    expect(detail).to_contain_text("no longer")
    assert "Eastport" not in page.content()
    page.keyboard.press("Escape")
    expect(detail).to_be_hidden()


def test_from_starting_through_trouble_to_the_end(visit, live):
    unchecked = Accuracy(
        tweets=0,
        viral=0,
        typical_error=None,
        in_range=None,
        precision=None,
        recall=None,
        median_lead=None,
        thresholds=[],
    )
    lists = {name: [] for name in ("series", "moments", "rising", "went_viral", "surprising", "firing", "topics")}
    live.snapshot = None
    page = visit(live.url)
    expect(page.locator("main")).to_contain_text("Starting")
    live.snapshot = snapshot(time=None, counts=Counts(), accuracy=unchecked, **lists)
    expect(page.locator("main")).to_contain_text("Waiting for tweets")
    live.snapshot = snapshot(accuracy=unchecked, **lists)
    expect(page.locator(".headline .big")).to_have_text(["Nothing yet", "Nothing yet", "Healthy"])
    expect(page.locator(".empty")).to_have_count(5)
    live.snapshot = snapshot(health=health(problem="The source answered 429"))
    expect(page.get_by_role("status")).to_have_text("Interrupted. The source answered 429")
    live.snapshot = snapshot(health=health(finished=True))
    expect(page.locator(".headline h2")).to_have_text(["Biggest moment", "Biggest tweet", "Feed"])
    expect(page.get_by_role("status")).to_be_hidden()


def test_it_says_when_the_server_is_gone_and_recovers_by_itself(visit):
    with Server(("127.0.0.1", 0), snapshot) as server:
        page = visit(server.url)
        expect(page.locator(".feed .big")).to_have_text("Healthy")
    expect(page.locator(".feed .big")).to_have_text("Disconnected")
    expect(page.locator("li.tweet").first).to_contain_text("Recount")
    with Server(("127.0.0.1", urlsplit(server.url).port), snapshot):
        expect(page.locator(".feed .big")).to_have_text("Healthy")


def test_pausing_holds_the_page_still(visit, live):
    page = visit(live.url)
    page.get_by_role("button", name="Pause").click()
    live.snapshot = snapshot(moments=[moment(words=["landslide"])])
    for _ in range(2):
        page.wait_for_event("requestfinished")
    assert "landslide" not in page.content()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".headline").first).to_contain_text("landslide")


def test_the_report_has_thresholds_topics_a_chart_and_a_time_zone(visit, report):
    page = visit(report(snapshot()))
    expect(page.locator("#accuracy tbody tr").first.locator("td")).to_have_text(["30%", "17", "9", "9", "8"])
    expect(page.locator("#accuracy tr.chosen")).to_contain_text("50%")
    expect(page.locator("td.words").first).to_have_text("turnout · queue")
    page.get_by_role("button", name="Viral", exact=True).click()
    expect(page.locator("td.words").first).to_have_text("recount · ballots · margin")
    expect(page.locator("#chart .mark")).to_have_text("exit poll")
    expect(page.locator(".clock b")).to_have_text("23:13:20")
    page.get_by_role("button", name="CET").click()
    expect(page.locator(".tools")).to_contain_text("22:13:20UTC")
    page.locator("#chart").press("Home")
    expect(page.locator(".readout li")).to_have_text(["144 tweets a minute", "180 retweets", "3 wows"])


def test_a_report_still_gives_its_findings_without_scripts(visit, report):
    page = visit(report(nasty_snapshot()), java_script_enabled=False)
    assert page.locator("noscript li bdi").all_text_contents() == [NASTY] * 4
    assert page.locator("img").count() == 0
