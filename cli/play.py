"""What `replay`, `demo` and `watch` share: their flags, and playing a source through the pipeline in this process."""

import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource
from cloup import option, option_group

from ..agents.local import saving
from ..agents.local.pipeline import Pipeline
from ..agents.provenance import Input, followed_by, provenance
from ..agents.settings import Settings
from ..agents.warmup import warm_up
from ..agents.watchlists.file import WatchlistFile
from ..outputs.exports import Exports
from ..outputs.history.own import own_history
from ..outputs.history.reader import History
from ..outputs.history.writer import RETENTION_HOURS
from ..outputs.sending.receipts import ReceiptFile
from ..outputs.sending.sender import Sender
from ..outputs.tables import FORMATS
from ..state.checkpoints.store import Store
from ..streams.archive import Archive
from ..streams.errors import UserError
from ..streams.pace import Pace
from ..streams.source import Source
from .options import ADDRESS, PATH, POSITIVE, Decorator, bundle
from .playback import Playback
from .resuming import resumed
from .sending import destinations_in, finish_sending, notify_option, page_url_option
from .signals import Stop
from .steering import Steering
from .terminal import Terminal
from .watchlists import watchlists_option

if TYPE_CHECKING:
    from ..web.server import Server


class Run(NamedTuple):
    """The flags that say where a run's results go, and how fast it plays."""

    out: Path | None
    format: str
    state: Path | None
    checkpoint_seconds: float
    listen: tuple[str, int] | None
    no_listen: bool = True
    speed: float | None = None
    retention: float | None = None  # hours
    watchlists: WatchlistFile | None = None
    notify: bool = False
    page_url: str | None = None
    shards: int | None = None

    @property
    def serves(self) -> bool:
        return bool(self.listen) or not self.no_listen


def _run(**values: Any) -> Run:
    """--no-listen is a flag, and so wins over WOWCAST_LISTEN."""
    run = Run(**values)
    on_command_line = click.get_current_context().get_parameter_source("no_listen") is ParameterSource.COMMANDLINE
    return run._replace(listen=None) if on_command_line else run


def retention_option() -> Decorator:
    purpose = "how long the history of a live stream is kept"
    return option(
        "--retention", type=POSITIVE, default=RETENTION_HOURS, show_default=True, metavar="HOURS", help=purpose
    )


def with_run(listen: bool = False, live: bool = False) -> Decorator:
    """Gives a command `run`. With `listen`, the dashboard is on unless --no-listen."""
    flags = [
        option("--out", type=PATH, metavar="DIR", help="write the results to this folder"),
        option("--format", type=click.Choice(list(FORMATS)), default="csv", show_default=True, help="of the tables"),
        option("--state", type=PATH, metavar="DIR", help="keep what is learned here, and go on from it"),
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
        watchlists_option(),
        option(
            "--shards",
            type=click.IntRange(1, 256),
            metavar="N",
            help="audience shards, each on a thread, for machines with over three cores (default: 1, or the state's)",
        ),
    ]
    if listen:
        flags.append(option("--no-listen", is_flag=True, help="serve nothing"))
    if live:
        flags.append(retention_option())
    else:
        flags.append(option("--speed", type=POSITIVE, metavar="X", help="play at X times real time"))
    flags += [page_url_option(), *([] if live else [notify_option()])]
    return bundle("run", _run, Run._fields, option_group("The run", *flags))


def _serve(run: Run, playbacks: list[Playback], stack: ExitStack) -> "Server":
    """It says that it is starting until `playbacks` has the run's."""
    from ..web.server import serving

    return serving(stack, run.listen, lambda: playbacks[0].latest if playbacks else None)


def _open_outputs(
    run: Run,
    live: bool,
    playback: Playback,
    server: "Server | None",
    steering: Steering,
    stack: ExitStack,
    terminal: Terminal,
) -> None:
    if server or steering.wanted:
        playback.show()
    progress = playback.progress
    retention = run.retention * 3600 if run.retention else None
    wanted = not run.out and (run.serves or (live and bool(run.state)))
    playback.own_history = own = own_history(stack, run.state, progress.history, retention, wanted, terminal.notice)
    if run.out:
        exports = Exports(run.out, run.format, progress.files, progress.totals, terminal.notice, retention, live)
        playback.write_to(exports)
    playback.sender.page = run.page_url or (server.url if server else "")
    playback.takes_changes = not progress.complete
    if server:
        server.apply = playback.change
        server.showing.on_screen = steering.show if steering.wanted else None
        server.history = playback.exports.history if playback.exports else own and History(own.folder, own.freshen)
        server.turn, server.consult = playback.turn, playback.consult
        for line in f"Dashboard: {server.url}", *server.directions:
            terminal.notice(line)


