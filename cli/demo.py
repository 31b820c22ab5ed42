"""wowcast demo: play a simulated football match, or save it as an archive."""

import argparse
from pathlib import Path

from xopen import xopen

from ..streams.errors import UserError
from ..streams.events import Event
from ..streams.formats.native import to_json
from ..streams.match import Match
from . import play
from .terminal import Terminal

SPEED = 40.0  # kick-off comes after 15 seconds, and the final whistle after three minutes
SEED = 1  # an early goal, and a late winner
VIRAL = 50  # the stream's top 1% would be an alert a second at this speed


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"It plays at {SPEED:.0f} times real time or, with --no-listen, flat out. --speed overrides both."
    parser.add_argument("--seed", type=_seed, default=SEED, metavar="N", help="another number plays another match")
    parser.add_argument("--save", type=Path, metavar="FILE", help="only write the match to a new JSON Lines file")
    play.add_arguments(parser, listen=True)
    parser.set_defaults(viral=VIRAL)


def _save(match: Match, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb") as file:
        file.writelines(to_json(Event(**row)) + b"\n" for row in match.events.to_pylist())


def run(args: argparse.Namespace) -> int:
    if args.save and args.save.exists():
        raise UserError(f"{args.save} exists already; give --save another name")
    match = Match(args.seed)
    Terminal().notice(f"{match.name}. Its clubs, players and accounts are made up.")
    if args.save:
        _save(match, args.save)
        Terminal().notice(f"Saved {match.total:,} events in {args.save}.")
        return 0
    if args.speed is None and (args.listen or not args.no_listen):
        args.speed = SPEED
    return play.play(args, match)
