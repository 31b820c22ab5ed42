"""The dashboard and the report in real Chromium, over made-up snapshots with no history."""

# ruff: noqa: F811 (fixtures are imported by name)
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from browsing import DESKTOP, FITS, PHONE, browser, part, visit  # noqa: F401
from msgspec.structs import asdict, replace
from playwright.sync_api import expect
from snapshots import NASTY, NOW, X_ID, group, health, moment, nasty_snapshot, snapshot, story, tweet
from wowcast.agents.messages import Counts, Notification
from wowcast.agents.views import DestinationHealth, WatchlistStatus
from wowcast.agents.watchlists.watchlist import Watchlist
from wowcast.web.report import write_report
from wowcast.web.server import Server

TWEETS = "#tweets li.tweet"


@pytest.fixture
def live():
    site = SimpleNamespace(snapshot=snapshot())
    with Server(("127.0.0.1", 0), lambda: site.snapshot) as server:
        site.url = server.url
        yield site


@pytest.fixture
def report(tmp_path):
    def write(shown, **changes):
        ended = replace(shown.health, **{"finished": True} | changes)
        write_report(tmp_path / "report.html", replace(shown, health=ended))
        return (tmp_path / "report.html").as_uri()

    return write


def numbered(count, **changes):
    return [tweet(f"n{n}", text=f"Number {n} of the night", p_viral=0.1, **changes) for n in range(count)]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_first_screen_has_the_story_the_moment_and_the_next_tweet(visit, live, viewport):
    live.snapshot = snapshot(stories=[story()])
    page = visit(live.url, viewport)
    cards = page.locator(".card")
    expect(cards).to_contain_text(
        ["Eastport goes to a recount", "exit poll · majority · shock", "Recount ordered in Eastport"]
    )
    expect(cards.locator("h2")).to_have_text(["Rising story", "Just happened", "About to take off"])
    expect(cards.last).to_be_in_viewport(ratio=1)
    expect(page.locator(".run")).to_contain_text("Since 14 Nov 2023, 22:58")
    page.locator("#feed").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Pause")).to_be_in_viewport()
    expect(page.locator("#state")).to_have_text("Live")
    assert page.evaluate(FITS)


def test_a_tweet_in_its_first_day_has_the_forecast_for_24_hours(visit, live):
    live.snapshot = snapshot(rising=[tweet(forecast_24h=390.2, low_24h=180.0, high_24h=950.0)])
    row = (page := visit(live.url)).locator(TWEETS).first
    expect(row.locator(".figure").first).to_have_text("31retweetsabout 390 at 24 hours")
    row.click()
    expect(page.locator("dialog .figures")).to_contain_text("390forecast, first 24 hours180 to 950")


def test_a_tweet_has_its_time_its_own_threshold_and_a_link_only_if_it_is_real(visit, live):
    false_alert = tweet("simulated-1", time=NOW - 4000, retweets=123, total=123, viral=250)
    live.snapshot = snapshot(rising=[tweet(X_ID), false_alert], viral=80, viral_range=(80, 250))
    page = visit(live.url)
    rows = page.locator(TWEETS)
    expect(rows.first.locator(".figure")).to_have_text(
        ["31retweets", "182forecast, first hour96 to 410", "83%chance of 100"]
    )
    expect(rows.first.locator(".byline")).to_contain_text("23:09 · 4 min ago15× the author's usual")
    expect(rows.last.locator(".figure").last).to_have_text("Not viralshort of 250a false alert")
    expect(page.locator("#tweets > .note")).to_contain_text("from 80 to 250 retweets")
    rows.first.click()
    expect(page.locator("dialog .out")).to_have_attribute("href", f"https://x.com/i/status/{X_ID}")
    page.goto(f"{live.url}/#?tweet=simulated-1")
    expect(page.locator("dialog")).to_contain_text("a false alert")
    assert page.locator("dialog .out").count() == 0


