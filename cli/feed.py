"""`wowcast feed`: sends archives, a live source or the simulated match to the workers."""

import contextlib
import signal
import threading
import time
from pathlib import Path
from typing import NamedTuple

import click
import cloup
import msgspec

from ..agents.kafka.envelopes import Outcome
from ..agents.kafka.feeder import Bookmark, Feeder
from ..agents.kafka.topics import check_settings, stored_plan
from ..agents.messages import Counts, Results
from ..agents.settings import Settings
from ..outputs.exports import FORMATS, Exports
from ..streams.errors import UserError
from ..streams.files import replacing
from ..streams.kafka.broker import Broker
from ..streams.source import Source
from .cluster import with_broker
from .inputs import Inputs, with_inputs
from .live import SERVICES, Following, with_following
from .options import POSITIVE, bundle, with_settings
from .terminal import Terminal

_SAVE_SECONDS = 2


class _Flags(NamedTuple):
    demo: bool
    live: str | None
    state: Path | None
    speed: float | None
    out: Path | None
    format: str


_with_flags = bundle(
    "flags",
    _Flags,
    _Flags._fields,
    cloup.option("--demo", is_flag=True, help="send the simulated football match, in place of files"),
    cloup.option("--live", type=click.Choice(SERVICES), help="send a live stream, in place of files"),
    cloup.option("--state", type=Path, metavar="DIR", help="where --live bluesky remembers which posts matched"),
    cloup.option(
        "--speed", type=POSITIVE, metavar="X", help="stream seconds per second (default: as fast as the workers go)"
    ),
    cloup.option("--out", type=Path, metavar="DIR", help="write the results there, as replay does"),
    cloup.option(
        "--format", type=click.Choice(list(FORMATS)), default="csv", show_default=True, help="of the tables in --out"
    ),
)


class Progress(msgspec.Struct):
    """What is in --out. Saved beside the files, so that the same command goes on from there."""

    feed: str
    bookmark: Bookmark
    counts: Counts = msgspec.field(default_factory=Counts)
    rejected: int = 0
    position: dict[str, int] | None = None


class Output:
    def __init__(self, folder: Path, format: str, feeder: Feeder, pipeline: str, live: bool) -> None:
        self._path, self._saved_at = folder / ".wowcast-feed", 0.0
        saved = None
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            saved = msgspec.msgpack.decode(self._path.read_bytes(), type=Progress)
        if saved is None or saved.feed != f"{pipeline}/{feeder.name}":
            fed_before = feeder.feed.batches and not live
            saved = Progress(f"{pipeline}/{feeder.name}", Bookmark() if fed_before else feeder.bookmark)
        feeder.rewind(saved.bookmark)
        self.progress, self._exports = saved, Exports(folder, format, saved.position)
        self._save()

    def write(self, outcome: Outcome, own: bool) -> None:
        results, rejects = (
            (outcome.results, outcome.envelope.label.rejects) if own else (_removals(outcome.results), [])
        )
        self._exports.write(results, rejects)
        self.progress.counts += results.counts
        self.progress.rejected += len(rejects)
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        self.progress.position = self._exports.position()
        with replacing(self._path) as draft:
            draft.write_bytes(msgspec.msgpack.encode(self.progress))
        self._saved_at = time.monotonic()

    def finish(self, report: Outcome, terminal: Terminal) -> None:
        snapshot, feed, progress = report.snapshot, report.envelope.feed, self.progress
        assert snapshot and feed and report.users is not None
        snapshot.health.missed, snapshot.health.gaps = feed.missed, feed.gaps
        self._save()
        self._exports.finish(snapshot, report.users, progress.counts, progress.rejected)
        terminal.summary(snapshot, progress.counts, progress.rejected, self._path.parent)


def _removals(results: Results) -> Results:
    """Of the results of other people's messages, only deletions and erasures belong in this feed's files."""
    tweets, forecasts = results.tweets[:0], results.forecasts[:0]
    return results._replace(tweets=tweets, forecasts=forecasts, deliveries=None, alerts=[], counts=Counts())


def _source(flags: _Flags, inputs: Inputs, following: Following) -> contextlib.AbstractContextManager[Source]:
    if flags.live:
        return contextlib.closing(following.source(flags.live, flags.state))
    if flags.demo:
        from ..streams.match import Match

        return contextlib.nullcontext(Match())
    return contextlib.nullcontext(inputs.archive(flags.out))


def _await_pipeline(broker: Broker, settings: Settings, terminal: Terminal) -> str:
    if (stored := stored_plan(broker)) is None:
        terminal.notice(f"waiting for `wowcast worker` to set up the pipeline {broker.name!r}")
        while (stored := stored_plan(broker)) is None:
            time.sleep(1)
    given = {name: v for name, v in msgspec.structs.asdict(settings).items() if v != getattr(Settings(), name)}
    check_settings(broker, stored[0], given)
    return stored[1]


def _stop_on_signal() -> threading.Event:
    """A live feed has no end of its own: the first Ctrl-C finishes it in good order, and a second breaks off."""
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *details: signal.default_int_handler(*details) if stop.is_set() else stop.set())
    return stop


@cloup.command(epilog="The model settings are the workers'. Any that are given here are checked against theirs.")
@with_inputs(required=False)
@_with_flags
@with_broker()
@with_following()
@with_settings()
def feed(inputs: Inputs, flags: _Flags, broker: Broker, following: Following, settings: Settings) -> None:
    if bool(inputs.files) + flags.demo + bool(flags.live) != 1:
        raise UserError("say what to feed: files, --live or --demo, and only one of them")
    if flags.live and flags.speed:
        raise UserError("a live stream has its own speed: leave out --speed")
    stored_plan(broker)  # to find out that Kafka is down before sorting a large archive
    with _source(flags, inputs, following) as source:
        _feed(flags, broker, settings, source)


def _feed(flags: _Flags, broker: Broker, settings: Settings, source: Source) -> None:
    terminal, live = Terminal(), bool(flags.live)
    pipeline = _await_pipeline(broker, settings, terminal)
    with Feeder(broker, source, terminal.notice) as feeder:
        feeder.greet()
        if before := feeder.feed.place.events:
            terminal.notice(f"the pipeline already has {before:,} events of {source.name}; going on from there")
        output = flags.out and Output(flags.out, flags.format, feeder, pipeline, live)
        stop, outcome = _stop_on_signal() if live else threading.Event(), None
        for outcome in feeder.send(flags.speed, live, bool(output), stop.is_set):
            own = outcome.envelope.label.feed == feeder.name
            if output:
                output.write(outcome, own)
            if own:
                terminal.alerts(outcome.results.alerts)
                terminal.progress(outcome.envelope.label.place.events, source.total, None)
    for note in getattr(source, "notes", ()):
        terminal.notice(note)
    if output and outcome:
        output.finish(outcome, terminal)
    else:
        terminal.notice(f"{feeder.feed.place.events - before:,} events were sent and scored")
    if feeder.failure:
        raise feeder.failure
