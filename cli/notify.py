"""`wowcast notify`: tries the destinations in a file of watchlists."""

import time
import uuid

import cloup

from ..agents.messages import Notification
from ..agents.watchlists.file import WatchlistFile
from ..streams.errors import UserError
from .sending import destinations_in, page_url_option
from .terminal import Terminal
from .watchlists import watchlists_option


@cloup.command()
@cloup.argument("names", nargs=-1, metavar="[WATCHLIST]...", help="(default: all)")
@watchlists_option()
@page_url_option()
def notify(names: tuple[str, ...], watchlists: WatchlistFile | None, page_url: str | None) -> int:
    destinations = destinations_in(watchlists, required=True)
    if unknown := set(names) - {destination.key[0] for destination in destinations}:
        raise UserError(f"no watchlist called {min(unknown)!r} has a destination")
    terminal = Terminal()
    failed = False
    for destination in destinations:
        name = destination.key[0]
        if names and name not in names:
            continue
        test = Notification(
            id=uuid.uuid4().hex[:16],
            time=time.time(),
            watchlist=name,
            title="A test from wowcast",
            body="This watchlist's notifications will come here.",
            tweet_ids=[],
            alert_ids=[],
        )
        problem = destination.send(test, page_url or "")
        terminal.notice(f"Could not notify {destination}: {problem}." if problem else f"Sent to {destination}.")
        failed |= bool(problem)
    return int(failed)
