"""What `replay`, `demo` and `watch` share: their flags, and playing a source through the pipeline in this process."""

import argparse
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from ..agents.local import saving
from ..agents.local.pipeline import Pipeline
from ..agents.settings import Settings
from ..agents.warmup import warm_up
from ..outputs.exports import FORMATS, Exports
from ..state.checkpoints.store import Store
from ..streams.archive import Archive
from ..streams.errors import UserError
from ..streams.pace import Pace
from ..streams.source import Source
from . import options
from .playback import Playback
from .terminal import Terminal

USUAL_ADDRESS = "127.0.0.1", 8000


def add_arguments(parser: argparse.ArgumentParser, listen: bool = False, speed: bool = True) -> None:
    """With `listen`, the dashboard is on unless --no-listen."""
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the results to this folder")
    parser.add_argument("--format", choices=list(FORMATS), default="csv", help="of the tables (default: csv)")
    parser.add_argument("--state", type=Path, metavar="DIR", help="keep what is learned here, and go on from it")
    parser.add_argument(
        "--checkpoint-seconds",
        type=options.positive,
        default=60.0,
        metavar="S",
        help="the least time between saves of --state (default: 60)",
    )
    parser.add_argument(
        "--listen",
        type=options.address,
        metavar="HOST:PORT",
        help="serve the dashboard, API and metrics here" + listen * " (default: 127.0.0.1:8000, or a free port)",
    )
    if listen:
        parser.add_argument("--no-listen", action="store_true", help="serve nothing")
    if speed:
        parser.add_argument("--speed", type=options.positive, metavar="X", help="play at X times real time")
    parser.set_defaults(speed=None, no_listen=not listen)
    options.add_settings(parser)


class _Stop:
    """Ctrl-C and SIGTERM take effect only while waiting, never half way through a batch. A second one is at once."""

    def __init__(self) -> None:
        self.asked = self._waiting = False

    def __enter__(self) -> "_Stop":
        self._before = {number: signal.signal(number, self._ask) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _ask(self, number: int, _: FrameType | None) -> None:
        self.asked = True
        signal.signal(number, signal.SIG_DFL)
        if self._waiting:
            self._waiting = False
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self) -> Iterator[None]:
        if self.asked:
            raise KeyboardInterrupt
        self._waiting = True
        try:
            yield
        finally:
            self._waiting = False


def _resumed(stored: saving.Progress, source: Source, args: argparse.Namespace, settings: Settings) -> saving.Progress:
    """The same command goes on where it stopped, files and all. With other files, only the place is kept."""
    folder = args.out.resolve() if args.out else ""
    fresh = saving.Progress(source.identity, destination=f"{folder}\n{args.format} {settings!r}")
    same = stored.source == fresh.source
    if same and stored.destination == fresh.destination and (not args.out or args.out.exists()):
        return stored
    same_folder = args.out and stored.destination.startswith(f"{folder}\n") and any(args.out.glob("tweets.*"))
    if same_folder and isinstance(source, Archive) and source.shares_files_with(stored.source):
        raise UserError(
            f"the state in {args.state} has had this input, which it would not score again, and the results in "
            f"{args.out} would be lost: choose another --out, or start afresh with another --state"
        )
    if same and not stored.complete:
        fresh.cursor, fresh.taken, fresh.events = stored.cursor, stored.taken, stored.events
    return fresh


def _serve(args: argparse.Namespace, playback: Playback, stack: ExitStack) -> str:
    from ..web.server import Server

    try:
        return stack.enter_context(Server(args.listen or USUAL_ADDRESS, lambda: playback.latest)).url
    except UserError:
        if args.listen:
            raise
        return stack.enter_context(Server((USUAL_ADDRESS[0], 0), lambda: playback.latest)).url


def _feed(args: argparse.Namespace, source: Source, playback: Playback, stop: _Stop) -> None:
    pace, skip = Pace(args.speed), playback.progress.taken
    chunks = source.read(playback.progress.cursor)
    while True:
        with stop.allowed():
            chunk = next(chunks, None)
        if chunk is None:
            return
        events, skip = chunk.events.slice(skip), 0
        pieces, left = pace.release(events) if len(events) else iter([(events, 0)]), len(events)
        while True:
            with stop.allowed():
                piece, count = next(pieces)
            left -= count
            playback.take(piece, count, chunk, ends_chunk=left == 0)
            playback.checkpoint_if_due(args.checkpoint_seconds)
            if left == 0:
                break


def play(args: argparse.Namespace, source: Source) -> int:
    """Returns the exit status. However the source ends, what was taken from it is saved and written."""
    sys.setswitchinterval(0.0005)  # a kernel that has finished should not wait 5 ms for the parser to let go
    settings, terminal = options.settings_from(args), Terminal()
    with ExitStack() as stack:
        if store := args.state and stack.enter_context(Store(args.state)):
            warm_up(terminal.notice)
            pipeline, stored = saving.load(store, settings)
            progress = _resumed(stored, source, args, settings)
            if isinstance(source, Archive) and args.follows:
                source.known = pipeline.handles()
        else:
            warm_up(terminal.notice)
            pipeline, progress = Pipeline(settings), saving.Progress()
        if progress.complete:
            terminal.notice(f"The state in {args.state} has already been through this input.")
        elif progress.events:
            terminal.notice(f"Going on from the state in {args.state}, after {progress.events:,} events.")
        playback = Playback(source, pipeline, progress, store, terminal)
        if listening := args.listen or not args.no_listen:
            playback.show()
            terminal.notice(f"Dashboard: {_serve(args, playback, stack)}")
        playback.exports = args.out and Exports(args.out, args.format, progress.files)
        stop, failure = stack.enter_context(_Stop()), None
        try:
            if not progress.complete:
                _feed(args, source, playback, stop)
                progress.complete = source.total is not None
        except KeyboardInterrupt:
            terminal.notice("Stopping." + bool(store) * " The same command will go on from here.")
        except UserError as error:
            failure = error
        snapshot = playback.finish()
        for note in getattr(source, "notes", ()):
            terminal.notice(note)
        if failure:
            raise failure
        terminal.summary(snapshot, progress.counts, progress.rejected, args.out)
        if stop.asked:
            return 130 if source.total is not None else 0
        if listening:
            _linger(terminal, stop)
    return 0


def _linger(terminal: Terminal, stop: _Stop) -> None:
    terminal.notice("Finished. The dashboard stays up until Ctrl-C.")
    with suppress(KeyboardInterrupt), stop.allowed():
        while True:
            time.sleep(60)
