"""`wowcast serve`."""

import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import cloup

from ..agents.results.snapshot import take_snapshot
from ..agents.settings import Settings
from ..agents.stages import MONITOR, make_stages
from ..agents.views import Health, Snapshot
from ..outputs.history.reader import History
from ..outputs.saved_snapshot import SavedSnapshot
from ..web.server import serving
from .options import ADDRESS, PATH
from .terminal import Terminal, plain


def _blank_snapshot(folder: Path) -> Snapshot:
    """For a folder that has a history and no more."""
    health = Health(source=plain(folder.resolve().name), finished=True)
    return take_snapshot(make_stages(Settings(max_users=1024, max_tweets=64), MONITOR), [], [], health)


@cloup.command()
@cloup.argument("folder", type=PATH, metavar="DIR")
@cloup.option("--listen", type=ADDRESS, metavar="HOST:PORT", help="(default: 127.0.0.1:8000, or a free port)")
def serve(folder: Path, listen: tuple[str, int] | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        history = stack.enter_context(History(folder))
        saved = SavedSnapshot(history.folder.parent)
        blank = None if saved.latest() else _blank_snapshot(folder)
        server = serving(stack, listen, lambda: saved.latest() or blank)
        server.history = history
        for line in f"Dashboard: {server.url}", *server.directions:
            Terminal().notice(line)
        while True:
            time.sleep(60)
