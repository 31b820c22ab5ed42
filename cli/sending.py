"""What the commands that send notifications share: their flags, and a sender for a run in this process."""

from collections.abc import Callable

import cloup
from yarl import URL

from ..agents.watchlists.file import WatchlistFile
from ..outputs.sending.destination import Destination, open_destinations
from ..outputs.sending.sender import LEAVING_SECONDS, Sender
from ..streams.errors import UserError
from .options import Checked, Decorator
from .signals import Stop

_PATIENCE_SECONDS = 30.0  # at the end of an archive, with no destination accepting anything


def _page_url(text: str) -> str:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password or url.query or url.fragment:
        raise ValueError("it must be an http or https address with no password, ? or #")
    return str(url)


def page_url_option() -> Decorator:
    purpose = "the dashboard's address as readers reach it, for the links in notifications"
    return cloup.option("--page-url", type=Checked(_page_url), metavar="URL", help=purpose)


def notify_option() -> Decorator:
    return cloup.option("--notify", is_flag=True, help="send notifications, though this is not a live stream")


def destinations_in(watchlists: WatchlistFile | None, required: bool = False) -> list[Destination]:
    destinations = open_destinations(watchlists.destinations) if watchlists else []
    if required and not destinations:
        raise UserError("there is nobody to notify: give --watchlists a file in which a watchlist has `notify`")
    return destinations


def finish_sending(sender: Sender, wait: bool, stop: Stop, saved: bool, tell: Callable[[str], None]) -> None:
    """Call it before the last checkpoint. With `wait`, go on while the destinations accept what is left."""
    try:
        if wait and sender.unsent():
            with stop.allowed():
                sender.finish(_PATIENCE_SECONDS)
    except KeyboardInterrupt:
        pass
    sender.stop(LEAVING_SECONDS)
    if unsent := sender.unsent():
        tell(f"Notifications not sent: {unsent:,}." + saved * " They wait in the state for the next run.")
