"""wowcast watch: follow a live service, in process."""

import argparse
import os
import sys
from contextlib import closing
from pathlib import Path

from yarl import URL

from ..streams.errors import UserError
from ..streams.live import bluesky, x
from ..streams.live.selection import Selection, memory_in
from ..streams.live.source import LiveSource
from . import play
from .options import positive

SERVICES = "bluesky", "x"


def _words(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("there is nothing to match")
    return text.strip()


def add_live_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("live source")
    group.add_argument(
        "--match",
        type=_words,
        action="append",
        metavar="WORD",
        help="follow posts with this word, hashtag or phrase; repeat it for any of several",
    )
    group.add_argument("--record", type=Path, metavar="FILE", help="also add the events to this file, for replay")
    group.add_argument("--url", action="append", help="the stream's address, in place of the service's public one")
    group.add_argument(
        "--stall",
        type=positive,
        metavar="SECONDS",
        help=f"reconnect after so long a silence (default: {bluesky.STALL_SECONDS:g}; for X, {x.STALL_SECONDS:g})",
    )
    group = parser.add_argument_group("X only", f"The bearer token is read from {x.TOKEN_VARIABLE}.")
    group.add_argument("--rule", type=_words, action="append", help="a rule in X's own syntax; may be repeated")
    group.add_argument(
        "--max-posts",
        type=int,
        metavar="N",
        help=f"stop after so many paid posts, counted across runs that share their state (default: {x.MAX_POSTS})",
    )


def _checked(addresses: list[str], *schemes: str) -> list[str]:
    for address in addresses:
        try:
            url = URL(address)
            usable = url.scheme in schemes and url.host and url.port and not url.user
        except ValueError:
            usable = False
        if not usable:
            raise UserError(f"--url must look like {schemes[0]}://HOST/PATH, with no user or password")
    return addresses


def _bluesky(args: argparse.Namespace) -> LiveSource:
    if args.rule or args.max_posts is not None:
        raise UserError("--rule and --max-posts are for X; Bluesky is free, and takes --match")
    servers = _checked(args.url or list(bluesky.SERVERS), "wss", "ws")
    state = getattr(args, "state", None)
    selection = Selection(args.match or (), memory_in(state) if state else None)
    return LiveSource(bluesky.Jetstream(servers, args.stall or bluesky.STALL_SECONDS), selection, args.record)


def _x(args: argparse.Namespace) -> LiveSource:
    address, *more = _checked(args.url or [x.ADDRESS], "https", "http")
    cap = x.MAX_POSTS if args.max_posts is None else args.max_posts
    if more or cap < 1:
        raise UserError("X takes one --url" if more else "--max-posts must be at least 1")
    rules = [*map(x.rule_for, args.match or ()), *(args.rule or ())]
    stream = x.FilteredStream(os.environ.get(x.TOKEN_VARIABLE, ""), rules, cap, address, args.stall or x.STALL_SECONDS)
    source = LiveSource(stream, record=args.record)
    cost = f"about ${cap * x.DOLLARS_A_POST:,.2f}"
    print(f"X charges by the post: stopping after {cap:,} ({cost}). --max-posts changes that.", file=sys.stderr)
    return source


def live_source_from(name: str, args: argparse.Namespace) -> LiveSource:
    """Nothing connects until it is read. Close it afterwards."""
    return {"bluesky": _bluesky, "x": _x}[name](args)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", choices=SERVICES)
    add_live_arguments(parser)
    play.add_arguments(parser, listen=True, speed=False)


def run(args: argparse.Namespace) -> int:
    with closing(live_source_from(args.service, args)) as source:
        return play.play(args, source)