def _feed(run: Run, source: Source, playback: Playback, steering: Steering, stop: Stop, terminal: Terminal) -> None:
    """A signal takes effect only while waiting, never half way through a batch."""
    pace, skip = Pace(run.speed), playback.progress.taken
    chunks = source.read(playback.progress.cursor)
    while True:
        steering.follow(playback.latest)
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
            with playback.turn:
                playback.take(piece, count, chunk, ends_chunk=left == 0)
                playback.checkpoint_if_due(run.checkpoint_seconds)
            if terminal.gone and not (run.out or run.state or run.serves):
                raise BrokenPipeError
            if left == 0:
                break


def _load(store: Store, source: Source, run: Run, settings: Settings) -> tuple[Pipeline, saving.Progress]:
    earlier = saving.stored_settings(store)
    pipeline, stored = saving.load(store, settings, run.shards)
    if earlier is None:
        return pipeline, saving.Progress(source.identity, destination=str(run.out.resolve()) if run.out else "")
    progress = resumed(stored, pipeline.stages["results"].notes.counts, source.identity, run.out)
    if progress.complete and earlier != settings:
        raise UserError(
            f"the state in {run.state} has been through this input with other settings, and would not score it "
            "again: start afresh with another --state and --out"
        )
    if isinstance(source, Archive):
        if source.follows:
            source.known = pipeline.handles()
        if not progress.complete:
            source.leave_out(progress.finished_files)
    return pipeline, progress


def play(source: Source, inputs: list[Input], run: Run, settings: Settings) -> int:
    """Returns the exit status. However the source ends, what was taken from it is saved and written."""
    sys.setswitchinterval(0.0005)  # a kernel that has finished should not wait 5 ms for the parser to let go
    terminal = Terminal()
    live = any(each.kind == "live" for each in inputs)
    destinations = destinations_in(run.watchlists, required=run.notify) if live or run.notify else []
    with ExitStack() as stack:
        store = stack.enter_context(Store(run.state)) if run.state else None
        # The port is taken first, so that a run which cannot listen changes no file, and the page shows at once.
        playbacks: list[Playback] = []
        server = _serve(run, playbacks, stack) if run.serves else None
        meanwhile = f" The page at {server.url} fills when that is done." if server else ""
        warm_up(lambda message: terminal.notice(message + meanwhile))
        if store:
            pipeline, progress = _load(store, source, run, settings)
        else:
            pipeline, progress = Pipeline(settings, run.shards or 1), saving.Progress()
        if run.watchlists:
            pipeline.change_watchlists(run.watchlists.watchlists, starting="run")
        elif live and pipeline.stages["watchlists"].notes.file:
            terminal.notice("This state has watchlists, but their addresses are not saved: give --watchlists to send.")
        if progress.complete:
            terminal.notice(f"The state in {run.state} has already been through this input.")
        elif progress.events:
            terminal.notice(f"Going on from the state in {run.state}, after {progress.events:,} events.")
        progress.runs = followed_by(progress.runs, provenance(source.name, inputs, settings, len(pipeline.shards)))
        receipts = ReceiptFile(run.state / "sent") if run.state else None
        sender = Sender(destinations, lambda: progress.outbox, terminal.notice, receipts)
        playback = Playback(source, pipeline, progress, store, terminal, sender)
        stop = stack.enter_context(Stop())
        steering = Steering(source)
        playbacks.append(playback)
        _open_outputs(run, live, playback, server, steering, stack, terminal)
        stack.enter_context(sender)
        ended, failure = False, None
        try:
            if not progress.complete:
                _feed(run, source, playback, steering, stop, terminal)
            ended = True
            progress.complete = not live
        except KeyboardInterrupt:
            terminal.notice("Stopping." + bool(store) * " The same command will go on from here.")
        except UserError as error:
            failure = error
        finally:
            playback.end_changes()
        playback.drain()
        finish_sending(sender, ended, stop, bool(store), terminal.notice)
        with playback.turn:
            snapshot = playback.finish(stopped=not ended, whole=ended or live)
        for note in getattr(source, "notes", ()):
            terminal.notice(note)
        if failure:
            raise failure
        terminal.summary(snapshot, progress.counts, progress.rejected, run.out)
        if not (ended or live):
            terminal.notice("The run was stopped before the end of its input, so these results are not complete.")
            return stop.status
        if run.serves and not stop.asked:
            _linger(terminal, stop)
    return 0


def _linger(terminal: Terminal, stop: Stop) -> None:
    terminal.notice("Finished. The dashboard stays up until Ctrl-C.")
    with suppress(KeyboardInterrupt), stop.allowed():
        while True:
            time.sleep(60)
