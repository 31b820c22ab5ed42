"""`wowcast serve`."""

import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import cloup

from ..outputs.history.reader import History
from ..outputs.saved_snapshot import SavedSnapshot
from ..web.server import serving
from .options import ADDRESS
from .terminal import Terminal


@cloup.command()
@cloup.argument("folder", type=Path, metavar="DIR")
@cloup.option("--listen", type=ADDRESS, metavar="HOST:PORT", help="(default: 127.0.0.1:8000, or a free port)")
def serve(folder: Path, listen: tuple[str, int] | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        history = stack.enter_context(History(folder))
        server = serving(stack, listen, SavedSnapshot(history.folder.parent).latest)
        server.history = history
        Terminal().notice(f"Dashboard: {server.url}")
        while True:
            time.sleep(60)
