"""The --watchlists flag. The file is read at once, so that a mistake in it stops a command before it has begun."""

from pathlib import Path

import cloup

from ..agents.watchlists.file import load_watchlists
from .options import Checked, Decorator


def watchlists_option() -> Decorator:
    """Its value is a `WatchlistFile`, or None."""
    purpose = "saved searches to count and be notified of (TOML); they replace the ones in use"
    return cloup.option(
        "--watchlists", type=Checked(lambda path: load_watchlists(Path(path))), metavar="FILE", help=purpose
    )
