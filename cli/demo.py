"""`wowcast demo`: plays a simulated football match, or saves it as an archive."""

from pathlib import Path

import cloup
from xopen import xopen

from ..agents.provenance import Input
from ..agents.settings import Settings
from ..agents.watchlists.file import load_watchlists
from ..streams.errors import UserError
from ..streams.events import Event
from ..streams.formats.native import to_json
from ..streams.match import WATCHLISTS, Match
from .options import PATH, Checked, with_settings
from .play import Run, play, with_run
from .terminal import Terminal

SPEED = 40.0  # kick-off comes after 15 seconds, and the final whistle after three minutes
SEED = 1  # an early goal, and a late winner
VIRAL = 50  # the stream's top 1% would be an alert a second at this speed


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _save(match: Match, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb") as file:
        file.writelines(to_json(Event(**row)) + b"\n" for row in match.events.to_pylist())


@cloup.command(
    epilog=f"It plays at {SPEED:.0f} times real time or, with --no-listen, flat out. --speed overrides both."
)
@cloup.option("--seed", type=Checked(_seed), default=SEED, metavar="N", help="another number plays another match")
@cloup.option("--save", type=PATH, metavar="FILE", help="only write the match to a new JSON Lines file")
@with_run(listen=True)
@with_settings(viral=VIRAL)
def demo(seed: int, save: Path | None, run: Run, settings: Settings) -> int:
    if save and save.exists():
        raise UserError(f"{save} exists already; give --save another name")
    match = Match(seed, with_campaign=True)
    Terminal().notice(f"{match.name}. Its clubs, players and accounts are made up.")
    if save:
        _save(match, save)
        Terminal().notice(f"Saved {match.total:,} events in {save}.")
        return 0
    run = run._replace(watchlists=run.watchlists or load_watchlists(WATCHLISTS))
    if run.serves:
        Terminal().notice("On the page, try opening a story, and searching for: referee -offside")
    if run.speed is None and run.serves:
        run = run._replace(speed=SPEED)
    return play(match, [Input("simulated", match.name, options={"seed": seed})], run, settings)
