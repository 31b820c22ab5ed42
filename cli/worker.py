"""`wowcast worker`: runs its share of the pipeline on Kafka."""

import asyncio
import contextlib
import fcntl
import functools
import gc
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click
import cloup
from aiokafka.errors import KafkaError

from ..agents.kafka.changes import change
from ..agents.kafka.checkpoints import Damaged
from ..agents.kafka.exchange import Exchange
from ..agents.kafka.history import HistoryFollower, remove_history
from ..agents.kafka.quarantine import Crashed
from ..agents.kafka.receipts import ReceiptTopic
from ..agents.kafka.status import ClusterStatus
from ..agents.kafka.tables import Overtaken
from ..agents.kafka.topics import DEFAULT_RETENTION, DEFAULT_SHARDS, Plan, establish
from ..agents.kafka.worker import Interrupted, Worker
from ..agents.local.pipeline import Pipeline
from ..agents.results.snapshot import take_snapshot
from ..agents.settings import Settings
from ..agents.stages import MONITOR, make_stages
from ..agents.views import Health, Snapshot
from ..agents.warmup import warm_up
from ..agents.watchlists.edit import Edit
from ..agents.watchlists.file import WatchlistFile
from ..outputs.sending.sender import Sender
from ..streams.errors import Unavailable, UserError
from ..streams.events import to_batch
from ..streams.kafka.broker import Broker, Unreachable
from .cluster import with_broker
from .options import ADDRESS, PATH, POSITIVE, bundle, with_settings
from .sending import destinations_in, page_url_option
from .watchlists import watchlists_option

log = logging.getLogger("wowcast")
_CHANGE_SECONDS = 8  # how long a request waits to see its change applied


class _Flags(NamedTuple):
    listen: tuple[str, int] | None
    state: Path | None
    shards: int | None
    checkpoint_seconds: float
    retention: float
    verbose: bool
    watchlists: WatchlistFile | None
    page_url: str | None


_with_flags = bundle(
    "flags",
    _Flags,
    _Flags._fields,
    cloup.option(
        "--listen", type=ADDRESS, metavar="HOST:PORT", help="serve the whole pipeline's dashboard, API and metrics"
    ),
    cloup.option(
        "--state", type=PATH, metavar="DIR", help="keep this worker's copy of its state, for a quicker restart"
    ),
    cloup.option(
        "--shards",
        type=click.IntRange(1, 256),
        metavar="N",
        help=f"audience shards of a new pipeline (default: {DEFAULT_SHARDS})",
    ),
    cloup.option(
        "--checkpoint-seconds",
        type=POSITIVE,
        default=60,
        show_default=True,
        metavar="S",
        help="time between checkpoints",
    ),
    cloup.option(
        "--retention",
        type=POSITIVE,
        default=DEFAULT_RETENTION,
        show_default=True,
        metavar="HOURS",
        help="how long the input, the results and the history are kept",
    ),
    watchlists_option(),
    cloup.option("--verbose", is_flag=True, help="also log each checkpoint, and the errors that Faust gets over"),
    page_url_option(),
)


