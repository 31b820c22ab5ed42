"""What `replay`, `demo` and `watch` share: their flags, and playing a source through the pipeline in this process."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import click
from cloup import option, option_group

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
from .options import ADDRESS, POSITIVE, Decorator, bundle
from .playback import Playback
from .terminal import Terminal

USUAL_ADDRESS = "127.0.0.1", 8000


class Run(NamedTuple):
    """The flags that say where a run's results go, and how fast it plays."""

    out: Path | None
    format: str
    state: Path | None
    checkpoint_seconds: float
    listen: tuple[str, int] | None
    no_listen: bool = True
    speed: float | None = None

    @property
    def serves(self) -> bool:
        return bool(self.listen) or not self.no_listen


def with_run(listen: bool = False, speed: bool = True) -> Decorator:
    """Gives a command `run`. With `listen`, the dashboard is on unless --no-listen."""
    flags = [
        option("--out", type=Path, metavar="DIR", help="write the results to this folder"),
        option("--format", type=click.Choice(list(FORMATS)), default="csv", show_default=True, help="of the tables"),
        option("--state", type=Path, metavar="DIR", help="keep what is learned here, and go on from it"),
        option(
            "--checkpoint-seconds",
            type=POSITIVE,
            default=60,
            show_default=True,
            metavar="S",
            help="the least time between saves of --state",
        ),
        option(
            "--listen",
            type=ADDRESS,
            metavar="HOST:PORT",
            help="serve the dashboard, API and metrics here" + listen * " (default: 127.0.0.1:8000, or a free port)",
        ),
    ]
    if listen:
        flags.append(option("--no-listen", is_flag=True, help="serve nothing"))
    if speed:
        flags.append(option("--speed", type=POSITIVE, metavar="X", help="play at X times real time"))
    return bundle("run", Run, Run._fields, option_group("The run", *flags))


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


def _resumed(stored: saving.Progress, source: Source, run: Run, settings: Settings) -> saving.Progress:
    """The same command goes on where it stopped, files and all. With other files, only the place is kept."""
    folder = run.out.resolve() if run.out else ""
    fresh = saving.Progress(source.identity, destination=f"{folder}\n{run.format} {settings!r}")
    same = stored.source == fresh.source
    if same and stored.destination == fresh.destination and (not run.out or run.out.exists()):
        return stored
    same_folder = run.out and stored.destination.startswith(f"{folder}\n") and any(run.out.glob("tweets.*"))
    if same_folder and isinstance(source, Archive) and source.shares_files_with(stored.source):
        raise UserError(
            f"the state in {run.state} has had this input, which it would not score again, and the results in "
            f"{run.out} would be lost: choose another --out, or start afresh with another --state"
        )
    if same and not stored.complete:
        fresh.cursor, fresh.taken, fresh.events = stored.cursor, stored.taken, stored.events
    return fresh


def _serve(run: Run, playback: Playback, stack: ExitStack) -> str:
    from ..web.server import Server

    try:
        return stack.enter_context(Server(run.listen or USUAL_ADDRESS, lambda: playback.latest)).url
    except UserError:
        if run.listen:
            raise
        return stack.enter_context(Server((USUAL_ADDRESS[0], 0), lambda: playback.latest)).url


def _feed(run: Run, source: Source, playback: Playback, stop: _Stop) -> None:
    pace, skip = Pace(run.speed), playback.progress.taken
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
            playback.checkpoint_if_due(run.checkpoint_seconds)
            if left == 0:
                break


def play(source: Source, run: Run, settings: Settings, follows: bool = False) -> int:
    """Returns the exit status. However the source ends, what was taken from it is saved and written."""
    sys.setswitchinterval(0.0005)  # a kernel that has finished should not wait 5 ms for the parser to let go
    terminal = Terminal()
    with ExitStack() as stack:
        if store := run.state and stack.enter_context(Store(run.state)):
            warm_up(terminal.notice)
            pipeline, stored = saving.load(store, settings)
            progress = _resumed(stored, source, run, settings)
            if isinstance(source, Archive) and follows:
                source.known = pipeline.handles()
        else:
            warm_up(terminal.notice)
            pipeline, progress = Pipeline(settings), saving.Progress()
        if progress.complete:
            terminal.notice(f"The state in {run.state} has already been through this input.")
        elif progress.events:
            terminal.notice(f"Going on from the state in {run.state}, after {progress.events:,} events.")
        playback = Playback(source, pipeline, progress, store, terminal)
        if run.serves:
            playback.show()
            terminal.notice(f"Dashboard: {_serve(run, playback, stack)}")
        playback.exports = run.out and Exports(run.out, run.format, progress.files)
        stop, failure = stack.enter_context(_Stop()), None
        try:
            if not progress.complete:
                _feed(run, source, playback, stop)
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
        terminal.summary(snapshot, progress.counts, progress.rejected, run.out)
        if stop.asked:
            return 130 if source.total is not None else 0
        if run.serves:
            _linger(terminal, stop)
    return 0


def _linger(terminal: Terminal, stop: _Stop) -> None:
    terminal.notice("Finished. The dashboard stays up until Ctrl-C.")
    with suppress(KeyboardInterrupt), stop.allowed():
        while True:
            time.sleep(60)
