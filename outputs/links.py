"""Where a tweet can be read on the web, if its id says so beyond doubt."""

import re

_BLUESKY_POST = re.compile(r"at://(did:[a-z]+:[\w.:%-]+)/app\.bsky\.feed\.post/(\w[\w.:~-]*)", re.ASCII)
_SNOWFLAKE = re.compile(r"[1-9][0-9]{14,18}")
_SNOWFLAKE_EPOCH = 1288834974.657
_DAY = 86400


def link(tweet_id: str, time: float) -> str | None:
    """`time` is when the tweet was posted or talked about.

    An X id holds its own time of posting, which tells it from the numbers of Mastodon, Weibo or a simulation.
    """
    if post := _BLUESKY_POST.fullmatch(tweet_id):
        return f"https://bsky.app/profile/{post[1]}/post/{post[2]}"
    if _SNOWFLAKE.fullmatch(tweet_id):
        posted = _SNOWFLAKE_EPOCH + (int(tweet_id) >> 22) / 1000
        if time - 30 * _DAY < posted < time + _DAY:
            return f"https://x.com/i/status/{tweet_id}"
    return None
