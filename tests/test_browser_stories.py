"""A story's forecast and its angles, in real Chromium."""

# ruff: noqa: F811 (fixtures are imported by name)
from browsing import browser, visit  # noqa: F401
from playwright.sync_api import expect
from snapshots import snapshot, story
from wowcast.agents.views import StoryAngle
from wowcast.web.server import Server


def test_a_story_shows_its_day_ahead_and_its_angles(visit):
    angle = StoryAngle(8, "Ballots are <b>counted</b> again", "80", 12)
    lead = story(7, forecast_24h=810.0, low_24h=420.0, high_24h=990.0, angles=[angle])
    shown = snapshot(stories=[lead, story(9, title="Rain")])
    with Server(("127.0.0.1", 0), lambda: shown) as server:
        page = visit(server.url)
        expect(page.get_by_text("tweets and retweets at 24 hours")).to_have_text(
            ["about 810 tweets and retweets at 24 hours"]
        )
        expect(page.get_by_text(angle.text)).to_have_count(0)
        page.locator("li.story a.title").first.click()
        expect(page.locator("dialog .figures").first).to_contain_text("420 to 990")
        expect(page.locator("dialog li", has_text=angle.text)).to_contain_text("12 accounts")
