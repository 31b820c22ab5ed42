"""The flags that choose what to follow on a live service."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from click import IntRange
from cloup import option, option_group
from yarl import URL

from ..agents.provenance import Input, printable
from ..agents.watchlists.selecting import interest
from ..models.search.terms import phrase_terms
from ..streams.errors import UserError
from ..streams.live import appview, bluesky, x
from ..streams.live.curation import Curation
from ..streams.live.lookups import Lookups
from ..streams.live.selection import Selection, memory_in
from ..streams.live.source import LiveSource
from .options import PATH, POSITIVE, Checked, Decorator, bundle
from .terminal import Terminal

SERVICES = "bluesky", "x"


class Following(NamedTuple):
    match: tuple[str, ...]
    record: Path | None
    url: tuple[str, ...]
    stall: float | None
    rule: tuple[str, ...]
    max_posts: int | None
    since: float | None
    appview: str | None
    max_followers: int | None

    def source(self, service: str, state: Path | None) -> LiveSource:
        """Nothing connects until it is read. Close it afterwards."""
        return _bluesky(self, state) if service == "bluesky" else _x(self)

    def described(self, service: str) -> list[Input]:
        """Without --url, which may hold a secret."""
        chosen = {"match": self.match, "rule": self.rule}
        return [Input("live", service, options={flag: list(map(printable, v)) for flag, v in chosen.items() if v})]


def _words(text: str) -> str:
    if not text.strip():
        raise ValueError("there is nothing to match")
    return text.strip()


def _seconds(text: str) -> float:
    """
    >>> _seconds("2h"), _seconds("1.5m")
    (7200.0, 90.0)
    """
    if not (found := re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]+)?) ?(s|m|min|h|d)", text.strip())):
        raise ValueError(f"{text!r} is not a length of time such as 90s, 30m or 2h")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[found[2][0]]


def with_following() -> Decorator:
    """Gives a command `following`."""
    any_service = option_group(
        "Live source",
        option(
            "--match",
            type=Checked(_words),
            multiple=True,
            metavar="WORD",
            help="follow posts with this word, hashtag or phrase; repeat it for any of several",
        ),
        option("--record", type=PATH, metavar="FILE", help="also add the events to this file, for replay"),
        option(
            "--url",
            type=Checked(str),
            multiple=True,
            metavar="URL",
            help="the stream's address, in place of the service's public one",
        ),
        option(
            "--stall",
            type=POSITIVE,
            metavar="SECONDS",
            help=f"reconnect after so long a silence (default: {bluesky.STALL_SECONDS:g}; for X, {x.STALL_SECONDS:g})",
        ),
    )
    only_bluesky = option_group(
        "Bluesky only",
        option(
            "--since",
            type=Checked(_seconds),
            metavar="2h",
            help="start so long ago, unless the state has a place to go on from",
        ),
        option(
            "--appview",
            type=Checked(str),
            metavar="URL",
            help="where to look up handles, counts and labels, or none (default: the public one; with --url, none)",
        ),
        option(
            "--max-followers",
            type=IntRange(0),
            metavar="N",
            help=f"fetch so many followers of each watched account (default: {appview.MOST_FOLLOWERS})",
        ),
    )
    only_x = option_group(
        "X only",
        f"The bearer token is read from {x.TOKEN_VARIABLE}.",
        option("--rule", type=Checked(_words), multiple=True, help="a rule in X's own syntax; may be repeated"),
        option(
            "--max-posts",
            type=int,
            metavar="N",
            help=f"stop after so many paid posts, counted across runs that share their state (default: {x.MAX_POSTS})",
        ),
    )
    return bundle("following", Following, Following._fields, any_service, only_bluesky, only_x)


def _checked(addresses: Sequence[str], *schemes: str, flag: str = "--url") -> list[str]:
    for address in addresses:
        try:
            url = URL(address)
            usable = url.scheme in schemes and url.host and url.port and not url.user
        except ValueError:
            usable = False
        if not usable:
            raise UserError(f"{flag} must look like {schemes[0]}://HOST/PATH, with no user or password")
    return list(addresses)


def _bluesky(flags: Following, state: Path | None) -> LiveSource:
    if flags.rule or flags.max_posts is not None:
        raise UserError("--rule and --max-posts are for X; Bluesky is free, and takes --match")
    servers = _checked(flags.url or bluesky.SERVERS, "wss", "ws")
    if wordless := [words for words in flags.match if not phrase_terms(words)]:
        raise UserError(f"--match {wordless[0]!r} has no word to match")
    stream = bluesky.Jetstream(servers, flags.stall or bluesky.STALL_SECONDS, flags.since or 0)
    lookups = Lookups(_appview(flags), Terminal().notice)
    selection = Selection(memory_in(state) if state else None)
    return LiveSource(stream, Curation(interest(flags.match), selection, lookups, flags.match), flags.record)


def _appview(flags: Following) -> appview.AppView | None:
    """Whoever runs a Jetstream server of their own may not want to tell Bluesky what they follow."""
    if (address := flags.appview or ("none" if flags.url else appview.ADDRESS)) == "none":
        return None
    most = appview.MOST_FOLLOWERS if flags.max_followers is None else flags.max_followers
    return appview.AppView(_checked([address], "https", "http", flag="--appview")[0], most)


def _x(flags: Following) -> LiveSource:
    if (flags.since, flags.appview, flags.max_followers) != (None, None, None):
        raise UserError("--since, --appview and --max-followers are for Bluesky")
    address, *more = _checked(flags.url or [x.ADDRESS], "https", "http")
    cap = x.MAX_POSTS if flags.max_posts is None else flags.max_posts
    if more or cap < 1:
        raise UserError("X takes one --url" if more else "--max-posts must be at least 1")
    rules = [*map(x.rule_for, flags.match), *flags.rule]
    stream = x.FilteredStream(os.environ.get(x.TOKEN_VARIABLE, ""), rules, cap, address, flags.stall or x.STALL_SECONDS)
    source = LiveSource(stream, record=flags.record)
    print(f"X charges by the post: stopping after {cap:,} ({x.cost(cap)}). --max-posts changes that.", file=sys.stderr)
    return source