def test_a_tweet_older_than_the_stream_says_what_was_seen_and_draws_no_more(visit, live):
    seen = {"first_seen": NOW - 600, "total": 235, "reported": 1491, "retweets": 1491, "already_viral": True}
    old = tweet(time=NOW - 1800, viral_at=NOW - 600, alerted_at=None, **seen)
    old.curve = [replace(old.curve[0], age=1200, retweets=973, forecast=2000)]
    live.snapshot = snapshot(rising=[old, tweet("t2", time=NOW - 188 * 86400, joined_at=NOW - 60)])
    page = visit(live.url)
    figures = page.locator(TWEETS).first.locator(".figure")
    expect(figures.first).to_have_text("235retweets seen since 23:03source says 1,491")
    expect(figures.last).to_have_text("Viralreached 100already when first seen")
    expect(page.locator(TWEETS).last.locator(".opener")).to_have_text("11 May 2023, 00:13")
    page.locator(TWEETS).first.click()
    curve, axis = (page.locator(f"dialog {mark}").first.bounding_box() for mark in ("path.actual", "line.grid"))
    assert (curve["x"] - axis["x"]) / axis["width"] == pytest.approx(1200 / 3600, abs=0.02)


@pytest.mark.parametrize("kind", ["dashboard", "report"])
def test_markup_emoji_and_right_to_left_text_stay_text(visit, live, report, kind):
    live.snapshot = nasty_snapshot()
    page = visit(live.url if kind == "dashboard" else report(live.snapshot), PHONE)
    page.locator(f"{TWEETS} .opener").click()
    for place in (
        f"{TWEETS} .text",
        "li.moment .text",
        "li.group .text",
        ".story h3",
        "dialog .text",
        ".topic h3",
        "h1",
    ):
        assert page.locator(place).text_content() == NASTY
    assert page.evaluate(FITS)
    page.keyboard.press("Escape")
    page.locator("li.group a").click()
    expect(part(page, "Links")).to_contain_text("javascript:")
    assert page.locator("img, .text *, a:not([href^='#'], [download])").count() == 0
    assert page.locator("script").count() == 3
    assert page.evaluate(FITS)


def test_arabic_runs_from_the_right(visit, report):
    page = visit(report(snapshot(most_retweeted=[tweet(text="مرحبا بالعالم!")])))
    expect(page.locator(f"{TWEETS} .text")).to_have_css("direction", "rtl")


def test_the_row_under_the_pointer_stays_there_and_opens(visit, live):
    live.snapshot = snapshot(rising=numbered(6), series=[])
    page = visit(live.url)
    row = page.locator(TWEETS, has_text="Number 2 ")
    row.hover()
    before = row.bounding_box()
    changed = [tweet("new"), *numbered(6, total=77)[::-1]]
    live.snapshot = snapshot(rising=changed)  # and the panel above grows, as its chart begins
    expect(row.locator(".figure").first).to_have_text("77retweets")
    assert row.bounding_box() == pytest.approx(before, abs=1)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("dialog .lede")).to_have_text("Number 2 of the night")
    page.go_back()
    page.mouse.move(0, 0)
    expect(page.locator(TWEETS).first).to_contain_text("Recount")


def test_a_held_row_keeps_its_place_but_not_its_text_after_a_deletion(visit, live):
    live.snapshot = snapshot(rising=numbered(4))
    page = visit(live.url)
    row = page.locator(TWEETS, has_text="Number 2 ")
    row.hover()
    before = row.bounding_box()
    live.snapshot = snapshot(rising=numbered(4)[1:], counts=replace(live.snapshot.counts, deletes=1))
    expect(page.locator("#tweets li").first).to_have_text("No longer in this list")
    assert "Number 0" not in page.content()
    assert row.bounding_box() == pytest.approx(before, abs=1)