@contextlib.contextmanager
def _own_folder(state: Path | None) -> Iterator[Path]:
    if state is None:
        with tempfile.TemporaryDirectory(prefix="wowcast-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
        return
    (state / "worker").mkdir(0o700, parents=True, exist_ok=True)
    with (state / "worker" / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another worker is using {state}: give each its own --state") from None
        yield state / "worker"


def _tables_folder(folder: Path, pipeline: str) -> Path:
    if others := [path.name for path in folder.iterdir() if path.is_dir() and path.name != pipeline]:
        raise UserError(
            f"{folder} has the state of another pipeline ({others[0]}), or of one whose topics were deleted: "
            "remove that folder, or choose another --state"
        )
    return folder / pipeline


class _Display:
    """Keeps the snapshot that the server hands out, and logs what goes wrong with the pipeline."""

    def __init__(self, cluster: ClusterStatus, settings: Settings, serving: bool) -> None:
        self._cluster = cluster
        self._blank = take_snapshot(make_stages(settings, MONITOR), [], [], Health()) if serving else None
        self.latest: Snapshot | None = None
        self._updating = threading.Lock()
        threading.Thread(target=self._refresh, name="display", daemon=True).start()

    def update(self) -> None:
        with self._updating:
            if self._blank:
                self.latest = self._cluster.snapshot(self._blank)

    def _refresh(self) -> None:
        logged = "starting"
        while True:
            self.update()
            if (problem := self._cluster.problem()) != logged:
                log.info("%s", f"not ready: {problem}" if problem else "ready")
                logged = problem
            time.sleep(0.5)


def _apply(broker: Broker, cluster: ClusterStatus, display: _Display, wanted: Edit | dict[str, Any]) -> bool:
    """A change that came over HTTP. False if it is in Kafka, but the monitor has yet to reach it."""
    if cluster.outage or not cluster.has_snapshot():  # it was checked against a blank snapshot, or Kafka cannot take it
        raise Unavailable(f"nothing was changed: {cluster.problem() or 'starting'}")
    try:
        offset = change(broker, edit=wanted) if isinstance(wanted, Edit) else change(broker, thresholds=wanted)
    except UserError as error:
        raise Unavailable(str(error)) from None
    deadline = time.monotonic() + _CHANGE_SECONDS
    while not (applied := cluster.shows(offset)) and time.monotonic() < deadline:
        time.sleep(0.1)
    display.update()
    return applied


def _establish(broker: Broker, settings: Settings, flags: _Flags, cluster: ClusterStatus) -> tuple[Plan, str]:
    while True:
        try:
            established = establish(broker, settings, flags.shards, flags.retention)
            if flags.watchlists:
                change(broker, flags.watchlists, starting="worker")
            return established
        except Unreachable as error:
            cluster.outage = f"{error}. Still trying"
            time.sleep(1)


async def _work(make_worker: Callable[[], Worker]) -> None:
    worker = make_worker()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, worker.leave)
    await worker.run()


def _serve(flags: _Flags, broker: Broker, settings: Settings) -> None:
    sender = Sender(destinations_in(flags.watchlists), lambda: None, log.warning, ReceiptTopic(broker))
    with _own_folder(flags.state) as folder, ClusterStatus(broker) as cluster, contextlib.ExitStack() as stack:
        display = _Display(cluster, settings, serving=bool(flags.listen))
        server, exchange = None, Exchange(cluster)
        if flags.listen:
            from ..web.server import Server

            server = stack.enter_context(Server(flags.listen, lambda: display.latest))
            server.apply = functools.partial(_apply, broker, cluster, display)
            server.consult = exchange.consult
            for line in f"dashboard at {server.url}", *server.directions:
                log.info("%s", line)
        sender.page = flags.page_url or (server.url if server else "")
        stack.enter_context(sender)
        plan, pipeline = _establish(broker, settings, flags, cluster)
        tables = _tables_folder(folder, pipeline)
        cluster.plan = plan
        warm_up(log.info)
        Pipeline(settings).step(to_batch([]))  # loads the kernels now, not while the stream waits for a stage
        if server:
            server.history = stack.enter_context(HistoryFollower(broker, tables, flags.retention * 3600)).history
        else:
            remove_history(tables)  # one from an earlier start would hear of no more deletes
        gc.freeze()  # a full collection of all that is imported takes a fifth of a second, and Faust asks for many
        gc.set_threshold(100_000)  # a batch makes tens of thousands of records, which are freed without it
        # Not asyncio.run, which would wait for every task of an app that may have hung.
        working = _work(lambda: Worker(broker, plan, tables, cluster, flags.checkpoint_seconds, sender, exchange))
        asyncio.new_event_loop().run_until_complete(working)


@cloup.command()
@_with_flags
@with_broker()
@with_settings()
def worker(flags: _Flags, broker: Broker, settings: Settings) -> NoReturn:
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.name == log.name or (flags.verbose and record.levelno >= logging.ERROR))
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[handler])
    log.setLevel(logging.DEBUG if flags.verbose else logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry
    sys.setswitchinterval(0.001)  # or the event loop waits 5 ms for a stage's thread at every turn
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _serve(flags, broker, settings)
    except (Interrupted, Overtaken, Damaged, Crashed, KafkaError) as error:
        # Faust cannot be started twice in a process, and a new one is the way of recovery that is tested most.
        log.error("%s; starting again", f"Kafka failed with {error!r}" if isinstance(error, KafkaError) else error)
        time.sleep(1)
        os.execv(sys.executable, sys.orig_argv)
    except KeyboardInterrupt:
        pass
    except (UserError, OSError, MemoryError):
        raise
    except Exception:
        log.exception("stopped by a fault in wowcast")
        os._exit(1)
    os._exit(0)  # threads of Faust's may be left, which would keep the process alive
