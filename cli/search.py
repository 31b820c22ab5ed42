"""`wowcast search`, and the arguments that it shares with `wowcast export`."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import cloup
import msgspec

from ..models.search.query import parse_time
from ..outputs.history.reader import MOST_LISTED, History
from ..outputs.history.search import SORTS
from .options import PATH, Checked, Decorator
from .terminal import plain

QUERY_HELP = """QUERY: words, "a phrase", OR, -word, #tag, @name, from:NAME, domain:bbc.co.uk, lang:en,
since:2015-04-30T21:00, until:..., min_retweets:10, story:ID. With none, it is every tweet."""


def querying_command() -> Decorator:
    """A command with `folder`, `query`, `since` and `until`. A query may begin with a minus, so there is no -h."""
    decorators = [
        cloup.command(
            context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}, epilog=QUERY_HELP
        ),
        cloup.argument("folder", type=PATH, metavar="DIR"),
        cloup.argument("query", nargs=-1, metavar="[QUERY]", callback=lambda _, __, parts: " ".join(parts)),
        cloup.option("--from", "since", type=Checked(parse_time), metavar="TIME", help="posted at or after this (UTC)"),
        cloup.option("--to", "until", type=Checked(parse_time), metavar="TIME", help="posted before this"),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _entry(tweet: dict[str, Any]) -> str:
    when = "undated" if tweet["time"] is None else f"{datetime.fromtimestamp(tweet['time'], UTC):%Y-%m-%d %H:%M:%S} UTC"
    retweets = f"{tweet['retweets']:,} retweet" + "s" * (tweet["retweets"] != 1)
    facts = retweets, when, tweet["user"] or "unknown author", tweet["url"] or tweet["id"]
    return f"{plain('  '.join(facts))}\n    {plain(tweet['text']) or '(text not seen)'}"


@querying_command()
@cloup.option("--sort", type=click.Choice(SORTS), default="total", show_default=True, help="the order")
@cloup.option(
    "--limit", type=click.IntRange(0, MOST_LISTED), default=20, show_default=True, metavar="N", help="to list"
)
@cloup.option("--offset", type=click.IntRange(0), default=0, metavar="N", help="skip this many first")
@cloup.option("--json", is_flag=True, help="print JSON, as /api/search does")
def search(
    folder: Path, query: str, since: float | None, until: float | None, sort: str, limit: int, offset: int, json: bool
) -> None:
    with History(folder) as history:
        found = history.search(query, since, until, sort, limit, offset)
    if json:
        print(msgspec.json.format(msgspec.json.encode(found).decode()))
        return
    total = found["total"]
    listed = len(found["tweets"])
    shown = f"; these are {offset + 1:,} to {offset + listed:,}" * (0 < listed < total)
    print(f"{total:,} {'tweet matches' if total == 1 else 'tweets match'}{shown}.")
    for tweet in found["tweets"]:
        print(f"\n{_entry(tweet)}")