def test_text_in_a_list_can_be_selected(visit, live):
    page = visit(live.url)
    text = page.locator(f"{TWEETS} .text").first
    text.hover(position={"x": 1, "y": 8})
    page.mouse.down()
    text.hover(position={"x": 300, "y": 8})
    page.mouse.up()
    assert page.evaluate("String(getSelection())").startswith("Recount ordered")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_one_tweet_by_keyboard_while_the_list_reorders_and_it_is_deleted(visit, live):
    page = visit(live.url)
    page.get_by_role("link", name="Most retweeted").focus()
    page.keyboard.press("Tab")
    expect(page.locator("#tweets [data-list] :focus-visible")).to_have_attribute("href", "#?tweet=t1")
    live.snapshot = snapshot(rising=live.snapshot.rising[::-1])
    expect(page.locator("#tweets .held")).to_be_visible()
    expect(page.locator(":focus")).to_have_attribute("href", "#?tweet=t1")
    page.keyboard.press("Enter")
    detail = page.get_by_role("dialog")
    expect(detail.locator("dt")).to_have_text(["recount", "eastport", "nine votes", "Author", "Topic", "Audience"])
    expect(detail.locator("dd")).to_have_text(["18", "11", "4", "2.40×", "1.30×", "0.70×"])
    expect(detail.locator("path.actual")).to_be_visible()
    live.snapshot = snapshot(rising=live.snapshot.rising[:1], counts=replace(live.snapshot.counts, deletes=1))
    expect(detail).to_contain_text("no longer")
    assert "margin of nine" not in page.content()
    page.keyboard.press("Escape")
    expect(detail).to_be_hidden()


def test_a_cut_list_says_so_and_shows_the_tweet_that_is_about_to_take_off(visit, live):
    live.snapshot = snapshot(rising=[*numbered(19), tweet()], list_totals={"rising": 61})
    page = visit(live.url)
    expect(page.locator("#tweets .list-end .note")).to_have_text("The top 8 of 61 tweets.")
    expect(page.locator(TWEETS).first).to_contain_text("Recount")
    page.locator("#tweets").get_by_role("button", name="Show more").click()
    expect(page.locator("#tweets .list-end")).to_have_text("The top 20 of 61 tweets.Show fewer")


def test_a_moment_opens_to_its_whole_tweet(visit, live):
    text = "The exit poll says a majority. " * 9 + "The end"
    live.snapshot = snapshot(moments=[moment(text=text)])
    page = visit(live.url)
    page.locator("li.moment").click()
    expect(page.locator("dialog .text")).to_have_text(text)


def test_stories_keep_their_rank_and_share_the_charts_time_axis_with_their_moments(visit, live):
    stories = [story(coordinated=0.4), story(2, title="Long queues", accounts=900, rising=False)]
    viral = tweet("t5", story=7, viral_at=NOW - 60, total=140)
    live.snapshot = snapshot(stories=stories, stories_total=9, moments=[moment(story=7)], went_viral=[viral])
    page = visit(live.url)
    expect(page.locator(".story h3")).to_have_text(["Eastport goes to a recount", "Long queues"])
    expect(page.locator("#stories .list-end")).to_have_text("The top 2 of 9 stories.")
    expect(page.locator(".story .tag")).to_have_text(["Rising", "40% from accounts acting together"])
    expect(page.locator(".branches")).to_have_text(["23:12 exit poll · majority@harbour_news, 140 retweets", ""])
    pin, dot = (page.locator(mark).bounding_box() for mark in ("#chart .mark circle", ".lane .moment"))
    assert dot["x"] == pytest.approx(pin["x"], abs=1.5)
    page.get_by_role("link", name="Eastport goes to a recount").click()
    expect(part(page, "Moments")).to_contain_text("exit poll")
    expect(part(page, "Leading tweets")).to_contain_text("The top 1 of 52 tweets.")
    part(page, "Went viral").locator("li").click()
    expect(page.locator("dialog .story-link")).to_have_text("Story: recount · Eastport")


def test_a_story_that_is_taking_off_is_on_the_timeline_whatever_its_rank(visit, live):
    live.snapshot = snapshot(stories=[story(number, rising=number == 9) for number in range(1, 11)])
    expect(visit(live.url).locator(".rank")).to_have_text([*"1234569"])


