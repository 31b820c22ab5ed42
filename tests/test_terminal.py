import io
import unicodedata
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from made_up_results import alert, blank, snapshot
from wowcast.agents.messages import Counts
from wowcast.agents.views import Moment, Topic, Tweet, Word
from wowcast.cli.terminal import Terminal

BIDI = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


class Tty(io.StringIO):
    def isatty(self):
        return True


def said(text, out):
    tweet = blank(Tweet, user=text, text=text, total=1200, alerted_at=10, viral_at=100, words=[Word(text, 1)])
    state = snapshot(
        went_viral=[tweet],
        surprising=[tweet],
        moments=[blank(Moment, time=1404502139, words=[text], user=text, text=text)],
        topics=[blank(Topic, words=[text], virality=0.6, lower_bound=0.25, accounts=12)],
    )
    terminal = Terminal(out)
    terminal.alerts([alert("1", text, text), alert("1", text, text, "resolved")])
    terminal.summary(state, Counts(tweets=6718, retweets=1, duplicates=12), 2, Path("results"))
    out.seek(0)
    return out.read()


def test_the_summary_tells_the_story():
    text = said("goal", io.StringIO())
    assert text.count("VIRAL   3 retweets so far, about 41 expected, 80% likely to reach 10") == 1
    assert "Read 6,718 tweets and 1 retweet; dropped 12 duplicates and 2 unreadable records." in text
    assert "1,200 retweets, alerted 1 min 30 s before it went viral\n    @goal: goal" in text
    assert "2014-07-04 19:28:59 UTC  goal" in text
    assert "virality 0.60, at least 0.25, from 12 accounts: goal" in text


@given(st.text(st.sampled_from(BIDI + "\x1b\x07\x9b\r\n\x08\x00\x7f\u2028a[2J")))
def test_text_cannot_drive_the_terminal(text):
    output = said("x" + text, Tty())
    assert [c for c in output if c in BIDI or unicodedata.category(c) in ("Cc", "Zl")] == ["\n"] * said(
        "x", Tty()
    ).count("\n")


def test_a_terminal_without_unicode_still_gets_the_summary():
    assert "@?ol: ?ol" in said("ġol", io.TextIOWrapper(io.BytesIO(), "ascii"))


def test_progress_is_only_for_a_terminal_and_makes_way_for_alerts():
    piped, shown = io.StringIO(), Tty()
    for err in piped, shown:
        terminal = Terminal(io.StringIO(), err)
        terminal.progress(250, 1000, 1404502139.0)
        terminal.alerts([alert("1", "ana", "goal")])
    assert piped.getvalue() == ""
    assert shown.getvalue() == "\r\x1b[K25% of 1,000 events  2014-07-04 19:28:59 UTC\r\x1b[K"
