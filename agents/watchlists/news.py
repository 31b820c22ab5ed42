"""One thing that a notification could tell of, and its wording."""

import html

import msgspec
import xxhash

from ..examples import Example
from ..messages import Notification

_TITLE_CHARACTERS = 100
_TEXT_CHARACTERS = 300
# Control characters, and those that turn the direction of what follows them.
_UNSAFE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)], " ")


class News(msgspec.Struct, kw_only=True):
    kind: str  # as in `Alert`
    time: float
    tweet: Example
    strength: float  # among its kind: a moment's surprise, a story's size, a group's accounts or recent retweets
    alert: str = ""
    story: int = 0
    story_size: int = 0  # tweets and retweets
    words: list[str] = []
    facts: str = ""  # a sentence
    retweets: int = 0
    rank: float = 0.0  # of a tweet, among the watchlist's in the last hour


def one_line(text: str, characters: int) -> str:
    line = " ".join(text.translate(_UNSAFE).split())
    return line if len(line) <= characters else line[: characters - 1] + "…"


def _quoted(tweet: Example) -> str:
    text = html.unescape(tweet.text) or "(its text was not seen)"
    return f"@{tweet.user}: {text}" if tweet.user else text


def _line(news: News) -> str:
    count = f" ({news.retweets:,} retweets seen)" if news.retweets else ""
    return one_line(_quoted(news.tweet), _TEXT_CHARACTERS) + count


def _title(lead: News) -> str:
    words = ", ".join(lead.words)
    titles = {
        "moment": f"Just happened: {words}",
        "story": f"Story: {words or lead.tweet.text}",
        "coordination": f"Acting together: {lead.strength:,.0f} accounts",
        "pile_on": f"Pile-on: {_quoted(lead.tweet)}",
        "viral": f"Taking off: {_quoted(lead.tweet)}",
    }
    return one_line(titles[lead.kind], _TITLE_CHARACTERS)


def notification(watchlist: str, time: float, lead: News, related: list[News], others: list[News]) -> Notification:
    """`related` are tweets of the lead's story."""
    named = [news for news in (lead, *related, *others) if news.tweet.id]
    lines = [lead.facts, *(_line(news) for news in (lead, *related) if news.tweet.id)]
    if others:
        lines += ["Also spreading:", *map(_line, others)]
    return Notification(
        id=xxhash.xxh3_64_hexdigest(msgspec.json.encode([watchlist, time, lead.alert, lead.tweet.id])),
        time=time,
        watchlist=watchlist,
        title=_title(lead),
        body="\n".join(filter(None, lines)),
        tweet_ids=[news.tweet.id for news in named],
        alert_ids=[news.alert for news in (lead, *related, *others) if news.alert],
        kind=lead.kind,
        user_ids=[news.tweet.user_id for news in named],
        story=lead.story or None,
        users=[news.tweet.user for news in named],
    )