def test_groups_have_their_evidence_and_tweets_their_share(visit, live):
    marked = [tweet(coordinated=0.62, automated=0.04), tweet("t2", coordinated=0.0, automated=1.0)]
    live.snapshot = snapshot(rising=marked, groups=[group()], groups_total=1)
    page = visit(live.url)
    expect(page.locator(f"{TWEETS} .tag")).to_have_text(
        ["62% from accounts acting together", "100% from automated clients"]
    )
    page.locator("li.group").click()
    expect(page.locator("dialog h2")).to_have_text("43 accounts posted nearly the same text within 6 minutes")
    expect(part(page, "Accounts")).to_contain_text("@copy1@copy22 of 43.")
    assert not {"bot", "bots"} & set(page.locator("body").inner_text().lower().split())


def test_from_starting_through_trouble_to_the_end(visit, live):
    lists = "series moments rising went_viral most_retweeted surprising firing topics groups"
    bare = {name: [] for name in lists.split()} | {"counts": Counts(tweets=2)}
    bare["accuracy"] = replace(snapshot().accuracy, tweets=0)
    live.snapshot = None
    page = visit(live.url)
    expect(page.locator("main")).to_contain_text("Starting")
    live.snapshot = snapshot(time=None, **bare)
    expect(page.locator("main")).to_contain_text("Waiting for tweets")
    live.snapshot = snapshot(**bare)
    expect(page.locator(".card .big")).to_have_text(["Nothing yet"] * 3)
    live.snapshot = snapshot(health=health(problem="The source answered 429"))
    expect(page.locator("#notice")).to_have_text("Interrupted. The source answered 429")
    live.snapshot = snapshot(late=True)
    expect(page.locator("#notice")).to_contain_text("Events are late. Most recent events")
    live.snapshot = snapshot(health=health(finished=True), **bare)
    expect(page.locator(".card .big")).to_have_text(["None"] * 3)
    expect(page.locator("#notice")).to_be_hidden()
    assert not [words for words in ("so far", " yet", " ago", "heading") if words in page.locator("main").inner_text()]
    assert page.locator("#accuracy .figure").count() == 0


@pytest.mark.parametrize(("changes", "name"), [({"stopped": True}, "Stopped"), ({"finished": False}, "Report so far")])
def test_a_report_of_part_of_a_run_says_so_and_forecasts_nothing(visit, report, changes, name):
    page = visit(report(snapshot(most_retweeted=[tweet()]), **changes))
    expect(page.locator("#state")).to_have_text(name)
    expect(page.locator("#notice")).to_contain_text(name)
    expect(page.locator(f"{TWEETS} .figure").nth(1)).to_have_text("31in 4 min of the first hour")


def test_it_says_when_the_server_is_gone_and_recovers_by_itself(visit):
    with Server(("127.0.0.1", 0), snapshot) as server:
        page = visit(server.url)
        expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#state")).to_have_text("Disconnected")
    expect(page.locator(TWEETS).first).to_contain_text("Recount")
    with Server(("127.0.0.1", urlsplit(server.url).port), snapshot):
        expect(page.locator("#state")).to_have_text("Live")


def test_pausing_holds_the_page_still(visit, live):
    page = visit(live.url)
    page.get_by_role("button", name="Pause").click()
    live.snapshot = snapshot(moments=[moment(words=["landslide"])])
    for _ in range(3):
        page.wait_for_event("requestfinished")
    assert "landslide" not in page.content()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#top-moment")).to_contain_text("landslide")


