"""A story's forecast and its related stories, in real Chromium."""

# ruff: noqa: F811 (fixtures are imported by name)
from browsing import browser, visit  # noqa: F401
from playwright.sync_api import expect
from snapshots import snapshot, story
from wowcast.web.server import Server


def test_a_story_shows_its_day_ahead_and_leads_to_its_angles(visit):
    lead = story(7, forecast_24h=810.0, low_24h=420.0, high_24h=990.0)
    shown = snapshot(stories=[lead, story(8, title="Ballots are counted again", angle_of=7), story(9, title="Rain")])
    with Server(("127.0.0.1", 0), lambda: shown) as server:
        page = visit(server.url)
        expect(page.get_by_text("tweets and retweets at 24 hours")).to_have_text(
            ["about 810 tweets and retweets at 24 hours"]
        )
        page.locator("li.story a.title").first.click()
        expect(page.locator("dialog .figures").first).to_contain_text("420 to 990")
        expect(page.locator("dialog").get_by_role("link", name="Rain")).to_have_count(0)
        page.locator("dialog").get_by_role("link", name="Ballots are counted again").click()
        expect(page.locator("dialog h2")).to_have_text("Ballots are counted again")
        expect(page.locator("dialog").get_by_role("link", name=lead.title)).to_be_visible()