def test_the_report_has_thresholds_topics_a_chart_and_a_time_zone(visit, report):
    page = visit(report(snapshot()))
    expect(page.locator("#accuracy th")).to_have_text(
        ["At a chance of", "Early", "Late", "False", "Missed", "Median warning"]
    )
    expect(page.locator("#accuracy tr.chosen td")).to_have_text(["50%in use", "7", "1", "2", "1", "7 min"])
    expect(page.locator(".topic h3")).to_have_text(["turnout · queue", "recount · ballots · margin"])
    page.get_by_role("link", name="Viral", exact=True).click()
    expect(page.locator(".topic h3")).to_have_text(["recount · ballots · margin", "turnout · queue"])
    expect(page.locator(".topic .figure").nth(1)).to_have_text("0.61virality, at least 0.50from 40 accounts")
    expect(page.locator("#chart .mark")).to_have_text("exit poll")
    expect(page.locator(".run")).to_have_text("14 Nov 2023, 22:58 to 23:13CET")
    page.get_by_role("button", name="CET").click()
    page.reload()
    expect(page.locator(".run")).to_have_text("14 Nov 2023, 21:58 to 22:13UTC")
    page.locator("#chart").press("Home")
    expect(page.locator(".readout li")).to_have_text(["24 tweets in 10 s", "30 retweets", "3 wows"])


def test_in_print_no_panel_covers_another_and_cut_lists_say_so(visit, report):
    page = visit(report(snapshot(most_retweeted=numbered(20), list_totals={"most_retweeted": 61})))
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#tweets .list-end .note")).to_have_text("The top 20 of 61 tweets.")
    expect(page.locator("#tweets .list-end .note")).to_be_visible()
    boxes = [panel.bounding_box() for panel in page.locator(".panel").all()]
    assert all(above["y"] + above["height"] <= below["y"] for above, below in pairwise(boxes))


def test_a_report_still_gives_its_findings_without_scripts(visit, report):
    page = visit(report(nasty_snapshot()), java_script_enabled=False)
    assert page.locator("noscript li bdi").all_text_contents() == [NASTY] * 5
    assert page.locator("img").count() == 0


def test_watchlists_stand_side_by_side_above_their_notifications(visit, live):
    counts = {"since": NOW, "tweets": 1200, "retweets": 34, "viral": 5, "notifications": 1, "last_hour": 1}
    watchlists = [Watchlist(name="Greens", query="green"), Watchlist(name="<b>Reds</b>", muted=True)]
    body = "@ana: <i>Recount</i> ordered\nAlso spreading:"
    told = Notification(
        id="f1", time=NOW, watchlist="Greens", title="Taking off", body=body, tweet_ids=[], alert_ids=[]
    )
    live.snapshot = snapshot(
        watchlists=[WatchlistStatus(**asdict(each), **counts) for each in watchlists], notifications=[told]
    )
    page = visit(live.url, PHONE)
    expect(page.locator("#watchlists td")).to_have_text(
        ["Greens", "1,200", "34", "1 of 12", "<b>Reds</b>", "1,200", "34", "muted"]
    )
    expect(page.locator("#watchlists .text")).to_have_text(body.split("\n"))
    assert page.evaluate(FITS)


def test_a_link_asks_for_the_token_once_and_then_opens_where_it_pointed(visit, monkeypatch):
    monkeypatch.setenv("WOWCAST_READ_TOKEN", "read-only-0123456789")
    with Server(("127.0.0.1", 0), snapshot) as server:
        page = visit(f"{server.url}/#?list=surprising")
        for token, then in ("wrong", "That is not the token"), ("read-only-0123456789", "Live"):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(then)
        assert page.url == f"{server.url}/#?list=surprising"
        page.context.clear_cookies()
        expect(page.get_by_label("Token")).to_be_visible()


def test_a_failing_destination_is_shown_while_the_feed_stays_live(visit, live):
    failing = DestinationHealth(watchlist="all", number=1, service="Slack", waiting=3, sent=0, problem="it is down")
    live.snapshot = snapshot(health=health(destinations=[failing]))
    page = visit(live.url)
    expect(page.locator("#notice")).to_contain_text("not arriving. Slack, for “all”: it is down. Waiting: 3.")
    expect(page.locator("#state")).to_have_text("Live")
